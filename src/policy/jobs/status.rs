//! What `status` says of a job that depends on the others.

use super::neighbours::Blocker;
use super::{Entry, Gate, Jobs};
use crate::base::time::Time;
use crate::policy::job::{Demand, Reason};
use crate::policy::{Job, Phase};
use crate::protocol::{JobState, ReasonCode as Code};

impl Jobs {
    pub fn state_of(&self, job: &Job) -> JobState {
        let is_wanted = job.demand() == Demand::Run && self.shutdown.is_none();
        if job.phase() == Phase::Idle && !job.is_step() && !is_wanted {
            JobState::Stopped
        } else {
            job.state()
        }
    }

    /// `absent` is what the state folder waits for, if it does and nothing else is wrong.
    pub(in crate::policy) fn reason(
        &self,
        job: &Job,
        absent: Option<&str>,
        now: Time,
    ) -> Option<Reason> {
        match self.entry(job.id).filter(|_| job.phase() == Phase::Idle) {
            Some(entry) => self.reason_to_wait(entry, absent, now),
            None => job.reason(now),
        }
    }

    fn reason_to_wait(&self, entry: &Entry, absent: Option<&str>, now: Time) -> Option<Reason> {
        let job = &entry.job;
        let name = |id| self.job(id).map_or("", Job::name);
        let is_wanted = job.demand() == Demand::Run || self.is_called(entry);
        Some(match (job.intent.hold(), self.blocker(entry, now)) {
            _ if self.shutdown.is_some() => (Code::Shutdown, "the system is shutting down".into()),
            (Some(hold), _) => (Code::Held, hold.status(now).describe()),
            _ if !job.intent.is_configured() => {
                (Code::Gate, "it has no valid configuration".into())
            }
            _ if !is_wanted => return job.reason_to_rest(now),
            (None, Some(Blocker::Gate)) if self.gate == Gate::Reading => {
                (Code::Gate, "the configuration is being read".into())
            }
            (None, Some(Blocker::Gate)) => (
                Code::Gate,
                absent.unwrap_or("waiting for valid configuration and user data").into(),
            ),
            (None, Some(Blocker::State)) => {
                let cause = absent.map(|cause| format!(": {cause}")).unwrap_or_default();
                (Code::State, format!("waiting for the state folder{cause}"))
            }
            (None, Some(Blocker::Repair(step))) => {
                (Code::Recover, format!("waiting for its repair step {}", name(step)))
            }
            (None, Some(Blocker::Needs(index))) => {
                (Code::Needs, format!("needs {}", job.spec.needs[index]))
            }
            (None, Some(Blocker::After(other))) => (Code::After, format!("after {}", name(other))),
            (None, None) => return job.reason(now),
        })
    }
}
