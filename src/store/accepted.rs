//! The accepted plan: what this boot runs, whatever the files say by now.
//!
//! Two lines of JSON in one file, so that they change together: the facts below, then the
//! merged configuration.

use super::paths::RuntimeDir;
use super::versioned::{self, Found};
use crate::base::decode::from_json;
use crate::base::error::Result;
use crate::config::{self, Source};
use crate::plan::Plan;
use crate::plan::settings::{Layers, Values};
use crate::policy::Marks;
use crate::protocol::Loss;
use crate::sys::files;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;
const FILE: &str = "plan.json";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub boot_id: String,
    pub source: Source,
    pub layers: Layers,
    /// The state folder and the user data had been read.
    pub state_known: bool,
    /// The holds and switches that it had then, and the versions of the steps that were done.
    #[serde(default)]
    pub marks: Marks,
    #[serde(default)]
    pub done: Values,
    #[serde(default)]
    pub losses: Vec<Loss>,
}

pub struct Accepted {
    pub facts: Facts,
    pub tree: String,
    pub plan: Plan,
}

/// `None` unless all of it is understood: running half a plan would stop the other half.
pub fn decode(bytes: &[u8]) -> Option<Accepted> {
    let (facts, tree) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    let (_, facts) =
        versioned::envelope(facts.as_bytes()).filter(|(version, _)| *version <= VERSION)?;
    let (plan, whole) = config::decode(&serde_json::from_slice(tree.as_bytes()).ok()?);
    whole.then_some(Accepted { facts: from_json(&facts)?, tree: tree.trim_end().into(), plan })
}

pub fn encode(facts: &Facts, tree: &str) -> String {
    versioned::encode(VERSION, facts) + tree + "\n"
}

pub fn path(runtime: &RuntimeDir) -> String {
    runtime.file(FILE)
}

pub fn read(runtime: &RuntimeDir, boot_id: &str) -> Found<Accepted> {
    match versioned::read_bytes(&path(runtime)).map(|bytes| bytes.map(|bytes| decode(&bytes))) {
        Ok(Some(Some(accepted))) if accepted.facts.boot_id == boot_id => Found::Sound(accepted),
        Ok(Some(Some(_)) | None) => Found::Absent,
        Ok(Some(None)) => Found::Damaged(versioned::set_aside(&path(runtime))),
        Err(cause) => Found::Damaged(cause.into()),
    }
}

pub fn write(runtime: &RuntimeDir, facts: &Facts, tree: &str) -> Result<()> {
    let (path, text) = (path(runtime), encode(facts, tree));
    // No plan is better than an outdated one, and in a full folder its place is needed.
    files::replace(&path, text.as_bytes(), 0o600).or_else(|_| {
        files::remove(&path);
        files::replace(&path, text.as_bytes(), 0o600)
    })
}
