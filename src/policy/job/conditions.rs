//! What holds back the start of a job that no other job does: `wait_for`, a live pid file, or an
//! image that is not confirmed.

use super::context::{Context, Flow};
use crate::base::time::{Span, Time};
use crate::policy::Action;
use crate::protocol::ReasonCode;

/// How often an unmet `wait_for` or a live pid file is looked at.
const INSPECTION_INTERVAL: Span = Span(200);

pub struct Conditions {
    unmet_since: Option<Time>,
    obstacle: Option<(ReasonCode, String)>,
    /// An inspection has just found nothing in the way.
    is_clear: bool,
    next_look: Time,
}

impl Conditions {
    pub fn restore(unmet_since: Option<Time>) -> Self {
        Self { unmet_since, obstacle: None, is_clear: false, next_look: Time(0) }
    }

    pub fn unmet_since(&self) -> Option<Time> {
        self.unmet_since
    }

    pub fn obstacle(&self) -> Option<&(ReasonCode, String)> {
        self.obstacle.as_ref()
    }

    /// Returns true if the conditions are met. An inspection vouches for that only once.
    pub fn take_clearance(&mut self, cx: &Context<'_>) -> bool {
        std::mem::take(&mut self.is_clear)
            || (cx.spec.wait_for.is_empty() && cx.spec.pid_files.is_empty())
    }

    pub fn inspect(&self, cx: &mut Context<'_>) -> Flow {
        cx.ask_at(self.next_look, Action::Inspect(cx.id))
    }

    /// A `timeout` counts from when the entry was first missed, not from each start: an engine
    /// that has given up on the network once does not wait for it again at every restart.
    pub fn inspected(&mut self, unmet: &[usize], occupant: Option<String>, cx: &Context<'_>) {
        let since = self.unmet_since.unwrap_or(cx.now);
        self.unmet_since = (!unmet.is_empty()).then_some(since);
        let mut conditions = unmet.iter().filter_map(|index| cx.spec.wait_for.get(*index));
        self.obstacle = conditions
            .find(|condition| cx.now - since < condition.timeout)
            .map(|condition| (ReasonCode::WaitFor, format!("waiting for {condition}")))
            .or(occupant.map(|occupant| (ReasonCode::PidFile, occupant)));
        self.is_clear = self.obstacle.is_none();
        self.next_look = cx.now + INSPECTION_INTERVAL;
    }

    pub fn await_confirmation(&mut self) {
        let reason = "waiting for this image to be confirmed";
        self.obstacle = Some((ReasonCode::Confirm, reason.into()));
        self.next_look = Time(0);
    }

    pub fn awaits_confirmation(&self) -> bool {
        self.obstacle().is_some_and(|(code, _)| *code == ReasonCode::Confirm)
    }

    pub fn forget_obstacle(&mut self) {
        self.obstacle = None;
    }

    pub fn begin_attempt(&mut self) {
        *self = Self::restore(self.unmet_since);
    }
}
