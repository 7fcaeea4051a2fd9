//! What a main process leaves behind: a worker in its own group, a shim, or a successor.

use rstest::rstest;

use crate::fixtures::*;

fn pid_in(s: &Sandbox, file: &str) -> Pid {
    Pid::from_raw(eventually(file, || s.read(file).trim().parse().ok()))
}

#[rstest]
fn a_worker_that_holds_the_port_is_ended_and_a_shim_is_not(#[values(false, true)] is_away: bool) {
    let script = "exec 9>~/port; flock -n 9 || exit 1
        env -i sleep 1000 & echo $! >~/worker
        [ -e ~/shim ] || { setsid sleep 1000 9>&- & echo $! >~/shim; }
        exec ~/engine ready 9>&-";
    let service = format!("[service.a]\ncommand = {}\nready = 'notify'\n{QUICK}", shell(script));
    let s = start(&[&service, "[repair.r]\nservice = 'a'\nmove_aside = ['~/db']"]);
    s.write("db", "sound");
    let (main, worker, shim) = (s.ready("a"), pid_in(&s, "worker"), pid_in(&s, "shim"));
    if is_away {
        s.end_stoker(SIGKILL);
    }
    signal(main, SIGKILL);
    if is_away {
        s.wait_gone(main);
        s.run();
    }
    s.ready_after("a", main);
    assert_has(s.wait_event("a", "killed"), &format!("{worker}"));
    assert_eq!([worker, shim].map(procfs::is_alive), [false, true]);
    assert_eq!(s.read("db"), "sound");
}

#[test]
fn a_launcher_that_outstays_the_gap_hands_over_too() {
    let script = shell(
        "until [ -e ~/go ]; do sleep 0.01; done; setsid sleep 1000 & echo $! >~/heir
        stoker notify MAINPID=$! READY=1; touch ~/sent; until [ -e ~/end ]; do sleep 0.01; done",
    );
    let s = start(&[&format!(
        "[service.a]\ncommand = {script}\nready = 'notify'\nnotify_from = 'job'"
    )]);
    s.wait_event("a", "started");
    s.end_stoker(SIGKILL);
    s.touch("go");
    until("the message", || s.exists("sent"));
    let heir = pid_in(&s, "heir");
    s.run();
    s.wait_state("a", "ready");
    s.touch("end");
    s.wait_job("a", "ready as its heir", |job| {
        job["state"] == "ready" && job["pid"] == heir.as_raw()
    });
}

#[rstest]
fn a_launcher_that_hands_over_to_no_supervisor_leaves_no_second_instance(
    #[values("", "setsid")] session: &str,
    #[values("job", "any")] access: &str,
) {
    let actions = format!("await=go hand-over {session} lock pid=heir ready");
    let s = start(&[&service("a", &actions, &[&format!("notify_from = '{access}'"), QUICK])]);
    let launcher = s.wait_trace("a", "start", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    s.wait_gone(launcher);
    pid_in(&s, "heir");
    s.run();
    s.wait_job("a", "ready as its heir", |job| {
        job["state"] == "ready" && job["pid"] == pid_in(&s, "heir").as_raw()
    });
    assert_eq!(s.count("a", "duplicate"), 0);
}

#[test]
fn a_worker_is_left_while_starts_work() {
    let script =
        shell("[ -e ~/worker ] || { sleep 1000 & echo $! >~/worker; }; exec ~/engine ready");
    let s = start(&[&format!("[service.a]\ncommand = {script}\nready = 'notify'\n{QUICK}")]);
    let (main, worker) = (s.ready("a"), pid_in(&s, "worker"));
    signal(main, SIGKILL);
    let next = s.ready_after("a", main);
    s.ok("restart a");
    s.ready_after("a", next);
    assert!(procfs::is_alive(worker));
}
