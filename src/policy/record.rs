//! What must be known of a job to carry on after the supervisor's death.
//!
//! This is a stored format. Add fields, with defaults; never rename one or change its meaning.

use super::Role;
use crate::base::process::{Exit, Process};
use crate::base::time::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Idle,
    /// Idle until `deadline`.
    Backoff,
    PreStart,
    /// A service that is not ready yet, or a step that runs.
    Starting,
    PostStart,
    Ready,
    ShutdownHook,
    StopCommand,
    /// Waiting for the main process and the hook to end; at `deadline` they are killed.
    Ending,
    /// Waiting for the job's other processes to end.
    Sweeping,
    PostStop,
    Done,
}

/// How the last attempt ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was stopped on purpose.
    #[default]
    Asked,
    Failed,
    /// A step did its work.
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub until: Time,
    /// Outlasts a reboot.
    pub forever: bool,
}

/// Digests of what a process depends on: its own keys, and its two kinds of run-time settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub keys: u64,
    pub restart: u64,
    pub reload: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub name: String,
    pub step: bool,
    pub phase: Phase,
    /// When the state that `status` shows began.
    pub since: Time,
    pub deadline: Time,
    /// The place in the phase's list of hooks.
    pub index: usize,
    /// By [`Role`].
    pub processes: [Option<Process>; 3],
    pub step_pid: Option<i32>,
    /// What the main process runs with.
    pub revision: Revision,
    /// Nobody knows: its record was lost. It is taken to run with what is wanted.
    pub unrevised: bool,
    /// The version of the step that runs or is done.
    pub version: u32,
    pub outcome: Outcome,
    pub last_exit: Option<Exit>,
    /// Attempts begun, attempts over, and those of them that failed.
    pub starts: u32,
    pub ended: u32,
    pub failed: u32,
    /// Failures since the last good run.
    pub failures: u32,
    pub recoveries: u32,
    /// The service waits for its `recover` step, which had ended this many attempts.
    pub recovering: Option<u32>,
    pub hold: Option<Hold>,
    /// A hold in the state folder no longer applies: it has been taken up, or overruled.
    pub hold_loaded: bool,
    /// Wanted because of `start`, whatever `autostart` says.
    pub requested: bool,
    pub restart: bool,
    pub reload: bool,
    /// This attempt takes up a change, and has not got anywhere yet.
    pub renewing: bool,
    /// This attempt has had a main process.
    pub spawned: bool,
    /// A `READY=1` may have been lost.
    pub deaf: bool,
    /// Since when the job has been wanted and not ready or done.
    pub trying: Option<Time>,
    /// Since when `wait_for` has been unmet.
    pub unmet: Option<Time>,
    /// The last `STATUS=`.
    pub progress: String,
    /// Why the last attempt failed.
    pub failure: String,
}

impl Record {
    pub fn process(&self, role: Role) -> Option<Process> {
        self.processes[role as usize]
    }
}
