//! Upgrading in place.

use std::os::unix::fs::MetadataExt;

use rstest::rstest;

use crate::fixtures::*;

/// Runs a copy of the binary, which the test can replace. Commands use the original.
fn start_copy(kernel: Kernel, parts: &[&str]) -> Sandbox {
    let mut s = sandbox(parts);
    s.install(&programs::binary(), "stoker");
    s.launch = Launch { kernel, prefix: Vec::new(), binary: Some(s.path("stoker")) };
    s.run();
    s.launch.binary = None;
    s
}

fn running_file(s: &Sandbox) -> u64 {
    std::fs::metadata(format!("/proc/{}/exe", s.supervisor().pid)).unwrap().ino()
}

#[rstest]
fn stoker_becomes_the_new_binary_and_keeps_its_children(
    #[values(Kernel::Current, Kernel::Old)] kernel: Kernel,
) {
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = start_copy(kernel, &[&service("a", "dump ready", &[]), &service("held", "", &[])]);
    let pid = kill_and_await(&s, "a");
    s.ok("stop held");
    s.install(&programs::binary(), "stoker");
    s.ok("reexec");
    assert_eq!(running_file(&s), s.path("stoker").metadata().unwrap().ino());
    assert_undisturbed(&s, "a", pid);
    assert_eq!(s.job("held")["reason_code"], "held");
    signal(pid, SIGABRT);
    s.ready_after("a", pid);
    assert_eq!(s.job("a")["restarts"], 2);
    assert_eq!(s.job("a")["last_exit"]["signal"], "SIGABRT");
    assert_eq!(s.dump("a", 3)["fds"].as_object().unwrap().len(), 3);
    assert_eq!(s.background("run").wait(), 1);
}

#[test]
fn a_socket_is_kept_with_no_engine_to_take_it_from() {
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = start_copy(Kernel::Old, &[&service("a", "serve ready", &[LISTEN, NO_RETRY])]);
    signal(s.ready("a"), SIGKILL);
    s.wait_state("a", "backoff");
    let ping = s.send_ping("api.sock");
    s.ok("reexec");
    s.ok("start a");
    assert_eq!(ping.answered_by(), s.pid("a"));
}

#[test]
fn a_step_and_a_slow_start_are_not_disturbed() {
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = start_copy(
        Kernel::Current,
        &[&step("m", "await=go", &[]), &service("a", "await=go ready", &[])],
    );
    s.wait_trace("m", "await go", 1);
    s.wait_trace("a", "await go", 1);
    s.ok("reexec");
    assert_eq!(s.job("m")["state"], "running");
    assert_eq!(s.job("a")["state"], "starting");
    s.touch("go");
    s.ok("wait");
    assert_eq!(s.order("start").len(), 2);
}

#[test]
fn repeated_upgrades_lose_no_line_and_leak_no_descriptor() {
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = start_copy(
        Kernel::Current,
        &[&service("a", "serve ready count=enough", &[LISTEN, "log_size = '4M'"])],
    );
    s.ready("a");
    s.ok("reexec");
    s.ready("a");
    let before = procfs::descriptor_count(s.supervisor().pid);
    for _ in 0..8 {
        s.ok("reexec");
    }
    s.touch("enough");
    assert_counted_without_a_gap(&s.wait_log("a", "lines in all\n"));
    until("the old count", || procfs::descriptor_count(s.supervisor().pid) <= before);
}

#[rstest]
#[case::missing("rm stoker")]
#[case::not_executable("chmod -x stoker")]
#[case::empty("rm stoker; touch stoker; chmod +x stoker")]
#[case::cut_short("head -c 20000 stoker >new; chmod +x new; mv new stoker")]
#[case::another_program("rm stoker; cp /bin/true stoker")]
#[case::one_that_refuses(
    "rm stoker; printf '#!/bin/sh\\necho too old >&2; exit 1' >stoker; chmod +x stoker"
)]
fn the_old_binary_carries_on_when_the_new_one_is(#[case] damage: &str) {
    // There it would refuse a sound binary too.
    skip_if!(programs::is_emulated(), NO_EXEC);
    let s = start_copy(Kernel::Current, &[&service("a", "serve ready", &[LISTEN])]);
    let (pid, file) = (s.ready("a"), running_file(&s));
    s.execute(&["sh", "-ec", damage]).exits(0);
    s.stoker("reexec").exits(1).says(&s.expand("~/stoker"));
    assert_eq!(running_file(&s), file);
    assert_undisturbed(&s, "a", pid);
    let next = kill_and_await(&s, "a");
    assert_eq!(s.send_ping("api.sock").answered_by(), next);
    s.install(&programs::binary(), "stoker");
    s.ok("reexec");
}
