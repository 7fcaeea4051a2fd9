//! Takes note of what has happened to a job. What follows from it is `advance`'s business.

use super::{Job, sweep_pause};
use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::plan::{Hook, Ready, Run};
use crate::policy::{Hold, JobEvent, Order, Outcome, Phase, Role, Turn};
use crate::protocol::notify::Notice;

const RELOAD_RETRY: Span = Span::seconds(1);

impl Job {
    pub(in crate::policy) fn handle(&mut self, event: JobEvent, turn: &mut Turn<'_>) {
        match event {
            JobEvent::Spawned(role, result) => self.spawned(role, result, turn),
            JobEvent::Launched => self.up |= self.spec.ready == Ready::Exec,
            JobEvent::StepPid(pid) => self.record.step_pid = Some(pid),
            JobEvent::Complained(role, cause) => self.complaints[role as usize] = Some(cause),
            JobEvent::Exited(role, exit) => self.exited(role, exit, turn),
            JobEvent::Notified(notice) => self.notified(notice, turn),
            JobEvent::Inspected { unmet, occupant } => {
                self.asked = false;
                self.inspected(&unmet, occupant, turn);
            }
            JobEvent::Swept { left } => {
                self.asked = false;
                self.clear = !left;
                self.poll_at = turn.now + sweep_pause(turn.now - self.swept_since);
            }
            JobEvent::Measured { check, missed, io } => self.measured(check, missed, io, turn),
            JobEvent::Ordered(order) => self.ordered(order, turn),
        }
    }

    fn spawned(&mut self, role: Role, result: Result<Process, String>, turn: &mut Turn<'_>) {
        self.asked = false;
        match (result, role) {
            (Ok(process), Role::Main) => {
                self.record.processes[role as usize] = Some(process);
                self.record.spawned = true;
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
            // The service has not refused the reload; it has not even heard of it.
            (Err(cause), Role::Hook) if self.record.phase == Phase::Ready => {
                self.log(turn, "warning", format!("reload: {cause}; trying again"));
                (self.record.reload, self.poll_at) = (true, turn.now + RELOAD_RETRY);
            }
            (Err(cause), Role::Hook) => self.hook_ended(Some(cause), turn),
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
                if self.record.step && exit == Exit::SUCCESS {
                    self.record.outcome = Outcome::Finished;
                } else if let Some(cause) = complaint {
                    self.log(turn, "failed", cause);
                } else {
                    self.log(turn, "exited", exit.to_string());
                }
            }
            // Nobody saw how it ended, and the service must not start on half its work.
            Role::Hook if exit == Exit::Unknown && self.record.phase == Phase::PreStart => {}
            Role::Hook => self.hook_ended(failure.filter(|_| exit != Exit::Unknown), turn),
            Role::Probe => self.probe_ended(failure, turn),
        }
    }

    fn hook_ended(&mut self, failure: Option<String>, turn: &mut Turn<'_>) {
        let spec = self.spec.clone();
        let (key, hooks): (&str, &[Hook]) = match self.record.phase {
            Phase::PreStart => ("pre_start", &spec.pre_start),
            Phase::PostStart => ("post_start", &spec.post_start),
            Phase::PostStop => ("post_stop", &spec.post_stop),
            Phase::Ready => return self.reload_ended(failure, turn),
            Phase::ShutdownHook | Phase::StopCommand => {
                if let Some(cause) = failure.filter(|_| self.record.index > 0) {
                    let key = if self.record.phase == Phase::StopCommand {
                        "stop"
                    } else {
                        "on_shutdown"
                    };
                    self.log(turn, "warning", format!("{key}: {cause}"));
                }
                return;
            }
            Phase::Idle
            | Phase::Backoff
            | Phase::Starting
            | Phase::Ending
            | Phase::Sweeping
            | Phase::Done => return,
        };
        let hook = hooks.get(self.record.index);
        self.record.index += 1;
        let Some((hook, cause)) = hook.zip(failure) else { return };
        let message = format!("{key} {}: {cause}", hook.command[0]);
        if hook.optional || self.record.phase == Phase::PostStop {
            return self.log(turn, "warning", message);
        }
        self.fail(&message, turn.now);
        self.log(turn, "failed", message);
        self.begin_stop(Phase::StopCommand, turn);
    }

    fn reload_ended(&mut self, failure: Option<String>, turn: &mut Turn<'_>) {
        match &failure {
            None => self.log(turn, "reloaded", "reloaded".into()),
            Some(cause) => self.log(turn, "warning", format!("reload: {cause}")),
        }
        self.reloads = self.reloads.wrapping_add(1);
        self.reload_failure = failure;
        self.steady_since = turn.now;
    }

    fn notified(&mut self, notice: Notice, turn: &mut Turn<'_>) {
        if self.process(Role::Main).is_none() {
            return;
        }
        match notice {
            Notice::Ready => self.up |= self.spec.ready == Ready::Notify,
            Notice::Status(text) => self.record.progress = text,
            Notice::WatchdogPing => self.pinged(turn),
            Notice::WatchdogTrigger => self.health.condemn("it sent WATCHDOG=trigger".into()),
            Notice::WatchdogPeriod(period) => {
                self.health.period = Some(period);
                self.pinged(turn);
            }
        }
    }

    fn ordered(&mut self, order: Order, turn: &mut Turn<'_>) {
        match order {
            Order::Start | Order::Restart => {
                if self.record.hold.take().is_some() {
                    self.log(turn, "released", "asked to start".into());
                }
                self.record.hold_loaded = true;
                self.record.failures = 0;
                let done = self.record.phase == Phase::Done;
                self.record.restart |= match order {
                    _ if done && self.spec.runs(Run::Once) => false,
                    Order::Start => done && self.spec.runs(Run::OnDemand),
                    _ => true,
                };
                self.record.requested = !done || self.record.restart;
                self.skip_backoff(turn);
            }
            Order::Stop(hold) => self.hold(hold, turn),
            Order::Reload => self.record.reload = true,
            Order::Kill(signal) => self.signal(Role::Main, signal, turn),
        }
    }

    pub(in crate::policy) fn skip_backoff(&mut self, turn: &Turn<'_>) {
        if self.record.phase == Phase::Backoff {
            self.record.failures = 0;
            self.record.deadline = turn.now;
        }
    }

    pub(in crate::policy) fn hold(&mut self, hold: Hold, turn: &mut Turn<'_>) {
        self.record.hold = Some(hold);
        self.record.hold_loaded = true;
        self.log(turn, "held", hold.describe(turn.now));
    }
}

impl Hold {
    pub fn describe(self, now: Time) -> String {
        match self.until {
            _ if self.forever => "stopped until it is started again, across reboots too".into(),
            Time::NEVER => "stopped until it is started again, or the next boot".into(),
            until => format!("stopped; starts again by itself in {}", until - now),
        }
    }
}
