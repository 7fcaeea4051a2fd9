//! From rest to ready.

use super::Job;
use crate::base::time::Span;
use crate::plan::{Ready, Run};
use crate::policy::neighbours::Around;
use crate::policy::{Action, Outcome, Phase, Role, Task, Turn};

/// How often an unmet `wait_for` or a live pid file is looked at.
const INSPECTION_INTERVAL: Span = Span(200);

impl Job {
    fn is_recorded_done(&self) -> bool {
        let wanted = self.spec.step.as_ref().filter(|step| step.run == Run::Once);
        wanted.is_some_and(|step| self.recorded >= Some(step.version))
    }

    pub(super) fn idle(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        let clear = std::mem::take(&mut self.clear);
        self.record.step = self.spec.step.is_some();
        if self.is_recorded_done() {
            self.record.version = self.recorded.unwrap_or_default();
            return self.enter(Phase::Done, turn);
        }
        if !around.wanted {
            self.record.renewing = false;
            return false;
        }
        if around.admitted && !self.spec.listen.is_empty() && !self.listening {
            self.listening = true;
            turn.actions.push_back(Action::Listen(self.id));
        }
        // A repair that cannot even begin must not keep the service down for ever.
        if self.record.recovering.is_some()
            && (!around.repair_pending
                || self.is_due(self.record.since + self.spec.slow_after, turn))
        {
            self.record.recovering = None;
            return true;
        }
        if around.blocker.is_some() {
            self.obstacle = None;
            return false;
        }
        let has_conditions = !self.spec.wait_for.is_empty() || !self.spec.pid_files.is_empty();
        if has_conditions && !clear {
            return self.is_due(self.poll_at, turn) && self.ask(Action::Inspect(self.id), turn);
        }
        let record = &mut self.record;
        record.starts = record.starts.wrapping_add(1);
        (record.restart, record.reload, record.spawned, record.deaf) = (false, false, false, false);
        record.outcome = Outcome::Asked;
        record.revision = self.revision;
        record.progress.clear();
        self.enter(Phase::PreStart, turn)
    }

    /// A `timeout` counts from when the entry was first missed, not from each start: an engine
    /// that has given up on the network once does not wait for it again at every restart.
    pub(super) fn inspected(&mut self, unmet: &[usize], occupant: Option<String>, turn: &Turn<'_>) {
        self.record.unmet = (!unmet.is_empty()).then(|| self.record.unmet.unwrap_or(turn.now));
        let waited = turn.now - self.record.unmet.unwrap_or(turn.now);
        let mut conditions = unmet.iter().filter_map(|index| self.spec.wait_for.get(*index));
        self.obstacle = conditions
            .find(|condition| waited < condition.timeout)
            .map(|condition| ("wait_for", format!("waiting for {condition}")))
            .or(occupant.map(|occupant| ("pid_file", occupant)));
        self.clear = self.obstacle.is_none();
        self.poll_at = turn.now + INSPECTION_INTERVAL;
    }

    pub(super) fn backoff(&mut self, around: &Around, turn: &Turn<'_>) -> bool {
        let over =
            !around.wanted || self.is_recorded_done() || self.is_due(self.record.deadline, turn);
        over && self.enter(Phase::Idle, turn)
    }

    pub(super) fn done(&mut self, around: &Around, turn: &Turn<'_>) -> bool {
        // A restart that was asked for just as it finished has nothing left to do.
        self.record.restart &= !self.spec.runs(Run::Once);
        let again = match &self.spec.step {
            None => !self.retired,
            Some(step) if step.run == Run::Once => step.version > self.record.version,
            Some(_) => around.called || self.record.restart,
        };
        again && self.enter(Phase::Idle, turn)
    }

    pub(super) fn pre_start(&mut self, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Hook).is_some() {
            return false;
        }
        if self.record.index < self.spec.pre_start.len() {
            return self.spawn(Task::PreStart(self.record.index), turn);
        }
        // A job that was adopted without its definition has no command to run.
        if self.retired {
            return self.enter(Phase::Ending, turn);
        }
        self.record.step = self.spec.step.is_some();
        self.record.version = self.spec.step.as_ref().map_or(0, |step| step.version);
        (self.record.revision, self.record.unrevised) = (self.revision, false);
        self.up = false;
        self.health.reset();
        self.enter(Phase::Starting, turn);
        self.spawn(Task::Main, turn)
    }

    pub(super) fn starting(&mut self, turn: &mut Turn<'_>) -> bool {
        // Without its definition, nothing says what would make it ready.
        if self.record.step || self.retired {
            return false;
        }
        if !self.up && (self.spec.ready == Ready::Health || self.record.deaf) {
            self.up = self.passes_every_probe(turn);
        }
        self.up && self.enter(Phase::PostStart, turn)
    }

    pub(super) fn post_start(&mut self, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Hook).is_some() {
            return false;
        }
        if self.record.index < self.spec.post_start.len() {
            return self.spawn(Task::PostStart(self.record.index), turn);
        }
        self.log(turn, "ready", format!("ready after {}", turn.now - self.record.since));
        self.record.renewing = false;
        self.steady_since = turn.now;
        self.kill(Role::Probe, turn);
        self.health.reset_checks();
        self.enter(Phase::Ready, turn)
    }

    pub(super) fn ready(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.record.reload &= self.spec.reload.is_some();
        let changed = self.record.revision.reload != self.revision.reload;
        if self.process(Role::Hook).is_some() {
            if self.is_due(self.record.deadline, turn) {
                self.kill(Role::Hook, turn);
            }
        } else if (self.record.reload || changed)
            && self.spec.reload.is_some()
            && around.may_reload
            && self.is_due(self.poll_at, turn)
        {
            self.record.reload = false;
            self.record.revision.reload = self.revision.reload;
            self.set_deadline(self.spec.stop_timeout, turn);
            return self.spawn(Task::Reload, turn);
        }
        self.check_health(turn)
    }
}
