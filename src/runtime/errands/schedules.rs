//! Works out a calendar's next time, and keeps the record that `catch_up` goes by.

use crate::base::calendar::Zone;
use crate::policy::{Almanac, Reckoning};
use crate::store::schedule;
use crate::sys::clock;

pub fn reckon(almanac: &Almanac, zone: &Zone, state_dir: &str) -> Reckoning {
    // A state folder that cannot be used costs the catching up, not the schedule.
    let stored = almanac.catch_up.then(|| schedule::read(state_dir, &almanac.job).ok()).flatten();
    let (reckoning, to_store) = almanac.reckon(clock::date_ms(), zone, stored);
    if let Some(time) = to_store {
        let _ = schedule::write(state_dir, &almanac.job, time);
    }
    reckoning
}
