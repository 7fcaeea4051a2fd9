//! What a service has said, or shown, about being up.

use super::phase::Phase;
use super::saved;
use crate::plan::{self, Ready};

pub struct Readiness {
    saved: saved::Readiness,
    is_up: bool,
    /// It was starting when it was adopted, and has not said `READY=1` since.
    is_unheard: bool,
}

impl Readiness {
    pub fn restore(mut saved: saved::Readiness, phase: Phase, missed_notify: bool) -> Self {
        let has_main = phase.is_live() && !matches!(phase, Phase::PreStart { .. });
        saved.missed_notify |= missed_notify && has_main;
        let is_up = !phase.is_starting() && !saved.was_cut_short;
        Self { saved, is_up, is_unheard: phase.is_coming_up() }
    }

    pub fn save(&self) -> saved::Readiness {
        self.saved
    }

    pub fn is_up(&self) -> bool {
        self.is_up
    }

    /// Returns true if the service has sent `STOPPING=1`.
    pub fn is_leaving(&self) -> bool {
        self.saved.is_leaving
    }

    pub fn has_missed_notify(&self) -> bool {
        self.saved.missed_notify
    }

    pub fn is_unheard(&self) -> bool {
        self.is_unheard
    }

    /// Its health checks also stand in for a `READY=1` that may have been lost.
    pub fn goes_by_probes(&self, spec: &plan::Job) -> bool {
        let may_have_said = self.saved.missed_notify && spec.ready != Ready::Fork && !spec.is_app();
        spec.ready == Ready::Health || may_have_said
    }

    pub fn begin_attempt(&mut self) {
        *self = Self { saved: saved::Readiness::default(), is_up: false, is_unheard: false };
    }

    /// The service has given this sign. It is up if that is the one that it is configured to give.
    pub fn show(&mut self, sign: Ready, spec: &plan::Job) {
        self.is_unheard &= sign != Ready::Notify;
        self.is_up |= sign == spec.ready || (sign == Ready::Health && self.goes_by_probes(spec));
    }

    pub fn begin_ending(&mut self) {
        self.saved.was_cut_short = !self.is_up;
    }

    pub fn set_leaving(&mut self, is_leaving: bool) {
        self.saved.is_leaving = is_leaving;
    }
}
