//! How jobs bear on each other: `needs`, `after`, repairs, and the order of restarts and stops.

use super::{Gate, JobId, Jobs, Shutdown};
use crate::base::time::{Span, Time};
use crate::plan::Run;
use crate::policy::clock::Effort;
use crate::policy::job::Intent;
use crate::policy::{Job, Phase, Rest, Role};
use crate::protocol::Switch;

#[derive(Default)]
pub struct Links {
    /// `None` for a name whose definition is invalid.
    pub needs: Vec<Option<JobId>>,
    pub after: Vec<JobId>,
    /// The jobs that name this one in `needs` or `after`.
    pub dependents: Vec<JobId>,
    /// The steps that its repairs run, and the services whose repairs run this step.
    pub repairs: Vec<JobId>,
    pub patients: Vec<JobId>,
    /// The shortest limit that its progress may hold off: its own, or that of a job that waits for it.
    pub watch: Option<Span>,
    /// It has `stop_last`, or a job that has depends on it.
    pub last: bool,
}

impl Links {
    pub(super) fn upstream(&self) -> impl Iterator<Item = JobId> {
        self.needs.iter().flatten().chain(&self.after).copied()
    }
}

/// All that other jobs see of a job. They advance when it changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Outlook {
    /// Ready or done, for `needs`.
    satisfied: bool,
    /// No longer worth waiting for, for `after`.
    settled: bool,
    /// It, or something that it depends on, has yet to take up a change.
    rolling: bool,
    /// During shutdown: it, or something that depends on it, still runs.
    occupied: bool,
    /// It is down, and stays so because it, or a job that it needs, is switched off.
    off: bool,
    at_rest: bool,
    held: bool,
    ended: u32,
    recovering: Option<u32>,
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

/// What the rest of the system means for one job, now.
pub struct Around {
    pub wanted: bool,
    /// A failing service waits for this step.
    pub called: bool,
    /// It is down, and needs a job that stays off.
    pub stranded: bool,
    pub gate_open: bool,
    /// The gate lets this job through.
    pub admitted: bool,
    pub blocker: Option<Blocker>,
    /// It is this job's turn to restart for a change, and it could start again at once.
    pub may_renew: bool,
    pub may_reload: bool,
    /// The attempts that the step of the repair under way has ended, unless it is stopped.
    pub repair_step_ended: Option<u32>,
    pub image_confirmed: bool,
    pub effort: Effort,
    pub shutdown: Option<Shutdown>,
    pub depended_on: bool,
}

impl Jobs {
    pub(super) fn around(&self, job: &Job, now: Time) -> Around {
        let mut patients = job.links.patients.iter().filter_map(|id| self.job(*id));
        let called = job.may_be_called()
            && patients.any(|patient| {
                patient.record.recovering == Some(job.record.ended)
                    && patient.is_wanted()
                    && patient.repair_step() == Some(&job.record.name)
            });
        let repair = job.repair_step().and_then(|name| self.find(name));
        let blocker = self.blocker(job, now);
        let in_turn = !self.any(job.links.upstream(), |outlook| outlook.rolling);
        Around {
            wanted: self.shutdown.is_none() && (job.is_wanted() || called),
            called,
            stranded: self.is_stranded(job),
            gate_open: self.gate == Gate::Open,
            admitted: blocker != Some(Blocker::Gate),
            blocker,
            may_renew: in_turn && blocker.is_none(),
            may_reload: in_turn
                && !job.is_stale()
                && !matches!(blocker, Some(Blocker::Gate | Blocker::State)),
            repair_step_ended: repair
                .filter(|step| step.may_be_called())
                .map(|step| step.record.ended),
            image_confirmed: self.image_confirmed,
            effort: self.effort(job, now),
            shutdown: self.shutdown,
            depended_on: self.is_depended_on(job),
        }
    }

    /// What the job is doing to come up; or if it waits, what those are doing that it waits for.
    fn effort(&self, job: &Job, now: Time) -> Effort {
        if job.links.watch.is_none() {
            return Effort::default();
        }
        let mut effort = job.own_effort();
        if matches!(job.record.phase, Phase::Idle | Phase::Backoff) {
            let job_of = |id: &JobId| self.job(*id);
            let needs = job.links.needs.iter().flatten().filter_map(job_of);
            let after = job.links.after.iter().filter_map(job_of);
            for other in needs.chain(after.filter(|other| !self.is_settled(other, now))) {
                effort = effort.join(other.outlook.effort);
            }
            // Only their own: such a step may itself depend on the service.
            for step in job.links.repairs.iter().filter_map(job_of).filter(|step| step.is_live()) {
                effort = effort.join(step.own_effort());
            }
        }
        effort
    }

    fn any(&self, mut ids: impl Iterator<Item = JobId>, test: fn(&Outlook) -> bool) -> bool {
        ids.any(|id| self.job(id).is_some_and(|job| test(&job.outlook)))
    }

    fn is_stranded(&self, job: &Job) -> bool {
        !job.is_live()
            && !job.is_satisfied()
            && self.any(job.links.needs.iter().flatten().copied(), |outlook| outlook.off)
    }

    fn is_depended_on(&self, job: &Job) -> bool {
        self.shutdown.is_some()
            && self.any(job.links.dependents.iter().copied(), |outlook| outlook.occupied)
    }

    fn admits(&self, job: &Job) -> bool {
        match self.gate {
            Gate::Reading => false,
            Gate::Closed => job.spec.rescue,
            Gate::Open => true,
        }
    }

    /// Looks at the other jobs themselves, not at their outlooks, which may lag within a turn.
    fn blocker(&self, job: &Job, now: Time) -> Option<Blocker> {
        let needs_state =
            job.spec.runs(Run::Once) || !(job.spec.settings.is_empty() || job.spec.rescue);
        if !self.admits(job) {
            return Some(Blocker::Gate);
        }
        if needs_state && !self.state_known {
            return Some(Blocker::State);
        }
        let awaited = job.repair_step().filter(|_| job.record.recovering.is_some());
        let mut steps = job.links.repairs.iter().filter_map(|id| self.job(*id));
        if let Some(step) =
            steps.find(|step| awaited == Some(&step.record.name) || !step.is_at_rest())
        {
            return Some(Blocker::Repair(step.id));
        }
        let satisfied =
            |id: &Option<JobId>| id.and_then(|id| self.job(id)).is_some_and(Job::satisfies_needs);
        let unsettled =
            |id: &&JobId| self.job(**id).is_some_and(|other| !self.is_settled(other, now));
        (job.links.needs.iter().position(|id| !satisfied(id)).map(Blocker::Needs))
            .or_else(|| job.links.after.iter().find(unsettled).copied().map(Blocker::After))
    }

    fn is_settled(&self, job: &Job, now: Time) -> bool {
        job.is_satisfied()
            || job.record.ended > 0
            || job.is_slow(now)
            || !(job.is_wanted() || job.is_about_to_listen())
            || !self.admits(job)
    }

    pub(super) fn tell_neighbours(&mut self, id: JobId, now: Time) {
        let Some(job) = self.job(id) else { return };
        let outlook = Outlook {
            satisfied: job.satisfies_needs(),
            settled: self.is_settled(job, now),
            rolling: job.is_stale()
                || job.record.renewing
                || self.any(job.links.upstream(), |outlook| outlook.rolling),
            occupied: self.shutdown.is_some() && (!job.has_stopped() || self.is_depended_on(job)),
            off: self.is_stranded(job)
                || (job.intent() == Intent::SwitchedOff && !job.satisfies_needs()),
            at_rest: job.is_at_rest(),
            held: !job.may_be_called(),
            ended: job.record.ended,
            recovering: job.record.recovering,
            effort: self.effort(job, now),
        };
        let before = job.outlook;
        if outlook == before {
            return;
        }
        let mut affected = job.links.patients.clone();
        affected.extend(&job.links.repairs);
        if (outlook.satisfied, outlook.settled, outlook.rolling, outlook.effort)
            != (before.satisfied, before.settled, before.rolling, before.effort)
            || outlook.off != before.off
        {
            affected.extend(&job.links.dependents);
        }
        if outlook.occupied != before.occupied {
            affected.extend(job.links.upstream());
        }
        if let Some(Some(job)) = self.jobs.get_mut(id) {
            job.outlook = outlook;
        }
        for other in affected {
            self.schedule(other);
        }
    }
}

impl Job {
    /// By a repair.
    fn may_be_called(&self) -> bool {
        !self.retired && self.record.hold.is_none() && self.record.switch != Some(Switch::Masked)
    }

    /// That it does not run is this device's choice, and says nothing about an image.
    pub(in crate::policy) fn is_excused(&self) -> bool {
        self.outlook.off || self.intent() == Intent::SwitchedOff
    }

    pub(in crate::policy) fn effort(&self) -> Effort {
        self.outlook.effort
    }

    /// Ready with its main process, done at the version now wanted, or not to be waited for.
    pub(in crate::policy) fn satisfies_needs(&self) -> bool {
        let is_over = matches!(self.record.rest, Some(Rest::Finished | Rest::Skipped));
        if is_over || self.serves_on_connection() {
            return true;
        }
        let outdated = self.spec.runs(Run::Once)
            && self.spec.step.as_ref().is_some_and(|step| step.version > self.record.version);
        let alive = self.record.step || self.process(Role::Main).is_some();
        self.is_satisfied() && alive && self.record.step == self.spec.step.is_some() && !outdated
    }
}
