//! How a job fares: in the words of `status`, and as trials and clocks see it.

use super::saved::{Outcome, Rest};
use super::{FLAPPING, Job, NotifyAccess, Phase, Trigger};
use crate::base::time::{Span, Time};
use crate::plan::{Hook, Ready, Run};
use crate::policy::ScheduleQuery;
use crate::policy::clock::Effort;
use crate::policy::judge::Standing;
use crate::protocol::{JobState, ReasonCode as Code, Switch};

/// A code for programs, and a text for people.
pub type Reason = (Code, String);

fn said(code: Code, text: &str) -> Option<Reason> {
    Some((code, text.into()))
}

fn running(key: &str, hook: Option<&Hook>) -> Option<Reason> {
    Some((Code::Hook, format!("running {key} {}", hook.map_or("", |hook| &hook.command[0]))))
}

impl Job {
    /// The state by the phase alone. The table of jobs also knows whether the job is wanted.
    pub(in crate::policy) fn state(&self) -> JobState {
        match self.phase {
            Phase::Idle => JobState::Waiting,
            Phase::Backoff { .. } => JobState::Backoff,
            Phase::Done { .. } => JobState::Done,
            _ if self.is_step => JobState::Running,
            Phase::PreStart { .. } | Phase::Starting { .. } | Phase::PostStart { .. } => {
                JobState::Starting
            }
            Phase::Ready { .. } => JobState::Ready,
            Phase::ShutdownHook { .. }
            | Phase::StopCommand { .. }
            | Phase::Ending { .. }
            | Phase::Sweeping(_)
            | Phase::PostStop { .. }
            | Phase::Repairing { .. }
            | Phase::Undoing { .. } => JobState::Stopping,
        }
    }

    /// Why it is in its phase. For an idle job, the table of jobs may know more.
    pub(in crate::policy) fn reason(&self, now: Time) -> Option<Reason> {
        let (spec, failure) = (&self.spec, self.attempts.failure());
        let progress = self.progress.text().map(|text| (Code::Progress, text.into()));
        let worry = self.health.worry().map(|miss| (Code::Health, format!("health check: {miss}")));
        match self.phase {
            Phase::Idle => self.conditions.obstacle().cloned(),
            Phase::Backoff { until } => {
                Some((Code::Backoff, format!("{failure}; next try in {}", until - now)))
            }
            Phase::Done { .. } => spec.schedule().and_then(|_| self.reason_to_rest(now)),
            Phase::PreStart { hook } => match self.progress.text() {
                Some(awaited) => said(Code::WaitFor, awaited),
                None if self.is_testing() => said(Code::Hook, "trying only_if"),
                None => running(spec.pre_start_key(), spec.pre_start.get(hook)),
            },
            Phase::Starting { .. } => match (spec.ready, &spec.main_pid_file) {
                _ if self.is_step => progress,
                (Ready::Exec, _) => progress,
                (Ready::Health, _) => {
                    progress.or(worry).or(said(Code::Starting, "waiting for its health check"))
                }
                (Ready::Fork, Some(file)) if self.succession.search().is_some() => said(
                    Code::Starting,
                    &format!("waiting for {file} to name one of its processes"),
                ),
                (Ready::Fork, _) => progress.or(said(Code::Starting, "waiting for it to fork")),
                (Ready::Notify, _) => progress.or(said(Code::Starting, "waiting for READY=1")),
            },
            Phase::PostStart { hook } => running(spec.post_start_key(), spec.post_start.get(hook)),
            Phase::Ready { .. } if self.readiness.is_leaving() => {
                progress.or(said(Code::Stopping, "it has sent STOPPING=1"))
            }
            Phase::Ready { .. } if self.reload.is_announced() => {
                progress.or(said(Code::Progress, "reloading"))
            }
            Phase::Ready { .. } if self.is_kept_stale() => {
                worry.or(said(Code::Masked, "masked, so it is not restarted to take up a change"))
            }
            Phase::Ready { .. } => worry.or(progress),
            Phase::Undoing { .. } => said(Code::Stopping, "being undone"),
            Phase::ShutdownHook { .. } => said(Code::Shutdown, "running on_shutdown"),
            Phase::StopCommand { .. } | Phase::Ending { .. } => {
                let has_failed = self.attempts.outcome() == Outcome::Failed;
                said(Code::Stopping, if has_failed { failure } else { "waiting for it to exit" })
            }
            Phase::Sweeping(_) => said(Code::Stopping, "waiting for its other processes to exit"),
            Phase::PostStop { hook, .. } => running("post_stop", spec.post_stop.get(hook)),
            Phase::Repairing { .. } => {
                let repair = self.repairs.under_way(spec)?;
                Some((Code::Repair, format!("running the repair {}", repair.name)))
            }
        }
    }

    /// Why it is idle, and not about to start.
    pub(in crate::policy) fn reason_to_rest(&self, now: Time) -> Option<Reason> {
        let (spec, failure) = (&self.spec, self.attempts.failure());
        let is_enabled = self.intent.is_enabled(spec);
        match (self.intent.switch(), self.intent.rest()) {
            (Some(Switch::Masked), _) => said(Code::Masked, "masked; see stoker unmask"),
            (_, Some(Rest::Finished)) if self.waits_for_connection() => {
                said(Code::Finished, "it has finished, and starts again at the next connection")
            }
            (_, Some(Rest::Skipped)) => {
                said(Code::Skipped, &format!("skipped: {}", self.progress.text().unwrap_or("")))
            }
            (_, Some(Rest::Finished)) => said(Code::Finished, "it has finished"),
            (Some(Switch::Disabled), _) if !is_enabled => {
                said(Code::Disabled, "disabled; see stoker enable")
            }
            _ if is_enabled && spec.schedule().is_some() => {
                let next = self.next_run().map(|at| format!("next run in {}", at - now));
                let mut text = next.unwrap_or("no further run is due".into());
                if self.attempts.outcome() == Outcome::Failed {
                    text += &format!("; its last run failed: {failure}");
                }
                Some((Code::Scheduled, text))
            }
            (_, Some(Rest::GaveUp)) => Some((Code::GaveUp, format!("gave up: {failure}"))),
            _ if is_enabled && spec.on_connection => {
                let usual = "starts at the first connection";
                said(Code::OnConnection, self.activation.failure().unwrap_or(usual))
            }
            _ if is_enabled && !spec.triggers().is_empty() => {
                said(Code::OnEvent, "waits for an event")
            }
            _ if spec.runs(Run::OnDemand) => said(Code::OnDemand, "runs on demand"),
            _ => said(Code::Manual, "autostart is off"),
        }
    }

    /// Why this job makes the system degraded, if it does.
    pub(in crate::policy) fn trouble(&self, now: Time) -> Option<String> {
        let (name, cause) = (self.name(), self.attempts.failure());
        let failures = if self.has_run_well(now) { 0 } else { self.attempts.failures_in_a_row() };
        let is_excused = !self.intent.is_configured() || self.intent.hold().is_some();
        #[cfg(feature = "apps")]
        if let Some(trouble) = self.app.trouble(self.phase) {
            return Some(format!("{name}: {trouble}"));
        }
        if is_excused || self.comes_and_goes(now) {
            None
        } else if self.phase.is_ready() {
            (failures >= FLAPPING).then(|| {
                format!("{name} is flapping: {failures} failures in a row, the last: {cause}")
            })
        } else if let (Phase::PreStart { .. }, Some(awaited)) = (self.phase, self.progress.text()) {
            Some(format!("{name} is {awaited}"))
        } else if self.intent.rest() == Some(Rest::GaveUp) {
            (!self.spec.runs(Run::OnDemand))
                .then(|| format!("{name} has failed, and is not tried again: {cause}"))
        } else if let Some(cause) = self.activation.failure().filter(|_| self.is_about_to_listen())
        {
            Some(format!("{name} is failing: {cause}"))
        } else {
            let since = self.attempts.trying_since().filter(|_| self.spec.schedule().is_none())?;
            if failures > 0 || self.repairs.awaited_step().is_some() || self.phase.is_backoff() {
                Some(format!("{name} is failing: {cause}"))
            } else {
                self.is_slow(now)
                    .then(|| format!("{name} has been {} for {}", self.state(), now - since))
            }
        }
    }

    /// Returns true if it is wanted, and not yet ready or done. A run on demand is no part of
    /// starting up.
    pub(in crate::policy) fn is_on_its_way(&self) -> bool {
        #[cfg(feature = "apps")]
        if self.app.is_unsettled(self.phase) {
            return true;
        }
        let is_awaited = self.attempts.sound_since().is_none() && !self.spec.runs(Run::OnDemand);
        (self.attempts.trying_since().is_some() && is_awaited) || self.is_stale()
    }

    pub(in crate::policy) fn is_slow(&self, now: Time) -> bool {
        self.attempts.trying_since().is_some_and(|since| now >= since + self.spec.slow_after)
    }

    /// Returns true if it has done nothing but exit on purpose, and is up again or will be.
    fn comes_and_goes(&self, now: Time) -> bool {
        self.attempts.sound_since().is_some() && !self.is_slow(now)
    }

    /// Returns true if the system is to confirm the image for this step's sake.
    pub(in crate::policy) fn awaits_confirmation(&self) -> bool {
        self.conditions.awaits_confirmation() && self.attempts.trying_since().is_some()
    }

    pub(in crate::policy) fn next_run(&self) -> Option<Time> {
        self.spec.schedule().filter(|_| self.intent.admits(Trigger::Event, &self.spec))?;
        self.schedule.next_run()
    }

    pub(in crate::policy) fn schedule_query(&self) -> Option<ScheduleQuery> {
        self.schedule.query(&self.spec).filter(|_| self.intent.admits(Trigger::Event, &self.spec))
    }

    /// Returns true if an app's containers are to stop with its keeper. They outlast a crash of that,
    /// and its restart for new settings.
    #[cfg(feature = "apps")]
    pub fn is_dismissed(&self) -> bool {
        let is_renewing = !self.revisions.is_current()
            && self.intent.is_configured()
            && self.intent.hold().is_none();
        self.attempts.outcome() == Outcome::Asked && !is_renewing
    }

    pub fn notify_access(&self, sender: i32) -> NotifyAccess {
        self.succession.notify_access(sender, &self.processes, &self.spec, self.is_step)
    }

    pub(in crate::policy) fn standing(&self, now: Time) -> Standing {
        #[cfg(feature = "apps")]
        if let Some(standing) = self.app.standing_for_image(self.phase) {
            return standing;
        }
        match self.attempts.sound_since() {
            Some(since) if self.comes_and_goes(now) => Standing::sound(since),
            _ if !self.satisfies_needs() => Standing::FAILING,
            _ if self.phase.is_ready() => self.standing_of_checks(Time(0)),
            _ => Standing::sound(self.attempts.failed_at()),
        }
    }

    /// For a service that is ready. Only passes since `after` count.
    pub(in crate::policy) fn standing_of_checks(&self, after: Time) -> Standing {
        #[cfg(feature = "apps")]
        if let Some(standing) = self.app.standing(self.phase) {
            return standing;
        }
        if self.readiness.is_leaving() {
            return Standing::FAILING;
        }
        self.health.standing(self.since, after, &self.spec)
    }

    /// Returns true if a trial has yet to ask for its checks to pass since `after`.
    pub(in crate::policy) fn is_unexamined(&self, after: Time) -> bool {
        self.phase.is_ready() && !self.spec.health.is_empty() && !self.health.is_examined(after)
    }

    /// Returns true if a look has shown that its start has made no progress for this long.
    pub(in crate::policy) fn is_quiet_for(&self, span: Span) -> bool {
        self.progress.is_quiet_for(span)
    }

    /// What it is doing to come up, in whichever attempt.
    pub(in crate::policy) fn any_effort(&self) -> Effort {
        let idle = self.idle_effort();
        if self.phase.is_coming_up() { self.progress.effort(self.since, idle) } else { idle }
    }

    /// Only a first attempt counts here, or a service could work hard at each new failure.
    pub(in crate::policy) fn first_effort(&self) -> Effort {
        if self.attempts.failures_in_a_row() == 0 { self.any_effort() } else { self.idle_effort() }
    }

    fn idle_effort(&self) -> Effort {
        let held = self.intent.hold().is_some() && !self.phase.is_satisfied();
        Effort { failed_at: self.attempts.failed_at(), held, ..Effort::default() }
    }
}
