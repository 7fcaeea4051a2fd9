//! The care of containers: seeded runs, and particular histories.

mod engine;
mod stories;

pub use engine::{Engine, STOP_TIME};

use crate::base::time::Span;
use crate::design::{Design, service};
use crate::machine::{HOUR, MINUTE, Machine, Weather};
use crate::policy::RestartPolicy;
use crate::protocol::{ContainerHealth, SystemState};
use engine::Pretend;
use fastrand::Rng;

const SEEDS: u64 = 200;
const FAULTS_PER_SEED: usize = 60;
/// A signal or a stop is heard of, and stored, within this time.
const REACTION: Span = Span::seconds(MINUTE);

/// `rest` is further tables.
fn device(seed: u64, containers: Vec<Pretend>, rest: &str) -> Machine {
    let jobs = vec![service("engine", "listen = [{ path = '/api' }]\nreboot_after = '30m'")];
    let design =
        Design { jobs, rest: format!("[containers]\nservice = 'engine'\n{rest}"), flaw: None };
    let is_traced = crate::number_from("SIMULATION_SEED").is_some();
    let mut machine = Machine::new(design, Rng::with_seed(seed), is_traced);
    machine.engine.containers = containers;
    machine.run_for(REACTION);
    machine
}

impl Machine {
    fn reasons(&self) -> Vec<String> {
        self.policy().status(None, self.now, 0).reasons
    }

    /// The power fails, perhaps before stoker has stored what became of a signalled container.
    fn cut_power(&mut self, has_had_time: bool) {
        let stored = &self.engine.roster.0.signalled;
        for container in &mut self.engine.containers {
            // It is also on record ahead of a restart.
            let is_stored = stored.iter().any(|run| run.id == container.facts.id);
            container.is_in_doubt |= (container.was_signalled || is_stored) && !has_had_time;
        }
        self.power_cycle();
    }

    /// A successor cannot tell what has ended a signalled container, nor hear of a signal, before its first look.
    fn witness_gap_for_containers(&mut self) {
        let stored = &self.engine.roster.0.signalled;
        for container in self.engine.containers.iter_mut().filter(|it| it.was_signalled) {
            let is_stored = stored.iter().any(|run| run.id == container.facts.id);
            container.is_in_doubt |= !container.is_running() || !is_stored;
        }
    }

    fn trouble_a_container(&mut self) {
        let index = self.random.usize(..self.engine.containers.len());
        let (choice, has_run) = (self.random.u8(..8), self.random.u8(..4) > 0);
        let container = &mut self.engine.containers[index];
        match choice {
            0 => container.lacks_device = !container.lacks_device,
            _ if !container.is_running() => {
                let was_resting = container.stopped_at.is_some() || container.is_in_doubt;
                self.start_container(index);
                // Only that user hears of a start that fails.
                let container = &mut self.engine.containers[index];
                container.is_in_doubt |= was_resting && !container.is_running();
            }
            1 => self.stop_container(index),
            2 => {
                self.signal_container(index);
                // A container that ends at once was stopped by that signal.
                self.run_for(REACTION);
            }
            3 => self.crash_container(index),
            4 | 5 => self.check_container(index, true, true),
            _ => self.check_container(index, false, has_run),
        }
    }

    fn expect_containers_as_wanted(&mut self) {
        (self.weather, self.fuse) = (Weather::Calm, None);
        self.engine.containers.iter_mut().for_each(|container| container.lacks_device = false);
        self.run_for(Span::seconds(HOUR));
        let mut unhealthy = 0;
        for container in self.engine.containers.iter().filter(|it| it.is_lasting()) {
            let (name, is_running) = (&container.facts.name, container.is_running());
            let may_rest = container.stopped_at.is_some() || container.is_in_doubt;
            assert!(is_running || may_rest, "{name} stays down");
            unhealthy += usize::from(
                is_running && container.facts.health == Some(ContainerHealth::Unhealthy),
            );
        }
        let status = self.policy().status(None, self.now, 0);
        assert_eq!(status.reasons.len(), unhealthy, "status says {:?}", status.reasons);
        assert_eq!(status.state == SystemState::Ok, unhealthy == 0);
        let writes = self.tally.flash_writes;
        self.run_for(Span::seconds(HOUR));
        assert_eq!(self.tally.flash_writes, writes, "quiet containers cost writes");
    }
}

fn run(seed: u64) {
    use RestartPolicy::{Always, No, UnlessStopped};
    let policies = [Always, UnlessStopped, UnlessStopped, No].into_iter().enumerate();
    let all =
        policies.map(|(index, policy)| Pretend::new(&format!("c{index}"), policy, index != 2));
    let mut machine = device(seed, all.collect(), "");
    machine.engine.containers[0].facts.is_spared = seed.is_multiple_of(2);
    machine.weather = Weather::Rough;
    for _ in 0..FAULTS_PER_SEED {
        let pause = machine.some_time();
        let restarts: u32 = machine.engine.containers.iter().map(|it| it.cures).sum();
        machine.run_for(pause);
        let is_settled = pause >= REACTION
            && restarts == machine.engine.containers.iter().map(|it| it.cures).sum::<u32>();
        match machine.random.u8(..12) {
            0 => {
                machine.cut_power(is_settled);
                machine.run_for(REACTION);
            }
            1 => machine.kill_supervisor(),
            _ => machine.trouble_a_container(),
        }
    }
    machine.expect_containers_as_wanted();
}

#[test]
fn containers_that_should_run_do_and_no_other_is_touched() {
    if let Some(seed) = crate::number_from("SIMULATION_SEED") {
        return run(seed);
    }
    for seed in 0..crate::number_from("SIMULATION_SEEDS").unwrap_or(SEEDS) {
        let outcome = std::panic::catch_unwind(|| run(seed));
        assert!(
            outcome.is_ok(),
            "SIMULATION_SEED={seed} cargo test --test simulation containers_that"
        );
    }
}
