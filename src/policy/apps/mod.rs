//! Which version of an app should run. Its keeper, a process of its own, carries this out.
//!
//! A version is fetched whole before any container is touched. It then goes on record as on trial,
//! and is kept only once that is on record too. So after a cut the record names one whole version.

mod answers;
mod member;
mod project;
mod record;
mod tasks;

pub use project::Composed;
pub use record::{Record, Stamp, Trial, Version};
pub use tasks::{AppEvent, Keeper, Lane, Source, Task};

use super::clock::{Clock, Effort};
use super::judge::{Ruling, Standing, Terms};
use super::outbox::Outbox;
use crate::base::time::Time;
use crate::plan;
use crate::protocol::{LastUpdate, UpdateResult};
use project::Project;
use tasks::Retry;

/// The configured version may be tried in this many boots, in case it is what ends them.
const MOST_BOOTS: u32 = 3;

/// What a keeper finds when it starts. The numbers are digests.
#[derive(Clone, Default)]
pub struct Inheritance {
    pub record: Record,
    pub composed: Option<Composed>,
    /// There are files of versions that the record does not name.
    pub has_litter: bool,
    pub boot: u64,
    pub variables: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// This version is to take up new variables.
    Variables(Version),
    Configured,
    Update,
    Rollback,
}

/// A version that is being fetched.
#[derive(Clone, Copy)]
struct Wish {
    purpose: Purpose,
    ticket: u64,
    source: Stamp,
}

#[derive(Clone, Copy, PartialEq)]
enum Litter {
    None,
    /// It may be needed again, if a change of settings is taken back.
    Doubtful,
    Certain,
    BeingPruned,
}

pub struct App {
    terms: Terms,
    boot: u64,
    variables: u64,
    source: Stamp,
    record: Record,
    /// While it has a cause, the disk has an earlier record.
    storing: Retry,
    wish: Option<Wish>,
    resolving: Retry,
    configuring: Retry,
    /// The last request that has changed nothing, and why.
    refusal: Option<(u64, String)>,
    /// The ticket of the last rollback.
    rollback: u64,
    clock: Clock,
    /// After a start or a verdict: when to stop waiting for the containers to be sound.
    settling_until: Option<Time>,
    litter: Litter,
    project: Project,
    out: Outbox,
}

impl App {
    pub fn new(plan: &plan::App, found: Inheritance, keeper: &mut dyn Keeper) -> Self {
        let mut app = Self {
            terms: Terms { settle: plan.settle, deadline: plan.deadline },
            boot: found.boot,
            variables: found.variables,
            source: keeper.stamp(),
            record: found.record,
            storing: Retry::default(),
            wish: None,
            resolving: Retry::default(),
            configuring: Retry::default(),
            refusal: None,
            rollback: 0,
            clock: Clock::default(),
            settling_until: Some(keeper.now() + plan.deadline),
            litter: if found.has_litter { Litter::Doubtful } else { Litter::None },
            project: Project::new(found.composed),
            out: Outbox::default(),
        };
        if let Some(trial) = app.record.trial.filter(|trial| trial.boot != found.boot) {
            app.resume(trial, keeper);
        }
        app.advance(keeper);
        app
    }

    /// Nobody has been told that a requested version is kept, so it goes at the first reboot.
    fn resume(&mut self, trial: Trial, keeper: &mut dyn Keeper) {
        let is_configured = self.record.ticket == 0 && trial.version.source.matches(self.source);
        if is_configured && trial.boots < MOST_BOOTS {
            self.record.trial = Some(Trial { boot: self.boot, boots: trial.boots + 1, ..trial });
            self.store(keeper);
        } else {
            self.undo("the device has restarted during its trial", keeper);
        }
    }

    pub fn next_wake(&self) -> Time {
        self.out.wake()
    }

    pub fn handle(&mut self, event: AppEvent, keeper: &mut dyn Keeper) {
        let now = keeper.now();
        match event {
            AppEvent::Stirred => self.project.stir(now),
            AppEvent::Looked(answer) => self.project.looked(answer, now),
            AppEvent::Composed(answer) => self.project.composed(answer, now),
            AppEvent::Pruned => self.litter = Litter::None,
            AppEvent::Fetched(answer) => self.fetched(answer, keeper),
        }
        self.advance(keeper);
    }

    pub fn advance(&mut self, keeper: &mut dyn Keeper) {
        self.out.now = keeper.now();
        self.out.begin_round();
        self.project.aim(&self.record, keeper);
        self.judge(keeper);
        if self.wish.is_none() {
            self.make_wish(keeper);
        }
        let may_compose = self.stale().is_none() || self.resolving.failures > 0;
        self.project.advance(&self.record, may_compose, keeper, &mut self.out);
        if self.storing.cause.is_some() && self.out.is_due(self.storing.at) {
            self.store(keeper);
            self.out.is_due(self.storing.at);
        }
        self.prune(keeper);
    }

    /// For a change that has to be made whether or not the disk takes it.
    fn store(&mut self, keeper: &mut dyn Keeper) {
        self.storing.note(keeper.store(&self.record).err(), keeper.now());
    }

    /// For a change that counts only once it is on the disk.
    fn commit(&mut self, record: Record, keeper: &mut dyn Keeper) -> Result<(), String> {
        let stored = keeper.store(&record);
        if stored.is_ok() {
            self.record = record;
        }
        // A write that has failed may have reached the disk all the same.
        self.storing.note(stored.clone().err(), keeper.now());
        stored
    }

    /// The version that should run, if it was resolved with other variables.
    fn stale(&self) -> Option<Version> {
        self.record.target().filter(|version| version.variables != self.variables)
    }

    fn is_to_configure(&self) -> bool {
        self.record.current.is_none() || !self.record.source.matches(self.source)
    }

    fn standing(&self) -> Standing {
        if self.stale().is_some() { Standing::FAILING } else { self.project.standing() }
    }

    fn judge(&mut self, keeper: &mut dyn Keeper) {
        let Some(trial) = self.record.trial else { return };
        let effort =
            Effort { held: self.project.is_unobserved(&mut self.out), ..Effort::default() };
        match self.terms.rule(self.standing(), effort, &mut self.clock, &mut self.out) {
            Ruling::Sound if self.out.is_due(self.storing.at) => {
                let reason =
                    format!("the new version is kept: it has been sound for {}", self.terms.settle);
                let record = Record { previous: self.record.current, ..self.record.clone() };
                let _ = self.keep(record, trial.version, &reason, keeper);
            }
            Ruling::Overdue => {
                let why = self.resolving.cause.clone().unwrap_or_else(|| self.project.obstacle());
                self.undo(
                    &format!("it was not sound within {}: {why}", self.terms.deadline),
                    keeper,
                );
            }
            Ruling::Sound | Ruling::Open => {}
        }
    }

    fn keep(
        &mut self,
        record: Record,
        version: Version,
        reason: &str,
        keeper: &mut dyn Keeper,
    ) -> Result<(), String> {
        let last_update = verdict(UpdateResult::Kept, reason.into(), keeper);
        let (current, source) = (Some(version), version.source);
        self.commit(
            Record { current, trial: None, source, is_outdated: false, last_update, ..record },
            keeper,
        )?;
        self.begin_settling(keeper);
        Ok(())
    }

    /// The new version may have filled the disk, so the way back does not wait for a write.
    fn undo(&mut self, why: &str, keeper: &mut dyn Keeper) {
        let reason = format!("the new version is undone, since {why}");
        self.record.trial = None;
        self.record.is_outdated |= self.record.ticket == 0;
        self.record.last_update = verdict(UpdateResult::Undone, reason, keeper);
        self.store(keeper);
        self.begin_settling(keeper);
    }

    fn begin_settling(&mut self, keeper: &mut dyn Keeper) {
        self.stop_pruning(keeper);
        self.settling_until = Some(keeper.now() + self.terms.deadline);
        self.litter = Litter::Certain;
        self.resolving = Retry::default();
    }

    fn make_wish(&mut self, keeper: &mut dyn Keeper) {
        let Record { current, previous, trial, .. } = self.record;
        if self.configuring.failures > 0 && self.out.is_due(self.configuring.at) {
            self.source = keeper.stamp();
        }
        let is_from_source = |version: &Version| version.source.matches(self.source);
        if let Some(version) = self.stale().filter(|_| self.out.is_due(self.resolving.at)) {
            self.fetch(Purpose::Variables(version), 0, Source::Again(version), keeper);
        } else if trial.is_some() || !self.is_to_configure() {
            self.configuring = Retry::default();
        } else if let Some(current) = current.filter(is_from_source) {
            // The files are as they were before a version that has failed.
            self.record.source = current.source;
            self.record.is_outdated = false;
            self.configuring = Retry::default();
            self.store(keeper);
        } else if self.out.is_due(self.configuring.at) {
            // A device that falls back to its older image gets the version that it had there.
            let earlier =
                previous.filter(is_from_source).filter(|_| self.configuring.failures == 0);
            self.fetch(
                Purpose::Configured,
                0,
                earlier.map_or(Source::Configured, Source::Again),
                keeper,
            );
        }
    }

    fn fetch(&mut self, purpose: Purpose, ticket: u64, source: Source, keeper: &mut dyn Keeper) {
        self.stop_pruning(keeper);
        let archives = if source == Source::Configured { self.source.archives } else { 0 };
        self.wish = Some(Wish { purpose, ticket, source: Stamp { archives, ..self.source } });
        keeper.begin(Task::Fetch(source), &self.record);
    }

    fn fetched(&mut self, answer: Result<Version, String>, keeper: &mut dyn Keeper) {
        let Some(wish) = self.wish.take() else { return };
        if answer.is_ok() && self.litter == Litter::None {
            self.litter = Litter::Doubtful;
        }
        let version = answer.map(|it| Version { source: wish.source, ..it });
        let failure = version.and_then(|version| self.take_up(version, wish, keeper)).err();
        match wish.purpose {
            Purpose::Variables(_) => self.resolving.note(failure, keeper.now()),
            Purpose::Configured => self.configuring.note(failure, keeper.now()),
            Purpose::Update | Purpose::Rollback => {
                self.refusal = failure.map(|cause| (wish.ticket, cause))
            }
        }
    }

    fn take_up(
        &mut self,
        version: Version,
        wish: Wish,
        keeper: &mut dyn Keeper,
    ) -> Result<(), String> {
        let mut record = Record { ticket: wish.ticket, ..self.record.clone() };
        match (wish.purpose, record.current) {
            // The trial of the settings judges these, and takes them back.
            (Purpose::Variables(old), _) => {
                let trial = self.record.trial.as_mut().map(|trial| &mut trial.version);
                if let Some(target) =
                    trial.or(self.record.current.as_mut()).filter(|it| **it == old)
                {
                    *target = Version { source: old.source, ..version };
                    self.store(keeper);
                }
                Ok(())
            }
            (Purpose::Rollback, previous) => {
                let last_update = verdict(
                    UpdateResult::Undone,
                    "the version before is back, on request".into(),
                    keeper,
                );
                self.commit(
                    Record { current: Some(version), previous, last_update, ..record },
                    keeper,
                )?;
                self.begin_settling(keeper);
                Ok(())
            }
            (_, None) => self.keep(record, version, "its first version is installed", keeper),
            (_, Some(current)) if current.effect == version.effect => {
                self.keep(record, version, "the new version is kept: it changes nothing", keeper)
            }
            (Purpose::Configured | Purpose::Update, Some(_)) => {
                record.trial = Some(Trial { version, boot: self.boot, boots: 1 });
                if wish.purpose == Purpose::Configured {
                    record.source = wish.source;
                }
                self.clock = Clock::default();
                self.commit(record, keeper)
            }
        }
    }

    fn stop_pruning(&mut self, keeper: &mut dyn Keeper) {
        if self.litter == Litter::BeingPruned {
            self.litter = Litter::Certain;
            keeper.cancel(Lane::Images);
        }
    }

    /// An image goes only when no record on the disk can name it, and no container has it.
    fn prune(&mut self, keeper: &mut dyn Keeper) {
        let sound_since = self.standing().sound_since;
        let is_idle =
            self.wish.is_none() && self.record.trial.is_none() && self.storing.cause.is_none();
        let is_due = match self.litter {
            Litter::Certain => self.project.is_composed(),
            Litter::Doubtful => {
                self.out.is_due(sound_since + self.terms.deadline + self.terms.settle)
            }
            Litter::None | Litter::BeingPruned => false,
        };
        if is_idle && is_due {
            self.litter = Litter::BeingPruned;
            keeper.begin(Task::Prune, &self.record);
        }
        let has_settled = sound_since != Time::NEVER && self.litter != Litter::BeingPruned;
        let is_unobserved =
            self.project.is_unobserved(&mut self.out) && self.record.current.is_some();
        self.settling_until
            .take_if(|until| has_settled || (self.out.is_due(*until) && !is_unobserved));
    }
}

fn verdict(result: UpdateResult, reason: String, keeper: &dyn Keeper) -> Option<LastUpdate> {
    Some(LastUpdate { result, reason, time: keeper.date() })
}
