//! The one judge of trials: what is on trial must be sound for `settle`, within `deadline`.

use super::clock::{Clock, Effort};
use super::outbox::Outbox;
use crate::base::time::{Span, Time};

/// How some jobs fare. They are sound while all are up, each of their checks has passed, and none
/// has missed since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    /// `Time::NEVER` while they are not sound.
    pub sound_since: Time,
    /// Until then, all that is missing is the first result of some checks.
    pub undecided_until: Time,
    /// When the oldest probe began that has not answered yet.
    pub probing_since: Time,
}

impl Standing {
    pub const FAILING: Self = Self::undecided(Time(0));

    pub const fn sound(since: Time) -> Self {
        Self { sound_since: since, undecided_until: Time::NEVER, probing_since: Time::NEVER }
    }

    pub const fn undecided(until: Time) -> Self {
        Self { sound_since: Time::NEVER, undecided_until: until, probing_since: Time::NEVER }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            sound_since: self.sound_since.max(other.sound_since),
            undecided_until: self.undecided_until.min(other.undecided_until),
            probing_since: self.probing_since.min(other.probing_since),
        }
    }

    pub fn is_sound(self) -> bool {
        self.sound_since != Time::NEVER
    }
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub settle: Span,
    pub deadline: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Open,
    Sound,
    Overdue,
}

impl Terms {
    /// Advances the trial's clock, and has the policy woken when the ruling may change.
    pub fn rule(
        self,
        standing: Standing,
        effort: Effort,
        clock: &mut Clock,
        out: &mut Outbox,
    ) -> Ruling {
        clock.follow(effort, out.now);
        // While all is up it gets its chance, whatever the clock says.
        if standing.is_sound() {
            let end = standing.sound_since + self.settle;
            let has_settled = out.is_due(end) && standing.probing_since >= end;
            return if has_settled { Ruling::Sound } else { Ruling::Open };
        }
        let is_overdue = out.is_due(clock.due(self.deadline).max(standing.undecided_until))
            && clock.has_run_out(self.deadline, effort, out.now);
        if is_overdue { Ruling::Overdue } else { Ruling::Open }
    }
}
