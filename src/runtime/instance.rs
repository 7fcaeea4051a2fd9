//! Being the only supervisor of a runtime folder, and knowing which program one is.

use crate::base::error::{Explain, Result};
use crate::store::paths::RuntimeDir;
use crate::sys::{files, process, sockets};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

pub fn lock(dir: &RuntimeDir) -> Result<File> {
    if dir.file("control").len() > sockets::MAX_PATH {
        return Err(format!(
            "{}: the runtime folder's path is too long for a socket: the limit is 99 bytes",
            dir.0
        )
        .into());
    }
    files::make_folders(&dir.0, 0o755)?;
    // Whoever owns the folder could plant a plan in it.
    let owner = std::fs::metadata(&dir.0).cannot("examine", &dir.0)?.uid();
    if ![0, nix::unistd::geteuid().as_raw()].contains(&owner) {
        return Err(format!("{}: the runtime folder belongs to another user", dir.0).into());
    }
    let path = dir.file("lock");
    let file = files::open(&path, libc::O_RDWR | libc::O_CREAT).cannot("open", &path)?;
    // A supervisor that has just been killed takes a moment to let go.
    let mut pauses = (0..9).map(|doublings| Duration::from_millis(1 << doublings));
    while let Some(holder) = files::try_lock(&file).cannot("lock", &path)? {
        std::thread::sleep(pauses.next().ok_or_else(|| {
            format!("another stoker is already running in {}, with pid {holder}", dir.0)
        })?);
    }
    Ok(file)
}

/// The path that we were started by. It is not resolved: an upgrade may swap a link.
pub fn own_program() -> String {
    let name = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let found = process::find_program(&name, &std::env::var("PATH").unwrap_or_default());
    let path = found
        .and_then(|path| std::path::absolute(path).ok())
        .or_else(|| std::env::current_exe().ok());
    path.map_or(name, |path| path.to_string_lossy().into_owned())
}
