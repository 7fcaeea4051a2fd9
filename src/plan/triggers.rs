//! What starts a job, or holds its start back: conditions, sockets, schedules and events.

use super::Command;
use crate::base::calendar::Calendar;
use crate::base::time::Span;

/// An entry of `wait_for`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub kind: Awaited,
    pub subject: String,
    pub timeout: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    Path,
    Mount,
    Interface,
    Route,
}

impl Awaited {
    pub const ALL: [Self; 4] = [Self::Path, Self::Mount, Self::Interface, Self::Route];
    pub const KEYS: [&str; 4] = ["path", "mount", "interface", "route"];
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", Awaited::KEYS[self.kind as usize], self.subject)
    }
}

/// An entry of `only_if`.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Exists(String),
    Absent(String),
    NotEmpty(String),
    Executable(String),
    Command(Command),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listen {
    pub kind: Socket,
    /// What the socket is known by: its path, or as in `tcp 127.0.0.1:80`.
    pub address: String,
    pub v6only: bool,
    /// A FIFO that starts the service, and is not passed to it.
    pub wake_only: bool,
    pub mode: u32,
    pub user: Option<String>,
    pub group: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Socket {
    Stream,
    Datagram,
    Fifo,
    Tcp,
    Udp,
}

impl Socket {
    pub const ALL: [Self; 5] = [Self::Stream, Self::Datagram, Self::Fifo, Self::Tcp, Self::Udp];
    pub const KEYS: [&str; 5] = ["path", "datagram", "fifo", "tcp", "udp"];
}

impl Listen {
    pub fn path(&self) -> Option<&str> {
        self.address.starts_with('/').then_some(&self.address)
    }

    pub fn has_owner(&self) -> bool {
        self.user.is_some() || self.group.is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub calendar: Vec<Calendar>,
    /// From one start to the next, and from the boot to the first. Either may be never.
    pub every: Span,
    pub first: Span,
    /// `every` counts from the end of a run instead.
    pub from_end: bool,
    pub jitter: Span,
    /// A time of the calendar that passed while the device was off causes a run.
    pub catch_up: bool,
}

/// An entry of `on`.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Event {
        name: String,
        job: Option<String>,
        /// Only the job's failure with this number in a row counts, or one that is final.
        failures: Option<u32>,
    },
    File(Watch, String),
}

/// What it takes for a path to start a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Watch {
    /// It is made, removed, replaced, or closed after writing.
    Changed,
    /// The same, or it is written to.
    Modified,
    /// It is there. Its last part may be a pattern.
    Exists,
}

impl Watch {
    /// The key in `on`, and the name of the event.
    pub fn word(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Modified => "modified",
            Self::Exists => "exists",
        }
    }
}
