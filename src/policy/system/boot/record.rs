//! Keeps the state folder's record of images in step with the verdict.

use super::{Boot, Stage};
use crate::base::time::{Span, Time};
use crate::policy::outbox::Outbox;
use crate::policy::{Current, Errand, Images, Topic, Work};

const RETRY: Span = Span::seconds(30);

#[derive(Default)]
pub(super) struct Recorder {
    /// What the state folder holds. `None` until it has been read, and if it cannot be.
    pub images: Option<Images>,
    /// What the kernel's command line says has been booted.
    pub root: String,
    /// The record says what is known, or is being made to.
    is_current: bool,
    retry_at: Time,
    /// What is being written.
    writing: Option<Box<Images>>,
}

impl Recorder {
    /// The record, unless it may be blank for being looked for in the wrong place.
    pub(super) fn trusted(&self, current: &Current) -> Option<&Images> {
        let is_trusted = |it: &&Images| it.good.is_some() || current.doubt_of_state_dir().is_none();
        self.images.as_ref().filter(is_trusted)
    }

    pub(super) fn look_again(&mut self) {
        self.is_current = false;
    }
}

impl Boot {
    pub(in crate::policy) fn take_survey(&mut self, images: Option<Images>, root: String) {
        self.recorder.images = images;
        self.recorder.root = root;
    }

    pub(in crate::policy) fn images(&self) -> Option<&Images> {
        self.recorder.images.as_ref()
    }

    /// A named image that is not on record would be on trial again at the next boot.
    pub(super) fn is_recorded(&self) -> bool {
        self.image.named.is_none() || self.image.is_on_record
    }

    /// It has passed a trial, which is not over until that is on record.
    pub(super) fn awaits_record(&self, out: &Outbox) -> bool {
        let was_judged = self.image.is_new || self.image.sound_at.is_some();
        self.is_being_recorded(out) || (was_judged && !self.is_recorded())
    }

    pub(super) fn is_being_recorded(&self, out: &Outbox) -> bool {
        self.image.is_new && out.is_running(Errand::Images)
    }

    pub(in crate::policy) fn record(&mut self, current: &Current, out: &mut Outbox) {
        if self.recorder.is_current
            || current.plan.boot.is_none()
            || !(current.state_known && current.surveys > 0)
            || (self.recorder.trusted(current).is_none() && current.doubt_of_state_dir().is_some())
            || out.is_running(Errand::Images)
            || !out.is_due(self.recorder.retry_at)
        {
            return;
        }
        let known = self.recorder.images.clone().unwrap_or_default();
        let mut images = known.clone();
        match self.image.stage {
            Stage::Confirmed if self.image.answered => {
                images.confirm(self.identity(), self.image.is_new);
            }
            Stage::Rejected if !self.why.is_empty() => {
                images.rejected = Some(current.mask(&self.why));
            }
            Stage::Rejected => drop(images.rejected.get_or_insert("it was rejected".into())),
            Stage::Asking | Stage::Trial | Stage::Confirming | Stage::Rejecting
                if self.image.is_new =>
            {
                images.tried = Some(self.recorder.root.clone());
            }
            Stage::Asking
            | Stage::Trial
            | Stage::Confirming
            | Stage::Confirmed
            | Stage::Rejecting => {}
        }
        self.recorder.is_current = true;
        if images == known {
            self.image.is_on_record = self.image.stage == Stage::Confirmed && self.image.answered;
        } else {
            self.recorder.writing = Some(Box::new(images.clone()));
            out.send(Work::Images(Box::new(images)));
        }
    }

    pub fn recorded(&mut self, failure: Option<String>, out: &mut Outbox) {
        let written = self.recorder.writing.take();
        if failure.is_none() {
            self.recorder.images = written.map(|images| *images);
        } else {
            self.recorder.retry_at = out.now + RETRY;
        }
        self.recorder.is_current = false;
        // Other schemes have a flag, and need the record only when their updater does not answer.
        let failure = failure.filter(|_| self.image.named.is_some());
        let text = |cause| format!("this image cannot be put on record: {cause}");
        out.report(Topic::Images, failure.map(text));
    }
}
