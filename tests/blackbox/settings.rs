//! `get`, `set` and `unset`.

use rstest::rstest;
use serde_json::json;

use crate::device::*;
use crate::fixtures::*;

#[test]
fn a_change_restarts_each_subscriber_once_in_dependency_order() {
    let s = running_device();
    let ssh = s.ready("ssh");
    s.stoker("set proxy.http=http://proxy:3128 proxy.skip=a,b")
        .exits(0)
        .says("runtime")
        .says("engine");
    assert_eq!(s.order("ready"), ["runtime", "engine", "runtime", "engine"]);
    for name in ["runtime", "engine"] {
        let env = env_of(&s, name);
        assert_eq!([&env["HTTP_PROXY"], &env["http_proxy"]], ["http://proxy:3128"; 2]);
        assert_eq!(env["NO_PROXY"], "a,b");
    }
    assert_undisturbed(&s, "ssh", ssh);
}

#[test]
fn a_reload_section_applies_with_no_new_process() {
    let s = running_device();
    let pid = s.ready("engine");
    s.ok("set engine.debug=true engine.labels=a=1,b=2");
    let read = s.wait_report("engine", "read", 2);
    assert_eq!((&read["debug"], &read["labels"]), (&json!(true), &json!(["a=1", "b=2"])));
    assert_eq!(s.count("engine", "SIGHUP"), 1);
    assert_undisturbed(&s, "engine", pid);
}

#[test]
fn an_unset_key_is_written_out_for_a_reload() {
    let s = running_device();
    s.ok("set engine.debug=true engine.labels=a");
    s.wait_report("engine", "read", 2);
    s.ok("unset engine.debug engine.labels");
    let read = s.wait_report("engine", "read", 3);
    assert_eq!((&read["debug"], &read["labels"]), (&json!(false), &json!([])));
}

#[test]
fn a_restart_stands_in_for_a_reload_in_the_same_change() {
    let s = running_device();
    s.ok("set engine.debug=true proxy.port=1");
    assert_eq!(engine_json(&s)["debug"], true);
    assert_eq!((s.count("engine", "start"), s.count("engine", "SIGHUP")), (2, 0));
}

#[rstest]
#[case::the_same_value("set proxy.port=3128")]
#[case::unset_of_nothing("unset proxy.note")]
#[case::a_dry_run("set --dry-run proxy.port=1 engine.debug=true")]
#[case::a_reboot_section("set fleet.name=north")]
fn nothing_is_disturbed_by(#[case] command: &str) {
    let s = running_device();
    let pids = ["runtime", "engine"].map(|name| (name, s.ready(name)));
    s.ok(command);
    pids.into_iter().for_each(|(name, pid)| assert_undisturbed(&s, name, pid));
    assert_eq!(s.count("engine", "SIGHUP"), 0);
    assert_eq!(s.ok("get proxy.port"), "3128\n");
}

#[test]
fn a_dry_run_says_what_would_happen() {
    let s = running_device();
    s.stoker("set --dry-run proxy.port=1 fleet.name=x")
        .exits(0)
        .says("runtime")
        .says("reboot")
        .says("fleet");
    assert_eq!(s.status()["reboot_required"], json!([]));
    assert!(!s.exists("state/settings.json"));
}

#[rstest]
#[case::int("proxy.port=many", "proxy.port")]
#[case::int_overflow("proxy.port=99999999999999999999", "proxy.port")]
#[case::bool("engine.debug=maybe", "engine.debug")]
#[case::url("proxy.http=proxy:3128", "proxy.http")]
#[case::url_in_a_list("registry.mirrors=https://a,b", "registry.mirrors")]
#[case::key("proxy.htp=http://a", "http")]
#[case::section("proxi.port=1", "proxy")]
#[case::no_value("proxy.port", "KEY=VALUE")]
#[case::no_key("proxy=1", "proxy")]
fn one_invalid_value_changes_nothing(#[case] assignment: &str, #[case] cause: &str) {
    let s = running_device();
    let (pid, before) = (s.ready("engine"), s.ok("get"));
    s.stoker(&format!("set proxy.note=fine {assignment}")).exits(2).says(cause);
    assert_eq!(s.ok("get"), before);
    assert_undisturbed(&s, "engine", pid);
}

#[rstest]
fn a_value_stays_text(
    #[values(
        "$(touch ~/ran); `id` ${PATH} $$ %n {{x}}",
        "\", \"debug\": true, \"x\": \"\\",
        " a=b, é 日本 ",
        "007",
        ""
    )]
    text: &str,
) {
    let s = running_device();
    let text = s.expand(text);
    s.stoker_with(&["set", &format!("proxy.note={text}")]).exits(0);
    s.reboot();
    assert_eq!(env_of(&s, "engine")["NOTE"], text);
    assert_eq!(engine_json(&s), json!({ "live-restore": true, "note": text }));
    assert_eq!(s.ok("get proxy.note"), format!("{text}\n"));
    assert!(!s.exists("ran"));
}

#[test]
fn a_list_item_with_a_comma_is_given_as_json() {
    let s = running_device();
    s.ok(r#"set engine.labels=["a,b","c"]"#);
    assert_eq!(s.wait_report("engine", "read", 2)["labels"], json!(["a,b", "c"]));
}

#[test]
fn set_wins_over_user_data_which_wins_over_the_default() {
    let s = device();
    s.write("user.toml", "[proxy]\nport = 1");
    s.run();
    assert_eq!(env_of(&s, "engine")["PORT"], "1");
    s.ok("set proxy.port=2");
    assert_has(s.ok("get"), "proxy.port=2\n");
    s.ok("unset proxy.port");
    assert_eq!(env_of(&s, "engine")["PORT"], "1");
    s.remove("user.toml");
    s.ok("reload-config");
    until("the default", || env_of(&s, "engine")["PORT"] == "3128");
}

#[test]
fn a_setting_wins_over_an_environment_file_and_an_unset_one_does_not() {
    let s = device();
    s.write("etc/60-env.toml", "[service.engine]\nenv_files = ['~/default']");
    s.write("default", "PORT=1\nNOTE=mine\n");
    s.run();
    let env = env_of(&s, "engine");
    assert_eq!([&env["PORT"], &env["NOTE"]], ["3128", "mine"]);
}

#[test]
fn the_json_file_is_built_on_the_users_own() {
    let s = device();
    let base = r#"{ "live-restore": false, "note": "base", "log-opts": { "max-size": "1m" }, "big": 9007199254740993 }"#;
    s.write("base.json", base);
    s.run();
    s.ok("set proxy.note=set");
    let mut expected = s.read_json("base.json");
    expected["note"] = "set".into();
    assert_eq!(engine_json(&s), expected);
    assert_eq!(s.read("base.json"), base);
}

#[test]
fn an_edit_of_the_base_file_reaches_the_next_start() {
    let s = running_device();
    s.write("base.json", r#"{ "mtu": 1400 }"#);
    s.ok("restart engine");
    assert_eq!(engine_json(&s)["mtu"], 1400);
}

#[test]
fn two_changes_at_once_are_not_mixed_up() {
    let s = running_device();
    let sets = ["proxy.port=1", "proxy.note=2"]
        .map(|change| (change, s.background(&format!("set {change}"))));
    let accepted = sets.map(|(change, set)| (change, set.wait() == 0));
    assert!(accepted.iter().any(|(_, accepted)| *accepted));
    s.reboot();
    for (change, accepted) in accepted {
        assert_eq!(s.ok("get").contains(change), accepted, "{change}");
    }
}

#[test]
fn a_change_does_not_start_a_stopped_subscriber() {
    let s = running_device();
    s.ok("stop engine");
    s.ok("set proxy.port=1");
    assert_eq!(s.job("engine")["state"], "stopped");
    s.ok("start engine");
    assert_eq!(env_of(&s, "engine")["PORT"], "1");
}

#[test]
fn a_pending_value_outlasts_other_changes_and_is_in_force_after_the_reboot() {
    let s = running_device();
    s.stoker("set registry.mirrors=https://mirror").exits(0).says("reboot");
    s.ok("set proxy.port=1");
    s.crash_and_respawn();
    kill_and_await(&s, "engine");
    assert_eq!(s.status()["reboot_required"], json!(["registry"]));
    s.stoker("status").says("registry");
    assert!(engine_json(&s)["mirrors"].is_null());
    s.reboot();
    assert_eq!(engine_json(&s)["mirrors"], json!(["https://mirror"]));
    assert_eq!(s.status()["reboot_required"], json!([]));
}

#[test]
fn setting_the_old_value_back_clears_only_its_own_section() {
    let s = running_device();
    s.ok("set registry.mirrors=https://mirror fleet.name=north");
    assert_eq!(s.status()["reboot_required"], json!(["fleet", "registry"]));
    s.ok("unset registry.mirrors");
    assert_eq!(s.status()["reboot_required"], json!(["fleet"]));
}

#[test]
fn an_older_image_keeps_values_that_it_does_not_know() {
    let s = device();
    let newer = "[settings.fleet]\nkeys.zone = { type = 'string', env = 'ZONE' }";
    s.write("etc/60-newer.toml", newer);
    s.run();
    s.ok("set fleet.zone=west");
    s.remove("etc/60-newer.toml");
    s.reboot();
    assert!(env_of(&s, "engine")["ZONE"].is_null());
    s.ok("set fleet.name=north");
    s.write("etc/60-newer.toml", newer);
    s.reboot();
    assert_eq!(env_of(&s, "engine")["ZONE"], "west");
}
