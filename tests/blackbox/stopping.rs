//! `stop`, holds, and what a stop may signal.

use rstest::rstest;

use crate::fixtures::*;

#[test]
fn stop_signals_once_and_the_service_stays_down() {
    let s = start(&[&service("a", "ready", &[QUICK])]);
    let pid = s.ready("a");
    s.ok("stop a");
    assert!(!procfs::is_alive(pid));
    assert_eq!(s.wait_age("a", "stopped", 200)["reason_code"], "held");
    assert_eq!((s.count("a", "start"), s.count("a", "SIGTERM")), (1, 1));
    assert_eq!(s.status()["state"], "ok");
    s.ok("start a");
    assert!(s.job("a")["hold"].is_null());
}

#[test]
fn stop_uses_the_configured_signal() {
    let s = start(&[&service("a", "ready", &["stop = 'SIGINT'"])]);
    s.ready("a");
    s.ok("stop a");
    assert_eq!((s.count("a", "SIGINT"), s.count("a", "SIGTERM")), (1, 0));
}

#[rstest]
#[case::that_ends_the_service(
    "['sh', '-c', 'kill -INT $MAINPID; ~/engine as=stop await=gone exit=0']",
    0
)]
#[case::that_does_not("['~/engine', 'as=stop', 'exit=0']", 1)]
fn sigterm_follows_a_stop_command_only_if_needed(#[case] command: &str, #[case] sigterms: usize) {
    let s = start(&[&service("a", "ready", &[&format!("stop = {command}")])]);
    let pid = s.ready("a");
    let stop = s.background("stop a");
    s.wait_trace("stop", "start", 1);
    s.wait_gone(pid);
    s.touch("gone");
    assert_eq!(stop.wait(), 0);
    assert_eq!(s.count("a", "SIGTERM"), sigterms);
}

#[rstest]
#[case::a_service_that_ignores_sigterm("")]
#[case::a_stop_command_that_hangs("stop = ['~/engine', 'as=stop', 'linger=never']")]
fn the_timeout_ends(#[case] key: &str) {
    let s = start(&[&service("a", "linger=never ready", &["stop_timeout = '200ms'", key])]);
    s.ready("a");
    s.ok("stop a");
    assert_eq!(s.job("a")["last_exit"]["signal"], "SIGKILL");
    until("only stoker to be left", || s.processes().len() == 1);
}

#[test]
fn a_frozen_service_is_woken_to_take_its_signal() {
    let s = start(&[&service("a", "ready", &["stop_timeout = 'never'"])]);
    signal(s.ready("a"), SIGSTOP);
    s.ok("stop a");
    assert_eq!(s.job("a")["last_exit"]["code"], 0);
}

#[test]
fn repeated_commands_send_no_second_signal() {
    // The fourth SIGTERM makes dockerd abandon its clean-up.
    let s = start(&[&service("a", "linger=go ready", &[])]);
    let old = s.ready("a");
    for command in ["stop", "stop", "restart", "stop", "start"] {
        s.ok(&format!("{command} a --no-wait"));
        s.wait_trace("a", "SIGTERM", 1);
    }
    assert_eq!(s.job("a")["state"], "stopping");
    s.touch("go");
    s.ready_after("a", old);
    assert_eq!(s.count("a", "SIGTERM"), 1);
}

#[rstest]
#[case::on_a_stop(false)]
#[case::after_a_crash(true)]
fn kill_all_ends_the_other_processes(#[case] crash: bool) {
    let s = start(&[
        "[service.a]\ncommand = ['sh', '-c', '~/engine as=child & exec ~/engine']\nkill = 'all'",
    ]);
    let child = s.wait_trace("child", "idle", 1);
    if crash {
        kill_and_await(&s, "a");
    } else {
        s.ok("stop a");
    }
    s.wait_gone(child);
}

#[test]
fn a_plain_stop_ends_after_max_stop() {
    let s = start(&[&service("a", "ready", &["max_stop = '300ms'"])]);
    let old = s.ready("a");
    s.ok("stop a");
    s.ready_after("a", old);
    s.wait_event("a", "released");
}

#[test]
fn stop_says_when_the_service_will_be_back() {
    let s = start(&[&service("a", "ready", &["max_stop = '15m'"])]);
    s.ready("a");
    let text = s.stoker("stop a").exits(0).text();
    assert!(["15m", "14m", "13m"].iter().any(|time| text.contains(time)), "{text}");
    let left = s.job("a")["hold"]["ends_in_ms"].as_u64().unwrap();
    assert!((1..=900_000).contains(&left));
}

#[test]
fn a_stop_for_a_time_ends_by_itself() {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    s.ok("stop a --for 200ms");
    s.ready_after("a", old);
}

#[rstest]
fn a_stated_time_overrides_max_stop(#[values("1h", "forever")] time: &str) {
    let s = start(&[&service("a", "ready", &["max_stop = '10ms'"])]);
    s.ready("a");
    s.ok(&format!("stop a --for {time}"));
    assert_eq!(s.wait_age("a", "stopped", 200)["hold"]["forever"], time == "forever");
}

#[rstest]
fn a_reboot_ends_a_hold(#[values("stop a", "stop a --for 1h")] command: &str) {
    let s = start(&[&plain()]);
    s.ok(command);
    s.reboot();
    s.ready("a");
}

#[test]
fn forever_outlasts_a_reboot_until_a_start() {
    let s = start(&[&plain()]);
    s.ready("a");
    s.ok("stop a --for forever");
    s.reboot();
    s.wait_reason_code("a", "held");
    assert_eq!(s.count("a", "start"), 1);
    s.ok("start a");
    s.reboot();
    s.ready("a");
}

#[rstest]
#[case::starting(service("a", "await=never ready", &[]), "starting")]
#[case::in_backoff(service("a", "exit=1", &[NO_RETRY]), "backoff")]
#[case::waiting(service("a", "", &["wait_for = [{ path = '~/never' }]"]), "waiting")]
fn a_service_can_be_stopped_while(#[case] config: String, #[case] state: &str) {
    let s = start(&[&config]);
    s.wait_state("a", state);
    s.ok("stop a");
    assert_eq!(s.job("a")["state"], "stopped");
}

#[test]
fn a_manual_service_is_supervised_once_started() {
    let s = start(&[&service("a", "ready", &["autostart = false"])]);
    assert_eq!(s.wait_system("ok")["services"]["a"]["state"], "stopped");
    s.ok("start a");
    kill_and_await(&s, "a");
}
