//! The hardware watchdog. Opening the device arms it.

use super::files;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::time::Span;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;

/// `_IOR('W', 7, int)`
const GET_TIMEOUT: libc::Ioctl = libc::_IOR::<libc::c_int>(b'W' as u32, 7);
/// `_IOWR('W', 6, int)`
const SET_TIMEOUT: libc::Ioctl = libc::_IOWR::<libc::c_int>(b'W' as u32, 6);

pub struct Watchdog {
    pub device: File,
    /// `None` for one that was handed over, which is taken to be the one that the plan names.
    pub path: Option<String>,
    /// How often it is fed: three times in each of its timeouts.
    pub period: Span,
    /// The timeout that it was last asked to have.
    pub asked: Option<Span>,
}

impl Watchdog {
    pub fn open(path: &str) -> Result<Self> {
        let device = files::open(path, libc::O_WRONLY | libc::O_NONBLOCK)
            .cannot("open the watchdog", path)?;
        Ok(Self::from_open(device, Some(path.into())))
    }

    pub fn from_open(device: File, path: Option<String>) -> Self {
        let mut seconds: libc::c_int = 0;
        // SAFETY: the request writes one int. Where it fails, `seconds` stays 0.
        unsafe { libc::ioctl(device.as_raw_fd(), GET_TIMEOUT, &raw mut seconds) };
        Self { device, path, period: period_for(seconds), asked: None }
    }

    /// The driver may round it, and says to what.
    pub fn set_timeout(&mut self, timeout: Span) -> Result<()> {
        self.asked = Some(timeout);
        let mut seconds =
            libc::c_int::try_from(timeout.0.div_ceil(1000)).unwrap_or(libc::c_int::MAX);
        // SAFETY: the request reads and writes one int.
        let result = unsafe { libc::ioctl(self.device.as_raw_fd(), SET_TIMEOUT, &raw mut seconds) };
        nix::errno::Errno::result(result)
            .cannot("set the watchdog's timeout to", &timeout.to_string())?;
        self.period = period_for(seconds);
        Ok(())
    }

    pub fn feed(&mut self) -> Result<()> {
        self.device.write_all(b"\0").cannot("feed", "the watchdog")
    }

    /// Closing it without this leaves it counting, which is right for a crash.
    pub fn disarm(mut self) {
        // A driver built with `nowayout` cannot be stopped, whatever is written.
        let _ = self.device.write_all(b"V");
    }
}

fn period_for(seconds: libc::c_int) -> Span {
    Span(u64::try_from(seconds).ok().filter(|seconds| *seconds > 0).unwrap_or(3) * 1000 / 3)
}
