//! What must be known of a job to carry on after the supervisor's death.
//!
//! This is a stored format. Add fields, with defaults; never rename one or change its meaning.

use super::Role;
use super::clock::Clock;
use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::protocol::{HoldStatus, Switch};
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
    /// The variables and keys that those settings come by. 0 where an older release did not say.
    #[serde(default, skip_serializing_if = "is_blank")]
    pub routes: [u64; 2],
}

impl Revision {
    /// The same, after a reload to `other`.
    pub fn reloaded(self, other: Self) -> Self {
        Self { reload: other.reload, routes: [self.routes[0], other.routes[1]], ..self }
    }
}

impl Hold {
    pub fn status(self, now: Time) -> HoldStatus {
        let ends_in_ms = (self.until != Time::NEVER).then(|| (self.until - now).0);
        HoldStatus { ends_in_ms, forever: self.forever }
    }
}

/// Why a job that is idle is not started again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    Finished,
    Skipped,
    GaveUp,
}

/// How far a reload has got. The service itself may say, by `RELOADING=1` and `READY=1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reloading {
    #[default]
    No,
    Asked,
    Announced,
    Answered,
}

/// A place in a job's log: the file's number, and the offset in it.
pub type Mark = [u64; 2];

pub(super) fn is_blank<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
    /// Where this attempt's output begins.
    #[serde(skip_serializing_if = "is_blank")]
    pub mark: Mark,
    /// When the last attempt failed.
    #[serde(skip_serializing_if = "is_blank")]
    pub failed_at: Time,
    /// When the start last made progress, and the storage I/O seen by then.
    #[serde(skip_serializing_if = "is_blank")]
    pub progress_at: Time,
    #[serde(skip_serializing_if = "is_blank")]
    pub io: u64,
    /// For how long the service has failed to stay ready.
    #[serde(skip_serializing_if = "is_blank")]
    pub down: Option<Clock>,
    #[serde(skip_serializing_if = "is_blank")]
    pub rest: Option<Rest>,
    /// `only_if` has let this attempt through.
    #[serde(skip_serializing_if = "is_blank")]
    pub tested: bool,
    /// The main process has forked or named a successor, which is being looked for.
    #[serde(skip_serializing_if = "is_blank")]
    pub seeking: bool,
    /// The start time of the process that is to fork.
    #[serde(skip_serializing_if = "is_blank")]
    pub launched: u64,
    /// The last attempt of a step did not finish.
    #[serde(skip_serializing_if = "is_blank")]
    pub unfinished: bool,
    /// A step is to run although it is done.
    #[serde(skip_serializing_if = "is_blank")]
    pub again: bool,
    /// A step that was done has been undone.
    #[serde(skip_serializing_if = "is_blank")]
    pub undone: bool,
    /// The watchdog period that the service has asked for.
    #[serde(skip_serializing_if = "is_blank")]
    pub period: Option<Span>,
    /// It has sent `STOPPING=1`.
    #[serde(skip_serializing_if = "is_blank")]
    pub leaving: bool,
    #[serde(skip_serializing_if = "is_blank")]
    pub reloading: Reloading,
    /// How many reloads have ended, and why the last one failed.
    #[serde(skip_serializing_if = "is_blank")]
    pub reloads: u32,
    #[serde(skip_serializing_if = "is_blank")]
    pub reload_failure: Option<String>,
    /// This failed attempt has been held against the repairs.
    #[serde(skip_serializing_if = "is_blank")]
    pub diagnosed: bool,
    /// For each repair that has matched: its key, the matching failures in a row, and its runs.
    #[serde(skip_serializing_if = "is_blank")]
    pub tallies: Vec<[u32; 3]>,
    /// The latest repairs: the key, and the second of this boot.
    #[serde(skip_serializing_if = "is_blank")]
    pub repaired: Vec<[u32; 2]>,
    /// The key of the repair that is under way, and whether it may have run unseen.
    #[serde(skip_serializing_if = "is_blank")]
    pub repairing: Option<u32>,
    #[serde(skip_serializing_if = "is_blank")]
    pub repeated: bool,
    /// What `enable`, `disable` or `mask` has said; and what holds instead until the next boot.
    #[serde(skip_serializing_if = "is_blank")]
    pub switch: Option<Switch>,
    #[serde(skip_serializing_if = "is_blank")]
    pub pinned: Option<bool>,
    /// When the period or the calendar next calls for a run.
    #[serde(skip_serializing_if = "is_blank")]
    pub next_period: Option<Time>,
    #[serde(skip_serializing_if = "is_blank")]
    pub next_date: Option<Time>,
    /// In Unix seconds: the time of the calendar that is awaited, and the last that has come.
    #[serde(skip_serializing_if = "is_blank")]
    pub awaited: u64,
    #[serde(skip_serializing_if = "is_blank")]
    pub fired: u64,
    /// Since when the service has been up but for exits on purpose, if it has made any.
    #[serde(skip_serializing_if = "is_blank")]
    pub steady: Option<Time>,
    /// How long its last good start took.
    #[serde(skip_serializing_if = "is_blank")]
    pub took: Option<Span>,
}

impl Record {
    pub fn process(&self, role: Role) -> Option<Process> {
        self.processes[role as usize]
    }
}
