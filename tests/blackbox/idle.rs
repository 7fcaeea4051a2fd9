//! Idle, stoker sleeps and writes nothing to flash.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rstest::rstest;

use crate::fixtures::*;

/// Longer than any polling period that stoker has.
const QUIET: Duration = Duration::from_secs(3);

fn switches(pid: Pid) -> u64 {
    ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
        .map(|name| procfs::status_number(pid, name))
        .iter()
        .sum()
}

/// A slow machine only makes this easier to pass; a timer that repeats makes it impossible.
#[track_caller]
fn wait_for_silence(pid: Pid) {
    let (mut count, mut since) = (switches(pid), Instant::now());
    until("a spell with no wake-up", || {
        if switches(pid) != count {
            (count, since) = (switches(pid), Instant::now());
        }
        since.elapsed() > QUIET
    });
    assert_eq!(procfs::stat(pid).unwrap().state, 'S');
}

fn state_files(s: &Sandbox) -> Vec<(PathBuf, Option<SystemTime>)> {
    let modified = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    let paths = s.files("state").into_iter().chain([s.path("state")]);
    paths.map(|path| (path.clone(), modified(&path))).collect()
}

fn settled_system(keys: &str) -> Sandbox {
    let s = start(&[
        &service(
            "a",
            "say=hello serve ready",
            &[LISTEN, "wait_for = [{ path = '~/trace' }]", keys],
        ),
        &service("manual", "", &["autostart = false"]),
        &step("m", "", &["needed_by = ['a']"]),
    ]);
    s.ok("wait");
    s
}

#[rstest]
#[case::after_the_start(|_: &Sandbox| ())]
#[case::after_adoption(Sandbox::crash_and_respawn)]
#[case::after_shutdown(|s: &Sandbox| drop(s.ok("shutdown")))]
fn no_wake_ups(#[case] prepare: fn(&Sandbox)) {
    let s = settled_system("");
    prepare(&s);
    let (stoker, before) = (s.supervisor().pid, state_files(&s));
    wait_for_silence(stoker);
    assert_eq!(state_files(&s), before);
    assert!(s.processes().len() <= 2, "stoker keeps a helper: {:?}", s.processes());
    if !programs::is_emulated() {
        assert_eq!(procfs::status_number(stoker, "Threads"), 1);
    }
}

#[test]
fn health_checks_and_status_write_nothing_to_the_state_folder() {
    let s =
        settled_system("health = [{ http = '/_ping', socket = '~/api.sock', interval = '10ms' }]");
    let before = state_files(&s);
    s.wait_trace("a", "answered", 30);
    s.ok("status");
    assert_eq!(state_files(&s), before);
}

#[test]
fn a_boot_with_nothing_new_writes_nothing_to_the_state_folder() {
    let s = settled_system("");
    s.cut_power();
    let before = state_files(&s);
    s.run();
    s.ok("wait");
    assert_eq!(state_files(&s), before);
}
