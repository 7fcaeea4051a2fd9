//! What follows a shutdown: the last flush, and the command that takes the device down. A device
//! that idles for good is lost, so if it does not go down the jobs start again.

use super::System;
use crate::base::decode::{is_blank, with_defaults};
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::plan::Command;
use crate::policy::outbox::Outbox;
use crate::policy::{Action, Current, Errand, Jobs, Ran, Topic, Work};
use crate::protocol::Power;
use serde::Serialize;

const MAX_REASON: usize = 200;
/// For the flush, for a reboot's command, and for init to act on it: what systemd allows.
const PATIENCE: Span = Span::seconds(600);
/// Init kills the command along with everything else. If that was the cause, we are next.
const AFTER_KILL: Span = Span::seconds(5);

with_defaults! {
    /// It is stored: add fields, with defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Ending {
        pub power: Power,
        pub reason: String,
        /// The job that has asked for it.
        pub by: Option<String>,
        /// Kept here, since a successor may have no plan. `None` is the usual one.
        pub command: Option<Command>,
        /// For the kernel's reboot call, which then takes the place of the command.
        #[serde(skip_serializing_if = "is_blank")]
        pub argument: Option<String>,
        /// The command has succeeded, or was killed.
        pub done: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub killed: bool,
        /// If the device is still up then, the jobs start again.
        #[serde(skip_serializing_if = "is_blank")]
        pub expires: Option<Time>,
        /// Init has begun its own shutdown.
        #[serde(skip_serializing_if = "is_blank")]
        pub followed: bool,
        /// It has been counted; as one that follows a reject, if `rejected`.
        #[serde(skip_serializing_if = "is_blank")]
        pub counted: bool,
        #[serde(skip_serializing_if = "is_blank")]
        pub rejected: bool,
    }
}

impl Ending {
    pub(in crate::policy) fn new(power: Power, reason: &str, current: &Current) -> Self {
        let supervisor = &current.plan.supervisor;
        let command = match power {
            Power::Reboot => supervisor.reboot_command.clone(),
            Power::Off => supervisor.poweroff_command.clone(),
        };
        let reason = one_line(&current.mask(reason), MAX_REASON);
        Self { power, reason, command, ..Self::default() }
    }

    fn work(&self) -> Work {
        if let Some(argument) = &self.argument {
            return Work::Restart(argument.clone());
        }
        Work::Run {
            errand: Errand::Power,
            command: self.command.clone().unwrap_or(vec![self.power.word().into()]),
            env: vec![("STOKER_REASON".into(), self.reason.clone())],
            timeout: if self.power == Power::Reboot { PATIENCE } else { Span::NEVER },
        }
    }
}

impl System {
    pub(super) fn finish(
        &mut self,
        deadline: Time,
        current: &Current,
        jobs: &mut Jobs,
        out: &mut Outbox,
    ) {
        if out.is_running(Errand::Flush) && out.is_due(self.flush_until) {
            out.cancel(Errand::Flush);
        }
        if !jobs.has_stopped(out) {
            return;
        }
        if !std::mem::replace(&mut self.sockets_closed, true) {
            out.act(Action::Unlisten(None));
        }
        // The watchdog is fed until this is over, and may leave init no time for it.
        let needs_flush = match &self.ending {
            Some(ending) => !ending.done,
            None => current.plan.supervisor.watchdog.is_some(),
        };
        if needs_flush && !std::mem::replace(&mut self.has_flushed, true) {
            self.flush_until = if self.ending.is_some() { out.now + PATIENCE } else { deadline };
            if !out.is_due(self.flush_until) {
                return out.send(Work::Flush);
            }
        }
        let Some(ending) = self.ending.as_ref().filter(|_| !out.is_running(Errand::Power)) else {
            return;
        };
        if !ending.done {
            out.send(ending.work());
        } else if !ending.followed && out.is_due(ending.expires.unwrap_or(Time::NEVER)) {
            let (killed, end) = (ending.killed, "and the device is still up");
            self.call_off(
                &format!("it {} {end}", if killed { "was killed," } else { "ran," }),
                jobs,
                out,
            );
        }
    }

    pub fn power_ran(&mut self, ran: &Ran, jobs: &mut Jobs, out: &mut Outbox) {
        let Some(ending) = &mut self.ending else { return };
        if ran.code != Some(0) && !ran.killed {
            return self.call_off(&ran.summary, jobs, out);
        }
        ending.done = true;
        ending.killed = ran.killed;
        ending.expires = match ending.power {
            _ if ran.killed => Some(out.now + AFTER_KILL),
            Power::Reboot => Some(out.now + PATIENCE),
            // It may have told a power supply to wait.
            Power::Off => None,
        };
    }

    fn call_off(&mut self, cause: &str, jobs: &mut Jobs, out: &mut Outbox) {
        let Some(ending) = self.ending.take() else { return };
        out.warnings.clear(Topic::Power);
        out.warn(Topic::Power, &format!("no {0}: {0}_command failed: {cause}", ending.power));
        self.sockets_closed = false;
        self.has_flushed = false;
        self.reboots.called_off(&ending, out.now);
        out.request_round();
        jobs.call_off_shutdown(out);
    }
}
