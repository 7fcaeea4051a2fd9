//! What is known of the boot before, and the causes in the history.

use std::os::unix::fs::MetadataExt;

use rstest::rstest;
use serde_json::{Value, json};

use crate::device::*;
use crate::fixtures::*;
use crate::times::entries;

fn last_boot(s: &Sandbox) -> Value {
    s.wait_status("the gate", |status| status["configured"] == true)["last_boot"].clone()
}

fn shut_down(s: &Sandbox) {
    s.ok("shutdown");
}

fn reboot(s: &Sandbox) {
    s.ok("reboot --reason update");
    until("the reboot", || s.exists("power"));
}

fn come_back(s: &Sandbox) {
    assert_eq!(s.end_stoker(SIGINT), 0);
    s.run();
    s.ok("wait");
}

#[rstest]
#[case::power_cut(|_: &Sandbox| (), "unclean", None, "uncleanly")]
#[case::shutdown(shut_down, "shutdown", None, "with a shutdown")]
#[case::reboot(reboot, "reboot", Some("update"), "with a reboot: update")]
#[case::power_cut_after_a_new_start(come_back, "unclean", None, "uncleanly")]
fn status_says_how_it_ended(
    #[case] end: fn(&Sandbox),
    #[case] ended: &str,
    #[case] reason: Option<&str>,
    #[case] text: &str,
) {
    let s = start(&[&plain()]);
    assert_eq!(last_boot(&s), json!({ "ended": null, "reason": null }));
    s.ok("wait");
    end(&s);
    s.reboot();
    for _ in 0..2 {
        assert_eq!(last_boot(&s), json!({ "ended": ended, "reason": reason }));
        s.crash_and_respawn();
    }
    s.stoker("status").says(&format!("the last boot ended {text}\n"));
}

#[test]
fn a_shutdown_keeps_last_lines_and_events_for_one_boot() {
    let s = start(&[
        &service("a", "flood=100000 say=last ready", &[]),
        &service("b", "say=other", &[]),
    ]);
    s.ok("wait");
    s.wait_log("b", "other");
    let before = entries(&s, "logs a --json -n 1");
    s.ok("shutdown");
    s.configure(&plain());
    s.cut_power();
    assert_eq!(s.ok("logs b --boot -1"), "other\n");
    s.run();
    s.ok("wait");
    assert_eq!(entries(&s, "logs a --boot -1 --json -n 1")[0]["uptime_ms"], before[0]["uptime_ms"]);
    assert_eq!(s.ok("logs b --boot -1"), "other\n");
    assert_has(s.ok("events a --boot -1 -n 1"), "a: stopped");
    s.stoker("logs c --boot -1").exits(2).says("unknown job");
    let file = s.path("state/last-boot.json").metadata().unwrap();
    assert!(file.len() < 16 << 10 && file.mode() & 0o077 == 0);
    s.reboot();
    assert_eq!(last_boot(&s)["ended"], "unclean");
    s.stoker("logs --boot -1").exits(1).says("nothing was kept");
}

#[test]
fn a_crash_and_the_power_cut_after_it_are_told_together() {
    let s = start(&[&service("a", "say=database-is-corrupt exit=42", &[NO_RETRY])]);
    until("the record on disk", || s.exists("state/boot.json"));
    s.configure(&plain());
    s.reboot();
    s.ok("wait");
    s.stoker("history a").says("code 42\n    database-is-corrupt\n").says("ended uncleanly");
    assert_eq!(s.ok("logs a --boot -1"), "database-is-corrupt\n");
    assert_has(s.ok("events --boot -1"), "code 42");
    s.ok("shutdown");
    assert_eq!(s.ok("history").matches("uncleanly").count(), 1);
}

#[test]
fn what_is_kept_has_no_secret() {
    let s = device_with("say=proxy:${HTTP_PROXY}");
    s.run();
    s.ok("set proxy.http=http://user:hunter2@proxy");
    s.ok("shutdown");
    assert_has(s.read("state/boot.json"), "proxy:********");
    assert_lacks(s.read("state/boot.json"), "hunter2");
}

#[test]
fn a_damaged_record_is_pointed_out_and_stops_nothing() {
    let s = sandbox(&[&plain()]);
    s.write("state/boot.json", "{ garbage");
    s.run();
    s.ok("wait");
    s.stoker("logs --boot -1").exits(1).says("last-boot.json is damaged");
}

#[test]
fn the_history_has_restarts_settings_and_reboots() {
    let s = running_device();
    s.ok("restart engine");
    s.ok("set fleet.name=north");
    s.stoker("set proxy.http=http://poison").exits(1);
    reboot(&s);
    s.reboot();
    let history = s.stoker("history --json").json();
    let mut entries = history.as_array().unwrap().iter();
    let story = [
        ("restart", "restart by "),
        ("settings", "fleet.name"),
        ("settings", "the old values are back"),
        ("boot", "reboot: update"),
    ];
    for (kind, cause) in story {
        assert!(
            entries
                .any(|entry| entry["kind"] == kind
                    && entry["cause"].as_str().unwrap().contains(cause)),
            "no {cause} in {history}"
        );
    }
}

#[test]
fn an_exit_after_kill_says_that_it_was_asked_for() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.ok("kill a --signal SIGKILL");
    s.ready_after("a", pid);
    kill_and_await(&s, "a");
    let history = s.stoker("history a --json").json();
    assert_eq!(history[0]["cause"], "was killed by SIGKILL, after a SIGKILL sent on request");
    assert_eq!(history[1]["cause"], "was killed by SIGKILL");
}

#[rstest]
#[case::fails("exit 7", "1m", "code 7: disk is full")]
#[case::hangs("sleep 999", "3s", "no answer in 3s")]
fn a_failed_check_keeps_what_it_printed(
    #[case] end: &str,
    #[case] timeout: &str,
    #[case] cause: &str,
) {
    let script = format!("test -e ~/sick || exec echo well; seq 50000; echo disk is full; {end}");
    let health = format!(
        "health = [{{ command = ['sh', '-c', '{script}'], interval = '20ms', timeout = '{timeout}', failures = 1, patience = 0 }}]"
    );
    let s = start(&[&service("a", "ready", &[&health, NO_RETRY])]);
    s.wait_age("a", "ready", 200);
    s.touch("sick");
    s.wait_state("a", "backoff");
    s.stoker("history a").says(cause);
    let log = s.wait_log("a", "50000\ndisk is full\n");
    assert!(log.len() < 2000 && !log.contains("well"), "{log}");
}

#[test]
fn a_shutdown_with_a_full_state_folder_is_still_a_shutdown() {
    let s = or_skip!(Sandbox::with_mounts(&plain()));
    s.mount("state", "256k");
    s.run();
    s.ready("a");
    until("the mark of this boot", || s.exists("state/running"));
    s.fill("state");
    s.ok("shutdown");
    s.reboot();
    assert_eq!(last_boot(&s)["ended"], "shutdown");
    until("the mark of this boot", || s.exists("state/running"));
    s.reboot();
    assert_eq!(last_boot(&s)["ended"], "unclean");
}
