//! What follows when a service ends by itself.

use crate::fixtures::*;
use rstest::rstest;

#[test]
fn a_listed_exit_is_a_failure_that_is_not_tried_again() {
    let s = start(&[&service("a", "require=mended exit=255", &[QUICK, "give_up_on = [255]"])]);
    s.wait_trace("a", "start", 2);
    s.touch("mended");
    s.wait_reason_code("a", "gave-up");
    s.wait_complaint("a has failed, and is not tried again: exited with code 255");
}

#[rstest]
#[case("always_stop = true", "stop  signal killed KILL\npost signal\n")]
#[case("", "post \n")]
fn the_stop_command_may_follow_a_crash(#[case] key: &str, #[case] said: &str) {
    let stop = shell("echo \"stop $MAINPID $SERVICE_RESULT $EXIT_CODE $EXIT_STATUS\" >>~/said");
    let post = shell("echo \"post $SERVICE_RESULT\" >>~/said");
    let keys = format!("stop = {stop}\npost_stop = [{{ command = {post} }}]");
    let s = start(&[&service("a", "ready", &[key, &keys])]);
    kill_and_await(&s, "a");
    assert_eq!(s.read("said"), said);
}

#[test]
fn a_service_that_has_finished_is_started_by_its_next_client() {
    let keys = [LISTEN, "restart = 'on-failure'"];
    let s = start(&[&service("a", "serve ready", &keys)]);
    let first = s.ready("a");
    signal(first, SIGTERM);
    s.wait_reason("a", "next connection");
    assert_ne!(s.send_ping("api.sock").answered_by(), first);
}

#[test]
fn a_fifo_that_only_wakes_is_emptied_and_not_passed_on() {
    let listen = "listen = [{ fifo = '~/call', wake_only = true }]";
    let keys = [listen, "autostart = 'on-connection'", "restart = 'on-failure'"];
    let command = shell("echo \"[$LISTEN_FDS]\" >>~/said");
    let s = start(&[&format!("[service.a]\ncommand = {command}"), &keys.join("\n")]);
    until("the FIFO", || s.exists("call"));
    for said in ["[]\n", "[]\n[]\n"] {
        std::fs::write(s.path("call"), "\n").unwrap();
        until("a run", || s.read("said").len() >= said.len());
        let_pass(&s, "a", "stopped", 400);
        assert_eq!(s.read("said"), said);
    }
}

#[test]
fn a_client_starts_a_service_that_has_given_up() {
    let keys = ["give_up_on = [1]", "listen = [{ path = '~/a.sock' }]"];
    let s = start(&[&service("a", "require=mended ready", &keys)]);
    s.wait_reason_code("a", "gave-up");
    s.touch("mended");
    let _client = std::os::unix::net::UnixStream::connect(s.path("a.sock")).unwrap();
    s.ready("a");
}
