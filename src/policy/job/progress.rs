//! Whether a start is getting anywhere, and for how long a service has failed to stay ready.

use super::{FLAPPING, Job};
use crate::base::time::Span;
use crate::policy::clock::Effort;
use crate::policy::jobs::Around;
use crate::policy::{Action, Phase, Query, Turn};

/// A start is looked at this many times within the shortest limit, but within these bounds.
const LOOKS: u64 = 8;
const LOOK_PAUSE: (Span, Span) = (Span(25), Span::seconds(60));

impl Job {
    pub(in crate::policy) fn is_coming_up(&self) -> bool {
        self.is_live() && self.record.phase != Phase::Ready
    }

    pub(super) fn made_progress(&mut self, turn: &Turn<'_>) {
        if self.is_coming_up() {
            self.record.progress_at = turn.now;
        }
    }

    pub(in crate::policy) fn gauged(&mut self, io: u64, turn: &Turn<'_>) {
        (self.gauging, self.gauged_at) = (false, turn.now);
        // The sum falls when a process that has done I/O ends, which is progress too.
        if std::mem::replace(&mut self.record.io, io) != io {
            self.made_progress(turn);
        }
    }

    /// Stops a start that is stuck, and says whether it did.
    pub(super) fn watch_progress(&mut self, turn: &mut Turn<'_>) -> bool {
        let stuck_after = self.spec.stuck_after;
        let limit = self.links.watch.map_or(stuck_after, |watch| watch.min(stuck_after));
        if limit == Span::NEVER || !self.is_coming_up() || self.gauging {
            return false;
        }
        let stuck_at = self.record.progress_at + stuck_after;
        if self.gauged_at >= stuck_at {
            return self
                .abort(format!("stuck: its start made no progress for {stuck_after}"), turn);
        }
        let pause = Span(limit.0 / LOOKS).clamp(LOOK_PAUSE.0, LOOK_PAUSE.1);
        if self.is_due(stuck_at.min(self.gauged_at.max(self.record.since) + pause), turn) {
            self.gauging = true;
            turn.actions.push_back(Action::Census(Query::Gauge(self.id)));
        }
        false
    }

    /// A look has shown that its start has made no progress for this long.
    pub(in crate::policy) fn is_quiet_for(&self, span: Span) -> bool {
        self.gauged_at >= self.record.progress_at + span
    }

    /// Only a first attempt counts, or a service could work hard at each new failure.
    pub(in crate::policy) fn own_effort(&self) -> Effort {
        self.effort_if(self.record.failures == 0)
    }

    pub(in crate::policy) fn effort_if(&self, attempt_counts: bool) -> Effort {
        let record = &self.record;
        let held = record.hold.is_some() && !self.is_satisfied();
        let effort = Effort { failed_at: record.failed_at, held, ..Effort::default() };
        if !self.is_coming_up() || !attempt_counts {
            return effort;
        }
        let gauged_at = self.gauged_at.max(record.progress_at);
        Effort { began: record.since, progress_at: record.progress_at, gauged_at, ..effort }
    }

    /// Keeps the clock of `reboot_after`. A service that is ready gets its chance, and is overdue
    /// only when it fails again.
    pub(super) fn watch_downtime(&mut self, around: &Around, turn: &Turn<'_>) {
        let (limit, ready) = (self.spec.reboot_after, self.record.phase == Phase::Ready);
        // What `status` says of a flapping service changes then, too.
        let is_awaited = self.record.down.is_some() || self.record.failures >= FLAPPING;
        let has_stayed =
            ready && is_awaited && self.is_due(self.record.since + self.spec.backoff.reset, turn);
        self.overdue = false;
        if limit == Span::NEVER
            || !self.is_expected()
            || around.stranded
            || (has_stayed && self.has_passed_every_check())
        {
            self.record.down = None;
        } else if !ready {
            let clock = self.record.down.get_or_insert_default();
            clock.follow(around.effort, turn.now);
            let clock = *clock;
            self.is_due(clock.due(limit), turn);
            self.overdue = clock.has_run_out(limit, around.effort, turn.now);
        }
    }
}
