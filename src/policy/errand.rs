//! Work that may block or leave a large heap behind, and so is done by a helper process.

use super::containers::{Look, Recalled, Sight, Tend};
use super::{Images, Marks};
use crate::base::calendar::Calendar;
use crate::base::time::Span;
use crate::plan::settings::{Layers, Stored, Values};
use crate::plan::{Command, Plan};
use crate::protocol::Loss;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// The year 2001, in Unix seconds. A board whose date is earlier has not learnt the time yet.
pub const PLAUSIBLE_DATE: u64 = 978_307_200;

#[derive(Clone, Debug, PartialEq)]
pub enum ErrandError {
    /// The helper has ended without an answer.
    HelperDied,
    Failed(String),
}

impl From<ErrandError> for String {
    fn from(error: ErrandError) -> Self {
        match error {
            ErrandError::HelperDied => "a helper process died".into(),
            ErrandError::Failed(cause) => cause,
        }
    }
}

/// One of each runs at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Errand {
    Config,
    Survey,
    Settings,
    Verify,
    Holds,
    History,
    Upgrade,
    Reboots,
    Boot,
    Power,
    Schedules,
    Copies,
    Losses,
    Images,
    Flush,
    Look,
    Tend,
}

impl Errand {
    pub const ALL: [Self; 17] = [
        Self::Config,
        Self::Survey,
        Self::Settings,
        Self::Verify,
        Self::Holds,
        Self::History,
        Self::Upgrade,
        Self::Reboots,
        Self::Boot,
        Self::Power,
        Self::Schedules,
        Self::Copies,
        Self::Losses,
        Self::Images,
        Self::Flush,
        Self::Look,
        Self::Tend,
    ];
}

#[derive(Debug)]
pub enum Work {
    /// Reads the configuration.
    Config,
    Survey(Rc<Plan>, Scope),
    /// Stores and renders `layers`, or else puts `undo` back. With `known`, the file must hold no
    /// more than that.
    Settings {
        layers: Box<Layers>,
        undo: Option<Box<Layers>>,
        known: Option<Stored>,
        render: bool,
    },
    /// Makes the state folder hold `marks` in place of `before`, which it has to hold if `unread`.
    Holds {
        marks: Marks,
        before: Marks,
        unread: bool,
    },
    History,
    /// Asks the binary on disk whether it could take over.
    Upgrade,
    /// Counts a reboot, unless `max` of its kind have been counted.
    CountReboot {
        rejected: bool,
        max: u32,
    },
    /// Counts one that has come after all, although its command had failed.
    RecountReboot {
        rejected: bool,
    },
    /// Takes one back, since it did not come.
    UncountReboot {
        rejected: bool,
    },
    ClearReboots,
    /// Clears only those that followed a reject.
    ClearRejects,
    /// A command of the supervisor's own, with these variables.
    Run {
        errand: Errand,
        command: Command,
        env: Vec<(String, String)>,
        timeout: Span,
    },
    /// The kernel's reboot call, with this argument.
    Restart(String),
    /// Flushes all disks.
    Flush,
    Images(Box<Images>),
    /// Finds each calendar's next time.
    Schedules(Vec<ScheduleQuery>),
    /// Keeps copies of the edited files, if they still say what is in force.
    Copies,
    /// Stores the losses to `keep`, but for those to `remove`.
    Losses {
        keep: Vec<Loss>,
        remove: Vec<Loss>,
    },
    Look(Box<Look>),
    Tend(Box<Tend>),
}

impl Work {
    pub fn errand(&self) -> Errand {
        match self {
            Self::Config => Errand::Config,
            Self::Survey(..) => Errand::Survey,
            Self::Settings { .. } => Errand::Settings,
            Self::Holds { .. } => Errand::Holds,
            Self::History => Errand::History,
            Self::Upgrade => Errand::Upgrade,
            Self::CountReboot { .. }
            | Self::RecountReboot { .. }
            | Self::UncountReboot { .. }
            | Self::ClearReboots
            | Self::ClearRejects => Errand::Reboots,
            Self::Restart(_) => Errand::Power,
            Self::Flush => Errand::Flush,
            Self::Images(_) => Errand::Images,
            Self::Run { errand, .. } => *errand,
            Self::Schedules(_) => Errand::Schedules,
            Self::Copies => Errand::Copies,
            Self::Losses { .. } => Errand::Losses,
            Self::Look(_) => Errand::Look,
            Self::Tend(_) => Errand::Tend,
        }
    }
}

#[derive(Debug)]
pub enum Answer {
    Done,
    Config(Box<Reading>),
    Survey(Box<Survey>),
    /// What was found damaged, and set aside.
    Flushed(Vec<String>),
    /// The reboot has been counted, or there is no room left in the count.
    Counted,
    CountIsSpent,
    /// No reboot is counted any more.
    CountCleared,
    Ran(Ran),
    NextRuns(Vec<NextRun>),
    /// Those that the state folder holds.
    Losses(Vec<Loss>),
    Sight(Box<Sight>),
    Recalled(Box<Recalled>),
    /// A cure was not begun.
    Skipped,
}

/// The configuration, as far as it is valid.
#[derive(Debug, Default)]
pub struct Reading {
    pub plan: Plan,
    /// The merged configuration as JSON.
    pub tree: String,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// A file is lost, and its copy may be on a disk that is not mounted yet.
    pub copies_missed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scope {
    pub user_data: bool,
    /// What the supervisor itself writes, and so only has to read once.
    pub stored: bool,
    /// Put the values into their JSON files, if all is valid.
    pub render: bool,
    /// Services may be running on those files.
    pub live: bool,
}

/// A look at the device: user data, stored settings, holds and the step journal.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub layers: Layers,
    pub marks: Marks,
    /// The recorded version of each `once` step.
    pub done: Values,
    pub found: Found,
    /// These shut the gate.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// What could not be read or written, and what was set aside.
    pub problems: Vec<String>,
    pub damage: Vec<String>,
    /// The settings or the holds could not be read.
    pub unread: bool,
}

/// What a survey finds in the state folder beside the settings and the jobs' marks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Found {
    /// Automatic reboots have been counted.
    pub rebooted: bool,
    /// `None` if the record cannot be read.
    pub images: Option<Images>,
    /// What the kernel's command line says has been booted.
    pub root: String,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    /// `None` if it could not start, ran out of time or was killed.
    pub code: Option<i32>,
    /// A signal has ended it, and not for being out of time.
    pub killed: bool,
    /// How it ended, and its last words.
    pub summary: String,
    pub last_line: String,
}

impl Ran {
    /// A helper that has failed is as good as a command that could not start.
    pub(super) fn from_answer(answer: &Result<Answer, ErrandError>) -> Self {
        match answer {
            Ok(Answer::Ran(ran)) => ran.clone(),
            Ok(_) => Self::default(),
            Err(error) => {
                let killed = *error == ErrandError::HelperDied;
                Self { killed, summary: error.clone().into(), ..Self::default() }
            }
        }
    }
}

#[derive(Debug)]
pub struct ScheduleQuery {
    pub job: String,
    pub calendar: Vec<Calendar>,
    /// The last of its times that has come in this boot, in Unix seconds.
    pub fired: u64,
    /// Keep that in the state folder too, and say whether a time has been missed.
    pub catch_up: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NextRun {
    pub job: String,
    /// The date, in milliseconds since 1970.
    pub date_ms: u64,
    /// In Unix seconds.
    pub next: Option<u64>,
    pub missed: bool,
}
