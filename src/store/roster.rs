//! What is kept of the containers across a reboot.

use super::versioned;
use crate::base::error::Result;
use crate::policy::{Recalled, Roster};
use crate::protocol::to_json;
use crate::sys::{clock, files};

const VERSION: u64 = 1;

fn path(state_dir: &str) -> String {
    format!("{state_dir}/containers.json")
}

/// A damaged one reads as empty, which makes stoker do less and never more.
pub fn read(state_dir: &str) -> Result<Recalled> {
    let bytes = versioned::read_bytes(&path(state_dir))?.unwrap_or_default();
    let is_of_this_boot =
        versioned::envelope(&bytes).is_some_and(|(_, all)| all["boot_id"] == clock::boot_id());
    Ok(Recalled { roster: versioned::decode(&bytes).unwrap_or_default(), is_of_this_boot })
}

pub fn write(state_dir: &str, roster: &Roster) -> Result<()> {
    let mut all = to_json(roster);
    all["boot_id"] = clock::boot_id().into();
    files::replace_durably(&path(state_dir), versioned::encode(VERSION, &all).as_bytes())
}
