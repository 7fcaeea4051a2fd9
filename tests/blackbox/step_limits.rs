//! A step's limits and hooks, undoing it, and running it again.

use rstest::rstest;

use crate::fixtures::*;

const ON_DEMAND: &str = "run = 'on-demand'";

fn command(key: &str, actions: &str) -> String {
    format!("{key} = {}", engine(&format!("as={key} {actions} exit=0")))
}

#[rstest]
fn it_gives_up_after_its_attempts(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[
        &step("m", "require=mended", &["attempts = 2", QUICK]),
        &service("after", "", &["after = ['m']"]),
        &service("needs", "", &["needs = ['m']"]),
    ]);
    s.wait_reason_code("m", "gave-up");
    succeed(&s);
    s.ready("after");
    let_pass(&s, "needs", "waiting", 200);
    assert_eq!(s.count("m", "start"), 2);
    s.stoker("status").exits(3).says("m has failed");
    s.touch("mended");
    s.ok("start m");
    s.ok("wait");
}

#[test]
fn a_failing_step_on_demand_is_not_tried_for_ever() {
    let s = start(&[&step("m", "await=go exit=1", &[ON_DEMAND, QUICK])]);
    s.ok("start m --no-wait");
    s.wait_trace("m", "await go", 1);
    assert_eq!(s.status()["state"], "ok");
    s.touch("go");
    s.wait_reason_code("m", "gave-up");
    assert_eq!((s.count("m", "start"), s.status()["state"].take()), (3, "ok".into()));
}

#[rstest]
fn an_attempt_that_runs_out_of_time_has_failed(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&step("m", "shim await=never", &["timeout = '1s'", NO_RETRY])]);
    s.wait_job("m", "to begin", |job| job["starts"] == 1);
    succeed(&s);
    assert_has(s.wait_state("m", "backoff")["reason"].to_string(), "timed out after 1s");
    assert!(!s.trace().iter().any(|line| procfs::is_alive(line.pid)));
    s.reboot();
    s.wait_state("m", "backoff");
}

#[test]
fn success_lists_the_statuses_that_finish_it() {
    let s = start(&[&step("m", "exit=2", &["success = [0, 2]"])]);
    s.wait_state("m", "done");
}

#[test]
fn its_hooks_run_around_it_before_it_counts_as_done() {
    let hooks = [hook("pre_run", ""), hook("post_run", "sleep=100"), hook("post_stop", "")];
    let s = start(&[&step("m", "", &[&hooks.join("\n")]), &service("a", "", &["needs = ['m']"])]);
    s.ready("a");
    assert_eq!(s.order("start"), ["pre_run", "m", "post_run", "post_stop", "a"]);
    s.reboot();
    s.ready("a");
    assert_eq!(s.order("start").len(), 6);
}

#[rstest]
fn a_hook_that_fails_is_a_failed_attempt(
    #[values("pre_run", "post_run")] key: &str,
    #[values("once", "boot")] run: &str,
) {
    let keys = [&hook(key, "require=mended"), &format!("run = '{run}'"), QUICK];
    let s = start(&[&step("m", "", &keys), &service("a", "", &["needs = ['m']"])]);
    s.wait_trace(key, "exit 1", 2);
    assert_eq!(s.count("a", "start"), 0);
    s.touch("mended");
    s.ready("a");
    assert_eq!(s.count(key, "exit 0"), 1);
}

#[test]
fn a_stop_during_post_run_leaves_it_unfinished() {
    let s = start(&[&step("m", "", &[&hook("post_run", "await=go")])]);
    s.wait_trace("post_run", "await go", 1);
    s.ok("stop m");
    s.touch("go");
    s.ok("start m");
    assert_eq!(s.count("post_run", "exit 0"), 1);
}

#[test]
fn a_power_cut_during_post_run_does_not_leave_it_out() {
    let s = start(&[&step("m", "", &[&hook("post_run", "await=go")])]);
    s.wait_trace("post_run", "await go", 1);
    s.cut_power();
    s.touch("go");
    s.run();
    s.wait_state("m", "done");
    assert_eq!(s.count("post_run", "exit 0"), 1);
}

#[rstest]
fn at_shutdown_it_is_undone_after_what_needs_it(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let keys = ["run = 'boot'", &command("on_shutdown", ""), &command("on_stop", "")];
    let s = start(&[&step("m", "", &keys), &service("a", "linger=go", &["needs = ['m']"])]);
    s.ready("a");
    succeed(&s);
    let shutdown = s.background("shutdown");
    s.wait_age("a", "stopping", 100);
    s.touch("go");
    assert_eq!(shutdown.wait(), 0);
    assert_eq!(s.order("exit 0"), ["m", "a", "on_shutdown", "on_stop"]);
}

#[test]
fn stop_and_restart_undo_it_and_start_does_it_again() {
    let keys = ["run = 'boot'", &command("on_shutdown", ""), &command("on_stop", "sleep=50")];
    let s = start(&[&step("m", "", &keys)]);
    s.ok("wait m");
    s.ok("stop m");
    assert_eq!(s.order("exit 0"), ["m", "on_stop"]);
    s.ok("start m");
    s.ok("restart m");
    assert_eq!(s.order("exit 0"), ["m", "on_stop", "m", "on_stop", "m"]);
}

#[test]
fn what_was_never_done_is_not_undone() {
    let s = start(&[&step("m", "exit=1", &[&command("on_shutdown", ""), NO_RETRY])]);
    s.wait_state("m", "backoff");
    s.ok("shutdown");
    assert_eq!(s.count("on_shutdown", "start"), 0);
}

#[test]
fn an_undoing_that_hangs_does_not_hold_up_the_shutdown() {
    let keys = ["run = 'boot'", &command("on_shutdown", "await=never")];
    let s = start(&["supervisor.shutdown_timeout = '1s'", &step("m", "", &keys)]);
    s.ok("wait m");
    s.ok("shutdown");
    s.pids("on_shutdown", "start").into_iter().for_each(|pid| s.wait_gone(pid));
}

#[rstest]
fn a_step_that_is_done_can_be_reloaded(#[values(0, 1)] code: i32) {
    let s =
        start(&[&step("m", "", &["run = 'boot'", &command("reload", &format!("exit={code}"))])]);
    s.ok("wait m");
    s.stoker("reload m").exits(code);
    assert_eq!(s.order("start"), ["m", "reload"]);
}

#[test]
fn only_again_repeats_a_step_that_runs_once() {
    let s = start(&[&step("m", "", &[])]);
    s.ok("wait m");
    s.stoker("restart m").exits(0).says("--again");
    assert_eq!(s.count("m", "start"), 1);
    s.ok("restart m --again");
    assert_eq!(s.count("m", "exit 0"), 2);
    s.reboot();
    s.ok("wait m");
    assert_eq!(s.count("m", "start"), 2);
}

#[rstest]
#[case::stoker_dies(Sandbox::crash_and_respawn)]
#[case::the_power_goes(Sandbox::reboot)]
fn a_second_run_is_finished_though(#[case] fault: fn(&Sandbox)) {
    let s = start(&[&step("m", "await=go", &[])]);
    s.touch("go");
    s.ok("wait m");
    s.remove("go");
    s.ok("restart m --again --no-wait");
    s.wait_trace("m", "await go", 2);
    fault(&s);
    s.touch("go");
    s.ok("wait m");
    assert_eq!(s.count("m", "exit 0"), 2);
}
