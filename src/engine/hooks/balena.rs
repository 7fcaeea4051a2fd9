//! `balena-migration`: tells of the progress of a migration from aufs, until the engine is ready or
//! has stopped. That work is hard links and removals, for which the kernel counts no I/O. They show
//! in the disk's usage.

use super::Call;
use super::command::detach;
use super::setup::Setup;
use crate::base::error::Result;
use crate::base::text::expand;
use crate::sys::{files, notify, process};
use std::time::Duration;

/// Holds the pid of the hook whose child is to go on reporting.
pub const MIGRATING: &str = "migrating";
const PAUSE: Duration = Duration::from_secs(3);

pub fn report_migration(call: &Call<'_>) -> Result<()> {
    let (root, notes) = (Setup::of(call)?.data_root(), call.notes());
    if expand::lookup(call.env, "BALENA_MIGRATE_OVERLAY").is_none()
        || !files::exists(&root.path("aufs"))
    {
        return Ok(());
    }
    let (mark, [socket, _]) =
        (process::own_pid().to_string(), call.dir.notify_names(&call.job.name));
    notes.set(MIGRATING, &mark);
    let report = || {
        while notes.get(MIGRATING).as_ref() == Some(&mark) {
            std::thread::sleep(PAUSE);
            if let Ok(disk) = nix::sys::statvfs::statvfs(root.folder.as_str())
                && notes.get(MIGRATING).is_some()
            {
                let (blocks, inodes) = (disk.blocks_free(), disk.files_free());
                let status = format!(
                    "STATUS=migrating from aufs; {blocks} blocks and {inodes} inodes are free"
                );
                let _ = notify::send(&socket, &status);
            }
        }
    };
    detach(&report).map(drop)
}
