//! When to look at a job's pipe, or at its notify socket, again.
//!
//! A wake-up costs far more than moving a line. So while a job keeps writing, its pipe is emptied
//! on a timer and not at each write. A lone line is still moved at once, and the first look that
//! finds nothing ends the timer.

use crate::base::time::{Span, Time};

/// A writer that was slow enough for the long pause fills only a part of its pipe meanwhile.
const SHORT_PAUSE: Span = Span(1);
const LONG_PAUSE: Span = Span(20);
const SLOW_WRITER: usize = 2 << 10;

#[derive(Default)]
pub struct Pace {
    /// Bytes moved since the pipe was last emptied.
    pub moved: usize,
    last_output: Time,
}

impl Pace {
    /// The pipe has been emptied: how long to leave it alone. `None` means until the next write.
    pub fn pause(&mut self, now: Time) -> Option<Span> {
        let moved = std::mem::take(&mut self.moved);
        if moved == 0 || now - std::mem::replace(&mut self.last_output, now) > LONG_PAUSE.doubled(1)
        {
            return None;
        }
        Some(if moved < SLOW_WRITER { LONG_PAUSE } else { SHORT_PAUSE })
    }
}

/// A job's notify messages are read at a thousand a second, after a burst of as many.
#[derive(Default)]
pub struct Allowance {
    /// When those that have been read are paid for, at a millisecond each.
    paid_at: Time,
}

impl Allowance {
    const BURST: Span = Span(1000);

    pub fn spend(&mut self, now: Time) {
        self.paid_at = self.paid_at.max(now) + Span(1);
    }

    /// How long the next message has to wait, if at all.
    pub fn pause(&self, now: Time) -> Option<Span> {
        (self.paid_at - now > Self::BURST).then_some(LONG_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[test]
    fn a_flood_of_notices_is_read_at_a_thousand_a_second() {
        let (mut allowance, mut read) = (Allowance::default(), 0);
        for now in (0..=10_000).map(Time) {
            while allowance.pause(now).is_none() {
                allowance.spend(now);
                read += 1;
            }
        }
        assert_eq!(read, 11_001);
    }

    #[rstest]
    #[case::lone_line(1000, 100, None)]
    #[case::chatter(2, 100, Some(LONG_PAUSE))]
    #[case::chatter_after_its_pause(21, 1000, Some(LONG_PAUSE))]
    #[case::flood(1, 100_000, Some(SHORT_PAUSE))]
    #[case::silence(1, 0, None)]
    fn pauses_only_while_output_keeps_coming(
        #[case] gap: u64,
        #[case] moved: usize,
        #[case] pause: Option<Span>,
    ) {
        let mut pace = Pace { moved, last_output: Time(5000) };
        assert_eq!(pace.pause(Time(5000 + gap)), pause);
        assert_eq!(pace.pause(Time(5001 + gap)), None);
    }
}
