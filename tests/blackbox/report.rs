//! `stoker report`: secrets that nobody has declared, and a supervisor that does not answer.

use rstest::rstest;

use crate::fixtures::*;

#[rstest]
#[case::an_option_in_a_variable("service.a.env.OPTS = '--user=u --password=hunter2'")]
#[case::in_a_file_of_variables("service.a.env_files = ['~/variables']")]
#[case::an_option_in_a_script("service.a.on_shutdown = ['sh', '-c', 'tool --token hunter2; true']")]
#[case::a_variable_in_a_script(
    r#"service.a.on_shutdown = ['sh', '-c', 'cd /; API_KEY="a hunter2" b']"#
)]
#[case::in_json("json.d = { path = '~/d.json', defaults.log-opts.splunk-token = 'hunter2' }")]
#[case::in_a_url("service.a.env.URL = 'https://user:a/hunter2@host/path'")]
fn a_secret_is_masked(#[case] line: &str) {
    let script = shell("echo \"it has $OPTS $URL\"; exec sleep 1000");
    let s = sandbox(&[&format!("[service.a]\ncommand = {script}")]);
    s.write("variables", "OPTS=\"--password=hunter2\"");
    s.write("etc/60-secret.toml", line);
    s.run();
    s.wait_log("a", "it has");
    let report = s.ok("report");
    assert_has(&report, "Z it has");
    assert_lacks(&report, "hunter2");
}

#[test]
fn a_frozen_supervisor_costs_no_log() {
    let jobs: Vec<_> =
        (0..8).map(|n| service(&format!("j{n}"), &format!("say=word{n}"), &[])).collect();
    let s = start(&[&jobs.concat()]);
    (0..8).for_each(|n| drop(s.wait_log(&format!("j{n}"), "word")));
    signal(s.supervisor().pid, SIGSTOP);
    let report = s.stoker("report");
    signal(s.supervisor().pid, SIGCONT);
    let report = report.exits(0).says("the supervisor does not answer").says("started, pid").stdout;
    (0..8).for_each(|n| assert_has(&report, &format!("Z word{n}\n")));
}

#[rstest]
#[case::the_file_is_broken("etc/60-secret.toml", "[oops")]
#[case::the_password_has_changed("variables", "DB_PASSWORD=another")]
fn a_secret_that_the_files_no_longer_have_is_masked(#[case] file: &str, #[case] text: &str) {
    let script = shell("echo it has $API_TOKEN $DB_PASSWORD MY_PASS=q7$((1+1)); exec sleep 1000");
    let s = sandbox(&[&format!("[service.a]\ncommand = {script}\nenv_files = ['~/variables']")]);
    s.write("variables", "DB_PASSWORD=hunter1");
    s.write("etc/60-secret.toml", "service.a.env.API_TOKEN = 'hunter2'");
    s.run();
    s.wait_log("a", "it has");
    s.write(file, text);
    let report = s.ok("report");
    assert_has(&report, "Z it has");
    ["hunter", "q72"].iter().for_each(|secret| assert_lacks(&report, secret));
}
