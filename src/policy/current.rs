//! The configuration and settings in force, and what is known of the device.

use super::{Gate, Images, Marks, Revision, Setup, Wanted, change};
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
    /// From the state folder: the versions of the steps that are done, the holds, and whether
    /// automatic reboots have been counted.
    pub done: Values,
    pub marks: Marks,
    pub(super) rebooted: bool,
    /// Those that nobody has acknowledged, whether or not the state folder has them yet.
    pub losses: Vec<Loss>,
    /// `None` until it has been read, and if it cannot be.
    pub(super) images: Option<Images>,
    /// What the kernel's command line says has been booted.
    pub(super) root: String,
    /// A subscriber may still be starting with values that have been withdrawn.
    pub(super) is_rolling_back: bool,
    pub(super) usual_state_dir: String,
    /// The path that `reexec` runs.
    pub program: String,
    pub(super) seed: u64,
}

impl Current {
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

    /// The record of images, unless it may be blank for being looked for in the wrong place.
    pub(super) fn images(&self) -> Option<&Images> {
        self.images
            .as_ref()
            .filter(|images| images.good.is_some() || self.doubt_of_state_dir().is_none())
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

    pub fn revision(&self, job: &Job, layers: &Layers) -> Revision {
        let digest = |apply| layers.fingerprint(&self.plan.schema, &job.settings, apply);
        Revision {
            keys: job.fingerprint,
            restart: digest(Apply::Restart),
            reload: digest(Apply::Reload),
            routes: [false, true]
                .map(|by_reload| layers.routes(&self.plan.schema, &job.settings, by_reload)),
        }
    }

    pub(super) fn setup(&self) -> Setup {
        let is_trying = self.is_rolling_back || !self.layers.on_trial(&self.plan.schema).is_empty();
        let requires =
            |spec: &Job| self.plan.boot.as_ref().filter(|boot| boot.requires.contains(&spec.name));
        let wanted = |spec: &Rc<Job>| Wanted {
            spec: spec.clone(),
            revision: self.revision(spec, &self.layers),
            recorded: self
                .done
                .get(&spec.name)
                .and_then(|version| version.as_u64()?.try_into().ok()),
            held: self.marks.holds.contains(&spec.name),
            switch: self.marks.switch_of(&spec.name),
            deadline: (requires(spec).map(|boot| boot.deadline).into_iter())
                .chain(is_trying.then(|| change::shortest_deadline(&self.plan, spec)))
                .min(),
            is_required: requires(spec).is_some_and(|boot| boot.names_requires),
        };
        Setup {
            jobs: self.plan.jobs.iter().map(wanted).collect(),
            gate: self.gate,
            state_known: self.state_known,
            shutdown_timeout: self.plan.supervisor.shutdown_timeout,
            seed: self.seed,
        }
    }
}
