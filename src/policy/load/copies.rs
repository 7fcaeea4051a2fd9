//! When to keep copies of the edited files, and when to look for them again.

use crate::base::time::{Span, Time};
use crate::plan::Ready;
use crate::policy::outbox::Outbox;
use crate::policy::{Current, Errand, Job, Jobs, Topic, Work};

/// The pauses between looks double from a second, to some eight minutes in all.
const MAX_LOOKS: u32 = 9;
/// A longer `backoff.reset` does not hold the copies back: they are part of starting, not of idling.
const MAX_PROOF: Span = Span::seconds(2);
/// In its place, while somebody waits for them.
const HURRIED_PROOF: Span = Span(500);
/// A slow disk holds `stoker wait` up for no longer than this.
const PATIENCE: Span = Span::seconds(5);

#[derive(Default)]
pub struct Copies {
    /// The survey whose files have been kept.
    kept_at: Option<u32>,
    /// The system was `ok` when last looked at, but not for long enough.
    settling: bool,
    hurried: bool,
    sent_at: Time,
    looks: u32,
    next_look: Option<Time>,
}

impl Copies {
    /// A job is about to read its files again.
    pub fn outdated(&mut self) {
        self.kept_at = None;
    }

    pub fn can_hurry(&self) -> bool {
        self.settling && !self.hurried
    }

    pub fn hurry(&mut self) {
        self.hurried = self.settling;
    }

    /// Whether it matters if the system is `ok`, which costs a look at every job.
    pub fn await_ok(&self, current: &Current, jobs: &Jobs, out: &Outbox) -> bool {
        self.kept_at != Some(current.surveys)
            && current.state_known
            && !out.is_running(Errand::Copies)
            && !jobs.iter().any(Job::is_on_its_way)
    }

    /// A service that is ready as soon as it runs has proved nothing by that. It has once it has
    /// had a good run, or has lasted until a shutdown.
    pub fn advance(&mut self, is_ok: bool, current: &Current, jobs: &Jobs, out: &mut Outbox) {
        let was_settling = std::mem::replace(&mut self.settling, is_ok);
        let has_lasted = was_settling && jobs.shutdown().is_some();
        let is_unproven = |job: &&Job| job.spec.ready == Ready::Exec && job.phase().is_ready();
        let longest = if self.hurried { HURRIED_PROOF } else { MAX_PROOF };
        let proven_at = || {
            let end = |job: &Job| job.since() + job.spec.backoff.reset.min(longest);
            jobs.iter().filter(is_unproven).map(end).max().unwrap_or_default()
        };
        if has_lasted || is_ok && out.is_due(proven_at()) {
            self.kept_at = Some(current.surveys);
            self.settling = false;
            self.hurried = false;
            self.sent_at = out.now;
            out.send(Work::Copies);
        }
        if out.is_running(Errand::Copies) {
            out.is_due(self.sent_at + PATIENCE);
        }
    }

    /// The system is `ok`, and the copies are about to be on the disk.
    pub fn are_on_their_way(&self, now: Time, out: &Outbox) -> bool {
        self.settling || (out.is_running(Errand::Copies) && now < self.sent_at + PATIENCE)
    }

    /// A failure is not tried again: a read-only state folder must not keep the loop awake.
    pub fn kept(failure: Option<String>, out: &mut Outbox) {
        out.warnings.clear(Topic::Copies);
        if let Some(cause) = failure {
            out.warn(Topic::Copies, &format!("no copy of the configuration is kept: {cause}"));
        }
    }

    /// The configuration has been read. If `missed`, a file was lost and the copies were not there.
    pub(super) fn read(&mut self, now: Time, missed: bool) {
        let pause = Span::seconds(1).doubled(self.looks);
        self.next_look = (missed && self.looks < MAX_LOOKS).then_some(now + pause);
        self.looks += u32::from(self.next_look.is_some());
    }

    pub(super) fn look_is_due(&mut self, out: &mut Outbox) -> bool {
        self.next_look.take_if(|due| out.is_due(*due)).is_some()
    }
}
