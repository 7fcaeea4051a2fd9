//! What an image is judged by, and what becomes of a verdict that cannot be carried out at once.

use rstest::rstest;

use crate::boot::{DEADLINE, SETTLE, command, on_trial, verdicts, wait_boot};
use crate::fixtures::*;

fn checked(script: &str, keys: &str) -> String {
    service("a", "ready", &[&format!("health = [{{ command = {}, {keys} }}]", shell(script))])
}

#[rstest]
#[case::misses_now_and_then("rm ~/missed || ! touch ~/missed", "interval = '20ms'")]
#[case::would_first_fail_in_an_hour("false", "interval = '1h'")]
#[case::hangs("sleep 999", "interval = '20ms', timeout = '3s'")]
fn an_image_is_rejected_whose_check(#[case] script: &str, #[case] keys: &str) {
    let s = on_trial(&["settle = '2s'", "deadline = '4s'"], &[&checked(script, keys)]);
    until("a verdict", || verdicts(&s) != [0, 0]);
    assert_eq!(verdicts(&s), [0, 1]);
}

#[test]
fn a_check_that_is_under_way_is_waited_for() {
    let script = "test ! -e ~/passed && touch ~/passed || ~/engine as=check await=go exit=0";
    let s = on_trial(&["settle = '3s'"], &[&checked(script, "interval = '20ms', timeout = '1h'")]);
    s.wait_trace("check", "await go", 1);
    let_pass(&s, "a", "ready", 3500);
    assert_eq!(verdicts(&s), [0, 0]);
    s.touch("go");
    wait_boot(&s, "confirmed");
}

#[test]
fn a_check_that_a_trial_runs_early_restarts_nothing() {
    let script = "~/engine as=check require=warm exit=0";
    let s = on_trial(&[SETTLE], &[&checked(script, "interval = '1h', failures = 1")]);
    s.wait_trace("check", "start", 3);
    s.touch("warm");
    wait_boot(&s, "confirmed");
    assert_eq!(s.count("a", "start"), 1);
}

/// With no `requires`.
fn judged_by_all(keys: &str, jobs: &[&str]) -> Sandbox {
    let commands = ["on_trial", "confirm", "reject"].map(|key| command(key, "")).join("\n");
    let s = sandbox(jobs);
    s.write("etc/20-boot.toml", &format!("[boot]\n{commands}\n{keys}"));
    s
}

#[rstest]
fn a_service_that_is_switched_off_is_not_waited_for(
    #[values("disable b", "mask b", "stop b --for forever")] order: &str,
) {
    let c = service("c", "", &["needs = ['b']", "reboot_after = '1h'"]);
    let s = judged_by_all("settle = '1h'", &[&plain(), &service("b", "", &[]), &c]);
    s.run();
    s.ready("c");
    s.ok(order);
    s.write("etc/60-brief.toml", &format!("[boot]\n{SETTLE}\n[service.c]\nreboot_after = '100ms'"));
    s.reboot();
    wait_boot(&s, "confirmed");
    let_pass(&s, "c", "waiting", 500);
    assert!(s.power().is_empty());
}

#[test]
fn a_service_that_is_switched_on_is() {
    let b = service("b", "exit=1 ready", &["autostart = false"]);
    let s = judged_by_all("settle = '1h'", &[&plain(), &b]);
    s.run();
    s.ok("enable b");
    s.write("etc/60-brief.toml", &format!("[boot]\n{SETTLE}\ndeadline = '2s'"));
    s.reboot();
    until("a verdict", || verdicts(&s) != [0, 0]);
    assert_eq!(verdicts(&s), [0, 1]);
}

#[rstest]
#[case("restart = 'on-failure'", [1, 0])]
#[case("restart = 'on-failure'\njudges_image = true", [0, 1])]
#[case("judges_image = false", [1, 0])]
fn a_failing_service_costs_the_image_if_it_judges_it(#[case] keys: &str, #[case] due: [usize; 2]) {
    let failing = service("b", "exit=1 ready", &[keys]);
    let s = judged_by_all(&format!("{SETTLE}\ndeadline = '2s'"), &[&plain(), &failing]);
    s.run();
    until("a verdict", || verdicts(&s) != [0, 0]);
    assert_eq!(verdicts(&s), due);
}

#[test]
fn a_service_that_leaves_when_it_is_idle_fails_no_image() {
    let helper = service("helper", "ready sleep=100 exit=0", &[QUICK]);
    let s = judged_by_all("settle = '1s'", &[&plain(), &helper]);
    s.run();
    wait_boot(&s, "confirmed");
    s.wait_trace("helper", "start", 5);
    assert_eq!(s.status()["state"], "ok");
}

#[test]
fn one_that_is_named_is_meant_to_stay() {
    let s = on_trial(&[DEADLINE], &[&service("a", "ready sleep=100 exit=0", &[QUICK])]);
    s.wait_power(1);
}

#[test]
fn a_refused_reject_is_dropped_once_all_has_recovered() {
    let reject = command("reject", "require=other-slot");
    let a = service("a", "require=mended ready", &[QUICK]);
    let s = on_trial(&[&reject, SETTLE, DEADLINE], &[&a]);
    s.wait_complaint("boot.reject failed");
    s.touch("mended");
    wait_boot(&s, "confirmed");
    s.touch("other-slot");
    let_pass(&s, "a", "ready", 1000);
    assert_eq!((s.count("reject", "exit 0"), s.power().len()), (0, 0));
    s.wait_system("ok");
}

#[test]
fn a_reject_on_request_that_has_failed_does_not_come_later() {
    let s = on_trial(&[&command("reject", "require=other-slot")], &[&plain()]);
    s.stoker("reject").exits(1).says("cannot find other-slot");
    s.touch("other-slot");
    let_pass(&s, "a", "ready", 1500);
    assert_eq!((s.count("reject", "start"), s.power().len()), (1, 0));
}

#[test]
fn an_image_that_fails_before_it_could_be_confirmed_is_rejected() {
    let a = service("a", "damage=rot ready", &[QUICK]);
    let s = on_trial(&[&command("confirm", "require=never"), SETTLE, "deadline = '2s'"], &[&a]);
    s.wait_complaint("boot.confirm failed");
    s.touch("rot");
    signal(s.ready("a"), SIGKILL);
    s.wait_power(1);
}

#[test]
fn a_bad_image_is_left_although_reject_cannot_run() {
    let s = on_trial(&["reject = ['~/absent']", DEADLINE], &[&service("a", "exit=1", &[])]);
    assert_has(s.wait_power(1), "rejected");
}

#[rstest]
fn a_command_that_outlives_stoker_runs_alone_and_keeps_its_timeout(
    #[values(false, true)] helper_dies: bool,
) {
    let confirm = command("confirm", "lock await=go");
    let s = on_trial(&[&confirm, SETTLE, "timeout = '3s'"], &[&plain()]);
    let first = s.wait_trace("confirm", "await go", 1);
    let helper = s.processes().into_iter().find(|it| it.pid == first).map(|it| it.parent);
    s.crash_and_respawn();
    if let Some(helper) = helper.filter(|pid| helper_dies && procfs::is_alive(*pid)) {
        signal(helper, SIGKILL);
    }
    s.wait_trace("confirm", "start", 2);
    s.wait_gone(first);
    s.touch("go");
    wait_boot(&s, "confirmed");
    assert_eq!(s.count("confirm", "duplicate"), 0);
}

#[test]
fn waiting_for_an_image_ends_with_its_reject() {
    let s = on_trial(&[DEADLINE], &[&service("a", "exit=1", &[])]);
    s.stoker("wait --image sound").exits(1).says("rejected");
    s.stoker("wait --image good").exits(2);
}
