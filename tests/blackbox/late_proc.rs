//! Next to process 1, stoker may start before /proc is mounted.

use rstest::rstest;

use crate::fixtures::*;

/// Runs stoker in a mount namespace of its own, where /proc is empty.
fn without_proc(config: &str) -> Result<Sandbox, &'static str> {
    let mut s = Sandbox::with_mounts(config)?;
    let script = "mount -t tmpfs none /proc && exec \"$@\"";
    s.launch.prefix = vec!["unshare", "--mount", "sh", "-c", script, "sh"];
    Ok(s)
}

fn mount_proc(s: &mut Sandbox) {
    let pid = s.supervisor().pid.to_string();
    s.execute(&["nsenter", "--mount", "--target", &pid, "mount", "-t", "proc", "proc", "/proc"])
        .exits(0);
    s.launch.prefix.clear();
}

#[test]
fn jobs_run_and_are_restarted_and_stopped_without_it() {
    let s = or_skip!(without_proc(&(plain() + &step("m", "", &["needed_by = ['a']"]))));
    s.run();
    let pid = kill_and_await(&s, "a");
    s.ok("stop a");
    assert_eq!(s.pids("a", "SIGTERM"), [pid]);
}

#[rstest]
fn all_works_once_it_is_there(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let config = |mode: &str| {
        let changing = service("b", "", &[&format!("env.MODE = '{mode}'")]);
        [plain(), changing, service("held", "", &[]), step("m", "", &["run = 'boot'"])].concat()
    };
    let mut s = or_skip!(without_proc(&config("old")));
    s.run();
    let (pid, old) = (s.ready("a"), s.ready("b"));
    s.ok("stop held");
    s.ok("wait");
    mount_proc(&mut s);
    s.configure(&config("new"));
    s.ok("reload-config");
    s.ready_after("b", old);
    succeed(&s);
    s.ok("wait");
    assert_undisturbed(&s, "a", pid);
    assert_eq!(["a", "b", "m"].map(|name| s.count(name, "start")), [1, 2, 1]);
    assert_eq!(s.job("held")["reason_code"], "held");
    s.ok("stop a");
    assert!(!procfs::is_alive(pid));
}

#[test]
fn the_pid_file_of_a_live_engine_is_left_alone_without_it() {
    let key = "pid_files = [{ path = '~/engine.pid', comm = 'engine' }]";
    let s = or_skip!(without_proc(&service("a", "", &[key])));
    let manual = s.spawn(&["~/engine", "as=manual"]).pid;
    s.write("engine.pid", &manual.to_string());
    s.run();
    s.wait_reason_code("a", "pid_file");
    assert!(s.exists("engine.pid"));
    signal(manual, SIGKILL);
    s.ready("a");
}
