//! Shutdown: the jobs stop in reverse order, then what they left is swept, under one deadline.

use super::job::sweep_pause;
use super::{Action, Job, Policy};
use crate::base::time::{Span, Time};
use nix::sys::signal::Signal;

/// How long leftovers get between SIGTERM and SIGKILL.
const SWEEP_GRACE: Span = Span::seconds(5);
/// How much of the timeout is kept, at most, for SIGKILL to take effect.
const KILL_MARGIN: Span = Span::seconds(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shutdown {
    pub began: Time,
    /// From here on, whatever still runs is killed.
    pub kill_at: Time,
    pub deadline: Time,
    stage: Stage,
    pub(super) wake: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Jobs,
    Sweeping { since: Time },
    Over,
}

impl Shutdown {
    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    pub(super) fn halfway(&self) -> Time {
        self.began + Span((self.kill_at - self.began).0 / 2)
    }
}

impl Policy {
    pub fn shutdown(&self) -> Option<Shutdown> {
        self.shutdown
    }

    /// Carries on with a shutdown that an earlier supervisor began. Call it before `configure`.
    pub fn resume_shutdown(&mut self, began: Time, timeout: Span) {
        let margin = KILL_MARGIN.min(Span(timeout.0 / 8));
        let (kill_at, deadline) = (began + Span(timeout.0 - margin.0), began + timeout);
        self.shutdown =
            Some(Shutdown { began, kill_at, deadline, stage: Stage::Jobs, wake: kill_at });
    }

    pub(super) fn begin_shutdown(&mut self, now: Time) {
        if self.shutdown.is_none() {
            self.resume_shutdown(now, self.shutdown_timeout);
            self.log_shutdown(format!("stopping everything, within {}", self.shutdown_timeout));
            self.refresh_outlooks(now);
        }
    }

    pub(super) fn advance_shutdown(&mut self, now: Time) {
        let Some(shutdown) = &mut self.shutdown else { return };
        let signal = match shutdown.stage {
            Stage::Jobs
                if now >= shutdown.kill_at || self.jobs.iter().flatten().all(Job::is_at_rest) =>
            {
                shutdown.stage = Stage::Sweeping { since: now };
                Some(if now >= shutdown.kill_at { Signal::SIGKILL } else { Signal::SIGTERM })
            }
            Stage::Sweeping { since } if now >= shutdown.wake => {
                (now >= shutdown.kill_at.min(since + SWEEP_GRACE)).then_some(Signal::SIGKILL)
            }
            Stage::Jobs | Stage::Sweeping { .. } | Stage::Over => return,
        };
        shutdown.wake = Time::NEVER;
        self.actions.push_back(Action::SweepAll(signal));
    }

    pub(super) fn swept_all(&mut self, left: bool, now: Time) {
        let Some(shutdown) = &mut self.shutdown else { return };
        let Stage::Sweeping { since } = shutdown.stage else { return };
        let kill_at = shutdown.kill_at.min(since + SWEEP_GRACE);
        let left = left || !self.jobs.iter().flatten().all(Job::is_at_rest);
        if left && now < shutdown.deadline {
            let (since, limit) =
                if now < kill_at { (since, kill_at) } else { (kill_at, shutdown.deadline) };
            shutdown.wake = limit.min(now + sweep_pause(now - since));
            return;
        }
        shutdown.stage = Stage::Over;
        self.log_shutdown(
            if left {
                "out of time: some processes outlived SIGKILL"
            } else {
                "everything has stopped"
            }
            .into(),
        );
    }

    fn log_shutdown(&mut self, message: String) {
        self.actions.push_back(Action::Log { job: None, event: "shutdown", message });
    }
}
