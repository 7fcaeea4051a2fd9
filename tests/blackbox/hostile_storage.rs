//! Full, read-only, slow, late and damaged storage.

use std::io::Write;

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

fn fill(s: &Sandbox) {
    s.fill("state");
}

fn make_room(s: &Sandbox) {
    s.remove("state/ballast");
}

fn protect(s: &Sandbox) {
    s.remount("state", "ro");
}

fn unprotect(s: &Sandbox) {
    s.remount("state", "rw");
}

#[rstest]
#[case::full(fill, make_room, "No space")]
#[case::read_only(protect, unprotect, "Read-only")]
fn only_a_once_step_waits_for_a_state_folder_that_is(
    #[case] spoil: fn(&Sandbox),
    #[case] mend: fn(&Sandbox),
    #[case] cause: &str,
) {
    let config =
        [plain(), step("once", "", &[QUICK]), step("boot", "", &["run = 'boot'"])].concat();
    let s = or_skip!(Sandbox::with_mounts(&config));
    s.mount("state", "256k");
    spoil(&s);
    s.run();
    s.wait_reason("once", cause);
    s.wait_state("boot", "done");
    kill_and_await(&s, "a");
    assert_eq!(s.count("once", "start"), 0);
    mend(&s);
    s.wait_state("once", "done");
}

#[rstest]
#[case::full(fill, make_room, "No space")]
#[case::read_only(protect, unprotect, "Read-only")]
fn a_change_is_refused_by_a_state_folder_that_is(
    #[case] spoil: fn(&Sandbox),
    #[case] mend: fn(&Sandbox),
    #[case] cause: &str,
) {
    let s = or_skip!(Sandbox::with_mounts(
        &[SCHEMA, &service("a", "dump ready", &["settings = ['proxy']", BRIEF_TRIAL])].concat()
    ));
    s.mount("state", "256k");
    s.run();
    s.ok("set proxy.port=1");
    let pid = s.ready("a");
    spoil(&s);
    s.stoker("set proxy.port=2").exits(1).says(cause);
    assert_eq!(s.ok("get proxy.port"), "1\n");
    assert_undisturbed(&s, "a", pid);
    s.stoker("stop a --for forever").exits(1).says(cause);
    mend(&s);
    s.reboot();
    assert_eq!(env_of(&s, "a")["PORT"], "1");
}

#[test]
fn a_step_that_fills_the_disk_is_not_taken_for_done_without_its_record() {
    let s = or_skip!(Sandbox::with_mounts(
        &(step("m", "await=go", &[QUICK, "needed_by = ['a']"]) + &plain())
    ));
    s.mount("state", "256k");
    s.run();
    s.wait_trace("m", "await go", 1);
    fill(&s);
    s.touch("go");
    s.wait_reason("m", "No space");
    assert_eq!(s.count("a", "start"), 0);
    make_room(&s);
    s.ready("a");
}

#[test]
fn a_stalled_flush_holds_up_nothing_else() {
    let mut s = device();
    s.launch.kernel = Kernel::Faulty;
    s.run();
    s.ready("engine");
    s.touch(STALL_FLUSHES);
    let set = s.background("set fleet.name=north");
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    kill_and_await(&s, "ssh");
    s.ok("restart ssh");
    assert_eq!(set.exit_code(), None);
    s.remove(STALL_FLUSHES);
    assert_eq!(set.wait(), 0);
}

/// A stoker with the services `a` and `b`, whose hold of `a` is stuck on its way to the disk.
fn storing_a_hold() -> (Sandbox, Process) {
    let s = start_on(Kernel::Faulty, &[&plain(), &service("b", "ready", &[])]);
    s.ok("wait");
    s.touch(STALL_FLUSHES);
    let stop = s.background("stop a --for forever");
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    (s, stop)
}

#[test]
fn a_stalled_hold_delays_only_the_orders_for_its_own_job() {
    let (s, stop) = storing_a_hold();
    s.ok("restart b");
    // Undoing the hold is not safe until the write that is under way has been undone too.
    let start = s.background("start a");
    s.wait_trace("a", "ready", 2);
    s.wait_age("a", "ready", 200);
    assert_eq!((stop.exit_code(), start.exit_code()), (None, None));
    s.remove(STALL_FLUSHES);
    assert_eq!(start.wait(), 0);
    s.reboot();
    s.ready("a");
}

#[test]
fn clients_that_wait_for_a_stalled_disk_do_not_crowd_out_status() {
    let (s, stop) = storing_a_hold();
    let mut crowd = Vec::new();
    for _ in 0..70 {
        crowd.push(connect(&s));
        // One that is turned away may have been closed already.
        let _ = crowd.last().unwrap().write_all(b"[\"stop\",\"a\",\"forever\"]\n");
    }
    assert_has(reply(crowd.pop().unwrap()), "too many");
    s.ok("status");
    s.remove(STALL_FLUSHES);
    assert_eq!(stop.wait(), 0);
}

#[test]
fn a_stalled_writer_does_not_keep_the_next_stoker_out() {
    let s = start_on(Kernel::Faulty, &[&plain()]);
    s.ready("a");
    s.touch(STALL_FLUSHES);
    let pid = kill_and_await(&s, "a");
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    s.crash_and_respawn();
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn a_late_state_folder_is_waited_for_and_no_step_is_repeated() {
    let wait = "[supervisor]\nwait_for = [{ path = '~/state/mounted' }]";
    let s = sandbox(&[wait, &step("m", "", &[]), &service("ssh", "", &["rescue = true"])]);
    s.touch("state/mounted");
    s.run();
    s.wait_state("m", "done");
    s.cut_power();
    std::fs::rename(s.path("state"), s.path("partition")).unwrap();
    s.run();
    kill_and_await(&s, "ssh");
    s.wait_age("m", "waiting", 300);
    assert!(!s.exists("state"));
    std::fs::rename(s.path("partition"), s.path("state")).unwrap();
    s.wait_state("m", "done");
    assert_eq!(s.count("m", "start"), 1);
}

#[rstest]
fn supervision_goes_on_with_a_runtime_folder_that_is_full(
    #[values(false, true)] from_the_start: bool,
) {
    let s = or_skip!(Sandbox::with_mounts(&service(
        "a",
        "lock await=go flood=3000000 ready",
        &[QUICK]
    )));
    s.mount("run", "512k");
    if !from_the_start {
        s.run();
        s.wait_trace("a", "await go", 1);
    }
    s.fill("run");
    if from_the_start {
        s.run();
    }
    s.touch("go");
    kill_and_await(&s, "a");
    s.wait_complaint("No space");
    s.remove("run/ballast");
    let pid = kill_and_await(&s, "a");
    s.wait_log("a", "flood");
    s.crash_and_respawn();
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn a_full_runtime_folder_does_not_cost_the_next_stoker_its_records() {
    let s = or_skip!(Sandbox::with_mounts(&service("a", "lock ready", &[QUICK])));
    s.mount("run", "512k");
    s.run();
    s.ready("a");
    s.fill("run");
    let pid = kill_and_await(&s, "a");
    s.crash_and_respawn();
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
fn damaged_state_is_set_aside_and_reported(
    #[values("settings.json", "holds.json", "history.json", "steps/m.json")] name: &str,
    #[values("", "{\"version\": 1, \"val\0\0\0\0")] damage: &str,
) {
    let s = device();
    let file = format!("state/{name}");
    s.write("etc/60-step.toml", &step("m", "dump", &[]));
    s.write(&file, damage);
    s.write(&format!("{file}.damaged"), "from an earlier time");
    s.run();
    // The history is only looked at when there is an exit to add to it.
    kill_and_await(&s, "engine");
    s.wait_state("m", "done");
    s.wait_complaint(name);
    until("the file to be set aside", || s.exists(&format!("{file}.damaged.1")));
    assert_eq!(s.read(&format!("{file}.damaged.1")), damage);
    assert_eq!(s.read(&format!("{file}.damaged")), "from an earlier time");
    assert_eq!(s.dump("m", 1)["env"]["STOKER_INTERRUPTED"] == "1", name.starts_with("steps"));
}

#[test]
fn a_damaged_plan_does_not_prevent_adoption() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.end_stoker(SIGKILL);
    s.write("run/plan.json", "{ garbage");
    s.run();
    s.wait_complaint("plan.json");
    s.ready("a");
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn damaged_records_do_not_stop_supervision() {
    let s = start(&[&plain()]);
    s.ready("a");
    s.end_stoker(SIGINT);
    s.write_bytes("run/records", &[0xa5; 3000]);
    s.run();
    kill_and_await(&s, "a");
}

#[test]
fn a_file_in_place_of_the_state_folder_is_reported() {
    let s = sandbox(&[&plain(), &step("m", "", &[NO_RETRY])]);
    s.write("state", "precious");
    s.run();
    kill_and_await(&s, "a");
    s.wait_reason("m", "/state");
    assert_eq!(s.read("state"), "precious");
}

#[test]
fn settings_that_could_not_be_read_are_not_overwritten() {
    let s = device();
    s.write("kept.json", r#"{"version":1,"values":{"proxy.note":"kept"},"previous":null}"#);
    s.write("state/ballast", "");
    // A link to itself cannot be read, even by root.
    std::os::unix::fs::symlink("settings.json", s.path("state/settings.json")).unwrap();
    s.run();
    s.wait_complaint("cannot read");
    s.ready("engine");
    std::fs::rename(s.path("kept.json"), s.path("state/settings.json")).unwrap();
    s.stoker("set proxy.port=1").exits(1).says("reload-config");
    s.ok("reload-config");
    s.ok("set proxy.port=1");
    assert_eq!(s.ok("get proxy.note").trim(), "kept");
}
