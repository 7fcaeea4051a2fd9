//! The count of automatic reboots in a row.

use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::sys::files;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reboots {
    /// For `reboot_after`.
    pub count: u32,
    /// After a reject. A bad image must not use up the reboot that ends it.
    pub rejects: u32,
}

fn path(state_dir: &str) -> String {
    format!("{state_dir}/reboots.json")
}

/// Whether there may be anything to clear.
pub fn are_counted(state_dir: &str) -> bool {
    files::exists(&path(state_dir))
}

/// Counts one more, and says whether `max` allowed it. A count that was lost may have been spent.
pub fn count(state_dir: &str, rejected: bool, max: u32) -> Result<bool> {
    let found = versioned::read(&path(state_dir))?;
    let is_lost = matches!(found, Found::Damaged(_));
    let mut reboots: Reboots = found.or_blank(&mut Vec::new());
    if is_lost {
        reboots.count = max;
    }
    let count = if rejected { &mut reboots.rejects } else { &mut reboots.count };
    // Even where no other reboot is allowed, a rejected image has to be left.
    let allowed = *count < max.max(rejected.into());
    *count += u32::from(allowed);
    if allowed || is_lost {
        files::replace_durably(&path(state_dir), versioned::encode(VERSION, &reboots).as_bytes())?;
    }
    Ok(allowed)
}

/// Writes only if some are counted. A damaged file is left for `count` to find.
pub fn clear_rejects(state_dir: &str) -> Result<()> {
    let stored = versioned::read_bytes(&path(state_dir))?;
    match stored.and_then(|bytes| versioned::decode::<Reboots>(&bytes)) {
        Some(reboots) if reboots.rejects > 0 => {
            let text = versioned::encode(VERSION, &Reboots { rejects: 0, ..reboots });
            files::replace_durably(&path(state_dir), text.as_bytes())
        }
        Some(_) | None => Ok(()),
    }
}

/// If a power cut brings the file back, the count is only cleared again.
pub fn clear(state_dir: &str) {
    files::remove(&path(state_dir));
}
