//! Names for all that can wake the loop.

use super::worker::Errand;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::policy::{JobId, Role};
use mio::Interest;
use mio::unix::SourceFd;
use std::os::fd::AsRawFd;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Signals,
    Control,
    Client(usize),
    Worker(Errand),
    Pipe(JobId),
    Notify(JobId),
    /// A child's reports, between fork and exec.
    Channel(JobId, Role),
    Pidfd(JobId, Role),
}

#[derive(Clone, Copy)]
pub enum Timer {
    Output,
    Adopted,
    Watchdog,
    Loader,
    History,
    Holds,
    RunState,
    Control,
    Upgrade,
    Trial,
    Shutdown,
}

impl Timer {
    pub const ALL: [Self; 11] = [
        Self::Output,
        Self::Adopted,
        Self::Watchdog,
        Self::Loader,
        Self::History,
        Self::Holds,
        Self::RunState,
        Self::Control,
        Self::Upgrade,
        Self::Trial,
        Self::Shutdown,
    ];
}

impl Token {
    pub fn to_mio(self) -> mio::Token {
        let (kind, index) = match self {
            Self::Signals => (0, 0),
            Self::Control => (1, 0),
            Self::Client(slot) => (2, slot),
            Self::Worker(errand) => (3, errand as usize),
            Self::Pipe(job) => (4, job),
            Self::Notify(job) => (5, job),
            Self::Channel(job, role) => (6, job * 3 + role as usize),
            Self::Pidfd(job, role) => (7, job * 3 + role as usize),
        };
        mio::Token(index * 8 + kind)
    }

    pub fn from_mio(token: mio::Token) -> Option<Self> {
        let index = token.0 / 8;
        Some(match token.0 % 8 {
            0 => Self::Signals,
            1 => Self::Control,
            2 => Self::Client(index),
            3 => Self::Worker(*Errand::ALL.get(index)?),
            4 => Self::Pipe(index),
            5 => Self::Notify(index),
            6 => Self::Channel(index / 3, Role::ALL[index % 3]),
            _ => Self::Pidfd(index / 3, Role::ALL[index % 3]),
        })
    }
}

/// Edge-triggered. A descriptor is forgotten when its last copy closes, so a token may still come
/// up while a fresh child holds one; every handler takes that as "look again".
pub struct Watcher(pub mio::Poll);

impl Watcher {
    pub fn watch(&self, source: &dyn AsRawFd, token: Token) -> Result<()> {
        let interest = match token {
            Token::Client(_) => Interest::READABLE | Interest::WRITABLE,
            _ => Interest::READABLE,
        };
        self.0
            .registry()
            .register(&mut SourceFd(&source.as_raw_fd()), token.to_mio(), interest)
            .cannot("watch", "a descriptor")
    }

    /// A muted pipe wakes nobody. Unmuting reports what it holds by then.
    pub fn mute(&self, pipe: &dyn AsRawFd, token: Token, muted: bool) {
        // A pipe never has priority data. Unlike watching anew, this takes no memory and cannot fail.
        let interest = if muted { Interest::PRIORITY } else { Interest::READABLE };
        let source = &mut SourceFd(&pipe.as_raw_fd());
        let _ = self.0.registry().reregister(source, token.to_mio(), interest);
    }

    pub fn wait(&mut self, ready: &mut mio::Events, timeout: Option<Duration>) {
        // The only error is an interruption by a signal, whose own descriptor is then ready.
        let _ = self.0.poll(ready, timeout);
    }
}
