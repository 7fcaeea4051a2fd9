//! The history of exits.

use crate::fixtures::*;

const MISSING: &str = "earlier exits may be missing";

#[test]
fn an_exit_and_its_last_lines_outlast_a_power_cut() {
    let s = start(&[&service("a", "say=database-is-corrupt exit=42", &[NO_RETRY])]);
    until("the history on disk", || s.read("state/history.json").contains("corrupt"));
    s.configure(&plain());
    s.reboot();
    let history = s.stoker("history a").exits(0).says("database-is-corrupt").says("code 42");
    assert_lacks(history.stderr, MISSING);
}

#[test]
fn shutdown_saves_the_latest_exits() {
    let s = start(&[
        &service("a", "await=go exit=41", &[NO_RETRY]),
        &service("b", "exit=42", &[NO_RETRY]),
    ]);
    until("the history on disk", || s.exists("state/history.json"));
    s.touch("go");
    s.wait_state("a", "backoff");
    s.ok("shutdown");
    s.configure(&plain());
    s.reboot();
    s.stoker("history a").exits(0).says("code 41");
}

#[test]
fn a_crash_loop_neither_wears_the_flash_nor_fills_the_ram() {
    let s = start(&[&service(
        "a",
        "flood=2000 exit=1",
        &["backoff = { min = '1ms', max = '1ms' }", "log_size = '16K'"],
    )]);
    let mut versions = std::collections::BTreeSet::new();
    until("many exits", || {
        versions.insert(s.read("state/history.json"));
        s.count("a", "exit 1") > if programs::is_emulated() { 60 } else { 400 }
    });
    assert!(versions.len() <= 4, "{} versions of the history", versions.len());
    assert!(bytes_below(&s, "state") < 256 * 1024);
    assert!(bytes_below(&s, "run") < 512 * 1024);
}

#[test]
fn a_state_folder_that_is_not_there_yet_is_pointed_out() {
    let s = start(&["[supervisor]\nwait_for = [{ path = '~/mounted' }]", &plain()]);
    s.stoker("history").exits(0).says(MISSING).says("/mounted");
    s.touch("mounted");
    s.ok("wait");
    assert_lacks(s.stoker("history").exits(0).text(), MISSING);
}

#[test]
fn a_file_that_cannot_be_used_is_pointed_out_and_left_alone() {
    let s = sandbox(&[&plain()]);
    s.write("state/history.json", "{ garbage");
    s.stoker("history").exits(0).says(MISSING).says("history.json is damaged");
    assert_eq!(s.read("state/history.json"), "{ garbage");
    s.remove("state/history.json");
    // A link to itself cannot be read, even by root.
    std::os::unix::fs::symlink("history.json", s.path("state/history.json")).unwrap();
    s.stoker("history").exits(0).says(MISSING).says("cannot read");
}

#[test]
fn a_broken_file_that_may_name_the_state_folder_is_pointed_out() {
    let s = sandbox(&["garbage"]);
    assert_lacks(s.stoker("history").exits(0).text(), MISSING);
    s.write("etc/00-sandbox.toml", "garbage");
    s.stoker("history").exits(0).says(MISSING).says("00-sandbox.toml");
}
