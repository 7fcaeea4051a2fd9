//! Reboots that nobody asked for, and the count that bounds them.

use rstest::rstest;

use crate::fixtures::*;
use crate::stuck::{LIMIT, PAST_THE_LIMIT, UNPROVEN};

fn broken() -> String {
    service("a", "require=mended ready", &["reboot_after = '200ms'", QUICK])
}

#[track_caller]
fn assert_restarts_go_on(s: &Sandbox, reboots: usize) {
    s.wait_trace("a", "start", s.count("a", "start") + 3);
    assert_eq!(s.power().len(), reboots);
}

#[rstest]
#[case::by_default("", 3)]
#[case::one("supervisor.reboots.max = 1", 1)]
#[case::none("supervisor.reboots.max = 0", 0)]
fn a_service_that_can_never_start_costs_so_many_reboots(#[case] max: &str, #[case] count: usize) {
    let s = start(&[max, &broken()]);
    for nth in 1..=count {
        assert_eq!(s.wait_power(nth), "reboot: a has not stayed ready for 200ms");
        s.reboot();
    }
    s.wait_complaint("the count is spent");
    assert_restarts_go_on(&s, count);
    s.crash_and_respawn();
    s.wait_complaint("the count is spent");
    s.touch("mended");
    s.ok("wait");
}

#[test]
fn being_ok_for_long_enough_clears_the_count() {
    let backoff = "backoff = { min = '5ms', max = '40ms', reset = '50ms' }";
    let s = start(&[
        "supervisor.reboots = { max = 1, reset = '200ms' }",
        &service("a", "require=mended ready", &[&format!("reboot_after = {LIMIT}"), backoff]),
    ]);
    s.wait_power(1);
    s.touch("mended");
    s.reboot();
    until("the count to go", || !s.exists("state/reboots.json"));
    s.remove("mended");
    s.reboot();
    s.wait_power(2);
}

#[test]
fn being_ok_for_a_moment_does_not() {
    let s = start(&["supervisor.reboots.max = 1", &broken()]);
    s.wait_power(1);
    s.touch("mended");
    s.reboot();
    s.wait_age("a", "ready", 200);
    s.remove("mended");
    s.reboot();
    s.wait_complaint("the count is spent");
}

#[test]
fn a_reboot_on_request_is_neither_counted_nor_refused() {
    let s = start(&["supervisor.reboots.max = 0", &broken()]);
    s.wait_complaint("the count is spent");
    s.ok("reboot");
    s.wait_power(1);
    assert!(!s.exists("state/reboots.json"));
}

#[rstest]
#[case::read_only(|s: &Sandbox| s.remount("state", "ro"), "read-only")]
#[case::full(|s: &Sandbox| s.fill("state"), "no space")]
fn there_is_no_reboot_if_the_state_folder_is(#[case] spoil: fn(&Sandbox), #[case] cause: &str) {
    let s = or_skip!(Sandbox::with_mounts(&broken()));
    s.mount("state", "64k");
    spoil(&s);
    s.run();
    s.wait_complaint("no reboot");
    let page = s.stoker("status").stdout.to_lowercase();
    assert_has(page.lines().find(|line| line.contains("no reboot")).unwrap(), cause);
    assert_restarts_go_on(&s, 0);
}

#[test]
fn a_count_that_a_power_cut_has_damaged_allows_no_reboot() {
    let s = sandbox(&[&broken()]);
    s.write_bytes("state/reboots.json", &[0; 40]);
    s.run();
    s.wait_complaint("no reboot");
    s.reboot();
    s.wait_complaint("no reboot");
    assert_restarts_go_on(&s, 0);
}

#[test]
fn the_count_reaches_the_flash_before_anything_stops() {
    let mut s = sandbox(&[&broken(), &service("other", "", &[])]);
    s.launch.kernel = Kernel::Faulty;
    s.touch(STALL_FLUSHES);
    s.run();
    until("the count to be written", || s.exists("state/reboots.json.new"));
    assert_restarts_go_on(&s, 0);
    assert_eq!(s.count("other", "SIGTERM"), 0);
    s.remove(STALL_FLUSHES);
    s.wait_power(1);
    assert_eq!(s.read_json("state/reboots.json")["count"], 1);
}

#[rstest]
#[case::flaps("ready sleep=30 exit=1", "")]
#[case::hangs("await=never ready", "")]
#[case::waits_for_ever("", "wait_for = [{ path = '~/never' }]")]
#[case::needs_a_step_that_fails("", "needs = ['m']\n[step.m]\ncommand = ['false']")]
#[case::works_hard_at_each_new_failure("repeat=STATUS=# sleep=100 exit=1 ready", "")]
fn there_is_a_reboot_if_the_service(#[case] actions: &str, #[case] keys: &str) {
    start(&[&service("a", actions, &["reboot_after = '500ms'", QUICK, keys])]).wait_power(1);
}

#[rstest]
fn the_clock_stands_still_during_progress(#[values("a", "m")] worker: &str) {
    let disk = or_skip!(file_on_disk());
    let work = format!("work={} await=never", disk.path().display());
    let [own, steps] = ["a", "m"].map(|name| if name == worker { work.as_str() } else { "" });
    let s = start(&[
        &step("m", steps, &["needed_by = ['a']", "run = 'boot'"]),
        &service("a", &format!("{own} ready"), &[&format!("reboot_after = {LIMIT}"), UNPROVEN]),
    ]);
    let pid = s.wait_trace(worker, "await never", 1);
    s.crash_and_respawn();
    let_pass(&s, worker, if worker == "a" { "starting" } else { "running" }, PAST_THE_LIMIT);
    assert!(s.power().is_empty());
    signal(pid, SIGUSR1);
    s.wait_power(1);
}

#[test]
fn the_clock_stands_still_during_a_stop_on_request() {
    let s = start(&[&service("a", "require=mended ready", &[&format!("reboot_after = {LIMIT}")])]);
    s.touch("mended");
    s.ready("a");
    s.ok("stop a");
    s.wait_age("a", "stopped", PAST_THE_LIMIT);
    assert!(s.power().is_empty());
    s.remove("mended");
    s.ok("start a --no-wait");
    s.wait_power(1);
}

#[test]
fn a_service_that_is_not_meant_to_run_causes_no_reboot() {
    let limit = format!("reboot_after = {LIMIT}");
    let s = start(&[
        &service("manual", "", &[&limit, "autostart = false"]),
        &service("skipped", "", &[&limit, "only_if = [{ path = '~/absent' }]"]),
        &service("finished", "exit=0", &[&limit, "restart = 'on-failure'"]),
        &service("lazy", "serve", &[&limit, "autostart = 'on-connection'", LISTEN]),
    ]);
    s.wait_age("manual", "stopped", PAST_THE_LIMIT);
    assert_eq!(s.status()["state"], "ok");
}

#[test]
fn a_reboot_whose_command_fails_is_not_counted() {
    let s = sandbox(&["supervisor.reboots.max = 1", &broken()]);
    s.write("etc/60-broken.toml", "supervisor.reboot_command = ['false']");
    s.run();
    s.wait_complaint("reboot_command failed");
    until("the count to go back", || s.read_json("state/reboots.json")["count"] == 0);
    s.remove("etc/60-broken.toml");
    s.reboot();
    s.wait_power(1);
}
