//! Floods, rude clients, no descriptors, no console, and a clock that jumps.

use std::io::Write;
use std::os::unix::net::{UnixDatagram, UnixStream};

use rstest::rstest;

use crate::fixtures::*;

#[test]
fn a_log_flood_starves_nothing() {
    let s = start(&[&plain(), &service("noisy", "flood", &[])]);
    s.wait_log("noisy", "flood");
    kill_and_await(&s, "a");
    s.ok("stop noisy");
}

#[test]
fn a_follower_that_never_reads_blocks_no_writer() {
    let s = start(&[&service("a", "say=first await=go flood=5000000 ready", &[])]);
    let follow = s.background("logs a -f");
    follow.wait_output("first");
    signal(follow.pid, SIGSTOP);
    s.touch("go");
    s.ready("a");
}

#[test]
fn a_waiting_client_that_never_reads_blocks_nothing() {
    let script =
        "i=0; while [ $((i += 1)) -lt 3000 ]; do printf \" notify=STATUS=%0200d\" $i; done";
    let s = start(&[&format!(
        "[service.a]\nready = 'notify'\ncommand = ['sh', '-c', 'exec ~/engine notify=STATUS=early await=go $({script}) ready']"
    )]);
    let wait = s.background("wait a");
    wait.wait_output("early");
    signal(wait.pid, SIGSTOP);
    s.touch("go");
    s.ready("a");
}

#[test]
fn silent_and_half_finished_clients_block_nothing() {
    let s = start(&[&plain()]);
    let (_silent, mut half) = (connect(&s), connect(&s));
    half.write_all(b"{\"").unwrap();
    kill_and_await(&s, "a");
}

#[rstest]
#[case::text(b"GET / HTTP/1.0\r\n\r\n".to_vec())]
#[case::binary(b"\xff\xfe\0\0\n".to_vec())]
#[case::a_request_from_the_future(b"{\"frobnicate\":{}}\n".to_vec())]
#[case::deep_nesting([vec![b'['; 60_000], vec![b'\n']].concat())]
fn a_bad_request_gets_an_answer(#[case] request: Vec<u8>) {
    let s = start(&[&plain()]);
    let mut client = connect(&s);
    client.write_all(&request).unwrap();
    assert_has(reply(client), "request");
    s.ready("a");
}

#[test]
fn clients_that_give_up_leave_nothing_behind() {
    let s = start(&[&service("a", "notify=STATUS=stuck await=never ready", &[])]);
    s.wait_reason("a", "stuck");
    let before = procfs::descriptor_count(s.supervisor().pid);
    for wait in [(); 4].map(|()| s.background("wait a")) {
        wait.wait_output("stuck");
        signal(wait.pid, SIGKILL);
    }
    until("the old count", || procfs::descriptor_count(s.supervisor().pid) <= before);
}

#[test]
fn descriptors_sent_with_a_notify_message_are_closed() {
    use nix::sys::socket::{ControlMessage, MsgFlags, UnixAddr, sendmsg};
    use std::os::fd::AsRawFd;

    let s = start(&[&service("a", "dump", &["ready = 'notify'", "notify_from = 'any'"])]);
    let address = UnixAddr::new(s.dump("a", 1)["env"]["NOTIFY_SOCKET"].as_str().unwrap()).unwrap();
    let (ours, theirs) = UnixStream::pair().unwrap();
    let (socket, fds) = (UnixDatagram::unbound().unwrap(), [theirs.as_raw_fd()]);
    let message = [std::io::IoSlice::new(b"BARRIER=1")];
    sendmsg(
        socket.as_raw_fd(),
        &message,
        &[ControlMessage::ScmRights(&fds)],
        MsgFlags::empty(),
        Some(&address),
    )
    .unwrap();
    drop(theirs);
    ours.set_read_timeout(Some(DEADLINE)).unwrap();
    assert_eq!(reply(ours), "");
}

#[test]
fn out_of_descriptors_it_answers_says_so_and_recovers() {
    let s = start(&[&plain()]);
    let (pid, stoker) = (s.ready("a"), format!("--pid={}", s.supervisor().pid));
    s.execute(&["prlimit", &stoker, "--nofile=32:"]).exits(0);
    let retry = "backoff = { min = '200ms', max = '200ms' }";
    let crowd = (0..30).map(|number| service(&format!("s{number}"), "lock", &[retry]));
    s.configure(&(plain() + &crowd.collect::<String>()));
    s.ok("reload-config");
    s.wait_status("the cause, in the words of glibc or of musl", |status| {
        let reasons = status["reasons"].to_string();
        reasons.contains("Too many open files") || reasons.contains("No file descriptors available")
    });
    s.stoker("status").exits(3);
    assert_undisturbed(&s, "a", pid);
    s.execute(&["prlimit", &stoker, "--nofile=1024:"]).exits(0);
    s.wait_status("every service to be ready", |status| {
        status["services"].as_object().unwrap().values().all(|job| job["state"] == "ready")
    });
    assert_eq!(s.order("duplicate"), [""; 0]);
}

#[rstest]
#[case::closed("exec \"$@\" <&- >&- 2>&-")]
#[case::full("exec \"$@\" >/dev/full 2>&1")]
#[case::a_broken_pipe("mkfifo ~/tty; exec 3<>~/tty >~/tty 2>&1 3<&-; exec \"$@\"")]
#[case::a_pipe_that_nobody_reads(
    "mkfifo ~/tty; exec 2<>~/tty; dd if=/dev/zero of=~/tty oflag=nonblock 2>&-; exec \"$@\""
)]
fn supervision_goes_on_with_a_console_that_is(#[case] script: &'static str) {
    let mut s = sandbox(&[&service("a", "say=hello ready", &[])]);
    s.launch.prefix = vec!["sh", "-c", script, "sh"];
    s.run();
    kill_and_await(&s, "a");
    s.wait_log("a", "hello\nhello\n");
}

#[test]
fn a_clock_that_jumps_by_years_moves_no_timer() {
    let slow = service("slow", "await=never ready", &["slow_after = '1h'"]);
    let s = or_skip!(start_with_clock("+0", &[&service("held", "", &[]), &slow, &plain()]));
    s.ok("stop held --for 1h");
    for jump in ["+10y", "-20y"] {
        s.write("clock", jump);
        kill_and_await(&s, "a");
        assert_eq!(s.job("held")["state"], "stopped");
        assert_eq!(s.status()["state"], "starting");
    }
    let times: Vec<_> = s
        .ok("events --json")
        .lines()
        .filter_map(|line| line.parse::<serde_json::Value>().ok()?["time"].as_f64())
        .collect();
    assert!(times[0] - times[times.len() - 1] > 6e8, "the clock did not jump");
}

#[rstest]
fn a_start_that_fails_at_once_does_not_hold_the_loop(#[values("min", "max")] key: &str) {
    let keys = ["listen = [{ path = '~/file/api.sock' }]", &format!("backoff.{key} = 0")];
    let s = sandbox(&[&plain(), &service("b", "", &keys)]);
    s.touch("file");
    s.run();
    kill_and_await(&s, "a");
    s.remove("file");
    s.ready("b");
}

#[test]
fn a_service_started_with_the_last_descriptors_is_adopted() {
    let s = start(&[&service("a", "lock ready", &["backoff = { min = '5ms', reset = '1h' }"])]);
    let (old, stoker) = (s.ready("a"), s.supervisor().pid);
    let link = |number: &u32| std::fs::read_link(format!("/proc/{stoker}/fd/{number}"));
    // A first exit opens the files that stay open, and its flush is the last helper.
    signal(old, SIGKILL);
    let old = s.ready_after("a", old);
    until("the history", || s.exists("state/history.json"));
    until("the helper to go", || procfs::children(stoker).len() == 1);
    s.ready("a");
    let third_free = (0..).filter(|number| link(number).is_err()).nth(2).unwrap();
    s.execute(&["prlimit", &format!("--pid={stoker}"), &format!("--nofile={third_free}:")])
        .exits(0);
    signal(old, SIGKILL);
    let pid = s.wait_trace("a", "ready", 3);
    s.crash_and_respawn();
    s.ready("a");
    assert_undisturbed(&s, "a", pid);
}
