//! The hardware watchdog. A board scenario has the real device.

use rstest::rstest;

use crate::fixtures::*;

/// A plain file stands in for the device. Each feed adds a byte, and a `V` disarms it.
const DEVICE: &str = "[supervisor]\nwatchdog = '~/dog'";

fn guarded(keys: &str, actions: &str) -> Sandbox {
    let s = sandbox(&[DEVICE, keys, &service("a", actions, &[])]);
    s.touch("dog");
    s.run();
    s.ready("a");
    s
}

/// More of them than any one event causes, so they come by a timer.
#[track_caller]
fn wait_feeds(s: &Sandbox) {
    let before = s.read("dog").len();
    until("more feeds", || s.read("dog").len() >= before + 2);
    assert_lacks(s.read("dog"), "V");
}

#[test]
fn the_hardware_watchdog_is_fed_and_is_disarmed_at_a_clean_exit() {
    let s = guarded("", "ready");
    wait_feeds(&s);
    s.end_stoker(SIGTERM);
    assert!(s.read("dog").ends_with('V'));
}

#[test]
fn it_is_fed_across_a_reexec() {
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = guarded("", "ready");
    s.ok("reexec");
    wait_feeds(&s);
}

#[rstest]
fn it_stays_armed_when_the_system_goes_down(#[values("reboot", "shutdown")] verb: &str) {
    let s = guarded("", "linger=go ready");
    s.background(verb);
    s.wait_trace("a", "SIGTERM", 1);
    wait_feeds(&s);
    s.touch("go");
    s.wait_system("stopped");
    s.end_stoker(SIGTERM);
    assert_lacks(s.read("dog"), "V");
}

#[test]
fn it_is_left_to_run_out_when_a_reboot_hangs() {
    let s = guarded(&format!("reboot_command = {}", engine("as=reboot await=never")), "ready");
    s.ok("reboot");
    s.wait_trace("reboot", "await never", 1);
    let fed = s.read("dog");
    let_pass(&s, "a", "stopped", 2500);
    assert_eq!(s.read("dog"), fed);
}

#[test]
fn it_is_fed_again_when_a_reboot_fails() {
    let s = guarded("reboot_command = ['false']", "ready");
    s.ok("reboot");
    s.wait_complaint("reboot_command failed");
    wait_feeds(&s);
}

#[test]
fn it_does_not_turn_a_poweroff_into_a_reboot() {
    let s = guarded("", "ready");
    s.ok("poweroff");
    s.wait_power(1);
    s.end_stoker(SIGTERM);
    assert!(s.read("dog").ends_with('V'));
}

#[test]
fn a_timeout_that_cannot_be_set_is_reported() {
    let s = guarded("watchdog_timeout = '15s'", "ready");
    s.wait_complaint("timeout to 15s");
    wait_feeds(&s);
}

#[test]
fn a_missing_hardware_watchdog_is_reported_and_stops_nothing() {
    let s = start(&[DEVICE, &plain()]);
    s.ready("a");
    s.wait_complaint("/dog");
    assert!(!s.exists("dog"));
}

#[test]
fn it_is_fed_during_the_last_flush() {
    let mut s = sandbox(&[DEVICE, "shutdown_timeout = '500ms'", &plain()]);
    s.launch.kernel = Kernel::Faulty;
    s.touch("dog");
    s.run();
    s.ready("a");
    s.touch(STALL_FLUSHES);
    s.ok("reboot");
    until("a flush", || !s.read(STALL_FLUSHES).is_empty());
    // By then the shutdown has stopped waiting for its own files.
    let_pass(&s, "a", "stopped", 1000);
    wait_feeds(&s);
    assert!(s.power().is_empty());
    s.remove(STALL_FLUSHES);
    s.wait_power(1);
}
