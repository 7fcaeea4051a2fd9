//! Reboots that nobody asked for. Each is counted on the flash first, so no fault makes a loop.

use super::Ending;
use super::boot::Rejection;
use crate::base::time::{Span, Time};
use crate::policy::{Answer, Core, Errand, Topic, Work};
use crate::protocol::Power;

/// After a reboot that could not be counted, or did not come.
const RETRY: Span = Span::seconds(300);

#[derive(Default)]
pub struct Reboots {
    /// The reboot that is being counted, and whether it follows a reject.
    counting: Option<(Ending, bool)>,
    /// No other is tried before this: for `reboot_after`, and after a reject. Each has its own count.
    blocked_until: [Time; 2],
    ok_since: Option<Time>,
    rejects_cleared: bool,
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
    pub fn advance(
        &mut self,
        core: &mut Core,
        rejection: Option<Rejection>,
        is_ok: bool,
    ) -> Option<Ending> {
        let limits = core.current.plan.supervisor.reboots;
        self.ok_since = is_ok.then(|| self.ok_since.unwrap_or(core.now));
        if core.is_running(Errand::Reboots) {
            return None;
        }
        if self.ok_since.is_some_and(|since| core.is_due(since + limits.reset)) {
            self.ok_since = None;
            core.send(Work::ClearReboots);
            return None;
        }
        let overdue = core.jobs.notable().find(|job| job.overdue);
        let reason = match (rejection, overdue) {
            (Some(_), _) => "this image is rejected".into(),
            (None, Some(job)) => {
                format!("{} has not stayed ready for {}", job.record.name, job.spec.reboot_after)
            }
            (None, None) => {
                // A flapping service is overdue only while it is down.
                if core.jobs.notable().all(|job| job.record.down.is_none()) {
                    // That may be all that kept the system from being ok.
                    core.look_again |= core.problems.has(Topic::Reboot);
                    core.problems.clear(Topic::Reboot);
                    self.blocked_until = [Time(0); 2];
                }
                return None;
            }
        };
        let is_spent =
            self.blocked_until[1] == Time::NEVER && rejection == Some(Rejection::OnRequest);
        if !is_spent && !core.is_due(self.blocked_until[usize::from(rejection.is_some())]) {
            return None;
        }
        let mut ending = Ending::new(core, Power::Reboot, &reason);
        let own_command = core.current.plan.boot.as_ref().and_then(|boot| boot.reboot.clone());
        ending.command = own_command.filter(|_| rejection.is_some()).or(ending.command);
        match rejection {
            Some(Rejection::OnRequest) => return Some(ending),
            // An image that cannot reach its state folder is most in need of the old one. The boot
            // loader has been told, and that is what bounds it.
            Some(Rejection::Automatic) if !core.current.state_known => return Some(ending),
            None if !core.current.state_known => {
                refuse(core, &ending, "the state folder is not there to count it in")
            }
            Some(Rejection::Automatic) | None => {
                self.counting = Some((ending, rejection.is_some()));
                core.send(Work::CountReboot { rejected: rejection.is_some(), max: limits.max });
            }
        }
        None
    }

    pub fn counted(&mut self, core: &mut Core, answer: Result<Answer, String>) -> Option<Ending> {
        let Some((ending, rejected)) = self.counting.take() else {
            core.current.rebooted = !matches!(answer, Ok(Answer::Done));
            return None;
        };
        match answer {
            Ok(Answer::Counted(true)) => {
                core.current.rebooted = true;
                return Some(ending);
            }
            Err(_) if rejected => return Some(ending),
            Err(cause) => {
                self.blocked_until[0] = core.now + RETRY;
                refuse(core, &ending, &format!("it cannot be counted: {cause}"));
            }
            Ok(_) => {
                self.blocked_until[usize::from(rejected)] = Time::NEVER;
                let max = core.current.plan.supervisor.reboots.max;
                refuse(core, &ending, &format!("the count is spent: reboots.max is {max}"));
            }
        }
        None
    }

    pub fn called_off(&mut self, core: &Core) {
        self.blocked_until = [core.now + RETRY; 2];
    }
}

fn refuse(core: &mut Core, ending: &Ending, cause: &str) {
    core.report(Topic::Reboot, Some(format!("no reboot, although {}: {cause}", ending.reason)));
}
