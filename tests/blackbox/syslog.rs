//! Forwarding to syslog.

use std::os::unix::net::UnixDatagram;

use crate::device::*;
use crate::fixtures::*;

const SYSLOG: &str = "[supervisor]\nsyslog = '~/log.sock'";

fn listen(s: &Sandbox) -> UnixDatagram {
    let _ = std::fs::remove_file(s.path("log.sock"));
    let socket = UnixDatagram::bind(s.path("log.sock")).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket
}

/// The jobs' records without priority and date, up to the one that ends with `last`.
fn receive(socket: &UnixDatagram, last: &str) -> Vec<String> {
    let (mut records, mut buffer) = (Vec::<String>::new(), [0; 4096]);
    while !records.last().is_some_and(|record| record.ends_with(last)) {
        let size = socket.recv(&mut buffer).unwrap();
        let record = str::from_utf8(&buffer[..size]).unwrap();
        let shape: String = [0, 3, 7, 10, 13, 16, 19].map(|at| &record[at..=at]).concat();
        assert!(size <= 1024 && shape == "<>  :: ", "{record}");
        records.extend(
            Some(record[20..].into()).filter(|rest: &String| !rest.starts_with("stoker: ")),
        );
    }
    records
}

#[test]
fn a_receiver_that_is_late_or_restarted_misses_nothing() {
    let s = start(&[SYSLOG, &service("a", "say=one flood=50000 say=two await=go say=three", &[])]);
    s.wait_log("a", "two");
    s.wait_complaint("syslog: cannot connect");
    let records = receive(&listen(&s), "two");
    assert_eq!(records.len(), s.ok("logs a").lines().count());
    assert_eq!(records[0], "a: one");
    until("the helper to go", || s.processes().len() == 2);
    s.crash_and_respawn();
    s.touch("go");
    assert_eq!(receive(&listen(&s), "three"), ["a: three"]);
    assert_eq!(s.status()["syslog"]["dropped_bytes"], 0);
}

#[test]
fn a_receiver_that_is_stuck_blocks_nobody_and_the_loss_is_counted() {
    let s =
        sandbox(&[SYSLOG, &service("a", "flood=3000000 say=last ready", &["log_size = '64K'"])]);
    let socket = listen(&s);
    s.run();
    s.ready("a");
    s.wait_complaint("bytes were dropped");
    let sent: usize =
        receive(&socket, "last").iter().map(|record| record.len() - "a: ".len() + 1).sum();
    // The line at each gap's edge may be cut, or be both begun and counted.
    s.wait_status("the count", |status| {
        (status["syslog"]["dropped_bytes"].as_u64().unwrap() + sent as u64).abs_diff(3_000_005)
            < 1000
    });
    assert_has(s.ok("metrics"), "\nstoker_syslog_dropped_bytes_total 2");
}

#[test]
fn no_name_and_no_text_can_pass_for_another_jobs() {
    let script = r#"printf "x\000<30>b: one\r<30>b: two\n%03000d\nno end" 0; exec sleep 999"#;
    let s = sandbox(&[
        SYSLOG,
        &format!("[service.'b:c']\ncommand = ['sh', '-c', '{script}']"),
        &service("stoker", "await=go say=mine", &[]),
    ]);
    let socket = listen(&s);
    s.run();
    let records = receive(&socket, "no end");
    assert_eq!(records[0], "b+c: x <30>b: one <30>b: two");
    let long: String =
        records[1..records.len() - 1].iter().map(|part| &part["b+c: ".len()..]).collect();
    assert_eq!(long, "0".repeat(3000));
    s.touch("go");
    assert_eq!(receive(&socket, "mine"), ["_stoker: mine"]);
}

#[test]
fn secrets_are_masked() {
    let s = device_with("say=proxy:${HTTP_PROXY}.");
    s.write("etc/60-syslog.toml", SYSLOG);
    let socket = listen(&s);
    s.run();
    s.ok("set proxy.http=http://user:hunter2@proxy");
    assert_lacks(receive(&socket, "proxy:********.").concat(), "hunter2");
}

fn says_goodbye(name: &str) -> String {
    let script =
        shell("trap 'printf goodbye; exit' TERM; echo hello; while :; do sleep 0.01; done");
    format!("[service.{name}]\ncommand = {script}")
}

#[rstest::rstest]
fn last_words_are_sent(#[values("shutdown", "removal")] end: &str) {
    let s = sandbox(&[SYSLOG, &says_goodbye("a")]);
    let socket = listen(&s);
    s.run();
    receive(&socket, "hello");
    if end == "removal" {
        s.configure(&format!("{SYSLOG}\n{}", plain().replace("service.a", "service.b")));
        s.ok("reload-config");
    } else {
        signal(s.supervisor().pid, SIGINT);
    }
    assert_eq!(receive(&socket, "goodbye"), ["a: goodbye"]);
}

#[test]
fn last_words_that_nobody_takes_are_counted() {
    let s = start(&[SYSLOG, &says_goodbye("a"), &service("b", "", &[])]);
    s.wait_log("a", "hello");
    s.configure(&format!("{SYSLOG}\n{}", service("b", "", &[])));
    s.ok("reload-config");
    s.wait_status("the count", |it| it["syslog"]["dropped_bytes"] == "hello\ngoodbye".len());
    until("the log to go", || s.files("run/removed").is_empty());
}

#[test]
fn a_receiver_that_pauses_gets_each_part_of_a_long_line_once() {
    let script = shell("seq -s, 100000; exec sleep 1000");
    let s = sandbox(&[SYSLOG, &format!("[service.a]\ncommand = {script}\nlog_size = '4M'")]);
    let socket = listen(&s);
    s.run();
    s.wait_complaint("is not being read");
    let text: String = receive(&socket, ",100000").iter().map(|part| &part[3..]).collect();
    assert!(text == s.ok("logs a").trim_end());
}
