//! What users have asked of this device for good: its settings, the jobs stopped for ever, and
//! those enabled, disabled or masked.

use super::generations;
use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::plan::settings::Stored;
use crate::protocol::Switch;
use serde::{Deserialize, Serialize};

const SETTINGS_VERSION: u64 = 1;
const HOLDS_VERSION: u64 = 1;
const SWITCHES_VERSION: u64 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds {
    pub jobs: Vec<String>,
}

pub fn read_settings(state_dir: &str) -> Result<Found<Stored>> {
    generations::read(state_dir, &format!("{state_dir}/settings.json"), "the settings")
}

pub fn write_settings(state_dir: &str, stored: &Stored) -> Result<()> {
    let text = versioned::encode(SETTINGS_VERSION, stored);
    generations::write(&format!("{state_dir}/settings.json"), &text)
}

/// Refuses to let a file be replaced that holds other than what is `known`, as one may that could
/// not be read before.
pub fn ensure_known<T: PartialEq>(found: Found<T>, known: &T) -> Result<()> {
    match found {
        Found::Sound(stored) | Found::Restored(stored, _) if stored != *known => {
            Err("the state folder holds values that could not be read before; run: stoker reload-config".into())
        }
        Found::Sound(_) | Found::Restored(..) | Found::Absent | Found::Damaged(_) => Ok(()),
    }
}

pub fn read_holds(state_dir: &str) -> Result<Found<Holds>> {
    generations::read(state_dir, &format!("{state_dir}/holds.json"), "the stops that were for ever")
}

pub fn write_holds(state_dir: &str, holds: &Holds) -> Result<()> {
    let text = versioned::encode(HOLDS_VERSION, holds);
    generations::write(&format!("{state_dir}/holds.json"), &text)
}

/// A file of its own, so that an older release that rewrites the holds leaves it alone.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Switches {
    pub jobs: Vec<(String, Switch)>,
}

pub fn read_switches(state_dir: &str) -> Result<Found<Switches>> {
    generations::read(
        state_dir,
        &format!("{state_dir}/switches.json"),
        "what was enabled, disabled or masked",
    )
}

pub fn write_switches(state_dir: &str, switches: &Switches) -> Result<()> {
    let text = versioned::encode(SWITCHES_VERSION, switches);
    generations::write(&format!("{state_dir}/switches.json"), &text)
}
