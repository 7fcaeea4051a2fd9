//! Changes of the configuration that are easy to miss, and what they leave behind.

use std::io::Write;

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

#[rstest]
#[case::at_once(|_: &Sandbox| ())]
#[case::after_stoker_has_died(Sandbox::crash_and_respawn)]
fn what_a_removed_service_has_left_can_go_on_writing(#[case] meanwhile: fn(&Sandbox)) {
    let script = shell("setsid ~/engine as=shim await=go flood=3000000 exit=0 & exec ~/engine");
    let s = start(&[&format!("[service.old]\ncommand = {script}")]);
    s.wait_trace("shim", "await go", 1);
    s.configure(&plain());
    s.ok("reload-config");
    s.wait_job("old", "to be forgotten", |job| job.is_null());
    meanwhile(&s);
    s.touch("go");
    s.wait_trace("shim", "exit 0", 1);
}

#[test]
fn a_new_variable_for_a_setting_restarts_its_subscribers() {
    let s = running_device();
    s.write("etc/60-port.toml", "settings.proxy.keys.port.env = 'PROXY_PORT'");
    s.stoker("reload-config").exits(0).says("runtime");
    until("the new variable", || env_of(&s, "engine")["PROXY_PORT"] == "3128");
}

#[test]
fn a_new_key_for_a_setting_has_its_subscribers_reload() {
    let s = running_device();
    s.ok("set engine.debug=true");
    s.write("etc/60-debug.toml", "settings.engine.keys.debug.json.key = 'verbose'");
    s.ok("reload-config");
    until("the new key", || engine_json(&s)["verbose"] == true);
}

#[test]
fn each_of_two_reloads_that_overlap_hears_of_the_files_as_they_were_when_it_asked() {
    let s = start(&[&plain()]);
    s.ready("a");
    for round in 0..8 {
        s.configure(&(plain() + &service(&format!("first{round}"), "", &[])));
        let first = s.background("reload-config");
        s.configure(&(plain() + &service(&format!("second{round}"), "", &[])));
        s.ok("reload-config");
        assert!(s.job(&format!("second{round}")).is_object());
        assert_eq!(first.wait(), 0);
    }
}

#[test]
fn a_reload_does_not_come_into_force_after_its_client_was_told_that_it_failed() {
    let s = start(&[&plain()]);
    s.ready("a");
    // The journal of a new step is read last, and this one is slow to read.
    s.execute(&["sh", "-ec", "mkdir -p state/steps; mkfifo state/steps/m.json"]).exits(0);
    s.configure(&[plain(), service("b", "", &[]), step("m", "", &[])].concat());
    let first = s.background("reload-config");
    let mut journal = std::fs::File::create(s.path("state/steps/m.json")).unwrap();
    s.remove("state/steps/m.json");
    s.configure("not TOML");
    s.stoker("reload-config").exits(2).says("nothing was changed");
    // Its reader may have been dismissed.
    let _ = journal.write_all(br#"{"version":1,"done":1,"started":false}"#);
    drop(journal);
    let code = first.wait();
    s.ok("wait");
    let_pass(&s, "a", "ready", 500);
    assert_eq!(s.job("b").is_object(), code == 0, "{}", first.output());
}

#[rstest]
fn a_failed_reload_is_known_to_the_next_supervisor(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", "ready", &["reload = ['false']"])]);
    s.ready("a");
    s.stoker("reload a").exits(1);
    succeed(&s);
    assert_has(s.job("a")["reload_failure"].to_string(), "code 1");
}

#[test]
fn an_absent_data_partition_is_named_as_the_cause() {
    let s = sandbox(&[&plain()]);
    s.write(
        "etc/60-data.toml",
        "[supervisor]\nstate_dir = '~/data/state'\nuser_data = '~/data/user.toml'
        wait_for = [{ mount = '~/data' }]",
    );
    s.run();
    let job = s.wait_reason("a", &s.expand("~/data"));
    assert_lacks(job["reason"].to_string(), "valid configuration");
}
