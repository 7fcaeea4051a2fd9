//! The clocks. Every timer uses the monotonic one, so a jump of the date changes nothing.

use crate::base::calendar::Zone;
use crate::base::time::Time;
use nix::time::{ClockId, clock_gettime};

pub fn now() -> Time {
    Time(millis(ClockId::CLOCK_MONOTONIC))
}

/// Seconds since 1970, for display only.
pub fn date() -> u64 {
    millis(ClockId::CLOCK_REALTIME) / 1000
}

/// From `TZ` or /etc/localtime, or else UTC. It reads files, so it is not for the loop.
#[allow(dead_code)]
pub fn local_zone() -> Zone {
    let name = std::env::var("TZ").unwrap_or("localtime".into());
    Zone::named(&name).unwrap_or_default()
}

fn millis(clock: ClockId) -> u64 {
    let unsigned = |number| u64::try_from(number).unwrap_or_default();
    clock_gettime(clock).map_or(0, |time| {
        unsigned(time.tv_sec()) * 1000
            + u64::try_from(time.tv_nsec()).unwrap_or_default() / 1_000_000
    })
}

/// Differs at each boot.
pub fn boot_id() -> String {
    super::files::read_line("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
