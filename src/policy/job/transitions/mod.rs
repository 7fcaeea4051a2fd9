//! What moves a job from phase to phase. An event or an order only records a fact; [`Job::step`]
//! then compares what is with what is wanted.

mod events;
mod orders;
mod rest;
mod start;
mod stop;

pub use orders::{Change, Definition, Prompt};

use super::context::{Context, Flow};
use super::{Around, FLAPPING, Job, Phase, Trigger};
use crate::base::time::Span;
use crate::policy::Role;

impl Job {
    pub(super) fn step(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        if self.intent.end_expired_hold(cx) {
            return Flow::Continue;
        }
        if self.attempts.watch_slowness(around.is_wanted && !self.phase.is_satisfied(), cx) {
            self.revisions.set_renewing(false);
        }
        self.watch_downtime(around, cx);
        if self.keep_schedule(around, cx) == Flow::Continue {
            return Flow::Continue;
        }
        if around.is_wanted && around.is_admitted && self.lacks_listener() {
            self.activation.listen(cx);
        }
        if let Some(flow) = self.interrupt(around, cx) {
            return flow;
        }
        match self.phase {
            Phase::Idle => self.idle(around, cx),
            Phase::Backoff { until } => self.backoff(until, around, cx),
            Phase::PreStart { hook } => self.pre_start(hook, around, cx),
            Phase::Starting { deadline } => self.starting(deadline, cx),
            Phase::PostStart { hook } => self.post_start(hook, cx),
            Phase::Ready { deadline, .. } => self.ready(deadline, around, cx),
            Phase::ShutdownHook { has_run } => self.shutdown_hook(has_run, around, cx),
            Phase::StopCommand { deadline, has_run } => {
                self.stop_command(deadline, has_run, around, cx)
            }
            Phase::Ending { deadline, has_signalled_all } => {
                self.ending(deadline, has_signalled_all, around, cx)
            }
            Phase::Sweeping(sweep) => self.sweeping(sweep, around, cx),
            Phase::PostStop { deadline, hook } => self.post_stop(deadline, hook, around, cx),
            Phase::Repairing { deadline } => self.repairing(deadline, around, cx),
            Phase::Done { .. } => self.done(around, cx),
            Phase::Undoing { deadline, next } => self.undoing(deadline, next, around, cx),
        }
    }

    /// What may happen in any phase from the start to ready: the job is stuck, has lost its main
    /// process, is to stop, or has handed over to a process that must be found.
    fn interrupt(&mut self, around: &Around, cx: &mut Context<'_>) -> Option<Flow> {
        if !self.phase.is_live() {
            return None;
        }
        let is_searching = self.succession.search().is_some();
        let needs_main = match self.phase {
            Phase::PreStart { .. } => false,
            // A step's hooks go on when it has finished.
            Phase::PostStart { .. } if self.is_step => false,
            _ => !is_searching,
        };
        if needs_main && !self.processes.has(Role::Main) {
            return Some(self.lost(around, cx));
        }
        if self.phase.is_coming_up() && self.progress.watch(self.since, around.watch, cx) {
            let limit = cx.spec.stuck_after;
            return Some(self.abort(&format!("stuck: its start made no progress for {limit}"), cx));
        }
        if let Some(reason) = self.reason_to_stop(around, cx) {
            return Some(self.stop(reason, around, cx));
        }
        is_searching.then(|| self.succession.look(cx))
    }

    /// Returns true if no process of the job can be holding its sockets.
    fn lacks_listener(&self) -> bool {
        matches!(
            self.phase,
            Phase::Idle
                | Phase::Backoff { .. }
                | Phase::PreStart { .. }
                | Phase::PostStop { .. }
                | Phase::Repairing { .. }
        )
    }

    /// Keeps the clock of `reboot_after`.
    fn watch_downtime(&mut self, around: &Around, cx: &mut Context<'_>) {
        let is_ready = self.phase.is_ready();
        // What `status` says of a flapping service changes at that time too.
        let is_awaited = self.attempts.is_down() || self.attempts.failures_in_a_row() >= FLAPPING;
        let has_stayed = is_ready && is_awaited && cx.is_due(self.since + cx.spec.backoff.reset);
        if cx.spec.reboot_after == Span::NEVER
            || !self.demand().is_expected()
            || around.is_stranded
            || (has_stayed && self.health.has_passed_every_check(cx.spec))
        {
            self.attempts.clear_downtime();
        } else if is_ready {
            self.attempts.suspend_downtime();
        } else {
            self.attempts.count_downtime(around.effort, cx);
        }
    }

    /// Calls for a run when one is due. A time that comes during a run is passed over.
    fn keep_schedule(&mut self, around: &Around, cx: &mut Context<'_>) -> Flow {
        let Some(times) = cx.spec.schedule() else { return Flow::Wait };
        if around.shutdown.is_some() || !self.intent.admits(Trigger::Event, cx.spec) {
            self.schedule.suspend();
            return Flow::Wait;
        }
        if !self.schedule.advance(times, self.attempts.starts(), cx) {
            return Flow::Wait;
        }
        if self.phase == Phase::Idle || self.phase.is_done() {
            self.call_for_run();
        }
        Flow::Continue
    }

    /// For a step that is idle or done.
    fn call_for_run(&mut self) {
        self.forgive();
        self.intent.call();
        self.intent.set_restart(self.phase.is_done());
    }

    fn enter(&mut self, phase: Phase, cx: &Context<'_>) -> Flow {
        let shown = self.state();
        self.phase = phase;
        if self.state() != shown {
            self.since = cx.now;
        }
        Flow::Continue
    }

    fn forgive(&mut self) {
        self.attempts.forgive();
        self.repairs.forgive();
    }
}
