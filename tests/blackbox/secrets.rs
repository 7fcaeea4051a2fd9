//! A secret value reaches its subscribers, and nobody else.

use std::os::unix::fs::MetadataExt;

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

const PASSWORD: &str = "hunter2";
const URL: &str = "http://user:hunter2@proxy:3128";

#[track_caller]
fn assert_masked_everywhere(s: &Sandbox) {
    for command in
        ["get", "get proxy.http", "status", "status engine", "events", "history", "check"]
    {
        for format in ["", "--json"] {
            let output = s.stoker(&format!("{command} {format}"));
            assert!(matches!(output.code, Some(0 | 3)), "{command}: {output:?}");
            assert_lacks(output.text(), PASSWORD);
        }
    }
    assert_lacks(s.supervisor().output(), PASSWORD);
}

#[test]
fn a_secret_that_was_set_is_masked() {
    let s = running_device();
    for flag in ["--dry-run", "--dry-run --json", ""] {
        assert_lacks(s.stoker(&format!("set {flag} proxy.http={URL}")).exits(0).text(), PASSWORD);
    }
    assert_eq!(env_of(&s, "engine")["HTTP_PROXY"], URL);
    assert_eq!(s.ok("get proxy.http"), "********\n");
    assert_masked_everywhere(&s);
    assert_lacks(s.stoker("unset proxy.http").exits(0).text(), PASSWORD);
}

#[rstest]
#[case::user_data("user.toml", format!("[proxy]\nhttp = '{URL}'"))]
#[case::a_default("etc/60-default.toml", format!("[settings.proxy]\nkeys.http.default = '{URL}'"))]
fn a_secret_is_masked_when_it_comes_from(#[case] file: &str, #[case] text: String) {
    let s = device();
    s.write(file, &text);
    s.run();
    assert_eq!(env_of(&s, "engine")["HTTP_PROXY"], URL);
    assert_masked_everywhere(&s);
}

#[rstest]
#[case::no_url("proxy.http=user:hunter2@proxy")]
#[case::a_wrong_key("proxy.htp=http://user:hunter2@proxy")]
#[case::no_equals_sign("proxy.http http://user:hunter2@proxy")]
fn a_refusal_does_not_echo(#[case] arguments: &str) {
    let s = running_device();
    assert_lacks(s.stoker(&format!("set {arguments}")).exits(2).text(), PASSWORD);
    assert_lacks(s.ok("events"), PASSWORD);
}

#[rstest]
#[case::no_url("http = 'user:hunter2@proxy'")]
#[case::a_wrong_key("htp = 'http://user:hunter2@proxy'")]
#[case::a_wrong_type("http = ['hunter2']")]
#[case::no_quotes("http = http://user:hunter2@proxy")]
#[case::curly_quotes("http = “http://user:hunter2@proxy”")]
fn an_error_in_user_data_does_not_echo(#[case] line: &str) {
    let s = device();
    s.write("user.toml", &format!("[proxy]\n{line}\n"));
    s.run();
    s.wait_complaint("user.toml:2");
    assert_lacks(s.stoker("reload-config").exits(2).text(), PASSWORD);
    assert_lacks(s.status().to_string() + &s.supervisor().output(), PASSWORD);
    assert_lacks(s.stoker("check --json").exits(2).text(), PASSWORD);
}

#[test]
fn a_secret_in_the_last_lines_of_a_failing_engine_is_masked() {
    let s = running_device();
    let output =
        s.stoker("set proxy.http=http://user:hunter2@poison").exits(1).says("cannot work with");
    assert_lacks(output.text(), PASSWORD);
    s.ok("wait");
    assert_masked_everywhere(&s);
}

#[test]
fn a_secret_that_is_no_longer_set_stays_out_of_the_history() {
    let s = device_with(&format!("say=using:{URL}"));
    s.run();
    s.ok(&format!("set proxy.http={URL}"));
    s.ok("unset proxy.http");
    s.crash_and_respawn();
    kill_and_await(&s, "engine");
    assert_lacks(s.stoker("history engine").says("using:********").text(), PASSWORD);
}

#[test]
fn a_secret_in_a_status_message_is_masked() {
    let s = device_with("notify=STATUS=trying:${HTTP_PROXY} await=never");
    s.write("user.toml", &format!("[proxy]\nhttp = '{URL}'"));
    s.run();
    s.wait_reason("engine", "trying:");
    assert_masked_everywhere(&s);
}

#[test]
fn every_file_with_a_secret_is_for_its_owner_alone() {
    let mut s = device();
    s.launch.prefix = vec!["sh", "-c", "umask 0; exec \"$@\"", "sh"];
    s.write(
        "etc/60-json.toml",
        "[settings.proxy]\nkeys.http.json = { file = 'daemon', key = 'proxy' }",
    );
    s.run();
    s.ok(&format!("set proxy.http={URL}"));
    s.ready("engine");
    let mut holders = [s.files("run"), s.files("state")].concat();
    holders.retain(|file| s.read(&file.to_string_lossy()).contains(PASSWORD));
    assert!(
        holders.contains(&s.path("state/settings.json"))
            && holders.contains(&s.path("run/daemon.json"))
    );
    for (file, metadata) in holders.iter().filter_map(|file| Some((file, file.metadata().ok()?))) {
        assert_eq!(metadata.mode() & 0o077, 0, "{}", file.display());
    }
}

#[rstest]
#[case::rolled_back("http://user:hunter2@poison")]
#[case::unset(URL)]
fn a_former_secret_that_is_still_in_the_log_is_masked(#[case] url: &str) {
    let s = device_with("say=proxy:${HTTP_PROXY}");
    s.run();
    s.ready("engine");
    s.stoker(&format!("set proxy.http={url}"));
    s.ok("unset proxy.http");
    s.crash_and_respawn();
    kill_and_await(&s, "engine");
    assert_has(s.ok("logs engine"), PASSWORD);
    assert_masked_everywhere(&s);
}

/// What the history keeps of a service that prints its secret with `script`, and fails.
fn kept_of(secret: &str, script: &str) -> String {
    let s = sandbox(&[
        "[supervisor]\nuser_data = '~/user.toml'",
        "[settings.a]\napply = 'restart'\nkeys.key = { type = 'string', env = 'KEY', secret = true }",
        &format!("[service.a]\ncommand = ['sh', '~/script']\nsettings = ['a']\n{NO_RETRY}"),
    ]);
    s.write("user.toml", &format!("[a]\nkey = '{secret}'"));
    s.write("script", &format!("{script}\nexit 1"));
    s.run();
    until("the history on disk", || s.exists("state/history.json"));
    s.read_json("state/history.json")["exits"][0]["lines"].to_string()
}

#[test]
fn a_secret_that_is_printed_as_json_is_masked() {
    let script = r#"printf '%s\n' "$KEY" | sed 's/["\\]/\\&/g; s/.*/is &./'"#;
    assert_eq!(kept_of(r#"hun"ter\2"#, script), r#"["is ********."]"#);
}

#[test]
fn the_tail_of_a_long_secret_is_masked() {
    let secret: String = (0..1500).map(|number| format!("{number:04}")).collect();
    assert_eq!(kept_of(&secret, "echo \"$KEY\""), r#"["********"]"#);
}

#[test]
fn a_secret_that_straddles_the_start_of_the_last_lines_is_masked() {
    let kept = kept_of("correct-horse-battery", "printf '%s%2039s\\n' \"$KEY\" end");
    assert!(kept.starts_with("[\"******** ") && kept.ends_with(" end\"]"), "{kept}");
}

#[test]
fn a_mask_is_not_masked_again() {
    assert_eq!(kept_of("*", "echo '<*****>'"), r#"["<********>"]"#);
}

#[test]
fn get_spells_out_control_characters() {
    let s = running_device();
    s.stoker_with(&["set", "fleet.name=a\nb=\x1b[2J"]).exits(0);
    assert_eq!(s.ok("get fleet.name"), "a\\nb=\\u{1b}[2J\n");
    assert_eq!(s.stoker("get --json").json()["fleet.name"]["value"], "a\nb=\x1b[2J");
}

#[test]
fn services_with_different_users_read_one_private_file_and_nobody_else_does() {
    skip_if!(!is_root(), "only root can switch users");
    let keys = |user| format!("user = {user}\nsettings = ['token']\nreload = 'SIGHUP'");
    let s = open_to_all(&format!(
        "json.shared.path = '~/shared.json'\n\
        [settings.token]\napply = 'reload'\n\
        keys.value = {{ type = 'string', secret = true, json = {{ file = 'shared', key = 'token' }} }}\n{}{}",
        service("a", "", &[&keys(2002)]),
        service("b", "", &[&keys(2001)])
    ));
    let can_read = |user: &str| {
        let ids = ["--reuid", user, "--regid", "0", "--clear-groups"];
        s.execute(&[&["setpriv"], &ids[..], &["cat", "~/shared.json"]].concat()).code == Some(0)
    };
    s.run();
    s.wait_system("ok");
    assert_eq!(["2001", "2002", "2003"].map(can_read), [true, true, false]);
    s.ok("set token.value=hunter2");
    assert_eq!(["2001", "2002", "2003"].map(can_read), [true, true, false]);
    s.write("etc/60-user.toml", "service.a.user = 2003");
    s.ok("reload-config");
    s.wait_trace("a", "start", 2);
    assert_eq!(["2001", "2002", "2003"].map(can_read), [true, false, true]);
}

#[test]
fn a_secret_that_is_unset_leaves_the_state_folder() {
    let s = running_device();
    s.ok(&format!("set proxy.http={URL}"));
    s.ok("unset proxy.http");
    assert!(s.read("state/settings.json.previous").contains(PASSWORD));
    s.ok("shutdown");
    for file in s.files("state") {
        assert_lacks(String::from_utf8_lossy(&std::fs::read(file).unwrap()), PASSWORD);
    }
}

fn set_from_input(s: &Sandbox, input: &[u8], edits: &str) -> Output {
    s.write_bytes("input", input);
    let command = s.stoker_argv(&["set", edits]).join(" ");
    s.execute(&["sh", "-c", &s.expand(&format!("{command} <~/input"))])
}

#[rstest]
#[case::bare("", "")]
#[case::by_echo("", "\n")]
#[case::saved_on_windows("\u{feff}", "\r\n\r\n")]
fn a_value_is_read_from_standard_input(#[case] before: &str, #[case] after: &str) {
    let s = running_device();
    set_from_input(&s, [before, URL, after].concat().as_bytes(), "proxy.http=-").exits(0);
    assert_eq!(env_of(&s, "engine")["HTTP_PROXY"], URL);
}

#[rstest]
#[case(b"\n", "proxy.http=-", "it has no value")]
#[case(b"a\xff", "proxy.http=-", "not UTF-8")]
#[case(&[b'a'; 1 << 20], "proxy.http=-", "the limit is")]
#[case(&[b"a", &[b'\n'; 1 << 20][..], b"b"].concat(), "proxy.http=-", "the limit is")]
#[case(b"a", "proxy.http=- proxy.https=-", "only one value")]
fn bad_input_changes_nothing(#[case] input: &[u8], #[case] edits: &str, #[case] cause: &str) {
    let s = running_device();
    set_from_input(&s, input, edits).exits(2).says(cause);
    assert!(!s.exists("state/settings.json"));
}
