//! The harness does what the other tests trust it to do.

use crate::support::*;

#[test]
fn a_dropped_sandbox_leaves_no_process_and_no_file() {
    let s = Sandbox::new("");
    s.spawn(&["~/engine", "shim", "exit=0"]).wait();
    let orphan = s.wait_trace("shim", "idle", 1);
    assert!(s.processes().iter().any(|stat| stat.pid == orphan));
    let folder = s.path("");
    drop(s);
    assert!(!procfs::is_alive(orphan));
    assert!(!folder.exists());
}

#[test]
fn the_stand_in_notices_a_second_instance() {
    let s = Sandbox::new("");
    s.spawn(&["~/engine", "lock"]);
    s.wait_trace("engine", "idle", 1);
    assert_eq!(s.spawn(&["~/engine", "lock"]).wait(), 99);
    assert_eq!(s.count("engine", "duplicate"), 1);
}

#[test]
fn the_stand_in_reports_what_it_inherited() {
    let s = Sandbox::new("");
    let dirty = "exec 7</dev/null env --block-signal=HUP --ignore-signal=PIPE ~/engine dump";
    s.spawn(&["sh", "-c", dirty]);
    let dump = s.dump("engine", 1);
    assert_eq!(dump["fds"]["7"], "/dev/null");
    assert_eq!(dump["status"]["SigBlk"], "0000000000000001");
    assert!(dump["status"]["SigIgn"].as_str().unwrap().ends_with("1000"));
}

#[test]
fn the_old_kernel_filter_reaches_the_program() {
    let mut s = Sandbox::new("");
    s.launch.kernel = Kernel::Old;
    // 434 is pidfd_open on every architecture.
    s.launch.prefix = vec!["perl", "-e", "syscall(434, $$ + 0, 0); exit $!", "--"];
    assert_eq!(s.run_without_waiting().wait(), libc::ENOSYS);
}

#[test]
fn the_faulty_kernel_holds_up_a_flush_until_it_is_let_go() {
    let mut s = Sandbox::new("");
    s.launch.kernel = Kernel::Faulty;
    s.launch.prefix = vec!["sh", "-c", "exec sync ~/trace"];
    s.touch(STALL_FLUSHES);
    let flush = s.run_without_waiting();
    until("a flush to stall", || !s.read(STALL_FLUSHES).is_empty());
    assert_eq!(flush.exit_code(), None);
    s.remove(STALL_FLUSHES);
    assert_eq!(flush.wait(), 0);
}
