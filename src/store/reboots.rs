//! The count of automatic reboots in a row.

use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::sys::files;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reboots {
    /// For `reboot_after`.
    pub count: u32,
    /// After a reject. A bad image must not use up the reboot that ends it.
    pub rejects: u32,
}

impl Reboots {
    fn of_kind(&mut self, rejected: bool) -> &mut u32 {
        if rejected { &mut self.rejects } else { &mut self.count }
    }

    /// Counts one more, and returns true if `max` allows that.
    pub fn add(&mut self, rejected: bool, max: u32) -> bool {
        let count = self.of_kind(rejected);
        let is_allowed = *count < max;
        *count += u32::from(is_allowed);
        is_allowed
    }

    /// Returns true if the count has changed.
    pub fn lower(&mut self, rejected: bool, by: u32) -> bool {
        let count = self.of_kind(rejected);
        std::mem::replace(count, count.saturating_sub(by)) > 0
    }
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
    let allowed = reboots.add(rejected, max);
    if allowed || is_lost {
        files::replace_durably(&path(state_dir), versioned::encode(VERSION, &reboots).as_bytes())?;
    }
    Ok(allowed)
}

/// Lowers one of the counts, and writes only if that changes it. A damaged file is left for `count`
/// to find.
pub fn lower(state_dir: &str, rejected: bool, by: u32) -> Result<()> {
    let stored = versioned::read_bytes(&path(state_dir))?;
    let decoded = stored.and_then(|bytes| versioned::decode(&bytes));
    let mut reboots: Reboots = decoded.unwrap_or_default();
    if !reboots.lower(rejected, by) {
        return Ok(());
    }
    files::replace_durably(&path(state_dir), versioned::encode(VERSION, &reboots).as_bytes())
}

/// If a power cut brings the file back, the count is only cleared again.
pub fn clear(state_dir: &str) {
    files::remove(&path(state_dir));
}
