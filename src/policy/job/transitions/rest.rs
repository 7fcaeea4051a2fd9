//! What follows an attempt: its last hooks, a repair, and then a backoff or being done.

use crate::base::time::{Span, Time};
use crate::plan::Run;
use crate::policy::job::context::{Context, Flow};
use crate::policy::job::saved::{Outcome, Rest};
use crate::policy::job::{Around, Job, Phase, Undo};
use crate::policy::{Action, Role, Task, Transcript};
use crate::protocol::Kind;

impl Job {
    /// Each hook has `stop_timeout`: one that hangs must not keep the service down.
    pub(super) fn post_stop(
        &mut self,
        deadline: Time,
        hook: usize,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if self.processes.awaits_hook(around.limit(deadline), cx) {
            return Flow::Wait;
        }
        let deadline = cx.stop_deadline();
        let has_failed = self.attempts.outcome() == Outcome::Failed;
        let is_due = self.processes.has_had_main() || (cx.spec.always_stop && has_failed);
        let has_hook = is_due && hook < cx.spec.post_stop.len();
        if has_hook && !cx.is_due(around.limit(deadline)) {
            self.phase.set_deadline(deadline);
            return self.processes.spawn(Task::PostStop(hook), cx);
        }
        if !has_failed {
            return self.conclude(around, cx);
        }
        self.attempts.remember(Kind::Failure, self.attempts.failure(), cx);
        if !around.is_wanted {
            self.conclude(around, cx)
        } else if cx.spec.repairs.iter().any(|repair| repair.reads_output()) {
            cx.ask(Action::Read(cx.id))
        } else {
            self.diagnose(&Transcript::default(), cx);
            Flow::Continue
        }
    }

    pub(super) fn diagnose(&mut self, output: &Transcript, cx: &mut Context<'_>) {
        // Ending a leftover loses less than any repair, so that comes first.
        if self.processes.take_rivals() && self.attempts.failures_in_a_row() > 0 {
            self.repairs.forgive();
        } else {
            self.repairs.diagnose(output, &self.attempts, cx);
        }
        self.enter(Phase::Repairing { deadline: Time::NEVER }, cx);
    }

    pub(super) fn repairing(
        &mut self,
        deadline: Time,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if self.processes.awaits_hook(around.limit(deadline), cx) {
            return Flow::Wait;
        }
        let Some(index) = self.repairs.apply(around, &mut self.attempts, cx) else {
            return self.conclude(around, cx);
        };
        // One that hangs must not keep the service down.
        self.phase.set_deadline(cx.now + cx.spec.slow_after);
        cx.act(Action::Mark(cx.id));
        self.processes.spawn(Task::Repair(index), cx)
    }

    fn conclude(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        self.attempts.end();
        self.attempts.note_unfinished(self.is_step);
        self.schedule.run_ended(self.attempts.starts(), cx);
        let next = match self.attempts.outcome() {
            Outcome::Asked => {
                cx.log("stopped", "stopped");
                Phase::Idle
            }
            Outcome::Finished => self.finish(cx),
            Outcome::Failed if self.has_given_up(around) => {
                cx.log("stopped", "it is not tried again");
                self.intent.put_to_rest(Rest::GaveUp);
                let pause = cx.spec.backoff.delay(self.attempts.failures_in_a_row().max(1));
                self.activation.pause_until(cx.now + pause);
                Phase::Idle
            }
            Outcome::Failed => {
                let delay = cx.spec.backoff.delay(self.attempts.failures_in_a_row());
                if delay > Span::ZERO && around.is_wanted {
                    cx.log("backoff", &format!("next try in {delay}"));
                }
                Phase::Backoff { until: cx.now + delay }
            }
        };
        self.enter(next, cx)
    }

    fn finish(&mut self, cx: &mut Context<'_>) -> Phase {
        self.intent.finish(self.is_step, cx.spec);
        self.revisions.set_renewing(false);
        self.forgive();
        if self.is_step {
            cx.log("done", "done");
            return Phase::DONE;
        }
        cx.log("stopped", "finished");
        // One that leaves without taking its client must not go round at full speed.
        self.activation.pause_until(cx.now + cx.spec.backoff.delay(1));
        Phase::Idle
    }

    fn has_given_up(&self, around: &Around) -> bool {
        // A repair has one attempt each time that it is called for.
        let is_repair = self.spec.runs(Run::OnDemand) && !self.intent.is_requested();
        let is_spent = !is_repair && self.is_failure_final();
        is_spent && around.is_wanted && !self.intent.wants_restart()
    }

    pub(super) fn backoff(&mut self, until: Time, around: &Around, cx: &mut Context<'_>) -> Flow {
        let is_over = !around.is_wanted || self.is_recorded_done() || cx.is_due(until);
        if is_over { self.enter(Phase::Idle, cx) } else { Flow::Wait }
    }

    pub(super) fn is_recorded_done(&self) -> bool {
        self.revisions.is_recorded(&self.spec) && !self.intent.runs_again()
    }

    fn can_be_undone(&self, at_shutdown: bool) -> bool {
        let has_command =
            self.spec.on_stop().is_some() || (at_shutdown && self.spec.on_shutdown.is_some());
        matches!(self.phase, Phase::Done { is_undone: false, .. }) && has_command
    }

    /// Returns true if a shutdown has nothing more to do about the job.
    pub(in crate::policy) fn has_stopped(&self) -> bool {
        self.is_at_rest() && !self.can_be_undone(true)
    }

    pub(super) fn done(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        if self.reload_if_due(around, cx).is_some() || self.processes.has(Role::Hook) {
            return Flow::Wait;
        }
        let runs_again = match &cx.spec.step {
            None => self.intent.is_configured(),
            Some(step) if step.run == Run::Once => {
                // A restart that was asked for just as it finished has nothing left to do.
                self.intent.set_restart(self.intent.wants_restart() && self.intent.runs_again());
                self.revisions.has_new_version(cx.spec) || self.intent.runs_again()
            }
            Some(_) => around.is_called || self.intent.wants_restart(),
        };
        let is_stopped = match around.shutdown {
            Some(shutdown) => self.is_its_turn(shutdown, cx),
            None => {
                runs_again
                    || self.intent.hold().is_some()
                    || self.intent.is_disabled()
                    || (!self.intent.is_configured() && around.is_gate_open)
            }
        };
        if is_stopped && self.can_be_undone(around.shutdown.is_some()) {
            self.enter(Phase::Undoing { deadline: Time::NEVER, next: Undo::OnShutdown }, cx)
        } else if runs_again && around.shutdown.is_none() {
            self.enter(Phase::Idle, cx)
        } else {
            Flow::Wait
        }
    }

    /// Runs `on_shutdown`, if this is one, and then `on_stop`.
    pub(super) fn undoing(
        &mut self,
        deadline: Time,
        next: Undo,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if self.processes.awaits_hook(around.limit(deadline), cx) {
            return Flow::Wait;
        }
        let has_time = !cx.is_due(around.limit(Time::NEVER));
        match next {
            Undo::OnShutdown if has_time => {
                self.phase = Phase::Undoing { deadline: Time::NEVER, next: Undo::OnStop };
                match around.shutdown.is_some() && cx.spec.on_shutdown.is_some() {
                    true => self.processes.spawn(Task::OnShutdown, cx),
                    false => Flow::Continue,
                }
            }
            Undo::OnStop if has_time && cx.spec.on_stop().is_some() => {
                self.phase = Phase::Undoing { deadline: cx.stop_deadline(), next: Undo::Finish };
                self.processes.spawn(Task::Stop, cx)
            }
            Undo::OnShutdown | Undo::OnStop | Undo::Finish => {
                cx.log("stopped", "stopped");
                let undone = Phase::Done { deadline: Time::NEVER, is_undone: true };
                self.enter(if cx.spec.runs(Run::Once) { undone } else { Phase::Idle }, cx)
            }
        }
    }
}
