//! A reload: the command or signal, and then the service's own word that it is over.

use super::context::Context;
use super::saved::{self, ReloadStage};
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::plan::Ready;

const RETRY: Span = Span::seconds(1);
/// How long a service that sends notify messages has to announce a reload. Not all of them do.
const NOTICE: Span = Span(250);
const MAX_CAUSE: usize = 160;

pub struct Reload {
    saved: saved::Reload,
    /// When to try again, or to stop waiting for `RELOADING=1`.
    next_look: Time,
    ended_at: Time,
}

impl Reload {
    pub(super) fn restore(saved: saved::Reload, missed_notify: bool) -> Self {
        let mut reload = Self { saved, next_look: Time(0), ended_at: Time(0) };
        if missed_notify {
            reload.said_ready();
        }
        reload
    }

    pub(super) fn save(&self) -> saved::Reload {
        self.saved.clone()
    }

    /// How many reloads have ended.
    pub fn count(&self) -> u32 {
        self.saved.count
    }

    /// Why the last one failed.
    pub fn failure(&self) -> Option<&str> {
        self.saved.failure.as_deref()
    }

    pub(super) fn is_requested(&self) -> bool {
        self.saved.is_requested
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.saved.stage.is_some()
    }

    pub(super) fn is_announced(&self) -> bool {
        self.saved.stage == Some(ReloadStage::Announced)
    }

    pub(super) fn ended_at(&self) -> Time {
        self.ended_at
    }

    pub(super) fn begin_attempt(&mut self) {
        self.saved = saved::Reload { count: self.saved.count, ..saved::Reload::default() };
        self.next_look = Time(0);
    }

    pub(super) fn request(&mut self) {
        self.saved.is_requested = true;
    }

    pub(super) fn abandon(&mut self) {
        self.saved.stage = None;
    }

    /// Sees a reload through once its hook has ended. Returns true if another may begin.
    pub(super) fn conclude(&mut self, deadline: Time, cx: &mut Context<'_>) -> bool {
        match self.saved.stage {
            Some(ReloadStage::Asked) if !cx.is_due(self.next_look) => return false,
            Some(ReloadStage::Announced) if !cx.is_due(deadline) => return false,
            Some(ReloadStage::Announced) => self.end(Some("no READY=1 after RELOADING=1"), cx),
            Some(ReloadStage::Asked | ReloadStage::Answered) => self.end(None, cx),
            None => {}
        }
        self.saved.is_requested &= cx.spec.reload.is_some();
        true
    }

    /// Returns true if a reload begins now.
    pub(super) fn begin(&mut self, has_new_settings: bool, cx: &mut Context<'_>) -> bool {
        let is_due = (self.saved.is_requested || has_new_settings)
            && cx.spec.reload.is_some()
            && cx.is_due(self.next_look);
        if is_due {
            self.saved.is_requested = false;
            self.saved.stage = Some(ReloadStage::Asked);
        }
        is_due
    }

    /// For a reload that the service may not even have heard of.
    pub(super) fn retry(&mut self, cause: &str, cx: &mut Context<'_>) {
        cx.log("warning", &format!("reload: {cause}; trying again"));
        self.saved.is_requested = true;
        self.saved.stage = None;
        self.next_look = cx.now + RETRY;
    }

    pub(super) fn hook_ended(&mut self, failure: Option<&str>, cx: &mut Context<'_>) {
        match (self.saved.stage, failure) {
            (Some(ReloadStage::Announced), None) => {}
            (Some(ReloadStage::Asked), None) if cx.spec.ready == Ready::Notify => {
                self.next_look = cx.now + NOTICE;
            }
            (None | Some(ReloadStage::Asked | ReloadStage::Answered), None) | (_, Some(_)) => {
                self.end(failure, cx);
            }
        }
    }

    pub(super) fn said_reloading(&mut self) {
        self.saved.stage = Some(ReloadStage::Announced);
    }

    pub(super) fn said_ready(&mut self) {
        if self.is_announced() {
            self.saved.stage = Some(ReloadStage::Answered);
        }
    }

    fn end(&mut self, failure: Option<&str>, cx: &mut Context<'_>) {
        match failure {
            None => cx.log("reloaded", "reloaded"),
            Some(cause) => cx.log("warning", &format!("reload: {cause}")),
        }
        self.saved.count = self.saved.count.wrapping_add(1);
        self.saved.stage = None;
        self.saved.failure = failure.map(|cause| one_line(cause, MAX_CAUSE));
        self.ended_at = cx.now;
        self.next_look = cx.now;
    }
}
