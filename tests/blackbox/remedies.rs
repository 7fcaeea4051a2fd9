//! What each kind of repair does. None deletes anything.

use std::os::unix::fs::PermissionsExt;

use rstest::rstest;

use crate::fixtures::*;
use crate::repairs::{ASIDE, patient, repair, repairs_made, start_damaged};

#[test]
fn files_folders_and_links_are_renamed_and_absent_ones_passed_over() {
    let paths = "move_aside = ['~/absent', '~/a folder/', '~/link', '~/db']";
    let s = sandbox(&[&patient(&[]), &repair("r", &[paths])]);
    s.write("db", "bad");
    s.write("a folder/file", "inside");
    s.write("volume/file", "data");
    s.execute(&["ln", "-s", "volume", "link"]).exits(0);
    s.run();
    s.ready("a");
    assert_eq!([s.read("db.damaged"), s.read("a folder.damaged/file")], ["bad", "inside"]);
    assert!(s.path("link.damaged").is_symlink() && !s.exists("absent.damaged"));
    assert_eq!(s.read("volume/file"), "data");
}

#[test]
fn no_earlier_damaged_file_is_overwritten() {
    let s = start_damaged("first", &[&patient(&[]), &repair("r", &[ASIDE])]);
    for damage in ["second", "third"] {
        s.ready("a");
        s.cut_power();
        s.write("db", damage);
        s.run();
    }
    s.ready("a");
    let aside =
        s.files("").into_iter().filter(|path| path.to_string_lossy().contains("db.damaged"));
    let mut kept: Vec<_> = aside.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    kept.sort();
    assert_eq!(kept, ["first", "second", "third"]);
}

#[test]
fn nothing_to_move_is_no_repair() {
    let s = start_damaged("bad", &[&patient(&[]), &repair("r", &["move_aside = ['~/other']"])]);
    s.wait_trace("a", "start", 5);
    assert!(repairs_made(&s).is_empty());
}

#[test]
fn a_path_follows_a_variable_of_the_service() {
    let s = sandbox(&[
        &patient(&["env_files = ['~/env']"]),
        &repair("r", &["move_aside = ['${ROOT}/db']"]),
    ]);
    s.write("env", "ROOT=~/");
    s.write("db", "bad");
    s.run();
    s.ready("a");
    assert_eq!(s.read("db.damaged"), "bad");
}

#[rstest]
fn a_variable_that_is_not_set_does_not_make_it_another_path(
    #[values("", "env = { ROOT = '' }")] env: &str,
) {
    let s =
        start_damaged("bad", &[&patient(&[env]), &repair("r", &["move_aside = ['${ROOT}~/db']"])]);
    assert_has(s.wait_event("a", "warning"), "${ROOT}");
    assert!(s.exists("db"));
}

#[test]
fn a_read_only_disk_costs_no_file() {
    let config = service("a", "damage=disk/db ready", &[QUICK])
        + &repair("r", &["move_aside = ['~/disk/db']"]);
    let s = or_skip!(Sandbox::with_mounts(&config));
    s.mount("disk", "64k");
    s.write("disk/db", "bad");
    s.remount("disk", "ro");
    s.run();
    assert_has(s.wait_event("a", "warning").to_lowercase(), "read-only");
    assert!(repairs_made(&s).is_empty());
}

/// A service that fails once its file has "poison" in it, and its repair.
fn restorable(readiness: &str) -> Sandbox {
    let backoff = "backoff = { min = '5ms', max = '20ms', reset = '2s' }";
    let s = sandbox(&[
        &service("a", &format!("sleep=100 reject=poison read=conf {readiness}"), &[backoff]),
        &repair("r", &["restore = ['~/conf']", "output = ['poison']"]),
    ]);
    s.write("conf", "1");
    s
}

#[track_caller]
fn wait_copy(s: &Sandbox, text: &str) {
    until("a copy", || {
        let copies = s.files("state/restore").into_iter().filter(|path| path.extension().is_none());
        copies.filter_map(|path| std::fs::read_to_string(path).ok()).any(|copy| copy == text)
    });
}

/// A service that is ready as soon as it runs has not had a good start until it has stayed up.
#[rstest]
fn a_file_is_restored_from_the_last_good_start(#[values("ready", "")] readiness: &str) {
    let s = restorable(readiness);
    s.run();
    wait_copy(&s, "1");
    s.write("conf", "2");
    s.execute(&["chmod", "640", "conf"]).exits(0);
    s.ok("restart a");
    wait_copy(&s, "2");
    s.wait_job("a", "to have kept it", |job| job["state"] == "ready" && job["pending"] == false);
    s.cut_power();
    s.write("conf", "poison");
    s.run();
    s.wait_event("a", "repair");
    s.ready("a");
    assert_eq!([s.read("conf"), s.read("conf.damaged")], ["2", "poison"]);
    assert_eq!(s.path("conf").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(s.events(Some("a"), "reloaded").is_empty());
}

#[test]
fn a_file_that_has_gone_comes_back_with_its_mode() {
    let s = sandbox(&[
        &service("a", "require=conf ready", &[QUICK]),
        &repair("r", &["restore = ['~/conf']"]),
    ]);
    s.write("conf", "1");
    s.execute(&["chmod", "644", "conf"]).exits(0);
    s.run();
    s.ready("a");
    s.cut_power();
    s.remove("conf");
    s.run();
    s.ready("a");
    assert_eq!(s.path("conf").metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn with_no_good_start_there_is_nothing_to_restore() {
    let s = restorable("ready");
    s.write("conf", "poison");
    s.run();
    s.wait_trace("a", "start", 4);
    assert_eq!(s.read("conf"), "poison");
    assert!(repairs_made(&s).is_empty());
}

#[rstest]
fn a_step_runs_while_the_service_waits(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start_damaged(
        "bad page",
        &[
            &patient(&[]),
            &step("fsck", "await=go", &["run = 'on-demand'"]),
            &repair("r", &["step = 'fsck'", "output = ['bad page']"]),
        ],
    );
    s.wait_trace("fsck", "await go", 1);
    succeed(&s);
    s.remove("db");
    let_pass(&s, "a", "waiting", 200);
    s.touch("go");
    s.ready("a");
    assert_eq!(s.order("start"), ["a", "a", "fsck", "a"]);
    assert_eq!(repairs_made(&s), ["r"]);
}

#[test]
fn another_service_is_restarted() {
    let s = start(&[
        &service("runtime", "lock ready", &[]),
        &patient(&["needs = ['runtime']"]),
        &repair("r", &["restart = 'runtime'", "output = ['stale']"]),
    ]);
    let (runtime, a) = (s.ready("runtime"), s.ready("a"));
    s.write("db", "stale");
    signal(a, SIGKILL);
    s.ready_after("runtime", runtime);
    assert_eq!(s.pids("runtime", "SIGTERM"), [runtime]);
    assert_eq!(repairs_made(&s), ["r"]);
}

#[test]
fn a_repair_does_not_undo_a_stop_of_the_other_service() {
    let s = start(&[
        &service("other", "ready", &[]),
        &patient(&[]),
        &repair("r", &["restart = 'other'"]),
    ]);
    s.ready("other");
    s.ok("stop other");
    s.write("db", "bad");
    signal(s.ready("a"), SIGKILL);
    s.wait_trace("a", "start", 6);
    assert_eq!(s.job("other")["reason_code"], "held");
}

#[test]
fn a_file_behind_a_link_is_restored_in_its_place() {
    let s = restorable("ready");
    s.execute(&["sh", "-c", "mkdir data; mv conf data/real; ln -s data/real conf"]).exits(0);
    s.run();
    s.ready("a");
    s.cut_power();
    s.write("data/real", "poison");
    s.run();
    s.ready("a");
    assert_eq!([s.read("data/real"), s.read("data/real.damaged")], ["1", "poison"]);
    assert!(s.path("conf").is_symlink());
}

#[test]
fn a_link_that_a_user_has_made_is_not_followed_to_a_file_of_root_s() {
    skip_if!(!is_root(), "it takes two users");
    let s = restorable("ready");
    s.run();
    s.ready("a");
    s.cut_power();
    s.write("root/precious", "poison");
    s.execute(&["sh", "-c", "ln -sf root/precious conf; chown -h 1234 conf"]).exits(0);
    s.run();
    s.ready("a");
    assert_eq!([s.read("root/precious"), s.read("conf")], ["poison", "1"]);
}
