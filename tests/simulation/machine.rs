//! The pretend machine: its clock, what outlasts a boot and what does not, and the order of events.

use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::checks::{Evidence, Life};
use crate::config::Loaded;
use crate::containers::Engine;
use crate::design::Design;
use crate::errands::{BadReboot, Flash};
use crate::loader::{Loader, Scheme};
use crate::plan::Plan;
use crate::policy::{Accepted, Backlog, Errand, Event, JobId, Memo, Policy, saved};
use crate::processes::{Deed, Fate, Proc};
use crate::supervisor::Supervisor;
use crate::users::Wishes;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 3600;
pub const DAY: u64 = 86_400;
/// One in the morning of a day in 2030, in milliseconds since 1970.
const FIRST_DATE: u64 = (22_000 * DAY + HOUR) * 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Weather {
    #[default]
    Calm,
    /// The supervisor dies now and then, and its helpers are slow.
    Rough,
    /// Processes, forks and helpers fail too.
    Storm,
}

#[derive(Debug)]
pub enum Happening {
    Process(Process, Deed),
    /// A helper, known by its number, does its work; or it answers.
    Work(Errand, u64),
    Answer(Errand, u64),
    Census(u64),
    /// The second half of a restart.
    ContainerStarts(usize),
    /// Init starts a supervisor, if there is none.
    Respawn,
    /// Init has been asked to reboot, and tells the supervisor to shut down.
    InitStops,
    Reset,
}

/// All that a power cut takes with it.
#[derive(Default)]
pub struct Ram {
    pub procs: BTreeMap<i32, Proc>,
    future: BTreeMap<(Time, u64), Happening>,
    pub supervisor: Option<Supervisor>,
    /// The runtime folder.
    pub records: BTreeMap<JobId, saved::Job>,
    /// No run record can be written.
    pub is_runtime_folder_full: bool,
    pub results: BTreeMap<JobId, (Process, Exit)>,
    pub backlogs: BTreeMap<JobId, Backlog>,
    pub memo: Memo,
    pub accepted: Option<Accepted>,
    pub has_history: bool,
    /// The kinds of reboot that have been counted in this boot, by `rejected`.
    pub counted: BTreeSet<bool>,
    pub mounted_at: Time,
    pub lives: BTreeMap<String, Life>,
    pub evidence: Evidence,
}

/// What has happened in all boots.
#[derive(Debug, Default)]
pub struct Tally {
    /// Those that the policy has handled, but for polls and probes.
    pub events: u64,
    pub boots: u32,
    pub deaths: u32,
    pub automatic_reboots: u32,
    pub flash_writes: u32,
    pub runs: BTreeMap<String, u32>,
}

pub struct Machine {
    pub design: Design,
    /// What reading the design gives.
    pub files: Loaded,
    pub random: Rng,
    pub weather: Weather,
    pub trace: bool,
    pub now: Time,
    /// How long the earlier boots have lasted.
    past: Span,
    /// In milliseconds since 1970.
    pub date_at_boot: u64,
    serial: u64,
    pub ram: Ram,
    pub flash: Flash,
    pub loader: Loader,
    pub engine: Engine,
    /// What every reboot's command does, in place of its work.
    pub bad_reboot: Option<BadReboot>,
    pub wishes: BTreeMap<String, Wishes>,
    pub tally: Tally,
    /// The supervisor dies after this many more system calls.
    pub fuse: Option<u32>,
    /// How long it takes to write up an event that a step may run on.
    pub log_time: Span,
    /// The fates of a job's next attempts, last first; and of all attempts after those.
    pub script: BTreeMap<String, Vec<Fate>>,
    pub nature: BTreeMap<String, Fate>,
    /// What `wait_for` and `only_if` find.
    pub path_exists: bool,
    pub condition_holds: bool,
    pub user_data_is_valid: bool,
}

impl Machine {
    /// Its supervisor starts as soon as it runs.
    pub fn new(design: Design, random: Rng, trace: bool) -> Self {
        if trace {
            println!("{}", design.text());
        }
        let scheme = if design.rest.contains("'rauc'") { Scheme::Attempts } else { Scheme::Flag };
        let mut machine = Self {
            files: design.load(),
            design,
            random,
            weather: Weather::Calm,
            trace,
            now: Time(0),
            past: Span::ZERO,
            date_at_boot: FIRST_DATE,
            serial: 0,
            ram: Ram::default(),
            flash: Flash::default(),
            loader: Loader::from_the_factory(scheme),
            engine: Engine::default(),
            bad_reboot: None,
            wishes: BTreeMap::new(),
            tally: Tally::default(),
            fuse: None,
            log_time: Span::ZERO,
            script: BTreeMap::new(),
            nature: BTreeMap::new(),
            path_exists: true,
            condition_holds: true,
            user_data_is_valid: true,
        };
        machine.power_cycle();
        machine
    }

    pub fn power_cycle(&mut self) {
        self.note(&"the machine starts");
        self.past.0 += self.now.0;
        self.date_at_boot += self.now.0;
        (self.now, self.ram, self.fuse) = (Time(0), Ram::default(), None);
        self.tally.boots += 1;
        self.loader.boot();
        self.engine.boot();
        self.wishes.values_mut().for_each(Wishes::boot);
        if self.design.rest.contains(crate::design::MOUNT) && self.is_unlucky(2) {
            self.ram.mounted_at = Time(self.random.u64(..8000));
        }
        self.schedule(Span(1000), Happening::Respawn);
    }

    pub fn policy(&self) -> &Policy {
        &self.ram.supervisor.as_ref().unwrap().policy
    }

    /// The plan that the supervisor would start a job by.
    pub fn plan(&self) -> Rc<Plan> {
        self.policy().current().plan.clone()
    }

    pub fn life(&mut self, name: &str) -> &mut Life {
        self.ram.lives.entry(name.into()).or_default()
    }

    pub fn note(&self, what: &dyn std::fmt::Debug) {
        if self.trace {
            println!("{:>10} {:.300}", self.now.0, format!("{what:?}"));
        }
    }

    pub fn age(&self) -> Time {
        self.now + self.past
    }

    pub fn date_ms(&self) -> u64 {
        self.date_at_boot + self.now.0
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// From a millisecond to half an hour, each order of magnitude alike.
    pub fn some_time(&mut self) -> Span {
        let magnitude = self.random.u32(1..22);
        Span(self.random.u64(1..1 << magnitude))
    }

    /// True one time in `odds`, in a storm.
    pub fn mishap(&mut self, odds: u32) -> bool {
        self.weather == Weather::Storm && self.random.u32(..odds) == 0
    }

    /// The same, in rough weather too.
    pub fn is_unlucky(&mut self, odds: u32) -> bool {
        self.weather >= Weather::Rough && self.random.u32(..odds) == 0
    }

    pub fn schedule(&mut self, after: Span, happening: Happening) {
        let serial = self.next_serial();
        self.ram.future.insert((self.now + after, serial), happening);
    }

    pub fn run_for(&mut self, span: Span) {
        self.run_until(span, |_| false);
    }

    /// Says whether `done` came true within the limit.
    pub fn run_until(&mut self, limit: Span, done: impl Fn(&Self) -> bool) -> bool {
        let (end, mut standstill) = (self.age() + limit, 0);
        while !done(self) {
            let wake = self.ram.supervisor.as_ref().map_or(Time::NEVER, |it| it.policy.next_wake());
            let next = self.ram.future.first_key_value().map_or(Time::NEVER, |((at, _), _)| *at);
            let then = self.now.max(wake.min(next).min(self.now + (end - self.age())));
            standstill = if then == self.now { standstill + 1 } else { 0 };
            assert!(standstill < 1000, "the policy spins");
            self.now = then;
            if next <= self.now {
                let (_, happening) = self.ram.future.pop_first().unwrap();
                self.happen(happening);
            } else if wake <= self.now {
                self.tell(Event::Tick);
            } else {
                return false;
            }
        }
        true
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Process(process, deed) => self.perform(process, deed),
            Happening::Work(errand, helper) => self.work(errand, helper),
            Happening::Answer(errand, helper) => self.answer(errand, helper),
            Happening::Census(helper) => self.answer_census(helper),
            Happening::ContainerStarts(index) => self.start_container(index),
            Happening::Respawn if self.ram.supervisor.is_none() => {
                self.engine.follows_gap = self.ram.accepted.is_some();
                self.start_supervisor(None);
            }
            Happening::Respawn => {}
            Happening::InitStops => self.tell(Event::Shutdown),
            Happening::Reset => self.power_cycle(),
        }
    }
}
