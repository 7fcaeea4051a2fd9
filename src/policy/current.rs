//! The configuration and settings in force, and what is known of the state folder. All that changes
//! them is in this file.

use super::job::Definition;
use super::jobs::{Gate, Setup, Wanted};
use super::terms::shortest_deadline;
use super::{Marks, Revision};
use crate::plan::settings::{Apply, Layers, Values};
use crate::plan::{Job, Plan, Supervisor};
use crate::protocol::Loss;
use std::rc::Rc;

#[derive(Default)]
pub struct Current {
    pub plan: Rc<Plan>,
    /// The merged configuration as JSON.
    pub tree: Rc<str>,
    pub layers: Layers,
    pub gate: Gate,
    /// The state folder and the user data have been read in this boot.
    pub state_known: bool,
    /// The stored settings and holds have been read by this process.
    pub(super) has_stored: bool,
    /// Counts the surveys that have been taken up.
    pub(super) surveys: u32,
    /// What keeps the gate shut.
    pub(super) errors: Vec<String>,
    /// Why the device is not known yet.
    pub(super) waiting: Option<String>,
    /// From the state folder: the versions of the steps that are done, and the holds and switches.
    pub done: Values,
    pub marks: Marks,
    /// A subscriber may still be starting with values that have been withdrawn.
    pub(super) is_rolling_back: bool,
    usual_state_dir: String,
    seed: u64,
}

/// What an earlier supervisor of this boot had in force.
pub struct Accepted {
    pub plan: Plan,
    pub tree: String,
    pub layers: Layers,
    pub state_known: bool,
    /// What the state folder was known to hold. The jobs' records may not say so yet.
    pub marks: Marks,
    pub done: Values,
    pub losses: Vec<Loss>,
}

/// A configuration that has been read, and is not in force yet.
#[derive(Clone)]
pub(super) struct Candidate {
    pub plan: Rc<Plan>,
    pub tree: Rc<str>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// It is the accepted plan of an earlier supervisor, whose user data stands.
    pub is_resumed: bool,
}

impl Current {
    pub(super) fn new(usual_state_dir: String, seed: u64) -> Self {
        Self { usual_state_dir, seed, ..Self::default() }
    }

    pub fn state_dir(&self) -> &str {
        self.state_dir_of(&self.plan.supervisor)
    }

    pub fn state_dir_of<'a>(&'a self, supervisor: &'a Supervisor) -> &'a str {
        supervisor.state_dir.as_ref().unwrap_or(&self.usual_state_dir)
    }

    /// Why the state folder may not be the true one.
    pub fn doubt_of_state_dir(&self) -> Option<String> {
        let waiting = self.waiting.as_ref().filter(|_| !self.state_known);
        waiting
            .or(self.plan.supervisor.doubt_of_state_dir(&self.errors))
            .map(|cause| self.mask(cause))
    }

    pub fn mask(&self, text: &str) -> String {
        self.layers.mask(&self.plan.schema, text)
    }

    /// Masks the text of a notify message, and leaves its commands alone.
    pub fn mask_status(&self, message: &str) -> String {
        let mask = |line: &str| {
            line.strip_prefix("STATUS=")
                .map_or(line.into(), |text| format!("STATUS={}", self.mask(text)))
        };
        message.lines().map(mask).collect::<Vec<String>>().join("\n")
    }

    pub(super) fn revision(&self, job: &Job, layers: &Layers) -> Revision {
        let (schema, sections) = (&self.plan.schema, &job.settings);
        Revision {
            keys: job.fingerprint,
            restart: layers.fingerprint(schema, sections, Apply::Restart),
            reload: layers.fingerprint(schema, sections, Apply::Reload),
            restart_routes: layers.routes(schema, sections, Apply::Restart),
            reload_routes: layers.routes(schema, sections, Apply::Reload),
        }
    }

    /// Returns true while new settings are on trial, or are being taken back.
    pub(super) fn is_trying_settings(&self) -> bool {
        self.is_rolling_back || !self.layers.on_trial(&self.plan.schema).is_empty()
    }

    pub(super) fn setup(&self) -> Setup {
        let is_trying = self.is_trying_settings();
        let wanted = |spec: &Rc<Job>| {
            let boot = self.plan.boot.as_ref().filter(|boot| boot.requires.contains(&spec.name));
            let of_settings = is_trying.then(|| shortest_deadline(&self.plan, spec));
            let done = self.done.get(&spec.name);
            Wanted {
                definition: Definition {
                    spec: spec.clone(),
                    revision: self.revision(spec, &self.layers),
                    recorded_version: done.and_then(|version| version.as_u64()?.try_into().ok()),
                    is_held: self.marks.holds.contains(&spec.name),
                    switch: self.marks.switch_of(&spec.name),
                    is_state_known: self.state_known,
                    seed: self.seed,
                },
                deadline: boot.map(|boot| boot.deadline).into_iter().chain(of_settings).min(),
                is_required: boot.is_some_and(|boot| boot.names_requires),
            }
        };
        Setup {
            jobs: self.plan.jobs.iter().map(wanted).collect(),
            gate: self.gate,
            state_known: self.state_known,
            shutdown_timeout: self.plan.supervisor.shutdown_timeout,
        }
    }

    /// Returns the losses, which another part keeps.
    pub(super) fn resume(&mut self, accepted: Accepted) -> Vec<Loss> {
        self.plan = Rc::new(accepted.plan);
        self.tree = accepted.tree.into();
        self.layers = accepted.layers;
        self.state_known = accepted.state_known;
        self.marks = accepted.marks;
        self.done = accepted.done;
        self.gate = Gate::Open;
        accepted.losses
    }

    /// Until the gate has opened, each reading is taken as it comes, for the rescue jobs' sake.
    /// Returns true if it may name another state folder, which then has to be read.
    pub(super) fn take_reading(&mut self, candidate: &Candidate) -> bool {
        let has_moved = candidate.plan.supervisor != self.plan.supervisor;
        self.state_known &= !has_moved;
        self.has_stored &= !has_moved;
        self.plan = candidate.plan.clone();
        self.tree = candidate.tree.clone();
        self.errors.clone_from(&candidate.errors);
        has_moved
    }

    /// `candidate` has the errors of the survey too.
    pub(super) fn take_survey(&mut self, candidate: Candidate, layers: Layers, done: Values) {
        let (was_open, is_valid) = (self.gate == Gate::Open, candidate.errors.is_empty());
        self.is_rolling_back |= candidate.is_resumed && layers.stored.rolled_back;
        self.plan = candidate.plan;
        self.tree = candidate.tree;
        self.errors = candidate.errors;
        self.layers = layers;
        self.done = done;
        self.gate = if was_open || is_valid { Gate::Open } else { Gate::Closed };
        // An open gate cannot shut again, but the jobs that depend on the bad files can wait.
        self.state_known = !was_open || is_valid;
        self.surveys = self.surveys.wrapping_add(1);
    }

    /// `is_whole` says that the settings and the marks could all be read.
    pub(super) fn take_stored(&mut self, marks: Marks, is_whole: bool) {
        self.marks = marks;
        self.has_stored = is_whole;
    }

    /// Without user data to validate, the gate has nothing more to wait for. Jobs that do need the
    /// state folder go on waiting for it. Returns true if the gate has changed.
    pub(super) fn wait_for_state(&mut self, reason: String) -> bool {
        self.waiting = Some(reason);
        let is_valid = self.errors.is_empty() && self.plan.supervisor.user_data.is_none();
        let gate = if is_valid || self.gate == Gate::Open { Gate::Open } else { Gate::Closed };
        let has_changed = std::mem::replace(&mut self.gate, gate) != gate;
        // What an earlier survey found was for another plan, and it rendered no file.
        self.state_known &= !(has_changed && gate == Gate::Open);
        has_changed
    }

    pub(super) fn stop_waiting(&mut self) {
        self.waiting = None;
    }

    pub(super) fn set_marks(&mut self, marks: Marks) {
        self.marks = marks;
    }

    pub(super) fn set_layers(&mut self, layers: Layers) {
        self.layers = layers;
    }

    /// Returns true if the values that this boot began with have changed.
    pub(super) fn set_boot_values(&mut self, values: Values) -> bool {
        std::mem::replace(&mut self.layers.boot, values) != self.layers.boot
    }

    pub(super) fn set_rolling_back(&mut self, is_rolling_back: bool) {
        self.is_rolling_back = is_rolling_back;
    }

    pub(super) fn note_secrets(&mut self) {
        self.layers.note_secrets(&self.plan.schema);
    }
}
