//! Stories of what follows when a job ends by itself.

use crate::base::process::Exit;
use crate::base::time::Span;
use crate::design::{service, step};
use crate::machine::{HOUR, MINUTE, Machine};
use crate::policy::Task;
use crate::processes::{Deed, Fate};
use crate::stories::{machine, progress};

/// A service that has been ready, and has just ended.
fn ended(keys: &str, exit: Exit) -> Machine {
    let mut machine = machine(vec![service("engine", keys)], "");
    machine.run_for(Span::seconds(MINUTE));
    let main = machine.main_of("engine").unwrap().id;
    machine.perform(main, Deed::End(exit));
    machine
}

#[test]
fn the_stop_command_cleans_up_after_a_crash() {
    let mut machine = ended("stop = ['a']\nalways_stop = true", Exit::Code(1));
    let tasks: Vec<_> = machine.procs_of("engine").map(|proc| proc.task).collect();
    assert_eq!(tasks, [Some(Task::Stop)]);
    machine.run_for(Span::seconds(MINUTE));
    assert_eq!(progress(&machine, "engine"), ("ready", 2));
}

#[test]
fn only_a_listed_exit_is_final() {
    for (code, outcome) in [(255, ("stopped", 1)), (1, ("ready", 2))] {
        let mut machine = ended("give_up_on = [255]", Exit::Code(code));
        machine.run_for(Span::seconds(HOUR));
        assert_eq!(progress(&machine, "engine"), outcome);
        let reasons = machine.policy().status(None, machine.now, 0).reasons;
        assert_eq!(reasons.is_empty(), code == 1, "{reasons:?}");
    }
}

#[test]
fn a_client_revives_a_service_that_has_finished() {
    let mut machine = ended("restart = 'on-failure'\nlisten = [{ path = '/s' }]", Exit::SUCCESS);
    machine.run_for(Span::seconds(HOUR));
    assert_eq!(progress(&machine, "engine"), ("stopped", 1));
    machine.connect("engine");
    machine.run_for(Span::seconds(MINUTE));
    assert_eq!(progress(&machine, "engine"), ("ready", 2));
}

#[test]
fn a_pause_counts_from_the_end_of_a_run() {
    let keys = "schedule = { every = '1h', first = '0s', from_end = true }";
    let mut machine = machine(vec![step("poll", keys)], "");
    machine.nature.insert("poll".into(), Fate::ComesUp(Span::seconds(30 * MINUTE)));
    machine.run_for(Span::seconds(14 * HOUR));
    assert_eq!(machine.runs("poll"), 10);
}
