//! The promises about images. Above them all is the loader's own: some slot always boots.

use crate::base::time::Time;
use crate::loader::Scheme;
use crate::machine::Machine;
use crate::plan::{self, Probe};
use crate::policy::Memo;
use crate::protocol::BootState;

fn stage(memo: &Memo) -> serde_json::Value {
    serde_json::to_value(&memo.image).unwrap()["stage"].take()
}

impl Machine {
    /// A user may have switched it off, or something that it needs.
    fn may_be_off(&self, job: &plan::Job) -> bool {
        let mut wishes = job.needs.iter().chain([&job.name]).filter_map(|it| self.wishes.get(it));
        wishes.any(|wishes| wishes.may_be_switched || wishes.may_be_held_for_ever)
    }

    fn has_been_sound(&self, job: &plan::Job, boot: &plan::Boot) -> bool {
        // By its attempt, since the main process may be an heir.
        let Some(life) = self.ram.lives.get(&job.name) else { return false };
        let mut probes = job.health.iter().enumerate().filter(|it| it.1.probe != Probe::Watchdog);
        self.main_of(&job.name).is_some_and(|it| it.seems_up)
            && self.now - life.began.max(life.missed_at) >= boot.settle
            && probes.all(|(index, _)| life.passed_at.get(&index) >= Some(&life.began))
    }

    /// A decision about the image is judged when it is stored.
    pub fn check_memo(&mut self, memo: &Memo) {
        if memo.image == self.ram.memo.image || stage(memo) == stage(&self.ram.memo) {
            return;
        }
        self.ram.evidence.is_leaving |= stage(memo) == "rejected";
        let (plan, evidence) = (self.plan(), &self.ram.evidence);
        let Some(boot) = &plan.boot else { return };
        let required = || plan.jobs.iter().filter(|job| boot.requires.contains(&job.name));
        let is_automatic_reject =
            !evidence.reject_was_asked && (stage(memo) == "rejecting" || stage(memo) == "rejected");
        if stage(memo) == "confirming" && !evidence.confirm_was_asked {
            let is_sound =
                required().all(|it| self.has_been_sound(it, boot) || self.may_be_off(it));
            let is_forced = plan.jobs.iter().any(|job| {
                let was_called = self.ram.lives.get(&job.name).is_some_and(|life| life.calls > 0);
                job.is_irreversible() && (was_called || !self.is_done_for_good(job))
            });
            let has_trial = self.loader.is_on_trial() && self.loader.has_had_fallback();
            assert!(is_sound || is_forced || !has_trial, "an image is confirmed that is not sound");
        }
        if is_automatic_reject {
            assert!(!self.loader.image().is_final, "an image is rejected that was confirmed");
            assert!(
                self.now >= Time(0) + boot.deadline,
                "an image is rejected before its deadline"
            );
        }
        if is_automatic_reject && stage(memo) == "rejecting" {
            for job in required() {
                // A stop for ever holds no clock, and excuses no other fault.
                let is_for_ever = self.wishes.get(&job.name).is_some_and(|it| it.held_for_ever);
                let has_other_fault =
                    self.loader.image().lacks_updater || !self.ram.evidence.has_valid_user_data;
                let is_excused =
                    self.is_surely_held(&job.name) && !(is_for_ever && has_other_fault);
                assert!(!self.is_at_work(job), "an image is rejected during progress");
                assert!(!is_excused, "an image is rejected during a stop");
            }
        }
    }

    /// Once `status` says so, it must hold in later boots.
    pub(super) fn witness_confirmation(&mut self) {
        let image = self.loader.image();
        if image.is_confirmed && !image.is_final {
            let status = self.policy().status(None, self.now, 0);
            self.loader.image_mut().is_final = self.ram.evidence.has_read_state
                && status.boot.is_some_and(|boot| boot.state == BootState::Confirmed);
        }
    }

    pub(super) fn check_slot_before_reboot(&self) {
        let spends_attempt =
            self.loader.scheme == Scheme::Attempts && !self.loader.is_marked_good();
        let is_old = self.loader.image().is_final;
        assert!(!(spends_attempt && is_old), "a reboot costs a good slot an attempt");
    }
}
