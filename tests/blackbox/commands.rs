//! The command line, its exit codes, and who may use it.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;

#[test]
fn every_command_is_listed_and_has_its_own_help() {
    let s = sandbox(&[]);
    let help = s.ok("--help");
    let names = "run check status start stop restart wait logs events history reload reload-config \
        reexec shutdown get set unset kill notify import doctor";
    for name in names.split(' ') {
        assert_has(&help, &format!("\n  {name} "));
        assert_has(s.ok(&format!("{name} --help")), &format!("stoker {name}"));
    }
    assert!(!s.exists("run"));
}

#[rstest]
fn output_that_cannot_be_written_is_a_failure_with_its_cause(
    #[values("--help", "status", "status --json", "check", "logs a", "events")] line: &str,
) {
    let s = start(&[&service("a", "say=hello ready", &[])]);
    s.wait_log("a", "hello");
    let argv = redirected(&s, line, ">/dev/full");
    s.execute(&argv).exits(1).says("cannot write to standard output: No space left");
}

#[test]
fn a_wait_outlasts_a_console_that_cannot_be_written() {
    let s = start(&[&service("a", "linger=go ready", &[])]);
    s.ready("a");
    let argv = redirected(&s, "shutdown", "2>/dev/full");
    let shutdown = s.spawn(&argv.iter().map(String::as_str).collect::<Vec<_>>());
    // Long enough for it to say what it is waiting for.
    s.wait_age("a", "stopping", 600);
    s.touch("go");
    assert_eq!(shutdown.wait(), 0);
}

fn redirected(s: &Sandbox, line: &str, redirection: &str) -> Vec<String> {
    let shell = ["sh", "-c", &format!("exec \"$@\" {redirection}"), "sh"].map(String::from);
    [shell.into(), s.stoker_argv(&line.split(' ').collect::<Vec<_>>())].concat()
}

#[test]
fn version() {
    assert_has(sandbox(&[]).ok("--version"), env!("CARGO_PKG_VERSION"));
}

#[rstest]
#[case::an_unknown_command("statsu", "status")]
#[case::an_unknown_flag("status --frob", "--frob")]
#[case::a_missing_name("start", "NAME")]
#[case::a_missing_value("stop a --for", "--for")]
#[case::a_bad_duration("stop a --for soon", "soon")]
#[case::a_bad_number("logs a -n many", "number")]
#[case::a_bad_signal("kill a --signal SIGFOO", "SIGFOO")]
#[case::an_extra_word("shutdown now", "usage")]
#[case::nothing_to_set("set", "set")]
fn wrong_usage_exits_2(#[case] line: &str, #[case] cause: &str) {
    let output = sandbox(&[]).stoker(line).exits(2);
    assert_has(output.stderr, cause);
    assert_eq!(output.stdout, "");
}

#[rstest]
fn with_no_supervisor_a_command_exits_4(#[values(false, true)] one_has_died: bool) {
    let s = sandbox(&[&plain()]);
    if one_has_died {
        s.run();
        s.end_stoker(SIGKILL);
    }
    for line in ["status", "start a", "stop a", "wait a", "reload-config", "reexec", "get"] {
        s.stoker(line).exits(4);
    }
    // It takes over from one that has died.
    s.stoker("shutdown").exits(if one_has_died { 0 } else { 4 });
}

#[test]
fn an_unknown_job_exits_2_with_the_near_miss() {
    let s = start(&[&service("docker", "", &[])]);
    for command in ["status", "start", "stop", "restart", "wait", "reload", "logs", "kill"] {
        s.stoker(&format!("{command} dokcer")).exits(2).says("dokcer").says("docker");
    }
}

#[test]
fn status_has_the_documented_fields() {
    let s = start(&[&plain(), &step("m", "", &[])]);
    s.ok("wait");
    let status = s.stoker("status --json").exits(0).json();
    let system = json!({ "version": 1, "state": "ok", "reasons": [], "pid": s.supervisor().pid.as_raw(), "configured": true, "reboot_required": [] });
    let service = json!({ "state": "ready", "pid": s.ready("a").as_raw(), "restarts": 0, "starts": 1, "last_exit": null, "hold": null, "autostart": true });
    let step = json!({ "state": "done", "pid": null, "attempts": 1 });
    for (found, expected) in
        [(&status, system), (&status["services"]["a"], service), (&status["steps"]["m"], step)]
    {
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(found.get(field), Some(value), "{field}");
        }
    }
}

#[test]
fn status_answers_why_at_a_glance() {
    let s = start(&[
        &step("move-data", "await=never", &[]),
        &service("docker", "", &["needs = ['move-data']"]),
    ]);
    s.wait_state("move-data", "running");
    let table = s.stoker("status").exits(3).stdout;
    let row = |start| table.lines().find(|line| line.starts_with(start)).unwrap();
    assert_eq!(
        row("NAME").split_whitespace().collect::<Vec<_>>(),
        ["NAME", "STATE", "PID", "FOR", "RESTARTS", "WHY"]
    );
    assert!(row("docker").contains("waiting") && row("docker").ends_with("needs move-data"));
    assert!(table.starts_with("starting"));
}

#[test]
fn status_of_one_job_leaves_out_the_others() {
    let s = start(&[&service("this", "", &[]), &service("that", "", &[])]);
    s.ok("wait");
    for line in ["status this", "status this --json"] {
        assert_lacks(s.stoker(line).exits(0).says("this").stdout, "that\"");
    }
    assert_lacks(s.ok("status this"), "\nthat");
}

#[test]
fn commands_that_report_take_json_before_or_after() {
    let s = start(&[&service("a", "ready", &["reload = 'SIGHUP'"])]);
    for line in
        ["wait a", "stop a", "start a", "restart a", "reload a", "reload-config", "get", "shutdown"]
    {
        assert!(s.stoker(&format!("{line} --json")).exits(0).json().is_object(), "{line}");
    }
    assert_eq!(s.stoker("--json status").json()["state"], "stopped");
}

#[rstest]
fn a_command_that_waits_says_what_for(
    #[values("start a", "restart a", "wait a", "wait")] line: &str,
) {
    let s = start(&[
        &step("migrate", "await=go", &[]),
        &service("a", "ready", &["needs = ['migrate']"]),
    ]);
    let command = s.background(line);
    command.wait_output("migrate");
    assert_eq!(command.exit_code(), None);
    s.touch("go");
    assert_eq!(command.wait(), 0);
    assert_eq!(s.job("a")["state"], "ready");
}

#[test]
fn no_wait_returns_while_the_service_is_starting() {
    let s = start(&[&service("a", "await=never ready", &["autostart = false"])]);
    s.ok("start a --no-wait");
    s.wait_state("a", "starting");
}

#[test]
fn a_failed_start_exits_1_and_stoker_keeps_trying() {
    let s = start(&[&service("a", "require=mended ready", &["autostart = false", QUICK])]);
    s.stoker("start a").exits(1);
    s.touch("mended");
    s.ready("a");
}

#[test]
fn start_leaves_a_running_service_alone_and_restart_replaces_it() {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    s.ok("start a");
    assert_undisturbed(&s, "a", old);
    s.ok("restart a");
    assert_ne!(s.pid("a"), old);
    assert_eq!(s.count("a", "ready"), 2);
}

#[test]
fn wait_sits_through_failed_starts() {
    let s = start(&[&service("a", "require=mended ready", &[QUICK])]);
    let wait = s.background("wait a");
    s.wait_trace("a", "exit 1", 6);
    s.touch("mended");
    assert_eq!(wait.wait(), 0);
}

#[test]
fn wait_gives_up_at_its_timeout() {
    let s = start(&[&service("a", "await=never ready", &[])]);
    s.stoker("wait a --timeout 100ms").exits(1);
}

#[test]
fn a_start_that_is_overtaken_by_a_stop_fails() {
    let s = start(&[&service("a", "await=never ready", &["autostart = false"])]);
    let command = s.background("start a");
    s.wait_trace("a", "start", 1);
    s.ok("stop a");
    assert_eq!(command.wait(), 1);
}

#[test]
fn kill_sends_a_signal_to_the_main_process() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.ok("kill a --signal SIGUSR1");
    assert_eq!(s.wait_trace("a", "SIGUSR1", 1), pid);
    s.ok("kill a");
    s.ready_after("a", pid);
    assert_eq!(s.pids("a", "SIGTERM"), [pid]);
}

#[test]
fn the_runtime_flag_wins_over_the_variable() {
    let s = sandbox(&[&plain()]);
    s.background("run --runtime-dir ~/other");
    until("an answer", || s.stoker("--runtime-dir ~/other wait a").code == Some(0));
    s.stoker("status").exits(4);
}

#[test]
fn relative_paths_on_the_command_line_work() {
    let mut s = sandbox(&[&plain()]);
    s.launch.prefix = vec!["env", "-C", "~/", "STOKER_CONFIG=etc", "STOKER_RUNTIME_DIR=run"];
    s.run();
    s.ready("a");
    s.ok("reload-config");
}

const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

#[test]
fn another_user_is_refused_even_if_the_socket_is_open_to_all() {
    skip_if!(!is_root(), "acting as another user needs root");
    let mut s = start(&[&plain()]);
    let pid = s.ready("a");
    s.install(&programs::binary(), "stoker");
    s.launch.binary = Some(s.path("stoker"));
    let stop = [AS_NOBODY.map(String::from).to_vec(), s.stoker_argv(&["stop", "a"])].concat();
    s.execute(&stop).exits(1).says("Permission denied");
    s.execute(&["chmod", "777", "run", "run/control"]).exits(0);
    s.execute(&stop).exits(1).says("root");
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn an_ordinary_user_can_run_it_in_the_xdg_runtime_folder() {
    skip_if!(!is_root(), "acting as another user needs root");
    let mut s = open_to_all(&(plain() + &step("m", "", &[])));
    s.install(&programs::binary(), "stoker-copy");
    s.execute(&["chown", "65534", "."]).exits(0);
    s.launch.binary = Some(s.path("stoker-copy"));
    s.launch.prefix =
        [&AS_NOBODY[..], &["env", "-u", "STOKER_RUNTIME_DIR", "XDG_RUNTIME_DIR=~/"]].concat();
    s.run_without_waiting();
    until("root to get an answer", || s.stoker("--runtime-dir ~/stoker wait").code == Some(0));
    assert_eq!(s.count("m", "exit 0"), 1);
}
