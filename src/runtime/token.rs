//! Names for what can wake the loop, and their numbers for `mio`.

use crate::policy::{Errand, JobId, Role};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Signals,
    Control,
    Date,
    /// The pipes of jobs that are gone.
    Orphans,
    /// The paths that steps run `on`.
    Paths,
    Client(usize),
    Helper(Chore),
    Pipe(JobId),
    Notify(JobId),
    Connection(JobId),
    /// A child's reports, between fork and exec.
    Channel(JobId, Role),
    Pidfd(JobId, Role),
}

impl Token {
    pub fn to_mio(self) -> mio::Token {
        let (kind, index) = match self {
            Self::Signals => (0, 0),
            Self::Control => (0, 1),
            Self::Date => (0, 2),
            Self::Orphans => (0, 3),
            Self::Paths => (0, 4),
            Self::Client(slot) => (1, slot),
            Self::Helper(chore) => (2, chore.slot()),
            Self::Pipe(job) => (3, job),
            Self::Notify(job) => (4, job),
            Self::Connection(job) => (5, job),
            Self::Channel(job, role) => (6, job * 3 + role as usize),
            Self::Pidfd(job, role) => (7, job * 3 + role as usize),
        };
        mio::Token(index * 8 + kind)
    }

    pub fn from_mio(token: mio::Token) -> Option<Self> {
        let index = token.0 / 8;
        Some(match token.0 % 8 {
            0 => *[Self::Signals, Self::Control, Self::Date, Self::Orphans, Self::Paths]
                .get(index)?,
            1 => Self::Client(index),
            2 => Self::Helper(Chore::in_slot(index)?),
            3 => Self::Pipe(index),
            4 => Self::Notify(index),
            5 => Self::Connection(index),
            6 => Self::Channel(index / 3, Role::ALL[index % 3]),
            _ => Self::Pidfd(index / 3, Role::ALL[index % 3]),
        })
    }
}

/// What a helper is for. One of each runs at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    Errand(Errand),
    Census,
    /// Gives sockets their owners.
    Owners,
    /// Gives the control socket to `read_group`.
    Readers,
    /// Writes to a standard error that is on a disk.
    Console,
    Syslog,
    /// Sends what is left for syslog, while a shutdown waits for it.
    LastSyslog,
}

impl Chore {
    const OWN: [Self; 6] =
        [Self::Census, Self::Owners, Self::Readers, Self::Console, Self::Syslog, Self::LastSyslog];

    fn all() -> impl Iterator<Item = Self> {
        Self::OWN.into_iter().chain(Errand::ALL.map(Self::Errand))
    }

    fn slot(self) -> usize {
        Self::all().position(|other| other == self).unwrap_or(0)
    }

    fn in_slot(slot: usize) -> Option<Self> {
        Self::all().nth(slot)
    }
}
