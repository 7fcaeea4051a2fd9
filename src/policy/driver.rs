//! The order in which actions are carried out, events heard and records stored. It is what makes
//! the supervisor's death harmless at any instant, so the runtime and the simulation share it.

use super::{Action, Event, JobId, Policy, Work};

/// What runs a [`Policy`].
pub trait Driver {
    /// How a turn may end early.
    type Interruption;

    fn policy_mut(&mut self) -> &mut Policy;
    fn carry_out(&mut self, action: Action) -> Result<(), Self::Interruption>;
    fn next_event(&mut self) -> Option<Event>;
    fn handle(&mut self, event: Event);
    fn store_record(&mut self, id: JobId) -> Result<(), Self::Interruption>;
    /// Sends the questions about processes that have piled up. Returns true if events are queued.
    fn send_census(&mut self) -> bool;

    /// Lets the policy hear all that has happened, and does all that it asks.
    fn come_to_rest(&mut self) -> Result<(), Self::Interruption> {
        let mut later = Vec::new();
        loop {
            if let Some(action) = self.policy_mut().next_action() {
                if action.can_wait() { later.push(action) } else { self.carry_out(action)? }
            } else if let Some(event) = self.next_event() {
                self.handle(event);
            } else if let Some(id) = self.policy_mut().next_touched() {
                self.store_record(id)?;
            } else if !later.is_empty() {
                later.drain(..).try_for_each(|action| self.carry_out(action))?;
            } else if !self.send_census() && !self.policy_mut().end_turn() {
                return Ok(());
            }
        }
    }
}

impl Action {
    /// Writing these up can wait until a crashed service has been started again.
    pub fn can_wait(&self) -> bool {
        match self {
            Self::Log { .. } | Self::Remember(_) | Self::Reply(..) | Self::Exec(_) => true,
            // It stores what those have written.
            Self::Errand(work) => matches!(**work, Work::History),
            _ => false,
        }
    }
}
