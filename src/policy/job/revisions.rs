//! What a job runs with, and what it should.

use super::saved;
use crate::plan::{self, Run};
use crate::policy::Revision;

pub struct Revisions {
    saved: saved::Revisions,
    wanted: Revision,
    /// The version of a step that the journal has as done.
    recorded_version: Option<u32>,
}

fn version_of(spec: &plan::Job) -> u32 {
    spec.step.as_ref().map_or(0, |step| step.version)
}

impl Revisions {
    pub(super) fn restore(saved: saved::Revisions) -> Self {
        Self { saved, wanted: saved.running, recorded_version: None }
    }

    pub(super) fn save(&self) -> saved::Revisions {
        self.saved
    }

    pub(super) fn wanted(&self) -> Revision {
        self.wanted
    }

    /// The version of the step that runs or is done.
    pub fn version(&self) -> u32 {
        self.saved.version
    }

    /// Returns true if the job runs with all that it should.
    pub fn is_current(&self) -> bool {
        self.saved.running == self.wanted
    }

    /// Returns true if this attempt takes up a change, and has not got anywhere yet.
    pub fn is_renewing(&self) -> bool {
        self.saved.is_renewing
    }

    /// Returns true if keys have changed that shape its process.
    pub fn has_new_keys(&self) -> bool {
        self.saved.running.keys != self.wanted.keys
    }

    /// Returns true if its settings have changed since its latest attempt took them up.
    pub fn has_new_values(&self) -> bool {
        let running = self.saved.running;
        running.restart != self.wanted.restart || running.reload != self.wanted.reload
    }

    pub(super) fn has_new_version(&self, spec: &plan::Job) -> bool {
        version_of(spec) > self.saved.version
    }

    pub(super) fn needs_restart(&self, spec: &plan::Job) -> bool {
        self.saved.running.needs_restart_for(self.wanted, spec)
    }

    /// Returns true if its settings have changed in a way that a reload takes up.
    pub fn needs_reload(&self) -> bool {
        self.saved.running != self.saved.running.reloaded(self.wanted)
    }

    /// Returns true if the journal has this version of a step that runs once, or a later one.
    pub(super) fn is_recorded(&self, spec: &plan::Job) -> bool {
        spec.runs(Run::Once) && self.recorded_version >= Some(version_of(spec))
    }

    /// Returns true if the wanted revision has changed.
    pub(super) fn want(&mut self, wanted: Revision, recorded_version: Option<u32>) -> bool {
        self.recorded_version = recorded_version;
        std::mem::replace(&mut self.wanted, wanted) != wanted
    }

    /// A job whose record was lost is taken to run with what is wanted, until that is known for good.
    pub(super) fn assume(&mut self, spec: &plan::Job, is_final: bool) {
        if self.saved.is_unknown {
            self.launch(spec);
            self.saved.is_unknown = !is_final;
        }
    }

    pub(super) fn begin_attempt(&mut self) {
        self.saved.running = self.wanted;
    }

    /// The main process is about to start.
    pub(super) fn launch(&mut self, spec: &plan::Job) {
        self.saved.running = self.wanted;
        self.saved.version = version_of(spec);
        self.saved.is_unknown = false;
    }

    pub(super) fn reload(&mut self) {
        self.saved.running = self.saved.running.reloaded(self.wanted);
    }

    pub(super) fn take_recorded_version(&mut self) {
        self.saved.version = self.recorded_version.unwrap_or_default();
    }

    pub(super) fn set_renewing(&mut self, is_renewing: bool) {
        self.saved.is_renewing = is_renewing;
    }
}
