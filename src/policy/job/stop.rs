//! From running to rest, asked for or not.

use super::Job;
use crate::base::process::Exit;
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::plan::{Control, Ready, Restart, Run};
use crate::policy::jobs::Around;
use crate::policy::{Action, Outcome, Phase, Query, Reloading, Rest, Role, Shutdown, Task, Turn};
use nix::sys::signal::Signal;

/// A sweep reads all of /proc, so the pause between two grows with the time spent waiting.
pub fn sweep_pause(waited: Span) -> Span {
    Span(waited.0 / 2).clamp(Span(10), Span::seconds(2))
}

const MAX_FAILURE_TEXT: usize = 240;

impl Job {
    pub(super) fn is_its_turn(
        &mut self,
        shutdown: Shutdown,
        around: &Around,
        turn: &Turn<'_>,
    ) -> bool {
        let patience = match self.record.phase {
            Phase::Ready | Phase::Done => Time(0),
            // Or a step that ends by asking for a reboot would run again after it.
            _ if self.record.step && shutdown.by == Some(self.id) => shutdown.grace(),
            // The hook is what stops the containers, and it can only talk to a ready engine.
            _ if !self.record.step && self.spec.on_shutdown.is_some() && self.record.spawned => {
                shutdown.halfway()
            }
            _ => Time(0),
        };
        let in_order =
            !around.depended_on && (!self.links.last || shutdown.has_reached_last_jobs());
        self.is_due(shutdown.kill_at, turn) || (in_order && self.is_due(patience, turn))
    }

    fn reason_to_stop(&mut self, around: &Around, turn: &Turn<'_>) -> Option<&'static str> {
        let ready = self.record.phase == Phase::Ready;
        if let Some(shutdown) = around.shutdown {
            return self.is_its_turn(shutdown, around, turn).then_some("shutdown");
        }
        if self.record.hold.is_some() {
            return Some("asked to stop");
        }
        if self.record.restart {
            return Some("asked to restart");
        }
        if self.is_switched_off() && !around.called {
            return Some("disabled");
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
        self.record.steady = None;
        // It is not failing when somebody stops it, whatever it did before.
        let is_held = self.record.hold.is_some() && self.record.phase == Phase::Ready;
        if is_held || self.is_good_run(turn.now) {
            self.forgive();
        }
        if self.record.step && self.record.phase == Phase::PostStart {
            self.record.outcome = Outcome::Asked;
        }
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
        self.record.reloading = Reloading::No;
        self.set_deadline(self.spec.stop_timeout, turn);
        self.enter(phase, turn)
    }

    /// The main process is gone, and nobody asked.
    pub(super) fn lost(&mut self, turn: &mut Turn<'_>) -> bool {
        let exit = self.record.last_exit.unwrap_or(Exit::Unknown);
        let complaint = self.complaints[Role::Main as usize].take();
        // Nobody knows how an adopted process ended, unless it said that it was about to.
        let meant =
            self.spec.success.contains(&exit) || (exit == Exit::Unknown && self.record.leaving);
        let has_run =
            complaint.is_none() || (self.spec.ready == Ready::Fork && exit == Exit::SUCCESS);
        let is_worried = self.health.worry().is_some() || self.record.phase != Phase::Ready;
        let steady =
            self.record.steady.or(Some(if is_worried { turn.now } else { self.record.since }));
        if self.record.outcome == Outcome::Finished {
            if self.record.phase == Phase::Starting && !self.spec.post_start.is_empty() {
                return self.enter(Phase::PostStart, turn);
            }
        } else if !self.record.step && self.spec.restart != Restart::Always && meant && has_run {
            self.record.outcome = Outcome::Finished;
            self.record.steady = steady;
        } else {
            let asked = self.signalled.filter(|(_, at)| turn.now - *at <= self.spec.stop_timeout);
            let asked = asked.map(|(signal, _)| format!(", after a {signal} sent on request"));
            let is_idle = has_run && asked.is_none() && self.is_idle_exit(exit, turn);
            let cause = complaint.unwrap_or(exit.to_string() + &asked.unwrap_or_default());
            self.fail(&cause, turn.now, turn);
            self.record.steady = steady.filter(|_| is_idle);
        }
        self.begin_stop(Phase::Ending, turn)
    }

    /// Ends an attempt as a failed one.
    pub(super) fn abort(&mut self, cause: String, turn: &mut Turn<'_>) -> bool {
        self.fail(&cause, turn.now, turn);
        self.log(turn, "failed", cause);
        self.begin_stop(Phase::StopCommand, turn)
    }

    /// Counts a failed attempt. A run that was sound for `reset` forgives earlier ones.
    pub(super) fn fail(&mut self, cause: &str, sound_until: Time, turn: &Turn<'_>) {
        if self.is_good_run(sound_until) {
            self.forgive();
        } else {
            self.record.failures = self.record.failures.saturating_add(1);
        }
        self.failed_mark = Some(self.record.mark);
        let record = &mut self.record;
        record.failed_at = turn.now;
        record.failed = record.failed.wrapping_add(1);
        record.outcome = Outcome::Failed;
        record.renewing = false;
        record.steady = None;
        record.failure = one_line(cause, MAX_FAILURE_TEXT);
    }

    pub(super) fn is_overdue(&mut self, around: &Around, turn: &Turn<'_>) -> bool {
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
            return self.ask(Action::Census(Query::Sweep(self.id, Some(signal))), turn);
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
        // Nor must a daemon that has forked or named a successor, and was not found.
        let astray = self.record.seeking
            || (self.spec.ready == Ready::Fork && self.record.spawned && !self.up);
        if !(self.spec.kill_all || unfinished || astray) {
            return self.enter(Phase::PostStop, turn);
        }
        let signalled = self.record.index > 0;
        self.swept_since = turn.now;
        self.enter(Phase::Sweeping, turn);
        let signal = if unfinished { Signal::SIGKILL } else { self.stop_signal() };
        if unfinished {
            self.record.deadline = turn.now;
        }
        self.ask(Action::Census(Query::Sweep(self.id, (!signalled).then_some(signal))), turn)
    }

    pub(super) fn sweeping(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.clear {
            return self.enter(Phase::PostStop, turn);
        }
        let overdue = self.is_overdue(around, turn);
        if overdue && !std::mem::replace(&mut self.killed[Role::Main as usize], true) {
            (self.swept_since, self.poll_at) = (turn.now, turn.now);
        }
        let signal =
            overdue.then_some(Signal::SIGKILL).or((!self.has_swept).then(|| self.stop_signal()));
        self.is_due(self.poll_at, turn)
            && self.ask(Action::Census(Query::Sweep(self.id, signal)), turn)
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
            && !self.record.diagnosed
            && self.record.index < self.spec.post_stop.len()
            && !self.is_overdue(around, turn)
        {
            return self.spawn(Task::PostStop(self.record.index), turn);
        }
        (self.record.outcome != Outcome::Failed || self.mend(around, turn))
            && self.conclude(around, turn)
    }

    fn conclude(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.record.ended = self.record.ended.wrapping_add(1);
        let has_given_up = self.has_given_up(around);
        let record = &mut self.record;
        record.unfinished = record.step && record.outcome != Outcome::Finished;
        match record.outcome {
            Outcome::Asked => {
                self.log(turn, "stopped", "stopped".into());
                self.enter(Phase::Idle, turn)
            }
            Outcome::Finished => {
                // A restart that was asked for meanwhile is still to come.
                (record.requested, record.renewing, record.again) =
                    (record.requested && record.restart, false, false);
                self.forgive();
                if self.record.step {
                    self.log(turn, "done", "done".into());
                    return self.enter(Phase::Done, turn);
                }
                self.log(turn, "stopped", "finished".into());
                let waits = self.spec.on_connection || self.record.restart;
                self.record.rest = (!waits).then_some(Rest::Finished);
                self.enter(Phase::Idle, turn);
                // One that leaves without taking its client must not go round at full speed.
                self.poll_at = turn.now + self.spec.backoff.delay(1);
                true
            }
            Outcome::Failed if has_given_up => {
                self.log(turn, "stopped", "it is not tried again".into());
                (self.record.rest, self.record.requested) = (Some(Rest::GaveUp), false);
                self.enter(Phase::Idle, turn)
            }
            Outcome::Failed => {
                let delay = self.spec.backoff.delay(self.record.failures);
                self.set_deadline(delay, turn);
                if delay > Span::ZERO && around.wanted {
                    self.log(turn, "backoff", format!("next try in {delay}"));
                }
                self.enter(Phase::Backoff, turn)
            }
        }
    }

    fn has_given_up(&self, around: &Around) -> bool {
        let is_spent = match &self.spec.step {
            // A repair has one attempt each time that it is called for.
            Some(step) if step.run == Run::OnDemand && !self.record.requested => false,
            Some(step) => self.record.failures >= step.attempts,
            None => self.spec.restart == Restart::Never,
        };
        is_spent && around.wanted && !self.record.restart
    }
}
