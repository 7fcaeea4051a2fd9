//! Has a helper work out the calendars' next times, since that takes the date and the time zone.

use crate::base::calendar::Zone;
use crate::base::time::{Span, Time};
use crate::policy::{Almanac, Answer, Core, Errand, Job, PLAUSIBLE_DATE, Reckoning, Topic, Work};

const RETRY: Span = Span::seconds(5);
/// A time that has come does not come again when the date is set back by less than this.
const DAY: u64 = 86_400;

#[derive(Default)]
pub struct Calendars {
    retry_at: Time,
}

/// The date has been set, so every time has to be worked out again.
pub fn forget(core: &mut Core) {
    core.cancel(Errand::Reckon);
    let ids: Vec<_> = core.jobs.notable().map(|job| job.id).collect();
    let (jobs, mut turn) = core.jobs_and_turn();
    for id in ids {
        jobs.tell(id, &mut turn, &mut |job, _| job.reckoned = false);
    }
}

impl Calendars {
    pub(super) fn advance(&mut self, core: &mut Core) {
        let mut asked: Vec<_> = core.jobs.notable().filter_map(Job::almanac).collect();
        // Its last run is in the state folder. A survey has every job ask again.
        asked.iter_mut().for_each(|almanac| almanac.catch_up &= core.current.state_known);
        let is_free = !core.is_running(Errand::Reckon) && core.jobs.shutdown().is_none();
        if !asked.is_empty() && is_free && core.is_due(self.retry_at) {
            core.send(Work::Reckon(asked));
        }
    }

    pub fn reckoned(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        core.report(
            Topic::Schedule,
            answer.as_ref().err().map(|cause| format!("cannot keep the schedules: {cause}")),
        );
        let Ok(Answer::Reckoned(reckonings)) = answer else {
            return self.retry_at = core.now + RETRY;
        };
        let (jobs, mut turn) = core.jobs_and_turn();
        for reckoning in &reckonings {
            if let Some(id) = jobs.find(&reckoning.job).map(|job| job.id) {
                jobs.tell(id, &mut turn, &mut |job, turn| job.reckon(reckoning, turn));
            }
        }
    }
}

impl Almanac {
    /// The helper's part. `stored` is when the step was last due, by the state folder. Also returns
    /// the time to store in its place, if that has changed.
    pub fn reckon(
        &self,
        date_ms: u64,
        zone: &Zone,
        stored: Option<u64>,
    ) -> (Reckoning, Option<u64>) {
        let date = date_ms / 1000;
        let next_after = |time: u64| {
            let time = i64::try_from(time).ok()?;
            let times = self.calendar.iter().filter_map(|calendar| calendar.next_after(time, zone));
            u64::try_from(times.min()?).ok()
        };
        let believable = |time: &u64| *time < date + DAY;
        let mut last = Some(self.fired).filter(believable).unwrap_or(0);
        let stored = stored.filter(|_| self.catch_up && date >= PLAUSIBLE_DATE);
        if let Some(stored) = stored {
            let known = [stored, last].into_iter().filter(believable).max();
            last = known.filter(|time| *time >= PLAUSIBLE_DATE).unwrap_or(date);
        }
        let missed = stored.is_some() && next_after(last).is_some_and(|next| next <= date);
        let next = next_after(date.max(last));
        let to_store = stored.is_some_and(|stored| stored != last).then_some(last);
        (Reckoning { job: self.job.clone(), date_ms, next, missed }, to_store)
    }
}
