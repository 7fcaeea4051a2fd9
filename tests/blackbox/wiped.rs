//! A state folder that is wiped under a running supervisor, as at a factory reset.

use crate::boot::{on_trial, wait_boot};
use crate::device::*;
use crate::fixtures::*;
use rstest::rstest;

#[rstest]
#[case::while_running(None)]
#[case::after_the_shutdown(Some("shutdown"))]
fn a_reboot_writes_nothing_back(#[case] before: Option<&str>) {
    let s = start(&[&service("a", "say=the-last-owner ready", &[])]);
    kill_and_await(&s, "a");
    until("the history", || s.exists("state/history.json") && s.exists("state/copies.json"));
    until("the last lines", || s.read("state/boot.json").contains("the-last-owner"));
    before.map(|command| s.ok(command));
    s.remove("state");
    s.ok("reboot");
    s.wait_power(1);
    assert_eq!(s.files("state"), [] as [std::path::PathBuf; 0]);

    s.reboot();
    s.ready("a");
    s.ok("shutdown");
    assert!(s.exists("state/boot.json"));
}

#[test]
fn a_change_does_not_bring_the_old_settings_back() {
    let s = running_device();
    s.ok("set proxy.http=http://the-last-owner");
    s.wait_status("no copy is under way", |status| status["saving"] == false);
    s.remove("state");
    s.stoker("set proxy.http=http://new").exits(1).says("has been wiped: reboot first");
    assert!(!s.exists("state/settings.json"));
}

#[rstest]
fn a_successor_does_not_bring_the_old_switches_back(
    #[values(Death, Reexec)] succession: Succession,
) {
    let (succeed, s) = (or_skip!(succession.possible()), start(&[&plain()]));
    s.ok("disable a");
    s.wait_status("no copy is under way", |status| status["saving"] == false);
    s.remove("state");
    succeed(&s);
    s.wait_complaint("has been wiped: reboot first");
    assert!(!s.exists("state/switches.json"));
}

#[test]
fn a_confirmed_image_is_not_on_trial_again() {
    let named = "on_trial = ['echo', 'image: slot=B other=good install=1']";
    let s = on_trial(&[named], &[&plain()]);
    wait_boot(&s, "trial");
    s.ok("confirm");
    s.remove("state");
    s.ok("shutdown");
    s.reboot();
    wait_boot(&s, "confirmed");
}
