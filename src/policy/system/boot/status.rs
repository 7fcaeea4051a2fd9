//! The image's state in the words of `status`.

use super::verdict::{deadline, evidence};
use super::{Boot, Stage};
use crate::base::time::Time;
use crate::plan;
use crate::policy::outbox::Outbox;
use crate::policy::{Current, Jobs, Topic};
use crate::protocol::{BootState, BootStatus};

impl Boot {
    pub fn status(
        &self,
        now: Time,
        current: &Current,
        jobs: &Jobs,
        out: &Outbox,
    ) -> Option<BootStatus> {
        let boot = current.plan.boot.as_ref()?;
        let said = |text: &str| Some(text.to_owned());
        let (state, reason) = match self.image.stage {
            Stage::Asking => (BootState::Trial, said("asking whether this image is on trial")),
            Stage::Trial => (BootState::Trial, Some(self.outlook(boot, now, current, jobs))),
            Stage::Confirming => (BootState::Sound, self.awaited.clone().or(said("confirming it"))),
            Stage::Confirmed if self.awaits_record(out) => {
                (BootState::Sound, said("putting it on record"))
            }
            Stage::Confirmed if self.image.problem.is_some() => {
                (BootState::Unprotected, self.image.problem.clone())
            }
            Stage::Confirmed => (BootState::Confirmed, None),
            Stage::Rejecting => (BootState::Trial, said("rejecting it")),
            Stage::Rejected => (BootState::Rejected, None),
        };
        let last_rejected =
            self.recorder.images.as_ref().and_then(|images| images.rejected.clone());
        let is_asking = self.image.stage == Stage::Asking;
        let faults =
            out.problems.texts_of(&[Topic::Boot, Topic::Fallback]).map(|it| current.mask(it));
        Some(BootStatus { state, reason, last_rejected, is_asking, faults: faults.collect() })
    }

    fn outlook(&self, boot: &plan::Boot, now: Time, current: &Current, jobs: &Jobs) -> String {
        let evidence = evidence(boot, self.containers.as_ref(), now, current, jobs);
        if evidence.standing.is_sound() {
            return format!("confirmed in {}", evidence.standing.sound_since + boot.settle - now);
        }
        let deadline = deadline(boot, current);
        let left = self.image.clock.due(deadline) - now;
        let end = if left > deadline { String::new() } else { format!("; rejected in {left}") };
        format!("waiting for {}{end}", evidence.last)
    }
}
