//! What jobs and users have written stays text, in every command.

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::fixtures::*;
use crate::repairs::{ASIDE, patient, repair, start_damaged};

const NOISY: &str = r#"[service.a]
description = "one\nMainPID=1 \u001b[2J"
command = ["sh", "-c", "printf 'red \\033[31m %s\\n' $KEY; exec sleep 1000"]
settings = ["api"]
[settings.api]
apply = "restart"
keys.key = { type = "string", env = "KEY", secret = true, default = "hunter2" }"#;

fn systemctl(s: &Sandbox, line: &str) -> String {
    symlink(programs::binary(), s.path("systemctl")).unwrap();
    let words = ["~/systemctl"].into_iter().chain(line.split(' ')).map(String::from);
    s.execute(&programs::runner().into_iter().chain(words).collect::<Vec<_>>()).exits(0).stdout
}

#[rstest]
fn systemctl_prints_no_escape_no_secret_and_no_forged_line(
    #[values("status a", "show a", "list-units")] line: &str,
) {
    let s = start(&[NOISY]);
    s.wait_log("a", "hunter2");
    let shown = systemctl(&s, line);
    assert_has(&shown, "one");
    ["\x1b", "hunter2", "\nMainPID=1 "].iter().for_each(|part| assert_lacks(&shown, part));
}

#[test]
fn a_log_is_exact_in_a_pipe_and_harmless_on_a_terminal() {
    let s = start(&[NOISY]);
    s.wait_log("a", "red \x1b[31m");
    let command = s.stoker_argv(&["logs", "a"]).join(" ");
    let shown = s.execute(&["script", "-qec", &command, "/dev/null"]).exits(0).stdout;
    assert_has(&shown, "red \\u001b[31m");
}

#[rstest]
fn what_a_repair_loses_is_one_line(
    #[values("status", "status a", "history", "events")] line: &str,
) {
    let loses = r#"loses = "the \u001b[2J index\nok""#;
    let s = start_damaged("bad", &[&patient(&[]), &repair("r", &[ASIDE, loses])]);
    s.wait_event("a", "repair");
    s.ready("a");
    let shown = s.stoker(line).stdout;
    assert_has(&shown, "index");
    ["\x1b", "\nok"].iter().for_each(|part| assert_lacks(&shown, part));
}

#[rstest]
fn a_path_forges_no_line(#[values("check", "logs a", "wait b --timeout 2s")] line: &str) {
    let s = start(&[
        "[service.a]\ncommand = [\"/no\\nok\"]",
        &service("b", "", &["wait_for = [{ path = \"/no\\nok\" }]"]),
    ]);
    s.wait_log("a", "cannot exec");
    let output = s.stoker(line);
    assert_has(output.stdout + &output.stderr, "/no\\nok");
}
