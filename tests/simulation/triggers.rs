//! Stories of steps that run `on` an event or a changed file.

use rstest::rstest;

use crate::base::time::Span;
use crate::design::{service, step};
use crate::machine::{HOUR, MINUTE, Machine};
use crate::mishaps::with_any_death;
use crate::policy::Event;
use crate::processes::Fate;
use crate::protocol::{EventEntry, Request};
use crate::stories::machine;

const ON_FAILURE: &str = "on = [{ event = 'failed' }]\nattempts = 1";

fn run_for_an_hour(machine: &mut Machine) {
    machine.run_for(Span::seconds(HOUR));
}

#[test]
fn each_failure_gets_one_alert_however_slow_that_is() {
    let jobs = vec![service("engine", "ready = 'notify'"), step("alert", ON_FAILURE)];
    let mut machine = machine(jobs, "");
    machine.script.insert("engine".into(), vec![Fate::Fails(Span(50)); 5]);
    machine.nature.insert("alert".into(), Fate::ComesUp(Span::seconds(MINUTE)));
    run_for_an_hour(&mut machine);
    machine.ask(Request::Restart("engine".into())).unwrap();
    run_for_an_hour(&mut machine);
    assert_eq!((machine.runs("alert"), machine.ram.evidence.handled.len()), (5, 5));
}

#[test]
fn no_death_loses_or_repeats_an_event_that_waits() {
    with_any_death(|calls| {
        let alert = step("alert", "on = [{ event = 'failed' }]");
        let mut machine = machine(vec![service("engine", "ready = 'notify'"), alert], "");
        machine.trace = false;
        machine.script.insert("engine".into(), vec![Fate::Fails(Span(50)); 3]);
        machine.nature.insert("alert".into(), Fate::ComesUp(Span::seconds(MINUTE)));
        machine.run_for(Span::seconds(30));
        machine.fuse = Some(calls);
        run_for_an_hour(&mut machine);
        assert_eq!((machine.runs("alert"), machine.ram.evidence.handled.len()), (3, 3));
        machine
    });
}

#[test]
fn a_flood_of_events_is_bounded() {
    let jobs = vec![service("engine", "ready = 'notify'"), step("alert", ON_FAILURE)];
    let mut machine = machine(jobs, "");
    machine.trace = false;
    machine.script.insert("engine".into(), vec![Fate::Fails(Span(50)); 100]);
    machine.script.insert("alert".into(), vec![Fate::ComesUp(Span::seconds(10 * HOUR))]);
    machine.run_for(Span::seconds(20 * HOUR));
    assert_eq!(machine.runs("alert"), 1 + 32);
}

#[test]
fn two_alerts_that_fail_do_not_feed_each_other() {
    let jobs = vec![service("engine", ""), step("alert", ON_FAILURE), step("alarm", ON_FAILURE)];
    let mut machine = machine(jobs, "");
    machine.trace = false;
    machine.script.insert("engine".into(), vec![Fate::Fails(Span(50))]);
    for name in ["alert", "alarm"] {
        machine.nature.insert(name.into(), Fate::Fails(Span::seconds(1)));
    }
    run_for_an_hour(&mut machine);
    assert_eq!((machine.runs("alert"), machine.runs("alarm")), (2, 2));
}

/// The engine takes a minute to start. `hook` has just begun to run for that, and takes `seconds`.
fn with_hook(seconds: u64) -> Machine {
    let on = "on = [{ event = 'ready', job = 'engine' }]";
    let mut machine = machine(vec![service("engine", "ready = 'notify'"), step("hook", on)], "");
    machine.nature.insert("engine".into(), Fate::ComesUp(Span::seconds(MINUTE)));
    machine.nature.insert("hook".into(), Fate::ComesUp(Span::seconds(seconds)));
    assert!(machine.run_until(Span::seconds(HOUR), |it| it.main_of("hook").is_some()));
    machine
}

fn restart_from_hook(machine: &mut Machine) {
    machine.request_from(Some("hook"), Request::Restart("engine".into()));
}

#[track_caller]
fn assert_runs(machine: &mut Machine, engine: u32, hook: u32) {
    run_for_an_hour(machine);
    assert_eq!((machine.runs("engine"), machine.runs("hook")), (engine, hook));
}

#[test]
fn a_step_does_not_run_for_its_own_request_however_slow_the_log_is() {
    let mut machine = with_hook(1);
    machine.log_time = Span(200);
    restart_from_hook(&mut machine);
    assert_runs(&mut machine, 2, 1);
}

#[test]
fn a_step_does_not_run_for_a_restart_by_its_reload_config() {
    let mut machine = with_hook(10);
    machine.edit(|design| design.entry("engine").edition += 1);
    machine.request_from(Some("hook"), Request::ReloadConfig);
    assert_runs(&mut machine, 2, 1);
}

#[test]
fn a_successor_knows_what_a_step_has_asked_for() {
    let mut machine = with_hook(1);
    restart_from_hook(&mut machine);
    machine.run_for(Span::seconds(30));
    machine.request(Request::Reexec);
    assert_runs(&mut machine, 2, 1);
}

#[rstest]
fn events_count_again_once_a_request_is_carried_out(#[values(true, false)] names_job: bool) {
    let mut machine = with_hook(10 * MINUTE);
    if names_job {
        restart_from_hook(&mut machine);
    } else {
        machine.request_from(Some("hook"), Request::ReloadConfig);
    }
    machine.run_for(Span::seconds(5 * MINUTE));
    machine.ask(Request::Restart("engine".into())).unwrap();
    assert_runs(&mut machine, 2 + u32::from(names_job), 2);
}

#[test]
fn a_step_whose_requests_start_it_by_a_detour_is_slowed_down() {
    let mut machine =
        machine(vec![service("engine", ""), step("loop", "on = [{ event = 'ready' }]")], "");
    machine.trace = false;
    let end = machine.now + Span::seconds(HOUR);
    while machine.now < end {
        machine.run_until(Span::seconds(HOUR), |it| it.main_of("loop").is_some());
        machine.request_from(Some("loop"), Request::Acknowledge);
        machine.run_for(Span::seconds(1));
        machine.ask(Request::Restart("engine".into())).unwrap();
    }
    assert!((16..30).contains(&machine.runs("loop")), "{} runs", machine.runs("loop"));
}

fn change_file(machine: &mut Machine) {
    let (event, message) = ("changed".into(), "/file".into());
    let entry = EventEntry { time: machine.next_serial(), event, message, ..Default::default() };
    machine.tell(Event::Happened(Box::new(entry)));
}

fn with_watcher() -> Machine {
    let mut machine = machine(vec![step("apply", "on = [{ changed = '/file' }]")], "");
    machine.nature.insert("apply".into(), Fate::ComesUp(Span::seconds(5)));
    machine.run_for(Span::seconds(MINUTE));
    machine
}

#[test]
fn a_step_that_writes_its_own_file_comes_to_rest() {
    let mut machine = with_watcher();
    change_file(&mut machine);
    for run in 1..10 {
        if machine.run_until(Span::seconds(MINUTE), |it| it.runs("apply") == run) {
            change_file(&mut machine);
        }
    }
    assert_eq!(machine.runs("apply"), 2);
}

#[test]
fn the_last_of_many_changes_is_followed_by_a_run() {
    for count in 1..80 {
        let mut machine = with_watcher();
        machine.trace = false;
        let mut runs = 0;
        for _ in 0..count {
            machine.run_for(Span(400));
            runs = machine.runs("apply");
            change_file(&mut machine);
        }
        run_for_an_hour(&mut machine);
        assert!(machine.runs("apply") > runs, "the last of {count} changes is lost");
    }
}
