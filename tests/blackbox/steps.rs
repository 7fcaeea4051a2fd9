//! Steps and their journal.

use rstest::rstest;

use crate::fixtures::*;

fn migration(actions: &str, keys: &[&str]) -> String {
    step("m", actions, keys) + &service("a", "ready", &["needs = ['m']"])
}

#[rstest]
#[case::once("", 1)]
#[case::boot("run = 'boot'", 2)]
fn runs_over_two_boots(#[case] key: &str, #[case] runs: usize) {
    let s = start(&[&migration("", &[key])]);
    s.ready("a");
    s.reboot();
    s.ready("a");
    assert_eq!(s.job("m")["state"], "done");
    assert_eq!(s.count("m", "start"), runs);
}

#[rstest]
fn a_done_step_is_not_repeated_in_the_same_boot(
    #[values("run = 'once'", "run = 'boot'")] key: &str,
) {
    let s = start(&[&migration("", &[key])]);
    kill_and_await(&s, "a");
    s.ok("reload-config");
    s.crash_and_respawn();
    kill_and_await(&s, "a");
    assert_eq!(s.count("m", "start"), 1);
}

#[test]
fn start_does_not_repeat_a_done_step() {
    let s = start(&[&migration("", &[])]);
    s.ok("wait m");
    s.ok("start m");
    assert_eq!(s.count("m", "start"), 1);
}

#[test]
fn an_on_demand_step_runs_each_time_it_is_asked() {
    let s = start(&[&step("m", "", &["run = 'on-demand'"])]);
    s.wait_system("ok");
    assert_eq!(s.job("m")["reason_code"], "on-demand");
    for runs in 0..2 {
        assert_eq!(s.count("m", "exit 0"), runs);
        s.ok("start m");
    }
    assert_eq!(s.count("m", "exit 0"), 2);
}

#[test]
fn a_failing_step_is_retried_and_counted() {
    let s = start(&[&migration("require=mended", &[QUICK])]);
    s.wait_trace("m", "exit 1", 3);
    assert_eq!(s.count("a", "start"), 0);
    s.touch("mended");
    s.ready("a");
    assert_eq!(s.job("m")["attempts"], s.count("m", "start"));
}

#[test]
fn a_step_that_cannot_start_says_why() {
    let s = start(&["[step.m]\ncommand = ['~/absent']", NO_RETRY]);
    assert_eq!(s.wait_reason("m", "No such file")["state"], "backoff");
}

#[test]
fn status_shows_the_progress_and_the_pid_of_a_step() {
    let s = start(&[&migration("notify=STATUS=10% await=go notify=STATUS=40% await=never", &[])]);
    assert_eq!(s.wait_reason("m", "10%")["state"], "running");
    assert_eq!(s.pid("m"), s.wait_trace("m", "start", 1));
    s.touch("go");
    s.wait_reason("m", "40%");
    s.stoker("status").says("40%");
}

#[test]
fn a_step_cut_off_by_the_power_runs_again_and_is_told() {
    let s = start(&[&migration("dump await=go", &[])]);
    assert!(s.dump("m", 1)["env"]["STOKER_INTERRUPTED"].is_null());
    s.reboot();
    assert_eq!(s.dump("m", 2)["env"]["STOKER_INTERRUPTED"], "1");
    assert_eq!(s.count("a", "start"), 0);
    s.touch("go");
    s.ready("a");
}

#[test]
fn a_killed_step_runs_again_and_is_told() {
    let s = start(&[&migration("dump await=never", &[])]);
    signal(s.wait_trace("m", "await never", 1), SIGKILL);
    assert_eq!(s.dump("m", 2)["env"]["STOKER_INTERRUPTED"], "1");
    assert_eq!(s.job("m")["last_exit"]["signal"], "SIGKILL");
}

#[test]
fn a_step_never_runs_twice_at_once_when_its_runner_is_killed() {
    let s = start(&[&migration("lock await=go", &[QUICK])]);
    let first = s.wait_trace("m", "await go", 1);
    let runner = procfs::stat(first).unwrap().parent;
    assert_ne!(runner, s.supervisor().pid);
    signal(runner, SIGKILL);
    s.wait_gone(runner);
    s.wait_job("m", "time for a retry", |job| job["for_ms"].as_u64() > Some(300));
    s.touch("go");
    s.ready("a");
    assert_eq!(s.count("m", "duplicate"), 0);
}

#[test]
fn a_step_does_not_run_before_its_start_is_on_disk() {
    let mut s = sandbox(&[&migration("", &[])]);
    s.launch.kernel = Kernel::Faulty;
    s.touch(STALL_FLUSHES);
    s.run();
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    s.wait_reason_code("a", "needs");
    assert_eq!(s.count("m", "start"), 0);
    s.remove(STALL_FLUSHES);
    s.ready("a");
}

#[test]
fn a_step_is_not_done_until_its_writes_are_flushed() {
    let s = start_on(Kernel::Faulty, &[&migration("dump await=go", &[])]);
    s.wait_trace("m", "await go", 1);
    s.touch(STALL_FLUSHES);
    s.touch("go");
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    assert_eq!(s.job("m")["state"], "running");
    assert_eq!(s.count("a", "start"), 0);
    s.cut_power();
    s.remove(STALL_FLUSHES);
    s.run();
    assert_eq!(s.dump("m", 2)["env"]["STOKER_INTERRUPTED"], "1");
}

#[rstest]
#[case::raised(3, 2)]
#[case::the_same(2, 1)]
#[case::rolled_back(1, 1)]
fn only_a_higher_version_runs_again(#[case] version: u32, #[case] runs: usize) {
    let s = start(&[&migration("", &["version = 2"])]);
    s.ready("a");
    s.configure(&migration("dump", &[&format!("version = {version}")]));
    s.reboot();
    s.ready("a");
    assert_eq!(s.count("m", "start"), runs);
    assert!(s.reports("m", "dump").iter().all(|dump| dump["env"]["STOKER_INTERRUPTED"].is_null()));
}

#[rstest]
#[case::the_data_is_reset("data/.moved", 2)]
#[case::the_state_folder_is_reset("state", 1)]
fn a_stamp_keeps_the_record_with_the_data(#[case] lost: &str, #[case] runs: usize) {
    let s = sandbox(&[&migration("", &["stamp = '~/data/.moved'"])]);
    s.touch("data/image");
    s.touch("state/file");
    s.run();
    s.ready("a");
    s.cut_power();
    s.remove(lost);
    s.run();
    s.ready("a");
    assert_eq!(s.count("m", "start"), runs);
}

#[test]
fn a_stamp_of_an_interrupted_step_does_not_mean_done() {
    let s = sandbox(&[&migration("dump await=never", &["stamp = '~/.moved'"])]);
    s.run();
    s.dump("m", 1);
    s.reboot();
    assert_eq!(s.dump("m", 2)["env"]["STOKER_INTERRUPTED"], "1");
}

#[rstest]
#[case::unchanged(migration("lock await=go", &[]))]
#[case::changed(migration("lock await=go", &["env = { NEW = '1' }"]))]
#[case::removed(plain())]
fn reload_config_does_not_interrupt_a_step(#[case] next: String) {
    let s = start(&[&migration("lock await=go", &[])]);
    let pid = s.wait_trace("m", "await go", 1);
    s.configure(&next);
    let reload = s.background("reload-config");
    until("the new configuration", || {
        reload.exit_code().is_some() || !s.events(None, "config").is_empty()
    });
    s.touch("go");
    assert_eq!(reload.wait(), 0);
    assert_eq!(s.wait_trace("m", "exit 0", 1), pid);
    s.ready("a");
    assert_eq!((s.count("m", "start"), s.count("m", "SIGTERM")), (1, 0));
}

#[test]
fn a_step_that_exits_zero_because_it_was_stopped_is_not_done() {
    let s = start(&[&migration("dump await=never", &[])]);
    s.wait_trace("m", "await never", 1);
    s.ok("shutdown");
    s.reboot();
    assert_eq!(s.dump("m", 2)["env"]["STOKER_INTERRUPTED"], "1");
}

#[test]
fn a_step_is_done_though_a_child_holds_its_output() {
    let s = start(&[&migration("shim", &[])]);
    s.ready("a");
}

#[test]
fn a_step_that_signals_its_own_process_group_is_done() {
    let s = start(&["[step.m]\ncommand = ['sh', '-c', 'trap : TERM; kill 0']", NO_RETRY]);
    s.wait_state("m", "done");
}

#[test]
fn a_failed_fork_sweeps_no_stranger_in_the_session_of_an_earlier_run() {
    let s = start_on(Kernel::Faulty, &[&step("m", "await=go", &["run = 'on-demand'", NO_RETRY])]);
    s.ok("start m --no-wait");
    let runner = procfs::stat(s.wait_trace("m", "await go", 1)).unwrap().parent;
    s.touch("go");
    s.wait_state("m", "done");
    // It starts as the leader of a group, and no such process can begin a session.
    let script = "setpgrp 0, getpgrp getppid; setsid; fork or exec @ARGV";
    let daemon = ["perl", "-MPOSIX", "-e", script, "~/engine", "as=stranger"];
    or_skip!(s.spawn_with_pid(&daemon, runner)).wait();
    let stranger = s.wait_trace("stranger", "idle", 1);
    assert_eq!(nix::unistd::getsid(Some(stranger)), Ok(runner));
    s.touch(FAIL_FORKS);
    s.stoker("start m").exits(1);
    s.wait_state("m", "backoff");
    assert!(procfs::is_alive(stranger));
}
