//! Steps that run `on` an event or a changed file.

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;

/// A step that adds its event to the file `NAME.runs`, and then runs `script`.
fn listener(name: &str, on: &str, script: &str) -> String {
    let command = shell(&format!("printf '%s\\n' \"$STOKER_EVENT\" >>~/{name}.runs; {script}"));
    format!("[step.{name}]\ncommand = {command}\non = [{on}]\nattempts = 1\n")
}

const HELD: &str = "until test -e ~/go; do sleep 0.02; done";

fn runs(s: &Sandbox, name: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_default();
    s.read(&format!("{name}.runs")).lines().map(parse).collect()
}

#[track_caller]
fn wait_runs(s: &Sandbox, name: &str, count: usize) -> Vec<Value> {
    eventually("the runs", || Some(runs(s, name)).filter(|runs| runs.len() >= count))
}

/// Waits until the step has been at rest for longer than any run is put off.
#[track_caller]
fn final_runs(s: &Sandbox, name: &str) -> Vec<Value> {
    s.wait_job(name, "a long rest", |job| {
        job["state"] != "running" && job["for_ms"].as_u64() > Some(1500)
    });
    runs(s, name)
}

#[test]
fn a_crash_is_an_event_and_a_requested_stop_is_none() {
    let on = "{ event = 'failed', job = 'a' }";
    let s = start(&[&plain(), &service("b", "ready", &[]), &listener("alert", on, "")]);
    s.wait_reason_code("alert", "on-event");
    s.wait_system("ok");
    s.ok("restart a");
    kill_and_await(&s, "b");
    kill_and_await(&s, "a");
    s.ok("stop a");
    wait_runs(&s, "alert", 1);
    let runs = final_runs(&s, "alert");
    let is_failure = |line: &&str| line.contains("\"failed\"");
    let printed: Value =
        serde_json::from_str(s.ok("events a --json").lines().find(is_failure).unwrap()).unwrap();
    assert_eq!(runs, [printed]);
    assert_has(runs[0]["message"].as_str().unwrap(), "SIGKILL");
}

#[rstest]
#[case::an_exit(service("a", "exit=3", &[NO_RETRY]))]
#[case::no_program(format!("[service.a]\ncommand = ['~/absent']\n{NO_RETRY}"))]
#[case::a_hook(service("a", "", &[NO_RETRY, &hook("pre_start", "require=absent")]))]
#[case::a_check(service("a", "ready", &[NO_RETRY, "health = [{ watchdog = '50ms' }]"]))]
#[case::a_step(step("a", "require=absent", &[NO_RETRY]))]
fn each_kind_of_failure_is_one_event(#[case] job: String) {
    let s = start(&[&job, &listener("alert", "{ event = 'failed' }", "")]);
    wait_runs(&s, "alert", 1);
    assert_eq!(final_runs(&s, "alert").len(), 1);
}

#[test]
fn events_wait_their_turn_and_the_oldest_give_way() {
    let s = start(&[&plain(), &listener("alert", "{ event = 'killed' }", HELD)]);
    s.ready("a");
    s.ok("kill a --signal CONT");
    wait_runs(&s, "alert", 1);
    for signal in ["URG"; 3].into_iter().chain(["CONT"; 31]).chain(["WINCH"]) {
        s.ok(&format!("kill a --signal {signal}"));
    }
    s.touch("go");
    wait_runs(&s, "alert", 33);
    let runs = final_runs(&s, "alert");
    assert_eq!(runs.len(), 33);
    assert_lacks(s.read("alert.runs"), "URG");
    assert_has(runs[32].to_string(), "WINCH");
    assert_eq!(s.events(Some("alert"), "warning").len(), 1);
}

#[test]
fn steps_that_fail_on_any_failure_come_to_rest() {
    let alert = |name| listener(name, "{ event = 'failed' }", "exit 1");
    let s = start(&[&service("a", "exit=1", &[NO_RETRY]), &alert("one"), &alert("two")]);
    for (name, other) in [("one", "two"), ("two", "one")] {
        wait_runs(&s, name, 2);
        let jobs: Vec<Value> = final_runs(&s, name).iter().map(|run| run["job"].clone()).collect();
        assert_eq!(jobs, ["a", other]);
    }
}

#[test]
fn a_step_that_is_stopped_hears_nothing_and_a_run_on_request_has_no_event() {
    let s = start(&[&plain(), &listener("alert", "{ event = 'failed' }", "")]);
    s.ok("stop alert");
    kill_and_await(&s, "a");
    s.ok("start alert");
    assert_eq!(final_runs(&s, "alert"), [Value::Null]);
}

#[test]
fn a_count_of_failures_makes_one_run() {
    let on = "{ event = 'failed', job = 'a', failures = 3 }";
    let s = start(&[&service("a", "exit=1", &[QUICK]), &listener("alert", on, "")]);
    s.wait_trace("a", "start", 8);
    assert_eq!(final_runs(&s, "alert").len(), 1);
}

#[test]
fn a_file_is_followed_from_before_its_folder_is_there() {
    let s = start(&[&listener("apply", "{ changed = '~/app/conf/file' }", "")]);
    s.wait_reason_code("apply", "on-event");
    let changes = [
        "mkdir -p app/conf && echo >app/conf/file",
        "echo >>app/conf/file",
        "echo >new && mv new app/conf/file",
        "echo >>app/conf/file",
        "mv app old",
        "mv old app",
        "rm app/conf/file",
    ];
    for change in changes {
        let before = s.job("apply")["starts"].as_u64();
        s.execute(&["sh", "-c", change]).exits(0);
        s.wait_job("apply", change, |job| {
            job["starts"].as_u64() > before && job["state"] == "done"
        });
    }
    let count = final_runs(&s, "apply").len();
    s.execute(&["sh", "-c", "echo >app/conf/other; echo >file"]).exits(0);
    let_pass(&s, "apply", "done", 400);
    let runs = runs(&s, "apply");
    assert_eq!(runs.len(), count);
    assert_eq!(
        (&runs[0]["event"], &runs[0]["message"]),
        (&"changed".into(), &s.expand("~/app/conf/file").into())
    );
}

#[test]
fn a_change_during_a_run_makes_another() {
    let s = start(&[&listener("apply", "{ changed = '~/file' }", HELD)]);
    s.wait_reason_code("apply", "on-event");
    s.write("file", "one");
    wait_runs(&s, "apply", 1);
    s.write("file", "two");
    s.write("file", "three");
    s.touch("go");
    wait_runs(&s, "apply", 2);
    assert_eq!(final_runs(&s, "apply").len(), 2);
}

#[test]
fn a_step_that_changes_its_own_file_comes_to_rest() {
    let s = start(&[&listener("apply", "{ changed = '~/file' }", "echo >>~/file")]);
    s.wait_reason_code("apply", "on-event");
    s.touch("file");
    assert_has(s.wait_event("apply", "warning"), "the step's own work");
    assert_eq!(final_runs(&s, "apply").len(), 2);
}

#[test]
fn a_write_to_a_file_that_stays_open_is_a_modification_and_no_change() {
    use std::io::Write;
    let s = sandbox(&[
        &listener("modified", "{ modified = '~/file' }", ""),
        &listener("changed", "{ changed = '~/file' }", ""),
    ]);
    s.touch("file");
    s.run();
    s.wait_reason_code("changed", "on-event");
    let mut file = std::fs::File::options().append(true).open(s.path("file")).unwrap();
    file.write_all(b"text").unwrap();
    wait_runs(&s, "modified", 1);
    assert_eq!(final_runs(&s, "changed").len(), 0);
    drop(file);
    wait_runs(&s, "changed", 1);
}

#[test]
fn a_spool_is_worked_off_file_by_file() {
    let take_one = "for file in ~/spool/*.job; do exec rm $file; done";
    let s = sandbox(&[&listener("work", "{ exists = '~/spool/*.job' }", take_one)]);
    ["a.job", "b.job", "c.job", "other"].iter().for_each(|name| s.touch(&format!("spool/{name}")));
    s.run();
    until("an empty spool", || s.files("spool").len() == 1);
    assert_eq!(final_runs(&s, "work").len(), 3);
}

#[rstest]
fn a_successor_goes_on_listening(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let on = "{ event = 'adopted' }, { changed = '~/file' }";
    let s = start(&[&plain(), &listener("alert", on, "")]);
    s.ready("a");
    succeed(&s);
    wait_runs(&s, "alert", 1);
    s.touch("file");
    let events: Vec<Value> =
        wait_runs(&s, "alert", 2).iter().map(|run| run["event"].clone()).collect();
    assert_eq!(events, ["adopted", "changed"]);
}

#[rstest]
#[case(
    "{ event = 'faild' }",
    "step.alert.on.0.event: there is no event \"faild\"; did you mean \"failed\"?"
)]
#[case("{ event = 'failed', job = 'b' }", "unknown job \"b\"")]
#[case("{ event = 'done', job = 'alert' }", "never triggers itself")]
#[case("{ event = 'ready', failures = 2 }", "only the event \"failed\"")]
#[case("{ changed = 'file' }", "an absolute path")]
#[case("{ changed = '/file', job = 'a' }", "only an event has a job")]
#[case("{ exists = '/*/file' }", "only that name may be a pattern")]
#[case("{ job = 'a' }", "exactly one of the keys")]
fn a_bad_entry_is_refused(#[case] on: &str, #[case] cause: &str) {
    let s = sandbox(&[&plain(), &listener("alert", on, "")]);
    s.stoker("check").exits(2).says("50-test.toml:").says(cause);
}

#[rstest]
#[case::waits("{ event = 'ready', job = 'a' }", "stoker restart a", "restart a")]
#[case::leaves("{ event = 'ready', job = 'a' }", "stoker restart --no-wait a", "restart a")]
#[case::reloads("{ event = 'config' }", "stoker reload-config", "reload-config")]
fn a_step_does_not_run_for_what_it_has_asked_for(
    #[case] on: &str,
    #[case] script: &str,
    #[case] order: &str,
) {
    let s = start(&[&service("a", "sleep=100 ready", &[]), &listener("s", on, script)]);
    s.ready("a");
    let before = final_runs(&s, "s").len();
    assert!(before <= 1);
    s.ok(order);
    wait_runs(&s, "s", before + 1);
    assert_eq!(final_runs(&s, "s").len(), before + 1);
}

#[test]
fn a_step_does_not_run_for_its_own_reexec() {
    let reexec = or_skip!(Reexec.possible());
    let s = start(&[&listener("s", "{ event = 'reexec' }", "stoker reexec")]);
    s.wait_system("ok");
    reexec(&s);
    until("the step's own reexec", || s.events(None, "reexec").len() >= 2);
    assert_eq!(final_runs(&s, "s").len(), 1);
}

#[test]
fn two_steps_that_change_each_others_files_come_to_rest() {
    let one = listener("one", "{ changed = '~/a' }", "touch ~/b");
    let s = start(&[&one, &listener("two", "{ changed = '~/b' }", "touch ~/a")]);
    s.wait_system("ok");
    s.touch("a");
    s.wait_event("one", "warning");
    assert_eq!(final_runs(&s, "one").len(), 2);
}

#[test]
fn a_file_that_came_during_a_stop_is_found_after_it() {
    let s = start(&[&listener("s", "{ exists = '~/flag' }", "rm ~/flag")]);
    s.wait_system("ok");
    s.ok("stop s --for 1s");
    s.touch("flag");
    wait_runs(&s, "s", 1);
}

#[rstest]
fn events_that_wait_are_handed_over(#[values(Death, Reexec)] succession: Succession) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&plain(), &listener("alert", "{ event = 'killed' }", HELD)]);
    s.ready("a");
    s.ok("kill a --signal CONT");
    wait_runs(&s, "alert", 1);
    s.ok("kill a --signal WINCH");
    s.status();
    succeed(&s);
    s.touch("go");
    wait_runs(&s, "alert", 2);
    let runs = final_runs(&s, "alert");
    assert_eq!(runs.len(), 2);
    assert_has(runs[1]["message"].as_str().unwrap(), "SIGWINCH");
}
