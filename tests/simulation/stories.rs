//! Particular histories, on the simulation's clock.

use super::design::{Design, Entry};
use super::machine::Machine;
use stokerd::internals::base::time::{Span, Time};

const HOUR: u64 = 3600;

/// `fates` are each job's attempts in order: how long one takes to come up, or `None` to fail.
fn machine(jobs: Vec<Entry>, fates: &[(&str, &[Option<Span>])]) -> Machine {
    let mut machine = Machine::new(Design::new(jobs), fastrand::Rng::with_seed(1), false);
    machine.script = fates
        .iter()
        .map(|(name, fates)| (name.to_string(), fates.iter().rev().copied().collect()))
        .collect();
    machine.start_supervisor(true);
    machine
}

/// The job's state, and how often it has been started.
fn progress(machine: &Machine, name: &str) -> (&'static str, u32) {
    let policy = machine.policy.as_ref().unwrap();
    let job = policy.find(name).unwrap();
    (policy.state_of(job).word(), job.record.starts)
}

#[test]
fn a_step_and_a_start_of_many_hours_are_left_alone() {
    let engine = "needs = ['move']\nready = 'notify'\nhealth = [{ watchdog = '10m' }]";
    let jobs = vec![Entry::new("move", true, ""), Entry::new("engine", false, engine)];
    let mut machine = machine(
        jobs,
        &[
            ("move", &[Some(Span::seconds(30 * HOUR))]),
            ("engine", &[Some(Span::seconds(20 * HOUR))]),
        ],
    );

    machine.run_for(Span::seconds(49 * HOUR));
    assert_eq!(progress(&machine, "move"), ("done", 1));
    assert_eq!(progress(&machine, "engine"), ("starting", 1));
    let policy = machine.policy.as_ref().unwrap();
    let trouble = policy.find("engine").unwrap().trouble(machine.now);
    assert_eq!(trouble.as_deref(), Some("engine has been starting for 2d 1h"));

    machine.run_for(Span::seconds(2 * HOUR));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
}

#[test]
fn a_chain_recovers_from_a_thousand_failures_at_its_root() {
    let jobs = vec![
        Entry::new("step", true, ""),
        Entry::new("network", false, "needs = ['step']\nready = 'notify'"),
        Entry::new("engine", false, "needs = ['network']\nready = 'notify'"),
        Entry::new("agent", false, "needs = ['engine']"),
    ];
    let mut machine = machine(jobs, &[("step", &[None; 1000]), ("network", &[None; 7])]);
    machine.run_for(Span::seconds(10 * HOUR));
    assert_eq!(progress(&machine, "step"), ("done", 1001));
    assert_eq!(progress(&machine, "network"), ("ready", 8));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
    assert_eq!(progress(&machine, "agent"), ("ready", 1));
}

#[test]
fn with_no_checks_and_all_up_nothing_is_scheduled() {
    let mut machine = machine(
        vec![Entry::new("step", true, ""), Entry::new("engine", false, "needs = ['step']")],
        &[],
    );
    machine.run_for(Span::seconds(1));
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
    assert_eq!(machine.policy.as_ref().unwrap().next_wake(), Time::NEVER);
}
