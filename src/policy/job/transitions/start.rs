//! From idle to ready.

use crate::base::time::{Span, Time};
use crate::plan::Ready;
use crate::policy::job::context::{Context, Flow};
use crate::policy::job::health::Health;
use crate::policy::job::saved::Rest;
use crate::policy::job::{Around, Job, Phase};
use crate::policy::{Action, Role, Task};

fn step_timeout(cx: &Context<'_>) -> Span {
    cx.spec.step.as_ref().map_or(Span::NEVER, |step| step.timeout)
}

fn lacks_confirmation(around: &Around, cx: &Context<'_>) -> bool {
    cx.spec.is_irreversible() && !around.is_image_confirmed
}

impl Job {
    pub(super) fn idle(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        let is_clear = self.conditions.take_clearance(cx);
        self.is_step = cx.spec.step.is_some();
        if self.is_recorded_done() {
            self.revisions.take_recorded_version();
            self.conditions.forget_obstacle();
            return self.enter(Phase::DONE, cx);
        }
        if !around.is_wanted {
            self.revisions.set_renewing(false);
            self.intent.set_restart(false);
            return self.await_connection(around, cx);
        }
        // A repair that cannot even begin must not keep the service down for ever.
        if let Some(ended) = self.repairs.awaited_step()
            && (around.repair_target.is_none_or(|step| step.ended != ended)
                || cx.is_due(self.since + cx.spec.slow_after))
        {
            self.repairs.close();
            return Flow::Continue;
        }
        if around.is_blocked {
            self.conditions.forget_obstacle();
            return Flow::Wait;
        }
        if !is_clear {
            return self.conditions.inspect(cx);
        }
        // No image is confirmed for the sake of a step that `only_if` would skip.
        let would_run = cx.spec.only_if.is_empty() || self.intent.has_passed_test();
        if lacks_confirmation(around, cx) && would_run {
            self.conditions.await_confirmation();
            return Flow::Wait;
        }
        self.begin_attempt(cx)
    }

    /// For a job that is idle and not wanted.
    fn await_connection(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        if self.waits_for_connection() && around.is_admitted && around.shutdown.is_none() {
            return self.activation.await_client(cx);
        }
        self.activation.disarm();
        // Nobody would answer a client.
        if self.intent.rest() == Some(Rest::Skipped) || self.intent.is_disabled() {
            self.activation.close(cx);
        }
        Flow::Wait
    }

    fn begin_attempt(&mut self, cx: &mut Context<'_>) -> Flow {
        if self.attempts.starts() > 0 || self.intent.rest().is_some() {
            cx.act(Action::Mark(cx.id));
        }
        self.intent.begin_attempt();
        self.attempts.begin();
        self.processes.begin_attempt();
        self.succession.begin_attempt();
        self.forgive_other_values();
        self.revisions.begin_attempt();
        self.reload.begin_attempt();
        self.readiness.begin_attempt();
        self.progress.begin_attempt(cx.now);
        #[cfg(feature = "apps")]
        self.app.begin_attempt();
        self.activation.begin_attempt();
        self.conditions.begin_attempt();
        self.repairs.close();
        self.enter(Phase::PreStart { hook: 0 }, cx)
    }

    /// A service's failures say nothing about the settings that it is about to take up.
    fn forgive_other_values(&mut self) {
        if !self.is_step && self.revisions.has_new_values() {
            self.attempts.forgive();
        }
    }

    pub(in crate::policy::job) fn is_testing(&self) -> bool {
        self.phase == (Phase::PreStart { hook: 0 })
            && !self.spec.only_if.is_empty()
            && !self.intent.has_passed_test()
    }

    pub(super) fn pre_start(&mut self, hook: usize, around: &Around, cx: &mut Context<'_>) -> Flow {
        if self.processes.has(Role::Hook) {
            return Flow::Wait;
        }
        if self.is_testing() {
            return self.processes.spawn(Task::Test, cx);
        }
        if self.intent.has_passed_test() && hook == 0 && lacks_confirmation(around, cx) {
            self.attempts.withdraw();
            return self.enter(Phase::Idle, cx);
        }
        if hook < cx.spec.pre_start.len() {
            return self.processes.spawn(Task::PreStart(hook), cx);
        }
        // A job that was adopted without its definition has no command to run.
        if !self.intent.is_configured() {
            return self.begin_ending(cx);
        }
        self.is_step = cx.spec.step.is_some();
        self.forgive_other_values();
        self.revisions.launch(cx.spec);
        self.readiness.begin_attempt();
        self.health = Health::default();
        self.enter(Phase::Starting { deadline: cx.now + step_timeout(cx) }, cx);
        self.processes.spawn(Task::Main, cx)
    }

    pub(super) fn starting(&mut self, deadline: Time, cx: &mut Context<'_>) -> Flow {
        let timeout = step_timeout(cx);
        if timeout != Span::NEVER && cx.is_due(deadline) {
            return self.abort(&format!("timed out after {timeout}"), cx);
        }
        // Without its definition, nothing says what would make it ready.
        if self.is_step || !self.intent.is_configured() {
            return Flow::Wait;
        }
        if !self.readiness.is_up()
            && self.readiness.goes_by_probes(cx.spec)
            && self.health.probe_start(&mut self.processes, cx)
        {
            self.readiness.show(Ready::Health, cx.spec);
        }
        if self.readiness.is_up() {
            self.enter(Phase::PostStart { hook: 0 }, cx)
        } else {
            Flow::Wait
        }
    }

    pub(super) fn post_start(&mut self, hook: usize, cx: &mut Context<'_>) -> Flow {
        let spec = cx.spec;
        if self.processes.has(Role::Hook) {
            return Flow::Wait;
        }
        if hook < spec.post_start.len() {
            return self.processes.spawn(Task::PostStart(hook), cx);
        }
        let keeps_copies = !self.is_step && spec.ready != Ready::Exec && spec.restores();
        if hook == spec.post_start.len() && (spec.commits_late() || keeps_copies) {
            return self.processes.spawn(Task::Keep, cx);
        }
        if self.is_step {
            return self.begin_ending(cx);
        }
        let took = cx.now - self.since;
        cx.log("ready", &format!("ready after {took}"));
        self.attempts.became_ready(took);
        self.revisions.set_renewing(false);
        self.processes.kill(Role::Probe, cx);
        self.health.reset_checks();
        self.enter(Phase::Ready { deadline: Time::NEVER, has_kept_copies: false }, cx)
    }

    pub(super) fn ready(&mut self, deadline: Time, around: &Around, cx: &mut Context<'_>) -> Flow {
        if self.readiness.is_leaving() {
            let cause = "it sent STOPPING=1, and did not exit in time";
            return if cx.is_due(deadline) { self.abort(cause, cx) } else { Flow::Wait };
        }
        if let Some(flow) = self.reload_if_due(around, cx).or_else(|| self.keep_copies(cx)) {
            return flow;
        }
        if let Some(verdict) = self.health.take_verdict(cx.now) {
            let cause = format!("unhealthy: {}", verdict.cause);
            self.fail(&cause, verdict.sound_until, cx);
            cx.log("unhealthy", &format!("{}; restarting it", verdict.cause));
            cx.log("failed", &cause);
            return self.begin_stop(cx);
        }
        self.health.watch(&mut self.processes, cx);
        self.note_misses();
        Flow::Wait
    }

    pub(super) fn note_misses(&mut self) {
        if self.health.take_miss() {
            self.attempts.set_sound_since(None);
        }
    }

    /// Returns `None` unless a reload begins.
    pub(super) fn reload_if_due(&mut self, around: &Around, cx: &mut Context<'_>) -> Option<Flow> {
        let deadline = self.phase.deadline();
        let has_new_settings = !self.is_step && self.revisions.needs_reload();
        let begins = !self.processes.awaits_hook(deadline, cx)
            && self.reload.conclude(deadline, cx)
            && around.may_reload
            && self.reload.begin(has_new_settings, cx);
        begins.then(|| {
            self.revisions.reload();
            self.phase.set_deadline(cx.stop_deadline());
            self.processes.spawn(Task::Reload, cx)
        })
    }

    /// A service that is ready as soon as it runs has started well only once it has stayed up. Its
    /// files are copied then. Returns `None` unless that begins.
    fn keep_copies(&mut self, cx: &mut Context<'_>) -> Option<Flow> {
        let is_due = matches!(self.phase, Phase::Ready { has_kept_copies: false, .. })
            && cx.spec.ready == Ready::Exec
            && cx.spec.restores()
            && !self.is_reloading()
            && cx.is_due(self.since + cx.spec.backoff.reset);
        is_due.then(|| {
            self.phase = Phase::Ready { deadline: cx.stop_deadline(), has_kept_copies: true };
            self.processes.spawn(Task::Keep, cx)
        })
    }

    /// The hook of a ready service is either that, or a reload.
    pub(super) fn is_keeping_copies(&self) -> bool {
        matches!(self.phase, Phase::Ready { has_kept_copies: true, .. })
            && !self.reload.is_under_way()
    }
}
