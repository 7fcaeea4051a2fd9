//! What the policy is told, and what it asks for.

use super::{Answer, Errand, ErrandError, JobId, Note, Work};
use crate::base::process::{Exit, Process};
use crate::base::time::Time;
use crate::plan::Condition;
use crate::protocol::notify::Notice;
use crate::protocol::{
    Changes, EventEntry, Failure, HoldStatus, JobStatus, Kind, LogPosition, Loss, Request, Setting,
    Switch,
};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// Never used twice, so that a late answer cannot reach the wrong client.
pub type ClientId = u64;

/// The exit status by which `only_if` says no, and a repair that there was nothing to mend.
pub const NOT_APPLICABLE: i32 = 3;

#[derive(Debug)]
pub enum Event {
    /// The time that `next_wake` gave has come.
    Tick,
    Job(JobId, JobEvent),
    /// Any request but those for the status and the logs. `caller` says who asks.
    Request {
        client: ClientId,
        request: Request,
        caller: String,
    },
    /// A client has left before its answer.
    Gone(ClientId),
    /// A client waits for news of the whole system.
    Awaited,
    /// Signals ask for these two.
    ReloadConfig,
    Shutdown,
    Errand(Errand, Result<Answer, ErrandError>),
    /// Answers [`Action::Census`].
    Counted(Query, Count),
    /// Answers [`Action::Check`] with the entries that are not met.
    Checked(Vec<usize>),
    /// Answers [`Action::Quote`].
    Quoted(Vec<String>),
    /// An entry of this kind has been added to the history in the runtime folder.
    HistoryAppended(Kind),
    /// Answers [`Action::Repaired`], or comes from a repair that says what it loses.
    Repaired(Option<Loss>),
    /// This has been logged, or a watched path has changed. It may be what a step runs `on`.
    Happened(Box<EventEntry>),
    /// The request that follows is from a process of this step. It names the job, if it has one.
    Asks {
        step: JobId,
        client: ClientId,
        job: Option<String>,
    },
    /// Nothing fits this path of an entry `exists` any more.
    Absent(String),
    /// The date has been set.
    ClockSet,
    /// Answers [`Action::Exec`], which does not return otherwise.
    ExecFailed(ClientId, String),
    Note(Note),
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobEvent {
    /// Answers [`Action::Spawn`]. The child waits until its record has been stored.
    Spawned(Role, Result<Process, String>),
    /// The start time of a child that was forked before /proc was there.
    Identified(Role, Process),
    /// The main process runs its command.
    Launched,
    /// The pid of a step itself, below its runner.
    StepPid(i32),
    /// Why a process is about to exit, by its own word or the runtime's; or what a repair has done.
    LastWords(Role, String),
    /// A start hook says what it cannot go on without. An empty text ends that.
    Blocked(String),
    /// The main process is about to be reported as ended, and others are left in its process group.
    LeftBehind(i32),
    /// Such a group has no process any more.
    GroupEmptied(i32),
    Exited(Role, Exit),
    Notified(Notice),
    /// An adopted service may have no way left to send notify messages.
    Unheard,
    /// Answers [`Action::Inspect`]: the unmet entries of `wait_for`, and the live owner of a pid file.
    Inspected {
        unmet: Vec<usize>,
        occupant: Option<String>,
    },
    /// Answers [`Action::Measure`] with a number that grows when the main process does I/O.
    Measured {
        check: usize,
        missed: bool,
        io: u64,
    },
    /// Answers [`Action::Mark`].
    Marked(LogPosition),
    /// Some of the job's output could not be stored.
    OutputDropped,
    /// Answers [`Action::Read`].
    Read(Transcript),
    /// Answers [`Action::Await`].
    Awaiting(Result<(), String>),
    /// A client waits at one of the job's sockets.
    Connected,
    /// The part of [`Event::Counted`] that is for this job.
    Counted(Query, Count),
}

impl JobEvent {
    /// Returns true if a job stands still until this has come.
    pub(super) fn is_answer(&self) -> bool {
        matches!(
            self,
            Self::Spawned(..)
                | Self::Inspected { .. }
                | Self::Read(_)
                | Self::Awaiting(_)
                | Self::Counted(Query::Sweep(..) | Query::Seek(..), _)
        )
    }
}

/// What an attempt has written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    pub text: String,
    /// None of it has been rotated away, or is past what is read.
    pub is_whole: bool,
}

/// A stop on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub until: Time,
    /// It outlasts a reboot.
    pub forever: bool,
}

impl Hold {
    pub(super) fn status(self, now: Time) -> HoldStatus {
        let ends_in_ms = (self.until != Time::NEVER).then(|| (self.until - now).0);
        HoldStatus { ends_in_ms, forever: self.forever }
    }
}

/// A user's command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Start,
    Restart,
    Again,
    Stop(Hold),
    Reload,
    Kill(Signal),
    Switch { to: Switch, now: bool },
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByRole<T> {
    pub main: T,
    pub hook: T,
    pub probe: T,
}

impl<T> std::ops::Index<Role> for ByRole<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        match role {
            Role::Main => &self.main,
            Role::Hook => &self.hook,
            Role::Probe => &self.probe,
        }
    }
}

impl<T> std::ops::IndexMut<Role> for ByRole<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        match role {
            Role::Main => &mut self.main,
            Role::Hook => &mut self.hook,
            Role::Probe => &mut self.probe,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Main,
    /// Tries the entries of `only_if`.
    Test,
    /// Copies the files that a repair may restore; or, after `post_run`, records a step as done.
    Keep,
    Repair(usize),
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
            Self::Test
            | Self::Keep
            | Self::Repair(_)
            | Self::PreStart(_)
            | Self::PostStart(_)
            | Self::PostStop(_)
            | Self::Stop
            | Self::OnShutdown
            | Self::Reload => Role::Hook,
        }
    }
}

/// A question about the processes that are on no record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    /// Does this job have any? They may be signalled.
    Sweep(JobId, Reach, Option<Signal>),
    /// Has any job left some? They may be signalled.
    SweepAll(Option<Signal>),
    /// How much storage I/O has the job done?
    Gauge(JobId),
    /// Which is its main process now?
    Seek(JobId, Heir),
}

impl Query {
    pub fn job(self) -> Option<JobId> {
        match self {
            Self::Sweep(id, ..) | Self::Gauge(id) | Self::Seek(id, _) => Some(id),
            Self::SweepAll(_) => None,
        }
    }
}

/// Which of a job's processes a sweep is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Job,
    /// Those in the process groups of its main processes that have ended.
    Leftovers,
}

/// How the successor of a main process is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heir {
    Named(i32),
    /// By the pid file, or else as the oldest process that the launcher has left.
    Forked,
    /// As the only process that the launcher has left in a new session.
    Daemon,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    /// The job has processes beside those on record.
    pub left: bool,
    /// The names and pids of the first few, for people to read.
    pub names: String,
    pub io: u64,
    pub main: Option<Process>,
}

/// An entry for the history.
#[derive(Debug, Default)]
pub struct Memory {
    pub kind: Kind,
    /// `None` for what concerns the whole system.
    pub job: Option<JobId>,
    pub attempt: u32,
    pub cause: String,
    /// The entry gets the job's last lines from here on.
    pub output: Option<LogPosition>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Job(Box<JobStatus>),
    Changes(Box<Changes>),
    Settings(Vec<(String, Setting)>),
}

impl Reply {
    pub(super) fn changes(&self) -> Option<&Changes> {
        if let Self::Changes(changes) = self { Some(changes) } else { None }
    }
}

#[derive(Debug)]
pub enum Action {
    Spawn(JobId, Task),
    /// Signals the main process alone, or the whole group of a hook or probe.
    Signal(Role, Process, Signal),
    /// The job has another main process now, which is to be watched in place of the old one.
    Follow(JobId, Process),
    /// Binds the job's sockets ahead of its start, so that early clients wait and do not fail.
    Listen(JobId),
    /// Binds them, and reports the first client.
    Await(JobId),
    /// Closes the sockets of one job, or of all.
    Unlisten(Option<JobId>),
    /// Looks at the job's `wait_for` and `pid_files`.
    Inspect(JobId),
    /// Looks at the supervisor's own `wait_for`.
    Check(Vec<Condition>),
    Census(Query),
    Measure {
        job: JobId,
        check: usize,
        missed: bool,
    },
    /// Asks where the job's log ends.
    Mark(JobId),
    /// Asks for the output of the job's latest attempt: all of it, or its last lines.
    Read(JobId),
    Quote(JobId),
    Remember(Memory),
    /// A repair has run. Its loss, if it has one, is to be given the date.
    Repaired(Option<Loss>),
    /// The job is no longer configured, and has stopped. Its id is free.
    Forget(JobId, String),
    /// What is in force has changed. It is stored before any job acts on it.
    StorePlan,
    /// The events that wait for this step.
    StoreBacklog(JobId, Box<super::Backlog>),
    /// The machine and the sockets are to be set up for the plan.
    Configured,
    /// The job's record is stored now, since another job is about to act on it.
    StoreRecord(JobId),
    /// [`Policy::memo`](super::Policy::memo) has changed.
    StoreMemo,
    /// Runs it in a helper, in place of one that has the same errand.
    Errand(Box<Work>),
    Cancel(Errand),
    Reply(ClientId, Result<Reply, Failure>),
    Progress(ClientId, String),
    /// Becomes the new binary, which answers the client.
    Exec(ClientId),
    Log {
        job: Option<String>,
        event: &'static str,
        message: String,
    },
}
