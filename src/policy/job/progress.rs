//! Whether a start is getting anywhere: by a new `STATUS=`, or by storage I/O.

use super::context::Context;
use super::saved;
use crate::base::time::{Span, Time};
use crate::policy::clock::Effort;
use crate::policy::{Action, Query};

/// A start is looked at this many times within the shortest limit, but within these bounds.
const LOOKS: u64 = 8;
const SHORTEST_PAUSE: Span = Span(25);
const LONGEST_PAUSE: Span = Span::seconds(60);

pub struct Progress {
    saved: saved::Progress,
    /// A look at the job's I/O is under way.
    is_gauging: bool,
    /// When the last look came back.
    gauged_at: Time,
}

impl Progress {
    pub fn restore(saved: saved::Progress) -> Self {
        Self { saved, is_gauging: false, gauged_at: Time(0) }
    }

    pub fn save(&self) -> saved::Progress {
        self.saved.clone()
    }

    pub fn text(&self) -> Option<&str> {
        Some(self.saved.text.as_str()).filter(|text| !text.is_empty())
    }

    /// Returns true if a look has shown that the start has made no progress for this long.
    pub fn is_quiet_for(&self, span: Span) -> bool {
        self.gauged_at >= self.saved.made_at + span
    }

    /// Adds a start that began at `began` to `effort`.
    pub fn effort(&self, began: Time, effort: Effort) -> Effort {
        let progress_at = self.saved.made_at;
        Effort { began, progress_at, gauged_at: self.gauged_at.max(progress_at), ..effort }
    }

    pub fn begin_attempt(&mut self, now: Time) {
        self.saved = saved::Progress { text: String::new(), made_at: now, io: 0 };
    }

    pub fn made(&mut self, now: Time) {
        self.saved.made_at = now;
    }

    /// Returns true if the text is new.
    pub fn set_text(&mut self, text: String) -> bool {
        std::mem::replace(&mut self.saved.text, text) != self.saved.text
    }

    /// Returns true if there has been I/O since the last look. The sum falls when a process that has
    /// done I/O ends, which counts too.
    pub fn gauged(&mut self, io: u64, now: Time) -> bool {
        self.is_gauging = false;
        self.gauged_at = now;
        std::mem::replace(&mut self.saved.io, io) != io
    }

    /// Keeps looking at a start that began at `since`. Returns true if it is stuck.
    pub fn watch(&mut self, since: Time, watch: Option<Span>, cx: &mut Context<'_>) -> bool {
        let stuck_after = cx.spec.stuck_after;
        let limit = watch.map_or(stuck_after, |watch| watch.min(stuck_after));
        if limit == Span::NEVER || self.is_gauging {
            return false;
        }
        if self.is_quiet_for(stuck_after) {
            return true;
        }
        let pause = Span(limit.0 / LOOKS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if cx.is_due((self.saved.made_at + stuck_after).min(self.gauged_at.max(since) + pause)) {
            self.is_gauging = true;
            cx.act(Action::Census(Query::Gauge(cx.id)));
        }
        false
    }
}
