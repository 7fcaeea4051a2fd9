//! Reading the configuration, and `check`.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;

const A: &str = "[service.a]\ncommand = ['true']\n";

/// Each case is line 3 of the file.
#[rstest]
#[case::near_miss("neds = []", &["service.a.neds", "did you mean \"needs\""])]
#[case::wrong_case("Ready = 'notify'", &["service.a.Ready", "\"ready\""])]
#[case::nested_key("backoff = { mni = '1s' }", &["backoff.mni"])]
#[case::wrong_type("needs = 5", &["service.a.needs"])]
#[case::wrong_choice("ready = 'notfy'", &["service.a.ready", "notify"])]
#[case::duration("stop_timeout = 'soon'", &["stop_timeout", "duration"])]
#[case::negative_duration("stop_timeout = -1", &["stop_timeout"])]
#[case::size("log_size = '5 bushels'", &["log_size"])]
#[case::signal("stop = 'SIGFOO'", &["service.a.stop", "signal"])]
#[case::limit_name("limits = { nofiles = 1 }", &["nofiles", "\"nofile\""])]
#[case::soft_above_hard("limits = { nofile = '9:5' }", &["nofile"])]
#[case::oom_range("oom_score_adj = -2000", &["oom_score_adj", "-1000"])]
#[case::mode("listen = [{ path = '/a', mode = '0999' }]", &["mode"])]
#[case::backoff_upside_down("backoff = { min = '1m', max = '1s' }", &["backoff"])]
#[case::unknown_need("needs = ['ghost']", &["service.a.needs", "ghost"])]
#[case::unknown_dependent("needed_by = ['ghost']", &["needed_by", "ghost"])]
#[case::needs_itself("needs = ['a']", &["cycle"])]
#[case::unknown_section("settings = ['ghost']", &["service.a.settings", "ghost"])]
#[case::unknown_repair("recover = { failures = 1, step = 'ghost', max = 1 }", &["ghost"])]
#[case::health_of_two_kinds("health = [{ command = ['true'], watchdog = '1s' }]", &["health"])]
#[case::ready_by_no_check("ready = 'health'", &["health"])]
#[case::nul_in_a_value("env = { A = \"a\\u0000b\" }", &["env.A"])]
#[case::doubled_key("command = ['false']", &["duplicate"])]
#[case::unclosed_string("directory = \"/usr", &[])]
fn an_error_names_the_place_and_the_cause(#[case] line: &str, #[case] parts: &[&str]) {
    let s = sandbox(&[&format!("{A}{line}\n")]);
    let output = s.stoker("check").exits(2).says("50-test.toml:3:");
    parts.iter().for_each(|part| assert_has(&output.stderr, part));
}

#[rstest]
#[case::no_command("[service.a]", "command")]
#[case::empty_command("[service.a]\ncommand = []", "command")]
#[case::command_as_text("[service.a]\ncommand = 'sleep 1'", "service.a.command")]
#[case::unknown_table("[services.a]\ncommand = ['true']", "\"service\"")]
#[case::unknown_preset("preset = 'dokcer'", "\"docker\"")]
#[case::name_with_a_slash("[service.'../a']\ncommand = ['true']", "../a")]
#[case::shared_name("[service.twin]\ncommand = ['true']\n[step.twin]\ncommand = ['true']", "twin")]
#[case::hook_on_a_step("[step.m]\ncommand = ['true']\npre_start = []", "step.m.pre_start")]
#[case::rescue_needs_other(
    "[service.a]\ncommand = ['true']\n[service.r]\ncommand = ['true']\nrescue = true\nneeds = ['a']",
    "rescue"
)]
#[case::unknown_type(
    "[settings.p]\napply = 'reload'\nkeys.k = { type = 'float', env = 'K' }",
    "keys.k.type"
)]
#[case::bad_default(
    "[settings.p]\napply = 'restart'\nkeys.k = { type = 'int', env = 'K', default = 'x' }",
    "default"
)]
#[case::unknown_json_file(
    "[settings.p]\napply = 'reload'\nkeys.k = { type = 'int', json = { file = 'ghost', key = 'k' } }",
    "ghost"
)]
fn refused(#[case] config: &str, #[case] cause: &str) {
    sandbox(&[config]).stoker("check").exits(2).says("50-test.toml:").says(cause);
}

#[test]
fn a_cycle_is_spelled_out() {
    let s = sandbox(&[
        &service("one", "", &["needs = ['two']"]),
        &service("two", "", &["after = ['three']"]),
        &step("three", "", &["needs = ['one']"]),
    ]);
    s.stoker("check").exits(2).says("cycle").says("one").says("two").says("three");
}

#[test]
fn errors_in_several_files_are_all_reported() {
    let s = sandbox(&[A, "neds = []"]);
    s.write("etc/60-b.toml", "[service.b]\ncommand = 5");
    s.stoker("check").exits(2).says("50-test.toml:4:").says("60-b.toml:2:");
}

#[rstest]
#[case::program("[service.a]\ncommand = ['/no/such/ghost']".into())]
#[case::user(format!("{A}user = 'ghost'"))]
#[case::group(format!("{A}group = 'ghost'"))]
#[case::name_in_after(format!("{A}after = ['ghost']"))]
fn only_a_warning_for_an_unknown(#[case] config: String) {
    sandbox(&[&config]).stoker("check").exits(0).says("warning").says("ghost");
}

#[rstest]
fn durations(#[values("'90s'", "'1m 30s'", "90", "0.5", "'never'")] value: &str) {
    sandbox(&[A, &format!("stop_timeout = {value}")]).ok("check");
}

#[test]
fn files_merge_in_name_order_and_only_tables_merge() {
    let s = sandbox(&["[service.a]\ncommand = ['true', 'old']\nenv = { A = 'old', B = 'old' }"]);
    s.write("etc/70-last.toml", "[service.a]\nenv.B = 'last'");
    s.write(
        "etc/60-next.toml",
        "[service.a]\ncommand = ['false']\nenv = { B = 'next', C = 'next' }",
    );
    let merged = &s.stoker("check --json").exits(0).json()["service"]["a"];
    assert_eq!(merged["command"], json!(["false"]));
    assert_eq!(merged["env"], json!({ "A": "old", "B": "last", "C": "next" }));
}

#[test]
fn the_flag_wins_over_the_variable_and_may_name_one_file() {
    let s = sandbox(&["%%% garbage"]);
    s.write("one.conf", A);
    s.ok("--config ~/one.conf check");
    s.ok("check --config ~/one.conf");
}

#[test]
fn a_missing_configuration_is_an_error() {
    sandbox(&[]).stoker("check --config ~/absent").exits(2).says("absent");
}

#[rstest]
fn a_preset_is_built_in_and_valid(#[values("docker", "balena-engine", "containerd")] name: &str) {
    let s = sandbox(&[&format!("preset = '{name}'")]);
    let merged = s.stoker("check --json").exits(0).json();
    assert_eq!(merged["service"][name]["max_stop"], "15m");
    assert_eq!(merged["settings"]["proxy"]["apply"], "restart");
}

#[test]
fn a_configuration_with_no_job_is_valid_and_remarked_on() {
    let s = start(&[]);
    s.stoker("check").exits(0).says("etc: no service or step is defined");
    s.wait_complaint("no service or step is defined");
    s.configure(&plain());
    s.ok("reload-config");
    assert_lacks(s.stoker("check").exits(0).text() + &s.status().to_string(), "no service");
}

#[test]
fn a_file_says_only_what_differs_from_its_preset() {
    let s = sandbox(&["preset = 'docker'\n[service.docker]\nmax_stop = '1m'"]);
    let docker = &s.stoker("check --json").exits(0).json()["service"]["docker"];
    assert_eq!(docker["max_stop"], "1m");
    assert_eq!(docker["needs"], json!(["containerd"]));
}

#[test]
fn check_starts_and_writes_nothing() {
    let s = sandbox(&[&plain(), &step("m", "", &[]), "[json.daemon]\npath = '~/daemon.json'"]);
    let before = s.files("");
    s.ok("check");
    assert_eq!(s.files(""), before);
    assert!(!s.exists("run") && !s.exists("state"));
    assert_eq!(s.read("trace"), "");
}

#[test]
fn with_root_everything_is_looked_for_in_the_image() {
    let s = Sandbox::new("");
    let jobs = "[service.a]\ncommand = ['agent']\nuser = 'agent'\nenv_files = ['/etc/default/agent']\n\
        [service.b]\ncommand = ['/bin/sh']\ngroup = 'root'\n[supervisor]\nuser_data = '/boot/user.toml'";
    s.write("image/usr/share/jobs.toml", jobs);
    s.write("image/etc/passwd", "agent:x:7:7::/:/bin/false\n");
    s.write("image/etc/default/agent", "A=1\n");
    s.touch("image/etc/stoker/.keep");
    s.touch("image/usr/bin/.keep");
    s.install(&programs::stand_in(), "image/usr/share/agent");
    for (target, link) in [("jobs.toml", "etc/stoker/jobs.toml"), ("agent", "usr/bin/agent")] {
        std::os::unix::fs::symlink(format!("/usr/share/{target}"), s.path("image").join(link))
            .unwrap();
    }
    let check = || s.stoker_with(&["check", "--config", "/etc/stoker", "--root", "~/image"]);
    assert_eq!(
        check().exits(0).stderr,
        "warning: service.b: the program /bin/sh is not in the image\n\
        warning: service.b: there is no group \"root\"\n"
    );
    s.write("image/boot/user.toml", "x = 1");
    check().exits(2).says("/boot/user.toml:1:");
}

#[rstest]
#[case("[app.a]\ncompose = '/a'", "app.a: expected an engine to run it")]
#[case("preset = 'docker'\n[app.Web]\ncompose = '/a'", "app.Web: an app's name is small letters")]
#[case("preset = 'docker'\n[app.a]\ncompose = 'a'", "app.a.compose: expected an absolute path")]
#[case("preset = 'docker'\n[app.a]\ncompose = '/a'\nuser = 'b'", "app.a.user: unknown key")]
#[case("preset = 'docker'\n[app.docker]\ncompose = '/a'", "a service has this name too")]
fn a_wrong_app_is_named(#[case] text: &str, #[case] message: &str) {
    let s = Sandbox::new("");
    s.write("app.toml", text);
    s.stoker("check --config ~/app.toml").exits(2).says(message);
}

#[rstest]
#[case(
    "[service.'bridge@']\ncommand = ['true']",
    ":1: service.bridge@: this is one job, and no template"
)]
#[case("[service.a]\ncommand = ['true', '--port=%i']", ":2: service.a.command.1: %i and %I stay")]
#[case(
    "[service.a]\ncommand = ['true']\nwait_for = [{ path = '/dev/ttyUSB*' }]",
    ":3: service.a.wait_for.0.path: /dev/ttyUSB* is taken as it is"
)]
#[case(
    "[service.a]\ncommand = ['true']\nenv_files = ['-/etc/a.d/*.env']",
    "/etc/a.d/*.env is taken as it is"
)]
fn what_only_looks_like_a_template_or_a_pattern_is_named(#[case] job: &str, #[case] text: &str) {
    sandbox(&[job]).stoker("check").exits(0).says("warning: ").says(text);
}

#[test]
fn a_pattern_in_a_script_or_in_exists_gets_no_warning() {
    let job =
        "[step.a]\ncommand = ['sh', '-c', 'date +%I; rm /tmp/a*']\non = [{ exists = '/tmp/a*' }]";
    assert_eq!(sandbox(&[job]).stoker("check").exits(0).stderr, "");
}
