//! Which repair a failed attempt gets, how often, and what is on record of it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

/// The service `a`, which prints the file `db` and fails for as long as that exists.
pub fn patient(keys: &[&str]) -> String {
    service("a", "lock damage=db ready", &[keys, &[QUICK]].concat())
}

pub fn repair(name: &str, keys: &[&str]) -> String {
    format!("[repair.{name}]\nservice = 'a'\n{}\n", keys.join("\n"))
}

/// A repair that only traces under its name.
fn traced(name: &str, actions: &str, keys: &[&str]) -> String {
    let command = format!("command = {}", engine(&format!("as={name} {actions} exit=0")));
    repair(name, &[keys, &[&command]].concat())
}

pub fn start_damaged(db: &str, parts: &[&str]) -> Sandbox {
    let s = sandbox(parts);
    s.write("db", db);
    s.run();
    s
}

pub fn repairs_made(s: &Sandbox) -> Vec<String> {
    let listed = s.status()["repairs"].as_array().unwrap().clone();
    listed.iter().map(|repair| repair["name"].as_str().unwrap().into()).collect()
}

/// The first starts in the trace, once there are this many.
fn first_starts(s: &Sandbox, count: usize) -> String {
    eventually("more starts", || Some(s.order("start").get(..count)?.join(" ")))
}

pub const ASIDE: &str = "move_aside = ['~/db']";

#[test]
fn a_repair_is_on_record_in_status_events_and_history() {
    let keys = [ASIDE, "output = ['bad page']", "loses = 'the index'"];
    let s = start_damaged("bad page 7", &[&patient(&[]), &repair("index", &keys)]);
    s.ready("a");
    assert_eq!(s.count("a", "start"), 3);
    let made = s.wait_system("degraded")["repairs"][0].take();
    assert_eq!([&made["name"], &made["job"], &made["loses"]], ["index", "a", "the index"]);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!(made["time"].as_u64().unwrap().abs_diff(now) <= DEADLINE.as_secs(), "{made}");
    s.stoker("status").says("repaired: a, by index; lost: the index");
    assert_has(s.wait_event("a", "repair"), "lost: the index");
    s.ok("shutdown");
    s.reboot();
    s.stoker("history a").says("repair index").says("lost: the index").says("bad page 7");
    assert_eq!(s.status()["repairs"], json!([]));
}

#[test]
fn the_failures_that_follow_do_not_push_it_out_of_the_history() {
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "", &["loses = 'the index'"])]);
    s.wait_trace("a", "start", 21);
    s.stoker("history a").says("lost: the index");
}

#[rstest]
#[case::one_text_of_several("output = ['other', 'bad page']", true)]
#[case::another_text("output = ['bad sector']", false)]
#[case::a_text_is_no_pattern("output = ['bad.*7']", false)]
#[case::any_failure("", true)]
#[case::left_out("output = ['bad page']\nunless = ['other', 'page 7']", false)]
#[case::not_left_out("unless = ['no space']", true)]
#[case::switched_off("enabled = false", false)]
#[case::no_runs("max = 0", false)]
fn a_repair_is_chosen_by_what_the_attempt_printed(#[case] keys: &str, #[case] chosen: bool) {
    let s = start_damaged("bad page 7", &[&patient(&[]), &traced("r", "", &[keys])]);
    assert_eq!(first_starts(&s, 5), if chosen { "a a r a a" } else { "a a a a a" });
}

#[rstest]
#[case::far_from_the_end("warn=panic: flood=100000 exit=2", "")]
#[case::on_standard_output("say=panic: exit=2", "")]
#[case::before_a_clean_exit("say=panic: exit=0", "")]
#[case::in_a_hook("", &hook("pre_start", "warn=panic: exit=1"))]
fn the_whole_attempt_is_searched(#[case] actions: &str, #[case] keys: &str) {
    let s = start(&[
        &service("a", &format!("{actions} ready"), &[keys, QUICK]),
        &traced("r", "", &["output = ['panic:']"]),
    ]);
    s.wait_trace("r", "exit 0", 1);
}

#[test]
fn what_an_earlier_attempt_printed_is_not_held_against_a_later_one() {
    let script = shell("~/engine exit=0; test -e ~/said || echo bad page; touch ~/said; exit 1");
    let s = start(&[
        &format!("[service.a]\ncommand = {script}\n{QUICK}"),
        &traced("r", "", &["output = ['bad page']"]),
    ]);
    assert_eq!(first_starts(&s, 5), "a a a a a");
}

#[test]
fn a_later_file_switches_a_repair_off_in_one_line() {
    let s = sandbox(&[&patient(&[]), &repair("index", &[ASIDE])]);
    s.write("etc/60-off.toml", "repair.index.enabled = false");
    s.write("db", "bad");
    s.run();
    s.wait_trace("a", "start", 5);
    assert!(s.exists("db"));
}

#[test]
fn repairs_go_by_order_and_then_by_name_with_one_attempt_between() {
    let s = start_damaged(
        "bad",
        &[
            &patient(&[]),
            &traced("costly", "", &["order = 5"]),
            &traced("y", "", &[]),
            &traced("x", "", &[]),
            &traced("slight", "", &["order = -1"]),
        ],
    );
    assert_eq!(first_starts(&s, 12), "a a slight a x a y a costly a a a");
}

#[test]
fn a_repair_that_finds_nothing_gives_way_at_once_and_is_not_counted() {
    let s = start_damaged(
        "bad",
        &[
            &patient(&[]),
            &traced("one", "exit=3", &["failures = 1"]),
            &traced("two", "", &["failures = 1"]),
        ],
    );
    assert_eq!(first_starts(&s, 7), "a one two a one a one");
    assert_eq!(repairs_made(&s), ["two"]);
}

#[rstest]
fn max_bounds_the_runs_of_one_boot(
    #[values("exit=0", "exit=1")] end: &str,
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", end, &["max = 2"])]);
    assert_eq!(first_starts(&s, 9), "a a r a a r a a a");
    succeed(&s);
    s.wait_trace("a", "start", s.count("a", "start") + 4);
    assert_eq!(s.count("r", "start"), 2);
    assert_eq!(repairs_made(&s).len(), if end == "exit=0" { 2 } else { 0 });
    s.reboot();
    s.wait_trace("r", "start", 3);
}

#[test]
fn a_repair_that_fails_is_reported_and_the_restarts_go_on() {
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "warn=no-tool exit=1", &[])]);
    assert_has(s.wait_event("a", "warning"), "the repair r failed");
    s.remove("db");
    s.ready("a");
    s.stoker("history").says("the repair r failed").says("no-tool");
}

#[test]
fn the_last_line_of_a_command_says_what_it_did() {
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "say=looking say=two-rows", &[])]);
    assert_eq!(s.wait_event("a", "repair"), "repair r: two-rows");
}

#[test]
fn a_command_runs_with_the_services_variables_while_that_is_down() {
    let s = start_damaged(
        "bad",
        &[&patient(&["env = { ROOT = '/data' }"]), &traced("r", "dump await=go", &[])],
    );
    let env = s.dump("r", 1)["env"].take();
    assert_eq!([&env["ROOT"], &env["STOKER_STATE_DIR"]], ["/data", &s.expand("~/state")]);
    s.remove("db");
    let job = let_pass(&s, "a", "stopping", 200);
    assert_eq!((&job["reason_code"], &job["pid"]), (&json!("repair"), &Value::Null));
    assert_eq!(s.count("a", "start"), 2);
    s.touch("go");
    s.ready("a");
}

#[rstest]
fn a_repair_under_way_is_seen_through_by_the_next_supervisor(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "lock await=go", &[])]);
    s.wait_trace("r", "await go", 1);
    succeed(&s);
    s.remove("db");
    assert_eq!(let_pass(&s, "a", "stopping", 200)["reason_code"], "repair");
    s.touch("go");
    s.ready("a");
    assert_eq!((s.count("a", "start"), s.count("r", "duplicate")), (3, 0));
    assert_eq!(repairs_made(&s), ["r"]);
}

#[test]
fn a_repair_that_dies_with_stoker_is_run_again() {
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "await=go", &[])]);
    let pid = s.wait_trace("r", "await go", 1);
    s.end_stoker(SIGKILL);
    signal(pid, SIGKILL);
    // Until it has been reaped, the kernel tells how it ended.
    until("its reaping", || !std::path::Path::new(&format!("/proc/{pid}")).exists());
    s.touch("go");
    s.run();
    assert_eq!(first_starts(&s, 5), "a a r r a");
}

#[test]
fn a_service_that_is_stopped_or_has_run_well_is_not_repaired() {
    let s = start(&[
        &service("a", "ready", &["backoff = { min = '5ms', reset = '50ms' }"]),
        &traced("r", "", &["failures = 1"]),
    ]);
    s.ready("a");
    s.ok("restart a");
    s.wait_age("a", "ready", 100);
    kill_and_await(&s, "a");
    assert_eq!(s.count("r", "start"), 0);
}

#[test]
fn a_repair_that_hangs_does_not_hold_up_a_shutdown() {
    let s = start_damaged(
        "bad",
        &["supervisor.shutdown_timeout = '1s'", &patient(&[]), &traced("r", "await=never", &[])],
    );
    let pid = s.wait_trace("r", "await never", 1);
    s.ok("shutdown");
    s.wait_gone(pid);
}

#[test]
fn output_that_could_not_be_stored_may_have_ruled_the_repair_out() {
    let config = patient(&[
        "pre_start = [{ command = ['sh', '-c', 'until [ -e ~/go ]; do sleep 0.01; done'] }]",
    ]);
    let s =
        or_skip!(Sandbox::with_mounts(&(config + &repair("r", &[ASIDE, "unless = ['no room']"]))));
    s.mount("run", "512k");
    s.write("db", "no room");
    s.run();
    s.wait_state("a", "starting");
    s.fill("run");
    s.touch("go");
    s.wait_job("a", "to fail often", |job| {
        job["failed"].as_u64() > Some(10) || job["state"] == "ready"
    });
    assert_eq!(s.read("db"), "no room");
}

#[test]
fn every_repair_is_counted() {
    let s = start_damaged("bad", &[&patient(&[]), &traced("r", "", &["max = 15", "failures = 1"])]);
    until("the count", || s.ok("metrics").contains("stoker_repairs_total 15\n"));
}

#[test]
fn a_service_that_has_never_started_is_not_said_to_be_restarted() {
    let other = service("b", "", &["wait_for = [{ path = '~/never' }]"]);
    let s = start_damaged("bad", &[&patient(&[]), &other, &repair("r", &["restart = 'b'"])]);
    assert_eq!(s.wait_event("a", "repair"), "repair r: asked for a start of b");
    s.ok("restart b --no-wait");
    assert_lacks(s.ok("history b"), "restart");
}
