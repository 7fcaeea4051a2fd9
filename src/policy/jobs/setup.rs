//! Brings jobs in: from the run records of an earlier supervisor, and from the configuration.

use super::neighbours::{Links, Outlook};
use super::{Entry, Jobs};
use crate::base::time::{Span, Time};
use crate::policy::job::{Change, Definition};
use crate::policy::outbox::Outbox;
use crate::policy::{Action, Job, JobEvent, JobId, Role, saved};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gate {
    /// The files are being read. Nothing starts yet.
    #[default]
    Reading,
    /// Only rescue jobs start.
    Closed,
    Open,
}

pub struct Setup {
    /// Each job comes after those that it depends on.
    pub jobs: Vec<Wanted>,
    pub gate: Gate,
    /// The state folder has been read.
    pub state_known: bool,
    pub shutdown_timeout: Span,
}

pub struct Wanted {
    pub definition: Definition,
    /// The shortest deadline of a trial that goes by this job.
    pub deadline: Option<Span>,
    /// `[boot] requires` names it.
    pub is_required: bool,
}

impl Links {
    fn watch_for(&mut self, limit: Option<Span>) {
        self.watch = self.watch.into_iter().chain(limit).min().filter(|span| *span != Span::NEVER);
    }
}

impl Jobs {
    /// Takes over a job. It has no definition until `configure` gives it one.
    pub(in crate::policy) fn adopt(&mut self, id: JobId, saved: saved::Job, missed_notify: bool) {
        let Err(place) = self.place_of(&saved.name) else { return };
        if self.entries.len() <= id {
            self.entries.resize_with(id + 1, || None);
        }
        self.by_name.insert(place, id);
        self.entries[id] = Some(Entry {
            job: Job::restore(id, saved, missed_notify),
            links: Links::default(),
            outlook: Outlook::default(),
            wake: Time::NEVER,
            is_on_agenda: false,
            is_touched: false,
        });
    }

    pub(in crate::policy) fn configure(
        &mut self,
        setup: Setup,
        out: &mut Outbox,
    ) -> Vec<(String, Change)> {
        let changes = self.define_all(setup, out);
        self.refresh(out);
        changes
    }

    /// The first `configure` after [`Jobs::adopt`]. No job moves before it has heard all that
    /// happened unseen.
    pub(in crate::policy) fn resume(
        &mut self,
        setup: Setup,
        missed: Vec<(JobId, JobEvent)>,
        out: &mut Outbox,
    ) {
        self.define_all(setup, out);
        for (id, event) in missed {
            if let Some(entry) = self.entry_mut(id) {
                entry.job.handle(event, out);
            }
        }
        self.refresh(out);
    }

    fn define_all(&mut self, setup: Setup, out: &mut Outbox) -> Vec<(String, Change)> {
        self.gate = setup.gate;
        self.state_known = setup.state_known;
        self.shutdown_timeout = setup.shutdown_timeout;
        self.order.clear();
        self.notable.clear();
        self.entries.reserve_exact(setup.jobs.len().saturating_sub(self.entries.len()));
        let mut changes = Vec::new();
        let mut is_kept = vec![false; self.entries.len() + setup.jobs.len()];
        let mut free = 0;
        for Wanted { definition, deadline, is_required } in setup.jobs {
            let spec = definition.spec.clone();
            let id = self.find(&spec.name).map(|job| job.id).unwrap_or_else(|| {
                free = (free..).find(|id| self.entry(*id).is_none()).unwrap_or(free);
                let (name, is_step) = (spec.name.clone(), spec.step.is_some());
                self.adopt(
                    free,
                    saved::Job { name, is_step, since: out.now, ..Default::default() },
                    false,
                );
                free
            });
            is_kept[id] = true;
            self.order.push(id);
            let has_calendar = spec.schedule().is_some_and(|times| !times.calendar.is_empty());
            if spec.reboot_after != Span::NEVER
                || spec.is_irreversible()
                || has_calendar
                || !spec.triggers().is_empty()
            {
                self.notable.push(id);
            }
            let Some(entry) = self.entry_mut(id) else { continue };
            entry.links = Links { is_required, stops_last: spec.stop_last, ..Links::default() };
            entry.links.watch_for(deadline);
            entry.links.watch_for(Some(spec.reboot_after));
            changes.extend(entry.job.define(definition, out).map(|it| (spec.name.clone(), it)));
        }
        for entry in self.entries.iter_mut().flatten().filter(|entry| !is_kept[entry.job.id]) {
            entry.links = Links::default();
            if entry.job.intent.retire() {
                changes.push((entry.job.name().into(), Change::Stopped));
            }
        }
        let order = self.order.clone();
        order.iter().for_each(|id| self.link(*id));
        order.iter().rev().for_each(|id| self.pass_upstream(*id));
        changes
    }

    fn link(&mut self, id: JobId) {
        let Some(spec) = self.job(id).map(|job| job.spec.clone()) else { return };
        let resolve =
            |name: &str| self.find(name).filter(|job| job.intent.is_configured()).map(|job| job.id);
        let needs: Vec<_> = spec.needs.iter().map(|name| resolve(name)).collect();
        let after: Vec<_> = spec.after.iter().filter_map(|name| resolve(name)).collect();
        let steps: Vec<_> = spec.repairs.iter().filter_map(|it| resolve(it.step()?)).collect();
        for other in needs.iter().flatten().chain(&after) {
            self.links(*other).into_iter().for_each(|links| links.dependents.push(id));
        }
        for step in &steps {
            self.links(*step).into_iter().for_each(|links| links.repaired_services.push(id));
        }
        if let Some(links) = self.links(id) {
            links.needs = needs;
            links.after = after;
            links.repair_steps = steps;
        }
    }

    /// What a job depends on is watched for progress as closely as it is, and stops no sooner.
    fn pass_upstream(&mut self, id: JobId) {
        let Some(own) = self.links(id) else { return };
        let (limit, stops_last, steps) = (own.watch, own.stops_last, own.repair_steps.clone());
        for other in own.upstream().collect::<Vec<_>>() {
            let Some(links) = self.links(other) else { continue };
            links.watch_for(limit);
            links.stops_last |= stops_last;
        }
        for step in steps {
            self.links(step).into_iter().for_each(|links| links.watch_for(limit));
        }
    }

    fn links(&mut self, id: JobId) -> Option<&mut Links> {
        self.entry_mut(id).map(|entry| &mut entry.links)
    }

    /// Lets every job advance, once every outlook is up to date: a change rolls down the order, and
    /// a shutdown's wait goes up it.
    pub(super) fn refresh(&mut self, out: &mut Outbox) {
        self.schedule_all();
        let order = self.order.clone();
        for id in order.iter().chain(order.iter().rev()) {
            self.tell_neighbours(*id, out.now);
        }
        self.settle(out);
    }

    pub(super) fn forget_if_gone(&mut self, id: JobId, out: &mut Outbox) {
        let is_gone = |job: &&Job| {
            !job.intent.is_configured() && job.is_at_rest() && job.process(Role::Probe).is_none()
        };
        if let Some(job) = self.job(id).filter(is_gone).filter(|_| self.gate == Gate::Open)
            && let Ok(place) = self.place_of(job.name())
        {
            out.act(Action::Forget(id, job.name().into()));
            self.set_timer(id, Time::NEVER);
            self.by_name.remove(place);
            self.entries[id] = None;
        }
    }
}
