//! Drives the real policy through years of faults, on a pretend machine with a pretend clock.
//!
//! `SIMULATION_SEED=N` runs one seed and prints its trace; `SIMULATION_EVENTS=N` runs for longer.

mod checks;
mod design;
mod faults;
mod machine;
mod stories;
mod supervisor;

use design::Design;
use machine::Machine;
use stokerd::internals::base::time::Span;

const EVENTS: u64 = 1_000_000;
/// Fixed, so that every machine runs the same seeds.
const THREADS: u64 = 2;
const FAULTS_PER_SEED: usize = 150;

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

/// Names the seed of a run that panics.
struct Blame(u64);

impl Drop for Blame {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "to repeat it: SIMULATION_SEED={} cargo test --test simulation any_faults",
                self.0
            );
        }
    }
}

/// Returns how many events the policy handled.
fn run(seed: u64, trace: bool) -> u64 {
    let _blame = Blame(seed);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut machine = Machine::boot(Design::random(&mut random), random, trace);
    machine.faulty = true;
    for _ in 0..FAULTS_PER_SEED {
        machine.inject_fault();
        let pause = machine.some_time();
        machine.run_for(pause);
    }
    machine.stop_faults();
    machine.run_until(Span::seconds(7 * 86_400), |machine| machine.shortfall().is_none());
    assert_eq!(machine.shortfall(), None, "faults have stopped, and all is still not well");
    machine.shut_down();
    machine.events
}

#[test]
fn the_policy_keeps_its_promises_through_any_faults() {
    if let Some(seed) = number_from("SIMULATION_SEED") {
        run(seed, true);
        return;
    }
    let share = number_from("SIMULATION_EVENTS").unwrap_or(EVENTS).div_ceil(THREADS);
    std::thread::scope(|scope| {
        for first_seed in 0..THREADS {
            scope.spawn(move || {
                let (mut events, mut seed) = (0, first_seed);
                while events < share {
                    events += run(seed, false);
                    seed += THREADS;
                }
                println!("{events} events from {} seeds", seed / THREADS);
            });
        }
    });
}
