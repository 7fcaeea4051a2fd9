//! New settings stand trial, and are kept or rolled back.

use rstest::rstest;
use serde_json::json;

use crate::device::*;
use crate::fixtures::*;

#[test]
fn a_change_that_breaks_a_subscriber_is_rolled_back() {
    let s = running_device();
    s.ok("set proxy.note=good");
    s.stoker("set proxy.note=poison proxy.port=1 fleet.name=north")
        .exits(1)
        .says("engine: cannot work with poison");
    s.ok("wait");
    for name in ["runtime", "engine"] {
        until("the old values", || env_of(&s, name)["NOTE"] == "good");
    }
    assert_eq!(s.status()["reboot_required"], json!([]));
    s.reboot();
    assert_eq!(env_of(&s, "engine")["PORT"], "3128");
}

#[test]
fn a_slow_start_is_not_rolled_back() {
    let s = device_with("await=go");
    s.write("etc/60-slow.toml", "[service.engine]\nslow_after = '50ms'");
    s.touch("go");
    s.run();
    s.ready("engine");
    s.remove("go");
    let set = s.background("set proxy.port=1");
    s.wait_age("engine", "starting", 400);
    assert_eq!(set.exit_code(), None);
    s.touch("go");
    assert_eq!(set.wait(), 0);
    assert_eq!(env_of(&s, "engine")["PORT"], "1");
}

#[rstest]
#[case::stoker_dies(Sandbox::crash_and_respawn)]
#[case::the_power_goes(Sandbox::reboot)]
fn a_change_is_all_or_nothing_when(
    #[case] fault: fn(&Sandbox),
    #[values(false, true)] flushed: bool,
) {
    let mut s = device_with("linger=go");
    s.launch.kernel = Kernel::Faulty;
    s.run();
    s.ready("engine");
    if !flushed {
        s.touch(STALL_FLUSHES);
    }
    let set = s.background("set proxy.port=1 proxy.note=new");
    until("mid-change", || !s.read(STALL_FLUSHES).is_empty() || s.count("engine", "SIGTERM") > 0);
    fault(&s);
    s.touch(STALL_FLUSHES);
    s.remove(STALL_FLUSHES);
    s.touch("go");
    // A client that lives on asks the next supervisor again.
    s.wait_gone(set.pid);
    until("one set of values everywhere", || {
        let seen = ["runtime", "engine"]
            .map(|name| env_of(&s, name))
            .map(|env| json!([env["PORT"], env["NOTE"]]));
        let stored = if s.ok("get proxy.port") == "1\n" {
            json!(["1", "new"])
        } else {
            json!(["3128", null])
        };
        seen == [stored.clone(), stored]
    });
    let stored = s.ok("get");
    s.reboot();
    assert_eq!(s.ok("get"), stored);
}

#[test]
fn a_bad_change_is_rolled_back_though_its_client_and_stoker_die() {
    let s = device_with("linger=go");
    s.run();
    s.ready("engine");
    let set = s.background("set proxy.note=poison fleet.name=north");
    s.wait_trace("engine", "SIGTERM", 1);
    signal(set.pid, SIGKILL);
    s.crash_and_respawn();
    s.touch("go");
    s.wait_trace("engine", "exit 1", 1);
    assert!(env_of(&s, "engine")["NOTE"].is_null());
    assert_eq!(s.status()["reboot_required"], json!([]));
}

#[test]
fn a_rollback_brings_back_a_pending_value() {
    let s = running_device();
    s.write("user.toml", "[fleet]\nname = 'south'");
    s.reboot();
    s.ready("engine");
    s.ok("set fleet.name=north");
    s.stoker("set fleet.name=south proxy.note=poison").exits(1);
    assert_eq!(s.ok("get fleet.name"), "north\n");
    assert_eq!(env_of(&s, "engine")["FLEET"], "south");
}

#[test]
fn a_pending_value_that_breaks_the_next_boot_is_rolled_back() {
    let s = running_device();
    s.ok("set fleet.name=poison");
    s.reboot();
    assert!(env_of(&s, "engine")["FLEET"].is_null());
    s.wait_complaint("old values");
}

#[test]
fn a_later_change_does_not_acquit_a_value_that_is_failing_its_trial() {
    let s = running_device();
    s.ok("set fleet.name=poison");
    s.write("etc/60-slow.toml", &format!("[service.engine]\n{NO_RETRY}"));
    s.reboot();
    s.wait_state("engine", "backoff");
    s.background("set registry.mirrors=https://mirror");
    until("the change", || !s.events(None, "settings").is_empty());
    s.remove("etc/60-slow.toml");
    s.ok("reload-config");
    assert!(env_of(&s, "engine")["FLEET"].is_null());
}

#[test]
fn a_rollback_at_boot_holds_if_stoker_dies_as_it_is_stored() {
    let mut s = running_device();
    s.ok("set fleet.name=poison");
    s.cut_power();
    s.launch.kernel = Kernel::Faulty;
    s.touch(STALL_FLUSHES);
    s.run();
    until("the old values", || s.read("state/settings.json.new").ends_with('\n'));
    s.end_stoker(SIGKILL);
    // The helper's next call.
    std::fs::rename(s.path("state/settings.json.new"), s.path("state/settings.json")).unwrap();
    s.remove(STALL_FLUSHES);
    s.run();
    assert!(env_of(&s, "engine")["FLEET"].is_null());
}

/// A device whose engine waits for a step, and that for the file `go`.
fn migrating() -> Sandbox {
    let s = device();
    s.write("etc/60-step.toml", &step("migrate", "await=go", &["needed_by = ['engine']"]));
    s.run();
    s.ready("runtime");
    s
}

#[track_caller]
fn assert_withdrawn(s: &Sandbox) {
    s.wait_complaint("old values");
    assert!(env_of(s, "engine")["NOTE"].is_null());
    assert_lacks(s.ok("get"), "poison");
}

#[rstest]
#[case::at_once(|_: &Sandbox| ())]
#[case::after_stoker_has_died(Sandbox::crash_and_respawn)]
#[case::after_a_power_cut(Sandbox::reboot)]
fn a_subscriber_that_was_waiting_to_start_gets_its_say(#[case] meanwhile: fn(&Sandbox)) {
    let s = migrating();
    s.stoker("set proxy.note=poison").exits(0).says("on trial until engine has started");
    meanwhile(&s);
    s.touch("go");
    assert_withdrawn(&s);
}

#[test]
fn a_subscriber_that_was_stopped_gets_its_say() {
    let s = running_device();
    s.ok("stop engine");
    s.stoker("set proxy.note=poison").exits(0).says("on trial until engine has started");
    s.ok("start engine --no-wait");
    assert_withdrawn(&s);
}

#[test]
fn a_subscriber_that_is_stopped_for_ever_is_left_out() {
    let s = running_device();
    s.ok("stop engine --for forever");
    assert_lacks(s.ok("set proxy.note=kept"), "on trial");
    assert!(s.read_json("state/settings.json")["previous"].is_null());
}

#[test]
fn values_that_a_late_subscriber_takes_are_kept_for_good() {
    let s = migrating();
    s.ok("set proxy.port=1");
    s.touch("go");
    until("the end of the trial", || s.read_json("state/settings.json")["previous"].is_null());
    s.stoker("set proxy.note=poison").exits(1);
    assert_eq!(env_of(&s, "engine")["PORT"], "1");
}

#[test]
fn a_change_does_not_wait_for_a_step_though_an_earlier_one_is_on_trial() {
    let s = migrating();
    s.ok("set fleet.name=north");
    s.reboot();
    s.ok("set proxy.port=1");
    s.ok("set proxy.note=two");
    s.touch("go");
    let env = env_of(&s, "engine");
    assert_eq!([&env["FLEET"], &env["PORT"], &env["NOTE"]], ["north", "1", "two"]);
}

/// A service whose check fails while its `NOTE` is "sick".
fn checked_device(keys: &str, actions: &str) -> Sandbox {
    let check = shell("! grep -q sick ~/run/daemon.json");
    let health = format!("health = [{{ command = {check}, interval = '1h' }}]");
    let a = service("a", &format!("dump {actions}"), &["settings = ['proxy']", &health, keys]);
    let s = sandbox(&[&a, "[settings.proxy]\ndeadline = '1s'"]);
    s.write("etc/20-schema.toml", SCHEMA);
    s.run();
    s.ready("a");
    s
}

#[rstest]
fn a_change_that_fails_a_health_check_is_rolled_back(#[values("", "ready = 'health'")] keys: &str) {
    let s = checked_device(keys, "");
    s.stoker("set proxy.note=sick").exits(1).says("health check").says("the old values are back");
    assert_eq!(s.job("a")["state"], "ready");
    assert!(s.reports("a", "dump").pop().unwrap()["env"]["NOTE"].is_null());
}

#[test]
fn a_change_is_rolled_back_whose_subscriber_is_not_tried_again() {
    let s = device_with("");
    s.write("etc/60-once.toml", "[service.engine]\nrestart = 'never'");
    s.run();
    s.ready("engine");
    s.stoker("set proxy.note=poison").exits(1).says("cannot work with poison");
    s.ready("engine");
    assert!(env_of(&s, "engine")["NOTE"].is_null());
}

#[test]
fn a_reload_that_takes_effect_late_is_judged_by_a_later_check() {
    let reads = "sleep 0.3; cp ~/run/daemon.json ~/live";
    let command = shell(&format!("trap '{reads}' HUP; {reads}; while sleep 0.05; do :; done"));
    let check = shell("! grep -q sick ~/live");
    let s = sandbox(&[&format!(
        "[service.a]\ncommand = {command}\nreload = 'SIGHUP'\nsettings = ['late']
health = [{{ command = {check}, interval = '1h' }}]
[json.daemon]\npath = '~/run/daemon.json'
[settings.late]\napply = 'reload'\ndeadline = '1s'
keys.note = {{ type = 'string', json = {{ file = 'daemon', key = 'note' }} }}"
    )]);
    s.run();
    until("the first reading", || s.exists("live"));
    s.ok("set late.note=fine");
    s.stoker("set late.note=sick").exits(1).says("health check");
    assert_eq!(s.ok("get late.note"), "fine\n");
}

#[test]
fn a_pending_value_that_keeps_a_step_failing_is_rolled_back() {
    let command = shell("printenv NAME | grep -q good");
    let s = sandbox(&[
        &format!("[step.net]\ncommand = {command}\nrun = 'boot'\nsettings = ['net']\n{QUICK}"),
        &service("a", "ready", &["needs = ['net']"]),
        "[settings.net]\napply = 'reboot'\ndeadline = '1s'
keys.name = { type = 'string', env = 'NAME', default = 'good' }",
    ]);
    s.run();
    s.ready("a");
    s.ok("set net.name=bad");
    s.reboot();
    s.wait_complaint("old values");
    s.ready("a");
    assert_eq!(s.ok("get net.name"), "good\n");
}

#[test]
fn a_start_that_makes_progress_is_not_rolled_back_at_the_deadline() {
    let s = checked_device("", "ready");
    s.write("etc/60-slow.toml", &service("a", "repeat=STATUS=# await=go ready", &[]));
    s.touch("go");
    s.ok("reload-config");
    s.ok("wait");
    s.remove("go");
    let set = s.background("set proxy.note=fine");
    s.wait_age("a", "starting", 3000);
    s.touch("go");
    assert_eq!(set.wait(), 0);
}

#[test]
fn the_old_values_are_said_to_be_back_only_when_they_are_in_force() {
    let s = device_with("await=go");
    s.write("etc/60-verify.toml", "[settings.proxy]\nverify = ['sh', '-c', 'rm ~/go; false']");
    s.touch("go");
    s.run();
    s.ready("engine");
    let set = s.background("set proxy.port=1");
    s.wait_trace("engine", "await go", 3);
    assert_lacks(s.ok("events") + &s.stoker("status").text(), "are back");
    s.touch("go");
    assert_eq!(set.wait(), 1);
    s.wait_complaint("the old values are back");
}

#[test]
fn metrics_show_a_rollback_until_the_next_change() {
    let s = running_device();
    s.stoker("set proxy.note=poison").exits(1);
    s.reboot();
    s.ready("engine");
    assert_has(s.ok("metrics"), "\nstoker_settings_rolled_back 1\n");
    s.ok("set proxy.note=good");
    assert_has(s.ok("metrics"), "\nstoker_settings_rolled_back 0\n");
}
