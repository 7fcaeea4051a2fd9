//! From running to having no process, asked for or not.

use crate::base::process::Exit;
use crate::base::time::{Span, Time};
use crate::plan::{self, Control, Ready, Restart};
use crate::policy::job::context::{Context, Flow};
use crate::policy::job::saved::{Outcome, Search};
use crate::policy::job::{Around, FLAPPING, Job, Phase, ShutdownTerms, Sweep};
use crate::policy::{Action, Query, Reach, Role, Task};
use nix::sys::signal::Signal;

/// A process that says nothing of being ready must last this long for its exit to pass for idleness.
const SHORTEST_RUN: Span = Span::seconds(1);

fn stop_signal(spec: &plan::Job) -> Signal {
    match spec.stop {
        Control::Signal(signal) => signal,
        Control::Command(_) => Signal::SIGTERM,
    }
}

impl Job {
    /// Returns true if the shutdown has come to this job.
    pub(super) fn is_its_turn(&self, shutdown: ShutdownTerms, cx: &mut Context<'_>) -> bool {
        let not_before = match shutdown.grace {
            _ if self.phase.is_satisfied() => Time(0),
            // A step that ends by asking for a reboot would otherwise run again after it.
            Some(grace) if self.is_step => grace,
            // The hook is what stops the containers, and it can only talk to a ready engine.
            _ if !self.is_step
                && cx.spec.on_shutdown.is_some()
                && self.processes.has_had_main() =>
            {
                shutdown.halfway
            }
            _ => Time(0),
        };
        cx.is_due(shutdown.kill_at) || (shutdown.is_in_turn && cx.is_due(not_before))
    }

    pub(super) fn reason_to_stop(
        &mut self,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Option<&'static str> {
        if let Some(shutdown) = around.shutdown {
            self.is_its_turn(shutdown, cx).then_some("shutdown")
        } else if self.intent.hold().is_some() {
            Some("asked to stop")
        } else if self.intent.wants_restart() {
            Some("asked to restart")
        } else if self.intent.is_disabled() && !around.is_called {
            Some("disabled")
        } else if !self.intent.is_configured() && around.is_gate_open && !self.is_step {
            Some("no longer configured")
        } else if self.is_stale() && around.may_renew {
            self.begin_renewal(cx.spec)
        } else {
            None
        }
    }

    fn begin_renewal(&mut self, spec: &plan::Job) -> Option<&'static str> {
        let reason = if self.revisions.has_new_keys() || spec.step.is_some() {
            "its configuration has changed"
        } else if self.phase.is_ready() || self.revisions.is_renewing() || spec.is_app() {
            "its settings have changed"
        } else {
            // A first start may be a migration, which a mere setting should not cut short.
            return None;
        };
        self.revisions.set_renewing(true);
        if spec.step.is_none() {
            self.intent.keep_through_restart(spec);
        }
        Some(reason)
    }

    pub(super) fn stop(&mut self, reason: &str, around: &Around, cx: &mut Context<'_>) -> Flow {
        cx.log("stopping", reason);
        self.attempts.set_sound_since(None);
        // It is not failing when somebody stops it, whatever it did before.
        if (self.intent.hold().is_some() && self.phase.is_ready()) || self.has_run_well(cx.now) {
            self.forgive();
        }
        if self.is_step && matches!(self.phase, Phase::PostStart { .. }) {
            self.attempts.set_outcome(Outcome::Asked);
        }
        if around.shutdown.is_some() && self.phase.is_ready() && cx.spec.on_shutdown.is_some() {
            self.leave_for(Phase::ShutdownHook { has_run: false }, cx)
        } else {
            self.begin_stop(cx)
        }
    }

    pub(super) fn begin_stop(&mut self, cx: &mut Context<'_>) -> Flow {
        self.leave_for(Phase::StopCommand { deadline: cx.stop_deadline(), has_run: false }, cx)
    }

    /// For an attempt whose main process has ended, or never began.
    pub(super) fn begin_ending(&mut self, cx: &mut Context<'_>) -> Flow {
        self.leave_for(Phase::Ending { deadline: cx.stop_deadline(), has_signalled_all: false }, cx)
    }

    /// Ends the probe and the hook that are running, since `phase` needs their places.
    fn leave_for(&mut self, phase: Phase, cx: &mut Context<'_>) -> Flow {
        self.processes.kill(Role::Probe, cx);
        if let Phase::PreStart { .. } = self.phase {
            self.processes.signal(Role::Hook, Signal::SIGTERM, cx);
        } else {
            self.processes.kill(Role::Hook, cx);
        }
        self.reload.abandon();
        self.readiness.begin_ending();
        self.enter(phase, cx)
    }

    /// The main process is gone, and nobody asked.
    pub(super) fn lost(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        let spec = cx.spec;
        if self.attempts.outcome() == Outcome::Finished {
            let has_hooks = self.phase.is_starting() && !spec.post_start.is_empty();
            return match has_hooks {
                true => self.enter(Phase::PostStart { hook: 0 }, cx),
                false => self.begin_ending(cx),
            };
        }
        let exit = self.processes.last_exit().unwrap_or(Exit::Unknown);
        let last_words = self.processes.last_words(Role::Main);
        // Nobody knows how an adopted process ended, unless it said that it was about to.
        let is_meant =
            spec.success.contains(&exit) || (exit == Exit::Unknown && self.readiness.is_leaving());
        // An init script that leaves no process may have had nothing to do. But its daemon has died
        // if a pid file or `restart` expects one, and may have if the last supervisor has.
        let had_no_work = spec.ready == Ready::Fork
            && exit == Exit::SUCCESS
            && spec.restart == Restart::Never
            && spec.main_pid_file.is_none()
            && !self.readiness.has_missed_notify();
        let has_run = last_words.is_none() || had_no_work;
        let was_well = self.phase.is_ready() && self.health.worry().is_none();
        let sound_since =
            self.attempts.sound_since().unwrap_or(if was_well { self.since } else { cx.now });
        let may_finish =
            !self.is_step && (spec.restart != Restart::Always || self.has_final_exit());
        let is_on_purpose = if may_finish && is_meant && has_run {
            self.attempts.set_outcome(Outcome::Finished);
            true
        } else {
            let signal = self.processes.recent_signal(cx);
            let asked = signal.map(|signal| format!(", after a {signal} sent on request"));
            let cause = last_words.unwrap_or(exit.to_string() + &asked.unwrap_or_default());
            self.fail(&cause, cx.now, cx);
            let is_idle = has_run && signal.is_none() && self.is_idle_exit(exit, around, cx);
            if !is_idle {
                cx.log("failed", &cause);
            }
            is_idle
        };
        self.attempts.set_sound_since(is_on_purpose.then_some(sound_since));
        if spec.always_stop && self.phase.is_ready() {
            self.begin_stop(cx)
        } else {
            self.begin_ending(cx)
        }
    }

    /// Whether a service that is always restarted has left because it was idle, as those of a bus
    /// do. One that `requires` names, or that has `reboot_after`, is meant to stay.
    fn is_idle_exit(&self, exit: Exit, around: &Around, cx: &Context<'_>) -> bool {
        let has_shown_life = cx.spec.ready != Ready::Exec
            || !cx.spec.post_start.is_empty()
            || cx.now - self.since >= SHORTEST_RUN;
        exit == Exit::SUCCESS
            && self.phase.is_ready()
            && has_shown_life
            && !around.is_required
            && cx.spec.reboot_after == Span::NEVER
    }

    /// Ends an attempt as a failed one.
    pub(super) fn abort(&mut self, cause: &str, cx: &mut Context<'_>) -> Flow {
        self.fail(cause, cx.now, cx);
        cx.log("failed", cause);
        self.begin_stop(cx)
    }

    /// Counts a failed attempt. A run that was sound for `backoff.reset` clears the row of failures.
    pub(super) fn fail(&mut self, cause: &str, sound_until: Time, cx: &Context<'_>) {
        self.attempts.fail(cause, cx.now);
        self.revisions.set_renewing(false);
        if self.has_run_well(sound_until) {
            self.forgive();
        }
    }

    pub(super) fn shutdown_hook(
        &mut self,
        has_run: bool,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if cx.spec.on_shutdown.is_some() && !cx.is_due(around.limit(Time::NEVER)) {
            if self.processes.has(Role::Hook) {
                return Flow::Wait;
            }
            if !has_run && self.processes.has(Role::Main) {
                self.phase = Phase::ShutdownHook { has_run: true };
                return self.processes.spawn(Task::OnShutdown, cx);
            }
        }
        self.begin_stop(cx)
    }

    pub(super) fn stop_command(
        &mut self,
        deadline: Time,
        has_run: bool,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if matches!(cx.spec.stop, Control::Command(_)) && !cx.is_due(around.limit(deadline)) {
            if self.processes.has(Role::Hook) {
                return Flow::Wait;
            }
            let has_left_work = cx.spec.always_stop && self.processes.has_had_main();
            if !has_run && (self.processes.has(Role::Main) || has_left_work) {
                self.phase = Phase::StopCommand { deadline, has_run: true };
                return self.processes.spawn(Task::Stop, cx);
            }
        }
        let signal = stop_signal(cx.spec);
        self.processes.signal(Role::Main, signal, cx);
        // A stopped process acts on no signal until it is continued.
        self.processes.signal(Role::Main, Signal::SIGCONT, cx);
        let has_signalled_all = cx.spec.kill_all && self.processes.has(Role::Main);
        self.enter(Phase::Ending { deadline, has_signalled_all }, cx);
        match has_signalled_all {
            true => cx.ask(Action::Census(Query::Sweep(cx.id, Reach::Job, Some(signal)))),
            false => Flow::Continue,
        }
    }

    pub(super) fn ending(
        &mut self,
        deadline: Time,
        has_signalled_all: bool,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if self.processes.has(Role::Main) || self.processes.has(Role::Hook) {
            if cx.is_due(around.limit(deadline))
                && (self.processes.kill(Role::Main, cx) | self.processes.kill(Role::Hook, cx))
            {
                cx.log("killed", "it did not stop in time; sent SIGKILL");
            }
            return Flow::Wait;
        }
        // What is left of an unfinished step must not run beside the next attempt.
        let is_unfinished = self.is_step && self.attempts.outcome() != Outcome::Finished;
        // Nor must a daemon that has forked or named a successor, and was not found.
        let has_forked = cx.spec.ready == Ready::Fork && self.processes.has_had_main();
        let is_astray = self.succession.search() == Some(Search::Announced)
            || (has_forked && !self.readiness.is_up());
        let sweep = if is_unfinished {
            Sweep::new(Reach::Job, cx.now, cx.now)
        } else if has_signalled_all {
            Sweep::new(Reach::Job, cx.now, deadline).already_signalled()
        } else if cx.spec.kill_all || is_astray {
            Sweep::new(Reach::Job, cx.now, deadline)
        } else if self.must_end_leftovers() {
            Sweep::new(Reach::Leftovers, cx.now, deadline)
        } else {
            return self.enter(Phase::PostStop { deadline, hook: 0 }, cx);
        };
        self.enter(Phase::Sweeping(sweep), cx)
    }

    /// What a main process has left in its own group may hold the port that each new start fails
    /// on, or be the successor that it named while no supervisor listened. Shims leave that group.
    fn must_end_leftovers(&self) -> bool {
        let has_failed = self.attempts.outcome() == Outcome::Failed;
        let keeps_failing = has_failed && self.attempts.failures_in_a_row() >= FLAPPING;
        let may_have_handed_over = has_failed
            && self.processes.has_had_main()
            && self.may_have_missed_successor()
            && matches!(self.processes.last_exit(), Some(Exit::SUCCESS | Exit::Unknown));
        !self.processes.leftovers().is_empty() && (keeps_failing || may_have_handed_over)
    }

    /// Returns true if a `MAINPID=` of this attempt may have been lost.
    pub(super) fn may_have_missed_successor(&self) -> bool {
        !self.is_step && self.spec.uses_notify() && self.readiness.has_missed_notify()
    }

    pub(super) fn sweeping(
        &mut self,
        mut sweep: Sweep,
        around: &Around,
        cx: &mut Context<'_>,
    ) -> Flow {
        if sweep.is_clear() {
            self.processes.forget_leftovers();
            return self.enter(Phase::PostStop { deadline: sweep.deadline, hook: 0 }, cx);
        }
        let flow = sweep.advance(stop_signal(cx.spec), around.limit(sweep.deadline), cx);
        self.phase = Phase::Sweeping(sweep);
        flow
    }
}
