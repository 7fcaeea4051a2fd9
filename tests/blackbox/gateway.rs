//! What an image with many jobs asks of the commands, and of the order at both ends of a boot.

use rstest::rstest;

use crate::fixtures::*;

#[test]
fn a_step_that_waits_for_the_system_does_not_wait_for_itself() {
    let s = start(&[
        &service("a", "await=go ready", &[]),
        &format!("[step.report]\ncommand = {}", shell("stoker wait && ~/engine exit=0")),
        &service("b", "", &["needs = ['report']"]),
    ]);
    s.wait_log("report", "waiting");
    assert_eq!(s.count("report", "start"), 0);
    s.touch("go");
    s.ready("b");
}

#[test]
fn a_step_that_names_itself_is_told_so() {
    let s = start(&[&format!("[step.m]\ncommand = {}\n{NO_RETRY}", shell("stoker wait m"))]);
    s.wait_log("m", "m would wait for itself");
}

#[test]
fn orders_take_several_names_in_any_order() {
    let s = start(&[&service("a", "ready", &[]), &service("b", "ready", &["needs = ['a']"])]);
    s.ready("b");
    s.stoker("stop a bb").exits(2).says("\"bb\"");
    assert_eq!(s.count("a", "SIGTERM"), 0);
    s.stoker("stop a b").exits(0).says("a: stopped").says("b: stopped");
    assert_eq!(s.ok("start b a"), "b: ready\na: ready\n");
    assert_eq!(s.ok("restart b a --json").lines().count(), 2);
    assert_eq!([s.count("a", "start"), s.count("b", "start")], [3, 3]);
}

#[test]
fn one_name_that_fails_does_not_keep_the_others_from_starting() {
    let manual = ["autostart = false", NO_RETRY];
    let s = start(&[&service("a", "exit=1 ready", &manual), &service("b", "ready", &manual)]);
    s.stoker("start a b").exits(1).says("a failed").says("b: ready");
}

#[rstest]
fn stop_last_outlives_the_others_and_so_does_what_it_needs(#[values(false, true)] dies: bool) {
    let s = start(&[
        &service("disk", "", &[]),
        &service("syslog", "", &["stop_last = true", "needs = ['disk']"]),
        &service("a", "linger=go", &[]),
    ]);
    for name in ["disk", "syslog", "a"] {
        s.ready(name);
    }
    s.ok("shutdown --no-wait");
    s.wait_trace("a", "SIGTERM", 1);
    if dies {
        s.crash_and_respawn();
    }
    let_pass(&s, "a", "stopping", 200);
    s.touch("go");
    s.wait_system("stopped");
    assert_eq!(s.order("exit 0"), ["a", "syslog", "disk"]);
}

#[test]
fn before_is_after_from_the_other_side() {
    let s = start(&[
        &service("network", "", &[]),
        &service("wall", "await=go ready", &["before = ['network', 'not-installed']"]),
    ]);
    assert_eq!(s.wait_age("network", "waiting", 200)["reason"], "after wall");
    s.touch("go");
    s.ready("network");
    s.ok("shutdown");
    assert_eq!(s.order("exit 0"), ["network", "wall"]);
}

#[test]
fn a_cycle_through_before_is_an_error() {
    let s =
        sandbox(&[&service("a", "", &["before = ['b']", "after = ['b']"]), &service("b", "", &[])]);
    s.stoker("check").exits(2).says("cycle");
}

#[test]
fn a_description_is_shown_and_a_new_one_restarts_nothing() {
    let s = start(&[&service("a", "", &["description = 'Zähler \"1\"'"])]);
    let pid = s.ready("a");
    assert_eq!(s.job("a")["description"], "Zähler \"1\"");
    s.configure(&service("a", "", &["description = 'meter'"]));
    s.ok("reload-config");
    assert_eq!(s.job("a")["description"], "meter");
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
fn status_says_when_a_stop_has_left_a_pipeline_alive(#[values("main", "all")] kill: &str) {
    let s =
        start(&[&format!("[service.a]\ncommand = {}\nkill = '{kill}'", shell("~/engine | cat"))]);
    let pid = s.wait_trace("a", "idle", 1);
    s.ok("stop a");
    assert_eq!(s.ok("status").contains("kill = \"all\""), kill == "main");
    if kill == "main" {
        signal(pid, SIGKILL);
        until("the warning to go", || !s.ok("status").contains("kill = "));
    }
    s.wait_gone(pid);
}
