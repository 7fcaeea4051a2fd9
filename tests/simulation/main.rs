//! Drives the real policy through years of faults, on a pretend machine with a pretend clock.
//!
//! `SIMULATION_SEED=N` runs one seed and prints its trace; `SIMULATION_SEEDS=N` runs that many.

mod apps;
mod census;
mod checks;
mod containers;
mod design;
mod errands;
mod exits;
mod faults;
mod loader;
mod machine;
mod mishaps;
mod ordeals;
mod processes;
mod stories;
mod supervisor;
mod triggers;
mod updates;
mod users;
mod year;

use design::Design;
use machine::{Machine, Weather};
use stokerd::internals::{base, config, plan, policy, protocol, store};

const SEEDS: u64 = 200;
const FAULTS_PER_SEED: usize = 80;
const ORDEALS_PER_SEED: usize = 3;

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

fn run(seed: u64, trace: bool) -> Machine {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut machine = Machine::new(Design::random(&mut random), random, trace);
    machine.weather = Weather::Storm;
    for _ in 0..FAULTS_PER_SEED {
        let pause = machine.some_time();
        machine.run_for(pause);
        machine.inject_fault();
    }
    machine.end_the_storm();
    machine.expect_all_well();
    for _ in 0..ORDEALS_PER_SEED {
        machine.undergo_an_ordeal();
    }
    machine.expect_quiet();
    machine.expect_clean_shutdown();
    machine
}

#[test]
fn the_policy_keeps_its_promises_through_any_faults() {
    if let Some(seed) = number_from("SIMULATION_SEED") {
        run(seed, true);
        return;
    }
    let seeds = number_from("SIMULATION_SEEDS").unwrap_or(SEEDS);
    let (mut events, mut boots, mut deaths, mut failed) = (0, 0, 0, 0);
    for seed in 0..seeds {
        match std::panic::catch_unwind(|| run(seed, false).tally) {
            Ok(tally) => {
                (events, boots) = (events + tally.events, boots + tally.boots);
                deaths += tally.deaths;
            }
            Err(_) => {
                eprintln!(
                    "to repeat it: SIMULATION_SEED={seed} cargo test --test simulation any_faults"
                );
                failed += 1;
                assert!(
                    failed < number_from("SIMULATION_FAILURES").unwrap_or(1),
                    "a seed has failed"
                );
            }
        }
    }
    println!("{seeds} seeds: {events} events, {boots} boots, {deaths} deaths of the supervisor");
    assert_eq!(failed, 0, "seeds have failed");
}
