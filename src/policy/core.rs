//! What the two parts work on that change what is in force: the loader, and a change of settings.
//! The other parts are handed only what they read or write.

use super::outbox::Outbox;
use super::{Action, Change, Current, Errand, Jobs};
use crate::protocol::Changes;

#[derive(Default)]
pub struct Core {
    pub current: Current,
    pub jobs: Jobs,
    pub out: Outbox,
}

impl Core {
    /// Puts `current` into effect. It is stored first, so that a successor finishes the job.
    pub fn apply(&mut self) -> Vec<(String, Change)> {
        self.current.note_secrets();
        self.out.act(Action::StorePlan);
        self.out.act(Action::Configured);
        // It may be working on calendars that no longer hold.
        self.out.cancel(Errand::Schedules);
        self.jobs.configure(self.current.setup(), &mut self.out)
    }

    pub fn describe_changes(&self, changes: &[(String, Change)]) -> Changes {
        let names = |kind| {
            let of_kind = changes.iter().filter(|(_, change)| *change == kind);
            of_kind.map(|(name, _)| name.clone()).collect()
        };
        Changes {
            started: names(Change::Started),
            stopped: names(Change::Stopped),
            restarted: names(Change::Restarted),
            reloaded: names(Change::Reloaded),
            updated: names(Change::Updated),
            waiting: self
                .jobs
                .iter()
                .find(|job| job.is_kept_stale())
                .map(|job| format!("running as it was: {}, since it is masked", job.name())),
            reboot_required: self.current.layers.reboot_required(&self.current.plan.schema),
            ..Changes::default()
        }
    }
}
