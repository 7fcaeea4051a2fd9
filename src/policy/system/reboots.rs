//! Reboots that nobody asked for. Each is counted on the flash first, so no fault makes a loop.

use super::Ending;
use super::boot::{Boot, Rejection};
use crate::base::time::{Span, Time};
use crate::policy::{Answer, Core, Errand, Topic, Work};
use crate::protocol::Power;

/// After a reboot that could not be counted, or did not come.
const RETRY: Span = Span::seconds(300);
/// After a reject's reboot that did not come, the pause doubles from the first to the second.
const REJECT_RETRY: (Span, Span) = (Span::seconds(15), Span::seconds(3600));

#[derive(Default)]
pub struct Reboots {
    /// The reboot that is being counted, and the reject that it follows.
    counting: Option<(Ending, Option<Rejection>)>,
    /// No other is tried before this: for `reboot_after`, and after a reject. Each has its own count.
    blocked_until: Time,
    reject_blocked_until: Time,
    /// Reboots after a reject that did not come.
    failed_rejects: u32,
    refund: Option<Refund>,
    ok_since: Option<Time>,
    rejects_cleared: bool,
}

/// A reboot that was counted, and whose command has failed.
#[derive(Clone, Copy)]
struct Refund {
    rejected: bool,
    failed_at: Time,
    /// Whether it should be in the count, and whether it is.
    is_owed: bool,
    is_counted: bool,
}

impl Reboots {
    /// This boot's image is not on trial, so any reject before it has worked. The next bad image
    /// must be left too, however soon it comes.
    pub fn image_is_settled(&mut self, core: &mut Core) {
        let is_due = core.current.rebooted && !core.is_running(Errand::Reboots);
        if is_due && !std::mem::replace(&mut self.rejects_cleared, true) {
            core.send(Work::ClearRejects);
        }
    }

    /// Returns a reboot that needs no counting.
    pub fn advance(&mut self, core: &mut Core, boot: &Boot, is_ok: bool) -> Option<Ending> {
        let limits = core.current.plan.supervisor.reboots;
        self.ok_since = is_ok.then(|| self.ok_since.unwrap_or(core.now));
        self.settle_count(core);
        if core.is_running(Errand::Reboots) {
            return None;
        }
        if self.ok_since.is_some_and(|since| core.is_due(since + limits.reset)) {
            self.ok_since = None;
            core.send(Work::ClearReboots);
            return None;
        }
        match boot.rejection() {
            Some(rejection) => self.leave_image(core, rejection, boot.most_reboots(limits.max)),
            None => {
                self.cure_downtime(core, boot);
                None
            }
        }
    }

    fn leave_image(&mut self, core: &mut Core, rejection: Rejection, max: u32) -> Option<Ending> {
        let on_request = rejection == Rejection::OnRequest;
        let overrules_count = on_request && self.reject_blocked_until == Time::NEVER;
        if !overrules_count && !core.is_due(self.reject_blocked_until) {
            return None;
        }
        let mut ending = Ending::new(core, Power::Reboot, "this image is rejected");
        ending.rejected = true;
        // If the one command does not work, the other may.
        let own_command = core.current.plan.boot.as_ref().and_then(|boot| boot.reboot.clone());
        ending.command =
            own_command.filter(|_| self.failed_rejects.is_multiple_of(2)).or(ending.command);
        // An image that cannot reach its state folder is most in need of the old one. The boot
        // loader counts its attempts, and that is what bounds it.
        if on_request || !core.current.state_known {
            return Some(ending);
        }
        self.count(core, ending, Some(rejection), max);
        None
    }

    fn cure_downtime(&mut self, core: &mut Core, boot: &Boot) {
        let Some(job) = core.jobs.notable().find(|job| job.overdue) else {
            // A flapping service is overdue only while it is down.
            if core.jobs.notable().all(|job| job.record.down.is_none()) {
                // That may be all that kept the system from being ok.
                core.look_again |= core.problems.has(Topic::Reboot);
                core.problems.clear(Topic::Reboot);
                self.blocked_until = Time(0);
            }
            return;
        };
        let reason =
            format!("{} has not stayed ready for {}", job.record.name, job.spec.reboot_after);
        if !core.is_due(self.blocked_until) {
            return;
        }
        let ending = Ending::new(core, Power::Reboot, &reason);
        if !core.current.state_known {
            refuse(core, &ending, "the state folder is not there to count it in");
        } else if boot.forbids_reboots(core) {
            refuse(core, &ending, "this slot is not marked good yet, and would lose an attempt");
        } else {
            self.count(core, ending, None, core.current.plan.supervisor.reboots.max);
        }
    }

    fn count(&mut self, core: &mut Core, ending: Ending, rejection: Option<Rejection>, max: u32) {
        self.counting = Some((ending, rejection));
        self.refund = None;
        core.send(Work::CountReboot { rejected: rejection.is_some(), max });
    }

    pub fn counted(&mut self, core: &mut Core, answer: Result<Answer, String>) -> Option<Ending> {
        let Some((ending, rejection)) = self.counting.take() else {
            core.current.rebooted = !matches!(answer, Ok(Answer::Done));
            return None;
        };
        let (until, cause) = match answer {
            Ok(Answer::Counted(true)) => {
                core.current.rebooted = true;
                return Some(Ending { counted: true, ..ending });
            }
            Err(_) if rejection == Some(Rejection::Automatic) => return Some(ending),
            Err(cause) => (core.now + RETRY, format!("it cannot be counted: {cause}")),
            Ok(_) => {
                let max = core.current.plan.supervisor.reboots.max;
                (Time::NEVER, format!("the count is spent: reboots.max is {max}"))
            }
        };
        if rejection.is_some() {
            self.reject_blocked_until = until;
        } else {
            self.blocked_until = until;
        }
        refuse(core, &ending, &cause);
        None
    }

    /// A reboot that did not come is taken out of the count.
    pub fn called_off(&mut self, core: &Core, ending: &Ending) {
        self.blocked_until = core.now + RETRY;
        let pause = REJECT_RETRY.0.doubled(self.failed_rejects).min(REJECT_RETRY.1);
        self.reject_blocked_until = core.now + pause;
        self.failed_rejects = self.failed_rejects.saturating_add(ending.rejected.into());
        if ending.counted {
            self.refund = Some(Refund {
                rejected: ending.rejected,
                failed_at: core.now,
                is_owed: ending.followed,
                is_counted: true,
            });
        }
    }

    /// Init is taking the device down. If a command has just failed, it may have worked all the same.
    pub fn came_after_all(&mut self, core: &Core) {
        if let Some(refund) = self.refund.as_mut().filter(|it| core.now < it.failed_at + RETRY) {
            refund.is_owed = true;
        }
    }

    pub fn settle_count(&mut self, core: &mut Core) {
        let Some(refund) = self.refund.as_mut().filter(|_| !core.is_running(Errand::Reboots))
        else {
            return;
        };
        let rejected = refund.rejected;
        match (std::mem::replace(&mut refund.is_counted, refund.is_owed), refund.is_owed) {
            (true, false) => core.send(Work::UncountReboot { rejected }),
            (false, true) => core.send(Work::CountReboot { rejected, max: u32::MAX }),
            (true, true) | (false, false) => {}
        }
    }
}

fn refuse(core: &mut Core, ending: &Ending, cause: &str) {
    core.report(Topic::Reboot, Some(format!("no reboot, although {}: {cause}", ending.reason)));
}
