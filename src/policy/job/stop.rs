//! From running to rest, asked for or not.

use super::Job;
use crate::base::process::Exit;
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::plan::Control;
use crate::policy::neighbours::Around;
use crate::policy::{Action, Outcome, Phase, Role, Task, Turn};
use nix::sys::signal::Signal;

/// A sweep reads all of /proc, so the pause between two grows with the time spent waiting.
pub fn sweep_pause(waited: Span) -> Span {
    Span(waited.0 / 2).clamp(Span(10), Span::seconds(2))
}

const MAX_FAILURE_TEXT: usize = 240;

impl Job {
    fn reason_to_stop(&mut self, around: &Around, turn: &Turn<'_>) -> Option<&'static str> {
        let ready = self.record.phase == Phase::Ready;
        if let Some(shutdown) = around.shutdown {
            // The hook is what stops the containers, and it can only talk to a ready engine.
            let awaits_hook = self.spec.on_shutdown.is_some() && self.record.spawned && !ready;
            let due = self.is_due(shutdown.kill_at, turn)
                || (!around.depended_on && (!awaits_hook || self.is_due(shutdown.halfway(), turn)));
            return due.then_some("shutdown");
        }
        if self.record.hold.is_some() {
            return Some("asked to stop");
        }
        if self.record.restart {
            return Some("asked to restart");
        }
        if self.retired && around.gate_open && !self.record.step {
            return Some("no longer configured");
        }
        if self.is_stale() && around.may_renew {
            // A first start may be a migration, which a mere setting should not cut short.
            let reason =
                if self.record.revision.keys != self.revision.keys || self.spec.step.is_some() {
                    "its configuration has changed"
                } else if ready || self.record.renewing {
                    "its settings have changed"
                } else {
                    return None;
                };
            self.record.renewing = true;
            return Some(reason);
        }
        None
    }

    pub(super) fn stop_if_due(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        let Some(reason) = self.reason_to_stop(around, turn) else { return false };
        self.log(turn, "stopping", reason.into());
        let with_hook = around.shutdown.is_some()
            && self.record.phase == Phase::Ready
            && self.spec.on_shutdown.is_some();
        self.begin_stop(if with_hook { Phase::ShutdownHook } else { Phase::StopCommand }, turn)
    }

    /// Both phases start by ending the hook in flight, since they need its place.
    pub(super) fn begin_stop(&mut self, phase: Phase, turn: &mut Turn<'_>) -> bool {
        self.kill(Role::Probe, turn);
        if self.record.phase == Phase::PreStart {
            self.signal(Role::Hook, Signal::SIGTERM, turn);
        } else {
            self.kill(Role::Hook, turn);
        }
        self.set_deadline(self.spec.stop_timeout, turn);
        self.enter(phase, turn)
    }

    /// The main process is gone, and nobody asked.
    pub(super) fn lost(&mut self, turn: &mut Turn<'_>) -> bool {
        if self.record.outcome != Outcome::Finished {
            let exit = self.record.last_exit.unwrap_or(Exit::Unknown);
            let cause = self.complaints[Role::Main as usize].take().unwrap_or(exit.to_string());
            self.fail(&cause, turn.now);
        }
        self.begin_stop(Phase::Ending, turn)
    }

    /// Counts a failed attempt. A run that was sound for `reset` forgives earlier ones.
    pub(super) fn fail(&mut self, cause: &str, sound_until: Time) {
        let record = &mut self.record;
        let good_run =
            record.phase == Phase::Ready && sound_until - record.since >= self.spec.backoff.reset;
        record.failures = if good_run { 0 } else { record.failures.saturating_add(1) };
        record.failed = record.failed.wrapping_add(1);
        record.outcome = Outcome::Failed;
        record.renewing = false;
        record.failure = one_line(cause, MAX_FAILURE_TEXT);
    }

    fn is_overdue(&mut self, around: &Around, turn: &Turn<'_>) -> bool {
        let last_call = around.shutdown.map_or(Time::NEVER, |shutdown| shutdown.kill_at);
        self.is_due(self.record.deadline.min(last_call), turn)
    }

    /// Runs `task` once in this phase, and says whether it is over or out of time.
    fn run_once(&mut self, task: Task, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.is_overdue(around, turn) {
            return true;
        }
        if self.process(Role::Hook).is_some() {
            return false;
        }
        if self.record.index > 0 || self.process(Role::Main).is_none() {
            return true;
        }
        self.record.index = 1;
        self.spawn(task, turn)
    }

    pub(super) fn shutdown_hook(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.record.deadline = Time::NEVER;
        (self.spec.on_shutdown.is_none() || self.run_once(Task::OnShutdown, around, turn))
            && self.begin_stop(Phase::StopCommand, turn)
    }

    fn stop_signal(&self) -> Signal {
        match self.spec.stop {
            Control::Signal(signal) => signal,
            Control::Command(_) => Signal::SIGTERM,
        }
    }

    pub(super) fn stop_command(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        let signal = self.stop_signal();
        if matches!(self.spec.stop, Control::Command(_)) && !self.run_once(Task::Stop, around, turn)
        {
            return false;
        }
        self.signal(Role::Main, signal, turn);
        // A stopped process acts on no signal until it is continued.
        self.signal(Role::Main, Signal::SIGCONT, turn);
        self.enter(Phase::Ending, turn);
        if self.spec.kill_all && self.process(Role::Main).is_some() {
            self.record.index = 1;
            return self.ask(Action::Sweep(self.id, Some(signal)), turn);
        }
        true
    }

    pub(super) fn ending(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Main).is_some() || self.process(Role::Hook).is_some() {
            if self.is_overdue(around, turn)
                && (self.kill(Role::Main, turn) | self.kill(Role::Hook, turn))
            {
                self.log(turn, "killed", "it did not stop in time; sent SIGKILL".into());
            }
            return false;
        }
        // What is left of an unfinished step must not run beside the next attempt.
        let unfinished = self.record.step && self.record.outcome != Outcome::Finished;
        if !(self.spec.kill_all || unfinished) {
            return self.enter(Phase::PostStop, turn);
        }
        let signalled = self.record.index > 0;
        self.swept_since = turn.now;
        self.enter(Phase::Sweeping, turn);
        let signal = if unfinished { Signal::SIGKILL } else { self.stop_signal() };
        if unfinished {
            self.record.deadline = turn.now;
        }
        self.ask(Action::Sweep(self.id, (!signalled).then_some(signal)), turn)
    }

    pub(super) fn sweeping(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.clear {
            return self.enter(Phase::PostStop, turn);
        }
        let overdue = self.is_overdue(around, turn);
        if overdue && !std::mem::replace(&mut self.killed[Role::Main as usize], true) {
            (self.swept_since, self.poll_at) = (turn.now, turn.now);
        }
        let signal = overdue.then_some(Signal::SIGKILL);
        self.is_due(self.poll_at, turn) && self.ask(Action::Sweep(self.id, signal), turn)
    }

    /// Each hook has `stop_timeout`: one that hangs must not keep the service down.
    pub(super) fn post_stop(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.process(Role::Hook).is_some() {
            if self.is_overdue(around, turn) {
                self.kill(Role::Hook, turn);
            }
            return false;
        }
        self.set_deadline(self.spec.stop_timeout, turn);
        if self.record.spawned
            && self.record.index < self.spec.post_stop.len()
            && !self.is_overdue(around, turn)
        {
            return self.spawn(Task::PostStop(self.record.index), turn);
        }
        self.conclude(around, turn)
    }

    fn conclude(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.record.ended = self.record.ended.wrapping_add(1);
        match self.record.outcome {
            Outcome::Asked => {
                self.log(turn, "stopped", "stopped".into());
                self.enter(Phase::Idle, turn)
            }
            Outcome::Finished => {
                (self.record.requested, self.record.renewing) = (false, false);
                self.record.failures = 0;
                self.log(turn, "done", "done".into());
                self.enter(Phase::Done, turn)
            }
            Outcome::Failed => {
                turn.actions.push_back(Action::Remember(self.id, self.record.failure.clone()));
                self.call_for_repair(around, turn);
                let delay = self.spec.backoff.delay(self.record.failures);
                self.set_deadline(delay, turn);
                if delay > Span::ZERO && around.wanted {
                    self.log(turn, "backoff", format!("next try in {delay}"));
                }
                self.enter(Phase::Backoff, turn)
            }
        }
    }

    fn call_for_repair(&mut self, around: &Around, turn: &mut Turn<'_>) {
        let record = &self.record;
        if let Some(recover) = &self.spec.recover
            && around.wanted
            && record.failures >= recover.failures
            && record.recoveries < recover.max
        {
            self.log(
                turn,
                "recover",
                format!("failed {} times in a row; running {}", record.failures, recover.step),
            );
            self.record.recovering = around.repairs_ended;
            self.record.recoveries += 1;
            self.record.failures = 0;
        }
    }
}
