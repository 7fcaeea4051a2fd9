//! The system as a whole: how it ends, and the upper rungs of the ladder, which end it by themselves.

mod boot;
pub mod calendars;
mod ending;
mod history;
mod reboots;
pub mod upgrade;

pub use ending::Ending;

use super::containers::Findings;
use super::outbox::Outbox;
use super::{Action, Answer, Current, Errand, Images, JobId, Jobs};
use crate::base::decode::with_defaults;
use crate::base::time::Time;
use crate::protocol::{Ended, Kind, LastBoot, Power};
use serde::Serialize;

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

with_defaults! {
    /// What must be known of the system to carry on after the supervisor's death. It is stored: add
    /// fields, with defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Memo {
        /// When a shutdown began.
        pub shutdown: Option<Time>,
        pub ending: Option<Ending>,
        pub image: boot::Image,
    }
}

impl System {
    pub fn memo(&self, jobs: &Jobs) -> Memo {
        let shutdown = jobs.shutdown().map(|shutdown| shutdown.began);
        let mut image = self.boot.image.clone();
        if self.ending.is_some() {
            image.shorten();
        }
        Memo { shutdown, ending: self.ending.clone(), image }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn resume(&mut self, memo: Memo, current: &Current, jobs: &mut Jobs, out: &mut Outbox) {
        self.ending = memo.ending;
        self.boot.resume(memo.image, out);
        if let Some(began) = memo.shutdown {
            jobs.resume_shutdown(began, current.plan.supervisor.shutdown_timeout, self.asker(jobs));
        }
    }

    pub fn take_survey(&mut self, rebooted: bool, images: Option<Images>, root: String) {
        self.reboots.are_counted = rebooted;
        self.boot.take_survey(images, root);
    }

    pub fn hear_of(&mut self, containers: Findings) {
        self.boot.containers = containers.witness;
        self.reboots.other_reason = containers.reboot_reason;
    }

    /// The job that has asked for the reboot.
    fn asker(&self, jobs: &Jobs) -> Option<JobId> {
        Some(jobs.find(self.ending.as_ref()?.by.as_ref()?)?.id)
    }

    /// Init's own shutdown, which has no `ending`, comes on top of a reboot and shows that it is
    /// under way.
    pub fn shut_down(&mut self, ending: Option<Ending>, jobs: &mut Jobs, out: &mut Outbox) {
        if ending.is_none() {
            self.ending.iter_mut().for_each(|ending| ending.followed = true);
            self.reboots.came_after_all(out.now);
        }
        if let Some(mut ending) = ending.filter(|_| !out.is_running(Errand::Power)) {
            out.log(ending.power.word(), &ending.reason);
            out.remember(Kind::Boot, format!("{}: {}", ending.power, ending.reason));
            ending.by = ending.by.filter(|name| jobs.find(name).is_some());
            self.ending = Some(ending);
            self.has_flushed &= out.is_running(Errand::Flush);
        }
        // It is recorded before any job is signalled, or a successor would start that job again.
        out.act(Action::StoreMemo);
        jobs.begin_shutdown(self.asker(jobs), out);
        out.request_round();
    }

    fn end_of_boot(&self, jobs: &Jobs) -> Option<LastBoot> {
        jobs.shutdown().filter(|shutdown| shutdown.is_over())?;
        let reboots = self.ending.as_ref().is_some_and(|ending| ending.power == Power::Reboot);
        Some(LastBoot {
            ended: Some(if reboots { Ended::Reboot } else { Ended::Shutdown }),
            reason: self.ending.as_ref().map(|ending| ending.reason.clone()),
        })
    }

    /// Returns true if it matters whether the system is `ok`.
    pub fn awaits_ok(&self) -> bool {
        self.reboots.are_counted
    }

    pub fn advance(&mut self, is_ok: bool, current: &Current, jobs: &mut Jobs, out: &mut Outbox) {
        self.upgrade.advance(out);
        if current.state_known {
            self.history.advance(jobs.shutdown().is_some(), self.end_of_boot(jobs), out);
        }
        self.calendars.advance(current, jobs, out);
        match jobs.shutdown() {
            Some(shutdown) => {
                out.is_due(shutdown.deadline);
                self.boot.dismiss("the system is shutting down", out);
                self.boot.record(current, out);
                self.reboots.settle_count(out);
                self.finish(shutdown.deadline, current, jobs, out);
            }
            None => {
                self.boot.advance(current, jobs, out);
                if self.boot.is_confirmed() {
                    self.reboots.image_is_settled(out);
                }
                if let Some(ending) = self.reboots.advance(&self.boot, is_ok, current, jobs, out) {
                    self.shut_down(Some(ending), jobs, out);
                }
            }
        }
        // It is stored before all else, since what was decided in this turn may rest on it.
        let memo = Some(self.memo(jobs));
        if self.stored != memo {
            self.stored = memo;
            out.act_first(Action::StoreMemo);
        }
    }

    pub fn counted(
        &mut self,
        answer: Result<Answer, String>,
        current: &Current,
        jobs: &mut Jobs,
        out: &mut Outbox,
    ) {
        let ending = self.reboots.counted(answer, current, out);
        if ending.is_some() && jobs.shutdown().is_none() {
            self.shut_down(ending, jobs, out);
        }
    }
}
