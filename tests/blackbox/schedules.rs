//! Steps that run by a period or by the calendar.

use rstest::rstest;

use crate::fixtures::*;

const HOUR: u64 = 3_600_000;
const EACH_SECOND: &str = "calendar = '*:*:*'";

fn scheduled(actions: &str, schedule: &str) -> String {
    step("m", actions, &[&format!("schedule = {{ {schedule} }}")])
}

fn date() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[track_caller]
fn next_run(s: &Sandbox, name: &str) -> u64 {
    let job = s.wait_job(name, "a next run", |job| job["next_run_in_ms"].is_u64());
    job["next_run_in_ms"].as_u64().unwrap()
}

/// Waits until the next run is far off, and gives the number of runs by then.
#[track_caller]
fn runs_before_a_long_wait(s: &Sandbox) -> usize {
    s.wait_job("m", "a long wait", |job| {
        job["reason_code"] == "scheduled" && job["next_run_in_ms"].as_u64() > Some(HOUR / 2)
    });
    s.count("m", "start")
}

/// Once a day, half a day from now.
fn daily() -> String {
    format!("calendar = '{:02}:00 UTC'", (date() / 3600 + 12) % 24)
}

#[rstest]
fn it_runs_again_and_again(
    #[values("every = '50ms'", EACH_SECOND)] schedule: &str,
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&scheduled("lock", schedule)]);
    s.wait_trace("m", "exit 0", 1);
    succeed(&s);
    s.wait_trace("m", "exit 0", s.count("m", "exit 0") + 2);
    assert_eq!(s.count("m", "duplicate"), 0);
    assert!(s.files("state").iter().all(|file| !file.ends_with("m.json")));
}

#[rstest]
fn the_first_run_has_a_time_of_its_own_and_comes_once_a_boot(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&scheduled("", "every = '1h', first = '10ms'")]);
    s.wait_state("m", "done");
    let before = let_pass(&s, "m", "done", 50)["next_run_in_ms"].as_u64().unwrap();
    succeed(&s);
    s.ok("reload-config");
    assert_eq!(runs_before_a_long_wait(&s), 1);
    assert!(next_run(&s, "m") <= before);
    s.reboot();
    s.wait_trace("m", "start", 2);
}

#[test]
fn a_step_that_waits_for_its_time_holds_nothing_up_and_can_be_run_by_hand() {
    let s = start(&[&scheduled("", "every = '1h'"), &service("a", "", &["after = ['m']"])]);
    s.ok("wait");
    assert_eq!(runs_before_a_long_wait(&s), 0);
    assert_has(s.ok("status"), "next run in");
    s.ok("start m");
    s.ok("start m");
    assert_eq!(runs_before_a_long_wait(&s), 2);
}

#[test]
fn a_changed_period_takes_effect_at_once() {
    let s = start(&[&scheduled("", "every = '1h'")]);
    runs_before_a_long_wait(&s);
    s.configure(&scheduled("", "every = '50ms'"));
    s.ok("reload-config");
    s.wait_trace("m", "start", 2);
}

#[test]
fn so_does_a_changed_calendar() {
    let s = start(&[&scheduled("", &daily())]);
    runs_before_a_long_wait(&s);
    s.configure(&scheduled("", EACH_SECOND));
    s.ok("reload-config");
    s.wait_trace("m", "start", 1);
    s.configure(&scheduled("", &daily()));
    s.ok("reload-config");
    runs_before_a_long_wait(&s);
}

#[test]
fn it_never_overlaps_itself_and_the_system_stays_ok() {
    let s = start(&[&scheduled("await=go", "every = '20ms'")]);
    s.wait_age("m", "running", 300);
    s.crash_and_respawn();
    let_pass(&s, "m", "running", 300);
    assert_eq!((s.count("m", "start"), s.status()["state"].take()), (1, "ok".into()));
}

#[test]
fn after_a_failure_it_waits_for_its_next_time() {
    let s = start(&[&(scheduled("exit=1", "every = '1h', first = '10ms'") + QUICK)]);
    s.wait_reason("m", "its last run failed");
    let_pass(&s, "m", "waiting", 200);
    assert_eq!(runs_before_a_long_wait(&s), 1);
    assert_eq!(s.status()["state"], "ok");
    start(&[&scheduled("exit=1", "every = '50ms'")]).wait_trace("m", "start", 3);
}

#[test]
fn only_if_is_tried_at_each_time() {
    let s = start(&[&scheduled("", "every = '50ms'"), "only_if = [{ path = '~/mains' }]"]);
    s.wait_event("m", "skipped");
    assert_eq!(s.count("m", "start"), 0);
    s.touch("mains");
    s.wait_trace("m", "start", 1);
}

#[rstest]
#[case("stop m", "start m")]
#[case("disable m --now", "enable m --now")]
fn it_can_be_turned_off_and_on(#[case] off: &str, #[case] on: &str) {
    let s = start(&[&scheduled("", "every = '20ms'"), &plain()]);
    s.wait_trace("m", "start", 1);
    s.ok(off);
    let runs = s.count("m", "start");
    let_pass(&s, "a", "ready", 200);
    assert_eq!(s.count("m", "start"), runs);
    assert!(s.job("m")["next_run_in_ms"].is_null());
    s.ok(on);
    s.wait_trace("m", "start", runs + 3);
}

#[test]
fn jitter_puts_each_step_off_by_a_time_of_its_own() {
    let keys = ["schedule = { every = '1h', jitter = '100h' }"];
    let names: Vec<_> = (0..12).map(|number| format!("m{number}")).collect();
    let s = start(&[&names.iter().map(|name| step(name, "", &keys)).collect::<String>()]);
    let hours = || names.iter().map(|name| next_run(&s, name) / HOUR).collect::<Vec<_>>();
    let first = hours();
    assert!(first.iter().all(|hour| *hour <= 101), "{first:?}");
    assert!(first.iter().max().unwrap() - first.iter().min().unwrap() > 10, "{first:?}");
    s.reboot();
    assert_ne!(hours(), first);
}

#[test]
fn the_calendar_is_in_local_time() {
    let hour = (date() / 3600 + 12) % 24;
    let mut s = sandbox(&[&scheduled("", &format!("calendar = '{hour:02}:00'"))]);
    s.launch.prefix = vec!["env", "TZ=EAST-5"];
    s.run();
    assert!((5 * HOUR..=7 * HOUR).contains(&next_run(&s, "m")));
}

#[rstest]
#[case::many_times_were_missed(true, Some(10 * 86_400), 1)]
#[case::none_was(true, Some(60), 0)]
#[case::it_is_the_first_boot(true, None, 0)]
#[case::not_asked_for(false, Some(10 * 86_400), 0)]
fn catching_up_makes_one_run_at_most(
    #[case] catch_up: bool,
    #[case] off_for: Option<u64>,
    #[case] runs: usize,
) {
    let s = sandbox(&[&scheduled("", &format!("{}, catch_up = {catch_up}", daily()))]);
    if let Some(seconds) = off_for {
        let time = date() - seconds;
        s.write("state/schedules/m.json", &format!(r#"{{"version":1,"time":{time}}}"#));
    }
    s.run();
    s.ok("reload-config");
    until("the run", || s.count("m", "exit 0") == runs);
    assert_eq!(runs_before_a_long_wait(&s), runs);
    until("a record", || {
        !catch_up
            || s.exists("state/schedules/m.json") && {
                s.read_json("state/schedules/m.json")["time"].as_u64() > Some(date() - 86_400)
            }
    });
    s.reboot();
    s.ok("reload-config");
    assert_eq!(runs_before_a_long_wait(&s), runs);
}

/// The kernel tells stoker of a real jump. Of a faked one, only `reload-config` can.
#[rstest]
#[case::from_1970("@1970-01-02 00:00:00", 0)]
#[case::over_many_times("-30d", 1)]
#[case::backwards("+30d", 0)]
fn a_jump_of_the_clock_makes_one_run_at_most(#[case] before: &str, #[case] runs: usize) {
    let s = or_skip!(start_with_clock(before, &[&scheduled("", &daily())]));
    s.wait_job("m", "a next run", |job| job["next_run_in_ms"].is_u64());
    s.write("clock", "+0");
    s.ok("reload-config");
    until("the run", || s.count("m", "exit 0") == runs);
    s.wait_job("m", "today's time", |job| {
        job["next_run_in_ms"].as_u64().is_some_and(|ms| (HOUR..=12 * HOUR).contains(&ms))
    });
    assert_eq!(runs_before_a_long_wait(&s), runs);
}
