//! Shutdown: the jobs stop in reverse order, then what they left is swept, under one deadline.

use super::{JobId, Jobs, Turn};
use crate::base::time::{Span, Time};
use crate::policy::job::sweep_pause;
use crate::policy::{Action, Job, Query};
use nix::sys::signal::Signal;

/// How long leftovers get between SIGTERM and SIGKILL.
const SWEEP_GRACE: Span = Span::seconds(5);
/// How much of the timeout is kept, at most, for SIGKILL to take effect.
const KILL_MARGIN: Span = Span::seconds(2);
/// The most that is kept of it for the jobs that stop last, and for a step that has asked to finish.
const ALLOWANCE: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shutdown {
    pub began: Time,
    /// From here on, whatever still runs is killed.
    pub kill_at: Time,
    pub deadline: Time,
    /// The job that asked for it.
    pub(in crate::policy) by: Option<JobId>,
    stage: Stage,
    pub(super) wake: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Jobs,
    /// The turn of those with `stop_last`.
    LastJobs,
    Sweeping {
        since: Time,
    },
    Over,
}

impl Shutdown {
    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    pub(in crate::policy) fn halfway(&self) -> Time {
        self.began + Span((self.kill_at - self.began).0 / 2)
    }

    /// Until when the step that asked for it may go on.
    pub(in crate::policy) fn grace(&self) -> Time {
        self.halfway().min(self.began + ALLOWANCE)
    }

    pub(in crate::policy) fn has_reached_last_jobs(&self) -> bool {
        self.stage != Stage::Jobs
    }

    fn last_call(&self) -> Time {
        Time(self.kill_at.0 - ALLOWANCE.0.min((self.kill_at - self.began).0 / 8))
    }
}

impl Jobs {
    pub fn shutdown(&self) -> Option<Shutdown> {
        self.shutdown
    }

    /// Carries on with a shutdown that an earlier supervisor began. Call it before `resume`.
    pub(in crate::policy) fn resume_shutdown(
        &mut self,
        began: Time,
        timeout: Span,
        by: Option<JobId>,
    ) {
        let margin = KILL_MARGIN.min(Span(timeout.0 / 8));
        let (kill_at, deadline) = (began + Span(timeout.0 - margin.0), began + timeout);
        self.shutdown =
            Some(Shutdown { began, kill_at, deadline, by, stage: Stage::Jobs, wake: began });
    }

    pub(in crate::policy) fn begin_shutdown(&mut self, by: Option<JobId>, turn: &mut Turn<'_>) {
        if self.shutdown.is_none() {
            self.resume_shutdown(turn.now, self.shutdown_timeout, by);
            log(turn, format!("stopping everything, within {}", self.shutdown_timeout));
            self.refresh_outlooks(turn.now);
            self.settle(turn);
        }
    }

    /// The reboot has not come, so the jobs start again.
    pub(in crate::policy) fn call_off_shutdown(&mut self, turn: &mut Turn<'_>) {
        self.shutdown = None;
        for job in self.jobs.iter_mut().flatten() {
            (job.listening, job.record.down) = (false, None);
        }
        self.refresh_outlooks(turn.now);
        self.settle(turn);
    }

    /// Says whether jobs have more to do.
    pub(super) fn advance_shutdown(&mut self, turn: &mut Turn<'_>) -> bool {
        let Some(shutdown) = &mut self.shutdown else { return false };
        let (now, mut jobs) = (turn.now, self.jobs.iter().flatten());
        let signal = match shutdown.stage {
            Stage::Jobs => {
                shutdown.wake = shutdown.last_call();
                let is_due =
                    now >= shutdown.wake || jobs.all(|job| job.links.last || job.has_stopped());
                if is_due {
                    (shutdown.stage, shutdown.wake) = (Stage::LastJobs, shutdown.kill_at);
                    self.schedule_all();
                }
                return is_due;
            }
            Stage::LastJobs if now >= shutdown.kill_at || jobs.all(Job::has_stopped) => {
                shutdown.stage = Stage::Sweeping { since: now };
                Some(if now >= shutdown.kill_at { Signal::SIGKILL } else { Signal::SIGTERM })
            }
            Stage::Sweeping { since } if now >= shutdown.wake => {
                (now >= shutdown.kill_at.min(since + SWEEP_GRACE)).then_some(Signal::SIGKILL)
            }
            Stage::LastJobs | Stage::Sweeping { .. } | Stage::Over => return false,
        };
        shutdown.wake = Time::NEVER;
        turn.actions.push_back(Action::Census(Query::SweepAll(signal)));
        false
    }

    pub(super) fn swept_all(&mut self, left: bool, turn: &mut Turn<'_>) {
        let Some(shutdown) = &mut self.shutdown else { return };
        let Stage::Sweeping { since } = shutdown.stage else { return };
        let (now, kill_at) = (turn.now, shutdown.kill_at.min(since + SWEEP_GRACE));
        let left = left || !self.jobs.iter().flatten().all(Job::is_at_rest);
        if left && now < shutdown.deadline {
            let (since, limit) =
                if now < kill_at { (since, kill_at) } else { (kill_at, shutdown.deadline) };
            shutdown.wake = limit.min(now + sweep_pause(now - since));
            return;
        }
        shutdown.stage = Stage::Over;
        let end = if left {
            "out of time: some processes outlived SIGKILL"
        } else {
            "everything has stopped"
        };
        log(turn, end.into());
    }
}

fn log(turn: &mut Turn<'_>, message: String) {
    turn.actions.push_back(Action::Log { job: None, event: "shutdown", message });
}
