//! A helper's look at the device: user data, stored settings, holds and the step journal.

use crate::config::{render, user_files};
use crate::plan::settings::Layers;
use crate::plan::{Plan, Run};
use crate::policy::{Scope, Survey};
use crate::store::copies::Copies;
use crate::store::journal::Journal;
use crate::store::paths::RuntimeDir;
use crate::store::{boots, device, images, losses, paths, reboots};
use crate::sys::power;

pub fn survey(plan: &Plan, dir: &RuntimeDir, layers: &Layers, scope: Scope) -> Survey {
    let mut survey = Survey { layers: layers.clone(), ..Survey::default() };
    let state_dir = paths::state_dir(&plan.supervisor);
    let copies = Copies::of(&plan.supervisor, dir);
    // A file that could not be read may be the one that names the state folder.
    if scope.render || plan.supervisor.state_dir.is_some() {
        // A folder that cannot be written is reported when there is something to store.
        let _ = boots::begin(&state_dir, dir);
    }
    if scope.user_data {
        survey.layers.user =
            user_files::check(plan, &copies, &mut survey.errors, &mut survey.warnings);
    }
    if scope.stored {
        match device::read_settings(&state_dir) {
            Ok(found) => survey.layers.stored = found.or_blank(&mut survey.damage),
            Err(cause) => survey.problems.push(cause.into()),
        }
        device::forget_old_secrets(&state_dir, &plan.schema, &survey.layers.stored, false);
        match device::read_holds(&state_dir) {
            Ok(found) => survey.marks.holds = found.or_blank(&mut survey.damage).jobs,
            Err(cause) => survey.problems.push(cause.into()),
        }
        match device::read_switches(&state_dir) {
            Ok(found) => survey.marks.switches = found.or_blank(&mut survey.damage).jobs,
            Err(cause) => survey.problems.push(cause.into()),
        }
        survey.found.rebooted = reboots::are_counted(&state_dir);
        survey.found.images = images::read(&state_dir, &mut survey.damage);
        survey.found.root = power::booted_root();
        survey.found.losses = losses::read(&state_dir);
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
            render::write_all(plan, &survey.layers, &copies, scope.live).err().map(String::from),
        );
    }
    survey
}
