//! Has a helper work out the calendars' next times, since that takes the date and the time zone.

use crate::base::calendar::Zone;
use crate::base::time::{Span, Time};
use crate::policy::job::Prompt;
use crate::policy::outbox::Outbox;
use crate::policy::{
    Answer, Current, Errand, Job, Jobs, NextRun, PLAUSIBLE_DATE, ScheduleQuery, Topic, Work,
};

const RETRY: Span = Span::seconds(5);
/// A time that has come does not come again when the date is set back by less than this.
const DAY: u64 = 86_400;

#[derive(Default)]
pub struct Calendars {
    retry_at: Time,
}

/// The date has been set, so every time has to be worked out again.
pub fn forget(jobs: &mut Jobs, out: &mut Outbox) {
    out.cancel(Errand::Schedules);
    let ids: Vec<_> = jobs.notable().map(|job| job.id).collect();
    ids.into_iter().for_each(|id| jobs.prompt(id, Prompt::DateSet, out));
}

impl Calendars {
    pub(super) fn advance(&mut self, current: &Current, jobs: &Jobs, out: &mut Outbox) {
        let mut queries: Vec<_> = jobs.notable().filter_map(Job::schedule_query).collect();
        // Its last run is in the state folder. A survey has every job ask again.
        queries.iter_mut().for_each(|query| query.catch_up &= current.state_known);
        let is_free = !out.is_running(Errand::Schedules) && jobs.shutdown().is_none();
        if !queries.is_empty() && is_free && out.is_due(self.retry_at) {
            out.send(Work::Schedules(queries));
        }
    }

    pub fn answered(&mut self, answer: Result<Answer, String>, jobs: &mut Jobs, out: &mut Outbox) {
        let failure = answer.as_ref().err();
        out.report(Topic::Schedule, failure.map(|it| format!("cannot keep the schedules: {it}")));
        let Ok(Answer::NextRuns(next_runs)) = answer else {
            return self.retry_at = out.now + RETRY;
        };
        for next_run in &next_runs {
            if let Some(job) = jobs.find(&next_run.job) {
                jobs.prompt(job.id, Prompt::NextRun(next_run), out);
            }
        }
    }
}

impl ScheduleQuery {
    /// The helper's part. `stored` is when the step was last due, by the state folder. Also returns
    /// the time to store in its place, if that has changed.
    pub fn answer(&self, date_ms: u64, zone: &Zone, stored: Option<u64>) -> (NextRun, Option<u64>) {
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
        (NextRun { job: self.job.clone(), date_ms, next, missed }, to_store)
    }
}
