//! Room on the engine's disk, and the reserve that is released when there is none.

use super::layout::DataRoot;
use crate::base::error::{Explain, Result};
use crate::sys::files;
use nix::errno::Errno;
use nix::sys::statvfs::{FsFlags, statvfs};
use std::io::Write;

const SIZE: u64 = 16 << 20;
const INODES: u64 = 100;
/// With less than this, an engine may not be able to start.
pub const NEEDED: u64 = 1 << 20;

/// The bytes that any user may still write. None are, on a read-only disk or with few inodes left.
#[allow(clippy::unnecessary_cast, reason = "the size of a block has 32 bits on some targets")]
pub fn free_bytes(folder: &str) -> u64 {
    let Ok(disk) = statvfs(folder) else { return 0 };
    let has_inodes = disk.files() == 0 || disk.files_available() > 2 * INODES;
    let is_usable = has_inodes && !disk.flags().contains(FsFlags::ST_RDONLY);
    if is_usable { disk.blocks_available().saturating_mul(disk.fragment_size() as u64) } else { 0 }
}

fn write_zeros(path: &str, size: u64) -> std::io::Result<()> {
    let mut file = files::open(path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)?;
    (0..size >> 12).try_for_each(|_| file.write_all(&[0; 1 << 12]))
}

/// On a disk that is nearly full only a write tells, since root may use blocks that others may not.
pub fn try_room(root: &DataRoot, size: u64) -> Result<()> {
    if free_bytes(&root.folder) >= 4 * size {
        return Ok(());
    }
    let probe = root.path("stoker.probe");
    let written = write_zeros(&probe, size).cannot("write in", &root.folder);
    files::remove(&probe);
    written
}

/// Whether the disk has no room for `size` bytes, and there is a reserve to release.
pub fn is_needed(root: &DataRoot, size: u64) -> bool {
    files::exists(&root.own("reserve"))
        && try_room(root, size)
            .is_err_and(|it| matches!(it.errno, Some(Errno::ENOSPC | Errno::EDQUOT)))
}

pub fn release(root: &DataRoot) -> Result<()> {
    let folder = root.own("reserve");
    std::fs::remove_dir_all(&folder).cannot("remove", &folder)?;
    // The blocks are free only once the journal has the removal.
    files::flush_file_system(&root.folder)
}

/// Makes the reserve, unless it is there or would take more than a third of the room.
pub fn keep(root: &DataRoot) -> Result<()> {
    let file = |number: u64| root.own(&format!("reserve/{number}"));
    // The last file says that it is whole.
    if files::exists(&file(INODES)) || free_bytes(&root.folder) < 3 * SIZE {
        return Ok(());
    }
    files::make_folders(&root.own("reserve"), 0o755)?;
    let blocks =
        files::open(&file(0), libc::O_WRONLY | libc::O_CREAT).cannot("create", &file(0))?;
    let size = SIZE.try_into().unwrap_or_default();
    if nix::fcntl::fallocate(&blocks, nix::fcntl::FallocateFlags::empty(), 0, size).is_err() {
        write_zeros(&file(0), SIZE).cannot("write", &file(0))?;
    }
    (1..=INODES)
        .try_for_each(|number| write_zeros(&file(number), 0).cannot("create", &file(number)))
}
