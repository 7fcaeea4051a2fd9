//! Has a helper work out the calendars' next times, since that takes the date and the time zone.

use crate::base::time::{Span, Time};
use crate::policy::{Answer, Core, Errand, Job, Topic, Work};

const RETRY: Span = Span::seconds(5);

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
