//! A helper's look at the device: user data, stored settings, holds and the step journal.

use crate::config::{render, user_files};
use crate::plan::settings::{Layers, Values};
use crate::plan::{Plan, Run};
use crate::store::journal::Journal;
use crate::store::{device, paths};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub struct Scope {
    pub user_data: bool,
    /// What the supervisor itself writes, and so only has to read once.
    pub stored: bool,
    /// Put the values into their JSON files, if all is valid.
    pub render: bool,
    /// Services may be running on those files.
    pub live: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub layers: Layers,
    pub holds: Vec<String>,
    /// The recorded version of each `once` step.
    pub done: Values,
    /// These shut the gate.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// What could not be read or written, and what was set aside.
    pub problems: Vec<String>,
    pub damage: Vec<String>,
    /// The settings or the holds could not be read.
    pub unread: bool,
}

pub fn take(plan: &Plan, layers: &Layers, scope: Scope) -> Survey {
    let mut survey = Survey { layers: layers.clone(), ..Survey::default() };
    let state_dir = paths::state_dir(&plan.supervisor);
    if scope.user_data {
        survey.layers.user = user_files::check(plan, &mut survey.errors, &mut survey.warnings);
    }
    if scope.stored {
        match device::read_settings(&state_dir) {
            Ok(found) => survey.layers.stored = found.or_blank(&mut survey.damage),
            Err(cause) => survey.problems.push(cause.into()),
        }
        match device::read_holds(&state_dir) {
            Ok(found) => survey.holds = found.or_blank(&mut survey.damage).jobs,
            Err(cause) => survey.problems.push(cause.into()),
        }
        survey.unread = !survey.problems.is_empty();
    }
    for job in &plan.jobs {
        let Some(step) = job.step.as_ref().filter(|step| step.run == Run::Once) else { continue };
        // The runner reads the journal again, and reports what cannot be read.
        if let Ok(Some(done)) = Journal::of(&state_dir, &job.name, step)
            .read(&mut survey.damage)
            .map(|entry| entry.done)
        {
            survey.done.insert(job.name.clone(), done.into());
        }
    }
    for key in &plan.schema.keys {
        if let Some(Err(cause)) =
            survey.layers.stored.values.get(&key.name).map(|value| key.kind.check(value))
        {
            survey.warnings.push(format!("the stored value of {} is ignored: {cause}", key.name));
        }
    }
    if scope.render && survey.errors.is_empty() {
        survey.layers.pin(&plan.schema);
        survey.problems.extend(
            render::write_all(&plan.schema, &survey.layers, scope.live).err().map(String::from),
        );
    }
    survey
}
