//! The configuration and settings in force, and handing them to the policy.

use super::Runtime;
use super::notes::Topic;
use super::token::Timer;
use crate::plan::settings::{Apply, Layers};
use crate::plan::{CgroupChoice, Job, Plan};
use crate::policy::{Change, Gate, Revision, Setup, Wanted};
use crate::store::paths;
use crate::sys::cgroup;
use crate::sys::watchdog::Watchdog;
use serde_json::Value;
use std::rc::Rc;

#[derive(Default)]
pub struct Current {
    pub plan: Rc<Plan>,
    /// The merged configuration as JSON.
    pub tree: Rc<str>,
    pub layers: Layers,
    pub gate: Gate,
    pub state_known: bool,
    /// What keeps the gate shut.
    pub errors: Vec<String>,
    /// From the state folder: the versions of the steps that are done, and the jobs stopped for ever.
    pub done: Value,
    pub holds: Vec<String>,
    /// The choice that the cgroups were set up for.
    cgroup: Option<CgroupChoice>,
}

impl Current {
    pub fn state_dir(&self) -> String {
        paths::state_dir(&self.plan.supervisor)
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
        }
    }

    pub fn setup(&self) -> Setup {
        let wanted = |spec: &Rc<Job>| Wanted {
            spec: spec.clone(),
            revision: self.revision(spec, &self.layers),
            recorded: self.done[&spec.name].as_u64().and_then(|version| version.try_into().ok()),
            held: self.holds.contains(&spec.name),
        };
        Setup {
            jobs: self.plan.jobs.iter().map(wanted).collect(),
            gate: self.gate,
            state_known: self.state_known,
            shutdown_timeout: self.plan.supervisor.shutdown_timeout,
        }
    }
}

impl Runtime {
    /// Puts `current` into effect. It is stored first, so that a successor finishes the job.
    pub(super) fn apply(&mut self) -> Vec<(String, Change)> {
        self.current.layers.note_secrets(&self.current.plan.schema);
        self.store_plan();
        self.apply_supervisor_table();
        let changes = self.policy.configure(self.current.setup(), self.now);
        if self.current.gate == Gate::Open {
            let jobs = &self.current.plan.jobs;
            self.listeners.retain(&|path| {
                jobs.iter().any(|job| job.listen.iter().any(|listen| listen.path == path))
            });
        }
        self.recover_all_listeners();
        self.act();
        changes
    }

    pub(super) fn apply_supervisor_table(&mut self) {
        let choice = self.current.plan.supervisor.cgroup.clone();
        let before = self.current.cgroup.replace(choice.clone());
        if before.as_ref() != Some(&choice) || self.cgroups.is_none() {
            self.warnings.clear(Topic::Cgroups);
            let mut warnings = Vec::new();
            self.cgroups = cgroup::Tree::enter(&choice, &mut warnings).unwrap_or_else(|cause| {
                warnings.push(format!("jobs run without cgroups: {cause}"));
                None
            });
            warnings.iter().for_each(|text| self.warn(Topic::Cgroups, text));
        }
        self.feed_watchdog();
    }

    /// Also opens the device that the plan names, and lets go of one that it does not.
    pub(super) fn feed_watchdog(&mut self) {
        let wanted = self.current.plan.supervisor.watchdog.clone();
        let is_other = |watchdog: &mut Watchdog| {
            watchdog.path = watchdog.path.take().or(wanted.clone());
            wanted.is_none() || watchdog.path != wanted
        };
        if let Some(other) = self.watchdog.take_if(is_other) {
            other.disarm();
        }
        let Some(path) = wanted else { return self.problems.clear(Topic::Watchdog) };
        let fed = self
            .watchdog
            .take()
            .map_or_else(|| Watchdog::open(&path), Ok)
            .and_then(|watchdog| self.watchdog.insert(watchdog).feed());
        self.report(Topic::Watchdog, fed);
        self.wake_in(
            Timer::Watchdog,
            self.watchdog.as_ref().map_or(super::RETRY, |watchdog| watchdog.period),
        );
    }
}
