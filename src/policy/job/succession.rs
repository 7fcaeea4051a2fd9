//! A main process that hands over to another: by forking and exiting, or by `MAINPID=`.

use super::{Job, sweep_pause};
use crate::base::process::Exit;
use crate::base::time::Span;
use crate::plan::{NotifyFrom, Ready};
use crate::policy::{Action, Count, Phase, Query, Role, Turn};

/// With no pid file, what was taken for the main process may be about to fork once more.
const SECOND_FORK: Span = Span::seconds(2);

/// Whether a notify message counts, as far as the pid of its sender tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Voice {
    Heard,
    Ignored,
    /// If its user is root, stoker's or the service's own.
    IfTrusted,
    /// If it is one of the job's processes.
    IfMember,
}

impl Job {
    pub fn voice_of(&self, sender: i32) -> Voice {
        let known = [self.pid(), self.process(Role::Main).map(|runner| runner.pid), self.claimed];
        // A step is usually a script, whose messages come from a command that it runs.
        let usual = if self.record.step { NotifyFrom::Any } else { NotifyFrom::Main };
        match self.spec.notify_from.unwrap_or(usual) {
            _ if known.contains(&Some(sender)) => Voice::Heard,
            NotifyFrom::Main => Voice::Ignored,
            NotifyFrom::Any => Voice::IfTrusted,
            NotifyFrom::Job => Voice::IfMember,
        }
    }

    pub(super) fn may_have_forked(&self, exit: Exit, turn: &Turn<'_>) -> bool {
        let is_early = self.record.phase == Phase::Starting
            || (self.is_live()
                && self.spec.main_pid_file.is_none()
                && turn.now < self.record.since + SECOND_FORK);
        self.spec.ready == Ready::Fork && is_early && matches!(exit, Exit::SUCCESS | Exit::Unknown)
    }

    pub(super) fn claim(&mut self, pid: i32) {
        if !self.record.step && self.is_live() && self.pid() != Some(pid) {
            (self.claimed, self.record.seeking) = (Some(pid), true);
            self.poll_at = self.poll_at.min(self.record.since);
        }
    }

    pub(super) fn seek(&mut self, turn: &mut Turn<'_>) -> bool {
        self.is_due(self.poll_at, turn)
            && self.ask(Action::Census(Query::Seek(self.id, self.claimed)), turn)
    }

    pub(in crate::policy) fn sought(&mut self, count: &Count, turn: &mut Turn<'_>) {
        self.asked = false;
        let (claimed, old) = (self.claimed.take(), self.process(Role::Main));
        let awaits_file = self.spec.main_pid_file.is_some() && claimed.is_none() && old.is_none();
        match count.main {
            // It has named yet another since the question was asked.
            Some(main) if claimed.is_some_and(|pid| pid != main.pid) => {
                return self.claimed = claimed;
            }
            Some(main) if Some(main) != old => {
                self.record.processes[Role::Main as usize] = Some(main);
                self.up |= self.spec.ready == Ready::Fork;
                self.log(turn, "started", format!("its main process is now {}", main.pid));
                turn.actions.push_back(Action::Follow(self.id, main));
            }
            Some(_) => {}
            None if awaits_file && count.left => {
                return self.poll_at = turn.now + sweep_pause(turn.now - self.record.since);
            }
            None => {
                if let Some(pid) = claimed {
                    self.log(
                        turn,
                        "warning",
                        format!("MAINPID={pid} is ignored: that is none of its processes"),
                    );
                } else if old.is_none() && self.record.phase == Phase::Starting {
                    self.complaints[Role::Main as usize] =
                        Some("exited, and left no process".into());
                }
                if let Some(exit) = self.record.last_exit.filter(|_| old.is_none()) {
                    self.log(turn, "exited", exit.to_string());
                }
            }
        }
        self.record.seeking = false;
    }
}
