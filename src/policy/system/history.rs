//! When the history goes from RAM to the flash: soon, but without wearing it.

use crate::base::time::{Span, Time};
use crate::policy::outbox::Outbox;
use crate::policy::{Answer, Errand, Topic, Work};
use crate::protocol::{Kind, LastBoot};

const DELAY: Span = Span::seconds(1);
/// Between two writes for the same kind of news.
const PAUSE: Span = Span::seconds(30);
/// Each write is paid off in this long. So a day has at most 48, and those that may be owed.
const COST: Span = Span::seconds(1800);
/// How many may be owed. Routine leaves some over, so that it cannot keep a crash off the flash.
const TROUBLE_CREDIT: u64 = 11;
const ROUTINE_CREDIT: u64 = 5;

/// One kind of news.
#[derive(Default)]
struct News {
    /// When it goes to the state folder, and the earliest time for the next.
    due: Option<Time>,
    not_before: Time,
}

#[derive(Default)]
pub struct History {
    /// Failures and repairs.
    trouble: News,
    /// What somebody has asked for.
    routine: News,
    paid_off: Time,
    /// The last write failed, so a shutdown does not hurry the next.
    has_failed: bool,
    /// The end of this boot, as the state folder was last told it.
    end: Option<LastBoot>,
}

impl History {
    pub fn appended(&mut self, kind: Kind, now: Time) {
        let (news, credit) = match kind {
            Kind::Failure | Kind::Repair => (&mut self.trouble, TROUBLE_CREDIT),
            Kind::Restart | Kind::Settings | Kind::Boot => (&mut self.routine, ROUTINE_CREDIT),
        };
        let affordable = Time(self.paid_off.0.saturating_sub(credit * COST.0));
        news.due.get_or_insert((now + DELAY).max(news.not_before).max(affordable));
    }

    pub fn end(&self) -> Option<&LastBoot> {
        self.end.as_ref()
    }

    /// `end` is there once all jobs have stopped for a shutdown.
    pub(super) fn advance(&mut self, is_shutdown: bool, end: Option<LastBoot>, out: &mut Outbox) {
        if out.is_running(Errand::History) {
            return;
        }
        let hurries = is_shutdown && !self.has_failed;
        let mut times = self.trouble.due.into_iter().chain(self.routine.due);
        if !times.any(|due| hurries || out.is_due(due)) && end == self.end {
            return;
        }
        for news in [&mut self.trouble, &mut self.routine] {
            if news.due.take().is_some() {
                news.not_before = out.now + PAUSE;
            }
        }
        self.end = end;
        self.paid_off = self.paid_off.max(out.now) + COST;
        out.send(Work::History);
    }

    pub fn flushed(&mut self, answer: Result<Answer, String>, out: &mut Outbox) {
        if let Ok(Answer::Flushed(damage)) = &answer {
            damage.iter().for_each(|text| out.problem(Topic::Damage, text));
        }
        self.has_failed = answer.is_err();
        if self.has_failed {
            self.appended(Kind::Failure, out.now);
        }
        out.report(Topic::History, answer.err());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    const DAY: u64 = 86_400;

    /// The seconds of a day at which the flash is written.
    fn writes(news_at: &dyn Fn(u64) -> Option<Kind>) -> Vec<u64> {
        let (mut history, mut out) = (History::default(), Outbox::default());
        let writes = (0..DAY).filter(|second| {
            out.now = Time(second * 1000);
            news_at(*second).inspect(|kind| history.appended(*kind, out.now));
            history.advance(false, None, &mut out);
            out.came_back(Errand::History)
        });
        writes.collect()
    }

    #[rstest]
    fn a_crash_loop_writes_at_most_60_times_a_day(
        #[values(1, 29, 61, 125, 600, 1500)] period: u64,
    ) {
        let kind = |second| if second / period % 3 == 2 { Kind::Restart } else { Kind::Failure };
        let count = writes(&|second| (second % period == 0).then(|| kind(second))).len();
        assert!((48..=60).contains(&count), "{count} writes");
    }

    #[test]
    fn a_crash_is_written_at_once_however_many_requests_came_before() {
        let news = |second| Some(if second == 40_000 { Kind::Failure } else { Kind::Restart });
        assert!(writes(&news).contains(&40_001));
    }
}
