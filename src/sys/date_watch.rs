//! Tells when the date is set, and costs no wake-up until then.

use crate::base::error::{Explain, Result};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

/// A timer that never runs out, and becomes readable when it is cancelled by a change of the date.
pub fn open() -> Result<TimerFd> {
    let flags = TimerSetTimeFlags::TFD_TIMER_ABSTIME | TimerSetTimeFlags::TFD_TIMER_CANCEL_ON_SET;
    TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)
        .and_then(|timer| {
            timer.set(Expiration::OneShot(TimeSpec::new(0, 0)), flags).map(|()| timer)
        })
        .cannot("watch", "the date")
}
