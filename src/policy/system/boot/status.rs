//! The image's state in the words of `status`.

use super::verdict::evidence;
use super::{Boot, Stage};
use crate::base::time::Time;
use crate::plan;
use crate::policy::Core;
use crate::protocol::{BootState, BootStatus};

impl Boot {
    pub fn status(&self, core: &Core, now: Time) -> Option<BootStatus> {
        let boot = core.current.plan.boot.as_ref()?;
        let said = |text: &str| Some(text.to_owned());
        let (state, reason) = match self.image.stage {
            Stage::Asking => (BootState::Trial, said(BootStatus::ASKING)),
            Stage::Trial => (BootState::Trial, Some(self.outlook(core, boot, now))),
            Stage::Confirming => (BootState::Sound, self.awaited.clone().or(said("confirming it"))),
            Stage::Confirmed if self.awaits_record(core) => {
                (BootState::Sound, said("putting it on record"))
            }
            Stage::Confirmed if self.image.problem.is_some() => {
                (BootState::Unprotected, self.image.problem.clone())
            }
            Stage::Confirmed => (BootState::Confirmed, None),
            Stage::Rejecting => (BootState::Trial, said("rejecting it")),
            Stage::Rejected => (BootState::Rejected, None),
        };
        let last_rejected = core.current.images.as_ref().and_then(|images| images.rejected.clone());
        Some(BootStatus { state, reason, last_rejected })
    }

    fn outlook(&self, core: &Core, boot: &plan::Boot, now: Time) -> String {
        let evidence = evidence(core, boot);
        if evidence.standing.is_sound() {
            return format!("confirmed in {}", evidence.standing.sound_since + boot.settle - now);
        }
        let left = self.image.clock.due(boot.deadline) - now;
        let end =
            if left > boot.deadline { String::new() } else { format!("; rejected in {left}") };
        format!("waiting for {}{end}", evidence.last)
    }
}
