//! Where a job is on its way up or down.
//!
//! ```text
//! Idle -> PreStart -> Starting -> PostStart -> Ready
//!  ^          `-----------+-----------+---------'-> ShutdownHook -> StopCommand -> Ending
//!  |-- Backoff <- Repairing <- PostStop <- Sweeping <--------------------------------'
//!  `-- Undoing <- Done <----------'
//! ```

use super::sweep::Sweep;
use crate::base::time::Time;

/// A `hook` is a place in the phase's list of hooks. At a `deadline`, what still runs is killed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Idle,
    Backoff {
        until: Time,
    },
    /// `only_if` is tried first.
    PreStart {
        hook: usize,
    },
    /// A service that is not ready yet, or a step that runs. Only a step has a deadline.
    Starting {
        deadline: Time,
    },
    PostStart {
        hook: usize,
    },
    /// The deadline is that of a hook, of a reload, or of an exit that the service has announced.
    Ready {
        deadline: Time,
        has_kept_copies: bool,
    },
    ShutdownHook {
        has_run: bool,
    },
    StopCommand {
        deadline: Time,
        has_run: bool,
    },
    /// Waiting for the main process and the hook to end.
    Ending {
        deadline: Time,
        has_signalled_all: bool,
    },
    /// Waiting for the job's other processes to end.
    Sweeping(Sweep),
    PostStop {
        deadline: Time,
        hook: usize,
    },
    /// A failed attempt has been held against the repairs, and one of them may be running.
    Repairing {
        deadline: Time,
    },
    /// A step has finished. The deadline is that of a reload.
    Done {
        deadline: Time,
        is_undone: bool,
    },
    /// A step that was done is being stopped.
    Undoing {
        deadline: Time,
        next: Undo,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undo {
    OnShutdown,
    OnStop,
    Finish,
}

impl Phase {
    pub(super) const DONE: Self = Self::Done { deadline: Time::NEVER, is_undone: false };

    /// Returns true if the job is on its way up, or up.
    pub fn is_live(self) -> bool {
        self.is_coming_up() || self.is_ready()
    }

    pub fn is_coming_up(self) -> bool {
        matches!(self, Self::PreStart { .. } | Self::Starting { .. } | Self::PostStart { .. })
    }

    pub fn is_starting(self) -> bool {
        matches!(self, Self::Starting { .. })
    }

    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ready { .. })
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Done { .. })
    }

    pub fn is_backoff(self) -> bool {
        matches!(self, Self::Backoff { .. })
    }

    pub fn is_satisfied(self) -> bool {
        self.is_ready() || self.is_done()
    }

    pub(super) fn is_resting(self) -> bool {
        matches!(self, Self::Idle | Self::Backoff { .. } | Self::Done { .. })
    }

    /// `Time::NEVER` in a phase that has none.
    pub fn deadline(mut self) -> Time {
        self.deadline_mut().map_or(Time::NEVER, |deadline| *deadline)
    }

    pub(super) fn set_deadline(&mut self, at: Time) {
        if let Some(deadline) = self.deadline_mut() {
            *deadline = at;
        }
    }

    fn deadline_mut(&mut self) -> Option<&mut Time> {
        match self {
            Self::Starting { deadline }
            | Self::Ready { deadline, .. }
            | Self::StopCommand { deadline, .. }
            | Self::Ending { deadline, .. }
            | Self::Sweeping(Sweep { deadline, .. })
            | Self::PostStop { deadline, .. }
            | Self::Repairing { deadline }
            | Self::Done { deadline, .. }
            | Self::Undoing { deadline, .. } => Some(deadline),
            Self::Idle
            | Self::Backoff { .. }
            | Self::PreStart { .. }
            | Self::PostStart { .. }
            | Self::ShutdownHook { .. } => None,
        }
    }
}
