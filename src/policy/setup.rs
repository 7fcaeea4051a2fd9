//! Brings jobs in: from the run records of an earlier supervisor, and from the configuration.

use super::neighbours::Links;
use super::{Action, Hold, Job, JobEvent, JobId, Phase, Policy, Record, Revision, Role, Turn};
use crate::base::process::Exit;
use crate::base::time::{Span, Time};
use crate::plan;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gate {
    /// The files are being read. Nothing starts yet.
    #[default]
    Reading,
    /// Only rescue jobs start.
    Closed,
    Open,
}

#[derive(Clone)]
pub struct Setup {
    /// Each job comes after those that it depends on.
    pub jobs: Vec<Wanted>,
    pub gate: Gate,
    /// The state folder has been read.
    pub state_known: bool,
    pub shutdown_timeout: Span,
}

#[derive(Clone)]
pub struct Wanted {
    pub spec: Rc<plan::Job>,
    pub revision: Revision,
    /// The version that the journal has as done.
    pub recorded: Option<u32>,
    /// The state folder says that it is stopped for ever.
    pub held: bool,
}

/// What a new setup means for a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Started,
    Stopped,
    Restarted,
    Reloaded,
    /// It differs, but no process is disturbed.
    Updated,
}

impl Policy {
    /// Takes over a job. It has no definition until `configure` gives it one. `deaf` means that
    /// notify messages may have been lost since the record was stored.
    pub fn adopt(&mut self, id: JobId, mut record: Record, deaf: bool) {
        if self.ids.contains_key(&record.name) {
            return;
        }
        record.deaf |= deaf && record.phase == Phase::Starting;
        if self.jobs.len() <= id {
            self.jobs.resize_with(id + 1, || None);
        }
        self.ids.insert(record.name.clone(), id);
        self.jobs[id] = Some(Job::new(id, Rc::new(plan::Job::named(&record.name)), record));
    }

    /// An id that no job has, at or after `from`.
    pub fn free_id(&self, from: JobId) -> JobId {
        (from..).find(|id| self.job(*id).is_none()).unwrap_or(from)
    }

    pub fn configure(&mut self, setup: Setup, now: Time) -> Vec<(String, Change)> {
        let changes = self.define_all(setup, now);
        self.refresh_outlooks(now);
        self.settle(now);
        changes
    }

    /// The first `configure` after [`Policy::adopt`]. No job moves before all the exits that
    /// happened unseen are known.
    pub fn resume(&mut self, setup: Setup, departed: &[(JobId, Role, Exit)], now: Time) {
        self.define_all(setup, now);
        for (id, role, exit) in departed {
            if let Some(Some(job)) = self.jobs.get_mut(*id) {
                job.handle(
                    JobEvent::Exited(*role, *exit),
                    &mut Turn { now, actions: &mut self.actions },
                );
            }
        }
        self.refresh_outlooks(now);
        self.settle(now);
    }

    fn define_all(&mut self, setup: Setup, now: Time) -> Vec<(String, Change)> {
        self.gate = setup.gate;
        self.state_known = setup.state_known;
        self.shutdown_timeout = setup.shutdown_timeout;
        let mut changes = Vec::new();
        let mut kept = vec![false; self.jobs.len() + setup.jobs.len()];
        let mut free = 0;
        self.order.clear();
        self.jobs.reserve_exact(setup.jobs.len().saturating_sub(self.jobs.len()));
        for wanted in setup.jobs {
            let name = wanted.spec.name.clone();
            let id = self.ids.get(&name).copied().unwrap_or_else(|| {
                free = self.free_id(free);
                let record = Record {
                    name: name.clone(),
                    step: wanted.spec.step.is_some(),
                    since: now,
                    ..Record::default()
                };
                self.adopt(free, record, false);
                free
            });
            kept[id] = true;
            self.order.push(id);
            if let Some(Some(job)) = self.jobs.get_mut(id) {
                let change = job.define(
                    wanted,
                    setup.state_known,
                    &mut Turn { now, actions: &mut self.actions },
                );
                changes.extend(change.map(|change| (name, change)));
            }
        }
        for job in self.jobs.iter_mut().flatten() {
            job.links = Links::default();
            if !kept[job.id] && !std::mem::replace(&mut job.retired, true) {
                changes.push((job.record.name.clone(), Change::Stopped));
            }
        }
        self.link();
        changes
    }

    fn link(&mut self) {
        for id in self.order.clone() {
            let Some(spec) = self.job(id).map(|job| job.spec.clone()) else { continue };
            let resolve =
                |name: &String| self.find(name).filter(|job| !job.retired).map(|job| job.id);
            let needs: Vec<_> = spec.needs.iter().map(resolve).collect();
            let after: Vec<_> = spec.after.iter().filter_map(resolve).collect();
            let repair = spec.recover.as_ref().and_then(|recover| resolve(&recover.step));
            for other in needs.iter().flatten().chain(&after) {
                self.links(*other, &mut |links| links.dependents.push(id));
            }
            if let Some(step) = repair {
                self.links(step, &mut |links| links.patients.push(id));
            }
            self.links(id, &mut |links| {
                (links.needs, links.after, links.repair) = (needs.clone(), after.clone(), repair)
            });
        }
    }

    fn links(&mut self, id: JobId, change: &mut dyn FnMut(&mut Links)) {
        if let Some(Some(job)) = self.jobs.get_mut(id) {
            change(&mut job.links);
        }
    }

    /// Schedules every job, and brings every outlook up to date before any job acts on one:
    /// `rolling` flows down the order, and `occupied` flows up.
    pub(super) fn refresh_outlooks(&mut self, now: Time) {
        self.schedule_all();
        let order = self.order.clone();
        for id in order.iter().chain(order.iter().rev()) {
            self.tell_neighbours(*id, now);
        }
    }

    pub(super) fn forget_if_gone(&mut self, id: JobId) {
        let gone =
            |job: &&Job| job.retired && job.is_at_rest() && job.process(Role::Probe).is_none();
        if let Some(job) = self.job(id).filter(gone).filter(|_| self.gate == Gate::Open) {
            let (name, wake) = (job.record.name.clone(), job.wake);
            self.timers.remove(&(wake, id));
            self.ids.remove(&name);
            self.jobs[id] = None;
            self.actions.push_back(Action::Forget(id));
        }
    }
}

impl Job {
    /// What it would do to the running service, if `revision` became the wanted one.
    pub fn preview(&self, revision: Revision) -> Option<Change> {
        let runs = !self.record.step && !self.retired && self.process(Role::Main).is_some();
        let restarts = self.takes_restart(self.revision, revision);
        let change = if restarts { Change::Restarted } else { Change::Reloaded };
        (runs && revision != self.revision).then_some(change)
    }

    fn define(&mut self, wanted: Wanted, state_known: bool, turn: &mut Turn<'_>) -> Option<Change> {
        let is_new = std::mem::replace(&mut self.retired, false);
        let differs = self.revision != wanted.revision || self.spec != wanted.spec;
        let revised = std::mem::replace(&mut self.revision, wanted.revision) != wanted.revision;
        if self.spec.health != wanted.spec.health {
            self.health.reset_checks();
        }
        self.spec = wanted.spec;
        self.recorded = wanted.recorded;
        if self.record.unrevised {
            self.record.revision = self.revision;
            self.record.version = self.spec.step.as_ref().map_or(0, |step| step.version);
            self.record.unrevised = !state_known;
        }
        // An adopted process reported its launch to the supervisor before this one.
        if is_new {
            self.handle(JobEvent::Launched, turn);
        }
        if wanted.held && !self.record.hold_loaded {
            self.hold(Hold { until: Time::NEVER, forever: true }, turn);
        }
        // What has changed may be the cure.
        if differs && !is_new {
            self.skip_backoff(turn);
        }
        let reloads = self.is_live()
            && !self.record.step
            && self.record.revision.reload != self.revision.reload;
        if is_new && self.is_wanted() {
            Some(Change::Started)
        } else if revised && self.is_stale() {
            Some(Change::Restarted)
        } else if revised && reloads {
            Some(Change::Reloaded)
        } else {
            (differs || is_new).then_some(Change::Updated)
        }
    }
}
