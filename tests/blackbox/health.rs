//! Health checks.
//!
//! Where a test needs a healthy service to stay, a miss cannot come from a slow machine: the
//! timeout is long, or the service is allowed to have been restarted.

use rstest::rstest;

use crate::fixtures::*;

fn http(keys: &str) -> String {
    format!("health = [{{ http = '/_ping', socket = '~/api.sock', interval = '30ms', {keys} }}]")
}

fn command(actions: &str, keys: &str) -> String {
    let command = engine(&format!("as=check {actions} exit=0"));
    format!("health = [{{ command = {command}, interval = '30ms', {keys} }}]")
}

#[rstest]
#[case::http(http("failures = 1"), "a", "answered")]
#[case::command(command("", "failures = 1"), "check", "exit 0")]
fn a_healthy_service_is_left_alone(
    #[case] health: String,
    #[case] label: &str,
    #[case] event: &str,
) {
    let s = start(&[&service("a", "serve ready", &[LISTEN, &health])]);
    let pid = s.ready("a");
    s.wait_trace(label, event, 5);
    assert_undisturbed(&s, "a", pid);
}

#[rstest]
#[case::by_http(http("timeout = '100ms', failures = 2"))]
#[case::by_watchdog("health = [{ watchdog = '200ms' }]".into())]
fn a_hung_service_is_restarted_with_sigterm_first(#[case] health: String) {
    let s = start(&[&service("a", "hang serve ready", &[LISTEN, &health])]);
    s.wait_trace("a", "start", 2);
    assert_eq!(s.pids("a", "SIGTERM")[0], s.pids("a", "start")[0]);
    s.wait_event("a", "unhealthy");
}

#[test]
fn a_frozen_service_is_restarted_and_gets_to_exit_cleanly() {
    let health = http("timeout = '1s', failures = 1");
    let s = start(&[&service("a", "serve ready", &[LISTEN, &health, "stop_timeout = 'never'"])]);
    let old = s.ready("a");
    let _ = nix::sys::signal::kill(old, SIGSTOP);
    s.ready_after("a", old);
    assert!(s.pids("a", "exit 0").contains(&old));
}

#[test]
fn a_hung_service_that_ignores_sigterm_is_killed() {
    let keys = [&command("exit=1", "failures = 1"), "stop_timeout = '100ms'", NO_RETRY];
    let s = start(&[&service("a", "linger=never ready", &keys)]);
    s.wait_job("a", "a kill", |job| job["last_exit"]["signal"] == "SIGKILL");
}

#[rstest]
#[case::an_error_status("{ http = '/broken', socket = '~/api.sock'")]
#[case::no_socket("{ http = '/_ping', socket = '~/absent.sock'")]
#[case::a_missing_command("{ command = ['~/absent']")]
#[case::the_second_of_two("{ command = ['true'] }, { command = ['false']")]
fn a_check_fails_on(#[case] entries: &str) {
    let health = format!("health = [{entries}, interval = '20ms' }}]");
    let s = start(&[&service("a", "serve ready", &[LISTEN, &health])]);
    s.wait_trace("a", "start", 2);
}

#[test]
fn it_takes_the_stated_number_of_misses() {
    let s = start(&[&service(
        "a",
        "ready",
        &[&command("exit=1", "failures = 4, patience = 0"), NO_RETRY],
    )]);
    s.wait_trace("a", "SIGTERM", 1);
    let before = s.trace().into_iter().take_while(|line| line.event != "SIGTERM");
    assert_eq!(before.filter(|line| line.event == "exit 1").count(), 4);
}

#[test]
fn a_pass_forgives_earlier_misses() {
    let script = "if rm ~/missed; then exec ~/engine as=check exit=0; fi; touch ~/missed; exit 1";
    let health = format!(
        "health = [{{ command = ['sh', '-c', '{script}'], interval = '10ms', failures = 2 }}]"
    );
    let s = start(&[&service("a", "ready", &[&health])]);
    let pid = s.ready("a");
    s.wait_trace("check", "exit 0", 5);
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn checks_begin_once_the_service_is_ready() {
    let s = start(&[&service("a", "await=go ready", &[&command("dump", "failures = 1")])]);
    s.wait_age("a", "starting", 200);
    assert_eq!(s.count("check", "start"), 0);
    s.touch("go");
    assert_eq!(s.dump("check", 1)["env"]["MAINPID"], s.ready("a").to_string());
}

#[test]
fn a_slow_check_is_not_joined_by_another() {
    let s = start(&[&service("a", "ready", &[&command("await=never", "timeout = '1h'")])]);
    let check = s.wait_trace("check", "await never", 1);
    s.wait_age("a", "ready", 400);
    assert_eq!(s.pids("check", "start"), [check]);
    s.ok("stop a");
    s.wait_gone(check);
}

#[test]
fn a_hung_check_is_ended_with_its_children() {
    let script = "~/engine as=child linger=never & ~/engine as=check linger=never";
    let health = format!(
        "health = [{{ command = ['sh', '-c', '{script}'], interval = '30ms', timeout = '200ms', failures = 1000 }}]"
    );
    let s = start(&[&service("a", "ready", &[&health])]);
    s.wait_trace("child", "idle", 3);
    s.ok("stop a");
    until("only stoker to be left", || s.processes().len() == 1);
}

#[test]
fn a_hung_request_is_closed() {
    let s = start(&[&service(
        "a",
        "hang serve ready",
        &[LISTEN, &http("timeout = '250ms', failures = 1000")],
    )]);
    s.wait_trace("a", "abandoned", 3);
}

#[test]
fn a_check_that_a_dead_stoker_left_does_not_stay() {
    let s = start(&[&service("a", "ready", &[&command("await=never", "timeout = '1h'")])]);
    let check = s.wait_trace("check", "await never", 1);
    s.crash_and_respawn();
    s.wait_gone(check);
}

#[test]
fn a_busy_service_gets_more_patience_but_not_for_ever() {
    // Each check lasts until the service has written more, however the machine schedules the two.
    let script = "written() { sed -n s/^wchar://p /proc/$MAINPID/io; }; goal=$(($(written) + 500000)); \
        while [ $(written) -lt $goal ]; do sleep 0.02; done; exec ~/engine as=check exit=1";
    let health = format!(
        "health = [{{ command = ['sh', '-c', '{script}'], interval = '10ms', failures = 2, patience = 4 }}]"
    );
    let s = start(&[&service("a", "busy ready", &[&health, NO_RETRY])]);
    s.wait_trace("a", "SIGTERM", 1);
    let before = s.trace().into_iter().take_while(|line| line.event != "SIGTERM");
    let misses = before.filter(|line| line.event == "exit 1").count();
    assert_eq!(misses, 2 + 4);
}

#[test]
fn watchdog_pings_keep_a_service_alive_until_they_stop() {
    let s = start(&[&service("a", "dump ready watchdog", &["health = [{ watchdog = '1s' }]"])]);
    let env = &s.dump("a", 1)["env"];
    assert_eq!(env["WATCHDOG_USEC"], "1000000");
    assert_eq!(env["WATCHDOG_PID"], s.pids("a", "start")[0].to_string());
    // A starved machine may cost one instance its life, but not every one.
    let old = eventually("an instance to outlive two periods", || {
        let pings = s.pids("a", "watchdog");
        pings.last().copied().filter(|last| pings.iter().filter(|pid| *pid == last).count() > 20)
    });
    let _ = nix::sys::signal::kill(old, SIGUSR1);
    s.ready_after("a", old);
}

#[test]
fn a_service_can_trigger_its_own_watchdog() {
    let s = start(&[&service(
        "a",
        "ready await=go notify=WATCHDOG=trigger",
        &["health = [{ watchdog = '1h' }]"],
    )]);
    s.ready("a");
    s.touch("go");
    s.wait_trace("a", "start", 2);
}

#[test]
fn checks_go_on_after_adoption() {
    let s = start(&[
        &service("a", "ready", &[&command("require=well", "failures = 1")]),
        "wait_for = [{ path = '~/well' }]",
    ]);
    s.touch("well");
    s.ready("a");
    s.crash_and_respawn();
    s.remove("well");
    s.wait_trace("a", "SIGTERM", 1);
}

#[rstest]
#[case::a_connection("", "HTTP/1.0 500 Oops", None)]
#[case::http("http = '/healthz',", "HTTP/1.0 204 No Content", None)]
#[case::http_that_fails(
    "http = '/healthz',",
    "HTTP/1.0 500 Oops",
    Some("/healthz answered 500 Oops")
)]
#[case::a_closed_port("", "", Some("cannot connect to 127.0.0.1:"))]
fn a_probe_reaches_a_tcp_port(
    #[case] http: &str,
    #[case] answer: &'static str,
    #[case] failure: Option<&str>,
) {
    use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrIn};
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    // A port that is bound and does not listen refuses connections, and stays ours.
    let port = socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)
        .unwrap();
    socket::bind(port.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0)).unwrap();
    let listener = std::net::TcpListener::from(port);
    let address = listener.local_addr().unwrap();
    if !answer.is_empty() {
        socket::listen(&listener, Backlog::MAXCONN).unwrap();
        let listener = listener.try_clone().unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = stream.read(&mut [0; 512]).and_then(|_| write!(stream, "{answer}\r\n\r\n"));
            }
        });
    }
    let health =
        format!("health = [{{ {http} tcp = '{address}', interval = '30ms', failures = 1 }}]");
    let ready = if failure.is_some() { "exec" } else { "health" };
    let s =
        start(&[&format!("[service.a]\ncommand = ['sleep', '1000']\nready = '{ready}'\n{health}")]);
    match failure {
        Some(cause) => assert_has(s.wait_event("a", "unhealthy"), cause),
        None => drop(s.wait_state("a", "ready")),
    }
}
