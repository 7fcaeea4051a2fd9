//! A new stoker takes over from one that died.

use rstest::rstest;

use crate::fixtures::{Kernel::*, *};

#[rstest]
fn a_service_is_adopted_and_supervised(
    #[values(Current, Old)] kernel: Kernel,
    #[values(SIGKILL, SIGTERM)] how: Signal,
) {
    let s = start_on(kernel, &[&plain()]);
    let pid = s.ready("a");
    s.end_stoker(how);
    s.run();
    s.wait_event("a", "adopted");
    assert_eq!(s.job("a")["state"], "ready");
    assert_undisturbed(&s, "a", pid);
    kill_and_await(&s, "a");
    assert_eq!(s.count("a", "start"), 2);
}

#[rstest]
fn an_adopted_service_can_be_reloaded_and_stopped(#[values(Current, Old)] kernel: Kernel) {
    let s = start_on(kernel, &[&service("a", "ready", &["reload = 'SIGHUP'"])]);
    let pid = s.ready("a");
    s.crash_and_respawn();
    s.ok("reload a");
    s.wait_trace("a", "SIGHUP", 1);
    s.ok("stop a");
    assert_eq!(s.pids("a", "SIGTERM"), [pid]);
}

#[rstest]
fn a_service_that_died_in_the_gap_is_restarted(#[values(Current, Old)] kernel: Kernel) {
    let s = start_on(kernel, &[&plain()]);
    let old = s.ready("a");
    s.end_stoker(SIGKILL);
    signal(old, SIGKILL);
    s.wait_gone(old);
    s.run();
    s.ready_after("a", old);
}

#[rstest]
fn a_stranger_with_the_recorded_pid_is_left_alone(#[values(Current, Old)] kernel: Kernel) {
    let s = start_on(kernel, &[&plain()]);
    let old = s.ready("a");
    let started = procfs::stat(old).unwrap().started;
    s.end_stoker(SIGKILL);
    until("the clock to tick", || procfs::uptime() > started + 1);
    signal(old, SIGKILL);
    s.wait_gone(old);
    or_skip!(s.spawn_with_pid(&["~/engine", "as=stranger"], old));
    assert_eq!(s.wait_trace("stranger", "idle", 1), old);
    s.run();
    s.ready_after("a", old);
    s.ok("shutdown");
    assert!(procfs::is_alive(old));
    assert_eq!(s.count("stranger", "SIGTERM"), 0);
}

#[rstest]
fn no_log_line_is_lost_while_stoker_is_away(#[values(SIGKILL, SIGTERM)] how: Signal) {
    let s = start(&[&service("a", "count=enough", &["log_size = '4M'"])]);
    let pid = s.ready("a");
    for _ in 0..5 {
        s.end_stoker(how);
        s.wait_trace("a", "ten-lines", s.count("a", "ten-lines") + 2);
        s.run();
    }
    s.touch("enough");
    assert_counted_without_a_gap(&s.wait_log("a", "lines in all\n"));
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn a_service_can_write_more_than_a_default_pipe_holds_while_stoker_is_away() {
    let s = start(&[&service("a", "await=go flood=100000 say=written", &[])]);
    s.ready("a");
    s.end_stoker(SIGKILL);
    s.touch("go");
    s.wait_trace("a", "idle", 1);
    s.run();
    assert_eq!(s.wait_log("a", "written").lines().count(), 1001);
}

#[test]
fn counters_holds_and_backoff_carry_over() {
    let s = start(&[
        &plain(),
        &service("held", "", &[]),
        &service("failing", "exit=3", &[NO_RETRY]),
        &service("manual", "", &["autostart = false"]),
    ]);
    kill_and_await(&s, "a");
    s.ok("stop held --for 1h");
    s.ok("start manual");
    s.wait_state("failing", "backoff");
    s.crash_and_respawn();
    assert_eq!(s.job("a")["restarts"], 1);
    assert_eq!(s.job("a")["last_exit"]["signal"], "SIGKILL");
    assert!(s.job("held")["hold"]["ends_in_ms"].as_u64() > Some(0));
    assert_eq!(s.job("failing")["state"], "backoff");
    kill_and_await(&s, "manual");
    assert_eq!(s.count("failing", "start"), 1);
}

#[test]
fn a_timed_hold_still_ends() {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    s.ok("stop a --for 700ms");
    s.crash_and_respawn();
    s.ready_after("a", old);
}

#[rstest]
fn a_stop_in_progress_is_finished(#[values(Current, Old)] kernel: Kernel) {
    let s = start_on(kernel, &[&service("a", "linger=never ready", &["stop_timeout = '700ms'"])]);
    let pid = s.ready("a");
    s.ok("stop a --no-wait");
    s.crash_and_respawn();
    s.wait_state("a", "stopped");
    assert!(!procfs::is_alive(pid));
}

#[test]
fn the_same_socket_is_held_again() {
    let s = start(&[&service("a", "serve ready", &[LISTEN, NO_RETRY])]);
    let old = s.ready("a");
    std::fs::hard_link(s.path("api.sock"), s.path("mounted.sock")).unwrap();
    s.crash_and_respawn();
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    skip_if!(!is_root() && scope.trim() > "0", "Yama denies pidfd_getfd to other users than root");
    signal(old, SIGKILL);
    s.wait_state("a", "backoff");
    let ping = s.send_ping("mounted.sock");
    s.ok("start a");
    assert_eq!(ping.answered_by(), s.pid("a"));
}

#[test]
fn without_pidfd_the_socket_is_bound_anew_and_status_says_so() {
    let s = start_on(Old, &[&service("a", "serve ready", &[LISTEN])]);
    let old = s.ready("a");
    s.crash_and_respawn();
    s.wait_complaint("api.sock");
    assert_eq!(s.send_ping("api.sock").answered_by(), old);
    let new = kill_and_await(&s, "a");
    assert_eq!(s.send_ping("api.sock").answered_by(), new);
    assert_lacks(s.status()["warnings"].to_string(), "api.sock");
}

#[rstest]
#[case::without_a_check("")]
#[case::with_a_check("health = [{ http = '/_ping', socket = '~/api.sock', interval = '1h' }]")]
fn a_ready_message_lost_in_the_gap_does_not_strand_the_service(#[case] health: &str) {
    let s = start(&[&service("a", "await=go bind=api.sock ready", &[health])]);
    let pid = s.wait_trace("a", "await go", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    s.wait_trace("a", "idle", 1);
    s.run();
    assert_eq!(s.ready("a"), pid);
}

#[test]
fn an_adopted_service_that_is_still_starting_is_not_killed_by_its_check() {
    let check = engine("as=check exit=1");
    let health = format!("health = [{{ command = {check}, interval = '20ms', failures = 1 }}]");
    let s = start(&[&service("a", "await=never ready", &[&health])]);
    let pid = s.wait_trace("a", "await never", 1);
    s.crash_and_respawn();
    s.wait_trace("check", "exit 1", 4);
    assert_eq!(s.job("a")["state"], "starting");
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
fn a_running_step_is_adopted(
    #[values(Current, Old)] kernel: Kernel,
    #[values(SIGKILL, SIGTERM)] how: Signal,
) {
    let s = start_on(
        kernel,
        &[
            &step("m", "lock await=talk notify=STATUS=90% await=go", &["needed_by = ['a']"]),
            &plain(),
        ],
    );
    let pid = s.wait_trace("m", "await talk", 1);
    s.end_stoker(how);
    s.run();
    s.touch("talk");
    assert_eq!(s.wait_reason("m", "90%")["state"], "running");
    assert_eq!(s.count("a", "start"), 0);
    s.touch("go");
    s.ready("a");
    assert_eq!(s.pids("m", "start"), [pid]);
}

#[rstest]
fn the_result_of_a_step_that_ended_in_the_gap_counts(
    #[values("run = 'once'", "run = 'boot'")] run: &str,
    #[values(("exit=0", "done"), ("exit=5", "backoff"))] result: (&str, &str),
) {
    let s = start(&[&step("m", &format!("await=go {}", result.0), &[run, NO_RETRY])]);
    s.wait_trace("m", "await go", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    until("the step to end", || s.processes().is_empty());
    s.run();
    s.wait_state("m", result.1);
    assert_eq!(s.count("m", "start"), 1);
}

#[rstest]
fn a_running_hook_is_never_doubled(#[values("pre_start", "post_start")] key: &str) {
    let s = start(&[&service("a", "lock ready", &[&hook(key, "lock await=go"), QUICK])]);
    let pid = s.wait_trace(key, "await go", 1);
    s.crash_and_respawn();
    s.wait_age("a", "starting", 300);
    assert!(procfs::is_alive(pid));
    s.touch("go");
    s.ready("a");
    assert_eq!(s.order("duplicate"), [""; 0]);
}

#[rstest]
#[case::garbage("%%% not TOML")]
#[case::a_change("[service.other]\ncommand = ['~/engine']")]
fn the_accepted_plan_is_resumed_whatever_the_files_now_say(#[case] config: &str) {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.configure(config);
    s.crash_and_respawn();
    assert_undisturbed(&s, "a", pid);
    kill_and_await(&s, "a");
    assert!(s.job("other").is_null());
}

#[test]
fn a_second_run_is_refused() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    let second = s.background("run");
    assert_eq!(second.wait(), 1);
    assert_has(second.output(), "already");
    assert_eq!(s.status()["pid"], s.supervisor().pid.as_raw());
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn of_several_runs_at_once_one_survives() {
    let s = sandbox(&[&plain()]);
    let runs = [(); 4].map(|()| s.background("run"));
    until("three to give way", || {
        runs.iter().filter(|run| run.exit_code() == Some(1)).count() == 3
    });
    s.ready("a");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn wait_outlasts_the_supervisor() {
    let s = start(&[&service("a", "", &["wait_for = [{ path = '~/go' }]"])]);
    let wait = s.background("wait a");
    wait.wait_output("/go");
    s.crash_and_respawn();
    s.touch("go");
    assert_eq!(wait.wait(), 0);
}
