//! sd_notify, and the rule that slow is not dead.

use rstest::rstest;

use crate::fixtures::*;

#[test]
fn by_default_a_service_is_ready_once_it_runs() {
    let s = start(&[&service("a", "dump", &[])]);
    s.ready("a");
    assert!(s.dump("a", 1)["env"]["NOTIFY_SOCKET"].is_null());
    s.wait_system("ok");
}

#[test]
fn a_notifying_service_is_starting_until_it_says_so() {
    let s = start(&[&service("a", "await=go ready", &[])]);
    let pid = s.wait_trace("a", "await go", 1);
    assert_eq!(s.job("a")["state"], "starting");
    assert_eq!(s.status()["state"], "starting");
    s.touch("go");
    assert_eq!(s.ready("a"), pid);
}

#[test]
fn ready_counts_among_other_assignments() {
    let s = start(&[
        "[service.a]\nready = 'notify'",
        r#"command = ["~/engine", "notify=X_NEW=1\nnonsense\n\nREADY=1\nSTATUS=up\n"]"#,
    ]);
    s.ready("a");
}

#[rstest]
fn a_near_miss_is_not_ready(
    #[values("READY=0", "READY=10", "READY", "NOT_READY=1", "")] message: &str,
) {
    let actions = format!("notify={message} notify=STATUS=after await=never ready");
    let s = start(&[&service("a", &actions, &[])]);
    assert_eq!(s.wait_reason("a", "after")["state"], "starting");
}

const CHILD_SAYS_READY: &str = "[service.a]\nready = 'notify'
    command = ['sh', '-c', '~/engine as=child ready exit=0; exec ~/engine notify=STATUS=after']";

#[test]
fn only_the_main_process_may_notify() {
    let s = start(&[CHILD_SAYS_READY]);
    assert_eq!(s.wait_reason("a", "after")["state"], "starting");
}

#[test]
fn notify_from_any_accepts_a_child() {
    let s = start(&[CHILD_SAYS_READY, "notify_from = 'any'"]);
    s.ready("a");
}

#[test]
fn a_slow_start_is_reported_and_left_alone() {
    let s = start(&[&service(
        "a",
        "await=go ready",
        &["slow_after = '50ms'", "stop_timeout = '10ms'"],
    )]);
    s.wait_event("a", "slow");
    assert_has(s.wait_system("degraded")["reasons"].to_string(), "a ");
    s.wait_age("a", "starting", 500);
    s.touch("go");
    s.wait_system("ok");
    assert_undisturbed(&s, "a", s.wait_trace("a", "start", 1));
}

#[test]
fn a_slow_step_is_reported_and_left_alone() {
    let s = start(&[&step("m", "await=go", &["slow_after = '50ms'"])]);
    s.wait_event("m", "slow");
    s.wait_system("degraded");
    s.wait_age("m", "running", 500);
    s.touch("go");
    s.wait_system("ok");
    assert_eq!((s.count("m", "start"), s.count("m", "SIGTERM")), (1, 0));
}

#[rstest]
fn a_slow_hook_is_reported_and_left_alone(#[values("pre_start", "post_start")] key: &str) {
    let keys = [&hook(key, "await=go"), "slow_after = '50ms'", "stop_timeout = '10ms'"];
    let s = start(&[&service("a", "ready", &keys)]);
    s.wait_event("a", "slow");
    s.wait_trace(key, "await go", 1);
    s.wait_age("a", "starting", 500);
    s.touch("go");
    s.ready("a");
    assert_eq!((s.count(key, "start"), s.count(key, "SIGTERM")), (1, 0));
}

#[test]
fn ready_by_health_waits_through_any_number_of_misses() {
    let check = engine("as=check require=up exit=0");
    let health = format!("health = [{{ command = {check}, interval = '20ms', failures = 1 }}]");
    let s = start(&[&service("a", "", &["ready = 'health'", &health])]);
    s.wait_trace("check", "exit 1", 4);
    assert_eq!(s.job("a")["state"], "starting");
    s.touch("up");
    assert_eq!(s.ready("a"), s.wait_trace("a", "start", 1));
}

#[test]
fn ready_by_health_does_not_wait_a_whole_interval() {
    let health = "health = [{ http = '/_ping', socket = '~/api.sock', interval = '1h' }]";
    let s = start(&[&service("a", "sleep=100 bind=api.sock", &["ready = 'health'", health])]);
    s.ready("a");
}

#[test]
fn a_shell_step_reports_progress_with_the_notify_command() {
    let s = sandbox(&[]);
    let notify = s.stoker_argv(&["notify", "'STATUS=copying, 40%'"]).join(" ");
    s.configure(&format!("[step.m]\ncommand = ['sh', '-c', \"{notify}; ~/engine\"]"));
    s.run();
    assert_eq!(s.wait_reason("m", "copying, 40%")["reason_code"], "progress");
}
