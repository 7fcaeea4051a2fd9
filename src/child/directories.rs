//! The folders that are made for a job before each start.

use crate::base::error::{Explain, Result};
use crate::plan::{Context, Directory};
use crate::sys::{accounts, files};
use nix::unistd::{Gid, Uid, fchown, geteuid};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

pub fn make(context: &Context) -> Result<()> {
    for directory in &context.directories {
        let user = directory.user.as_ref().or(context.user.as_ref());
        let own_group = context.group.as_ref().filter(|_| directory.user.is_none());
        let group = directory.group.as_ref().or(own_group);
        let account = user.map(|name| accounts::user(name)).transpose()?;
        let gid = group.map(|name| accounts::group(name)).transpose()?;
        let gid = gid.or(account.as_ref().map(accounts::Account::gid));
        make_one(directory, account.map(|account| account.uid), gid)
            .cannot("make the folder", &directory.path)?;
    }
    Ok(())
}

/// It goes from one open folder to the next, because the job may own some of them, and could
/// otherwise have root give it any folder by putting a link in the way.
fn make_one(directory: &Directory, uid: Option<Uid>, gid: Option<Gid>) -> io::Result<()> {
    let is_trusted = |owner| owner == 0 || owner == geteuid().as_raw();
    let mut folder = files::open("/", libc::O_RDONLY)?;
    let mut is_link = false;
    for name in directory.path.split('/').filter(|name| !name.is_empty()) {
        let is_new = nix::sys::stat::mkdirat(&folder, name, nix::sys::stat::Mode::S_IRWXU);
        let entry = open_in(&folder, name, libc::O_PATH | libc::O_NOFOLLOW)
            .map_err(|error| is_new.err().map_or(error, io::Error::from))?
            .metadata()?;
        is_link = entry.is_symlink();
        if is_link && !(is_trusted(entry.uid()) && is_trusted(folder.metadata()?.uid())) {
            return Err(io::Error::other(format!("{name} is a link that another user controls")));
        }
        folder =
            open_in(&folder, name, libc::O_DIRECTORY | if is_link { 0 } else { libc::O_NOFOLLOW })?;
        if is_new.is_ok() {
            folder.set_permissions(Permissions::from_mode(0o755))?;
        }
    }
    // What a link leads to, as /var/log does to /tmp on small images, is not the job's alone.
    if is_link {
        return Ok(());
    }
    // Only what differs is written: the folder may be on flash, or read-only.
    let present = folder.metadata()?;
    let uid = uid.filter(|uid| uid.as_raw() != present.uid());
    let gid = gid.filter(|gid| gid.as_raw() != present.gid());
    if uid.is_some() || gid.is_some() {
        fchown(&folder, uid, gid)?;
    }
    match directory.mode.filter(|mode| *mode != present.mode() & 0o7777) {
        Some(mode) => folder.set_permissions(Permissions::from_mode(mode)),
        None => Ok(()),
    }
}

fn open_in(folder: &File, name: &str, flags: libc::c_int) -> io::Result<File> {
    let flags = nix::fcntl::OFlag::from_bits_retain(flags | libc::O_CLOEXEC);
    Ok(nix::fcntl::openat(folder, name, flags, nix::sys::stat::Mode::empty())?.into())
}
