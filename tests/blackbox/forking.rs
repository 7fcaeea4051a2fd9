//! Daemons that fork, or hand over with `MAINPID=`.

use rstest::rstest;

use crate::fixtures::*;

const FORK: &str = "ready = 'fork'";
const PID_FILE: &str = "main_pid_file = '~/a.pid'";

/// The `nth` daemon, once stoker has found it.
#[track_caller]
fn daemon(s: &Sandbox, nth: usize) -> Pid {
    let pid = s.wait_trace("a", "idle", nth);
    s.wait_job("a", "its daemon", |job| job["state"] == "ready" && job["pid"] == pid.as_raw());
    pid
}

#[rstest]
#[case::by_its_file("shim fork setsid pid=a.pid", &[FORK, PID_FILE])]
#[case::by_a_file_that_is_late("fork setsid sleep=200 pid=a.pid", &[FORK, PID_FILE])]
#[case::as_the_only_one_left("fork setsid", &[FORK])]
#[case::after_two_forks("fork setsid fork", &[FORK])]
#[case::by_mainpid("hand-over setsid await=go ready", &[])]
fn the_daemon_is_found_watched_and_stopped(
    #[case] actions: &str,
    #[case] keys: &[&str],
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", actions, &[keys, &[QUICK]].concat())]);
    s.wait_trace("a", "exit 0", 1);
    s.touch("go");
    let first = daemon(&s, 1);
    succeed(&s);
    assert_eq!((s.pid("a"), s.job("a")["starts"].take()), (first, 1.into()));
    // A successor is heard only once it has been named.
    s.remove("go");
    let exits = s.pids("a", "exit 0").len();
    signal(first, SIGKILL);
    s.wait_trace("a", "exit 0", exits + 1);
    s.touch("go");
    let second = daemon(&s, 2);
    s.ok("stop a");
    assert!(!procfs::is_alive(second));
    assert_eq!(s.pids("a", "SIGTERM"), [second]);
}

#[rstest]
fn it_is_ready_only_when_its_command_has_exited(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", "await=go fork setsid pid=a.pid", &[FORK, PID_FILE])]);
    s.wait_trace("a", "await go", 1);
    succeed(&s);
    let_pass(&s, "a", "starting", 100);
    s.touch("go");
    daemon(&s, 1);
}

#[test]
fn it_may_fork_while_stoker_is_away() {
    let s = start(&[&service("a", "await=go fork setsid", &[FORK])]);
    s.wait_trace("a", "await go", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    s.wait_trace("a", "idle", 1);
    s.run();
    daemon(&s, 1);
    assert_eq!(s.job("a")["starts"], 1);
}

#[rstest]
#[case::fails("exit=1", "code 1")]
#[case::leaves_nothing("exit=0", "no process")]
fn it_is_a_failed_start_if_the_command(#[case] actions: &str, #[case] cause: &str) {
    let s = start(&[&service("a", actions, &[FORK, NO_RETRY])]);
    assert_has(s.wait_state("a", "backoff")["reason"].to_string(), cause);
}

#[rstest]
#[case::restarted("on-failure", "", "backoff")]
#[case::with_a_pid_file("never", PID_FILE, "gave-up")]
#[case::an_init_script("never", "", "finished")]
fn a_launcher_that_leaves_nothing(#[case] restart: &str, #[case] keys: &str, #[case] code: &str) {
    let restart = format!("restart = '{restart}'");
    start(&[&service("a", "exit=0", &[FORK, NO_RETRY, &restart, keys])])
        .wait_reason_code("a", code);
}

#[test]
fn a_stop_before_the_daemon_is_found_ends_it_too() {
    let s = start(&[&service("a", "fork setsid", &[FORK, PID_FILE])]);
    let pid = s.wait_trace("a", "idle", 1);
    s.wait_reason("a", "a.pid");
    s.ok("stop a");
    assert!(!procfs::is_alive(pid));
}

#[rstest]
fn the_pid_of_a_stranger_is_not_taken(#[values(true, false)] in_a_file: bool) {
    let s = sandbox(&[]);
    let stranger = s.spawn(&["~/engine", "as=stranger"]).pid;
    s.write("a.pid", &stranger.to_string());
    s.configure(&if in_a_file {
        service("a", "fork setsid await=go pid=a.pid", &[FORK, PID_FILE])
    } else {
        service("a", &format!("notify=MAINPID={stranger} await=go ready"), &[])
    });
    s.run();
    s.wait_trace("a", "await go", 1);
    assert_ne!(let_pass(&s, "a", "starting", 200)["pid"], stranger.as_raw());
    s.touch("go");
    daemon(&s, 1);
    s.ok("stop a");
    assert!(procfs::is_alive(stranger) && s.count("stranger", "SIGTERM") == 0);
}

#[test]
fn a_service_that_is_ready_may_hand_over_to_a_new_binary() {
    let s = start(&[&service("a", "ready await=upgrade hand-over", &["reload = 'SIGHUP'"])]);
    let old = s.ready("a");
    s.touch("upgrade");
    let new = daemon(&s, 1);
    s.wait_gone(old);
    s.ok("reload a");
    assert_eq!(s.wait_trace("a", "SIGHUP", 1), new);
    assert_eq!(s.job("a")["starts"], 1);
}
