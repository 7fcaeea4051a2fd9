//! The start and stop hooks, and `reload`.

use rstest::rstest;

use crate::fixtures::*;

#[test]
fn hooks_run_in_order_around_the_service() {
    let [one, two] = ["as=one sleep=30 exit=0", "as=two exit=0"].map(engine);
    let pre = format!("pre_start = [{{ command = {one} }}, {{ command = {two} }}]");
    let s =
        start(&[&service("a", "ready", &[&pre, &hook("post_start", ""), &hook("post_stop", "")])]);
    s.ready("a");
    s.ok("stop a");
    assert_eq!(s.order("start"), ["one", "two", "a", "post_start", "post_stop"]);
    assert_eq!(s.order("exit 0"), ["one", "two", "post_start", "a", "post_stop"]);
}

#[test]
fn post_start_follows_readiness_and_delays_ready() {
    let s = start(&[&service("a", "await=up ready", &[&hook("post_start", "dump await=go")])]);
    let pid = s.wait_trace("a", "await up", 1);
    assert_eq!(s.count("post_start", "start"), 0);
    s.touch("up");
    assert_eq!(s.dump("post_start", 1)["env"]["MAINPID"], pid.to_string());
    assert_eq!(s.job("a")["reason_code"], "hook");
    s.touch("go");
    s.ready("a");
}

#[rstest]
fn a_failed_hook_is_a_failed_start(#[values("pre_start", "post_start")] key: &str) {
    let s = start(&[&service("a", "lock ready", &[&hook(key, "require=mended"), NO_RETRY])]);
    assert_has(s.wait_state("a", "backoff")["reason"].to_string(), key);
    assert!(!s.pids("a", "start").into_iter().any(procfs::is_alive));
    s.touch("mended");
    s.ok("start a");
}

#[rstest]
fn an_optional_hook_may_fail(
    #[values("pre_start", "post_start")] key: &str,
    #[values("false", "~/absent")] program: &str,
) {
    let hook = format!("{key} = [{{ command = ['{program}'], optional = true }}]");
    start(&[&service("a", "ready", &[&hook, NO_RETRY])]).ready("a");
}

#[test]
fn post_stop_runs_after_a_crash_and_before_the_next_start() {
    let s = start(&[&service("a", "ready", &[&hook("post_stop", "sleep=150")])]);
    kill_and_await(&s, "a");
    assert_eq!(s.order("start"), ["a", "post_stop", "a"]);
    assert_eq!(s.count("post_stop", "exit 0"), 1);
}

#[rstest]
fn a_bad_post_stop_does_not_keep_the_service_down(
    #[values("exit=1", "linger=never await=never")] actions: &str,
) {
    let s =
        start(&[&service("a", "ready", &[&hook("post_stop", actions), "stop_timeout = '200ms'"])]);
    kill_and_await(&s, "a");
}

#[test]
fn a_stop_ends_a_running_pre_start() {
    let s = start(&[&service("a", "ready", &[&hook("pre_start", "await=never")])]);
    let pid = s.wait_trace("pre_start", "await never", 1);
    s.ok("stop a");
    s.wait_gone(pid);
    assert_eq!(s.count("a", "start"), 0);
}

#[test]
fn an_exit_during_post_start_ends_the_hook() {
    let s = start(&[&service("a", "ready", &[&hook("post_start", "await=never")])]);
    let hook = s.wait_trace("post_start", "await never", 1);
    signal(s.pid("a"), SIGKILL);
    s.wait_trace("a", "start", 2);
    s.wait_gone(hook);
}

#[test]
fn a_hooks_output_is_in_the_services_log() {
    let s = start(&[&service("a", "", &[&hook("pre_start", "warn=preparing")])]);
    s.wait_log("a", "preparing");
}

#[test]
fn reload_sends_the_signal() {
    let s = start(&[&service("a", "ready", &["reload = 'SIGHUP'"])]);
    let pid = s.ready("a");
    s.ok("reload a");
    assert_eq!(s.wait_trace("a", "SIGHUP", 1), pid);
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
fn reload_runs_the_command_and_reports_its_result(#[values(0, 1)] code: i32) {
    let key = format!("reload = {}", engine(&format!("as=reload dump exit={code} -- $MAINPID")));
    let s = start(&[&service("a", "ready", &[&key])]);
    let pid = s.ready("a");
    s.stoker("reload a").exits(code);
    assert_eq!(s.dump("reload", 1)["args"][0], pid.to_string());
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn reload_is_held_back_until_the_service_is_ready() {
    let s = start(&[&service("a", "await=go ready", &["reload = 'SIGHUP'"])]);
    s.wait_trace("a", "await go", 1);
    let reload = s.background("reload a");
    until("the command to wait", || !reload.output().is_empty());
    assert_eq!(s.count("a", "SIGHUP"), 0);
    s.touch("go");
    assert_eq!(reload.wait(), 0);
    s.wait_trace("a", "SIGHUP", 1);
}

#[test]
fn a_service_with_no_way_to_reload_is_not_signalled() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    assert_ne!(s.stoker("reload a").says("reload").code, Some(0));
    assert_eq!(s.count("a", "SIGHUP"), 0);
    assert_undisturbed(&s, "a", pid);
}
