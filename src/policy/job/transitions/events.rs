//! Takes note of what has happened to a job's processes.

use crate::base::process::{Exit, Process};
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::plan::{Hook, NotifyFrom, Ready};
use crate::policy::job::context::Context;
use crate::policy::job::saved::{Leftover, Outcome, Rest, Search};
use crate::policy::job::succession::Found;
use crate::policy::job::{Job, Phase, Undo};
use crate::policy::outbox::Outbox;
use crate::policy::{Count, JobEvent, NOT_APPLICABLE, Query, Role};
use crate::protocol::notify::{MAX_STATUS, Notice};

/// With no pid file, what was taken for the main process may be about to fork once more.
const SECOND_FORK: Span = Span::seconds(2);
/// How long a launcher may stay after it has named its daemon.
const LINGERING: Span = Span::seconds(60);
const MAX_AWAITED_TEXT: usize = 240;

impl Job {
    pub(in crate::policy) fn handle(&mut self, event: JobEvent, out: &mut Outbox) {
        let spec = self.spec.clone();
        let cx = &mut Context::new(self.id, &spec, out);
        self.awaits_answer &= !event.is_answer();
        match event {
            JobEvent::Spawned(role, Ok(process)) => self.spawned(role, process, cx),
            JobEvent::Spawned(role, Err(cause)) => self.not_spawned(role, cause, cx),
            JobEvent::Identified(role, process) if self.processes.has(role) => {
                self.processes.put(role, process);
            }
            JobEvent::Identified(..) => {}
            JobEvent::Launched => self.readiness.show(Ready::Exec, &spec),
            JobEvent::StepPid(pid) => self.processes.set_step_pid(pid),
            JobEvent::LastWords(role, words) => self.processes.set_last_words(role, words),
            JobEvent::Blocked(cause) => self.blocked(&cause, cx),
            JobEvent::LeftBehind(group) => self.left_behind(group),
            JobEvent::GroupEmptied(group) => self.processes.forget_group(group),
            JobEvent::Exited(role, exit) => self.exited(role, exit, cx),
            #[cfg(feature = "apps")]
            JobEvent::Notified(Notice::App(report)) if spec.is_app() => {
                if report.is_up && self.processes.has(Role::Main) {
                    self.readiness.show(Ready::Notify, &spec);
                }
                self.app.hear(report, cx);
            }
            JobEvent::Notified(notice) => self.notified(notice, cx),
            JobEvent::Unheard => self.health.lose_contact(),
            JobEvent::Inspected { unmet, occupant } => {
                self.conditions.inspected(&unmet, occupant, cx);
            }
            JobEvent::Measured { check, missed, io } => self.health.measured(check, missed, io, cx),
            JobEvent::Marked(position) => self.attempts.mark_output(position),
            JobEvent::OutputDropped => self.attempts.lose_output(),
            JobEvent::Read(output) => self.diagnose(&output, cx),
            JobEvent::Awaiting(result) => self.activation.awaiting(result, cx.now),
            JobEvent::Connected => {
                if self.activation.disarm() && self.waits_for_connection() {
                    self.intent.call();
                }
            }
            JobEvent::Counted(query, count) => self.counted(query, &count, cx),
        }
    }

    fn spawned(&mut self, role: Role, process: Process, cx: &mut Context<'_>) {
        self.processes.put(role, process);
        if role == Role::Main && self.is_step {
            cx.log("started", "started");
        } else if role == Role::Main {
            self.succession.launched(process);
            self.processes.note_rivals();
            cx.log("started", &format!("started, pid {}", process.pid));
        }
    }

    fn not_spawned(&mut self, role: Role, cause: String, cx: &mut Context<'_>) {
        match role {
            Role::Main => self.processes.set_last_words(role, cause),
            Role::Hook if self.is_keeping_copies() => {}
            Role::Hook if self.phase.is_satisfied() => self.reload.retry(&cause, cx),
            Role::Hook => self.hook_ended(Exit::Code(127), Some(cause), cx),
            Role::Probe => self.health.probe_skipped(cx),
        }
    }

    fn blocked(&mut self, cause: &str, cx: &mut Context<'_>) {
        if let Phase::PreStart { .. } = self.phase {
            self.progress.set_text(one_line(cause, MAX_AWAITED_TEXT));
            if !cause.is_empty() {
                cx.log("warning", cause);
            }
        }
    }

    /// What a step leaves is ended at once if it has failed, and is meant to stay if it has not.
    fn left_behind(&mut self, group: i32) {
        if !self.is_step {
            self.processes.leave(Leftover { group, was_stopped: !self.phase.is_live() });
        }
    }

    fn exited(&mut self, role: Role, exit: Exit, cx: &mut Context<'_>) {
        if self.processes.exited(role, exit).is_none() {
            return;
        }
        let last_words = self.processes.last_words(role);
        match role {
            Role::Main => self.main_ended(exit, last_words, cx),
            Role::Hook => self.hook_ended(exit, last_words, cx),
            Role::Probe => {
                let failure =
                    (exit != Exit::SUCCESS).then(|| last_words.unwrap_or(exit.to_string()));
                self.health.probe_ended(failure, self.phase.is_ready(), cx);
                self.note_misses();
            }
        }
    }

    fn main_ended(&mut self, exit: Exit, last_words: Option<String>, cx: &mut Context<'_>) {
        if let Some(search) = self.reason_to_search(exit, cx) {
            self.succession.begin_search(search);
        }
        if self.is_step && exit == Exit::SUCCESS {
            self.attempts.set_outcome(Outcome::Finished);
        } else if let Some(cause) = last_words {
            // One that could not be set up has never run, and the event of its failure says why.
            if exit == Exit::Signal(libc::SIGKILL) || !self.phase.is_live() {
                cx.log("exited", &cause);
            }
        } else if !self.is_searching() {
            cx.log("exited", &exit.to_string());
        }
    }

    fn reason_to_search(&self, exit: Exit, cx: &Context<'_>) -> Option<Search> {
        let spec = cx.spec;
        if !matches!(exit, Exit::SUCCESS | Exit::Unknown) {
            return None;
        }
        if spec.ready == Ready::Fork {
            let may_fork_again = self.phase.is_live()
                && spec.main_pid_file.is_none()
                && cx.now < self.since + SECOND_FORK;
            return (self.phase.is_starting() || may_fork_again).then_some(Search::Announced);
        }
        // A launcher needs this access for its daemon. An engine, whose shims look like daemons, does not.
        let is_launcher = matches!(spec.notify_from, Some(NotifyFrom::Any | NotifyFrom::Job));
        // With no probe to say otherwise, it was taken for ready as soon as it was adopted.
        let is_taken_for_ready = self.phase.is_ready()
            && self.readiness.is_unheard()
            && spec.health.is_empty()
            && cx.now < self.since + LINGERING;
        let is_early = self.phase.is_coming_up() || is_taken_for_ready;
        (is_launcher && is_early && self.may_have_missed_successor()).then_some(Search::Suspected)
    }

    fn is_searching(&self) -> bool {
        self.succession.search().is_some() && self.phase.is_live()
    }

    fn hook_ended(&mut self, exit: Exit, last_words: Option<String>, cx: &mut Context<'_>) {
        let (spec, is_unseen) = (cx.spec, exit == Exit::Unknown);
        let has_failed = exit != Exit::SUCCESS && !is_unseen;
        let failure = has_failed.then(|| last_words.clone().unwrap_or(exit.to_string()));
        self.blocked("", cx);
        match self.phase {
            // Nobody saw how it ended, and the service must not start on half its work.
            Phase::PreStart { .. } if is_unseen => {}
            Phase::PreStart { .. } if self.is_testing() => self.tested(exit, failure, cx),
            Phase::PreStart { hook } => {
                self.phase = Phase::PreStart { hook: hook + 1 };
                self.judge_hook(spec.pre_start_key(), spec.pre_start.get(hook), failure, cx);
            }
            // What needs it must not start before it is on record, or it would run again after them.
            Phase::PostStart { hook } if spec.commits_late() && hook == spec.post_start.len() => {
                if let Some(cause) = failure {
                    self.abort(&format!("cannot record it as done: {cause}"), cx);
                } else if !is_unseen {
                    self.phase = Phase::PostStart { hook: hook + 1 };
                }
            }
            Phase::PostStart { hook } => {
                self.phase = Phase::PostStart { hook: hook + 1 };
                self.judge_hook(spec.post_start_key(), spec.post_start.get(hook), failure, cx);
            }
            Phase::PostStop { deadline, hook } => {
                self.phase = Phase::PostStop { deadline, hook: hook + 1 };
                self.judge_hook("post_stop", spec.post_stop.get(hook), failure, cx);
            }
            Phase::Repairing { .. } => self.repairs.ended(exit, last_words, &mut self.attempts, cx),
            Phase::Ready { .. } if self.is_keeping_copies() => {}
            Phase::Ready { .. } | Phase::Done { .. } if is_unseen => {
                self.reload.retry("its end was not seen", cx);
            }
            Phase::Ready { .. } | Phase::Done { .. } => {
                self.reload.hook_ended(failure.as_deref(), cx);
            }
            Phase::ShutdownHook { has_run: true } | Phase::Undoing { next: Undo::OnStop, .. } => {
                failure.inspect(|cause| cx.log("warning", &format!("on_shutdown: {cause}")));
            }
            Phase::StopCommand { has_run: true, .. }
            | Phase::Undoing { next: Undo::Finish, .. } => {
                failure.inspect(|cause| cx.log("warning", &format!("stop: {cause}")));
            }
            // It is a hook of an earlier phase, which the stop has cut short.
            Phase::ShutdownHook { has_run: false }
            | Phase::StopCommand { has_run: false, .. }
            | Phase::Undoing { next: Undo::OnShutdown, .. }
            | Phase::Idle
            | Phase::Backoff { .. }
            | Phase::Starting { .. }
            | Phase::Ending { .. }
            | Phase::Sweeping(_) => {}
        }
    }

    /// A hook that fails during a start ends the attempt, unless it is optional.
    fn judge_hook(
        &mut self,
        key: &str,
        hook: Option<&Hook>,
        failure: Option<String>,
        cx: &mut Context<'_>,
    ) {
        let Some((hook, cause)) = hook.zip(failure) else { return };
        let message = format!("{key} {}: {cause}", hook.command[0]);
        if hook.optional || !self.phase.is_live() {
            cx.log("warning", &message);
        } else {
            self.abort(&message, cx);
        }
    }

    fn tested(&mut self, exit: Exit, failure: Option<String>, cx: &mut Context<'_>) {
        let Some(cause) = failure else { return self.intent.pass_test() };
        if exit != Exit::Code(NOT_APPLICABLE) {
            self.abort(&format!("only_if: {cause}"), cx);
            return;
        }
        cx.log("skipped", &format!("skipped: {cause}"));
        self.forgive();
        self.intent.put_to_rest(Rest::Skipped);
        self.attempts.withdraw();
        self.attempts.end();
        self.progress.set_text(one_line(&cause, MAX_STATUS));
        self.enter(Phase::Idle, cx);
    }

    fn notified(&mut self, notice: Notice, cx: &mut Context<'_>) {
        if !self.processes.has(Role::Main) && !self.is_searching() {
            return;
        }
        self.health.heard(cx);
        let is_serving = self.phase.is_ready() && !self.readiness.is_leaving();
        match notice {
            Notice::Ready => {
                self.readiness.show(Ready::Notify, cx.spec);
                self.readiness.set_leaving(false);
                self.reload.said_ready();
            }
            Notice::Status(text) => {
                if self.progress.set_text(text) {
                    self.made_progress(cx);
                }
            }
            Notice::WatchdogPing => self.health.pinged(cx),
            Notice::WatchdogTrigger => self.health.condemn("it sent WATCHDOG=trigger".into()),
            Notice::WatchdogPeriod(period) => self.health.set_watchdog_period(period, cx),
            Notice::Reloading if is_serving => {
                self.reload.said_reloading();
                self.phase.set_deadline(cx.stop_deadline());
            }
            Notice::Stopping if is_serving => {
                self.readiness.set_leaving(true);
                self.phase.set_deadline(cx.stop_deadline());
            }
            Notice::Extend(span) => {
                self.made_progress(cx);
                self.phase.set_deadline(self.phase.deadline().max(cx.now + span));
            }
            Notice::MainPid(pid) if !self.is_step && self.phase.is_live() => {
                if self.pid() != Some(pid) {
                    self.succession.claim(pid);
                }
            }
            Notice::Reloading | Notice::Stopping | Notice::MainPid(_) => {}
            #[cfg(feature = "apps")]
            Notice::App(_) => {}
        }
    }

    fn made_progress(&mut self, cx: &Context<'_>) {
        // The keeper of an app is just as busy with a container that fails for ever.
        if self.phase.is_coming_up() && !cx.spec.is_app() {
            self.progress.made(cx.now);
        }
    }

    fn counted(&mut self, query: Query, count: &Count, cx: &mut Context<'_>) {
        match query {
            Query::Sweep(..) | Query::SweepAll(_) => {
                if let Phase::Sweeping(sweep) = &mut self.phase {
                    sweep.counted(count, cx);
                }
            }
            Query::Gauge(_) => {
                if self.progress.gauged(count.io, cx.now) {
                    self.made_progress(cx);
                }
            }
            Query::Seek(..) => {
                match self.succession.counted(count, self.since, &mut self.processes, cx) {
                    Found::Successor => self.readiness.show(Ready::Fork, cx.spec),
                    Found::Nothing if !self.processes.has(Role::Main) => self.found_no_heir(cx),
                    Found::Nothing | Found::NoChange => {}
                }
            }
        }
    }

    fn found_no_heir(&mut self, cx: &mut Context<'_>) {
        if self.phase.is_starting() && cx.spec.ready == Ready::Fork {
            self.processes.set_last_words(Role::Main, "exited, and left no process".into());
        }
        self.processes.last_exit().inspect(|exit| cx.log("exited", &exit.to_string()));
    }
}
