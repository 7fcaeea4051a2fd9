//! No failure is final.

use rstest::rstest;

use crate::fixtures::*;

#[rstest]
#[case::killed(SIGKILL, None, Some("SIGKILL"))]
#[case::crashed(SIGABRT, None, Some("SIGABRT"))]
#[case::exited_cleanly(SIGTERM, Some(0), None)]
fn a_service_is_restarted(
    #[case] cause: Signal,
    #[case] code: Option<i32>,
    #[case] name: Option<&str>,
) {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    signal(old, cause);
    s.ready_after("a", old);
    let job = s.job("a");
    assert_eq!(job["restarts"], 1);
    assert_eq!(job["starts"], 2);
    assert_eq!(job["last_exit"]["code"], serde_json::json!(code));
    assert_eq!(job["last_exit"]["signal"].as_str(), name);
}

#[test]
fn twenty_kills_in_a_row_reach_no_start_limit() {
    let s = start(&[&service("a", "lock ready", &[QUICK])]);
    for _ in 0..20 {
        kill_and_await(&s, "a");
    }
    assert_eq!(s.job("a")["restarts"], 20);
}

#[test]
fn backoff_is_capped() {
    // Uncapped, the thirtieth delay would be days.
    let s = start(&[&service("a", "exit=1", &["backoff = { min = '1ms', max = '8ms' }"])]);
    s.wait_trace("a", "exit 1", 30);
}

#[test]
fn a_service_in_backoff_degrades_the_system() {
    let s = start(&[&service("a", "exit=7", &[NO_RETRY])]);
    let job = s.wait_state("a", "backoff");
    assert_eq!(job["reason_code"], "backoff");
    assert_eq!(job["last_exit"]["code"], 7);
    assert!(job["pid"].is_null());
    s.stoker("status").exits(3).says("degraded");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn a_good_run_makes_the_next_restart_immediate() {
    let s =
        start(&[&service("a", "ready", &["backoff = { min = '1h', max = '1h', reset = '50ms' }"])]);
    s.wait_age("a", "ready", 100);
    kill_and_await(&s, "a");
}

#[test]
fn a_long_start_is_not_a_good_run() {
    let keys = ["backoff = { min = '1h', max = '1h', reset = '50ms' }"];
    let s = start(&[&service("a", "await=never ready", &keys)]);
    s.wait_age("a", "starting", 150);
    signal(s.pid("a"), SIGKILL);
    s.wait_state("a", "backoff");
}

#[rstest]
fn a_command_clears_the_backoff(#[values("start a", "restart a")] command: &str) {
    let s = start(&[&service("a", "require=mended ready", &[NO_RETRY])]);
    s.wait_state("a", "backoff");
    s.touch("mended");
    s.ok(command);
    assert_eq!(s.job("a")["state"], "ready");
}

#[test]
fn a_missing_binary_is_retried_until_it_appears() {
    let s = start(&["[service.a]\ncommand = ['~/late']", QUICK]);
    let job = s.wait_reason("a", "No such file");
    assert_has(job["reason"].to_string(), &s.expand("~/late"));
    std::os::unix::fs::symlink(programs::stand_in(), s.path("late")).unwrap();
    s.ready("a");
}

#[rstest]
#[case::directory("directory = '~/absent'", "absent")]
#[case::user("user = 'no-such-user'", "no-such-user")]
#[case::group("group = 'no-such-group'", "no-such-group")]
#[case::environment_file("env_files = ['~/absent.env']", "absent.env")]
#[case::socket("listen = [{ path = '~/trace/api.sock' }]", "/trace")]
fn status_names_the_stage_that_failed(#[case] key: &str, #[case] cause: &str) {
    let s = start(&[&service("a", "", &[key, NO_RETRY])]);
    assert_eq!(s.wait_reason("a", cause)["state"], "backoff");
    assert_eq!(s.count("a", "start"), 0);
}

#[test]
fn a_file_that_is_no_program_is_a_failed_start() {
    let s = start(&["[service.a]\ncommand = ['~/trace']", NO_RETRY]);
    s.wait_reason("a", "ermission denied");
}

#[test]
fn a_failed_fork_is_one_more_failed_start() {
    let s = start_on(Kernel::Faulty, &[&service("a", "ready", &[QUICK])]);
    let old = s.ready("a");
    s.touch(FAIL_FORKS);
    signal(old, SIGKILL);
    s.wait_reason("a", "fork");
    s.remove(FAIL_FORKS);
    s.ready_after("a", old);
}

#[test]
fn a_restart_leaves_shims_alone_though_they_hold_the_log_pipe() {
    let s = start(&[&service("a", "shim ready", &[])]);
    let shim = s.wait_trace("shim", "idle", 1);
    kill_and_await(&s, "a");
    s.ok("restart a");
    s.ok("stop a");
    assert!(procfs::is_alive(shim));
    assert_eq!(s.count("shim", "SIGTERM"), 0);
}

#[test]
fn a_restart_leaves_the_rest_of_the_process_group_alone() {
    let s = start(&["[service.a]\ncommand = ['sh', '-c', '~/engine as=child & exec ~/engine']"]);
    let child = s.wait_trace("child", "idle", 1);
    s.ok("restart a");
    assert!(procfs::is_alive(child));
    assert_eq!(s.count("child", "SIGTERM"), 0);
}

#[test]
fn orphans_pass_to_stoker_and_are_reaped() {
    skip_if!(programs::is_emulated(), "qemu-user refuses PR_SET_CHILD_SUBREAPER");
    let s = start(&[&service("a", "shim ready", &[])]);
    let shim = s.wait_trace("shim", "idle", 1);
    let engine = kill_and_await(&s, "a");
    assert_eq!(procfs::stat(shim).unwrap().parent, s.supervisor().pid);
    signal(shim, SIGKILL);
    s.wait_gone(shim);
    assert_undisturbed(&s, "a", engine);
}

#[test]
fn many_exits_at_once_are_all_noticed() {
    let names: Vec<_> = (0..20).map(|number| format!("s{number}")).collect();
    let s = Sandbox::start(&names.iter().map(|name| service(name, "", &[])).collect::<String>());
    let pids: Vec<_> = names.iter().map(|name| s.ready(name)).collect();
    signal(s.supervisor().pid, SIGSTOP);
    pids.iter().for_each(|&pid| signal(pid, SIGKILL));
    signal(s.supervisor().pid, SIGCONT);
    for (name, old) in names.iter().zip(pids) {
        s.ready_after(name, old);
    }
}

#[test]
fn restarts_leak_no_descriptor() {
    let keys = [QUICK, LISTEN, &hook("pre_start", "")];
    let s = start(&[&service("a", "serve ready", &keys)]);
    kill_and_await(&s, "a");
    let before = procfs::descriptor_count(s.supervisor().pid);
    for _ in 0..10 {
        kill_and_await(&s, "a");
    }
    until("the old count", || procfs::descriptor_count(s.supervisor().pid) <= before);
}
