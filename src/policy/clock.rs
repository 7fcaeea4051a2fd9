//! The clock behind `reboot_after` and a boot's `deadline`: how long something has failed to stay
//! ready. It stands still during a first attempt that makes progress, and during a stop on request.

use crate::base::time::{Span, Time};
use serde::{Deserialize, Serialize};

/// What some jobs, and those that they wait for, are doing about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effort {
    /// Of the first attempts under way: the earliest start, the latest progress, and the oldest look
    /// for progress. With none, the first and the last are never.
    pub began: Time,
    pub progress_at: Time,
    pub gauged_at: Time,
    pub failed_at: Time,
    pub held: bool,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            began: Time::NEVER,
            progress_at: Time(0),
            gauged_at: Time::NEVER,
            failed_at: Time(0),
            held: false,
        }
    }
}

impl Effort {
    pub fn join(self, other: Self) -> Self {
        Self {
            began: self.began.min(other.began),
            progress_at: self.progress_at.max(other.progress_at),
            gauged_at: self.gauged_at.min(other.gauged_at),
            failed_at: self.failed_at.max(other.failed_at),
            held: self.held || other.held,
        }
    }
}

/// The time since `since` counts only if no progress is seen after all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    counted: Span,
    /// `None` while it stands still.
    since: Option<Time>,
}

impl Clock {
    pub fn follow(&mut self, effort: Effort, now: Time) {
        let mut since = self.since.unwrap_or(now);
        // Later progress cannot excuse a failure, unless that work was under way already.
        if effort.failed_at > since && effort.began >= effort.failed_at {
            self.counted.0 += (effort.failed_at - since).0;
            since = effort.failed_at;
        }
        since = since.max(effort.progress_at);
        if effort.held {
            self.counted.0 += (now - since).0;
        }
        self.since = (!effort.held).then_some(since);
    }

    pub fn due(self, limit: Span) -> Time {
        self.since.map_or(Time::NEVER, |since| since + Span(limit.0.saturating_sub(self.counted.0)))
    }

    /// Only a look that was taken when the time was up shows that there was no progress.
    pub fn has_run_out(self, limit: Span, effort: Effort, now: Time) -> bool {
        // The time may have been up before the work began.
        let is_working = effort.gauged_at <= effort.progress_at;
        // A restart that follows its failure at once may be up again before any look.
        let has_just_failed = effort.failed_at == now && effort.began == now;
        now.min(effort.gauged_at) >= self.due(limit) && (has_just_failed || !is_working)
    }
}
