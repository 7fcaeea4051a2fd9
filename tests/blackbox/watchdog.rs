//! The hardware watchdog. A board scenario has the real device.

use crate::fixtures::*;

/// A plain file stands in for the device.
const DEVICE: &str = "[supervisor]\nwatchdog = '~/dog'";

#[test]
fn the_hardware_watchdog_is_fed_and_is_disarmed_at_a_clean_exit() {
    let s = sandbox(&[DEVICE, &plain()]);
    s.touch("dog");
    s.run();
    until("a feed", || !s.read("dog").is_empty());
    assert_lacks(s.read("dog"), "V");
    s.end_stoker(SIGTERM);
    assert!(s.read("dog").ends_with('V'));
}

#[test]
fn a_missing_hardware_watchdog_is_reported_and_stops_nothing() {
    let s = start(&[DEVICE, &plain()]);
    s.ready("a");
    s.wait_complaint("/dog");
    assert!(!s.exists("dog"));
}
