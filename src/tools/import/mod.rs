//! Turns units into stoker's configuration. It reads files, and runs nothing.

mod advice;
mod conditions;
mod exec;
mod find;
mod hazards;
mod index;
mod job;
mod links;
mod loaded;
mod note;
mod process;
mod service;
mod sockets;
mod step;

pub use note::Note;

use super::unit::values::among;
use crate::base::text::MAX_FILE_SIZE;
use crate::config;
use find::Finder;
use job::Job;
use loaded::Unit;
use std::path::Path;

/// Kinds of unit that are no job, and what to do with them.
const OTHER_KINDS: [(&str, &str); 4] = [
    (
        "mount automount swap",
        "stoker mounts nothing: move it to /etc/fstab, and `wait_for` the mount",
    ),
    (
        "timer path",
        "stoker has no timers or path watches: run `stoker start` from cron or inotifyd",
    ),
    ("conf", "this is a drop-in: import its unit, which brings it along"),
    ("target slice scope device", "only services and sockets can be imported: name its services"),
];

/// Directives with the value that asks for what stoker does anyway.
const IMPLIED: [(&str, &str); 9] = [
    ("DefaultDependencies", "no false off 0"),
    ("Delegate", "yes true on 1"),
    ("TasksMax", "infinity"),
    ("MemoryMax", "infinity"),
    ("MemoryHigh", "infinity"),
    ("StandardInput", "null"),
    ("StandardOutput", "journal"),
    ("StandardError", "journal inherit"),
    ("SendSIGKILL", "yes true on 1"),
];

#[derive(Default)]
pub struct Import {
    /// Empty if any unit is refused.
    pub toml: String,
    pub notes: Vec<Note>,
    pub refusals: Vec<Note>,
}

/// A service with its sockets.
struct Imported {
    finder: Finder,
    service: Unit,
    sockets: Vec<Unit>,
}

impl Imported {
    fn units(&self) -> impl Iterator<Item = &Unit> {
        std::iter::once(&self.service).chain(&self.sockets)
    }

    fn is_called(&self, name: &str) -> bool {
        self.units().any(|unit| unit.is_called(name))
    }
}

/// `arguments` are names or paths of units; `root` is an image's tree.
pub fn import(arguments: &[String], root: Option<&Path>) -> Import {
    let mut result = Import::default();
    let imported = gather(arguments, root, &mut result.refusals);
    let mut jobs = Vec::new();
    for this in &imported {
        match translate(this) {
            Ok(job) => jobs.push(job),
            Err(refusal) => result.refusals.push(refusal),
        }
    }
    if !result.refusals.is_empty() {
        return result;
    }
    links::translate(&imported, &mut jobs);
    let mut toml = String::new();
    for (this, job) in imported.iter().zip(&mut jobs) {
        for unit in this.units() {
            let confining = unit.advise();
            if !confining.is_empty() {
                job.comments.push(format!("NOT CONFINED as it was by: {}", confining.join(", ")));
            }
            hazards::flag_words(unit);
            unit.report(&mut result.notes);
        }
        if !toml.is_empty() {
            toml.push('\n');
        }
        job.write(&mut toml);
    }
    if toml.len() as u64 > MAX_FILE_SIZE {
        let cause = "the translation is too large for a configuration file: the limit is 1 MiB";
        result.refusals.push(Note::at(&arguments.join(" "), 0, cause));
        return result;
    }
    // What systemd allows and stoker does not, such as a socket path that is too long.
    for error in config::load_text("the translation", toml.clone()).errors {
        result.refusals.push(Note::at(&arguments.join(" "), 0, &error));
    }
    if result.refusals.is_empty() {
        result.toml = toml;
    }
    result
}

fn gather(arguments: &[String], root: Option<&Path>, refusals: &mut Vec<Note>) -> Vec<Imported> {
    let mut imported: Vec<Imported> = Vec::new();
    // A socket goes last, so that it can join a service from another folder.
    for sockets in [false, true] {
        for argument in arguments.iter().filter(|argument| argument.ends_with(".socket") == sockets)
        {
            let (finder, name) = Finder::new(argument, root);
            let added = if sockets {
                add_socket(&mut imported, finder, &name)
            } else {
                add_service(&mut imported, finder, &name)
            };
            refusals.extend(added.err());
        }
    }
    imported
}

fn add_service(imported: &mut Vec<Imported>, finder: Finder, name: &str) -> Result<(), Note> {
    let mut service = finder.load(name)?;
    let file = service.files[0].clone();
    if let Some((_, advice)) =
        OTHER_KINDS.iter().find(|(kinds, _)| among(service.name().kind, kinds))
    {
        return Err(Note::at(&file, 0, advice));
    }
    if service.name().instance == Some("") {
        let stem = service.name().stem;
        let Some((_, instance)) = service.text("DefaultInstance") else {
            let advice =
                format!("a template is no unit yet: name an instance, as in {stem}NAME.service");
            return Err(Note::at(&file, 0, &advice));
        };
        service = finder.load(&format!("{stem}{instance}.service"))?;
    }
    service.list("DefaultInstance");
    if !crate::base::names::is_job_name(service.name().stem) {
        let advice = "a job's name is a letter or digit, then letters, digits and _.@:-, \
                      at most 64 in all: rename the unit";
        return Err(Note::at(&file, 0, advice));
    }
    match imported.iter().find(|other| other.service.name == service.name) {
        Some(other) if other.service.files[0] == file => {}
        Some(_) => return Err(Note::at(&file, 0, "another unit of this name is being imported")),
        None => {
            imported.push(Imported { sockets: sockets::find(&finder, &service)?, service, finder })
        }
    }
    Ok(())
}

fn add_socket(imported: &mut Vec<Imported>, finder: Finder, name: &str) -> Result<(), Note> {
    if imported.iter().any(|other| other.is_called(name)) {
        return Ok(());
    }
    let socket = finder.load(name)?;
    let starts = sockets::service_of(&socket);
    let wants = |other: &&mut Imported| {
        other.is_called(&starts) || sockets::named_by(&other.service).contains(&socket.name)
    };
    if let Some(owner) = imported.iter_mut().find(wants) {
        owner.sockets.push(socket);
        return Ok(());
    }
    if !finder.has(&starts) {
        let advice = format!("its service, {starts}, was not found: name the service that uses it");
        return Err(Note::at(&socket.files[0], 0, &advice));
    }
    add_service(imported, finder, &starts)
}

fn translate(Imported { finder, service: unit, sockets }: &Imported) -> Result<Job, Note> {
    let mut job = Job::new(unit.name().stem);
    let kind = unit.choice("Type", "simple exec notify notify-reload oneshot forking dbus idle");
    job.is_step = kind.is_some_and(|kind| kind.value == "oneshot");
    describe(unit, &mut job);
    let start = exec::commands(unit, "ExecStart")?;
    match &start[..] {
        [] => {
            let cause = "no ExecStart= in a [Service] section: there is nothing to run";
            let skipped = unit.remarks.first().cloned();
            return Err(skipped.unwrap_or(Note::at(&unit.files[0], 0, cause)));
        }
        [_, second, ..] if !job.is_step => {
            let cause =
                "only Type=oneshot takes several commands: put an empty ExecStart= before this one";
            return Err(second.from.fault(cause));
        }
        _ => {}
    }
    let process = process::translate(unit, &finder.root, &mut job);
    let mut held = Vec::new();
    for socket in sockets {
        describe(socket, &mut job);
        if !job.is_step {
            held.extend(sockets::translate(socket, &mut job));
        }
    }
    sockets::note_missing(unit, sockets);
    hazards::flag(unit, &start, &process, &finder.root, &held);
    if unit.all("WantedBy RequiredBy").is_empty() {
        let off = if job.is_step { "`run = \"on-demand\"`" } else { "`autostart = false`" };
        let advice = format!(
            "the job starts at boot, though the unit has no WantedBy=: set {off} if it should not"
        );
        start[0].from.note(&advice);
    }
    if job.is_step {
        imply(unit, "RemainAfterExit", "yes true on 1 no false off 0", &mut job);
        step::translate(unit, start, &process, &mut job)?;
    } else {
        service::translate(unit, kind, &start[0], &process, &mut job)?;
    }
    service::ending(unit, &mut job)?;
    for (key, values) in IMPLIED {
        imply(unit, key, values, &mut job);
    }
    Ok(job)
}

/// The comments above a job.
fn describe(unit: &Unit, job: &mut Job) {
    for directive in unit.list("Description").pop().into_iter().chain(unit.list("Documentation")) {
        job.comments.push(unit.name().expand(&directive.value).0);
    }
    for file in &unit.files {
        job.comments.push(format!("From {file}"));
    }
    for (directive, alias) in unit.names("Alias") {
        directive.note_on(&alias, "is dropped: a job has one name; use it in your scripts");
    }
}

fn imply(unit: &Unit, key: &str, values: &str, job: &mut Job) {
    let last = unit.directives.iter().rfind(|directive| directive.key == key);
    if let Some(last) = last.filter(|last| among(&last.value, values)) {
        unit.all(key);
        job.implied.push(format!("{key}={}", last.value));
    }
}
