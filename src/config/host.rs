//! What a valid plan expects of this machine and does not find. These are warnings, because
//! `check` also runs on the host that builds an image.

use crate::base::text::{env_file, expand};
use crate::plan::{Control, DEFAULT_PATH_VARIABLE, Job, Plan, Probe};
use crate::sys::accounts;
use crate::sys::process::find_program;

pub fn warnings(plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for job in &plan.jobs {
        let kind = if job.step.is_some() { "step" } else { "service" };
        for cause in missing(job) {
            let warning = format!("{kind}.{}: {cause}", job.name);
            if warnings.last() != Some(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

fn missing(job: &Job) -> Vec<String> {
    let context = &job.context;
    let mut causes = Vec::new();
    let path = expand::lookup(&context.env, "PATH").unwrap_or(DEFAULT_PATH_VARIABLE);
    for program in commands(job).into_iter().filter_map(|command| command.first()) {
        if !super::builtin::is_builtin(program) && find_program(program, path).is_none() {
            causes.push(format!("the program {program} is not on this machine"));
        }
    }
    let users = job.listen.iter().filter_map(|listen| listen.user.as_ref()).chain(&context.user);
    causes.extend(users.filter_map(|user| accounts::user(user).err().map(String::from)));
    let groups = job.listen.iter().filter_map(|listen| listen.group.as_ref());
    let groups = groups.chain(&context.group).chain(&context.groups);
    causes.extend(groups.filter_map(|group| accounts::group(group).err().map(String::from)));
    causes.extend(context.env_files.iter().filter_map(|entry| env_file::read(entry).err()));
    causes
}

fn commands(job: &Job) -> Vec<&Vec<String>> {
    let mut commands = vec![&job.command];
    for hooks in [&job.pre_start, &job.post_start, &job.post_stop] {
        commands.extend(hooks.iter().filter(|hook| !hook.optional).map(|hook| &hook.command));
    }
    commands.extend(&job.on_shutdown);
    for control in [Some(&job.stop), job.reload.as_ref()] {
        if let Some(Control::Command(command)) = control {
            commands.push(command);
        }
    }
    for check in &job.health {
        if let Probe::Command(command) = &check.probe {
            commands.push(command);
        }
    }
    commands
}
