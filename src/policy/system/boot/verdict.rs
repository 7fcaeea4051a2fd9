//! What is to become of the image. A verdict is worked out anew until its command has succeeded.

use super::{Boot, Identity, OtherSlot, Stage};
use crate::base::time::Time;
use crate::plan;
use crate::policy::clock::Effort;
use crate::policy::judge::{self, Ruling, Standing, Terms};
use crate::policy::{Core, Gate, Job};

/// How the jobs that an image is judged by fare.
pub(super) struct Evidence<'a> {
    pub standing: Standing,
    pub effort: Effort,
    /// The job that is furthest from having settled.
    pub last: &'a str,
}

fn is_witness(job: &Job, boot: &plan::Boot) -> bool {
    !job.is_excused() && (boot.names_requires || job.is_enabled())
}

pub(super) fn evidence<'a>(core: &Core, boot: &'a plan::Boot) -> Evidence<'a> {
    let is_open = core.current.gate == Gate::Open;
    let standing = if is_open { Standing::sound(Time(0)) } else { Standing::FAILING };
    let mut all = Evidence { standing, effort: Effort::default(), last: "the configuration" };
    let rank = |of: Standing| (of.sound_since, std::cmp::Reverse(of.undecided_until));
    for name in &boot.requires {
        let job = core.jobs.find(name);
        if job.is_some_and(|job| !is_witness(job, boot)) {
            continue;
        }
        let standing = job.map_or(Standing::FAILING, |job| job.standing(core.now));
        if rank(standing) > rank(all.standing) {
            all.last = name;
        }
        all.standing = all.standing.join(standing);
        all.effort = all.effort.join(job.map(Job::effort).unwrap_or_default());
    }
    all
}

impl Boot {
    pub(super) fn identity(&self, core: &Core) -> Identity {
        Identity { root: core.current.root.clone(), ..self.image.named.clone().unwrap_or_default() }
    }

    /// The record of earlier images is needed, and is about to be known.
    pub(super) fn awaits_images(&self, core: &Core) -> bool {
        let is_coming = core.current.surveys == 0 && core.current.waiting.is_none();
        self.image.named.is_some() && !self.image.is_new && is_coming
    }

    /// Whether the image is on trial. `None` if that cannot be told.
    pub(super) fn is_on_trial(&self, core: &Core) -> Option<bool> {
        let (image, images) = (&self.image, core.current.images());
        match &image.named {
            _ if image.is_new => Some(true),
            _ if !image.answered => images?.has_moved_to(&core.current.root).then_some(true),
            None => Some(true),
            Some(_) if image.other == OtherSlot::None => Some(false),
            Some(_) => Some(images?.is_on_trial(&self.identity(core), image.other)),
        }
    }

    fn keep(&mut self, core: &mut Core, why: &str) {
        self.image.is_kept = true;
        self.enter(core, Stage::Confirming, why);
    }

    /// Call it only while no command is running.
    pub(super) fn judge(&mut self, core: &mut Core, boot: &plan::Boot) {
        let is_open = match self.image.stage {
            Stage::Asking | Stage::Trial => true,
            Stage::Confirming => self.image.is_open && !self.image.is_kept,
            Stage::Rejecting => self.image.is_open && !self.image.on_request,
            Stage::Confirmed | Stage::Rejected => false,
        };
        if !is_open || self.awaits_images(core) {
            return;
        }
        let is_on_trial = self.is_on_trial(core);
        if self.image.answered {
            if is_on_trial == Some(false) {
                return self.keep(core, "it is not on trial");
            }
            if is_on_trial == Some(true) && !std::mem::replace(&mut self.image.is_new, true) {
                core.log("boot", "this image is on trial");
                self.recorder.look_again();
            }
            let asker = core.jobs.notable().find(|job| job.awaits_confirmation());
            if let Some(why) = asker.map(|job| format!("{} cannot be undone", job.record.name)) {
                return self.keep(core, &why);
            }
            for name in &boot.requires {
                let id = core.jobs.find(name).map(|job| job.id);
                id.into_iter().for_each(|id| judge::examine(core, id, Time(0)));
            }
        }
        let Evidence { mut standing, effort, last } = evidence(core, boot);
        if !self.image.answered {
            standing = Standing::FAILING;
        }
        let terms = Terms { settle: boot.settle, deadline: boot.deadline };
        match terms.rule(standing, effort, &mut self.image.clock, core) {
            _ if !self.image.answered && self.image.stage == Stage::Rejecting => {
                self.reopen(core, "")
            }
            Ruling::Open => self.reopen(core, "its jobs fare otherwise now"),
            Ruling::Sound => self.found_sound(core, boot),
            Ruling::Overdue if self.image.answered => {
                let why = format!("{last} has not stayed ready within {}", boot.deadline);
                self.found_failing(core, &why);
            }
            // `on_trial` is asked once more before each attempt to leave.
            Ruling::Overdue if self.image.is_open && is_on_trial == Some(true) => {
                let has_just_failed = self.retry.is_some_and(|retry| retry.stage == Stage::Asking);
                if has_just_failed {
                    self.image.is_new = true;
                    let why = format!("its updater has not answered within {}", boot.deadline);
                    self.enter(core, Stage::Rejecting, &why);
                    self.image.is_open = false;
                }
            }
            Ruling::Overdue => {}
        }
    }

    /// An image that cannot be confirmed could not be updated either.
    fn found_sound(&mut self, core: &mut Core, boot: &plan::Boot) {
        let since = *self.image.sound_at.get_or_insert(core.now);
        let has_failed = self.image.is_open && self.image.stage != Stage::Trial;
        let limit = boot.deadline.max(super::RETRY.1);
        if has_failed && self.image.is_new && core.is_due(since + limit) {
            let why = format!("it could not be confirmed within {limit}");
            self.enter(core, Stage::Rejecting, &why);
        } else {
            let why = format!("all that it requires has been sound for {}", boot.settle);
            self.enter(core, Stage::Confirming, &why);
        }
    }

    fn found_failing(&mut self, core: &mut Core, why: &str) {
        self.image.sound_at = None;
        if self.image.is_new {
            self.enter(core, Stage::Rejecting, why);
        } else if self.image.other == OtherSlot::Good {
            // With no record, it may have been confirmed before. So it is not marked bad: the reboot
            // costs it one attempt, and the other slot is known to boot.
            self.why = why.into();
            self.leave_untold(core, why);
        } else {
            self.keep(core, "no other slot is known to boot");
        }
    }
}
