//! A job's run record, version 1. [`saved`](crate::policy::saved) says what the fields mean.
//!
//! This is a stored format. Add fields, with defaults; never rename one or change its meaning.

use crate::base::decode::{is_blank, with_defaults};
use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::policy::Clock;
use crate::protocol::Switch;
use serde::{Deserialize, Serialize};

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Record {
        pub name: String,
        pub step: bool,
        pub phase: Phase,
        pub since: Time,
        pub deadline: Time,
        /// How far the phase has got: a place in its list of hooks, or a count of what it has done.
        pub index: usize,
        /// The main process, the hook and the probe.
        pub processes: [Option<Process>; 3],
        pub step_pid: Option<i32>,
        pub revision: Revision,
        pub unrevised: bool,
        pub version: u32,
        pub outcome: Outcome,
        pub last_exit: Option<Exit>,
        pub starts: u32,
        pub ended: u32,
        pub failed: u32,
        pub failures: u32,
        /// The runs of `recover`, in a record that has no `tallies`.
        #[serde(skip_serializing_if = "is_blank")]
        pub recoveries: u32,
        pub recovering: Option<u32>,
        pub hold: Option<Hold>,
        pub hold_loaded: bool,
        pub requested: bool,
        pub restart: bool,
        pub reload: bool,
        pub renewing: bool,
        pub spawned: bool,
        pub deaf: bool,
        pub trying: Option<Time>,
        pub unmet: Option<Time>,
        pub progress: String,
        pub failure: String,
        /// The number of a log's file, and an offset in it.
        #[serde(skip_serializing_if = "is_blank")]
        pub mark: [u64; 2],
        #[serde(skip_serializing_if = "is_blank")]
        pub failed_at: Time,
        #[serde(skip_serializing_if = "is_blank")]
        pub progress_at: Time,
        #[serde(skip_serializing_if = "is_blank")]
        pub io: u64,
        #[serde(skip_serializing_if = "is_blank")]
        pub down: Option<Clock>,
        #[serde(skip_serializing_if = "is_blank")]
        pub rest: Option<Rest>,
        #[serde(skip_serializing_if = "is_blank")]
        pub tested: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub seeking: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub suspects_heir: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub launched: u64,
        #[serde(skip_serializing_if = "is_blank")]
        pub unfinished: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub again: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub undone: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub period: Option<Span>,
        #[serde(skip_serializing_if = "is_blank")]
        pub leaving: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub cut_short: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub reloading: Reloading,
        #[serde(skip_serializing_if = "is_blank")]
        pub reloads: u32,
        #[serde(skip_serializing_if = "is_blank")]
        pub reload_failure: Option<String>,
        #[serde(skip_serializing_if = "is_blank")]
        pub diagnosed: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub lost_output: bool,
        /// A repair's id, its matching failures in a row, and its runs.
        #[serde(skip_serializing_if = "is_blank")]
        pub tallies: Vec<[u32; 3]>,
        /// A repair's id, and the second of this boot at which it ran.
        #[serde(skip_serializing_if = "is_blank")]
        pub repaired: Vec<[u32; 2]>,
        #[serde(skip_serializing_if = "is_blank")]
        pub repairs: u32,
        #[serde(skip_serializing_if = "is_blank")]
        pub repairing: Option<u32>,
        #[serde(skip_serializing_if = "is_blank")]
        pub repeated: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub switch: Option<Switch>,
        #[serde(skip_serializing_if = "is_blank")]
        pub pinned: Option<bool>,
        #[serde(skip_serializing_if = "is_blank")]
        pub next_period: Option<Time>,
        #[serde(skip_serializing_if = "is_blank")]
        pub next_date: Option<Time>,
        #[serde(skip_serializing_if = "is_blank")]
        pub awaited: u64,
        #[serde(skip_serializing_if = "is_blank")]
        pub fired: u64,
        #[serde(skip_serializing_if = "is_blank")]
        pub steady: Option<Time>,
        #[serde(skip_serializing_if = "is_blank")]
        pub took: Option<Span>,
        /// A process group, and 1 if its main process was stopped on request.
        #[serde(skip_serializing_if = "is_blank")]
        pub leftovers: Vec<[u32; 2]>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub keys: u64,
    pub restart: u64,
    pub reload: u64,
    /// For a restart, and for a reload.
    #[serde(default, skip_serializing_if = "is_blank")]
    pub routes: [u64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub until: Time,
    pub forever: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Idle,
    Backoff,
    PreStart,
    Starting,
    PostStart,
    Ready,
    ShutdownHook,
    StopCommand,
    Ending,
    Sweeping,
    PostStop,
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Asked,
    Failed,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    Finished,
    Skipped,
    GaveUp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reloading {
    #[default]
    No,
    Asked,
    Announced,
    Answered,
}
