//! Takes note of what has happened to a job. What follows from it is `advance`'s business.

use super::{Job, sweep_pause};
use crate::base::process::{Exit, Process};
use crate::plan::{Hook, Ready};
use crate::policy::{JobEvent, Outcome, Phase, Role, Turn};
use crate::protocol::notify::Notice;

impl Job {
    pub(in crate::policy) fn handle(&mut self, event: JobEvent, turn: &mut Turn<'_>) {
        match event {
            JobEvent::Spawned(role, result) => self.spawned(role, result, turn),
            JobEvent::Launched => self.up |= self.spec.ready == Ready::Exec,
            JobEvent::StepPid(pid) => self.record.step_pid = Some(pid),
            JobEvent::Complained(role, cause) => self.complaints[role as usize] = Some(cause),
            JobEvent::Blocked(cause) => self.blocked(&cause, turn),
            JobEvent::Exited(role, exit) => self.exited(role, exit, turn),
            JobEvent::Notified(notice) => self.notified(notice, turn),
            JobEvent::Inspected { unmet, occupant } => {
                self.asked = false;
                self.inspected(&unmet, occupant, turn);
            }
            JobEvent::Measured { check, missed, io } => self.measured(check, missed, io, turn),
            JobEvent::Identified(role, process) => {
                let known = self.record.processes[role as usize].as_mut();
                known.into_iter().for_each(|known| *known = process);
            }
            JobEvent::Unheard => self.health.unheard = true,
            JobEvent::Marked(mark) => self.record.mark = mark,
            JobEvent::Read(output) => {
                self.asked = false;
                self.diagnose(&output);
            }
            JobEvent::Awaiting(result) => self.began_to_await(result, turn),
            JobEvent::Knocked => self.knocked(),
            JobEvent::Ordered(order) => self.ordered(order, turn),
        }
    }

    pub(in crate::policy) fn swept(&mut self, left: bool, turn: &Turn<'_>) {
        (self.asked, self.has_swept, self.clear) = (false, true, !left);
        self.poll_at = turn.now + sweep_pause(turn.now - self.swept_since);
    }

    fn spawned(&mut self, role: Role, result: Result<Process, String>, turn: &mut Turn<'_>) {
        self.asked = false;
        match (result, role) {
            (Ok(process), Role::Main) => {
                self.record.processes[role as usize] = Some(process);
                self.record.spawned = true;
                self.record.launched =
                    if self.spec.ready == Ready::Fork { process.start } else { 0 };
                let message = if self.record.step {
                    "started".into()
                } else {
                    format!("started, pid {}", process.pid)
                };
                self.log(turn, "started", message);
            }
            (Ok(process), Role::Hook | Role::Probe) => {
                self.record.processes[role as usize] = Some(process)
            }
            (Err(cause), Role::Main) => {
                self.log(turn, "failed", cause.clone());
                self.complaints[role as usize] = Some(cause);
            }
            (Err(_), Role::Hook) if self.is_keeping_copies() => {}
            // The service has not refused the reload; it has not even heard of it.
            (Err(cause), Role::Hook) if self.is_satisfied() => self.reload_later(&cause, turn),
            (Err(cause), Role::Hook) => self.hook_ended(Exit::Code(127), Some(cause), turn),
            // A shortage in the supervisor says nothing about the service.
            (Err(_), Role::Probe) => self.probe_skipped(turn),
        }
    }

    fn exited(&mut self, role: Role, exit: Exit, turn: &mut Turn<'_>) {
        if self.record.processes[role as usize].take().is_none() {
            return;
        }
        let complaint = self.complaints[role as usize].clone();
        let failure =
            (exit != Exit::SUCCESS).then(|| complaint.clone().unwrap_or(exit.to_string()));
        match role {
            Role::Main => {
                self.record.last_exit = Some(exit);
                self.record.step_pid = None;
                self.record.seeking |= self.may_have_forked(exit, turn);
                if self.record.step && exit == Exit::SUCCESS {
                    self.record.outcome = Outcome::Finished;
                } else if let Some(cause) = complaint {
                    let is_killed = exit == Exit::Signal(libc::SIGKILL);
                    self.log(turn, if is_killed { "exited" } else { "failed" }, cause);
                } else if !(self.record.seeking && self.is_live()) {
                    self.log(turn, "exited", exit.to_string());
                }
            }
            Role::Hook => self.hook_ended(exit, failure, turn),
            Role::Probe => self.probe_ended(failure, turn),
        }
    }

    fn hook_ended(&mut self, exit: Exit, failure: Option<String>, turn: &mut Turn<'_>) {
        let (spec, unseen) = (self.spec.clone(), exit == Exit::Unknown);
        let failure = failure.filter(|_| !unseen);
        self.blocked("", turn);
        let (key, hooks): (&str, &[Hook]) = match self.record.phase {
            // Nobody saw how it ended, and the service must not start on half its work.
            Phase::PreStart if unseen => return,
            Phase::PreStart if self.is_testing() => return self.tested(exit, failure, turn),
            Phase::PreStart => (spec.hook_keys()[0], &spec.pre_start),
            // What needs it must not start before it is on record, or it would run again after them.
            Phase::PostStart
                if self.commits_late() && self.record.index == spec.post_start.len() =>
            {
                if let Some(cause) = failure {
                    self.abort(format!("cannot record it as done: {cause}"), turn);
                } else if !unseen {
                    self.record.index += 1;
                }
                return;
            }
            Phase::PostStart => (spec.hook_keys()[1], &spec.post_start),
            Phase::PostStop if self.record.diagnosed => {
                return self.repair_ended(exit, failure, turn);
            }
            Phase::PostStop => ("post_stop", &spec.post_stop),
            Phase::Ready if self.is_keeping_copies() => return,
            Phase::Ready | Phase::Done if unseen => {
                return self.reload_later("its end was not seen", turn);
            }
            Phase::Ready | Phase::Done => return self.reload_sent(failure, turn),
            Phase::ShutdownHook | Phase::StopCommand => {
                if let Some(cause) = failure.filter(|_| self.record.index > 0) {
                    let key = if self.record.phase == Phase::StopCommand || self.record.index > 1 {
                        "stop"
                    } else {
                        "on_shutdown"
                    };
                    self.log(turn, "warning", format!("{key}: {cause}"));
                }
                return;
            }
            Phase::Idle | Phase::Backoff | Phase::Starting | Phase::Ending | Phase::Sweeping => {
                return;
            }
        };
        let hook = hooks.get(self.record.index);
        self.record.index += 1;
        let Some((hook, cause)) = hook.zip(failure) else { return };
        let message = format!("{key} {}: {cause}", hook.command[0]);
        if hook.optional || self.record.phase == Phase::PostStop {
            return self.log(turn, "warning", message);
        }
        self.abort(message, turn);
    }

    fn notified(&mut self, notice: Notice, turn: &mut Turn<'_>) {
        if self.process(Role::Main).is_none() && !(self.record.seeking && self.is_live()) {
            return;
        }
        if std::mem::take(&mut self.health.unheard) {
            self.pinged(turn);
        }
        match notice {
            Notice::Ready => {
                self.up |= self.spec.ready == Ready::Notify;
                self.record.leaving = false;
                self.said_ready();
            }
            Notice::Status(text) => {
                if self.record.progress != text {
                    self.made_progress(turn);
                }
                self.record.progress = text;
            }
            Notice::WatchdogPing => self.pinged(turn),
            Notice::WatchdogTrigger => self.health.condemn("it sent WATCHDOG=trigger".into()),
            Notice::WatchdogPeriod(period) => {
                self.record.period = Some(period);
                self.pinged(turn);
            }
            Notice::Reloading => self.said_reloading(turn),
            Notice::Stopping if self.record.phase == Phase::Ready && !self.record.leaving => {
                self.record.leaving = true;
                self.set_deadline(self.spec.stop_timeout, turn);
            }
            Notice::Stopping => {}
            Notice::Extend(span) => {
                self.made_progress(turn);
                self.record.deadline = self.record.deadline.max(turn.now + span);
            }
            Notice::MainPid(pid) => self.claim(pid),
        }
    }
}
