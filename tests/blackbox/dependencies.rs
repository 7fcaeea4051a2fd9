//! `needs`, `needed_by`, `after` and `wait_for`.

use rstest::rstest;

use crate::fixtures::*;

#[rstest]
#[case::needs("", "needs = ['base']")]
#[case::needed_by("needed_by = ['top']", "")]
fn a_service_waits_until_what_it_needs_is_ready(#[case] base: &str, #[case] top: &str) {
    let s = start(&[&service("base", "await=go ready", &[base]), &service("top", "", &[top])]);
    s.wait_trace("base", "await go", 1);
    let job = s.job("top");
    assert_eq!((&job["state"], &job["reason_code"]), (&"waiting".into(), &"needs".into()));
    assert_has(job["reason"].to_string(), "base");
    assert_eq!(s.count("top", "start"), 0);
    s.touch("go");
    s.ready("top");
}

#[test]
fn a_service_waits_for_all_that_it_needs() {
    let s = start(&[
        &service("quick", "ready", &[]),
        &step("slow", "await=go", &[]),
        &service("top", "", &["needs = ['quick', 'slow']"]),
    ]);
    s.ready("quick");
    assert_eq!(s.wait_reason("top", "slow")["state"], "waiting");
    s.touch("go");
    s.ready("top");
}

#[test]
fn a_chain_recovers_from_failures_at_its_root() {
    let s = start(&[
        &service("agent", "ready", &["needs = ['engine']"]),
        &service("engine", "ready", &["needs = ['network']"]),
        &service("network", "require=link ready", &["needs = ['migrate']", QUICK]),
        &step("migrate", "require=disk", &[QUICK]),
    ]);
    s.wait_trace("migrate", "exit 1", 3);
    for name in ["network", "engine", "agent"] {
        assert_eq!(s.job(name)["reason_code"], "needs");
    }
    s.touch("disk");
    s.wait_trace("network", "exit 1", 3);
    assert_eq!(s.count("engine", "start"), 0);
    s.touch("link");
    s.ok("wait");
    assert_eq!(s.order("ready"), ["network", "engine", "agent"]);
    assert_eq!(s.count("migrate", "exit 0"), 1);
}

#[test]
fn dependents_keep_running_when_a_dependency_dies() {
    let s = start(&[&plain(), &service("top", "", &["needs = ['a']"])]);
    let top = s.ready("top");
    kill_and_await(&s, "a");
    s.ok("restart a");
    s.ok("stop a");
    assert_undisturbed(&s, "top", top);
}

#[test]
fn a_restart_waits_for_a_dependency_that_is_down() {
    let s = start(&[&plain(), &service("top", "", &["needs = ['a']"])]);
    let old = s.ready("top");
    s.ok("stop a");
    signal(old, SIGKILL);
    s.wait_reason_code("top", "needs");
    s.ok("start a");
    s.ready_after("top", old);
}

#[test]
fn needs_does_not_start_a_manual_service() {
    let s = start(&[
        &service("a", "", &["autostart = false"]),
        &service("top", "", &["needs = ['a']"]),
    ]);
    s.wait_reason_code("top", "needs");
    assert_eq!(s.job("a")["reason_code"], "manual");
    assert_eq!(s.count("a", "start"), 0);
    s.ok("start a");
    s.ready("top");
}

#[test]
fn after_waits_for_readiness() {
    let s = start(&[&service("a", "await=go ready", &[]), &service("top", "", &["after = ['a']"])]);
    s.wait_trace("a", "await go", 1);
    assert_eq!(s.job("top")["reason_code"], "after");
    s.touch("go");
    s.ready("top");
}

#[rstest]
#[case::that_exited(service("a", "exit=1 ready", &[NO_RETRY]))]
#[case::that_cannot_start(service("a", "ready", &["directory = '~/absent'", NO_RETRY]))]
#[case::that_is_slow(service("a", "await=never ready", &["slow_after = '50ms'"]))]
#[case::that_is_manual(service("a", "ready", &["autostart = false"]))]
#[case::that_is_a_failed_step(step("a", "exit=1", &[NO_RETRY]))]
#[case::that_does_not_exist(String::new())]
fn after_goes_on_without_a_job(#[case] first: String) {
    let s = start(&[&first, &service("top", "", &["after = ['a']"])]);
    s.ready("top");
    assert_ne!(s.job("a")["state"], "ready");
}

#[test]
fn wait_for_holds_a_start_until_the_path_exists() {
    let s = start(&[&service("a", "", &["wait_for = [{ path = '~/data/certs' }]"])]);
    assert_eq!(s.wait_reason("a", "data/certs")["reason_code"], "wait_for");
    assert_eq!(s.count("a", "start"), 0);
    s.touch("data/certs");
    s.ready("a");
}

#[test]
fn wait_for_with_a_timeout_starts_anyway() {
    let s = start(&[&service("a", "", &["wait_for = [{ path = '~/never', timeout = '100ms' }]"])]);
    s.ready("a");
}

#[test]
fn one_timeout_does_not_waive_another_condition() {
    let key = "wait_for = [{ path = '~/never', timeout = '10ms' }, { path = '~/late' }]";
    let s = start(&[&service("a", "", &[key])]);
    s.wait_age("a", "waiting", 400);
    s.touch("late");
    s.ready("a");
}

#[test]
fn wait_for_is_checked_at_every_start() {
    let s = sandbox(&[&service("a", "", &["wait_for = [{ path = '~/data' }]"])]);
    s.touch("data");
    s.run();
    let old = s.ready("a");
    s.remove("data");
    signal(old, SIGKILL);
    s.wait_reason_code("a", "wait_for");
}

#[test]
fn wait_for_a_mount_is_not_satisfied_by_its_folder() {
    let s = or_skip!(Sandbox::with_mounts(&service(
        "a",
        "",
        &["wait_for = [{ mount = '~/my data' }]"]
    )));
    s.touch("my data/file");
    s.run();
    assert_eq!(s.wait_age("a", "waiting", 300)["reason_code"], "wait_for");
    s.mount("my data", "64k");
    s.ready("a");
}

#[test]
fn a_long_wait_degrades_the_system() {
    let s =
        start(&[&service("a", "", &["wait_for = [{ path = '~/never' }]", "slow_after = '50ms'"])]);
    s.wait_system("degraded");
}
