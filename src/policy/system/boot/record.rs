//! Keeps the state folder's record of images in step with the verdict.

use super::{Boot, Images, Stage};
use crate::base::time::{Span, Time};
use crate::policy::{Core, Errand, Topic, Work};

const RETRY: Span = Span::seconds(30);

#[derive(Default)]
pub(super) struct Recorder {
    /// The record says what is known, or is being made to.
    is_current: bool,
    retry_at: Time,
    /// What is being written.
    writing: Option<Box<Images>>,
}

impl Recorder {
    pub(super) fn look_again(&mut self) {
        self.is_current = false;
    }
}

impl Boot {
    /// A named image that is not on record would be on trial again at the next boot.
    pub(super) fn is_recorded(&self) -> bool {
        self.image.named.is_none() || self.image.is_on_record
    }

    /// It has passed a trial, which is not over until that is on record.
    pub(super) fn awaits_record(&self, core: &Core) -> bool {
        let was_judged = self.image.is_new || self.image.sound_at.is_some();
        self.is_being_recorded(core) || (was_judged && !self.is_recorded())
    }

    pub(super) fn is_being_recorded(&self, core: &Core) -> bool {
        self.image.is_new && core.is_running(Errand::Images)
    }

    pub(in crate::policy) fn record(&mut self, core: &mut Core) {
        let current = &core.current;
        if self.recorder.is_current
            || current.plan.boot.is_none()
            || !(current.state_known && current.surveys > 0)
            || (current.images().is_none() && current.doubt_of_state_dir().is_some())
            || core.is_running(Errand::Images)
            || !core.is_due(self.recorder.retry_at)
        {
            return;
        }
        let known = core.current.images.clone().unwrap_or_default();
        let mut images = known.clone();
        match self.image.stage {
            Stage::Confirmed if self.image.answered => {
                images.confirm(self.identity(core), self.image.is_new);
            }
            Stage::Rejected if !self.why.is_empty() => {
                images.rejected = Some(core.current.mask(&self.why));
            }
            Stage::Rejected => drop(images.rejected.get_or_insert("it was rejected".into())),
            Stage::Asking | Stage::Trial | Stage::Confirming | Stage::Rejecting
                if self.image.is_new =>
            {
                images.tried = Some(core.current.root.clone());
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
            core.send(Work::Images(Box::new(images)));
        }
    }

    pub fn recorded(&mut self, core: &mut Core, failure: Option<String>) {
        let written = self.recorder.writing.take();
        if failure.is_none() {
            core.current.images = written.map(|images| *images);
            self.recorder.is_current = false;
        }
        // Other schemes have a flag, and lose only their guard against a broken updater.
        let failure = failure.filter(|_| self.image.named.is_some());
        if failure.is_some() {
            self.recorder.is_current = false;
            self.recorder.retry_at = core.now + RETRY;
        }
        let text = |cause| format!("this image cannot be put on record: {cause}");
        core.report(Topic::Images, failure.map(text));
    }
}
