//! From rest to ready.

use super::Job;
use crate::base::process::Exit;
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::plan::Ready;
use crate::policy::jobs::Around;
use crate::policy::{Action, NOT_APPLICABLE, Outcome, Phase, Reloading, Rest, Role, Task, Turn};
use crate::protocol::ReasonCode;
use crate::protocol::notify::MAX_STATUS;

/// How often an unmet `wait_for` or a live pid file is looked at.
const INSPECTION_INTERVAL: Span = Span(200);

const MAX_BLOCKER: usize = 240;

impl Job {
    pub(super) fn idle(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        let clear = std::mem::take(&mut self.clear);
        self.record.step = self.spec.step.is_some();
        if self.is_recorded_done() {
            self.record.version = self.recorded.unwrap_or_default();
            return self.enter(Phase::Done, turn);
        }
        if !around.wanted {
            (self.record.renewing, self.record.restart) = (false, false);
            return self.await_connection(around, turn);
        }
        if around.admitted && !self.spec.listen.is_empty() && !self.listening {
            self.listening = true;
            turn.actions.push_back(Action::Listen(self.id));
        }
        // A repair that cannot even begin must not keep the service down for ever.
        if self.record.recovering.is_some()
            && (around.repair_step_ended != self.record.recovering
                || self.is_due(self.record.since + self.spec.slow_after, turn))
        {
            (self.record.recovering, self.record.repairing) = (None, None);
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
        // No image is confirmed for the sake of a step that `only_if` would skip.
        if self.lacks_confirmation(around) && (self.spec.only_if.is_empty() || self.record.tested) {
            self.obstacle =
                Some((ReasonCode::Confirm, "waiting for this image to be confirmed".into()));
            self.poll_at = turn.now;
            return false;
        }
        self.obstacle = None;
        if self.record.starts > 0 || self.record.rest.is_some() {
            turn.actions.push_back(Action::Mark(self.id));
        }
        let record = &mut self.record;
        (record.tested, record.seeking, record.diagnosed, record.undone) = Default::default();
        (record.leaving, record.period, record.rest, record.repairing) = Default::default();
        (record.reloading, record.reload_failure) = (Reloading::No, None);
        (record.progress_at, record.io, self.claimed) = (turn.now, 0, None);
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
            .map(|condition| (ReasonCode::WaitFor, format!("waiting for {condition}")))
            .or(occupant.map(|occupant| (ReasonCode::PidFile, occupant)));
        self.clear = self.obstacle.is_none();
        self.poll_at = turn.now + INSPECTION_INTERVAL;
    }

    pub(super) fn backoff(&mut self, around: &Around, turn: &Turn<'_>) -> bool {
        let over =
            !around.wanted || self.is_recorded_done() || self.is_due(self.record.deadline, turn);
        over && self.enter(Phase::Idle, turn)
    }

    fn lacks_confirmation(&self, around: &Around) -> bool {
        self.spec.is_irreversible() && !around.image_confirmed
    }

    /// The system is to confirm the image for its sake.
    pub(in crate::policy) fn awaits_confirmation(&self) -> bool {
        let asks = self.obstacle.as_ref().is_some_and(|(code, _)| *code == ReasonCode::Confirm);
        asks && self.record.phase == Phase::Idle && self.record.trying.is_some()
    }

    pub(in crate::policy) fn is_testing(&self) -> bool {
        !self.spec.only_if.is_empty() && !self.record.tested && self.record.index == 0
    }

    pub(super) fn tested(&mut self, exit: Exit, failure: Option<String>, turn: &mut Turn<'_>) {
        let Some(cause) = failure else { return self.record.tested = true };
        if exit != Exit::Code(NOT_APPLICABLE) {
            self.abort(format!("only_if: {cause}"), turn);
            return;
        }
        self.log(turn, "skipped", format!("skipped: {cause}"));
        self.forgive();
        let record = &mut self.record;
        (record.rest, record.requested) = (Some(Rest::Skipped), false);
        (record.starts, record.ended) =
            (record.starts.wrapping_sub(1), record.ended.wrapping_add(1));
        record.progress = one_line(&cause, MAX_STATUS);
        self.enter(Phase::Idle, turn);
    }

    pub(super) fn blocked(&mut self, cause: &str, turn: &mut Turn<'_>) {
        if self.record.phase == Phase::PreStart {
            self.record.progress = one_line(cause, MAX_BLOCKER);
            if !cause.is_empty() {
                self.log(turn, "warning", cause.into());
            }
        }
    }

    /// What its start hook has said that it cannot go on without.
    pub(in crate::policy) fn blocker(&self) -> Option<&str> {
        let record = &self.record;
        (record.phase == Phase::PreStart && !record.progress.is_empty()).then_some(&record.progress)
    }

    pub(super) fn pre_start(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Hook).is_some() {
            return false;
        }
        if self.is_testing() {
            return self.spawn(Task::Test, turn);
        }
        if self.record.tested && self.record.index == 0 && self.lacks_confirmation(around) {
            self.record.starts = self.record.starts.wrapping_sub(1);
            return self.enter(Phase::Idle, turn);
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
        self.set_deadline(self.spec.step.as_ref().map_or(Span::NEVER, |step| step.timeout), turn);
        self.enter(Phase::Starting, turn);
        self.spawn(Task::Main, turn)
    }

    pub(super) fn starting(&mut self, turn: &mut Turn<'_>) -> bool {
        let timeout = self.spec.step.as_ref().map_or(Span::NEVER, |step| step.timeout);
        if timeout != Span::NEVER && self.is_due(self.record.deadline, turn) {
            return self.abort(format!("timed out after {timeout}"), turn);
        }
        // Without its definition, nothing says what would make it ready.
        if self.record.step || self.retired {
            return false;
        }
        if !self.up
            && (self.spec.ready == Ready::Health
                || (self.record.deaf && self.spec.ready != Ready::Fork))
        {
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
        if self.commits_late() && self.record.index == self.spec.post_start.len() {
            return self.spawn(Task::Keep, turn);
        }
        if self.record.step {
            return self.begin_stop(Phase::Ending, turn);
        }
        let has_started_well = self.spec.ready != Ready::Exec;
        if has_started_well && self.restores() && self.record.index == self.spec.post_start.len() {
            return self.spawn(Task::Keep, turn);
        }
        self.log(turn, "ready", format!("ready after {}", turn.now - self.record.since));
        self.record.took = Some(turn.now - self.record.since);
        self.record.renewing = false;
        self.steady_since = turn.now;
        self.kill(Role::Probe, turn);
        self.health.reset_checks();
        self.enter(Phase::Ready, turn)
    }

    pub(super) fn ready(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.record.leaving {
            let cause = "it sent STOPPING=1, and did not exit in time";
            return self.is_due(self.record.deadline, turn) && self.abort(cause.into(), turn);
        }
        !self.reload_if_due(around, turn) && !self.keep_copies(turn) && self.check_health(turn)
    }
}
