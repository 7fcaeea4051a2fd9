//! Shutdown, the signals that stoker obeys, and stoker as PID 1.

use rstest::rstest;

use crate::fixtures::*;

fn on_shutdown(actions: &str) -> String {
    format!("on_shutdown = {}", engine(&format!("as=on_shutdown {actions} exit=0")))
}

#[test]
fn services_stop_in_reverse_order() {
    let s = start(&[
        &service("base", "ready", &[]),
        &service("middle", "linger=middle-go ready", &["needs = ['base']"]),
        &step("m", "", &["needs = ['middle']"]),
        &service("top", "linger=top-go ready", &["after = ['m']"]),
    ]);
    s.ok("wait");
    let shutdown = s.background("shutdown");
    for (name, next) in [("top", "middle"), ("middle", "base")] {
        s.wait_trace(name, "SIGTERM", 1);
        assert_eq!(s.status()["state"], "stopping");
        assert_eq!(s.job(next)["state"], "ready");
        s.touch(&format!("{name}-go"));
    }
    assert_eq!(shutdown.wait(), 0);
    assert_eq!(s.order("SIGTERM"), ["top", "middle", "base"]);
}

#[test]
fn after_shutdown_stoker_idles_and_starts_nothing() {
    let s = start(&[&service("a", "ready", &[QUICK, "max_stop = '10ms'"])]);
    s.ready("a");
    s.ok("shutdown");
    s.stoker("start a").exits(1);
    s.wait_age("a", "stopped", 200);
    s.stoker("status").exits(3).says("stopped");
    s.ok("shutdown");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn on_shutdown_runs_before_the_stop_and_only_at_shutdown() {
    let s = start(&[&service("a", "ready", &[&on_shutdown("dump await=go")])]);
    s.ready("a");
    s.ok("restart a");
    let pid = s.ready("a");
    assert_eq!(s.count("on_shutdown", "start"), 0);
    let shutdown = s.background("shutdown");
    assert_eq!(s.dump("on_shutdown", 1)["env"]["MAINPID"], pid.to_string());
    assert_undisturbed(&s, "a", pid);
    s.touch("go");
    assert_eq!(shutdown.wait(), 0);
    assert_eq!(s.order("exit 0"), ["a", "on_shutdown", "a"]);
}

#[test]
fn a_failed_on_shutdown_does_not_prevent_the_stop() {
    let s = start(&[&service("a", "ready", &[&on_shutdown("exit=1")])]);
    s.ready("a");
    s.ok("shutdown");
    assert_eq!(s.count("a", "SIGTERM"), 1);
}

#[test]
fn a_service_that_is_still_starting_gets_its_on_shutdown_once_ready() {
    let s = start(&[&service("a", "await=go ready", &[&on_shutdown("")])]);
    s.wait_trace("a", "await go", 1);
    let shutdown = s.background("shutdown");
    s.wait_system("stopping");
    s.touch("go");
    assert_eq!(shutdown.wait(), 0);
    assert_eq!(s.order("exit 0"), ["on_shutdown", "a"]);
}

#[test]
fn shims_are_swept() {
    skip_if!(programs::is_emulated(), "qemu-user refuses PR_SET_CHILD_SUBREAPER");
    let s = start(&[&service("a", "shim ready", &[])]);
    kill_and_await(&s, "a");
    s.wait_trace("shim", "idle", 2);
    s.ok("shutdown");
    assert!(!s.pids("shim", "idle").into_iter().any(procfs::is_alive));
    assert_eq!(s.order("SIGTERM"), ["a", "shim", "shim"]);
}

#[rstest]
#[case::a_service(service("a", "linger=never ready", &["stop_timeout = 'never'"]))]
#[case::on_shutdown(service("a", "ready", &[&on_shutdown("linger=never await=never"), "stop_timeout = 'never'"]))]
#[case::a_hook(service("a", "ready", &[&hook("post_stop", "linger=never await=never"), "stop_timeout = 'never'"]))]
#[case::a_step(step("a", "linger=never ready await=never", &[]))]
#[case::a_start(service("a", "linger=never", &["ready = 'notify'", &on_shutdown("")]))]
fn the_deadline_ends(#[case] stubborn: String) {
    let s = start(&["[supervisor]\nshutdown_timeout = '400ms'", &stubborn]);
    s.wait_trace("a", "start", 1);
    s.stoker("shutdown");
    s.wait_system("stopped");
    until("only stoker to be left", || s.processes().len() == 1);
}

#[test]
fn sigint_shuts_down_and_exits() {
    let s = start(&[&service("a", "ready", &[&on_shutdown("")])]);
    s.ready("a");
    assert_eq!(s.end_stoker(SIGINT), 0);
    assert_eq!(s.order("exit 0"), ["on_shutdown", "a"]);
}

#[test]
fn sigterm_exits_and_leaves_services_running() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    assert_eq!(s.end_stoker(SIGTERM), 0);
    assert!(procfs::is_alive(pid));
    assert_eq!(s.count("a", "SIGTERM"), 0);
}

#[rstest]
fn other_signals_do_not_end_stoker(#[values(SIGPIPE, SIGCHLD, SIGHUP)] stray: Signal) {
    let s = start(&[&plain()]);
    signal(s.supervisor().pid, stray);
    kill_and_await(&s, "a");
}

#[test]
fn a_stoker_respawned_during_a_shutdown_finishes_it() {
    let s = start(&[
        &service("base", "ready", &[]),
        &service("a", "linger=go ready", &["needs = ['base']"]),
    ]);
    s.ready("a");
    s.background("shutdown");
    s.wait_trace("a", "SIGTERM", 1);
    s.crash_and_respawn();
    s.touch("go");
    s.wait_system("stopped");
    s.crash_and_respawn();
    s.wait_system("stopped");
    assert_eq!(s.order("start"), ["base", "a"]);
    assert_eq!(s.order("exit 0"), ["a", "base"]);
}

#[test]
fn a_run_after_a_finished_shutdown_starts_afresh() {
    let s = start(&[&plain()]);
    s.ready("a");
    s.end_stoker(SIGINT);
    s.configure(&(plain() + &service("new", "", &[])));
    s.run();
    s.ready("a");
    s.ready("new");
}

/// Makes stoker PID 1 of a new namespace, and gives its pid outside. `None` without the privilege.
fn run_as_init(s: &mut Sandbox) -> Option<Pid> {
    s.launch.prefix = vec!["unshare", "--pid", "--fork", "--mount-proc"];
    if s.execute(&[&s.launch.prefix[..], &["true"]].concat()).code != Some(0) {
        return None;
    }
    let unshare = s.run().pid;
    assert_eq!(s.status()["pid"], 1);
    Some(procfs::children(unshare)[0].pid)
}

const NEEDS_NAMESPACE: &str = "a pid namespace needs CAP_SYS_ADMIN";

#[test]
fn as_pid_1_it_restarts_services_and_reaps_orphans() {
    let mut s = sandbox(&[&service("a", "shim ready", &[])]);
    let init = run_as_init(&mut s);
    skip_if!(init.is_none(), NEEDS_NAMESPACE);
    s.wait_trace("shim", "idle", 1);
    s.ok("kill a --signal SIGKILL");
    s.wait_trace("a", "ready", 2);
    let children = procfs::children(init.unwrap());
    let orphan = children.iter().find(|child| child.name == "stand-in").expect("the first shim");
    signal(orphan.pid, SIGKILL);
    s.wait_gone(orphan.pid);
    assert_eq!(s.wait_state("a", "ready")["restarts"], 1);
}

#[rstest]
fn as_pid_1_it_stops_everything_in_good_order_before_it_exits(
    #[values(SIGINT, SIGTERM)] how: Signal,
) {
    // The exit of PID 1 kills the namespace, so here SIGTERM cannot leave services running.
    let mut s = sandbox(&[&service("a", "shim ready", &[])]);
    let init = run_as_init(&mut s);
    skip_if!(init.is_none(), NEEDS_NAMESPACE);
    s.wait_trace("shim", "idle", 1);
    s.ok("wait");
    signal(init.unwrap(), how);
    assert_eq!(s.supervisor().wait(), 0);
    assert_eq!(s.order("SIGTERM"), ["a", "shim"]);
}
