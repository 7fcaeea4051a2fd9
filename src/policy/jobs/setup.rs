//! Brings jobs in: from the run records of an earlier supervisor, and from the configuration.

use super::neighbours::Links;
use super::{JobId, Jobs, Turn};
use crate::base::process::Exit;
use crate::base::time::{Span, Time};
use crate::plan;
use crate::policy::{Action, Hold, Job, JobEvent, Phase, Record, Reloading, Rest, Revision, Role};
use crate::protocol::Switch;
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
    /// Differs from device to device, for jitter.
    pub seed: u64,
}

#[derive(Clone)]
pub struct Wanted {
    pub spec: Rc<plan::Job>,
    pub revision: Revision,
    /// The version that the journal has as done.
    pub recorded: Option<u32>,
    /// The state folder says that it is stopped for ever.
    pub held: bool,
    pub switch: Option<Switch>,
    /// The shortest deadline of a trial that goes by this job.
    pub deadline: Option<Span>,
    /// `[boot] requires` names it.
    pub is_required: bool,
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

impl Jobs {
    /// Takes over a job. It has no definition until `configure` gives it one. `deaf` means that
    /// notify messages may have been lost since the record was stored.
    pub(in crate::policy) fn adopt(&mut self, id: JobId, mut record: Record, deaf: bool) {
        if self.ids.contains_key(&record.name) {
            return;
        }
        record.deaf |= deaf && record.phase == Phase::Starting;
        if deaf && record.reloading == Reloading::Announced {
            record.reloading = Reloading::Answered;
        }
        if self.jobs.len() <= id {
            self.jobs.resize_with(id + 1, || None);
        }
        self.ids.insert(record.name.clone(), id);
        self.jobs[id] = Some(Job::new(id, Rc::new(plan::Job::named(&record.name)), record));
    }

    /// An id that no job has, at or after `from`.
    fn free_id(&self, from: JobId) -> JobId {
        (from..).find(|id| self.job(*id).is_none()).unwrap_or(from)
    }

    pub(in crate::policy) fn configure(
        &mut self,
        setup: Setup,
        turn: &mut Turn<'_>,
    ) -> Vec<(String, Change)> {
        let changes = self.define_all(setup, turn);
        self.refresh_outlooks(turn.now);
        self.settle(turn);
        changes
    }

    /// The first `configure` after [`Jobs::adopt`]. No job moves before all the exits that
    /// happened unseen are known.
    pub(in crate::policy) fn resume(
        &mut self,
        setup: Setup,
        departed: &[(JobId, Role, Exit)],
        turn: &mut Turn<'_>,
    ) {
        self.define_all(setup, turn);
        for (id, role, exit) in departed {
            if let Some(Some(job)) = self.jobs.get_mut(*id) {
                job.handle(JobEvent::Exited(*role, *exit), turn);
            }
        }
        self.refresh_outlooks(turn.now);
        self.settle(turn);
    }

    fn define_all(&mut self, setup: Setup, turn: &mut Turn<'_>) -> Vec<(String, Change)> {
        self.gate = setup.gate;
        self.state_known = setup.state_known;
        self.shutdown_timeout = setup.shutdown_timeout;
        let mut changes = Vec::new();
        let mut kept = vec![false; self.jobs.len() + setup.jobs.len()];
        let mut free = 0;
        self.order.clear();
        self.notable.clear();
        let mut deadlines = Vec::new();
        self.jobs.reserve_exact(setup.jobs.len().saturating_sub(self.jobs.len()));
        for wanted in setup.jobs {
            let name = wanted.spec.name.clone();
            let id = self.ids.get(&name).copied().unwrap_or_else(|| {
                free = self.free_id(free);
                let record = Record {
                    name: name.clone(),
                    step: wanted.spec.step.is_some(),
                    since: turn.now,
                    ..Record::default()
                };
                self.adopt(free, record, false);
                free
            });
            kept[id] = true;
            self.order.push(id);
            deadlines.extend(wanted.deadline.map(|deadline| (id, deadline)));
            let spec = &wanted.spec;
            let has_calendar = spec.schedule().is_some_and(|times| !times.calendar.is_empty());
            if spec.reboot_after != Span::NEVER || spec.is_irreversible() || has_calendar {
                self.notable.push(id);
            }
            if let Some(Some(job)) = self.jobs.get_mut(id) {
                job.seed = setup.seed;
                let change = job.define(wanted, setup.state_known, turn);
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
        self.pass_upstream(&deadlines);
        changes
    }

    fn link(&mut self) {
        for id in self.order.clone() {
            let Some(spec) = self.job(id).map(|job| job.spec.clone()) else { continue };
            let resolve =
                |name: &String| self.find(name).filter(|job| !job.retired).map(|job| job.id);
            let needs: Vec<_> = spec.needs.iter().map(resolve).collect();
            let after: Vec<_> = spec.after.iter().filter_map(resolve).collect();
            let steps = spec.repairs.iter().filter_map(|repair| self.find(repair.step()?));
            let repairs: Vec<_> = steps.filter(|step| !step.retired).map(|step| step.id).collect();
            for other in needs.iter().flatten().chain(&after) {
                self.links(*other, &mut |links| links.dependents.push(id));
            }
            for step in &repairs {
                self.links(*step, &mut |links| links.patients.push(id));
            }
            self.links(id, &mut |links| {
                (links.needs, links.after, links.repairs) =
                    (needs.clone(), after.clone(), repairs.clone())
            });
        }
    }

    /// What a job depends on is watched for progress as closely as it is, and stops no sooner.
    fn pass_upstream(&mut self, deadlines: &[(JobId, Span)]) {
        let watch = |links: &mut Links, limit: Option<Span>| {
            links.watch =
                links.watch.into_iter().chain(limit).min().filter(|span| *span != Span::NEVER);
        };
        for (id, deadline) in deadlines {
            self.links(*id, &mut |links| watch(links, Some(*deadline)));
        }
        for id in self.order.clone().into_iter().rev() {
            let Some(job) = self.job_mut(id) else { continue };
            watch(&mut job.links, Some(job.spec.reboot_after));
            job.links.last |= job.spec.stop_last;
            let (limit, last, steps) = (job.links.watch, job.links.last, job.links.repairs.clone());
            for other in job.links.upstream().collect::<Vec<_>>() {
                self.links(other, &mut |links| {
                    watch(links, limit);
                    links.last |= last;
                });
            }
            for step in steps {
                self.links(step, &mut |links| watch(links, limit));
            }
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

    pub(super) fn forget_if_gone(&mut self, id: JobId, turn: &mut Turn<'_>) {
        let gone =
            |job: &&Job| job.retired && job.is_at_rest() && job.process(Role::Probe).is_none();
        if let Some(job) = self.job(id).filter(gone).filter(|_| self.gate == Gate::Open) {
            let (name, wake) = (job.record.name.clone(), job.wake);
            self.timers.remove(&(wake, id));
            self.ids.remove(&name);
            self.jobs[id] = None;
            turn.actions.push_back(Action::Forget(id, name));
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
        if !is_new && self.spec.schedule() != wanted.spec.schedule() {
            (self.record.next_period, self.record.awaited) = (None, 0);
        }
        // The time zone may have changed too.
        self.reckoned = false;
        self.spec = wanted.spec;
        self.record.switch = self.record.switch.or(wanted.switch);
        if self.record.revision.routes == [0; 2] {
            self.record.revision.routes = self.revision.routes;
        }
        self.recorded = wanted.recorded;
        self.is_required = wanted.is_required;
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
            self.record.rest = self.record.rest.filter(|rest| *rest == Rest::Finished && !revised);
            self.listening = false;
        }
        let reloads = self.is_live() && !self.record.step && self.has_unloaded_settings();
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
