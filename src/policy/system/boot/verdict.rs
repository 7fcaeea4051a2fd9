//! What is to become of the image. A verdict is worked out anew until its command has succeeded.

use super::{Boot, LONGEST_PAUSE, Stage};
use crate::base::time::{Span, Time};
use crate::plan;
use crate::policy::clock::Effort;
use crate::policy::containers::Witness;
use crate::policy::images::{Identity, OtherSlot};
use crate::policy::judge::{Ruling, Standing, Terms};
use crate::policy::outbox::Outbox;
use crate::policy::{Current, Gate, Job, Jobs};

/// How the jobs that an image is judged by fare.
pub(super) struct Evidence<'a> {
    pub standing: Standing,
    pub effort: Effort,
    /// The job that is furthest from having settled.
    pub last: &'a str,
}

fn is_witness(job: &Job, boot: &plan::Boot, jobs: &Jobs) -> bool {
    !jobs.is_excused(job) && (boot.names_requires || job.intent.is_enabled(&job.spec))
}

pub(super) fn evidence<'a>(
    boot: &'a plan::Boot,
    containers: Option<&'a Witness>,
    now: Time,
    current: &Current,
    jobs: &Jobs,
) -> Evidence<'a> {
    let is_open = current.gate == Gate::Open;
    let standing = if is_open { Standing::sound(Time(0)) } else { Standing::FAILING };
    let mut all = Evidence { standing, effort: Effort::default(), last: "the configuration" };
    let rank = |of: Standing| (of.sound_since, std::cmp::Reverse(of.undecided_until));
    for name in &boot.requires {
        let job = jobs.find(name);
        if job.is_some_and(|job| !is_witness(job, boot, jobs)) {
            continue;
        }
        let standing = job.map_or(Standing::FAILING, |job| job.standing(now));
        if rank(standing) > rank(all.standing) {
            all.last = name;
        }
        all.standing = all.standing.join(standing);
        all.effort = all.effort.join(job.map(|job| jobs.effort_of(job.id)).unwrap_or_default());
    }
    if let Some(Witness { standing, last }) = containers.filter(|_| cfg!(feature = "containers")) {
        if rank(*standing) > rank(all.standing) {
            all.last = last;
        }
        all.standing = all.standing.join(*standing);
    }
    all
}

/// Settings that are on trial may be at fault, so their rollback gets as long again to come first.
pub(super) fn deadline(boot: &plan::Boot, current: &Current) -> Span {
    boot.deadline.doubled(current.is_trying_settings().into())
}

impl Boot {
    pub(super) fn identity(&self) -> Identity {
        Identity {
            root: self.recorder.root.clone(),
            ..self.image.named.clone().unwrap_or_default()
        }
    }

    /// The record of earlier images is needed, and is about to be known.
    pub(super) fn awaits_images(&self, current: &Current) -> bool {
        let is_coming = current.surveys == 0 && current.waiting.is_none();
        self.image.named.is_some() && !self.image.is_new && is_coming
    }

    /// Whether the image is on trial. `None` if that cannot be told.
    pub(super) fn is_on_trial(&self, current: &Current) -> Option<bool> {
        let (image, images) = (&self.image, self.recorder.trusted(current));
        match &image.named {
            _ if image.is_new => Some(true),
            _ if !image.answered => images?.has_moved_to(&self.recorder.root).then_some(true),
            None => Some(true),
            Some(_) if image.other == OtherSlot::None => Some(false),
            Some(_) => Some(images?.is_on_trial(&self.identity(), image.other)),
        }
    }

    fn keep(&mut self, why: &str, out: &mut Outbox) {
        self.image.is_kept = true;
        self.enter(Stage::Confirming, why, out);
    }

    /// Call it only while no command is running.
    pub(super) fn judge(
        &mut self,
        boot: &plan::Boot,
        current: &Current,
        jobs: &mut Jobs,
        out: &mut Outbox,
    ) {
        let is_open = match self.image.stage {
            Stage::Asking | Stage::Trial => true,
            Stage::Confirming => self.image.is_open && !self.image.is_kept,
            Stage::Rejecting => self.image.is_open && !self.image.on_request,
            Stage::Confirmed | Stage::Rejected => false,
        };
        if !is_open || self.awaits_images(current) {
            return;
        }
        let is_on_trial = self.is_on_trial(current);
        if self.image.answered {
            if is_on_trial == Some(false) {
                return self.keep("it is not on trial", out);
            }
            if is_on_trial == Some(true) && !std::mem::replace(&mut self.image.is_new, true) {
                out.log("boot", "this image is on trial");
                self.recorder.look_again();
            }
            let asker = jobs.notable().find(|job| job.awaits_confirmation());
            if let Some(why) = asker.map(|job| format!("{} cannot be undone", job.name())) {
                return self.keep(&why, out);
            }
            for name in &boot.requires {
                let id = jobs.find(name).map(|job| job.id);
                id.into_iter().for_each(|id| jobs.examine(id, Time(0), out));
            }
        }
        let containers = self.containers.clone();
        let Evidence { mut standing, effort, last } =
            evidence(boot, containers.as_ref(), out.now, current, jobs);
        if !self.image.answered {
            standing = Standing::FAILING;
        }
        let terms = Terms { settle: boot.settle, deadline: deadline(boot, current) };
        match terms.rule(standing, effort, &mut self.image.clock, out) {
            _ if !self.image.answered && self.image.stage == Stage::Rejecting => {
                self.reopen("", out)
            }
            Ruling::Open => self.reopen("its jobs fare otherwise now", out),
            Ruling::Sound => self.found_sound(boot, out),
            Ruling::Overdue if self.image.answered => {
                let why = format!("{last} has not stayed ready within {}", boot.deadline);
                self.found_failing(&why, out);
            }
            // `on_trial` is asked once more before each attempt to leave.
            Ruling::Overdue if self.image.is_open && is_on_trial == Some(true) => {
                let has_just_failed = self.retry.is_some_and(|retry| retry.stage == Stage::Asking);
                if has_just_failed {
                    self.image.is_new = true;
                    let why = format!("its updater has not answered within {}", boot.deadline);
                    self.enter(Stage::Rejecting, &why, out);
                    self.image.is_open = false;
                }
            }
            Ruling::Overdue => {}
        }
    }

    /// An image that cannot be confirmed could not be updated either.
    fn found_sound(&mut self, boot: &plan::Boot, out: &mut Outbox) {
        let since = *self.image.sound_at.get_or_insert(out.now);
        let has_failed = self.image.is_open && self.image.stage != Stage::Trial;
        let limit = boot.deadline.max(LONGEST_PAUSE);
        if has_failed && self.image.is_new && out.is_due(since + limit) {
            let why = format!("it could not be confirmed within {limit}");
            self.enter(Stage::Rejecting, &why, out);
        } else {
            let why = format!("all that it requires has been sound for {}", boot.settle);
            self.enter(Stage::Confirming, &why, out);
        }
    }

    fn found_failing(&mut self, why: &str, out: &mut Outbox) {
        self.image.sound_at = None;
        if self.image.is_new {
            self.enter(Stage::Rejecting, why, out);
        } else if self.image.other == OtherSlot::Good {
            // With no record, it may have been confirmed before. So it is not marked bad: the reboot
            // costs it one attempt, and the other slot is known to boot.
            self.why = why.into();
            self.leave_untold(why, out);
        } else {
            self.keep("no other slot is known to boot", out);
        }
    }
}
