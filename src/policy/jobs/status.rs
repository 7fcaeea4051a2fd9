//! The jobs' state in the words of `status`.

use super::neighbours::Blocker;
use super::{Gate, Jobs};
use crate::base::time::Time;
use crate::plan::{Hook, Ready, Run};
use crate::policy::job::FLAPPING;
use crate::policy::{Job, Outcome, Phase, Reloading, Rest, Role};
use crate::protocol::{JobState, ReasonCode as Code, Switch};

/// A code for programs, and a text for people.
pub type Reason = (Code, String);

fn said(code: Code, text: &str) -> Option<Reason> {
    Some((code, text.into()))
}

impl Job {
    /// The state by the phase alone. [`Jobs::state_of`] also knows whether the job is wanted.
    pub(in crate::policy) fn state(&self) -> JobState {
        match self.record.phase {
            Phase::Idle => JobState::Waiting,
            Phase::Backoff => JobState::Backoff,
            Phase::Done => JobState::Done,
            _ if self.record.step => JobState::Running,
            Phase::PreStart | Phase::Starting | Phase::PostStart => JobState::Starting,
            Phase::Ready => JobState::Ready,
            Phase::ShutdownHook
            | Phase::StopCommand
            | Phase::Ending
            | Phase::Sweeping
            | Phase::PostStop => JobState::Stopping,
        }
    }

    /// A service's repair runs this step.
    pub fn is_repair(&self) -> bool {
        !self.links.patients.is_empty()
    }

    /// The pid of the service, or of the step itself.
    pub fn pid(&self) -> Option<i32> {
        self.process(Role::Main).map(|main| self.record.step_pid.unwrap_or(main.pid))
    }

    fn hook_reason(&self, key: &str, hooks: &[Hook]) -> Option<Reason> {
        let program = hooks.get(self.record.index).map_or("", |hook| &hook.command[0]);
        Some((Code::Hook, format!("running {key} {program}")))
    }

    /// Why it is idle, and not about to start.
    fn reason_to_rest(&self, now: Time) -> Option<Reason> {
        let record = &self.record;
        let lapse = || match record.outcome {
            Outcome::Failed => format!("; its last run failed: {}", record.failure),
            Outcome::Asked | Outcome::Finished => String::new(),
        };
        match (record.switch, record.rest) {
            (Some(Switch::Masked), _) => said(Code::Masked, "masked; see stoker unmask"),
            (_, Some(Rest::Skipped)) => {
                Some((Code::Skipped, format!("skipped: {}", record.progress)))
            }
            (_, Some(Rest::Finished)) => said(Code::Finished, "it has finished"),
            (Some(Switch::Disabled), _) if !self.is_enabled() => {
                said(Code::Disabled, "disabled; see stoker enable")
            }
            _ if self.is_enabled() && self.spec.schedule().is_some() => {
                let next = self.next_run().map(|at| format!("next run in {}", at - now));
                Some((Code::Scheduled, next.unwrap_or("no further run is due".into()) + &lapse()))
            }
            (_, Some(Rest::GaveUp)) => Some((Code::GaveUp, format!("gave up: {}", record.failure))),
            _ if self.is_enabled() && self.spec.on_connection => {
                self.obstacle.clone().or(said(Code::OnConnection, "starts at the first connection"))
            }
            _ if self.spec.runs(Run::OnDemand) => said(Code::OnDemand, "runs on demand"),
            _ => said(Code::Manual, "autostart is off"),
        }
    }
}

impl Jobs {
    pub fn state_of(&self, job: &Job) -> JobState {
        let wanted = job.is_wanted() && self.shutdown.is_none();
        if job.record.phase == Phase::Idle && !job.record.step && !wanted {
            JobState::Stopped
        } else {
            job.state()
        }
    }

    /// `absent` is what the state folder waits for, if it does and nothing else is wrong.
    pub fn reason(&self, job: &Job, absent: Option<&str>, now: Time) -> Option<Reason> {
        let record = &job.record;
        let progress =
            (!record.progress.is_empty()).then(|| (Code::Progress, record.progress.clone()));
        let worry = job.health.worry().map(|miss| (Code::Health, format!("health check: {miss}")));
        match record.phase {
            Phase::Idle => self.reason_to_wait(job, absent, now),
            Phase::Backoff => Some((
                Code::Backoff,
                format!("{}; next try in {}", record.failure, record.deadline - now),
            )),
            Phase::Done if job.spec.schedule().is_some() => job.reason_to_rest(now),
            Phase::Done => None,
            Phase::PreStart if job.blocker().is_some() => said(Code::WaitFor, &record.progress),
            Phase::PreStart if job.is_testing() => said(Code::Hook, "trying only_if"),
            Phase::PreStart => job.hook_reason(job.spec.hook_keys()[0], &job.spec.pre_start),
            Phase::Starting if record.step || job.spec.ready == Ready::Exec => progress,
            Phase::Starting => match (job.spec.ready, &job.spec.main_pid_file) {
                (Ready::Health, _) => {
                    progress.or(worry).or(said(Code::Starting, "waiting for its health check"))
                }
                (Ready::Fork, Some(file)) if record.seeking => Some((
                    Code::Starting,
                    format!("waiting for {file} to name one of its processes"),
                )),
                (Ready::Fork, _) => progress.or(said(Code::Starting, "waiting for it to fork")),
                (Ready::Notify | Ready::Exec, _) => {
                    progress.or(said(Code::Starting, "waiting for READY=1"))
                }
            },
            Phase::PostStart => job.hook_reason(job.spec.hook_keys()[1], &job.spec.post_start),
            Phase::Ready if record.leaving => {
                progress.or(said(Code::Stopping, "it has sent STOPPING=1"))
            }
            Phase::Ready if record.reloading == Reloading::Announced => {
                progress.or(said(Code::Progress, "reloading"))
            }
            Phase::Ready => worry.or(progress),
            Phase::ShutdownHook if record.step => said(Code::Stopping, "being undone"),
            Phase::ShutdownHook => said(Code::Shutdown, "running on_shutdown"),
            Phase::StopCommand | Phase::Ending if record.outcome == Outcome::Failed => {
                said(Code::Stopping, &record.failure)
            }
            Phase::StopCommand | Phase::Ending => said(Code::Stopping, "waiting for it to exit"),
            Phase::Sweeping => said(Code::Stopping, "waiting for its other processes to exit"),
            Phase::PostStop => match job.repair_under_way() {
                Some((_, repair)) => {
                    Some((Code::Repair, format!("running the repair {}", repair.label())))
                }
                None => job.hook_reason("post_stop", &job.spec.post_stop),
            },
        }
    }

    fn reason_to_wait(&self, job: &Job, absent: Option<&str>, now: Time) -> Option<Reason> {
        let around = self.around(job, now);
        let name = |id| self.job(id).map_or("", |job| &job.record.name);
        Some(match (job.record.hold, around.blocker) {
            _ if self.shutdown.is_some() => (Code::Shutdown, "the system is shutting down".into()),
            (Some(hold), _) => (Code::Held, hold.status(now).describe()),
            _ if job.retired => (Code::Gate, "it has no valid configuration".into()),
            _ if !around.wanted => return job.reason_to_rest(now),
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
            (None, None) => return job.obstacle.clone(),
        })
    }
}

impl Job {
    /// Why this job makes the system degraded, if it does.
    pub fn trouble(&self, now: Time) -> Option<String> {
        let (record, name) = (&self.record, &self.record.name);
        let (failures, cause) = (self.failures_in_a_row(now), &record.failure);
        if self.retired || record.hold.is_some() || self.comes_and_goes(now) {
            None
        } else if record.phase == Phase::Ready {
            (failures >= FLAPPING).then(|| {
                format!("{name} is flapping: {failures} failures in a row, the last: {cause}")
            })
        } else if let Some(cause) = self.blocker() {
            Some(format!("{name} is {cause}"))
        } else if record.rest == Some(Rest::GaveUp) {
            (!self.spec.runs(Run::OnDemand))
                .then(|| format!("{name} has failed, and is not tried again: {cause}"))
        } else if let Some((_, cause)) =
            self.obstacle.as_ref().filter(|_| self.is_about_to_listen())
        {
            Some(format!("{name} is failing: {cause}"))
        } else {
            let since = record.trying.filter(|_| self.spec.schedule().is_none())?;
            if failures > 0 || record.recovering.is_some() || record.phase == Phase::Backoff {
                Some(format!("{name} is failing: {cause}"))
            } else {
                self.is_slow(now)
                    .then(|| format!("{name} has been {} for {}", self.state(), now - since))
            }
        }
    }

    /// It is wanted, and not yet ready or done. A run on demand is no part of starting up.
    pub fn is_on_its_way(&self) -> bool {
        let is_awaited = self.record.steady.is_none() && !self.spec.runs(Run::OnDemand);
        (self.record.trying.is_some() && is_awaited) || self.is_stale()
    }
}
