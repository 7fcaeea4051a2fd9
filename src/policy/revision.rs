//! What tells whether a process runs with what is now wanted.

use crate::plan;

/// Digests of all that a process depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// The job's own keys that shape the process.
    pub keys: u64,
    /// The values of the settings that take a restart, and of those that take a reload.
    pub restart: u64,
    pub reload: u64,
    /// The variables and JSON keys by which each of those two kinds reaches it.
    pub restart_routes: u64,
    pub reload_routes: u64,
}

impl Revision {
    /// What a process has after a reload to `other`.
    pub(super) fn reloaded(self, other: Self) -> Self {
        Self { reload: other.reload, reload_routes: other.reload_routes, ..self }
    }

    /// Returns true if no reload can bring a process of this job from here to `other`.
    pub(super) fn needs_restart_for(self, other: Self, spec: &plan::Job) -> bool {
        let reachable = if spec.reload.is_some() { self.reloaded(other) } else { self };
        reachable != other
    }
}
