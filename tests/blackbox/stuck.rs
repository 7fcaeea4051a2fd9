//! Noticing trouble: a start that makes no progress, a service that flaps, and a disk that fills.

use rstest::rstest;

use crate::fixtures::*;

/// Long enough for a starved process to show that it works.
pub const LIMIT: &str = "'2s'";
pub const PAST_THE_LIMIT: u64 = 3000;
/// Or stoker's successor would take it that a `READY=1` was lost.
pub const UNPROVEN: &str = "health = [{ command = ['false'] }]";

fn starting(actions: &str, limit: &str) -> String {
    let keys = ["ready = 'notify'", &format!("stuck_after = {limit}"), NO_RETRY];
    service("a", actions, &keys)
}

#[rstest]
#[case::idle("")]
#[case::computing("spin")]
#[case::only_printing("count=never")]
#[case::repeating_itself("repeat=STATUS=working")]
fn a_start_without_progress_is_stopped_and_has_failed(#[case] actions: &str) {
    let s = start(&[&starting(actions, "'500ms'")]);
    let job = s.wait_state("a", "backoff");
    assert_has(job["reason"].to_string(), "no progress for 500ms");
    assert!(!s.pids("a", "start").into_iter().any(procfs::is_alive));
    assert_eq!(s.status()["state"], "degraded");
}

#[rstest]
#[case::storage("work=DISK")]
#[case::a_new_status("repeat=STATUS=layer-#")]
#[case::more_time("repeat=EXTEND_TIMEOUT_USEC=1")]
fn a_start_is_left_alone_for_as_long_as_it_makes_progress(#[case] actions: &str) {
    let disk = or_skip!(file_on_disk());
    let s = start(&[&starting(&actions.replace("DISK", disk.path().to_str().unwrap()), LIMIT)]);
    let pid = s.wait_trace("a", "idle", 1);
    s.wait_age("a", "starting", PAST_THE_LIMIT);
    assert_undisturbed(&s, "a", pid);
    signal(pid, SIGUSR1);
    s.wait_reason("a", "no progress");
}

#[rstest]
fn the_work_of_a_descendant_is_progress(#[values(Death, Reexec)] succession: Succession) {
    let (succeed, disk) = (or_skip!(succession.possible()), or_skip!(file_on_disk()));
    let script = shell(&format!(
        "(setsid ~/engine as=worker work={} &); exec ~/engine",
        disk.path().display()
    ));
    let s = start(&[&format!(
        "[service.a]\ncommand = {script}\nready = 'notify'\nstuck_after = {LIMIT}\n{NO_RETRY}
        {UNPROVEN}"
    )]);
    let worker = s.wait_trace("worker", "idle", 1);
    succeed(&s);
    let_pass(&s, "a", "starting", PAST_THE_LIMIT);
    signal(worker, SIGUSR1);
    s.wait_reason("a", "no progress");
}

#[test]
fn a_stuck_start_is_tried_again_and_a_ready_service_is_never_stuck() {
    let s = start(&[&service("a", "await=go ready", &[&format!("stuck_after = {LIMIT}"), QUICK])]);
    s.wait_trace("a", "start", 2);
    s.touch("go");
    let pid = s.ready("a");
    s.wait_age("a", "ready", PAST_THE_LIMIT);
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
#[case::a_hook(&service("a", "", &[&hook("pre_start", "await=never"), "stuck_after = '300ms'", NO_RETRY]))]
#[case::a_step(&step("a", "await=never", &["stuck_after = '300ms'", NO_RETRY]))]
fn it_is_also_stuck_in(#[case] job: &str) {
    assert_has(start(&[job]).wait_state("a", "backoff")["reason"].to_string(), "no progress");
}

#[rstest]
fn three_failures_degrade_the_system_while_the_service_is_up(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", "ready", &["backoff = { min = 0, max = 0, reset = '1h' }"])]);
    kill_and_await(&s, "a");
    kill_and_await(&s, "a");
    assert_eq!(s.status()["state"], "ok");
    kill_and_await(&s, "a");
    succeed(&s);
    s.ready("a");
    s.stoker("status").exits(3).says("degraded: a is flapping");
}

#[test]
fn a_service_that_stays_up_is_no_longer_flapping() {
    let backoff = "backoff = { min = 0, max = '20ms', reset = '500ms' }";
    let s = start(&[&service("a", "require=mended ready", &[backoff])]);
    s.wait_trace("a", "start", 4);
    let wait = s.background("wait");
    s.touch("mended");
    assert_eq!(wait.wait(), 0);
    assert!(s.job("a")["for_ms"].as_u64() >= Some(500));
}

#[test]
fn status_warns_of_a_disk_that_is_nearly_full() {
    let s = or_skip!(Sandbox::with_mounts(&service("a", "", &["disks = ['~/link', '~/absent']"])));
    s.mount("disk", "400k");
    s.execute(&["ln", "-s", "disk", "link"]).exits(0);
    s.run();
    s.ready("a");
    s.write_bytes("disk/one", &[1; 320 << 10]);
    assert_lacks(s.ok("status"), "full");
    s.write_bytes("disk/two", &[1; 60 << 10]);
    assert_has(s.ok("status"), &s.expand("~/disk is 95% full"));
    assert_has(s.status()["warnings"].to_string(), "95% full");
}
