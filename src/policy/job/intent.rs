//! The one answer to "should this job run?", which starts, `status`, `reboot_after` and trials share.

use super::Job;
use crate::base::process::Exit;
use crate::base::time::{Span, Time};
use crate::plan::{Ready, Run};
use crate::policy::judge::Standing;
use crate::policy::{Phase, Turn};
use crate::protocol::Switch;

/// A process that says nothing of being ready must last this long for its exit to pass for idleness.
const SHORTEST_RUN: Span = Span::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Run,
    /// Stopped on request, until that runs out or the next boot.
    Paused,
    /// It runs when a user, a client, its schedule or a repair calls for it.
    OnCall,
    /// It has finished, was skipped, is not tried again, or is no longer configured.
    Over,
    /// This device's user has disabled it, masked it, or stopped it for ever.
    SwitchedOff,
}

impl Job {
    pub(in crate::policy) fn intent(&self) -> Intent {
        let (record, spec) = (&self.record, &self.spec);
        let starts_by_itself =
            self.is_enabled() && !spec.on_connection && !spec.runs(Run::OnDemand);
        if self.is_switched_off()
            || record.switch == Some(Switch::Masked)
            || record.hold.is_some_and(|hold| hold.forever)
        {
            Intent::SwitchedOff
        } else if self.retired || record.rest.is_some() {
            Intent::Over
        } else if !record.requested && !starts_by_itself {
            Intent::OnCall
        } else if record.hold.is_some() {
            Intent::Paused
        } else {
            Intent::Run
        }
    }

    /// Wanted for its own sake; a repair's step may also be called for.
    pub(in crate::policy) fn is_wanted(&self) -> bool {
        self.intent() == Intent::Run
    }

    /// Wanted, or will be when a stop has run out.
    pub(in crate::policy) fn is_expected(&self) -> bool {
        matches!(self.intent(), Intent::Run | Intent::Paused)
    }

    /// In this boot it starts by itself: at once, at a connection, or by its schedule.
    pub(in crate::policy) fn is_enabled(&self) -> bool {
        self.record.pinned.unwrap_or(self.is_enabled_at_boot())
    }

    pub(in crate::policy) fn is_enabled_at_boot(&self) -> bool {
        match self.record.switch.unwrap_or_default() {
            Switch::AsConfigured => self.spec.autostart,
            Switch::Enabled => true,
            Switch::Disabled | Switch::Masked => false,
        }
    }

    /// Whether a service that is always restarted has left because it was idle, as those of a bus
    /// do. One that `requires` names, or that has `reboot_after`, is meant to stay.
    pub(super) fn is_idle_exit(&self, exit: Exit, turn: &Turn<'_>) -> bool {
        let has_shown_life = self.spec.ready != Ready::Exec
            || !self.spec.post_start.is_empty()
            || turn.now - self.record.since >= SHORTEST_RUN;
        exit == Exit::SUCCESS
            && self.record.phase == Phase::Ready
            && has_shown_life
            && !self.is_required
            && self.spec.reboot_after == Span::NEVER
    }

    /// It has done nothing but exit on purpose, and is up again or will be.
    pub(in crate::policy) fn comes_and_goes(&self, now: Time) -> bool {
        self.record.steady.is_some() && !self.is_slow(now)
    }

    pub(in crate::policy) fn standing(&self, now: Time) -> Standing {
        match self.record.steady {
            Some(since) if self.comes_and_goes(now) => Standing::sound(since),
            _ if !self.satisfies_needs() => Standing::FAILING,
            _ if self.record.phase == Phase::Ready => self.standing_of_checks(Time(0)),
            _ => Standing::sound(self.record.failed_at),
        }
    }
}
