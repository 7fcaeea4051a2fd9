//! The policy's way out: the actions that it asks for, the errands that are under way, its standing
//! remarks, and when it wants to be woken.

use super::notes::{Note, Notes, Topic};
use super::{Action, ClientId, Errand, Memory, Reply, Work};
use crate::base::time::Time;
use crate::protocol::{Failure, Kind};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Outbox {
    /// The time of the event that is being handled.
    pub now: Time,
    /// What makes the system degraded, and what is merely worth knowing.
    pub problems: Notes,
    pub warnings: Notes,
    actions: VecDeque<Action>,
    /// When a part other than the jobs has to advance again.
    wake: Time,
    is_unsettled: bool,
    running: Vec<Errand>,
}

impl Outbox {
    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    /// Puts the action ahead of all that wait.
    pub fn act_first(&mut self, action: Action) {
        self.actions.push_front(action);
    }

    pub fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn log(&mut self, event: &'static str, message: &str) {
        self.act(Action::Log { job: None, event, message: message.into() });
    }

    /// Puts something that concerns the whole system into the history.
    pub fn remember(&mut self, kind: Kind, cause: String) {
        self.act(Action::Remember(Memory { kind, cause, ..Memory::default() }));
    }

    pub fn reply(&mut self, client: ClientId, answer: Result<Reply, Failure>) {
        self.act(Action::Reply(client, answer));
    }

    /// Call it before the parts advance. Each then asks for its next wake-up again.
    pub fn begin_round(&mut self) {
        self.wake = Time::NEVER;
    }

    pub fn wake(&self) -> Time {
        self.wake
    }

    /// Returns true if `at` has come. If not, every part advances then. It is for use within a round.
    pub fn is_due(&mut self, at: Time) -> bool {
        if self.now < at {
            self.wake = self.wake.min(at);
        }
        self.now >= at
    }

    /// Something has begun, such as a shutdown, that the parts which have advanced must hear of.
    pub fn request_round(&mut self) {
        self.is_unsettled = true;
    }

    pub fn take_round_request(&mut self) -> bool {
        std::mem::take(&mut self.is_unsettled)
    }

    pub fn send(&mut self, work: Work) {
        self.came_back(work.errand());
        self.running.push(work.errand());
        self.act(Action::Errand(Box::new(work)));
    }

    pub fn is_running(&self, errand: Errand) -> bool {
        self.running.contains(&errand)
    }

    /// Returns true if an errand other than this one is under way.
    pub fn is_running_any_but(&self, errand: Errand) -> bool {
        self.running.iter().any(|other| *other != errand)
    }

    /// Returns true if the errand was still awaited.
    pub fn came_back(&mut self, errand: Errand) -> bool {
        let was_running = self.is_running(errand);
        self.running.retain(|other| *other != errand);
        was_running
    }

    pub fn cancel(&mut self, errand: Errand) {
        if self.came_back(errand) {
            self.act(Action::Cancel(errand));
        }
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Problem(topic, text) => self.problem(topic, &text),
            Note::Outcome(topic, cause) => self.report(topic, cause),
            Note::Warning(topic, text) => self.warn(topic, &text),
            Note::Renewed(topic) => self.warnings.clear(topic),
        }
    }

    pub fn problem(&mut self, topic: Topic, text: &str) {
        if self.problems.add(topic, text) {
            self.log("warning", text);
        }
    }

    pub fn warn(&mut self, topic: Topic, text: &str) {
        if self.warnings.add(topic, text) {
            self.log("warning", text);
        }
    }

    /// Makes `cause` the topic's one problem.
    pub fn report(&mut self, topic: Topic, cause: Option<String>) {
        self.problems.clear_but(topic, cause.as_deref());
        cause.inspect(|cause| self.problem(topic, cause));
    }
}
