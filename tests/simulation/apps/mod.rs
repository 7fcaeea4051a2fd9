//! The policy of an app's keeper: seeded runs, and particular histories.

mod device;
mod stories;

use crate::base::time::{Span, Time};
use crate::plan;
use crate::policy::apps::{App, AppEvent, Inheritance, Keeper, Lane};
use crate::protocol::{AppAnswer, AppRequest, AppVerb};
use device::*;
use fastrand::Rng;

const SEEDS: u64 = 200;
const FAULTS_PER_SEED: usize = 60;
const HOUR: Span = Span::seconds(3600);
const STEP: Span = Span::seconds(5);

struct World {
    device: Device,
    app: App,
    boot: u64,
    tickets: u64,
}

fn start_keeper(device: &mut Device, boot: u64) -> App {
    [Lane::Images, Lane::Compose, Lane::Look].into_iter().for_each(|lane| device.cancel(lane));
    let record = device.disk.clone();
    let has_litter = device.shelf.iter().any(|key| record.versions().all(|it| it.key != *key));
    let found = Inheritance {
        record,
        composed: device.composed,
        has_litter,
        boot,
        variables: device.variables,
    };
    App::new(&plan::App { settle: SETTLE, deadline: DEADLINE, ..Default::default() }, found, device)
}

impl World {
    /// A device on which release 0 has run for an hour.
    fn new(seed: u64) -> Self {
        let mut device = Device {
            random: Rng::with_seed(seed),
            releases: vec![Quality::Good],
            ..Device::default()
        };
        let mut world = Self { app: start_keeper(&mut device, 1), device, boot: 1, tickets: 0 };
        world.run_for(HOUR);
        world
    }

    fn restart_keeper(&mut self) {
        self.app = start_keeper(&mut self.device, self.boot);
    }

    fn cut_power(&mut self) {
        let device = &mut self.device;
        device.cancel(Lane::Compose);
        device.containers.iter_mut().flatten().for_each(|container| container.is_running = false);
        device.composed = None;
        device.tried = None;
        self.boot += 1;
        self.restart_keeper();
    }

    fn stir(&mut self) {
        self.app.handle(AppEvent::Stirred, &mut self.device);
    }

    fn run_for(&mut self, span: Span) {
        let end = self.device.now + span;
        while self.device.now < end {
            let Self { device, app, .. } = self;
            let (before, next_task) = (device.describe(), device.tasks.iter().map(|it| it.1).min());
            let wake = app.next_wake();
            assert!(wake > device.now, "it wakes without end");
            device.now = end.min(device.now + STEP).min(wake).min(next_task.unwrap_or(Time::NEVER));
            device.let_crash();
            if device.describe() != before {
                app.handle(AppEvent::Stirred, device);
            }
            if let Some(index) = device.tasks.iter().position(|it| it.1 <= device.now) {
                let (task, _, record) = device.tasks.remove(index);
                let event = device.finish(&task, &record);
                app.handle(event, device);
            } else if wake <= device.now {
                app.advance(device);
            }
        }
    }

    fn release(&mut self, quality: Quality) -> u64 {
        self.device.releases.push(quality);
        self.device.releases.len() as u64 - 1
    }

    fn ask(&mut self, verb: AppVerb, release: u64) -> AppAnswer {
        self.tickets += u64::from(verb != AppVerb::Ask);
        let request = AppRequest {
            verb,
            ticket: self.tickets,
            compose: release.to_string(),
            images: Vec::new(),
        };
        self.app.request(request, &mut self.device)
    }

    /// The exit status of the last request.
    fn verdict(&mut self) -> u8 {
        let end = self.device.now + HOUR;
        while self.device.now < end {
            if let Some(exit) = self.ask(AppVerb::Ask, 0).exit {
                return exit;
            }
            self.run_for(Span::seconds(1));
        }
        panic!("a request gets no verdict");
    }

    fn running(&self) -> Option<u64> {
        self.device.whole().map(release_of)
    }

    fn some_quality(&mut self) -> Quality {
        use Quality::*;
        self.device
            .random
            .choice([Good, Good, Slow, Crashing, Unhealthy, CannotStart, CannotBeFetched])
            .unwrap()
    }

    fn inject_fault(&mut self) {
        let (quality, index) = (self.some_quality(), self.device.random.usize(..CONTAINERS));
        match self.device.random.u8(..14) {
            0 | 1 => self.cut_power(),
            2 => self.restart_keeper(),
            3..=5 => {
                let release = self.release(quality);
                self.ask(AppVerb::Update, release);
            }
            6 => drop(self.ask(AppVerb::Rollback, 0)),
            7 => {
                self.device.configured = self.release(quality);
                self.cut_power();
            }
            8 => {
                self.device.variables = self.device.random.u64(..3);
                self.restart_keeper();
            }
            9 => self.device.containers[index].iter_mut().for_each(|it| it.is_running = false),
            10 => self.device.containers[index] = None,
            11 => self.device.is_engine_down = true,
            12 => self.device.is_disk_failing = true,
            _ => (self.device.is_engine_down, self.device.is_disk_failing) = (false, false),
        }
        self.stir();
    }

    fn expect_one_whole_version(&mut self) {
        self.run_for(HOUR);
        let (disk, report) = (self.device.disk.clone(), self.app.report());
        let current = disk.current.expect("a version");
        assert_eq!(
            (self.device.whole(), disk.trial),
            (Some(current.effect), None),
            "no whole version runs"
        );
        assert!(self.device.quality(current.effect).works(), "a bad version runs");
        assert_eq!(current.variables, self.device.variables, "it runs with old settings");
        assert!(report.is_up && report.sound_since.is_some());
        let is_stuck =
            self.device.quality(self.device.configured * 100) == Quality::CannotBeFetched;
        assert!(report.trouble.is_none() || is_stuck, "it complains: {:?}", report.trouble);
        assert!(self.device.shelf.len() <= 2, "old versions are not pruned");
        let before = (self.device.writes, self.device.composes);
        self.run_for(HOUR);
        assert_eq!((self.device.writes, self.device.composes), before, "a quiet app costs work");
    }

    fn expect_true_verdict(&mut self) {
        while self.app.report().is_busy {
            self.run_for(STEP);
        }
        let (quality, old) = (self.some_quality(), self.running());
        let (release, composes) = (self.release(quality), self.device.composes);
        self.ask(AppVerb::Update, release);
        let expected = match quality {
            Quality::CannotBeFetched => (2, old),
            _ if quality.works() => (0, Some(release)),
            _ => (1, old),
        };
        assert_eq!((self.verdict(), self.running()), expected, "the verdict on {quality:?}");
        assert_eq!(self.device.disk.current.map(|it| release_of(it.effect)), expected.1);
        assert!(
            expected.0 != 2 || self.device.composes == composes,
            "a refusal has disturbed the app"
        );
    }
}

fn run(seed: u64) {
    let mut world = World::new(seed);
    for _ in 0..FAULTS_PER_SEED {
        world.inject_fault();
        let longest = 1 << world.device.random.u32(8..21);
        let pause = world.device.random.u64(..longest);
        world.run_for(Span(pause));
    }
    (world.device.is_engine_down, world.device.is_disk_failing) = (false, false);
    world.stir();
    world.expect_one_whole_version();
    world.expect_true_verdict();
    world.expect_one_whole_version();
}

#[test]
fn an_app_ends_in_one_whole_version() {
    if let Some(seed) = crate::number_from("SIMULATION_SEED") {
        return run(seed);
    }
    for seed in 0..crate::number_from("SIMULATION_SEEDS").unwrap_or(SEEDS) {
        let outcome = std::panic::catch_unwind(|| run(seed));
        assert!(outcome.is_ok(), "SIMULATION_SEED={seed} cargo test --test simulation an_app_ends");
    }
}
