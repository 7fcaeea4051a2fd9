//! Reboots that nobody asked for. Each is counted on the flash first, so no fault makes a loop.

use super::Ending;
use super::boot::{Boot, Rejection};
use crate::base::time::{Span, Time};
use crate::policy::outbox::Outbox;
use crate::policy::{Answer, Current, Errand, Jobs, Topic, Work};
use crate::protocol::Power;

/// After a reboot that could not be counted, or did not come.
const RETRY: Span = Span::seconds(300);
/// After a reject's reboot that did not come, the pause doubles from the first to the second.
const FIRST_REJECT_PAUSE: Span = Span::seconds(15);
const LAST_REJECT_PAUSE: Span = Span::seconds(3600);

#[derive(Default)]
pub struct Reboots {
    /// The state folder has automatic reboots in its count.
    pub are_counted: bool,
    /// What has lasted for a service's `reboot_after`, although that service is ready.
    pub other_reason: Option<String>,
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
    pub fn image_is_settled(&mut self, out: &mut Outbox) {
        let is_due = self.are_counted && !out.is_running(Errand::Reboots);
        if is_due && !std::mem::replace(&mut self.rejects_cleared, true) {
            out.send(Work::ClearRejects);
        }
    }

    /// Returns a reboot that needs no counting.
    pub fn advance(
        &mut self,
        boot: &Boot,
        is_ok: bool,
        current: &Current,
        jobs: &Jobs,
        out: &mut Outbox,
    ) -> Option<Ending> {
        let limits = current.plan.supervisor.reboots;
        self.ok_since = is_ok.then(|| self.ok_since.unwrap_or(out.now));
        self.settle_count(out);
        if out.is_running(Errand::Reboots) {
            return None;
        }
        if self.ok_since.is_some_and(|since| out.is_due(since + limits.reset)) {
            self.ok_since = None;
            out.send(Work::ClearReboots);
            return None;
        }
        match boot.rejection() {
            Some(rejection) => {
                self.leave_image(rejection, boot.most_reboots(limits.max), current, out)
            }
            None => {
                self.cure_downtime(boot, current, jobs, out);
                None
            }
        }
    }

    fn leave_image(
        &mut self,
        rejection: Rejection,
        max: u32,
        current: &Current,
        out: &mut Outbox,
    ) -> Option<Ending> {
        let on_request = rejection == Rejection::OnRequest;
        let overrules_count = on_request && self.reject_blocked_until == Time::NEVER;
        if !overrules_count && !out.is_due(self.reject_blocked_until) {
            return None;
        }
        let mut ending = Ending::new(Power::Reboot, "this image is rejected", current);
        ending.rejected = true;
        // If the one command does not work, the other may.
        let own_command = current.plan.boot.as_ref().and_then(|boot| boot.reboot.clone());
        ending.command =
            own_command.filter(|_| self.failed_rejects.is_multiple_of(2)).or(ending.command);
        // An image that cannot reach its state folder is most in need of the old one. The boot
        // loader counts its attempts, and that is what bounds it.
        if on_request || !current.state_known {
            return Some(ending);
        }
        self.count(ending, Some(rejection), max, out);
        None
    }

    fn cure_downtime(&mut self, boot: &Boot, current: &Current, jobs: &Jobs, out: &mut Outbox) {
        let overdue = jobs.notable().find(|job| job.attempts.is_overdue());
        let reason = overdue.map(|job| {
            format!("{} has not stayed ready for {}", job.name(), job.spec.reboot_after)
        });
        let Some(reason) = reason.or_else(|| self.other_reason.clone()) else {
            // A flapping service is overdue only while it is down.
            if jobs.notable().all(|job| !job.attempts.is_down()) {
                // That may be all that kept the system from being ok.
                if out.problems.has(Topic::Reboot) {
                    out.request_round();
                }
                out.problems.clear(Topic::Reboot);
                self.blocked_until = Time(0);
            }
            return;
        };
        if !out.is_due(self.blocked_until) {
            return;
        }
        let ending = Ending::new(Power::Reboot, &reason, current);
        if !current.state_known {
            refuse(&ending, "the state folder is not there to count it in", out);
        } else if boot.forbids_reboots(current) {
            refuse(&ending, "this slot is not marked good yet, and would lose an attempt", out);
        } else {
            self.count(ending, None, current.plan.supervisor.reboots.max, out);
        }
    }

    fn count(&mut self, ending: Ending, rejection: Option<Rejection>, max: u32, out: &mut Outbox) {
        self.counting = Some((ending, rejection));
        self.refund = None;
        out.send(Work::CountReboot { rejected: rejection.is_some(), max });
    }

    pub fn counted(
        &mut self,
        answer: Result<Answer, String>,
        current: &Current,
        out: &mut Outbox,
    ) -> Option<Ending> {
        let Some((ending, rejection)) = self.counting.take() else {
            self.are_counted = !matches!(answer, Ok(Answer::CountCleared));
            return None;
        };
        let (until, cause) = match answer {
            Ok(Answer::Counted) => {
                self.are_counted = true;
                return Some(Ending { counted: true, ..ending });
            }
            Err(_) if rejection == Some(Rejection::Automatic) => return Some(ending),
            Err(cause) => (out.now + RETRY, format!("it cannot be counted: {cause}")),
            Ok(_) => {
                let max = current.plan.supervisor.reboots.max;
                (Time::NEVER, format!("the count is spent: reboots.max is {max}"))
            }
        };
        if rejection.is_some() {
            self.reject_blocked_until = until;
        } else {
            self.blocked_until = until;
        }
        refuse(&ending, &cause, out);
        None
    }

    /// A reboot that did not come is taken out of the count.
    pub fn called_off(&mut self, ending: &Ending, now: Time) {
        self.blocked_until = now + RETRY;
        let pause = FIRST_REJECT_PAUSE.doubled(self.failed_rejects).min(LAST_REJECT_PAUSE);
        self.reject_blocked_until = now + pause;
        self.failed_rejects = self.failed_rejects.saturating_add(ending.rejected.into());
        if ending.counted {
            self.refund = Some(Refund {
                rejected: ending.rejected,
                failed_at: now,
                is_owed: ending.followed,
                is_counted: true,
            });
        }
    }

    /// Init is taking the device down. If a command has just failed, it may have worked all the same.
    pub fn came_after_all(&mut self, now: Time) {
        if let Some(refund) = self.refund.as_mut().filter(|it| now < it.failed_at + RETRY) {
            refund.is_owed = true;
        }
    }

    pub fn settle_count(&mut self, out: &mut Outbox) {
        let Some(refund) = self.refund.as_mut().filter(|_| !out.is_running(Errand::Reboots)) else {
            return;
        };
        let rejected = refund.rejected;
        match (std::mem::replace(&mut refund.is_counted, refund.is_owed), refund.is_owed) {
            (true, false) => out.send(Work::UncountReboot { rejected }),
            (false, true) => out.send(Work::RecountReboot { rejected }),
            (true, true) | (false, false) => {}
        }
    }
}

fn refuse(ending: &Ending, cause: &str, out: &mut Outbox) {
    out.report(Topic::Reboot, Some(format!("no reboot, although {}: {cause}", ending.reason)));
}
