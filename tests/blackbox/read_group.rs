//! What a member of `read_group` may do, and what anybody else may.

use crate::fixtures::*;
use rstest::rstest;

const CONFIG: &str = r#"
[supervisor]
read_group = 4242

[settings.fleet]
apply = "reload"
keys.token = { type = "string", secret = true, default = "hunter2" }

[service.a]
command = ["sh", "-c", "echo token hunter2; until test -e ~/go; do sleep 0.05; done; echo new swordfish; exec sleep 600"]

[service.crashing]
command = ["sh", "-c", "echo refused hunter2; exit 1"]
restart = "never"
"#;
const MEMBER: &str = "--groups=4242";
const STRANGER: &str = "--clear-groups";

fn running() -> Result<Sandbox, &'static str> {
    if !is_root() {
        return Err("it takes root to be another user");
    }
    let mut s = Sandbox::new(CONFIG);
    s.install(&programs::binary(), "stoker");
    s.launch.binary = Some(s.path("stoker"));
    s.run();
    s.wait_log("a", "token");
    s.wait_reason_code("crashing", "gave-up");
    until("the group has the socket", || by(&s, MEMBER, "events").code == Some(0));
    Ok(s)
}

fn argv(s: &Sandbox, groups: &str, line: &str) -> Vec<String> {
    let user = ["setpriv", "--reuid=4243", "--regid=4243", groups].map(String::from);
    [user.into(), s.stoker_argv(&line.split(' ').collect::<Vec<_>>())].concat()
}

fn by(s: &Sandbox, groups: &str, line: &str) -> Output {
    s.execute(&argv(s, groups, line))
}

#[test]
fn a_member_sees_what_root_sees_but_for_the_secrets() {
    let s = or_skip!(running());
    for (line, code, part) in [
        ("status", 3, "crashing has failed"),
        ("status a", 3, "token ********"),
        ("logs", 0, "| refused ********"),
        ("logs a --json", 0, r#""line":"token ********""#),
        ("events crashing", 0, "not tried again"),
        ("history", 0, "refused ********"),
        ("metrics", 0, "stoker_job_up{name=\"a\"} 1"),
    ] {
        let output = by(&s, MEMBER, line).exits(code);
        assert_has(&output.stdout, part);
        assert_lacks(output.text(), "hunter2");
    }
    assert!(by(&s, MEMBER, "status --json").json()["services"]["a"]["memory_bytes"].is_u64());
    assert_has(by(&s, MEMBER, "logs absent").exits(2).stderr, "unknown job \"absent\"");
    assert_has(s.ok("logs a"), "hunter2");
}

#[rstest]
#[case(MEMBER, &["stop a", "kill a", "get", "set fleet.token=x", "reload-config", "shutdown", "reboot"])]
#[case(STRANGER, &["status", "logs", "events", "history", "metrics", "stop a"])]
fn all_else_is_denied(#[case] groups: &str, #[case] lines: &[&str]) {
    let s = or_skip!(running());
    let pid = s.pid("a");
    for line in lines {
        assert_has(by(&s, groups, line).exits(1).stderr.to_lowercase(), "permission denied");
    }
    assert_eq!(s.pid("a"), pid);
}

#[test]
fn the_supervisor_runs_no_other_command_for_a_member() {
    use std::io::Write;
    let s = or_skip!(running());
    let mut stream = connect(&s);
    stream.write_all(b"[\"read\",\"stop\",\"a\"]\n").unwrap();
    assert_has(reply(stream), "permission denied");
    assert_eq!(s.job("a")["state"], "ready");
}

#[test]
fn a_follower_learns_of_a_new_secret_and_ends_with_its_client() {
    let s = or_skip!(running());
    let words = argv(&s, MEMBER, "logs a --follow");
    let follower = s.spawn(&words.iter().map(String::as_str).collect::<Vec<_>>());
    follower.wait_output("token ********");
    s.ok("set fleet.token=swordfish");
    s.touch("go");
    follower.wait_output("new ********");
    signal(follower.pid, SIGKILL);
    until("no helper is left", || s.processes().iter().all(|process| process.name != "helper"));
}

#[test]
fn without_the_key_a_former_member_is_denied() {
    let s = or_skip!(running());
    s.configure(&CONFIG.replace("read_group = 4242", ""));
    s.ok("reload-config");
    by(&s, MEMBER, "logs").exits(1).says("permission denied");
}

#[test]
fn a_short_secret_spoils_neither_metrics_nor_json() {
    let s = or_skip!(running());
    s.ok("set fleet.token=1");
    assert_has(by(&s, MEMBER, "metrics").stdout, "stoker_job_up{name=\"a\"} 1");
    assert_eq!(by(&s, MEMBER, "status --json").json()["services"]["a"]["starts"], 1);
    assert!(by(&s, MEMBER, "events --json -n 1").json()["uptime_ms"].is_u64());
}

#[test]
fn a_follower_ends_when_its_group_may_no_longer_read() {
    let s = or_skip!(running());
    let words = argv(&s, MEMBER, "logs a --follow");
    let follower = s.spawn(&words.iter().map(String::as_str).collect::<Vec<_>>());
    follower.wait_output("token ********");
    s.configure(&CONFIG.replace("4242", "4244"));
    s.ok("reload-config");
    assert_ne!(follower.wait(), 0);
}
