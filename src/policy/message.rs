//! What the policy is told, and what it asks for.

use super::{Hold, JobId};
use crate::base::process::{Exit, Process};
use crate::protocol::notify::Notice;
use nix::sys::signal::Signal;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The time that `next_wake` gave has come.
    Tick,
    Job(JobId, JobEvent),
    Shutdown,
    /// Answers [`Action::SweepAll`].
    SweptAll {
        left: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobEvent {
    /// Answers [`Action::Spawn`]. The child waits until its record has been stored.
    Spawned(Role, Result<Process, String>),
    /// The main process runs its command.
    Launched,
    /// The pid of a step itself, below its runner.
    StepPid(i32),
    /// A process says why it is about to exit.
    Complained(Role, String),
    Exited(Role, Exit),
    Notified(Notice),
    /// Answers [`Action::Inspect`]: the unmet entries of `wait_for`, and the live owner of a pid file.
    Inspected {
        unmet: Vec<usize>,
        occupant: Option<String>,
    },
    /// Answers [`Action::Sweep`].
    Swept {
        left: bool,
    },
    /// Answers [`Action::Measure`] with a number that grows when the main process does I/O.
    Measured {
        check: usize,
        missed: bool,
        io: u64,
    },
    Ordered(Order),
}

/// A user's command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Start,
    Restart,
    Stop(Hold),
    Reload,
    Kill(Signal),
}

/// A job has at most one process in each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The service, or a step's runner.
    Main,
    Hook,
    Probe,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Main, Self::Hook, Self::Probe];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Main,
    PreStart(usize),
    PostStart(usize),
    PostStop(usize),
    Stop,
    OnShutdown,
    Reload,
    Probe(usize),
}

impl Task {
    pub fn role(self) -> Role {
        match self {
            Self::Main => Role::Main,
            Self::Probe(_) => Role::Probe,
            Self::PreStart(_)
            | Self::PostStart(_)
            | Self::PostStop(_)
            | Self::Stop
            | Self::OnShutdown
            | Self::Reload => Role::Hook,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Spawn(JobId, Task),
    /// Signals the main process alone, or the whole group of a hook or probe.
    Signal(Role, Process, Signal),
    /// Binds the job's sockets ahead of its start, so that early clients wait and do not fail.
    Listen(JobId),
    /// Looks at the job's `wait_for` and `pid_files`.
    Inspect(JobId),
    /// Looks for the job's processes other than those it has on record, and may signal them.
    Sweep(JobId, Option<Signal>),
    /// The same, for whatever any job has left.
    SweepAll(Option<Signal>),
    Measure {
        job: JobId,
        check: usize,
        missed: bool,
    },
    /// The job failed or exited unasked: one for the history.
    Remember(JobId, String),
    /// The job is no longer configured, and has stopped. Its id is free.
    Forget(JobId),
    Log {
        job: Option<String>,
        event: &'static str,
        message: String,
    },
}
