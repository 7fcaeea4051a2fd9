//! Files that several users may read, and nobody else.

use nix::errno::Errno;
use nix::unistd::{Uid, fchown};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// The tags of an access control list, in the order that its entries must have.
const OWNER: u32 = 0x01;
const USER: u32 = 0x02;
const GROUP: u32 = 0x04;
const MASK: u32 = 0x10;
const OTHERS: u32 = 0x20;
const READ: u32 = 4 << 16;
const WRITE: u32 = 2 << 16;

/// The first of `users`, which are in rising order, becomes the file's owner. Any more need a file
/// system with POSIX ACLs.
pub fn give(file: &File, users: &[Uid]) -> io::Result<()> {
    let Some((owner, readers)) = users.split_first() else { return Ok(()) };
    fchown(file, Some(*owner), None)?;
    // A version, then each entry's tag and rights, and its user.
    let mut list = vec![2, OWNER | READ | WRITE, !0];
    for reader in readers {
        list.extend([USER | READ, reader.as_raw()]);
    }
    list.extend([GROUP, !0]);
    if !readers.is_empty() {
        list.extend([MASK | READ, !0]);
    }
    list.extend([OTHERS, !0]);
    let bytes: Vec<u8> = list.iter().flat_map(|word| word.to_le_bytes()).collect();
    match set_attribute(file, c"system.posix_acl_access", &bytes) {
        // Then there is no earlier list to take away either.
        Err(Errno::EOPNOTSUPP) if readers.is_empty() => Ok(()),
        Err(Errno::EOPNOTSUPP) => Err(io::Error::other("its file system has no POSIX ACLs")),
        other => Ok(other?),
    }
}

pub fn set_attribute(file: &File, name: &std::ffi::CStr, value: &[u8]) -> nix::Result<()> {
    let (data, size) = (value.as_ptr().cast(), value.len());
    // SAFETY: the name ends in a NUL, and the size is that of the value.
    Errno::result(unsafe { libc::fsetxattr(file.as_raw_fd(), name.as_ptr(), data, size, 0) })
        .map(drop)
}
