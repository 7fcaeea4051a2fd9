//! A command that waits goes on waiting through a restart of the supervisor, whenever that comes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use rstest::rstest;

use crate::fixtures::*;

fn line_from(stream: &UnixStream) -> String {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line
}

/// Runs `command`, and kills stoker once it has carried out the first request.
fn die_after_the_order(s: &Sandbox, command: &str, is_answered: bool) -> Process {
    fs::rename(s.path("run/control"), s.path("run/real")).unwrap();
    let relay = UnixListener::bind(s.path("run/control")).unwrap();
    let command = s.background(command);
    let (mut client, _) = relay.accept().unwrap();
    drop(relay);
    let mut stoker = UnixStream::connect(s.path("run/real")).unwrap();
    stoker.write_all(line_from(&client).as_bytes()).unwrap();
    let answer = line_from(&stoker);
    s.end_stoker(SIGKILL);
    if is_answered {
        client.write_all(answer.as_bytes()).unwrap();
    }
    command
}

fn assert_waits_for_the_successor(s: &Sandbox, command: &Process) {
    until("the command to miss stoker", || {
        command.exit_code().is_some() || command.output().contains("waiting for the supervisor")
    });
    assert_eq!(command.exit_code(), None, "{}", command.output());
    s.run();
    s.touch("go");
    assert_eq!(command.wait(), 0, "{}", command.output());
}

#[rstest]
#[case::stop("stop a", true)]
#[case::restart("restart a", true)]
#[case::shutdown("shutdown", true)]
#[case::shutdown_unanswered("shutdown", false)]
#[case::reboot_unanswered("reboot", false)]
fn just_after_the_order(#[case] command: &str, #[case] is_answered: bool) {
    let s = start(&[&service("a", "linger=go ready", &[])]);
    s.ready("a");
    assert_waits_for_the_successor(&s, &die_after_the_order(&s, command, is_answered));
    s.wait_trace("a", "exit 0", 1);
}

#[test]
fn after_a_wait_with_no_news_that_is_longer_than_the_grace() {
    let s = start(&[&service("a", "await=go ready", &[])]);
    let wait = s.background("wait a");
    wait.wait_output("waiting for a");
    let age = s.wait_state("a", "starting")["for_ms"].as_u64().unwrap();
    s.wait_age("a", "starting", age + 15_500);
    s.end_stoker(SIGKILL);
    assert_waits_for_the_successor(&s, &wait);
}
