//! The clocks. Every timer uses the monotonic one, so a jump of the date changes nothing.

use crate::base::calendar::Zone;
use crate::base::time::Time;
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

pub fn now() -> Time {
    Time(millis(ClockId::CLOCK_MONOTONIC))
}

/// Like [`now`], but it goes on while the board is suspended. For the record, and not for timers.
pub fn uptime() -> Time {
    Time(millis(ClockId::CLOCK_BOOTTIME))
}

/// The date at which this boot began, in milliseconds since 1970, as the clock has it now.
pub fn boot_date() -> u64 {
    // Read first, so that rounding cannot put the date of what has just happened in the future.
    let date = date_ms();
    date.saturating_sub(uptime().0)
}

/// Seconds since 1970. It may jump.
pub fn date() -> u64 {
    date_ms() / 1000
}

pub fn date_ms() -> u64 {
    // The C library's call ends in 2038 here. Before Linux 5.1, so does the kernel's clock.
    #[cfg(target_arch = "arm")]
    {
        const CLOCK_GETTIME64: libc::c_long = 403;
        let mut time = [0_u64; 2];
        // SAFETY: the call writes two 64-bit numbers: seconds, then nanoseconds.
        if unsafe { libc::syscall(CLOCK_GETTIME64, libc::CLOCK_REALTIME, &raw mut time) } == 0 {
            return time[0] * 1000 + time[1] / 1_000_000;
        }
    }
    millis(ClockId::CLOCK_REALTIME)
}

/// From `TZ` or /etc/localtime, or else UTC. It reads files, so it is not for the loop.
pub fn local_zone() -> Zone {
    let name = std::env::var("TZ").unwrap_or("localtime".into());
    Zone::named(&name).unwrap_or_default()
}

/// /proc counts in clock ticks.
pub fn ticks_to_ms(ticks: u64) -> u64 {
    let rate = sysconf(SysconfVar::CLK_TCK).ok().flatten().and_then(|rate| rate.try_into().ok());
    (ticks * 1000).checked_div(rate.unwrap_or(100)).unwrap_or(0)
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
