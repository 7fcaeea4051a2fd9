//! Ending the processes of a job that are on no record.

use super::context::{Context, Flow};
use crate::base::time::{Span, Time};
use crate::policy::{Action, Count, Query, Reach};
use nix::sys::signal::Signal;

/// A sweep reads all of /proc, so the pause between two grows with the time spent waiting.
pub fn sweep_pause(waited: Span) -> Span {
    Span(waited.0 / 2).clamp(Span(10), Span::seconds(2))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sweep {
    pub(super) deadline: Time,
    reach: Reach,
    stage: Stage,
    since: Time,
    next_look: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Unsignalled,
    Signalled,
    Killed,
    Clear,
}

impl Sweep {
    /// One that has yet to send its signal. That holds for a successor too, since the last
    /// supervisor may have died before the signal went out.
    pub fn new(reach: Reach, since: Time, deadline: Time) -> Self {
        Self { deadline, reach, stage: Stage::Unsignalled, since, next_look: since }
    }

    /// For processes that got the stop signal together with the main process.
    pub(super) fn already_signalled(self) -> Self {
        Self { stage: Stage::Signalled, ..self }
    }

    pub fn reach(self) -> Reach {
        self.reach
    }

    pub(super) fn is_clear(self) -> bool {
        self.stage == Stage::Clear
    }

    /// Signals what is left, or only looks for it. From `kill_at` on, the signal is SIGKILL.
    pub(super) fn advance(&mut self, stop: Signal, kill_at: Time, cx: &mut Context<'_>) -> Flow {
        let signal = if cx.is_due(kill_at) {
            if self.stage != Stage::Killed {
                *self = Self { stage: Stage::Killed, since: cx.now, next_look: cx.now, ..*self };
            }
            Some(Signal::SIGKILL)
        } else if self.stage == Stage::Unsignalled {
            self.stage = Stage::Signalled;
            Some(stop)
        } else {
            None
        };
        cx.ask_at(self.next_look, Action::Census(Query::Sweep(cx.id, self.reach, signal)))
    }

    pub(super) fn counted(&mut self, count: &Count, cx: &mut Context<'_>) {
        let is_first_look = self.next_look == self.since;
        if !count.left {
            self.stage = Stage::Clear;
        } else if self.reach == Reach::Leftovers && is_first_look {
            cx.log("killed", &format!("ending what an earlier run has left: {}", count.names));
        }
        self.next_look = cx.now + sweep_pause(cx.now - self.since);
    }
}
