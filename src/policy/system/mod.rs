//! The system as a whole: how it ends, and the upper rungs of the ladder, which end it by themselves.

mod boot;
pub mod calendars;
mod history;
mod reboots;
pub mod upgrade;

pub use history::News;

use super::{Action, Answer, Core, Errand, Ran, Topic, Work};
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::plan::Command;
use crate::protocol::{Ended, LastBoot, Power};
use serde::{Deserialize, Serialize};

const MAX_REASON: usize = 200;

#[derive(Default)]
pub struct System {
    pub boot: boot::Boot,
    pub calendars: calendars::Calendars,
    pub history: history::History,
    pub upgrade: upgrade::Upgrade,
    reboots: reboots::Reboots,
    ending: Option<Ending>,
    /// As it was last stored.
    stored: Option<Memo>,
    sockets_closed: bool,
}

/// What must be known of the system to carry on after the supervisor's death. It is stored: add
/// fields, with defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memo {
    /// When a shutdown began.
    pub shutdown: Option<Time>,
    pub ending: Option<Ending>,
    pub image: boot::Image,
}

/// What follows a shutdown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub power: Power,
    pub reason: String,
    /// The job that has asked for it.
    pub by: Option<String>,
    /// Kept here, since a successor may have no plan. `None` is the usual one.
    pub command: Option<Command>,
    /// The command has succeeded.
    pub done: bool,
}

impl Ending {
    pub(super) fn new(core: &Core, power: Power, reason: &str) -> Self {
        let supervisor = &core.current.plan.supervisor;
        let command = match power {
            Power::Reboot => supervisor.reboot_command.clone(),
            Power::Off => supervisor.poweroff_command.clone(),
        };
        Self {
            power,
            reason: one_line(&core.current.mask(reason), MAX_REASON),
            by: None,
            command,
            done: false,
        }
    }
}

impl System {
    pub fn memo(&self, core: &Core) -> Memo {
        let shutdown = core.jobs.shutdown().map(|shutdown| shutdown.began);
        Memo { shutdown, ending: self.ending.clone(), image: self.boot.image }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn resume(&mut self, core: &mut Core, memo: Memo) {
        (self.ending, self.boot.image) = (memo.ending, memo.image);
        if let Some(began) = memo.shutdown {
            let by = self.asker(core);
            core.jobs.resume_shutdown(began, core.current.plan.supervisor.shutdown_timeout, by);
        }
    }

    fn asker(&self, core: &Core) -> Option<usize> {
        Some(core.jobs.find(self.ending.as_ref()?.by.as_ref()?)?.id)
    }

    /// Init's own shutdown comes on top of a reboot, and changes nothing.
    pub fn shut_down(&mut self, core: &mut Core, ending: Option<Ending>) {
        if let Some(mut ending) = ending.filter(|_| !core.is_running(Errand::Power)) {
            core.log(ending.power.word(), &ending.reason);
            ending.by = ending.by.filter(|name| core.jobs.find(name).is_some());
            self.ending = Some(ending);
        }
        // Recorded before any job is signalled, or a successor would start that job again.
        core.act(Action::StoreMemo);
        let by = self.asker(core);
        let (jobs, mut turn) = core.jobs_and_turn();
        jobs.begin_shutdown(by, &mut turn);
        core.look_again = true;
    }

    fn end_of_boot(&self, core: &Core) -> Option<LastBoot> {
        core.jobs.shutdown().filter(|shutdown| shutdown.is_over())?;
        let reboots = self.ending.as_ref().is_some_and(|ending| ending.power == Power::Reboot);
        Some(LastBoot {
            ended: Some(if reboots { Ended::Reboot } else { Ended::Shutdown }),
            reason: self.ending.as_ref().map(|ending| ending.reason.clone()),
        })
    }

    /// It costs a look at every job, so whether the system is `ok` is only worked out on demand.
    pub fn awaits_ok(&self, core: &Core) -> bool {
        core.current.rebooted
    }

    pub fn advance(&mut self, core: &mut Core, is_ok: bool) {
        self.upgrade.advance(core);
        self.history.advance(core, self.end_of_boot(core));
        self.calendars.advance(core);
        match core.jobs.shutdown() {
            Some(shutdown) => {
                core.is_due(shutdown.deadline);
                self.boot.dismiss(core, "the system is shutting down");
                self.finish(core);
            }
            None => {
                self.boot.advance(core);
                if self.boot.is_confirmed() {
                    self.reboots.image_is_settled(core);
                }
                if let Some(ending) = self.reboots.advance(core, self.boot.rejection(), is_ok) {
                    self.shut_down(core, Some(ending));
                }
            }
        }
        // Before all else: what was decided in this turn may rest on it.
        let memo = Some(self.memo(core));
        if self.stored != memo {
            self.stored = memo;
            core.actions.push_front(Action::StoreMemo);
        }
    }

    pub fn counted(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        if let Some(ending) =
            self.reboots.counted(core, answer).filter(|_| core.jobs.shutdown().is_none())
        {
            self.shut_down(core, Some(ending));
        }
    }

    fn finish(&mut self, core: &mut Core) {
        if !core.has_stopped() {
            return;
        }
        if !std::mem::replace(&mut self.sockets_closed, true) {
            core.act(Action::Unlisten(None));
        }
        if let Some(ending) =
            self.ending.as_ref().filter(|ending| !ending.done && !core.is_running(Errand::Power))
        {
            let command = ending.command.clone().unwrap_or(vec![ending.power.word().into()]);
            let env = vec![("STOKER_REASON".into(), ending.reason.clone())];
            core.send(Work::Run { errand: Errand::Power, command, env, timeout: Span::NEVER });
        }
    }

    /// A device that idles for good is lost, so if the command fails the jobs start again.
    pub fn power_ran(&mut self, core: &mut Core, ran: Ran) {
        let Some(ending) = &mut self.ending else { return };
        // Init kills what is left when it takes the system down, this command too.
        ending.done = ran.code == Some(0) || ran.killed;
        if !ending.done {
            let cause = format!("no {0}: {0}_command failed: {1}", ending.power, ran.summary);
            core.warnings.clear(Topic::Power);
            core.warn(Topic::Power, &cause);
            (self.ending, self.sockets_closed, core.look_again) = (None, false, true);
            self.reboots.called_off(core);
            let (jobs, mut turn) = core.jobs_and_turn();
            jobs.call_off_shutdown(&mut turn);
        }
    }
}
