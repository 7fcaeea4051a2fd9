//! What users have asked of this device for good: its settings, the jobs stopped for ever, and
//! those enabled, disabled or masked.

use super::generations;
use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::plan::settings::{Schema, Stored};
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

/// Removes the older spare of the settings if it has a secret that is no longer `stored`.
pub fn forget_old_secrets(state_dir: &str, schema: &Schema, stored: &Stored, may_wait: bool) {
    let path = format!("{state_dir}/settings.json");
    let Some(old) = generations::read_previous::<Stored>(&path) else { return };
    for key in schema.keys.iter().filter(|key| key.secret) {
        if old.all_of(key).any(|value| stored.all_of(key).all(|kept| kept != value)) {
            return generations::drop_previous(&path, may_wait);
        }
    }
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

/// Whether a file must be written to say `wanted`. The policy takes it to say `known`, but a write
/// that seemed to fail may have changed it. `unread` means that the policy could not read it.
pub fn is_outdated<T: PartialEq>(
    found: Result<Found<T>>,
    known: T,
    wanted: T,
    unread: bool,
) -> Result<bool> {
    match found {
        _ if known == wanted && unread => Ok(false),
        _ if unread => ensure_known(found?, &known).map(|()| true),
        Ok(Found::Sound(stored)) if stored != wanted => Ok(true),
        _ => Ok(known != wanted),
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
