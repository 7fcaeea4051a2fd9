//! The system as a whole: how it ends, and the upper rungs of the ladder, which end it by themselves.

mod boot;
pub mod calendars;
mod ending;
mod history;
mod reboots;
pub mod upgrade;

pub use boot::Images;
pub use ending::Ending;
pub use history::News;

use super::{Action, Answer, Core, Errand};
use crate::base::time::Time;
use crate::protocol::{Ended, LastBoot, Power};
use serde::{Deserialize, Serialize};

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
    /// The flush that ends a shutdown has been begun, and when it is no longer waited for.
    has_flushed: bool,
    flush_until: Time,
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

impl System {
    pub fn memo(&self, core: &Core) -> Memo {
        let shutdown = core.jobs.shutdown().map(|shutdown| shutdown.began);
        let mut image = self.boot.image.clone();
        if self.ending.is_some() {
            image.shorten();
        }
        Memo { shutdown, ending: self.ending.clone(), image }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn resume(&mut self, core: &mut Core, memo: Memo) {
        self.ending = memo.ending;
        self.boot.resume(core, memo.image);
        if let Some(began) = memo.shutdown {
            let by = self.asker(core);
            core.jobs.resume_shutdown(began, core.current.plan.supervisor.shutdown_timeout, by);
        }
    }

    fn asker(&self, core: &Core) -> Option<usize> {
        Some(core.jobs.find(self.ending.as_ref()?.by.as_ref()?)?.id)
    }

    /// Init's own shutdown comes on top of a reboot, and shows that it is under way.
    pub fn shut_down(&mut self, core: &mut Core, ending: Option<Ending>) {
        if ending.is_none() {
            self.ending.iter_mut().for_each(|ending| ending.followed = true);
            self.reboots.came_after_all(core);
        }
        if let Some(mut ending) = ending.filter(|_| !core.is_running(Errand::Power)) {
            core.log(ending.power.word(), &ending.reason);
            ending.by = ending.by.filter(|name| core.jobs.find(name).is_some());
            self.ending = Some(ending);
            self.has_flushed &= core.is_running(Errand::Flush);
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
                self.boot.record(core);
                self.reboots.settle_count(core);
                self.finish(core, shutdown.deadline);
            }
            None => {
                self.boot.advance(core);
                if self.boot.is_confirmed() {
                    self.reboots.image_is_settled(core);
                }
                if let Some(ending) = self.reboots.advance(core, &self.boot, is_ok) {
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
}
