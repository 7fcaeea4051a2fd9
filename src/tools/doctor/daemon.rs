//! Each engine's flags and configuration file.

use super::Exam;
use crate::base::text::expand;
use crate::base::text::json::read_object;
use crate::engine::options::{ENGINES, Invocation};
use crate::plan::settings::{JsonFile, Values};
use crate::plan::{Job, Plan};
use crate::tools::drivers::DRIVERS;
use crate::tools::sysroot::Sysroot;

/// An engine as it would start now.
pub struct Daemon<'a> {
    pub name: &'a str,
    /// `None` for an engine that is on the board and not in the configuration.
    pub job: Option<&'a Job>,
    pub invocation: Invocation,
    /// Its daemon.json, as it will find it.
    pub json: Values,
    command: String,
    /// The configuration file that its user edits.
    file: String,
    /// Why that file cannot be read.
    error: Option<String>,
    /// The keys that `stoker set` can add to daemon.json, and the settings that do.
    settable: Vec<(&'a str, &'a str)>,
}

pub fn find<'a>(root: &Sysroot, plan: &'a Plan) -> Vec<Daemon<'a>> {
    let mut daemons = Vec::new();
    for job in plan.jobs.iter().filter(|job| job.step.is_none()) {
        let mut env = job.context.env.clone();
        for entry in &job.context.env_files {
            env.extend(root.env_file(entry));
        }
        let command = expand::command(&job.command, &env);
        if let Some(invocation) = Invocation::of(&command) {
            let mut daemon = Daemon::new(root, plan, &job.name, invocation);
            (daemon.job, daemon.command) = (Some(&**job), command.join(" "));
            daemons.push(daemon);
        }
    }
    if daemons.is_empty() {
        for engine in &ENGINES {
            let invocation = Invocation { engine, flags: Vec::new() };
            if root.locate(invocation.config_file()).exists() {
                daemons.push(Daemon::new(root, plan, engine.preset, invocation));
            }
        }
    }
    daemons
}

impl<'a> Daemon<'a> {
    fn new(root: &Sysroot, plan: &'a Plan, name: &'a str, invocation: Invocation) -> Self {
        let given = invocation.config_file();
        let rendered = plan.schema.files.iter().find(|file| file.path == given);
        let file = rendered.and_then(|file| file.base.as_deref()).unwrap_or(given).to_owned();
        let is_read = invocation.engine.is_moby && rendered.is_none_or(|file| file.base.is_some());
        let (json, error) = match is_read.then(|| read_object(&root.place(&file))) {
            Some(Ok(json)) => (json, None),
            Some(Err(error)) => (Values::new(), Some(error)),
            None => (Values::new(), None),
        };
        let (command, settable) = Default::default();
        let mut daemon = Self { name, job: None, invocation, json, command, file, error, settable };
        if let Some(rendered) = rendered {
            daemon.add_settings(root, plan, rendered);
        }
        daemon
    }

    /// Adds what stoker writes into the file. The last copy that it wrote has the values in force.
    fn add_settings(&mut self, root: &Sysroot, plan: &'a Plan, file: &JsonFile) {
        for (key, value) in &file.defaults {
            self.json.entry(key).or_insert_with(|| value.clone());
        }
        let written = read_object(&root.place(&file.path)).unwrap_or_default();
        for setting in &plan.schema.keys {
            let Some((_, key)) = setting.json.as_ref().filter(|(name, _)| *name == file.name)
            else {
                continue;
            };
            match written.get(key).or(setting.default.as_ref()) {
                Some(value) => drop(self.json.insert(key.clone(), value.clone())),
                None => self.settable.push((key, &setting.name)),
            }
        }
    }
}

pub fn check(exam: &mut Exam, daemons: &[Daemon]) {
    if daemons.iter().all(|daemon| daemon.job.is_none()) {
        exam.warning(
            "engine",
            "no service runs a container engine",
            "set `preset = \"docker\"`, or import its unit",
        );
    }
    if daemons.is_empty() {
        return;
    }
    for daemon in daemons {
        flags(exam, daemon);
    }
    exam.otherwise("flags", "flags and configuration files agree");
    for daemon in daemons {
        live_restore(exam, daemon);
    }
    exam.otherwise("live-restore", "containers outlive a restart of the engine");
    for daemon in daemons {
        drivers(exam, daemon);
    }
    exam.otherwise("drivers", "none needs systemd");
}

fn flags(exam: &mut Exam, daemon: &Daemon) {
    if let Some(error) = &daemon.error {
        exam.problem("flags", error, "mend the file: the engine will not start on it");
    }
    for flag in daemon.invocation.conflicts(&daemon.json) {
        let file = daemon.invocation.config_file();
        let message = format!(
            "{}: \"{}\" is given both as the flag {} and in {file}, so the engine exits",
            daemon.name, flag.key, flag.name
        );
        exam.problem(
            "flags",
            &message,
            &format!("remove the flag, or the key from {}", daemon.file),
        );
    }
    for (key, setting) in
        daemon.settable.iter().filter(|(key, _)| daemon.invocation.flag(key).is_some())
    {
        let message = format!(
            "{}: \"{key}\" is given as a flag, so setting {setting} would fail",
            daemon.name
        );
        exam.warning("flags", &message, "remove the flag, and use `stoker set`");
    }
    let hosts = daemon.json.get("hosts").map(crate::plan::settings::as_text).unwrap_or_default();
    if (daemon.command.contains("fd://") || hosts.contains("fd://"))
        && daemon.job.is_some_and(|job| job.listen.is_empty())
    {
        exam.problem(
            "flags",
            &format!("{}: fd:// is given, and the service has no socket", daemon.name),
            "add `listen`, or use unix://",
        );
    }
}

fn live_restore(exam: &mut Exam, daemon: &Daemon) {
    if daemon.error.is_none() && daemon.invocation.lacks_live_restore(&daemon.json) {
        let message = format!(
            "{}: live-restore is off, so a restart of the engine stops its containers",
            daemon.name
        );
        exam.problem(
            "live-restore",
            &message,
            &format!("set \"live-restore\": true in {}", daemon.file),
        );
    }
    if daemon.job.is_some_and(|job| job.kill_all) {
        let message =
            format!("{}: `kill = \"all\"` ends the containers' shims at each restart", daemon.name);
        exam.problem("live-restore", &message, "set `kill = \"main\"`");
    }
}

fn drivers(exam: &mut Exam, daemon: &Daemon) {
    let text = exam.root.read(&daemon.file).unwrap_or_default();
    let json = serde_json::Value::Object(daemon.json.clone()).to_string();
    for driver in &DRIVERS {
        let place = match driver.line_in(&text) {
            _ if driver.is_in(&daemon.command) => "its command, or a variable in it".into(),
            Some(line) => format!("{}:{line}", daemon.file),
            None if driver.is_in(&json) => daemon.invocation.config_file().into(),
            None => continue,
        };
        exam.problem(
            "drivers",
            &format!("{}: {} (it is in {place})", daemon.name, driver.problem),
            driver.fix,
        );
    }
    let chooses = [&daemon.command, &json].iter().any(|text| text.contains("native.cgroupdriver"));
    let misled =
        exam.root.locate("/run/systemd/system").is_dir() && exam.read("/proc/1/comm") != "systemd";
    if daemon.invocation.engine.is_moby && misled && !chooses {
        let message =
            "/run/systemd/system exists, so the engine will choose the systemd cgroup driver";
        exam.problem("drivers", message, "remove the folder, and what makes it");
    }
}
