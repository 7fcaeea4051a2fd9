//! What the loop must not wait for, and what must not cost a flush or a client.

use std::io::Write;

use crate::fixtures::*;

/// Whoever opens the file waits for ever. Only this test's processes see that.
fn stall(s: &Sandbox, path: &str) {
    s.execute(&["sh", "-ec", &format!("mkfifo ~/fifo; mount --bind ~/fifo {path}")]).exits(0);
}

#[test]
fn a_user_database_that_hangs_holds_up_only_the_job_that_needs_it() {
    let listen = "listen = [{ path = '~/api.sock', group = 'docker' }]";
    let s = or_skip!(Sandbox::with_mounts(&(plain() + &service("b", "", &[listen]))));
    stall(&s, "/etc/group");
    s.run_without_waiting();
    signal(s.wait_trace("a", "idle", 1), SIGKILL);
    s.wait_trace("a", "idle", 2);
    assert_eq!(s.job("b")["state"], "starting");
}

#[test]
fn a_process_whose_variables_cannot_be_read_does_not_hold_up_a_shutdown() {
    let s = or_skip!(Sandbox::with_mounts(&plain()));
    let stranger = s.spawn(&["~/engine", "as=stranger"]).pid;
    stall(&s, &format!("/proc/{stranger}/environ"));
    s.run();
    s.ready("a");
    assert_eq!(s.background("shutdown").wait(), 0);
    assert!(procfs::is_alive(stranger));
}

#[test]
fn the_loop_itself_does_not_write_to_a_console_that_is_on_a_disk() {
    let console = or_skip!(file_on_disk());
    let s = sandbox(&[&plain()]);
    skip_if!(!s.path("").starts_with("/dev/shm"), "the runtime folder is on a disk too");
    std::os::unix::fs::symlink(console.path(), s.path("console.out")).unwrap();
    let stoker = s.run();
    stoker.wait_output(&format!("started, pid {}", kill_and_await(&s, "a")));
    let io = std::fs::read_to_string(format!("/proc/{0}/task/{0}/io", stoker.pid)).unwrap();
    assert_has(io, "\nwrite_bytes: 0\n");
}

#[test]
fn a_start_that_fails_before_its_fork_drops_no_client() {
    let keys = ["listen = [{ path = '~/file/api.sock' }]", "autostart = false", NO_RETRY];
    let s = start(&[&service("a", "", &keys)]);
    s.touch("file");
    let mut client = connect(&s);
    s.stoker("start a").exits(1);
    client.write_all(b"[\"status\",\"\",\"\"]\n").unwrap();
    assert_has(reply(client), "\"services\"");
}

#[test]
fn a_step_on_demand_flushes_nothing() {
    let s = start_on(Kernel::Faulty, &[&step("m", "", &["run = 'on-demand'"])]);
    s.ok("wait");
    s.touch(STALL_FLUSHES);
    assert_eq!(s.background("start m").wait(), 0);
    assert!(!s.exists("state/steps"));
}
