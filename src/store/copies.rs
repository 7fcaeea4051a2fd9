//! Copies of the files that people edit, from the last good start. One stands in for a file that a
//! power cut has emptied or zeroed, never for one that was edited wrongly.

use super::paths::{self, RuntimeDir};
use super::versioned;
use crate::base::error::Result;
use crate::config::{self, Loss, Reader, Source, user_files};
use crate::plan::Supervisor;
use crate::plan::settings::Values;
use crate::sys::{clock, files};
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::os::unix::fs::MetadataExt;

const VERSION: u64 = 1;
/// In the state folder: `files`, the text of each path.
const COPIES: &str = "copies.json";
/// In the runtime folder: `paths`, those that have been whole under `boot_id`.
const WHOLE: &str = "whole.json";

pub struct Copies<'a> {
    dir: &'a RuntimeDir,
    told_by: ToldBy<'a>,
    missed: Cell<bool>,
}

/// What says where the state folder is.
#[derive(Clone, Copy)]
enum ToldBy<'a> {
    Plan(&'a Supervisor),
    Files(&'a Source),
}

impl<'a> Copies<'a> {
    /// Nothing is read until a file turns out to be lost.
    pub fn of(supervisor: &'a Supervisor, dir: &'a RuntimeDir) -> Self {
        Self { dir, told_by: ToldBy::Plan(supervisor), missed: Cell::new(false) }
    }

    /// For reading the configuration itself.
    pub fn for_loading(source: &'a Source, dir: &'a RuntimeDir) -> Self {
        Self { dir, told_by: ToldBy::Files(source), missed: Cell::new(false) }
    }

    /// A file was lost, and the copies were not there. Their disk may be mounted later.
    pub fn were_missed(&self) -> bool {
        self.missed.get()
    }

    fn state_dir(&self) -> String {
        match self.told_by {
            ToldBy::Plan(supervisor) => paths::state_dir(supervisor),
            ToldBy::Files(source) => match read(&signpost(source))["state_dir"].as_str() {
                Some(folder) => folder.into(),
                None => paths::state_dir(&config::load(source).plan.supervisor),
            },
        }
    }
}

impl Reader for Copies<'_> {
    fn copy_of(&self, path: &str, loss: Loss) -> Option<String> {
        // No power cut has come since it was whole, so somebody has emptied it.
        let whole = read(&self.dir.file(WHOLE));
        let was_whole = whole["boot_id"] == clock::boot_id() && whole["paths"][path] == true;
        if loss == Loss::Empty && was_whole {
            return None;
        }
        let copies = read(&format!("{}/{COPIES}", self.state_dir()));
        if let ToldBy::Files(source) = self.told_by {
            self.missed.set(copies.is_null() && files::exists(&signpost(source)));
        }
        copies["files"][path].as_str().map(String::from)
    }
}

/// A hidden file beside the configuration. It names the state folder, in case the lost file did.
fn signpost(source: &Source) -> String {
    match std::fs::metadata(&source.path).is_ok_and(|entry| entry.is_dir()) {
        true => format!("{}/.state-dir", source.path),
        false => {
            let name = source.path.rsplit('/').next().unwrap_or_default();
            format!("{}/.{name}.state-dir", files::parent(&source.path))
        }
    }
}

/// Null if it cannot be had. The next good start writes a damaged one again.
fn read(path: &str) -> Value {
    let bytes = versioned::read_bytes(path).ok().flatten().unwrap_or_default();
    versioned::envelope(&bytes).map_or(Value::Null, |(_, object)| object)
}

fn encode(fields: &mut [(&str, Value)]) -> String {
    versioned::encode(VERSION, &crate::protocol::object(fields))
}

fn write_if_changed(path: &str, text: &str) -> Result<()> {
    match versioned::read_bytes(path)? {
        Some(present) if present == text.as_bytes() => Ok(()),
        _ => files::replace_durably(path, text.as_bytes()),
    }
}

/// Keeps each text that it reads, so that what is stored is what was checked.
struct Collector<'a> {
    copies: Copies<'a>,
    texts: RefCell<Values>,
    /// Whether each path was read from its own file.
    whole: RefCell<Values>,
}

impl Reader for Collector<'_> {
    fn copy_of(&self, path: &str, loss: Loss) -> Option<String> {
        let copy = self.copies.copy_of(path, loss)?;
        self.whole.borrow_mut().insert(path.into(), false.into());
        Some(copy)
    }

    fn note(&self, path: &str, text: &str) {
        self.whole.borrow_mut().entry(path).or_insert(true.into());
        self.texts.borrow_mut().insert(path.into(), text.into());
    }
}

/// For when the system is ok with the configuration `tree` and the `user` data. If the files say
/// something else by now, they are unproven, and the earlier copies stay.
pub fn keep(source: &Source, dir: &RuntimeDir, tree: &str, user: &Values) -> Result<()> {
    let copies = Copies::for_loading(source, dir);
    let collector = Collector { copies, texts: RefCell::default(), whole: RefCell::default() };
    let reader: &dyn Reader = &collector;
    let config::Loaded { tree: found, plan, mut errors, mut warnings } =
        config::load_with(source, reader);
    let found_user = user_files::check(&plan, reader, &mut errors, &mut warnings);
    if !errors.is_empty() || found.to_string().as_str() != tree || found_user != *user {
        return Ok(());
    }
    let state_dir = paths::state_dir(&plan.supervisor);
    let store = format!("{state_dir}/{COPIES}");
    for entry in plan.jobs.iter().flat_map(|job| &job.context.env_files) {
        let path = entry.trim_start_matches('-');
        if reader.variables(entry, &mut warnings).is_err() {
            let earlier = read(&store)["files"][path].clone();
            collector.texts.borrow_mut().insert(path.into(), earlier);
        }
    }
    let whole =
        &mut [("boot_id", clock::boot_id().into()), ("paths", collector.whole.take().into())];
    // Without it, a file that is emptied gets its copy and a warning.
    let _ = files::replace(&dir.file(WHOLE), encode(whole).as_bytes(), 0o600);
    // What is made anew at each boot cannot be lost, and would cost a write each time.
    let device = |path: &str| std::fs::metadata(path).map(|entry| entry.dev()).ok();
    let in_ram = device(&dir.0)
        .filter(|ram| device(&state_dir).or(device(files::parent(&state_dir))) != Some(*ram));
    let mut texts = collector.texts.take();
    texts.retain(|path, text| {
        text.as_str().is_some_and(|text| !text.is_empty())
            && (in_ram.is_none() || device(path) != in_ram)
    });
    if texts.is_empty() && !files::exists(&store) {
        return Ok(());
    }
    let text = encode(&mut [("files", texts.into())]);
    if text.len() as u64 > versioned::MAX_SIZE {
        return Err("the configuration is too large to keep a copy of: the limit is 16 MiB".into());
    }
    write_if_changed(&store, &text)?;
    match plan.supervisor.state_dir {
        // Where it cannot be written, no power cut harms the configuration either.
        Some(folder) => {
            drop(write_if_changed(&signpost(source), &encode(&mut [("state_dir", folder.into())])))
        }
        None => files::remove(&signpost(source)),
    }
    Ok(())
}
