//! How jobs bear on each other: `needs`, `after`, repairs, and the order of restarts and stops.

use super::{Entry, Gate, Jobs};
use crate::base::time::{Span, Time};
use crate::plan::{Remedy, Run};
use crate::policy::clock::Effort;
use crate::policy::job::{Around, Demand, RepairTarget, Trigger};
use crate::policy::{Job, JobId, Phase};

#[derive(Default)]
pub struct Links {
    /// `None` for a name whose definition is invalid.
    pub needs: Vec<Option<JobId>>,
    pub after: Vec<JobId>,
    /// The jobs that name this one in `needs` or `after`.
    pub dependents: Vec<JobId>,
    /// The steps that its repairs run.
    pub repair_steps: Vec<JobId>,
    /// The services whose repairs run this step.
    pub repaired_services: Vec<JobId>,
    /// The shortest limit that its progress may hold off: its own, or that of a job that waits for it.
    pub watch: Option<Span>,
    /// It has `stop_last`, or a job that has depends on it.
    pub stops_last: bool,
    /// `[boot] requires` names it.
    pub is_required: bool,
}

impl Links {
    pub fn upstream(&self) -> impl Iterator<Item = JobId> {
        self.needs.iter().flatten().chain(&self.after).copied()
    }
}

/// All that other jobs see of a job. They advance when their part of it changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Outlook {
    for_dependents: ForDependents,
    /// During a shutdown: it, or something that depends on it, still runs.
    is_occupied: bool,
    // The rest is for the two sides of a repair.
    is_at_rest: bool,
    may_be_called: bool,
    ended: u32,
    awaited_step: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct ForDependents {
    satisfies_needs: bool,
    /// It is no longer worth waiting for, for `after`.
    is_settled: bool,
    /// It, or something that it depends on, has yet to take up a change.
    is_rolling: bool,
    /// It is down, and stays so because it, or a job that it needs, is switched off.
    is_off: bool,
    effort: Effort,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blocker {
    Gate,
    State,
    Repair(JobId),
    /// An index into `needs`.
    Needs(usize),
    After(JobId),
}

fn may_be_called(step: &Job) -> bool {
    step.intent.admits(Trigger::Repair, &step.spec)
}

/// The name of the step that the service's repair waits for.
fn awaited_step(service: &Job) -> Option<&str> {
    service.repairs.awaited_step()?;
    service.repairs.under_way(&service.spec)?.step()
}

impl Jobs {
    pub(super) fn around(&self, entry: &Entry, now: Time) -> Around {
        let Entry { job, links, .. } = entry;
        let blocker = self.blocker(entry, now);
        let is_in_turn = !self.is_behind_a_change(entry);
        let is_called = self.is_called(entry);
        let is_depended_on = self.is_depended_on(entry);
        Around {
            is_wanted: self.shutdown.is_none() && (job.demand() == Demand::Run || is_called),
            is_called,
            is_required: links.is_required,
            is_stranded: self.is_stranded(entry),
            is_gate_open: self.gate == Gate::Open,
            is_admitted: blocker != Some(Blocker::Gate),
            is_blocked: blocker.is_some(),
            may_renew: is_in_turn && blocker.is_none(),
            may_reload: is_in_turn
                && !job.is_stale()
                && !matches!(blocker, Some(Blocker::Gate | Blocker::State)),
            repair_target: self.repair_target(job),
            is_image_confirmed: self.is_image_confirmed,
            effort: self.effort(entry, now),
            watch: links.watch,
            shutdown: self.shutdown.map(|it| it.terms(job.id, links.stops_last, is_depended_on)),
        }
    }

    fn jobs_of<'a>(&'a self, ids: &'a [JobId]) -> impl Iterator<Item = &'a Job> {
        ids.iter().filter_map(|id| self.job(*id))
    }

    fn outlook(&self, id: JobId) -> Outlook {
        self.entry(id).map(|entry| entry.outlook).unwrap_or_default()
    }

    /// Returns true if a failing service waits for this step.
    pub(super) fn is_called(&self, Entry { job: step, links, .. }: &Entry) -> bool {
        let waits = |service: &Job| {
            service.repairs.awaited_step() == Some(step.attempts.ended())
                && service.demand() == Demand::Run
                && awaited_step(service) == Some(step.name())
        };
        self.jobs_of(&links.repaired_services).any(waits) && may_be_called(step)
    }

    fn repair_target(&self, job: &Job) -> Option<RepairTarget> {
        let target = match &job.repairs.under_way(&job.spec)?.remedy {
            Remedy::Step(name) => self.find(name).filter(|step| may_be_called(step)),
            Remedy::Restart(name) => self.find(name).filter(|other| other.demand() == Demand::Run),
            Remedy::MoveAside(_) | Remedy::Restore(_) | Remedy::Command(_) => None,
        }?;
        Some(RepairTarget { ended: target.attempts.ended(), is_live: target.phase().is_live() })
    }

    /// What the job is doing to come up; or if it waits, what those are doing that it waits for.
    fn effort(&self, Entry { job, links, .. }: &Entry, now: Time) -> Effort {
        if links.watch.is_none() {
            return Effort::default();
        }
        let mut effort = job.first_effort();
        if matches!(job.phase(), Phase::Idle | Phase::Backoff { .. }) {
            let after = self.jobs_of(&links.after).filter(|other| !self.is_settled(other, now));
            for id in links.needs.iter().flatten().copied().chain(after.map(|other| other.id)) {
                effort = effort.join(self.effort_of(id));
            }
            // Only their own: such a step may itself depend on the service.
            for step in self.jobs_of(&links.repair_steps).filter(|step| step.phase().is_live()) {
                effort = effort.join(step.first_effort());
            }
        }
        effort
    }

    pub(in crate::policy) fn effort_of(&self, id: JobId) -> Effort {
        self.outlook(id).for_dependents.effort
    }

    /// Returns true if it is this device's choice that the job does not run. That says nothing about
    /// an image.
    pub(in crate::policy) fn is_excused(&self, job: &Job) -> bool {
        self.outlook(job.id).for_dependents.is_off || job.demand() == Demand::SwitchedOff
    }

    /// Returns true if a service's repair runs this step.
    pub fn is_repair(&self, id: JobId) -> bool {
        self.entry(id).is_some_and(|entry| !entry.links.repaired_services.is_empty())
    }

    /// The job, and all that wait for it.
    pub(in crate::policy) fn with_dependents(&self, first: JobId) -> Vec<JobId> {
        let mut ids = vec![first];
        let mut next = 0;
        while let Some(Entry { links, .. }) = ids.get(next).and_then(|id| self.entry(*id)) {
            for id in links.dependents.iter().chain(&links.repaired_services) {
                if !ids.contains(id) {
                    ids.push(*id);
                }
            }
            next += 1;
        }
        ids
    }

    fn is_behind_a_change(&self, entry: &Entry) -> bool {
        entry.links.upstream().any(|id| self.outlook(id).for_dependents.is_rolling)
    }

    fn is_stranded(&self, Entry { job, links, .. }: &Entry) -> bool {
        !job.phase().is_live()
            && !job.phase().is_done()
            && links.needs.iter().flatten().any(|id| self.outlook(*id).for_dependents.is_off)
    }

    fn is_depended_on(&self, entry: &Entry) -> bool {
        self.shutdown.is_some()
            && entry.links.dependents.iter().any(|id| self.outlook(*id).is_occupied)
    }

    fn admits(&self, job: &Job) -> bool {
        match self.gate {
            Gate::Reading => false,
            Gate::Closed => job.spec.rescue,
            Gate::Open => true,
        }
    }

    /// Looks at the other jobs themselves, not at their outlooks, which may lag within a turn.
    pub(super) fn blocker(&self, Entry { job, links, .. }: &Entry, now: Time) -> Option<Blocker> {
        let needs_state =
            job.spec.runs(Run::Once) || !(job.spec.settings.is_empty() || job.spec.rescue);
        if !self.admits(job) {
            return Some(Blocker::Gate);
        }
        if needs_state && !self.state_known {
            return Some(Blocker::State);
        }
        let is_awaited = |step: &&Job| awaited_step(job) == Some(step.name()) || !step.is_at_rest();
        if let Some(step) = self.jobs_of(&links.repair_steps).find(is_awaited) {
            return Some(Blocker::Repair(step.id));
        }
        let satisfied =
            |id: &Option<JobId>| id.and_then(|id| self.job(id)).is_some_and(Job::satisfies_needs);
        if let Some(index) = links.needs.iter().position(|id| !satisfied(id)) {
            return Some(Blocker::Needs(index));
        }
        let unsettled = self.jobs_of(&links.after).find(|other| !self.is_settled(other, now));
        unsettled.map(|other| Blocker::After(other.id))
    }

    fn is_settled(&self, job: &Job, now: Time) -> bool {
        job.phase().is_satisfied()
            || job.attempts.ended() > 0
            || job.is_slow(now)
            || !(job.demand() == Demand::Run || job.is_about_to_listen())
            || !self.admits(job)
    }

    pub(super) fn tell_neighbours(&mut self, id: JobId, now: Time) {
        let Some(entry) = self.entry(id) else { return };
        let Entry { job, links, outlook: before, .. } = entry;
        let outlook = Outlook {
            for_dependents: ForDependents {
                satisfies_needs: job.satisfies_needs(),
                is_settled: self.is_settled(job, now),
                is_rolling: job.is_stale()
                    || job.revisions.is_renewing()
                    || self.is_behind_a_change(entry),
                is_off: self.is_stranded(entry)
                    || (job.demand() == Demand::SwitchedOff && !job.satisfies_needs()),
                effort: self.effort(entry, now),
            },
            is_occupied: self.shutdown.is_some()
                && (!job.has_stopped() || self.is_depended_on(entry)),
            is_at_rest: job.is_at_rest(),
            may_be_called: may_be_called(job),
            ended: job.attempts.ended(),
            awaited_step: job.repairs.awaited_step(),
        };
        if outlook == *before {
            return;
        }
        let mut affected = links.repaired_services.clone();
        affected.extend(&links.repair_steps);
        if outlook.for_dependents != before.for_dependents {
            affected.extend(&links.dependents);
        }
        if outlook.is_occupied != before.is_occupied {
            affected.extend(links.upstream());
        }
        if let Some(entry) = self.entry_mut(id) {
            entry.outlook = outlook;
        }
        affected.into_iter().for_each(|other| self.schedule(other));
    }
}
