//! `reload-config` on a running system.

use rstest::rstest;
use serde_json::json;

use crate::device::*;
use crate::fixtures::*;

#[test]
fn it_starts_stops_and_restarts_only_what_differs_and_says_which() {
    let s = start(&[&plain(), &service("gone", "", &[]), &service("edited", "dump -- 1", &[])]);
    let [same, gone, edited] = ["a", "gone", "edited"].map(|name| s.ready(name));
    s.configure(
        &[service("fresh", "", &[]), service("edited", "dump -- 2", &[]), plain()].concat(),
    );
    s.stoker("reload-config").exits(0).says("gone").says("edited").says("fresh");
    s.ready("fresh");
    s.ready_after("edited", edited);
    assert_eq!(s.dump("edited", 2)["args"], json!(["2"]));
    s.wait_job("gone", "to be forgotten", serde_json::Value::is_null);
    assert_eq!(s.pids("gone", "exit 0"), [gone]);
    assert_undisturbed(&s, "a", same);
}

#[rstest]
#[case::nothing(plain())]
#[case::comments_and_layout(format!("# A comment\n\n{}", plain().replace(" = ", "=")))]
#[case::keys_that_the_process_does_not_see(plain() + "log_size = '1M'\nstop_timeout = '5s'\n" + QUICK)]
#[case::a_new_dependent(plain() + &service("top", "", &["needs = ['a']"]))]
fn no_restart_for_a_change_of(#[case] config: String) {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.configure(&config);
    s.ok("reload-config");
    s.ok("wait");
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn one_bad_file_keeps_the_good_ones_from_applying() {
    let s = start(&[&plain()]);
    let pid = s.ready("a");
    s.configure(&service("new", "", &[]));
    s.write("etc/60-bad.toml", "[service.new]\nneds = []");
    s.stoker("reload-config").exits(2).says("60-bad.toml:2");
    assert!(s.job("new").is_null());
    assert_undisturbed(&s, "a", pid);
    kill_and_await(&s, "a");
}

#[test]
fn sighup_reloads_and_puts_errors_on_the_console() {
    let s = start(&[&plain()]);
    s.configure("garbage");
    signal(s.supervisor().pid, SIGHUP);
    s.supervisor().wait_output("50-test.toml:1");
    s.configure(&service("new", "", &[]));
    signal(s.supervisor().pid, SIGHUP);
    s.ready("new");
}

#[test]
fn the_new_plan_is_the_one_that_a_respawn_resumes() {
    let s = start(&[]);
    s.configure(&plain());
    s.ok("reload-config");
    let pid = s.ready("a");
    s.crash_and_respawn();
    assert_undisturbed(&s, "a", pid);
}

#[test]
fn a_held_service_stays_held_through_a_change() {
    let s = start(&[&plain()]);
    s.ok("stop a");
    s.configure(&service("a", "dump", &["env = { NEW = '1' }"]));
    s.ok("reload-config");
    assert_eq!(s.job("a")["reason_code"], "held");
    s.ok("start a");
    assert_eq!(s.dump("a", 1)["env"]["NEW"], "1");
}

#[test]
fn a_mended_command_ends_the_backoff() {
    let s = start(&[&service("a", "exit=1", &[NO_RETRY])]);
    s.wait_state("a", "backoff");
    s.configure(&service("a", "", &[NO_RETRY]));
    s.ok("reload-config");
    s.ready("a");
}

#[test]
fn a_service_put_back_while_it_stops_is_not_doubled() {
    let config = service("a", "lock linger=go ready", &[]);
    let s = start(&[&config]);
    let old = s.ready("a");
    s.configure("");
    s.ok("reload-config");
    s.wait_trace("a", "SIGTERM", 1);
    s.configure(&config);
    s.ok("reload-config");
    s.touch("go");
    s.ready_after("a", old);
    assert_eq!(s.count("a", "start"), 2);
}

#[test]
fn a_removed_service_is_still_stopped_if_stoker_dies_meanwhile() {
    let s = start(&[&service("a", "linger=never ready", &["stop_timeout = '700ms'"])]);
    let pid = s.ready("a");
    s.configure("");
    s.ok("reload-config");
    s.crash_and_respawn();
    s.wait_gone(pid);
}

#[test]
fn a_renamed_service_gets_the_socket_of_the_old_name() {
    let config = |name| service(name, "serve ready", &[LISTEN, QUICK]);
    let s = start(&[&config("old")]);
    s.ready("old");
    s.configure(&config("new"));
    s.ok("reload-config");
    let pid = s.ready("new");
    assert_eq!(s.send_ping("api.sock").answered_by(), pid);
}

#[test]
fn new_user_data_applies_as_a_set_would() {
    let s = running_device();
    let old = s.ready("engine");
    s.write("user.toml", "[proxy]\nport = 1\n[fleet]\nname = 'north'");
    s.ok("reload-config");
    s.ready_after("engine", old);
    let env = env_of(&s, "engine");
    assert_eq!(json!([env["PORT"], env["FLEET"]]), json!(["1", null]));
    assert_eq!(s.status()["reboot_required"], json!(["fleet"]));
}

#[test]
fn a_changed_start_hook_replaces_the_one_that_is_running() {
    let config = |actions| service("a", "ready", &[&hook("pre_start", actions)]);
    let s = start(&[&config("await=never")]);
    s.wait_trace("pre_start", "await never", 1);
    s.configure(&config(""));
    s.stoker("reload-config").exits(0).says("restarted: a");
    s.ready("a");
    assert_eq!(s.order("start"), ["pre_start", "pre_start", "a"]);
}

#[test]
fn a_service_that_became_a_step_does_not_hold_back_later_restarts() {
    let top = |actions| service("top", actions, &["needs = ['a']"]);
    let s = start(&[&plain(), &top("ready")]);
    let old = s.ready("top");
    s.configure(&(step("a", "", &[]) + &top("dump ready")));
    s.ok("reload-config");
    s.ready_after("top", old);
}

#[test]
fn a_reload_that_is_held_back_goes_with_its_key() {
    let s = start(&[&service("a", "await=go ready", &["reload = 'SIGHUP'"])]);
    s.wait_trace("a", "await go", 1);
    s.ok("reload a --no-wait");
    s.configure(&service("a", "await=go ready", &[]));
    s.ok("reload-config");
    s.touch("go");
    assert_eq!(s.wait_state("a", "ready")["pending"], false);
}
