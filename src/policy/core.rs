//! What all parts of the policy work on: the jobs, what is in force, and the way out for actions.

use super::notes::Notes;
use super::{Action, Change, ClientId, Current, Errand, Jobs, Reply, Turn, Work};
use crate::base::time::Time;
use crate::protocol::{Changes, Failure};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Core {
    pub now: Time,
    pub jobs: Jobs,
    pub current: Current,
    /// What makes the system degraded, and what is merely worth knowing.
    pub problems: Notes,
    pub warnings: Notes,
    pub actions: VecDeque<Action>,
    /// When a part other than the jobs has to advance again.
    pub wake: Time,
    pub look_again: bool,
    /// By [`Errand`].
    running: [bool; Errand::ALL.len()],
}

impl Core {
    pub fn jobs_and_turn(&mut self) -> (&mut Jobs, Turn<'_>) {
        (&mut self.jobs, Turn { now: self.now, actions: &mut self.actions })
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn log(&mut self, event: &'static str, message: &str) {
        self.act(Action::Log { job: None, event, message: message.into() });
    }

    pub fn reply(&mut self, client: ClientId, answer: Result<Reply, Failure>) {
        self.act(Action::Reply(client, answer));
    }

    /// Whether `at` has come. If not, every part advances then. Only for use while advancing.
    pub fn is_due(&mut self, at: Time) -> bool {
        if self.now < at {
            self.wake = self.wake.min(at);
        }
        self.now >= at
    }

    pub fn send(&mut self, work: Work) {
        self.running[work.errand() as usize] = true;
        self.act(Action::Errand(Box::new(work)));
    }

    pub fn is_running(&self, errand: Errand) -> bool {
        self.running[errand as usize]
    }

    /// Says whether it was still awaited.
    pub fn came_back(&mut self, errand: Errand) -> bool {
        std::mem::take(&mut self.running[errand as usize])
    }

    pub fn cancel(&mut self, errand: Errand) {
        if self.came_back(errand) {
            self.act(Action::Cancel(errand));
        }
    }

    pub fn has_stopped(&self) -> bool {
        let is_writing =
            Errand::ALL.iter().any(|errand| *errand != Errand::Power && self.is_running(*errand));
        let shutdown = self.jobs.shutdown();
        shutdown.is_some_and(|shutdown| {
            shutdown.is_over()
                && !self.is_running(Errand::Flush)
                && (!is_writing || self.now >= shutdown.deadline)
        })
    }

    /// Puts `current` into effect. It is stored first, so that a successor finishes the job.
    pub fn apply(&mut self) -> Vec<(String, Change)> {
        self.current.layers.note_secrets(&self.current.plan.schema);
        self.act(Action::StorePlan);
        self.act(Action::Configured);
        // It may be working on calendars that no longer hold.
        self.cancel(Errand::Reckon);
        let setup = self.current.setup();
        let (jobs, mut turn) = self.jobs_and_turn();
        jobs.configure(setup, &mut turn)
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
            reboot_required: self.current.layers.reboot_required(&self.current.plan.schema),
            ..Changes::default()
        }
    }
}
