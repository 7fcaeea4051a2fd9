//! The events that wait for a step, in its folder of the runtime folder.

use super::paths::RuntimeDir;
use super::versioned;
use crate::base::error::Result;
use crate::policy::Backlog;
use crate::sys::files;

const VERSION: u64 = 1;

fn path(dir: &RuntimeDir, step: &str) -> String {
    format!("{}/backlog.json", dir.job(step))
}

pub fn read(dir: &RuntimeDir, step: &str) -> Option<Backlog> {
    versioned::decode(&versioned::read_bytes(&path(dir, step)).ok()??)
}

/// If it fails, the old one goes: a successor would repeat runs by it.
pub fn write(dir: &RuntimeDir, step: &str, backlog: &Backlog) -> Result<()> {
    let path = path(dir, step);
    files::replace(&path, versioned::encode(VERSION, backlog).as_bytes(), 0o600)
        .inspect_err(|_| files::remove(&path))
}
