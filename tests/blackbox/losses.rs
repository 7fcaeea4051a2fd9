//! A loss keeps the system degraded until it is acknowledged, and changes nothing else.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;
use crate::repairs::{ASIDE, patient, repair, start_damaged};

const LOSES: &str = "loses = 'the index'";

fn after_a_loss(remedy: &str) -> Sandbox {
    let s = start_damaged("bad", &[&patient(&[]), &repair("index", &[remedy, LOSES])]);
    s.ready("a");
    s
}

#[rstest]
#[case::by_a_rename(ASIDE)]
#[case::by_a_command("command = ['rm', '~/db']")]
fn a_loss_outlasts_a_kill_and_a_power_cut_until_it_is_acknowledged(#[case] remedy: &str) {
    let s = after_a_loss(remedy);
    s.crash_and_respawn();
    s.stoker("status").exits(3).says("lost: the index (a, index)").says("stoker acknowledge");
    until("the loss is stored", || !s.files("state/losses").is_empty());
    s.reboot();
    s.ok("wait");
    s.ok("reload-config");
    let status = s.status();
    assert_eq!([&status["state"], &status["losses"][0]["what"]], ["degraded", "the index"]);
    s.ok("acknowledge");
    s.ok("status");
    s.reboot();
    assert_eq!(s.wait_system("ok")["losses"], json!([]));
}

#[test]
fn a_repair_that_names_no_loss_leaves_the_system_ok() {
    let s = start_damaged("bad", &[&patient(&[]), &repair("index", &[ASIDE])]);
    s.wait_event("a", "repair");
    s.wait_system("ok");
    s.ok("acknowledge");
}

#[test]
fn a_loss_fails_no_trial() {
    let boot =
        "[boot]\non_trial = ['true']\nconfirm = ['true']\nreject = ['true']\nsettle = '100ms'";
    let s = start_damaged("bad", &[&patient(&[]), &repair("index", &[ASIDE, LOSES]), boot]);
    let status = s.wait_status("a verdict", |status| status["boot"]["state"] == "confirmed");
    assert_eq!(status["state"], "degraded");
}

#[test]
fn a_loss_that_the_state_folder_does_not_take_is_still_shown() {
    let s = sandbox(&[&patient(&[]), &repair("index", &[ASIDE, LOSES])]);
    s.write("db", "bad");
    s.write("state/losses", "a file in the folder's place");
    s.run();
    s.wait_complaint("the losses cannot be stored");
    s.crash_and_respawn();
    s.stoker("status").exits(3).says("lost: the index");
    s.wait_complaint("the losses cannot be stored");
    s.remove("state/losses");
    s.ok("shutdown");
    s.reboot();
    s.wait_complaint("lost: the index");
}

#[test]
fn a_damaged_record_of_a_loss_is_still_a_loss() {
    let s = after_a_loss(ASIDE);
    s.cut_power();
    std::fs::write(&s.files("state/losses")[0], [0; 100]).unwrap();
    s.run();
    s.wait_complaint("is damaged too");
    s.ok("acknowledge");
    s.wait_system("ok");
}

const SETTING: &str = "[settings.s]\napply = 'restart'\nkeys.k = { type = 'int', env = ['K'] }";

/// The setting was 1 and is 2, and then a power cut takes these files.
fn after_damage_to(names: &[&str], damage: fn(&Sandbox, &str)) -> Sandbox {
    let s = start(&[&plain(), SETTING]);
    s.ok("set s.k=1");
    s.ok("set s.k=2");
    s.cut_power();
    names.iter().for_each(|name| damage(&s, &format!("state/{name}")));
    s.run();
    s.ready("a");
    s
}

#[rstest]
#[case::zeroed(|s: &Sandbox, name: &str| s.write_bytes(name, &[0; 60]))]
#[case::removed(|s: &Sandbox, name: &str| s.remove(name))]
fn settings_that_are_damaged_come_back_from_their_copy(#[case] damage: fn(&Sandbox, &str)) {
    let s = after_damage_to(&["settings.json"], damage);
    assert_eq!(s.stoker("get s.k --json").json()["s.k"]["value"], 2);
    assert_eq!(s.wait_complaint("last good copy is back")["losses"], json!([]));
    assert_eq!(s.read_json("state/settings.json")["values"]["s.k"], 2);
}

#[test]
fn with_the_copy_gone_too_the_generation_before_serves_and_that_is_a_loss() {
    let s = after_damage_to(&["settings.json", "settings.json.copy"], |s, name| s.touch(name));
    assert_eq!(s.stoker("get s.k --json").json()["s.k"]["value"], 1);
    s.reboot();
    s.wait_complaint("lost: the last change of the settings");
}
