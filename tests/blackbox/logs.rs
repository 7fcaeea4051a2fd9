//! `logs` and `events`.

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;

#[test]
fn both_streams_are_kept_in_order_and_stay_off_the_console() {
    let s = start(&[&service("a", "say=one warn=two say=three", &[])]);
    s.wait_log("a", "three\n");
    assert_eq!(s.ok("logs a"), "one\ntwo\nthree\n");
    assert_eq!(s.ok("logs a -n 2"), "two\nthree\n");
    assert_lacks(s.supervisor().output(), "three");
}

#[test]
fn with_no_name_every_job_is_shown_by_name() {
    let s = start(&[&service("alpha", "say=one", &[]), &step("beta", "say=two", &[])]);
    s.wait_log("alpha", "one");
    s.wait_log("beta", "two");
    let all = s.ok("logs");
    for (name, text) in [("alpha", "one"), ("beta", "two")] {
        assert!(all.lines().any(|line| line.contains(name) && line.ends_with(text)), "{all}");
    }
}

#[test]
fn the_last_words_of_a_process_outlast_it() {
    let s =
        start(&["[service.a]\ncommand = ['sh', '-c', 'printf \"no newline\"; exit 1']", NO_RETRY]);
    s.wait_state("a", "backoff");
    assert_has(s.ok("logs a"), "no newline");
}

#[test]
fn bytes_that_are_not_text_do_no_harm() {
    let s = start(&[
        r#"[service.a]
        command = ['sh', '-c', 'printf "a\377\000\033b\nafter\n"; exit 1']"#,
        NO_RETRY,
    ]);
    s.wait_state("a", "backoff");
    assert_has(s.ok("logs a"), "after");
    let lines = s.ok("logs a --json");
    assert_eq!(lines.lines().filter(|line| serde_json::from_str::<Value>(line).is_ok()).count(), 2);
    until("the exit in the history", || s.ok("history a").contains("after"));
}

/// The presets' hooks read the log with `cat log.*`.
#[rstest]
#[case::ninth_and_tenth(5_400)]
#[case::ninety_ninth_and_hundredth(51_500)]
fn the_files_of_a_log_sort_by_name_from_old_to_new(#[case] bytes: usize) {
    let s = start(&[&service("a", &format!("flood={bytes} say=last"), &["log_size = '1K'"])]);
    s.wait_log("a", "last\n");
    let joined = s.execute(&["sh", "-c", "cat run/jobs/a/log.*"]).exits(0).stdout;
    assert!(joined.len() > 512 && joined.ends_with("last\n"), "{joined}");
}

#[test]
fn a_log_is_bounded_and_keeps_the_newest_whole_lines() {
    let s = start(&[&service("a", "say=first flood=5000000 say=last", &["log_size = '64K'"])]);
    let log = s.wait_log("a", "last\n");
    assert_lacks(&log, "first");
    assert!(log.len() >= 16 * 1024);
    assert!(log.lines().all(|line| line.len() == 99 || line == "last"), "{log:.300}");
    assert!(bytes_below(&s, "run/jobs/a") <= 64 * 1024);
    s.ok("wait");
    assert_eq!(bytes_below(&s, "state"), s.read("state/copies.json").len() as u64);
}

#[test]
fn one_endless_line_is_bounded_too() {
    let script = "head -c 3000000 /dev/zero | tr -c x x; echo; exec ~/engine say=last";
    let s = start(&[&format!("[service.a]\ncommand = ['sh', '-c', '{script}']\nlog_size = '64K'")]);
    s.wait_log("a", "last\n");
    assert!(bytes_below(&s, "run/jobs/a") <= 64 * 1024);
}

#[test]
fn follow_goes_on_through_rotation_and_the_death_of_stoker() {
    let s =
        start(&[&service("a", "say=first await=go flood=200000 say=last", &["log_size = '16K'"])]);
    let follow = s.background("logs a -f");
    follow.wait_output("first\n");
    s.crash_and_respawn();
    s.touch("go");
    follow.wait_output("last\n");
    assert_eq!(follow.output().matches("first").count(), 1);
}

#[test]
fn a_reader_that_leaves_early_causes_no_panic() {
    let s = start(&[&service("a", "flood=200000 say=last", &[])]);
    s.wait_log("a", "last");
    let logs = s.stoker_argv(&["logs", "a", "-n", "9999"]).join(" ");
    assert_eq!(s.execute(&["sh", "-c", &format!("{logs} | head -n 1")]).stderr, "");
}

#[test]
fn events_tell_the_story_with_its_reasons() {
    let s = start(&[&service("a", "ready", &["backoff = { reset = '1h' }"])]);
    kill_and_await(&s, "a");
    s.ok("stop a");
    let events: Vec<Value> =
        s.ok("events --json").lines().map(|line| line.parse().unwrap()).collect();
    assert!(
        events
            .iter()
            .all(|event| event["time"].as_f64() > Some(0.0) && event["message"].is_string())
    );
    assert!(events.is_sorted_by_key(|event| event["uptime_ms"].as_u64().unwrap()));
    let mut kinds = events.iter().filter(|event| event["job"] == "a").map(|event| &event["event"]);
    for kind in ["started", "ready", "exited", "backoff", "started", "ready", "stopping", "stopped"]
    {
        assert!(kinds.any(|found| found == kind), "no {kind} in its turn");
    }
    assert_has(s.ok("events"), "SIGKILL");
    assert_has(s.supervisor().output(), "SIGKILL");
}

#[test]
fn events_can_be_followed() {
    let s = start(&[&plain()]);
    let follow = s.background("events -f");
    follow.wait_output("ready");
    kill_and_await(&s, "a");
    follow.wait_output("SIGKILL");
}
