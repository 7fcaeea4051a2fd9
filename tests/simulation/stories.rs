//! Particular histories, on the simulation's clock.

use crate::base::process::Process;
use crate::base::time::{Span, Time};
use crate::design::{Design, Entry, service, step};
use crate::machine::{HOUR, Machine};
use crate::policy::{Event, JobEvent};
use crate::processes::{Deed, Fate};
use crate::protocol::JobState;
use crate::protocol::notify::Notice;
use rstest::rstest;

/// `rest` is the keys of `[supervisor]`, and any further tables.
pub fn machine(jobs: Vec<Entry>, rest: &str) -> Machine {
    let design = Design { jobs, rest: rest.into(), flaw: None };
    Machine::new(design, fastrand::Rng::with_seed(1), true)
}

/// The job's state, and how often it has been started.
pub fn progress(machine: &Machine, name: &str) -> (&'static str, u32) {
    (machine.state_of(name).unwrap().word(), machine.runs(name))
}

#[test]
fn a_step_and_a_start_of_many_hours_are_left_alone() {
    let engine = "needs = ['move']\nready = 'notify'\nhealth = [{ watchdog = '1h' }]";
    let mut machine = machine(vec![step("move", ""), service("engine", engine)], "");
    machine.nature.insert("move".into(), Fate::ComesUp(Span::seconds(30 * HOUR)));
    machine.nature.insert("engine".into(), Fate::ComesUp(Span::seconds(20 * HOUR)));

    machine.run_for(Span::seconds(49 * HOUR + 2));
    assert_eq!(progress(&machine, "move"), ("done", 1));
    assert_eq!(progress(&machine, "engine"), ("starting", 1));
    let status = machine.policy().status(None, machine.now, 0);
    assert_eq!(status.reasons, ["engine has been starting for 2d 1h"]);

    machine.run_for(Span::seconds(2 * HOUR));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
}

#[test]
fn a_chain_recovers_from_a_thousand_failures_at_its_root() {
    let jobs = vec![
        step("step", ""),
        service("network", "needs = ['step']\nready = 'notify'"),
        service("engine", "needs = ['network']\nready = 'notify'"),
        service("agent", "needs = ['engine']"),
    ];
    let mut machine = machine(jobs, "");
    machine.trace = false;
    machine.script.insert("step".into(), vec![Fate::Fails(Span(50)); 1000]);
    machine.script.insert("network".into(), vec![Fate::Fails(Span(50)); 7]);
    machine.run_for(Span::seconds(40 * HOUR));
    assert_eq!(progress(&machine, "step"), ("done", 1001));
    assert_eq!(progress(&machine, "network"), ("ready", 8));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
    assert_eq!(progress(&machine, "agent"), ("ready", 1));
}

#[test]
fn with_no_checks_and_all_up_nothing_is_scheduled() {
    let mut machine = machine(vec![step("step", ""), service("engine", "needs = ['step']")], "");
    machine.run_for(Span::seconds(30));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
    assert_eq!(machine.policy().next_wake(), Time::NEVER);
}

#[rstest]
#[case::unwatched(Event::Tick, 2000)]
#[case::awaited(Event::Awaited, 500)]
fn files_are_copied_once_a_service_that_merely_runs_has_lasted(
    #[case] event: Event,
    #[case] proof: u64,
) {
    let mut machine = machine(vec![service("engine", "")], "");
    while machine.state_of("engine") != Some(JobState::Ready) {
        machine.run_for(Span(10));
    }
    let before = machine.tally.flash_writes;
    machine.tell(event);
    machine.run_for(Span(proof - 100));
    assert_eq!(machine.tally.flash_writes, before);
    machine.run_for(Span(400));
    assert_eq!(machine.tally.flash_writes, before + 1);
}

#[test]
fn an_heir_that_is_named_takes_over_with_no_restart() {
    let mut machine = machine(vec![service("engine", "ready = 'notify'\nnotify_from = 'job'")], "");
    machine.run_for(Span::seconds(HOUR));
    assert!(machine.main_of("engine").is_some_and(|main| main.is_heir));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
}

fn ready_service() -> (Machine, Process) {
    let mut machine = machine(vec![service("engine", "ready = 'notify'\nreload = 'SIGHUP'")], "");
    machine.run_for(Span::seconds(60));
    let main = machine.main_of("engine").unwrap().id;
    (machine, main)
}

#[test]
fn a_service_that_says_it_reloads_is_waited_for() {
    let (mut machine, main) = ready_service();
    let is_pending = |machine: &Machine| {
        let policy = machine.policy();
        policy.describe(policy.jobs().find("engine").unwrap(), machine.now).pending
    };
    machine.perform(main, Deed::BeginReload);
    assert!(is_pending(&machine));
    machine.run_for(Span::seconds(1));
    assert!(!is_pending(&machine));
}

#[test]
fn a_service_that_says_it_stops_and_hangs_is_replaced() {
    let (mut machine, main) = ready_service();
    let proc = machine.find(main).unwrap();
    (proc.up, proc.has_said_stopping) = (false, true);
    let job = proc.job;
    machine.tell(Event::Job(job, JobEvent::Notified(Notice::Stopping)));
    machine.run_for(Span::seconds(HOUR));
    assert_eq!(progress(&machine, "engine"), ("ready", 2));
}
