//! When the history goes from RAM to the flash: soon, but without wearing it.

use crate::base::time::{Span, Time};
use crate::policy::{Answer, Core, Errand, Topic, Work};

/// An exit reaches the flash soon after a quiet spell. In a crash loop the pause between writes
/// doubles, from the first of these to the second.
const DELAY: Span = Span::seconds(1);
const PAUSE: (Span, Span) = (Span::seconds(30), Span::seconds(3600));

#[derive(Default)]
pub struct History {
    /// Something may be waiting to go to the state folder then.
    due: Option<Time>,
    /// The last write failed, so a shutdown does not hurry the next.
    failed: bool,
    flushed_at: Time,
    pause: Span,
}

impl History {
    pub fn grown(&mut self, core: &Core) {
        self.due.get_or_insert((core.now + DELAY).max(self.flushed_at + self.pause));
    }

    pub(super) fn advance(&mut self, core: &mut Core) {
        let hurry = core.jobs.shutdown().is_some() && !self.failed;
        let may_write = core.current.state_known && !core.is_running(Errand::History);
        if !may_write || self.due.take_if(|due| hurry || core.is_due(*due)).is_none() {
            return;
        }
        let was_quiet = core.now - self.flushed_at > self.pause.doubled(1);
        self.pause =
            if was_quiet { PAUSE.0 } else { self.pause.doubled(1).clamp(PAUSE.0, PAUSE.1) };
        self.flushed_at = core.now;
        core.send(Work::History);
    }

    pub fn flushed(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        if let Ok(Answer::Flushed(damage)) = &answer {
            damage.iter().for_each(|text| core.problem(Topic::Damage, text));
        }
        self.failed = answer.is_err();
        if self.failed {
            self.grown(core);
        }
        core.report(Topic::History, answer.err());
    }
}
