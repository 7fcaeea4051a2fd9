//! Turns units into stoker's configuration. It reads files, and runs nothing.

mod advice;
mod bus;
mod conditions;
mod confine;
mod enabled;
mod ending;
mod exec;
mod filters;
mod find;
mod folders;
mod gather;
mod hazards;
mod index;
pub mod install;
mod job;
mod links;
mod loaded;
mod note;
mod order;
mod process;
mod resources;
mod service;
mod sockets;
mod step;
mod timers;
mod tmpfiles;
mod translate;
mod triggers;

pub use note::Note;

use crate::base::text::MAX_FILE_SIZE;
use crate::config;
use find::Finder;
use gather::Gathered;
use loaded::Unit;
use std::path::Path;

#[derive(Default)]
pub struct Import {
    /// Empty if any unit is refused.
    pub toml: String,
    pub notes: Vec<Note>,
    pub refusals: Vec<Note>,
}

/// A service with the units that start it.
struct Imported {
    finder: Finder,
    service: Unit,
    /// Its sockets, timers and paths.
    triggers: Vec<Unit>,
    /// It starts without waiting for one of them.
    at_boot: bool,
    /// The image's links start it, whatever its `[Install]` section says.
    is_enabled: bool,
    /// The names on D-Bus by which a call starts it.
    bus_names: Vec<String>,
}

impl Imported {
    fn units(&self) -> impl Iterator<Item = &Unit> {
        std::iter::once(&self.service).chain(&self.triggers)
    }

    fn triggers(&self, kind: &str) -> Vec<&Unit> {
        self.triggers.iter().filter(|unit| unit.name().kind == kind).collect()
    }
}

/// What is imported beside the units that are named.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Named,
    /// All that the image starts.
    Enabled,
    /// Nothing now, but other units may be later, each into a file of its own.
    OneOfMany,
}

/// `arguments` are names or paths of units, and `root` is an image's tree.
pub fn import(arguments: &[String], root: Option<&Path>, extent: Extent) -> Import {
    let enabled = extent == Extent::Enabled;
    let mut result = Import::default();
    let mut gathered = Gathered::default();
    if enabled {
        enabled::gather(&mut gathered, root, &mut result);
    }
    gathered.add_arguments(arguments, root, &mut result.refusals);
    let (mut imported, mut jobs) = (Vec::new(), Vec::new());
    for this in gathered.finish() {
        match translate::job_of(&this) {
            Ok(job) => {
                jobs.push(job);
                imported.push(this);
            }
            Err(refusal) if this.is_enabled => result.notes.push(enabled::left_out(refusal)),
            Err(refusal) => result.refusals.push(refusal),
        }
    }
    if !result.refusals.is_empty() {
        return result;
    }
    bus::translate(&imported, &mut jobs, enabled);
    triggers::on_failure(&imported, &mut jobs, extent == Extent::OneOfMany);
    links::translate(&imported, &mut jobs, enabled);
    tmpfiles::translate(&imported, &mut jobs, enabled, &mut result.notes);
    let mut toml = String::new();
    for (this, job) in imported.iter().zip(&mut jobs) {
        for unit in this.units() {
            job.take_advice(unit);
            hazards::flag_words(unit);
            unit.report(&mut result.notes);
        }
        job.write(&mut toml);
    }
    // What systemd allows and stoker does not, such as a socket path that is too long.
    let errors = if toml.len() as u64 > MAX_FILE_SIZE {
        vec!["the translation is too large for a configuration file: the limit is 1 MiB".into()]
    } else {
        config::load_text("the translation", toml.clone()).errors
    };
    for error in errors {
        let subject = arguments.first().map_or("--enabled", String::as_str);
        result.refusals.push(Note::at(subject, 0, &error));
    }
    if result.refusals.is_empty() {
        result.toml = toml;
    }
    result
}
