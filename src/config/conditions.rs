//! Whether an entry of `wait_for` holds on this machine now.

use crate::plan::{Awaited, Condition};
use crate::sys::{files, mounts, network};

pub fn is_met(condition: &Condition) -> bool {
    let subject = &condition.subject;
    match condition.kind {
        Awaited::Path => files::exists(subject),
        Awaited::Mount => mounts::is_mount_point(subject),
        Awaited::Interface => network::has_interface(subject),
        Awaited::Route => network::has_default_route(),
    }
}
