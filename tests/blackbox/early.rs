//! Commands that reach a stoker before it has read its configuration.

use crate::fixtures::*;

/// Starts a stoker that answers, but cannot fork the helper that reads the configuration.
fn run_unread(s: &mut Sandbox) {
    s.launch.kernel = Kernel::Faulty;
    // Not sooner, because starting stoker takes a fork too.
    s.launch.prefix = vec!["sh", "-c", r#": >~/"$0"; exec "$@""#, FAIL_FORKS];
    s.run_without_waiting();
    s.wait_complaint("cannot load the configuration");
}

/// Gives a command, sees it wait, and then lets stoker read.
#[track_caller]
fn ask_early(s: &mut Sandbox, line: &str) -> Process {
    run_unread(s);
    let command = s.background(line);
    command.wait_output("the configuration is being read");
    s.remove(FAIL_FORKS);
    command
}

/// A service that the next stoker adopts without knowing its definition.
fn with_a_lost_plan(keys: &[&str]) -> (Sandbox, Pid) {
    let s = start(&[&service("a", "say=hello ready", keys)]);
    let pid = s.ready("a");
    s.end_stoker(SIGKILL);
    s.remove("run/plan.json");
    (s, pid)
}

#[test]
fn history_comes_from_the_configured_state_folder() {
    let mut s = start(&[&service("a", "say=last-words exit=42", &[NO_RETRY])]);
    until("the history on disk", || s.exists("state/history.json"));
    s.configure(&plain());
    s.cut_power();
    let history = ask_early(&mut s, "history a");
    assert_eq!(history.wait(), 0);
    assert_has(history.output(), "last-words");
}

#[test]
fn logs_with_no_name_follows_every_job() {
    let mut s = sandbox(&[&service("a", "say=hello", &[])]);
    ask_early(&mut s, "logs -f").wait_output("a | hello");
}

#[test]
fn a_stop_gets_the_configured_max_stop() {
    let (mut s, _) = with_a_lost_plan(&["max_stop = '1h'"]);
    assert_eq!(ask_early(&mut s, "stop a").wait(), 0);
    assert!(s.job("a")["hold"]["ends_in_ms"].as_u64().is_some_and(|left| left <= 3_600_000));
}

#[test]
fn a_restart_is_not_refused() {
    let (mut s, old) = with_a_lost_plan(&[]);
    assert_eq!(ask_early(&mut s, "restart a").wait(), 0);
    assert_ne!(s.pid("a"), old);
}

#[test]
fn a_reload_is_not_refused() {
    let (mut s, pid) = with_a_lost_plan(&["reload = 'SIGHUP'"]);
    assert_eq!(ask_early(&mut s, "reload a").wait(), 0);
    assert_eq!(s.wait_trace("a", "SIGHUP", 1), pid);
}

#[test]
fn an_adopted_job_can_be_looked_at_and_killed_meanwhile() {
    let (mut s, pid) = with_a_lost_plan(&[]);
    run_unread(&mut s);
    assert_eq!(s.stoker("status a --json").json()["services"]["a"]["pid"], pid.as_raw());
    assert_eq!(s.ok("logs a"), "hello\n");
    s.ok("kill a");
    assert_eq!(s.wait_trace("a", "SIGTERM", 1), pid);
}

#[test]
fn nothing_waits_for_a_reading_that_a_shutdown_has_ended() {
    let mut s = sandbox(&[&plain()]);
    run_unread(&mut s);
    s.ok("shutdown");
    for line in ["status a", "logs", "logs a", "history", "get"] {
        s.stoker(line).exits(1).says("before its configuration was read");
    }
}
