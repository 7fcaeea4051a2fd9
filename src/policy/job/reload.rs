//! A reload: the command or signal, and then the service's own word that it is over.

use super::Job;
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::plan::Ready;
use crate::policy::jobs::Around;
use crate::policy::{Phase, Reloading, Role, Task, Turn};

const RETRY: Span = Span::seconds(1);
/// How long a service that sends notify messages has to announce a reload. Not all of them do.
const NOTICE: Span = Span(250);
const MAX_CAUSE: usize = 160;

impl Job {
    /// Its settings have changed in a way that a reload takes up.
    pub(in crate::policy) fn has_unloaded_settings(&self) -> bool {
        self.record.revision != self.record.revision.reloaded(self.revision)
    }

    /// Its process has been started with other values than are in force now.
    pub(in crate::policy) fn has_other_settings(&self) -> bool {
        let (running, wanted) = (self.record.revision, self.revision);
        self.record.spawned && (running.restart, running.reload) != (wanted.restart, wanted.reload)
    }

    /// A reload has been asked for, and is not over.
    pub(in crate::policy) fn is_reloading(&self) -> bool {
        let under_way =
            self.record.reloading != Reloading::No || self.process(Role::Hook).is_some();
        self.record.reload || (self.is_satisfied() && under_way)
    }

    /// Says whether it has asked a question.
    pub(super) fn reload_if_due(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.record.reload &= self.spec.reload.is_some();
        if self.process(Role::Hook).is_some() {
            if self.is_due(self.record.deadline, turn) {
                self.kill(Role::Hook, turn);
            }
            return false;
        }
        let reloading = self.record.reloading;
        match reloading {
            Reloading::Asked if !self.is_due(self.poll_at, turn) => return false,
            Reloading::Announced if !self.is_due(self.record.deadline, turn) => return false,
            Reloading::Announced => {
                self.reload_ended(Some("no READY=1 after RELOADING=1".into()), turn)
            }
            Reloading::Asked | Reloading::Answered => self.reload_ended(None, turn),
            Reloading::No => {}
        }
        let changed = !self.record.step && self.has_unloaded_settings();
        let due = (self.record.reload || changed)
            && self.spec.reload.is_some()
            && around.may_reload
            && self.is_due(self.poll_at, turn);
        if due {
            (self.record.reload, self.record.reloading) = (false, Reloading::Asked);
            self.record.revision = self.record.revision.reloaded(self.revision);
            self.set_deadline(self.spec.stop_timeout, turn);
            self.spawn(Task::Reload, turn);
        }
        due
    }

    pub(super) fn reload_later(&mut self, cause: &str, turn: &mut Turn<'_>) {
        self.log(turn, "warning", format!("reload: {cause}; trying again"));
        (self.record.reload, self.record.reloading) = (true, Reloading::No);
        self.poll_at = turn.now + RETRY;
    }

    pub(super) fn reload_sent(&mut self, failure: Option<String>, turn: &mut Turn<'_>) {
        match self.record.reloading {
            Reloading::Announced if failure.is_none() => {}
            Reloading::Asked if failure.is_none() && self.spec.ready == Ready::Notify => {
                self.poll_at = turn.now + NOTICE;
            }
            Reloading::No | Reloading::Asked | Reloading::Announced | Reloading::Answered => {
                self.reload_ended(failure, turn);
            }
        }
    }

    pub(super) fn said_reloading(&mut self, turn: &Turn<'_>) {
        if self.record.phase == Phase::Ready && !self.record.leaving {
            self.record.reloading = Reloading::Announced;
            self.set_deadline(self.spec.stop_timeout, turn);
        }
    }

    pub(super) fn said_ready(&mut self) {
        if self.record.reloading == Reloading::Announced {
            self.record.reloading = Reloading::Answered;
        }
    }

    fn reload_ended(&mut self, failure: Option<String>, turn: &mut Turn<'_>) {
        match &failure {
            None => self.log(turn, "reloaded", "reloaded".into()),
            Some(cause) => self.log(turn, "warning", format!("reload: {cause}")),
        }
        let record = &mut self.record;
        (record.reloads, record.reloading) = (record.reloads.wrapping_add(1), Reloading::No);
        record.reload_failure = failure.map(|cause| one_line(&cause, MAX_CAUSE));
        (self.steady_since, self.poll_at) = (turn.now, turn.now);
    }
}
