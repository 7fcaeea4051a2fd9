//! The `builtin:` scripts, and the `adjust` file. The real engines meet them on the emulated boards.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;

/// An engine with no client, which answers each SIGHUP with these lines, as dockerd words them.
fn engine_that_answers(lines: &[&str]) -> Sandbox {
    let s = sandbox(&["[service.a]
        command = ['sh', '~/answer']
        reload = ['builtin:engine-reload', 'stand-in']"]);
    s.write("lines", &(lines.join("\n") + "\n"));
    s.write("answer", "trap 'cat ~/lines' HUP; echo up; while :; do sleep 999 & wait; done");
    s.run();
    s.wait_log("a", "up");
    s
}

const SIGNALLED: &str = r#"level=info msg="Got signal to reload configuration, reloading from: f""#;
const RELOADED: &str = r#"level=info msg="Reloaded configuration: {}""#;

#[rstest]
#[case::in_words_of_its_own(&[SIGNALLED, r#"level=error msg="conflict labels for a=2 and a=1""#])]
#[case::with_a_quiet_log(&[r#"level=error msg="unable to configure the Docker daemon with file""#])]
#[case::and_then_calls_done(&[r#"level=error msg="Error reconfiguring the daemon""#, RELOADED])]
fn a_reload_fails_that_the_engine_refuses(#[case] lines: &[&str]) {
    let s = engine_that_answers(lines);
    s.stoker("reload a").exits(1);
    assert_has(s.ok("logs a"), "did not confirm");
}

#[rstest]
#[case::text(&[SIGNALLED, r#"level=error msg="error pulling image configuration""#, RELOADED])]
#[case::json(&[r#"{"level":"error","msg":"no configuration"}"#, r#"{"msg":"Reloaded configuration"}"#])]
fn an_unrelated_error_fails_no_reload(#[case] lines: &[&str]) {
    engine_that_answers(lines).ok("reload a");
}

#[test]
fn an_unknown_builtin_is_an_error_and_a_known_one_is_not_looked_for() {
    let s = sandbox(&["[step.a]\ncommand = ['builtin:stop-task']"]);
    s.stoker("check").exits(2).says("50-test.toml:2").says("did you mean \"stop-tasks\"");
    s.configure("[step.a]\ncommand = ['builtin:stop-tasks']");
    assert_lacks(s.stoker("check").exits(0).text(), "not on this machine");
}

#[test]
fn a_hook_adjusts_the_defaults_of_a_json_file_and_never_the_users_keys() {
    let s = sandbox(&[
        &service("a", "read=~/made.json ready", &["settings = ['s']"]),
        "pre_start = [{ command = ['cp', '~/next.json', '~/adjust.json'] }]
        [settings.s]
        apply = 'restart'
        keys.k = { type = 'int', json = { file = 'made', key = 'k' } }
        [json.made]
        path = '~/made.json'
        base = '~/base.json'
        adjust = '~/adjust.json'
        defaults = { kept = 1, dropped = 1 }",
    ]);
    s.write("base.json", r#"{ "own": 0, "also-own": 0 }"#);
    s.write(
        "next.json",
        r#"{ "kept": 2, "dropped": null, "added": 2, "own": 2, "also-own": null }"#,
    );
    s.run();
    let expected = json!({ "kept": 1, "added": 2, "own": 0, "also-own": 0 });
    assert_eq!(s.wait_report("a", "read", 1), expected);
}
