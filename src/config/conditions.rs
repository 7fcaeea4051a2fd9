//! Whether an entry of `wait_for` holds on this machine now.

use crate::plan::Condition;
use crate::sys::{files, mounts};

pub fn is_met(condition: &Condition) -> bool {
    let path = &condition.path;
    if condition.mount { mounts::is_mount_point(path) } else { files::exists(path) }
}
