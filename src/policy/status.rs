//! The policy's state in the words of `status`.

use super::neighbours::Blocker;
use super::{Gate, Job, Outcome, Phase, Policy, Role};
use crate::base::time::Time;
use crate::plan::{Hook, Ready};

impl Job {
    /// The state by the phase alone. [`Policy::state_of`] also knows whether the job is wanted.
    pub(super) fn state(&self) -> &'static str {
        match self.record.phase {
            Phase::Idle => "waiting",
            Phase::Backoff => "backoff",
            Phase::Done => "done",
            _ if self.record.step => "running",
            Phase::PreStart | Phase::Starting | Phase::PostStart => "starting",
            Phase::Ready => "ready",
            Phase::ShutdownHook
            | Phase::StopCommand
            | Phase::Ending
            | Phase::Sweeping
            | Phase::PostStop => "stopping",
        }
    }

    /// The pid of the service, or of the step itself.
    pub fn pid(&self) -> Option<i32> {
        self.process(Role::Main).map(|main| self.record.step_pid.unwrap_or(main.pid))
    }

    fn hook_reason(&self, key: &str, hooks: &[Hook]) -> Reason {
        let program = hooks.get(self.record.index).map_or("", |hook| &hook.command[0]);
        ("hook", format!("running {key} {program}"))
    }
}

/// A code for programs, and a text for people.
pub type Reason = (&'static str, String);

impl Policy {
    pub fn state_of(&self, job: &Job) -> &'static str {
        let wanted = job.is_wanted() && self.shutdown.is_none();
        if job.record.phase == Phase::Idle && !job.record.step && !wanted {
            "stopped"
        } else {
            job.state()
        }
    }

    pub fn reason(&self, job: &Job, now: Time) -> Option<Reason> {
        let record = &job.record;
        let progress = (!record.progress.is_empty()).then(|| ("progress", record.progress.clone()));
        let worry = job.health.worry().map(|miss| ("health", format!("health check: {miss}")));
        let said = |code, text: &str| Some((code, text.into()));
        match record.phase {
            Phase::Idle => self.reason_to_wait(job, now),
            Phase::Backoff => Some((
                "backoff",
                format!("{}; next try in {}", record.failure, record.deadline - now),
            )),
            Phase::Done => None,
            Phase::PreStart => Some(job.hook_reason("pre_start", &job.spec.pre_start)),
            Phase::Starting if record.step || job.spec.ready == Ready::Exec => progress,
            Phase::Starting if job.spec.ready == Ready::Health => {
                progress.or(worry).or(said("starting", "waiting for its health check"))
            }
            Phase::Starting => progress.or(said("starting", "waiting for READY=1")),
            Phase::PostStart => Some(job.hook_reason("post_start", &job.spec.post_start)),
            Phase::Ready => worry.or(progress),
            Phase::ShutdownHook => said("shutdown", "running on_shutdown"),
            Phase::StopCommand | Phase::Ending if record.outcome == Outcome::Failed => {
                said("stopping", &record.failure)
            }
            Phase::StopCommand | Phase::Ending => said("stopping", "waiting for it to exit"),
            Phase::Sweeping => said("stopping", "waiting for its other processes to exit"),
            Phase::PostStop => Some(job.hook_reason("post_stop", &job.spec.post_stop)),
        }
    }

    fn reason_to_wait(&self, job: &Job, now: Time) -> Option<Reason> {
        let around = self.around(job, now);
        let name = |id| self.job(id).map_or("", |job| &job.record.name);
        Some(match (job.record.hold, around.blocker) {
            _ if self.shutdown.is_some() => ("shutdown", "the system is shutting down".into()),
            (Some(hold), _) => ("held", hold.describe(now)),
            _ if job.retired => ("gate", "it has no valid configuration".into()),
            _ if !around.wanted && job.record.step => ("on-demand", "runs on demand".into()),
            _ if !around.wanted => ("manual", "autostart is off".into()),
            (None, Some(Blocker::Gate)) if self.gate == Gate::Reading => {
                ("gate", "the configuration is being read".into())
            }
            (None, Some(Blocker::Gate)) => {
                ("gate", "waiting for valid configuration and user data".into())
            }
            (None, Some(Blocker::State)) => ("state", "waiting for the state folder".into()),
            (None, Some(Blocker::Repair(step))) => {
                ("recover", format!("waiting for its repair step {}", name(step)))
            }
            (None, Some(Blocker::Needs(index))) => {
                ("needs", format!("needs {}", job.spec.needs[index]))
            }
            (None, Some(Blocker::After(other))) => ("after", format!("after {}", name(other))),
            (None, None) => return job.obstacle.clone(),
        })
    }

    /// Why this job makes the system degraded, if it does.
    pub fn trouble(&self, job: &Job, now: Time) -> Option<String> {
        let (record, name) = (&job.record, &job.record.name);
        let since = record.trying?;
        if record.failures > 0 || record.recovering.is_some() || record.phase == Phase::Backoff {
            Some(format!("{name} is failing: {}", record.failure))
        } else {
            job.is_slow(now).then(|| format!("{name} has been {} for {}", job.state(), now - since))
        }
    }

    /// Whether a job that is wanted is not yet ready or done.
    pub fn is_starting(&self) -> bool {
        self.gate != Gate::Open
            || self.jobs().any(|job| job.record.trying.is_some() || job.is_stale())
    }
}
