//! Shutdown: the jobs stop in reverse order, then what they left is swept, under one deadline.

use super::Jobs;
use crate::base::time::{Span, Time};
use crate::policy::job::{Flow, Prompt, ShutdownTerms, sweep_pause};
use crate::policy::outbox::Outbox;
use crate::policy::{Action, Errand, Job, JobId, Query};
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
    by: Option<JobId>,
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

    /// What it means for one job.
    pub(super) fn terms(self, id: JobId, stops_last: bool, is_depended_on: bool) -> ShutdownTerms {
        let halfway = self.began + Span((self.kill_at - self.began).0 / 2);
        ShutdownTerms {
            is_in_turn: !is_depended_on && (!stops_last || self.stage != Stage::Jobs),
            grace: (self.by == Some(id)).then(|| halfway.min(self.began + ALLOWANCE)),
            halfway,
            kill_at: self.kill_at,
        }
    }

    fn last_call(&self) -> Time {
        Time(self.kill_at.0 - ALLOWANCE.0.min((self.kill_at - self.began).0 / 8))
    }
}

impl Jobs {
    pub fn shutdown(&self) -> Option<Shutdown> {
        self.shutdown
    }

    /// Returns true if the shutdown is over, and what it wrote is on the disk.
    pub(in crate::policy) fn has_stopped(&self, out: &Outbox) -> bool {
        self.shutdown.is_some_and(|shutdown| {
            shutdown.is_over()
                && !out.is_running(Errand::Flush)
                && (!out.is_running_any_but(Errand::Power) || out.now >= shutdown.deadline)
        })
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

    pub(in crate::policy) fn begin_shutdown(&mut self, by: Option<JobId>, out: &mut Outbox) {
        if self.shutdown.is_none() {
            self.resume_shutdown(out.now, self.shutdown_timeout, by);
            out.log("shutdown", &format!("stopping everything, within {}", self.shutdown_timeout));
            self.refresh(out);
        }
    }

    /// The reboot has not come, so the jobs start again.
    pub(in crate::policy) fn call_off_shutdown(&mut self, out: &mut Outbox) {
        self.shutdown = None;
        for id in self.ids() {
            self.prompt_later(id, Prompt::ShutdownCalledOff, out);
        }
        self.refresh(out);
    }

    /// `Flow::Continue` means that jobs have more to do.
    pub(super) fn advance_shutdown(&mut self, out: &mut Outbox) -> Flow {
        let Some(shutdown) = &mut self.shutdown else { return Flow::Wait };
        let now = out.now;
        let mut entries = self.entries.iter().flatten();
        let signal = match shutdown.stage {
            Stage::Jobs => {
                shutdown.wake = shutdown.last_call();
                if now < shutdown.wake
                    && !entries.all(|it| it.links.stops_last || it.job.has_stopped())
                {
                    return Flow::Wait;
                }
                shutdown.stage = Stage::LastJobs;
                shutdown.wake = shutdown.kill_at;
                self.schedule_all();
                return Flow::Continue;
            }
            Stage::LastJobs
                if now >= shutdown.kill_at || entries.all(|it| it.job.has_stopped()) =>
            {
                shutdown.stage = Stage::Sweeping { since: now };
                Some(if now >= shutdown.kill_at { Signal::SIGKILL } else { Signal::SIGTERM })
            }
            Stage::Sweeping { since } if now >= shutdown.wake => {
                (now >= shutdown.kill_at.min(since + SWEEP_GRACE)).then_some(Signal::SIGKILL)
            }
            Stage::LastJobs | Stage::Sweeping { .. } | Stage::Over => return Flow::Wait,
        };
        shutdown.wake = Time::NEVER;
        out.act(Action::Census(Query::SweepAll(signal)));
        Flow::Wait
    }

    pub(super) fn swept_all(&mut self, left: bool, out: &mut Outbox) {
        let left = left || !self.iter().all(Job::is_at_rest);
        let Some(shutdown) = &mut self.shutdown else { return };
        let Stage::Sweeping { since } = shutdown.stage else { return };
        let (now, kill_at) = (out.now, shutdown.kill_at.min(since + SWEEP_GRACE));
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
        out.log("shutdown", end);
    }
}
