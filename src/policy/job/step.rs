//! What only steps do: being done, running again, and being undone.

use super::Job;
use crate::base::time::Time;
use crate::plan::Run;
use crate::policy::jobs::Around;
use crate::policy::{Phase, Role, Task, Turn};

impl Job {
    pub(super) fn is_recorded_done(&self) -> bool {
        let wanted =
            self.spec.step.as_ref().filter(|step| step.run == Run::Once && !self.record.again);
        wanted.is_some_and(|step| self.recorded >= Some(step.version))
    }

    /// It goes on record as done only after its `post_run`, or a power cut would leave that out.
    pub fn commits_late(&self) -> bool {
        self.spec.runs(Run::Once) && !self.spec.post_start.is_empty()
    }

    fn has_on_stop(&self) -> bool {
        self.spec.step.as_ref().is_some_and(|step| step.on_stop.is_some())
    }

    fn can_be_undone(&self, at_shutdown: bool) -> bool {
        let has_command = self.has_on_stop() || (at_shutdown && self.spec.on_shutdown.is_some());
        self.record.phase == Phase::Done && !self.record.undone && has_command
    }

    /// A shutdown has nothing more to do about it.
    pub(in crate::policy) fn has_stopped(&self) -> bool {
        self.is_at_rest() && !self.can_be_undone(true)
    }

    pub(super) fn done(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.reload_if_due(around, turn) || self.process(Role::Hook).is_some() {
            return false;
        }
        // A restart that was asked for just as it finished has nothing left to do.
        self.record.restart &= !self.spec.runs(Run::Once) || self.record.again;
        let again = match &self.spec.step {
            None => !self.retired,
            Some(step) if step.run == Run::Once => {
                step.version > self.record.version || self.record.again
            }
            Some(_) => around.called || self.record.restart,
        };
        let is_stopped = match around.shutdown {
            Some(shutdown) => self.is_its_turn(shutdown, around, turn),
            None => {
                again
                    || self.record.hold.is_some()
                    || self.is_switched_off()
                    || (self.retired && around.gate_open)
            }
        };
        if is_stopped && self.can_be_undone(around.shutdown.is_some()) {
            self.record.undone = true;
            return self.enter(Phase::ShutdownHook, turn);
        }
        again && around.shutdown.is_none() && self.enter(Phase::Idle, turn)
    }

    /// Runs `on_shutdown`, if this is one, and then `on_stop`.
    pub(super) fn undoing(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Hook).is_some() {
            if self.is_overdue(around, turn) {
                self.kill(Role::Hook, turn);
            }
            return false;
        }
        self.record.index += 1;
        self.record.deadline = Time::NEVER;
        let is_late = self.is_overdue(around, turn);
        match self.record.index {
            _ if is_late => {}
            1 if around.shutdown.is_some() && self.spec.on_shutdown.is_some() => {
                return self.spawn(Task::OnShutdown, turn);
            }
            1 => return true,
            2 if self.has_on_stop() => {
                self.set_deadline(self.spec.stop_timeout, turn);
                return self.spawn(Task::Stop, turn);
            }
            _ => {}
        }
        self.log(turn, "stopped", "stopped".into());
        self.enter(if self.spec.runs(Run::Once) { Phase::Done } else { Phase::Idle }, turn)
    }
}
