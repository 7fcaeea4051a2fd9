//! Files that worked at the last good start, and that a power cut has since wiped.

use std::os::unix::fs::MetadataExt;

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

const COPIES: &str = "state/copies.json";
/// What must hold even if the sandbox's own file, which names the state folder, is lost.
const HARMLESS: &str =
    "[supervisor]\ncgroup = 'off'\nreboot_command = ['true']\npoweroff_command = ['true']";
const SAID: &str = "the copy from the last good start";

fn await_copy(s: &Sandbox, part: &str) {
    until("a copy", || s.read(COPIES).contains(part) && s.exists("etc/.state-dir"));
}

/// Its one service that never says it is ready has proved itself at once.
fn quick_device() -> Sandbox {
    let s = device();
    s.write("etc/70-quick.toml", "service.ssh.backoff.reset = '1ms'");
    s
}

/// It has had a good start, with a file of each kind.
fn proven_device() -> Sandbox {
    let s = quick_device();
    s.write("etc/60-env.toml", "service.engine.env_files = ['~/default']");
    s.write("default", "OPTS=--debug");
    s.write("user.toml", "fleet.name = 'north'");
    s.write("base.json", r#"{ "data-root": "/data" }"#);
    s.run();
    await_copy(&s, "north");
    s
}

fn assert_all_is_in_force(s: &Sandbox) {
    let env = env_of(s, "engine");
    assert_eq!([&env["OPTS"], &env["FLEET"]], ["--debug", "north"]);
    assert_eq!(engine_json(s)["data-root"], "/data");
}

#[rstest]
fn a_copy_stands_in_for(
    #[values("etc/00-sandbox.toml", "etc/50-test.toml", "user.toml", "default", "base.json")] name: &str,
    #[values(0, 300)] zeros: usize,
) {
    let s = proven_device();
    s.cut_power();
    s.write("etc/01-harmless.toml", HARMLESS);
    s.write_bytes(name, &vec![0; zeros]);
    // The second boot shows that a start on a copy keeps it.
    for _ in 0..2 {
        s.reboot();
        assert_all_is_in_force(&s);
        assert_has(s.wait_complaint(SAID).to_string(), name);
        until("the good start to be noted", || s.exists("run/whole.json"));
    }
    assert_eq!(s.read(name).len(), zeros);
}

#[rstest]
#[case("etc/60-env.toml", "service.engine.env_fils = []")]
#[case("user.toml", "fleet.name = north")]
#[case("base.json", "{")]
fn a_wrong_edit_still_shuts_the_gate(#[case] name: &str, #[case] text: &str) {
    let s = proven_device();
    s.write(name, text);
    s.reboot();
    s.wait_complaint(name);
    s.ready("ssh");
    assert_eq!(s.count("engine", "start"), 1);
}

#[test]
fn a_file_that_is_emptied_on_purpose_stays_empty() {
    let s = proven_device();
    s.write("user.toml", "");
    s.ok("reload-config");
    until("the copy to go", || !s.read(COPIES).contains("north"));
    s.reboot();
    assert!(env_of(&s, "engine")["FLEET"].is_null());
}

#[test]
fn a_file_that_is_removed_stays_so() {
    let s = proven_device();
    s.remove("user.toml");
    s.reboot();
    assert!(env_of(&s, "engine")["FLEET"].is_null());
}

#[test]
fn what_never_worked_is_not_kept() {
    let s = proven_device();
    s.write("default", "OPTS=poison");
    s.reboot();
    s.wait_trace("engine", "start", 4);
    s.cut_power();
    s.write_bytes("default", &[0; 11]);
    s.run();
    assert_all_is_in_force(&s);
}

#[test]
fn copies_are_private_and_written_only_when_a_file_has_changed() {
    let s = proven_device();
    let written = || [COPIES, "etc/.state-dir"].map(|name| s.path(name).metadata().unwrap());
    let before = written();
    assert_eq!(before[0].mode() & 0o777, 0o600);
    s.reboot();
    until("the good start to be noted", || s.exists("run/whole.json"));
    until("its helper to end", || s.processes().iter().all(|process| process.name != "helper"));
    assert_eq!(
        written().map(|file| file.modified().unwrap()),
        before.map(|file| file.modified().unwrap())
    );
    s.write("user.toml", "fleet.name = 'south'");
    s.ok("reload-config");
    await_copy(&s, "south");
    s.write("default", "OPTS=--quiet");
    s.ok("restart engine");
    await_copy(&s, "--quiet");
}

#[test]
fn the_copies_of_version_1_are_read() {
    let s = device();
    s.write(COPIES, include_str!("../formats/v1/copies.json"));
    s.write("etc/.state-dir", include_str!("../formats/v1/state-dir.json"));
    s.write("etc/00-sandbox.toml", "");
    s.write("etc/01-harmless.toml", HARMLESS);
    s.write("user.toml", "");
    s.run();
    assert_eq!(env_of(&s, "engine")["FLEET"], "north");
}

#[rstest]
fn copies_on_a_disk_that_comes_late_are_waited_for(#[values(0, 300)] zeros: usize) {
    let s = quick_device();
    s.write("etc/10-wait.toml", "supervisor.wait_for = [{ path = '~/state/copies.json' }]");
    s.write(COPIES, "");
    s.run();
    await_copy(&s, "runtime");
    s.cut_power();
    std::fs::rename(s.path("state"), s.path("unmounted")).unwrap();
    s.write_bytes("etc/50-test.toml", &vec![0; zeros]);
    s.run();
    s.wait_complaint("copies.json");
    s.execute(&["mkdir", "-p", "~/state"]).exits(0);
    std::fs::rename(s.path("unmounted/copies.json"), s.path(COPIES)).unwrap();
    s.wait_complaint(SAID);
    s.ready("engine");
}

#[test]
fn a_service_that_merely_runs_is_proved_by_lasting_until_a_shutdown() {
    let s = start(&[&service("a", "", &[])]);
    s.wait_system("ok");
    s.ok("shutdown");
    assert_has(s.read(COPIES), "service.a");
}
