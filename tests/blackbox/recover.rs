//! The repair step of a service that keeps failing.

use rstest::rstest;

use crate::fixtures::*;

fn needs_repair(max: u32, repair: &str) -> String {
    let recover = format!("recover = {{ failures = 3, step = 'repair', max = {max} }}");
    service("a", "require=repaired ready", &[&recover, QUICK])
        + &step("repair", repair, &["run = 'on-demand'", QUICK])
}

#[test]
fn recover_runs_the_repair_while_the_service_is_down() {
    let s = start(&[&needs_repair(1, "await=repaired")]);
    s.wait_trace("repair", "await repaired", 1);
    assert_eq!(s.wait_age("a", "waiting", 200)["reason_code"], "recover");
    assert_eq!(s.order("start"), ["a", "a", "a", "repair"]);
    s.touch("repaired");
    s.ready("a");
}

#[rstest]
fn recover_runs_at_most_max_times_a_boot(#[values("exit=0", "exit=1")] repair: &str) {
    let s = start(&[&needs_repair(2, repair)]);
    s.wait_trace("a", "start", 12);
    s.crash_and_respawn();
    s.wait_trace("a", "start", s.count("a", "start") + 6);
    assert_eq!(s.count("repair", "start"), 2);
    s.reboot();
    s.wait_trace("repair", "start", 3);
}
