//! The configuration and settings in force, and what is known of the device.

use super::{Gate, Marks, Revision, Setup, Wanted};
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
        let wanted = |spec: &Rc<Job>| Wanted {
            spec: spec.clone(),
            revision: self.revision(spec, &self.layers),
            recorded: self
                .done
                .get(&spec.name)
                .and_then(|version| version.as_u64()?.try_into().ok()),
            held: self.marks.holds.contains(&spec.name),
            switch: self.marks.switch_of(&spec.name),
            deadline: (self.plan.boot.as_ref())
                .filter(|boot| boot.requires.contains(&spec.name))
                .map(|boot| boot.deadline),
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
