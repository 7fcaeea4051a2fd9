//! What a service's own messages do to its watchdog, its reload and its stop.

use rstest::rstest;

use crate::fixtures::*;
use crate::stuck::{LIMIT, PAST_THE_LIMIT};

const AN_HOUR: &str = "notify=WATCHDOG_USEC=3600000000";

fn watchdog() -> String {
    format!("health = [{{ watchdog = {LIMIT} }}]")
}

#[rstest]
fn a_period_that_the_service_has_set_is_remembered(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", &format!("ready {AN_HOUR} notify=STATUS=set"), &[&watchdog()])]);
    let pid = s.ready("a");
    s.wait_reason("a", "set");
    succeed(&s);
    let_pass(&s, "a", "ready", PAST_THE_LIMIT);
    assert_undisturbed(&s, "a", pid);
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn a_period_holds_where_no_check_is_configured() {
    let s = start(&[&service("a", "ready notify=WATCHDOG_USEC=200000", &[NO_RETRY])]);
    s.wait_reason("a", "no WATCHDOG=1 for 200ms");
}

#[rstest]
fn a_service_whose_socket_stays_connected_is_not_killed_for_stokers_death(
    #[values(Kernel::Current, Kernel::Old)] kernel: Kernel,
) {
    let s = start_on(kernel, &[&service("a", "connect watchdog ready", &[&watchdog(), NO_RETRY])]);
    let pid = s.ready("a");
    s.crash_and_respawn();
    let_pass(&s, "a", "ready", PAST_THE_LIMIT);
    assert_undisturbed(&s, "a", pid);
    // Only with `pidfd_getfd` can it be heard again.
    if matches!(kernel, Kernel::Current) && !programs::is_emulated() {
        signal(pid, SIGUSR1);
        s.wait_reason("a", "no WATCHDOG=1");
    }
}

#[test]
fn the_watchdog_ends_at_stopping() {
    let s =
        start(&[&service("a", "watchdog ready await=go notify=STOPPING=1 hang", &[&watchdog()])]);
    let pid = s.ready("a");
    s.touch("go");
    s.wait_trace("a", "idle", 1);
    let_pass(&s, "a", "ready", PAST_THE_LIMIT);
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn a_stop_goes_on_for_as_long_as_the_service_asks_for_more_time() {
    let actions = "linger=never ready repeat=EXTEND_TIMEOUT_USEC=2000000";
    let s = start(&[&service("a", actions, &[&format!("stop_timeout = {LIMIT}")])]);
    let pid = s.ready("a");
    s.ok("stop a --no-wait");
    s.wait_age("a", "stopping", PAST_THE_LIMIT);
    assert!(procfs::is_alive(pid));
    signal(pid, SIGUSR1);
    assert_eq!(s.wait_state("a", "stopped")["last_exit"]["signal"], "SIGKILL");
}

fn slow_reloader(keys: &str) -> Sandbox {
    let reload = format!("reload = {}", engine("as=reload await=heard exit=0"));
    let actions = "ready await=begin notify=RELOADING=1 pid=heard await=end notify=READY=1";
    start(&[&service("a", actions, &[&reload, keys])])
}

#[test]
fn a_reload_lasts_from_reloading_to_ready() {
    let s = slow_reloader("");
    s.ready("a");
    let reload = s.background("reload a");
    s.wait_trace("reload", "await heard", 1);
    s.touch("begin");
    s.wait_trace("reload", "exit 0", 1);
    assert_eq!(let_pass(&s, "a", "ready", 600)["pending"], true);
    s.touch("end");
    assert_eq!(reload.wait(), 0);
}

#[test]
fn a_reload_that_never_ends_has_failed() {
    let s = slow_reloader(&format!("stop_timeout = {LIMIT}"));
    let pid = s.ready("a");
    let reload = s.background("reload a");
    s.wait_trace("reload", "await heard", 1);
    s.touch("begin");
    assert_eq!(reload.wait(), 1);
    assert_has(reload.output(), "no READY=1");
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn notify_from_job_admits_its_own_processes_and_no_other() {
    let script = shell("~/engine dump await=go notify=READY=1; true");
    let s = start(&[&format!(
        "[service.a]\ncommand = {script}\nready = 'notify'\nnotify_from = 'job'"
    )]);
    let socket =
        format!("NOTIFY_SOCKET={}", s.dump("a", 1)["env"]["NOTIFY_SOCKET"].as_str().unwrap());
    s.spawn(&["env", &socket, "~/engine", "as=stranger", "ready"]);
    s.wait_trace("stranger", "idle", 1);
    let_pass(&s, "a", "starting", 100);
    s.touch("go");
    s.wait_state("a", "ready");
}

#[test]
fn descriptors_in_a_message_are_not_kept() {
    let actions = format!("ready await=go {} notify=STATUS=sent", ["truncated"; 3].join(" "));
    let s = start(&[&service("a", &actions, &[])]);
    s.ready("a");
    let before = procfs::descriptor_count(s.supervisor().pid);
    // The kernel cuts the list short when there is no room for more.
    let limit = format!("--nofile={}:", before + 40);
    s.execute(&["prlimit", "--pid", &s.supervisor().pid.to_string(), &limit]).exits(0);
    s.touch("go");
    s.wait_reason("a", "sent");
    until("the old count", || procfs::descriptor_count(s.supervisor().pid) <= before);
}
