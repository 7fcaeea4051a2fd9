//! When the history goes from RAM to the flash: soon, but without wearing it.

use crate::base::time::{Span, Time};
use crate::policy::{Answer, Core, Errand, Topic, Work};
use crate::protocol::LastBoot;

const DELAY: Span = Span::seconds(1);
/// Between two writes for the same kind of news.
const PAUSE: Span = Span::seconds(30);
/// Each write is paid off in this long. So a day has at most 48, and those that may be owed.
const COST: Span = Span::seconds(1800);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    /// A failure or a repair.
    Trouble,
    /// What somebody has asked for.
    Routine,
}

impl News {
    /// Routine leaves some writes over, so that it cannot keep a crash off the flash.
    fn may_owe(self) -> Span {
        Span(COST.0 * if self == Self::Trouble { 11 } else { 5 })
    }
}

#[derive(Default)]
pub struct History {
    /// By [`News`]: when it goes to the state folder, and the earliest time for the next.
    due: [Option<Time>; 2],
    not_before: [Time; 2],
    paid_off: Time,
    /// The last write failed, so a shutdown does not hurry the next.
    failed: bool,
    /// The end of this boot, as the state folder was last told it.
    end: Option<LastBoot>,
}

impl History {
    pub fn grown(&mut self, news: News, core: &Core) {
        let affordable = Time(self.paid_off.0.saturating_sub(news.may_owe().0));
        let at = (core.now + DELAY).max(self.not_before[news as usize]).max(affordable);
        self.due[news as usize].get_or_insert(at);
    }

    pub fn end(&self) -> Option<&LastBoot> {
        self.end.as_ref()
    }

    /// `end` is there once all jobs have stopped for a shutdown.
    pub(super) fn advance(&mut self, core: &mut Core, end: Option<LastBoot>) {
        if !core.current.state_known || core.is_running(Errand::History) {
            return;
        }
        let hurry = core.jobs.shutdown().is_some() && !self.failed;
        let is_due = self.due.iter().flatten().any(|due| hurry || core.is_due(*due));
        if !is_due && end == self.end {
            return;
        }
        for (due, not_before) in self.due.iter_mut().zip(&mut self.not_before) {
            if due.take().is_some() {
                *not_before = core.now + PAUSE;
            }
        }
        (self.end, self.paid_off) = (end, self.paid_off.max(core.now) + COST);
        core.send(Work::History);
    }

    pub fn flushed(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        if let Ok(Answer::Flushed(damage)) = &answer {
            damage.iter().for_each(|text| core.problem(Topic::Damage, text));
        }
        self.failed = answer.is_err();
        if self.failed {
            self.grown(News::Trouble, core);
        }
        core.report(Topic::History, answer.err());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    const DAY: u64 = 86_400;

    /// The seconds of a day at which the flash is written.
    fn writes(news_at: &dyn Fn(u64) -> Option<News>) -> Vec<u64> {
        let (mut history, mut core) = (History::default(), Core::default());
        core.current.state_known = true;
        let writes = (0..DAY).filter(|second| {
            core.now = Time(second * 1000);
            news_at(*second).inspect(|news| history.grown(*news, &core));
            history.advance(&mut core, None);
            core.came_back(Errand::History)
        });
        writes.collect()
    }

    #[rstest]
    fn a_crash_loop_writes_at_most_60_times_a_day(
        #[values(1, 29, 61, 125, 600, 1500)] period: u64,
    ) {
        let kind = |second| if second / period % 3 == 2 { News::Routine } else { News::Trouble };
        let count = writes(&|second| (second % period == 0).then(|| kind(second))).len();
        assert!((48..=60).contains(&count), "{count} writes");
    }

    #[test]
    fn a_crash_is_written_at_once_however_many_requests_came_before() {
        let news = |second| Some(if second == 40_000 { News::Trouble } else { News::Routine });
        assert!(writes(&news).contains(&40_001));
    }
}
