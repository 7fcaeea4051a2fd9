//! What repairs have lost. A loss keeps the system degraded, across reboots, until a user
//! acknowledges it. It bears on no other decision.

use super::{Action, Answer, ClientId, Core, Errand, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::protocol::{Failure, Loss};

const RETRY: Span = Span::seconds(30);

/// Keeps the state folder in step with [`Current::losses`](super::Current::losses).
#[derive(Default)]
pub struct Losses {
    /// When to compare the two.
    due: Option<Time>,
    /// A client, and the losses that it has acknowledged.
    acknowledgement: Option<(ClientId, Vec<Loss>)>,
    /// The helper that is running removes those.
    is_removing: bool,
    compared_at: u32,
    /// The last write failed, and the next has not been brought forward for a shutdown.
    may_hurry: bool,
}

/// Adds the loss to the list, unless it is there already. Returns true if it was added.
pub fn add(losses: &mut Vec<Loss>, loss: Loss) -> bool {
    let is_new = losses.len() < Loss::MOST_LISTED && !losses.iter().any(|old| old.is_like(&loss));
    losses.extend(is_new.then_some(loss));
    is_new
}

impl Losses {
    /// A repair has run. It may have written more losses to the state folder by itself.
    pub fn repaired(&mut self, core: &mut Core, loss: Option<Loss>) {
        if loss.is_some_and(|loss| add(&mut core.current.losses, loss)) {
            core.act(Action::StorePlan);
        }
        self.due = Some(core.now);
    }

    /// Only the losses that `status` shows now are acknowledged, so none goes unseen.
    pub fn acknowledge(&mut self, core: &mut Core, client: ClientId) -> Result<(), Failure> {
        if !core.current.state_known {
            return Err("the state folder is not there yet; see stoker status".into());
        }
        if self.acknowledgement.is_some() {
            return Err(Failure::busy("another acknowledgement is under way"));
        }
        self.acknowledgement = Some((client, core.current.losses.clone()));
        self.due = Some(core.now);
        Ok(())
    }

    pub fn is_busy(&self, core: &Core) -> bool {
        self.acknowledgement.is_some() || core.is_running(Errand::Losses)
    }

    pub fn advance(&mut self, core: &mut Core) {
        // An earlier supervisor may have died before it stored them.
        let surveys = core.current.surveys;
        if std::mem::replace(&mut self.compared_at, surveys) != surveys
            && !core.current.losses.is_empty()
        {
            self.due = Some(core.now);
        }
        if core.jobs.shutdown().is_some() && std::mem::take(&mut self.may_hurry) {
            self.due = Some(core.now);
        }
        let may_write = core.current.state_known && !core.is_running(Errand::Losses);
        if may_write && self.due.take_if(|due| core.is_due(*due)).is_some() {
            self.is_removing = self.acknowledgement.is_some();
            let remove = self.acknowledgement.clone().map(|(_, losses)| losses).unwrap_or_default();
            core.send(Work::Losses { keep: core.current.losses.clone(), remove });
        }
    }

    pub fn stored(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        let acknowledgement = self.acknowledgement.take_if(|_| self.is_removing);
        core.warnings.clear(Topic::Losses);
        match answer {
            Ok(Answer::Losses(stored)) => {
                if let Some((client, removed)) = acknowledgement {
                    core.current.losses.retain(|loss| !removed.contains(loss));
                    core.reply(client, Ok(Reply::Done));
                }
                for loss in stored {
                    add(&mut core.current.losses, loss);
                }
                core.act(Action::StorePlan);
            }
            failed => {
                let cause = failed.err().unwrap_or_default();
                core.warn(Topic::Losses, &format!("the losses cannot be stored: {cause}"));
                if let Some((client, _)) = acknowledgement {
                    core.reply(client, Err(cause.into()));
                }
                self.may_hurry = core.jobs.shutdown().is_none();
                self.due.get_or_insert(core.now + RETRY);
            }
        }
    }
}
