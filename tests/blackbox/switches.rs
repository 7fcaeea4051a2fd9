//! `enable`, `disable`, `mask` and `unmask`.

use rstest::rstest;

use crate::fixtures::*;

/// Boots, and says whether the service has started by itself.
fn starts_at_boot(s: &Sandbox) -> bool {
    s.reboot();
    s.ok("wait");
    s.job("a")["state"] == "ready"
}

#[rstest]
fn disable_holds_from_the_next_boot_on(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&plain()]);
    s.ready("a");
    s.ok("disable a");
    succeed(&s);
    s.ok("reload-config");
    kill_and_await(&s, "a");
    assert_eq!(s.job("a")["enabled"], "disabled");
    assert!(!starts_at_boot(&s));
    assert_eq!(s.job("a")["reason_code"], "disabled");
    s.ok("start a");
    assert!(!starts_at_boot(&s));
    s.ok("enable a");
    assert_eq!(s.job("a")["state"], "stopped");
    assert!(starts_at_boot(&s));
}

#[test]
fn now_also_starts_or_stops_it() {
    let s = start(&[&service("a", "ready", &["autostart = false"])]);
    s.ok("enable --now a");
    assert_eq!(s.job("a")["state"], "ready");
    assert!(starts_at_boot(&s));
    let pid = s.ready("a");
    s.ok("disable --now a");
    assert!(!procfs::is_alive(pid));
    assert!(!starts_at_boot(&s));
}

#[test]
fn enable_ends_a_stop_for_ever_at_the_next_boot() {
    let s = start(&[&plain()]);
    s.ok("stop a --for forever");
    s.ok("enable a");
    assert!(starts_at_boot(&s));
}

#[test]
fn nothing_starts_a_masked_job() {
    let s =
        start(&[&service("a", "serve ready", &[LISTEN]), &service("b", "", &["after = ['a']"])]);
    s.ready("a");
    s.ok("mask a --now");
    for _ in 0..2 {
        for command in ["start a", "restart a", "enable a --now"] {
            s.stoker(command).exits(1).says("masked");
        }
        s.ok("disable a");
        assert_eq!(s.job("a")["enabled"], "masked");
        assert!(!starts_at_boot(&s) && s.count("a", "start") == 1);
    }
    s.ready("b");
    s.ok("unmask a");
    assert!(starts_at_boot(&s));
}

#[test]
fn a_repair_does_not_start_a_masked_step() {
    let s = start(&[
        &service("a", "damage=db ready", &["recover = { failures = 1, step = 'm' }", QUICK]),
        &step("m", "", &["run = 'on-demand'"]),
    ]);
    s.ok("mask m");
    let pid = s.ready("a");
    s.touch("db");
    signal(pid, SIGKILL);
    s.wait_trace("a", "start", 5);
    assert_eq!(s.count("m", "start"), 0);
    assert!(crate::repairs::repairs_made(&s).is_empty());
}

#[test]
fn a_disabled_step_does_not_run() {
    let s = start(&[&step("m", "", &["run = 'boot'"])]);
    s.ok("wait");
    s.ok("disable m");
    s.reboot();
    s.ok("wait");
    assert_eq!(s.count("m", "start"), 1);
}

#[test]
fn a_job_that_leaves_the_configuration_and_comes_back_is_still_disabled() {
    let s = start(&[&plain(), &service("b", "", &[])]);
    s.ok("disable a");
    s.configure(&service("b", "", &[]));
    s.reboot();
    s.ok("disable b");
    s.configure(&plain());
    assert!(!starts_at_boot(&s));
}

#[test]
fn a_switch_that_cannot_be_stored_is_an_error() {
    let s = or_skip!(Sandbox::with_mounts(&plain()));
    s.mount("state", "64k");
    s.remount("state", "ro");
    s.run();
    s.stoker("disable a").exits(1).says("a reboot would undo");
}

#[test]
fn a_damaged_file_is_set_aside_and_the_jobs_start() {
    let s = sandbox(&[&plain()]);
    s.write_bytes("state/switches.json", &[0; 30]);
    s.run();
    s.ready("a");
    s.wait_complaint("switches.json");
}
