//! What a valid plan expects of this machine and does not find. These are warnings, because
//! `check` also runs on the host that builds an image.

use super::{Reader, builtin, user_files};
use crate::base::text::expand;
use crate::plan::{Control, DEFAULT_PATH_VARIABLE, Job, Plan, Probe};
use crate::sys::accounts;
use crate::sys::process::find_program;

/// With `is_image`, the reader's files are those of another machine.
pub fn warnings(plan: &Plan, reader: &dyn Reader, is_image: bool) -> Vec<String> {
    let host = Host { reader, is_image };
    let mut warnings = Vec::new();
    let read_group = plan.supervisor.read_group.as_ref().filter(|_| cfg!(feature = "inspect"));
    if let Some(group) = read_group.filter(|group| !host.has_group(group)) {
        warnings.push(format!("supervisor.read_group: there is no group \"{group}\""));
    }
    for job in &plan.jobs {
        let kind = if job.step.is_some() { "step" } else { "service" };
        for cause in host.missing(job) {
            let warning = format!("{kind}.{}: {cause}", job.name);
            if warnings.last() != Some(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

struct Host<'a> {
    reader: &'a dyn Reader,
    is_image: bool,
}

impl Host<'_> {
    fn missing(&self, job: &Job) -> Vec<String> {
        let context = &job.context;
        let mut causes = Vec::new();
        let place = if self.is_image { "in the image" } else { "on this machine" };
        let path = expand::lookup(&context.env, "PATH").unwrap_or(DEFAULT_PATH_VARIABLE);
        for program in commands(job).into_iter().filter_map(|command| command.first()) {
            if !builtin::is_builtin(program) && !self.has_program(program, path) {
                causes.push(format!("the program {program} is not {place}"));
            }
        }
        let mut owners = vec![(&context.user, &context.group)];
        owners.extend(job.listen.iter().map(|listen| (&listen.user, &listen.group)));
        owners.extend(context.directories.iter().map(|folder| (&folder.user, &folder.group)));
        for user in owners.iter().filter_map(|(user, _)| user.as_ref()) {
            if !self.lists("/etc/passwd", user).unwrap_or_else(|| accounts::user(user).is_ok()) {
                causes.push(format!("there is no user \"{user}\""));
            }
        }
        for group in owners.iter().filter_map(|(_, group)| group.as_ref()).chain(&context.groups) {
            if !self.has_group(group) {
                causes.push(format!("there is no group \"{group}\""));
            }
        }
        for entry in &context.env_files {
            user_files::warn_of_added_ending(
                entry.trim_start_matches('-'),
                self.reader,
                &mut causes,
            );
            let error = self.reader.variables(entry, &mut causes).err();
            causes.extend(error);
        }
        causes
    }

    fn has_group(&self, name: &str) -> bool {
        self.lists("/etc/group", name).unwrap_or_else(|| accounts::group(name).is_ok())
    }

    fn has_program(&self, program: &str, path: &str) -> bool {
        let runs = |file: &str| find_program(&self.reader.place(file), "").is_some();
        match program.contains('/') {
            true => runs(program),
            false => path.split(':').any(|folder| runs(&format!("{folder}/{program}"))),
        }
    }

    /// Whether an image's `database` has that name or it is a number. `None` on this machine.
    fn lists(&self, database: &str, name: &str) -> Option<bool> {
        self.is_image.then(|| {
            let text =
                self.reader.text(database, &mut Vec::new()).ok().flatten().unwrap_or_default();
            name.parse::<u32>().is_ok()
                || text.lines().any(|line| line.split(':').next() == Some(name))
        })
    }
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
