//! A group of settings is kept only if its `verify` command agrees.

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

fn verified(group: &str, actions: &str, keys: &str) -> Sandbox {
    let s = device();
    let command = engine(&format!("as=verify dump {actions} exit=0"));
    s.write("etc/60-verify.toml", &format!("[settings.{group}]\nverify = {command}\n{keys}"));
    s.run();
    s.ready("engine");
    s
}

#[track_caller]
fn assert_note(s: &Sandbox, note: &str) {
    until("the old value", || env_of(s, "engine")["NOTE"] == note);
    assert_eq!(s.ok("get proxy.note").trim(), note);
}

#[test]
fn it_runs_with_the_new_values_once_they_are_applied() {
    let s = verified("proxy", "await=go", "");
    let set = s.background("set proxy.note=new");
    let env = s.dump("verify", 1)["env"].take();
    assert_eq!([&env["NOTE"], &env["PORT"]], ["new", "3128"]);
    assert_eq!(env_of(&s, "engine")["NOTE"], "new");
    assert_eq!(set.exit_code(), None);
    s.touch("go");
    assert_eq!(set.wait(), 0);
    s.ok("set engine.debug=true");
    s.reboot();
    assert_note(&s, "new");
    assert_eq!(s.count("verify", "start"), 1);
}

#[test]
fn a_failure_rolls_the_whole_change_back() {
    let s = verified("proxy", "reject=dead", "");
    s.ok("set proxy.note=good");
    s.stoker("set proxy.note=dead engine.debug=true").exits(1).says("cannot work with dead");
    assert_note(&s, "good");
    assert!(engine_json(&s)["debug"].is_null());
    s.reboot();
    assert_note(&s, "good");
}

#[test]
fn one_that_hangs_has_failed() {
    let s = verified("proxy", "await=never", "verify_timeout = '300ms'");
    s.stoker("set proxy.port=1").exits(1).says("no answer in 300ms");
    s.pids("verify", "start").into_iter().for_each(|pid| s.wait_gone(pid));
    assert_eq!(env_of(&s, "engine")["PORT"], "3128");
}

#[rstest]
#[case::stoker_dies(Sandbox::crash_and_respawn)]
#[case::the_power_goes(Sandbox::reboot)]
fn it_has_its_say_though(#[case] fault: fn(&Sandbox)) {
    let s = verified("proxy", "await=go reject=dead", "");
    s.touch("go");
    s.ok("set proxy.note=good");
    s.remove("go");
    s.background("set proxy.note=dead");
    s.wait_trace("verify", "await go", 2);
    fault(&s);
    s.touch("go");
    s.wait_complaint("old values");
    assert_note(&s, "good");
}

#[test]
fn values_that_wait_for_a_reboot_are_verified_after_it() {
    let s = verified("fleet", "reject=dead", "");
    s.ok("set fleet.name=dead");
    assert_eq!(s.count("verify", "start"), 0);
    s.reboot();
    s.wait_complaint("old values");
    until("the old value", || env_of(&s, "engine")["FLEET"].is_null());
}

#[test]
fn a_group_with_no_subscriber_is_verified_too() {
    let s = start(&[
        "[settings.net]\napply = 'restart'\nverify = ['false']",
        "keys.dns = { type = 'string', env = 'DNS' }",
    ]);
    s.stoker("set net.dns=x").exits(1).says("settings.net.verify");
}

#[test]
fn a_secret_that_it_prints_is_masked() {
    let s = verified("proxy", "reject=hunter2", "");
    let output =
        s.stoker("set proxy.http=http://me:hunter2@proxy:1").exits(1).says("cannot work with");
    assert_lacks(output.text() + &s.ok("events") + &s.stoker("status").text(), "hunter2");
}

#[test]
fn a_failure_counts_although_the_client_has_gone_and_an_earlier_section_too() {
    let s = verified("proxy", "await=go exit=1", "");
    s.write("etc/10-first.toml", "settings = { a.apply = 'reload', b.apply = 'reload' }");
    s.ok("reload-config");
    let set = s.background("set proxy.note=new");
    s.wait_trace("verify", "start", 1);
    signal(set.pid, SIGKILL);
    set.wait();
    s.remove("etc/10-first.toml");
    s.ok("reload-config");
    s.touch("go");
    s.wait_complaint("verify failed");
    assert_eq!(s.ok("get proxy.note").trim(), "");
}

#[test]
fn a_set_that_waits_shows_no_secret_in_proc() {
    skip_if!(programs::is_emulated(), "the command line is the emulator's");
    let s = verified("proxy", "await=go", "");
    let set = s.background("set proxy.http=http://user:hunter2@proxy");
    s.wait_trace("verify", "start", 1);
    let line = std::fs::read_to_string(format!("/proc/{}/cmdline", set.pid)).unwrap();
    assert_eq!(line.trim_end_matches('\0'), "stoker set");
}

#[rstest]
fn a_set_waits_through_a_restart_of_the_supervisor(#[values(0, 1)] exit: i32) {
    let s = verified("proxy", &format!("await=go exit={exit}"), "");
    let set = s.background("set proxy.note=new");
    s.wait_trace("verify", "start", 1);
    s.crash_and_respawn();
    until("the second request", || s.events(None, "request").len() == 2);
    s.touch("go");
    assert_eq!(set.wait(), exit, "{}", set.output());
}

#[test]
fn a_set_that_misses_its_own_rollback_fails_and_is_not_made_again() {
    let s = verified("proxy", "await=go reject=dead", "");
    let set = s.background("set proxy.note=dead");
    s.wait_trace("verify", "await go", 1);
    signal(set.pid, SIGSTOP);
    s.crash_and_respawn();
    s.touch("go");
    s.wait_complaint("old values");
    let pid = s.ready("engine");
    signal(set.pid, SIGCONT);
    assert_eq!(set.wait(), 1);
    assert_has(set.output(), "the values are not kept");
    assert_undisturbed(&s, "engine", pid);
}

#[test]
fn a_set_that_was_away_does_not_undo_a_later_one() {
    let s = verified("proxy", "await=go", "");
    let set = s.background("set proxy.note=first");
    s.wait_trace("verify", "await go", 1);
    signal(set.pid, SIGSTOP);
    s.crash_and_respawn();
    s.touch("go");
    s.ok("set proxy.note=second");
    signal(set.pid, SIGCONT);
    assert_eq!(set.wait(), 1);
    assert_note(&s, "second");
}

#[test]
fn a_set_leaves_a_masked_service_running_and_says_so() {
    let s = verified("proxy", "", "");
    let pid = s.ready("engine");
    s.ok("mask engine");
    assert_eq!(
        s.stoker("set proxy.note=new --json").exits(0).json()["restarted"],
        serde_json::json!(["runtime"])
    );
    assert_undisturbed(&s, "engine", pid);
    s.wait_reason("engine", "masked, so it is not restarted");
}

#[test]
fn a_value_that_a_masked_service_has_not_met_stays_on_trial() {
    let script = shell("[ \"$V\" != bad ] || exit 1; exec sleep 1000");
    let s = start(&[
        &format!("[service.a]\ncommand = {script}\nsettings = ['f']\n{QUICK}"),
        "[settings.f]\napply = 'restart'\nkeys.v = { type = 'string', env = 'V' }",
    ]);
    s.wait_state("a", "ready");
    s.ok("mask a");
    assert_has(s.ok("set f.v=bad"), "on trial until a has started");
    s.ok("unmask a");
    s.wait_status("the rollback", |status| status["settings_rolled_back"] == true);
}

#[test]
fn a_reload_says_that_a_masked_service_runs_as_it_was() {
    let s = start(&[&plain()]);
    s.ready("a");
    s.ok("mask a");
    s.write("etc/60-env.toml", "service.a.env.NEW = 'value'");
    assert_has(s.ok("reload-config"), "still running as it was: a, since it is masked");
}
