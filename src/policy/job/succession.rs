//! A main process that hands over to another: by forking and exiting, or by `MAINPID=`.

use super::context::{Context, Flow};
use super::processes::Processes;
use super::saved::{self, Search};
use super::sweep::sweep_pause;
use crate::base::process::Process;
use crate::base::time::Time;
use crate::plan::{self, NotifyFrom};
use crate::policy::{Action, Count, Heir, Query, Role};

/// Whether a notify message counts, as far as the pid of its sender tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotifyAccess {
    Granted,
    Denied,
    /// It counts if its user is root, stoker's or the service's own.
    IfTrusted,
    /// It counts if it comes from one of the job's processes.
    IfMember,
}

pub struct Succession {
    saved: saved::Succession,
    /// The pid that `MAINPID=` has named, until it has been checked.
    claimed: Option<i32>,
    next_look: Time,
}

/// What a search has come to.
#[derive(PartialEq)]
pub(super) enum Found {
    Successor,
    /// The search goes on, or the main process is the one that it was.
    NoChange,
    Nothing,
}

impl Succession {
    pub(super) fn restore(saved: saved::Succession) -> Self {
        Self { saved, claimed: None, next_look: Time(0) }
    }

    pub(super) fn save(&self) -> saved::Succession {
        self.saved
    }

    pub(super) fn search(&self) -> Option<Search> {
        self.saved.search
    }

    /// No successor started before this time, which is in the kernel's clock ticks.
    pub fn launcher_start(&self) -> u64 {
        self.saved.launcher_start
    }

    pub fn notify_access(
        &self,
        sender: i32,
        processes: &Processes,
        spec: &plan::Job,
        is_step: bool,
    ) -> NotifyAccess {
        let runner = processes.get(Role::Main).map(|runner| runner.pid);
        if [processes.pid(), runner, self.claimed].contains(&Some(sender)) {
            return NotifyAccess::Granted;
        }
        // A step is usually a script, whose messages come from a command that it runs.
        match spec.notify_from.unwrap_or(if is_step { NotifyFrom::Any } else { NotifyFrom::Main }) {
            NotifyFrom::Main => NotifyAccess::Denied,
            NotifyFrom::Any => NotifyAccess::IfTrusted,
            NotifyFrom::Job => NotifyAccess::IfMember,
        }
    }

    pub(super) fn begin_attempt(&mut self) {
        *self = Self::restore(saved::Succession::default());
    }

    pub(super) fn launched(&mut self, launcher: Process) {
        self.saved.launcher_start = launcher.start;
    }

    pub(super) fn begin_search(&mut self, search: Search) {
        self.saved.search.get_or_insert(search);
    }

    pub(super) fn claim(&mut self, pid: i32) {
        self.claimed = Some(pid);
        self.saved.search = Some(Search::Announced);
        self.next_look = Time(0);
    }

    pub(super) fn look(&self, cx: &mut Context<'_>) -> Flow {
        let heir = match self.claimed {
            Some(pid) => Heir::Named(pid),
            None if self.saved.search == Some(Search::Suspected) => Heir::Daemon,
            None => Heir::Forked,
        };
        cx.ask_at(self.next_look, Action::Census(Query::Seek(cx.id, heir)))
    }

    /// `since` is when the start began.
    pub(super) fn counted(
        &mut self,
        count: &Count,
        since: Time,
        processes: &mut Processes,
        cx: &mut Context<'_>,
    ) -> Found {
        let old = processes.get(Role::Main);
        let awaits_file =
            cx.spec.main_pid_file.is_some() && self.claimed.is_none() && old.is_none();
        let found = match count.main {
            // It has named yet another since the question was asked.
            Some(main) if self.claimed.is_some_and(|pid| pid != main.pid) => {
                return Found::NoChange;
            }
            Some(main) if Some(main) != old => {
                processes.put(Role::Main, main);
                cx.log("started", &format!("its main process is now {}", main.pid));
                cx.act(Action::Follow(cx.id, main));
                Found::Successor
            }
            Some(_) => Found::NoChange,
            None if awaits_file && count.left => {
                self.next_look = cx.now + sweep_pause(cx.now - since);
                return Found::NoChange;
            }
            None => Found::Nothing,
        };
        if let Some(pid) = self.claimed.take().filter(|_| found == Found::Nothing) {
            cx.log("warning", &format!("MAINPID={pid} is ignored: that is none of its processes"));
        }
        self.saved.search = None;
        found
    }
}
