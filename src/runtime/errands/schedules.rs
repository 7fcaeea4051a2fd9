//! Works out a calendar's next time, and keeps the record that `catch_up` goes by.

use crate::base::calendar::Zone;
use crate::policy::{NextRun, ScheduleQuery};
use crate::store::schedule;
use crate::sys::clock;

pub fn next_run(query: &ScheduleQuery, zone: &Zone, state_dir: &str) -> NextRun {
    // A state folder that cannot be used costs the catching up, not the schedule.
    let stored = query.catch_up.then(|| schedule::read(state_dir, &query.job).ok()).flatten();
    let (next_run, to_store) = query.answer(clock::date_ms(), zone, stored);
    if let Some(time) = to_store {
        let _ = schedule::write(state_dir, &query.job, time);
    }
    next_run
}
