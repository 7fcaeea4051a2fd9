//! What a job's past may and may not be held against it.

use rstest::rstest;
use serde_json::json;

use crate::device::*;
use crate::fixtures::*;

const RESET: &str = "backoff = { min = '5ms', max = '20ms', reset = '1s' }";

/// The service `a`, which runs `script` with the number of its attempt in `$n`.
fn counting(script: &str, keys: &[&str]) -> String {
    let command = shell(&format!("echo >>~/attempts; n=$(wc -l <~/attempts); {script}"));
    format!("[service.a]\ncommand = {command}\nready = 'notify'\n{}\n", keys.join("\n"))
}

#[test]
fn an_early_crash_does_not_shield_a_later_setting_from_its_rollback() {
    let script = "test $n = 1 && exit 1; exec ~/engine dump reject=poison ready";
    let s = start(&[SCHEMA, &counting(script, &["settings = ['proxy']", RESET])]);
    s.wait_age("a", "ready", 1100);
    s.ok("stop a");
    s.ok("set proxy.note=poison");
    s.ok("start a --no-wait");
    s.wait_complaint("old values");
    assert!(env_of(&s, "a")["NOTE"].is_null());
}

#[test]
fn crashes_before_a_good_run_do_not_count_towards_a_repair() {
    let config = |mode: &str| {
        let keys =
            [&format!("env.MODE = '{mode}'"), "recover = { failures = 3, step = 'm' }", RESET];
        counting("case $n in 1 | 2 | 4) exit 1 ;; esac; exec ~/engine ready", &keys)
            + &step("m", "", &["run = 'on-demand'"])
    };
    let s = start(&[&config("old")]);
    let pid = s.ready("a");
    s.wait_age("a", "ready", 1100);
    s.configure(&config("new"));
    s.ok("reload-config");
    s.ready_after("a", pid);
    assert_eq!((s.job("a")["starts"].take(), s.count("m", "start")), (json!(5), 0));
}

#[test]
fn an_exits_last_lines_are_those_of_its_own_run() {
    let s = start(&[&counting(
        "case $n in 1) echo first; exit 1 ;; 2) exit 2 ;; esac; exec ~/engine ready",
        &[QUICK],
    )]);
    s.ready("a");
    let exits = s.stoker("history a --json").json();
    assert_eq!([&exits[0]["lines"], &exits[1]["lines"]], [&json!(["first"]), &json!([])]);
}

#[rstest]
fn a_step_that_takes_a_signal_and_goes_on_to_succeed_is_done(#[values("USR1", "HUP")] name: &str) {
    let s = start(&[&step("m", "await=go", &[])]);
    s.wait_trace("m", "await go", 1);
    s.ok(&format!("kill m --signal {name}"));
    s.wait_trace("m", &format!("SIG{name}"), 1);
    s.touch("go");
    s.wait_state("m", "done");
    assert_eq!(s.count("m", "start"), 1);
}
