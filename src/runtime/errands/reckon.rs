//! Works out a calendar's next time, and keeps the record that `catch_up` goes by.

use crate::base::calendar::Zone;
use crate::policy::{Almanac, PLAUSIBLE_DATE, Reckoning};
use crate::store::schedule;
use crate::sys::clock;

/// A time that has come does not come again when the date is set back by less than this.
const DAY: u64 = 86_400;

pub fn reckon(almanac: &Almanac, zone: &Zone, state_dir: &str) -> Reckoning {
    let date_ms = clock::date_ms();
    let date = date_ms / 1000;
    let next_after = |time: u64| {
        let time = i64::try_from(time).ok()?;
        u64::try_from(
            almanac.calendar.iter().filter_map(|calendar| calendar.next_after(time, zone)).min()?,
        )
        .ok()
    };
    let believable = |time: &u64| *time < date + DAY;
    let mut last = Some(almanac.fired).filter(believable).unwrap_or(0);
    let mut missed = false;
    // A state folder that cannot be used costs the catching up, not the schedule.
    if almanac.catch_up
        && date >= PLAUSIBLE_DATE
        && let Ok(stored) = schedule::read(state_dir, &almanac.job)
    {
        let known = [stored, last]
            .into_iter()
            .filter(|time| *time >= PLAUSIBLE_DATE && believable(time))
            .max();
        last = known.unwrap_or(date);
        missed = next_after(last).is_some_and(|next| next <= date);
        if last != stored {
            let _ = schedule::write(state_dir, &almanac.job, last);
        }
    }
    Reckoning { job: almanac.job.clone(), date_ms, next: next_after(date.max(last)), missed }
}
