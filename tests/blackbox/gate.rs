//! Nothing but rescue jobs starts on a bad configuration.

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

#[rstest]
#[case::garbage_configuration("etc/60-bad.toml", "\n%%% \x01", "60-bad.toml:2")]
#[case::an_unknown_key("etc/60-bad.toml", "[service.runtime]\nneds = []", "60-bad.toml:2")]
#[case::an_unknown_supervisor_key(
    "etc/60-bad.toml",
    "[supervisor]\nstat_dir = '/'",
    "60-bad.toml:2"
)]
#[case::a_cycle("etc/60-bad.toml", "[service.runtime]\nneeds = ['engine']", "cycle")]
#[case::garbage_user_data("user.toml", "<html>", "user.toml:1")]
#[case::user_data_of_zeros("user.toml", "\0\0\0\0\0\0\0\0", "user.toml")]
#[case::an_unknown_setting("user.toml", "[fleet]\nnmae = 'north'", "user.toml:2")]
#[case::an_unknown_section("user.toml", "[feet]\nname = 'north'", "user.toml:1")]
#[case::a_setting_with_no_section("user.toml", "name = 'north'", "user.toml:1")]
#[case::a_wrong_value("user.toml", "[proxy]\nport = 'many'", "user.toml:2")]
#[case::a_command_in_user_data(
    "user.toml",
    "[service.x]\ncommand = ['~/engine']\nrescue = true",
    "user.toml:1"
)]
#[case::a_garbage_base_file("base.json", "{\n\"debug\": true,,", "base.json:2")]
fn only_rescue_jobs_start_until_it_is_mended(
    #[case] file: &str,
    #[case] text: &str,
    #[case] place: &str,
) {
    let s = device();
    s.write("etc/40-step.toml", &step("m", "", &[]));
    s.write(file, text);
    s.run();
    let ssh = s.ready("ssh");
    let status = s.wait_complaint(place);
    assert_eq!((&status["state"], &status["configured"]), (&"degraded".into(), &false.into()));
    s.supervisor().wait_output(place);
    s.stoker("reload-config").exits(2).says(place);
    assert_eq!(s.order("start"), ["ssh"]);

    s.remove(file);
    s.ok("reload-config");
    assert_eq!(s.wait_system("ok")["configured"], true);
    s.ready("engine");
    assert_undisturbed(&s, "ssh", ssh);
}

fn gated() -> Sandbox {
    let s = device();
    s.write("user.toml", "[fleet]\nnmae = 'north'");
    s.run();
    s.wait_complaint("user.toml:2");
    s
}

#[test]
fn check_agrees_with_the_gate() {
    gated().stoker("check").exits(2).says("user.toml:2").says("\"name\"");
}

#[rstest]
#[case("start runtime --no-wait", 1)]
#[case("restart runtime --no-wait", 1)]
#[case("set proxy.port=1", 0)]
fn no_command_gets_a_job_past_the_gate(#[case] command: &str, #[case] status: i32) {
    let s = gated();
    s.stoker(command).exits(status);
    kill_and_await(&s, "ssh");
    assert_eq!(s.count("runtime", "start"), 0);
}

#[test]
fn a_respawn_does_not_open_the_gate() {
    let s = gated();
    let ssh = s.ready("ssh");
    s.crash_and_respawn();
    s.wait_reason_code("runtime", "gate");
    s.wait_complaint("user.toml:2");
    assert_undisturbed(&s, "ssh", ssh);
}

#[test]
fn the_values_that_open_the_gate_need_no_reboot() {
    let s = gated();
    s.write("user.toml", "[fleet]\nname = 'north'");
    signal(s.supervisor().pid, SIGHUP);
    assert_eq!(env_of(&s, "engine")["FLEET"], "north");
    assert_eq!(s.status()["reboot_required"], serde_json::json!([]));
}

#[test]
fn once_open_the_gate_stays_open() {
    let s = running_device();
    s.write("user.toml", "garbage");
    s.stoker("reload-config").exits(2);
    s.crash_and_respawn();
    kill_and_await(&s, "engine");
    assert_eq!(s.status()["configured"], true);
}

#[test]
fn a_rescue_job_may_need_a_rescue_step() {
    let s = sandbox(&[
        &step("keys", "", &["rescue = true"]),
        &service("ssh", "", &["rescue = true", "needs = ['keys']"]),
    ]);
    s.write("etc/60-bad.toml", "garbage");
    s.run();
    s.ready("ssh");
    assert_eq!(s.order("start"), ["keys", "ssh"]);
}

#[test]
fn user_data_that_cannot_be_read_is_not_taken_for_absent() {
    let s = device();
    s.touch("user.toml/it-is-a-folder");
    s.run();
    assert_eq!(s.wait_complaint("user.toml")["configured"], false);
}

#[rstest]
fn an_empty_file_is_fine(#[values("user.toml", "base.json", "etc/60-empty.toml")] file: &str) {
    let s = device();
    s.touch(file);
    s.run();
    s.ready("engine");
}

#[test]
fn user_data_is_unknown_until_its_partition_is_there() {
    let s = device();
    s.write("etc/60-wait.toml", "[supervisor]\nwait_for = [{ path = '~/mounted' }]");
    s.run();
    s.wait_age("runtime", "waiting", 300);
    s.stoker("status").exits(3).says("mounted");
    s.write("user.toml", "[fleet]\nname = 'north'");
    s.touch("mounted");
    assert_eq!(env_of(&s, "engine")["FLEET"], "north");
    assert_eq!(s.count("engine", "start"), 1);
}

#[test]
fn the_state_folder_of_a_mended_file_is_waited_for_and_read() {
    let table = "[supervisor]\nstate_dir = '~/data'\nwait_for = [{ path = '~/data' }]";
    let s = device();
    s.write("etc/60-data.toml", table);
    s.touch("data/mounted");
    s.run();
    s.ok("set fleet.name=north");
    s.cut_power();
    std::fs::rename(s.path("data"), s.path("partition")).unwrap();
    s.write("etc/60-data.toml", "garbage");
    s.run();
    s.ready("ssh");
    s.write("etc/60-data.toml", table);
    s.ok("reload-config");
    assert_eq!(s.status()["configured"], false);
    std::fs::rename(s.path("partition"), s.path("data")).unwrap();
    assert_eq!(env_of(&s, "engine")["FLEET"], "north");
}
