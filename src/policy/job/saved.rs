//! What a successor must know of a job, as plain data.
//!
//! Each part keeps its share of this in a private field. `store/` converts it to the stored record
//! and back, so these types may change freely.

use super::phase::Phase;
use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::policy::clock::Clock;
use crate::policy::{ByRole, Hold, Revision};
use crate::protocol::{LogPosition, Switch};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub name: String,
    pub is_step: bool,
    pub phase: Phase,
    pub since: Time,
    pub intent: Intent,
    pub attempts: Attempts,
    pub processes: Processes,
    pub succession: Succession,
    pub revisions: Revisions,
    pub reload: Reload,
    /// What the service has asked for with `WATCHDOG_USEC=`.
    pub watchdog_period: Option<Span>,
    pub repairs: Repairs,
    pub schedule: Schedule,
    pub readiness: Readiness,
    pub progress: Progress,
    /// Since when `wait_for` has been unmet.
    pub unmet_since: Option<Time>,
}

impl Job {
    /// For a main process that was found running, and whose record is lost.
    pub fn found(name: String, is_step: bool, main: Process, now: Time) -> Self {
        let mut job = Self { name, is_step, since: now, ..Self::default() };
        job.phase = Phase::Starting { deadline: Time(0) };
        job.attempts.starts = 1;
        job.processes.running.main = Some(main);
        job.processes.has_had_main = true;
        job.revisions.is_unknown = true;
        job.readiness.missed_notify = true;
        job.progress.made_at = now;
        job
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Intent {
    pub hold: Option<Hold>,
    /// A hold in the state folder no longer applies: it has been taken up, or overruled.
    pub knows_stored_hold: bool,
    /// A user, a client or its schedule has called for it, whatever `autostart` says.
    pub is_requested: bool,
    pub restart: bool,
    /// A step that runs once is to run although it is done.
    pub again: bool,
    /// `only_if` has let this attempt through.
    pub has_passed_test: bool,
    pub rest: Option<Rest>,
    /// What `enable`, `disable` or `mask` has said.
    pub switch: Option<Switch>,
    /// Whether it is enabled in this boot, if the switch holds only from the next one on.
    pub pinned: Option<bool>,
}

/// Why a job that is idle is not started again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rest {
    Finished,
    Skipped,
    GaveUp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempts {
    /// Attempts begun, attempts over, and those of them that failed.
    pub starts: u32,
    pub ended: u32,
    pub failed: u32,
    pub failures_in_a_row: u32,
    pub outcome: Outcome,
    /// The last attempt of a step did not finish.
    pub is_unfinished: bool,
    /// Why the last attempt failed, and when.
    pub failure: String,
    pub failed_at: Time,
    /// Where this attempt's output begins, and whether some of it could not be stored.
    pub output: LogPosition,
    pub has_lost_output: bool,
    /// Since when the job has been wanted, and not ready or done.
    pub trying_since: Option<Time>,
    /// Since when the service has been up but for exits on purpose, if it has made any.
    pub sound_since: Option<Time>,
    /// How long its last good start took.
    pub took: Option<Span>,
    /// For how long the service has failed to stay ready.
    pub downtime: Option<Clock>,
}

/// How the last attempt ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Outcome {
    /// It was stopped on purpose.
    #[default]
    Asked,
    Failed,
    /// It did its work.
    Finished,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Processes {
    pub running: ByRole<Option<Process>>,
    /// The pid of a step itself, below its runner.
    pub step_pid: Option<i32>,
    /// This attempt has got as far as a main process.
    pub has_had_main: bool,
    pub last_exit: Option<Exit>,
    pub leftovers: Vec<Leftover>,
}

/// The process group of a main process that has ended, while something is left in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leftover {
    pub group: i32,
    /// The main process was stopped, and did not end by itself.
    pub was_stopped: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Succession {
    pub search: Option<Search>,
    /// The start time of the process that is to hand over. Its successor is no older.
    pub launcher_start: u64,
}

/// Why a new main process is being looked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    /// The main process has forked, or has named a successor.
    Announced,
    /// It has exited during its start, and its `MAINPID=` may have been lost.
    Suspected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Revisions {
    /// What the main process runs with.
    pub running: Revision,
    /// Its record was lost, so it is taken to run with what is wanted.
    pub is_unknown: bool,
    /// This attempt takes up a change, and has not got anywhere yet.
    pub is_renewing: bool,
    /// The version of the step that runs or is done.
    pub version: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reload {
    pub is_requested: bool,
    pub stage: Option<ReloadStage>,
    /// How many reloads have ended, and why the last one failed.
    pub count: u32,
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReloadStage {
    /// The command or the signal is on its way.
    Asked,
    /// The service has sent `RELOADING=1`.
    Announced,
    /// It has sent `READY=1` after that.
    Answered,
}

/// A repair is known by its [`id`](crate::plan::Repair::id).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repairs {
    pub tallies: Vec<RepairTally>,
    /// The latest that have run, and how many have in all.
    pub latest: Vec<RepairMade>,
    pub total: u32,
    pub under_way: Option<u32>,
    /// The repair under way has ended unseen once, and is being run again.
    pub is_repeated: bool,
    /// The service waits for the step of that repair, which had ended this many attempts.
    pub awaited_step: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RepairTally {
    pub id: u32,
    /// The matching failures in a row.
    pub streak: u32,
    pub runs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RepairMade {
    pub id: u32,
    /// In seconds since boot.
    pub at: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Schedule {
    /// When the period, and the calendar, next call for a run.
    pub next_period: Option<Time>,
    pub next_date: Option<Time>,
    /// In Unix seconds: the time of the calendar that is awaited, and the last that has come.
    pub awaited: u64,
    pub fired: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Readiness {
    /// A notify message of this attempt may have been lost.
    pub missed_notify: bool,
    /// The service has sent `STOPPING=1`.
    pub is_leaving: bool,
    /// The attempt began to end before it was up.
    pub was_cut_short: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The last `STATUS=`, what a start hook waits for, or why `only_if` said no.
    pub text: String,
    /// When the start last made progress, and the storage I/O seen by then.
    pub made_at: Time,
    pub io: u64,
}
