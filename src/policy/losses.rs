//! What repairs have lost. A loss keeps the system degraded, across reboots, until a user
//! acknowledges it. It bears on no other decision.

use super::outbox::Outbox;
use super::{Action, Answer, ClientId, Current, Errand, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::protocol::{Failure, Loss};

const RETRY: Span = Span::seconds(30);

#[derive(Default)]
pub struct Losses {
    /// Those that nobody has acknowledged, whether or not the state folder has them yet.
    list: Vec<Loss>,
    /// When to compare the list with the state folder.
    due: Option<Time>,
    /// A client, and the losses that it has acknowledged.
    acknowledgement: Option<(ClientId, Vec<Loss>)>,
    /// The helper that is running removes those.
    is_removing: bool,
    compared_at: u32,
    /// The last write failed, and the next has not been brought forward for a shutdown.
    may_hurry: bool,
}

impl Losses {
    pub fn list(&self) -> &[Loss] {
        &self.list
    }

    /// Returns true if the loss was not in the list, and is now.
    fn add(&mut self, loss: Loss) -> bool {
        let is_new =
            self.list.len() < Loss::MOST_LISTED && !self.list.iter().any(|old| old.is_like(&loss));
        self.list.extend(is_new.then_some(loss));
        is_new
    }

    /// For losses that were stored before.
    pub fn take_up(&mut self, losses: Vec<Loss>) {
        for loss in losses {
            self.add(loss);
        }
    }

    /// A repair has run. It may have written more losses to the state folder by itself.
    pub fn repaired(&mut self, loss: Option<Loss>, out: &mut Outbox) {
        if loss.is_some_and(|loss| self.add(loss)) {
            out.act(Action::StorePlan);
        }
        self.due = Some(out.now);
    }

    /// Only the losses that `status` shows now are acknowledged, so none goes unseen.
    pub fn acknowledge(
        &mut self,
        client: ClientId,
        current: &Current,
        now: Time,
    ) -> Result<(), Failure> {
        if !current.state_known {
            return Err("the state folder is not there yet; see stoker status".into());
        }
        if self.acknowledgement.is_some() {
            return Err(Failure::busy("another acknowledgement is under way"));
        }
        self.acknowledgement = Some((client, self.list.clone()));
        self.due = Some(now);
        Ok(())
    }

    pub fn is_busy(&self, out: &Outbox) -> bool {
        self.acknowledgement.is_some() || out.is_running(Errand::Losses)
    }

    pub fn advance(&mut self, is_shutdown: bool, current: &Current, out: &mut Outbox) {
        // An earlier supervisor may have died before it stored them.
        let is_surveyed =
            std::mem::replace(&mut self.compared_at, current.surveys) != current.surveys;
        let hurries = is_shutdown && std::mem::take(&mut self.may_hurry);
        if hurries || (is_surveyed && !self.list.is_empty()) {
            self.due = Some(out.now);
        }
        let may_write = current.state_known && !out.is_running(Errand::Losses);
        if may_write && self.due.take_if(|due| out.is_due(*due)).is_some() {
            self.is_removing = self.acknowledgement.is_some();
            let remove = self.acknowledgement.clone().map(|(_, losses)| losses).unwrap_or_default();
            out.send(Work::Losses { keep: self.list.clone(), remove });
        }
    }

    pub fn stored(&mut self, answer: Result<Answer, String>, is_shutdown: bool, out: &mut Outbox) {
        let acknowledgement = self.acknowledgement.take_if(|_| self.is_removing);
        out.warnings.clear(Topic::Losses);
        match answer {
            Ok(Answer::Losses(stored)) => {
                if let Some((client, removed)) = acknowledgement {
                    self.list.retain(|loss| !removed.contains(loss));
                    out.reply(client, Ok(Reply::Done));
                }
                self.take_up(stored);
                out.act(Action::StorePlan);
            }
            failed => {
                let cause = failed.err().unwrap_or_default();
                out.warn(Topic::Losses, &format!("the losses cannot be stored: {cause}"));
                if let Some((client, _)) = acknowledgement {
                    out.reply(client, Err(cause.into()));
                }
                self.may_hurry = !is_shutdown;
                self.due.get_or_insert(out.now + RETRY);
            }
        }
    }
}
