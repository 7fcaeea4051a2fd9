//! A job's starts and failures, and since when it has been sound or down.

use super::context::Context;
use super::saved::{self, Outcome};
use crate::base::text::one_line;
use crate::base::time::{Span, Time};
use crate::policy::clock::Effort;
use crate::policy::{Action, Memory};
use crate::protocol::{Kind, LogPosition};

const MAX_FAILURE_TEXT: usize = 240;

pub struct Attempts {
    saved: saved::Attempts,
    /// Where the output of the last failed attempt begins.
    failed_output: Option<LogPosition>,
    has_reported_slowness: bool,
    /// The service has failed to stay ready for `reboot_after`.
    is_overdue: bool,
}

impl Attempts {
    pub(super) fn restore(saved: saved::Attempts) -> Self {
        Self { saved, failed_output: None, has_reported_slowness: false, is_overdue: false }
    }

    pub(super) fn save(&self) -> saved::Attempts {
        self.saved.clone()
    }

    pub fn starts(&self) -> u32 {
        self.saved.starts
    }

    pub fn ended(&self) -> u32 {
        self.saved.ended
    }

    pub fn failed(&self) -> u32 {
        self.saved.failed
    }

    /// As of the last failure. A run that is going well may have forgiven them since.
    pub fn failures_in_a_row(&self) -> u32 {
        self.saved.failures_in_a_row
    }

    pub fn outcome(&self) -> Outcome {
        self.saved.outcome
    }

    /// An exit on purpose is no fault, even of a service that is always restarted.
    pub fn has_ended_in_a_fault(&self) -> bool {
        self.saved.outcome == Outcome::Failed && self.saved.sound_since.is_none()
    }

    pub fn is_unfinished(&self) -> bool {
        self.saved.is_unfinished
    }

    /// Why the last attempt failed. It is empty if none has.
    pub fn failure(&self) -> &str {
        &self.saved.failure
    }

    pub(super) fn failed_at(&self) -> Time {
        self.saved.failed_at
    }

    /// Where this attempt's output begins.
    pub fn output(&self) -> LogPosition {
        self.saved.output
    }

    /// Where the output of the last failed attempt begins, while the job keeps failing. Otherwise,
    /// that of the latest attempt.
    pub fn telling_output(&self) -> LogPosition {
        self.failed_output.filter(|_| self.failures_in_a_row() > 0).unwrap_or(self.output())
    }

    pub(super) fn has_lost_output(&self) -> bool {
        self.saved.has_lost_output
    }

    pub(super) fn trying_since(&self) -> Option<Time> {
        self.saved.trying_since
    }

    pub(super) fn sound_since(&self) -> Option<Time> {
        self.saved.sound_since
    }

    /// How long the last good start took.
    pub fn took(&self) -> Option<Span> {
        self.saved.took
    }

    /// Returns true if the clock of `reboot_after` is running.
    pub fn is_down(&self) -> bool {
        self.saved.downtime.is_some()
    }

    pub fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    pub(super) fn begin(&mut self) {
        self.saved.starts = self.saved.starts.wrapping_add(1);
        self.saved.outcome = Outcome::Asked;
        self.saved.has_lost_output = false;
    }

    /// The attempt has run nothing but `only_if`, and does not count as a start.
    pub(super) fn withdraw(&mut self) {
        self.saved.starts = self.saved.starts.wrapping_sub(1);
    }

    pub(super) fn mark_output(&mut self, position: LogPosition) {
        self.saved.output = position;
    }

    pub(super) fn lose_output(&mut self) {
        self.saved.has_lost_output = true;
    }

    pub(super) fn became_ready(&mut self, took: Span) {
        self.saved.took = Some(took);
    }

    pub(super) fn set_outcome(&mut self, outcome: Outcome) {
        self.saved.outcome = outcome;
    }

    pub(super) fn set_sound_since(&mut self, since: Option<Time>) {
        self.saved.sound_since = since;
    }

    pub(super) fn fail(&mut self, cause: &str, now: Time) {
        self.failed_output = Some(self.saved.output);
        let saved = &mut self.saved;
        saved.failures_in_a_row = saved.failures_in_a_row.saturating_add(1);
        saved.failed = saved.failed.wrapping_add(1);
        saved.failed_at = now;
        saved.failure = one_line(cause, MAX_FAILURE_TEXT);
        saved.outcome = Outcome::Failed;
        saved.sound_since = None;
    }

    pub(super) fn forgive(&mut self) {
        self.saved.failures_in_a_row = 0;
    }

    pub(super) fn end(&mut self) {
        self.saved.ended = self.saved.ended.wrapping_add(1);
    }

    /// Notes whether the next attempt of a step follows an interrupted one.
    pub(super) fn note_unfinished(&mut self, is_step: bool) {
        self.saved.is_unfinished = is_step && self.saved.outcome != Outcome::Finished;
    }

    /// Puts something into the history, with this attempt's last lines.
    pub(super) fn remember(&self, kind: Kind, cause: &str, cx: &mut Context<'_>) {
        cx.act(Action::Remember(Memory {
            kind,
            job: Some(cx.id),
            attempt: self.saved.ended.wrapping_add(1),
            cause: cause.into(),
            output: Some(self.saved.output),
        }));
    }

    /// Returns true if the job has just been reported as slow to come up.
    pub(super) fn watch_slowness(&mut self, is_trying: bool, cx: &mut Context<'_>) -> bool {
        if !is_trying {
            self.saved.trying_since = None;
            self.has_reported_slowness = false;
            return false;
        }
        let since = *self.saved.trying_since.get_or_insert(cx.now);
        let is_news = !self.has_reported_slowness && cx.is_due(since + cx.spec.slow_after);
        if is_news {
            self.has_reported_slowness = true;
            cx.log("slow", &format!("not up after {}; it is left alone", cx.now - since));
        }
        is_news
    }

    /// Runs the clock of `reboot_after`.
    pub(super) fn count_downtime(&mut self, effort: Effort, cx: &mut Context<'_>) {
        let clock = self.saved.downtime.get_or_insert_default();
        clock.follow(effort, cx.now);
        cx.is_due(clock.due(cx.spec.reboot_after));
        self.is_overdue = clock.has_run_out(cx.spec.reboot_after, effort, cx.now);
    }

    /// A service that is ready gets its chance, and is overdue only when it fails again.
    pub(super) fn suspend_downtime(&mut self) {
        self.is_overdue = false;
    }

    pub(super) fn clear_downtime(&mut self) {
        self.saved.downtime = None;
        self.is_overdue = false;
    }
}
