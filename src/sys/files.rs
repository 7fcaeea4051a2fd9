//! Small files: reading the kernel's, and replacing ours so that a reader never sees half.

use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::read;
use nix::fcntl::{FcntlArg, fcntl};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

pub fn open(path: &str, flags: libc::c_int) -> io::Result<File> {
    let access = flags & libc::O_ACCMODE;
    let mut options = File::options();
    options.read(access != libc::O_WRONLY).write(access != libc::O_RDONLY);
    options.custom_flags(flags | libc::O_NOCTTY).mode(0o600).open(path)
}

/// Makes it, unless it is there.
pub fn open_fifo(path: &str, flags: libc::c_int) -> Result<File> {
    match nix::unistd::mkfifo(path, nix::sys::stat::Mode::from_bits_truncate(0o600)) {
        Ok(()) | Err(nix::Error::EEXIST) => {}
        failed => failed.cannot("create", path)?,
    }
    open(path, flags).cannot("open", path)
}

/// At most the first `limit` bytes.
pub fn read(path: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(512);
    read::append(&mut open(path, libc::O_RDONLY)?, limit, &mut bytes)?;
    Ok(bytes)
}

/// A file of the kernel's, without its last newline.
pub fn read_line(path: &str) -> Option<String> {
    Some(String::from_utf8_lossy(read(path, 1 << 22).ok()?.trim_ascii_end()).into_owned())
}

/// Writes to a file of the kernel's.
pub fn write_line(path: &str, value: &str) -> io::Result<()> {
    open(path, libc::O_WRONLY)?.write_all(value.as_bytes())
}

/// The names in a folder; none if it cannot be read.
pub fn list(path: &str) -> Vec<String> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub fn exists(path: &str) -> bool {
    fs::metadata(path).is_ok()
}

/// Whether a write to it may have to wait for a disk.
pub fn is_on_disk(file: &dyn AsFd) -> bool {
    nix::sys::stat::fstat(file.as_fd())
        .is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFREG)
        && !is_in_ram(file)
}

pub fn is_in_ram(file: &dyn AsFd) -> bool {
    use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};
    fstatfs(file.as_fd()).is_ok_and(|system| system.filesystem_type() == TMPFS_MAGIC)
}

/// How full the file system of `path` is, in percent of what is not reserved for root.
pub fn percent_full(path: &str) -> Option<u64> {
    let system = nix::sys::statvfs::statvfs(path).ok()?;
    let used = system.blocks().saturating_sub(system.blocks_free());
    (used * 100).checked_div(used + system.blocks_available())
}

pub fn remove(path: &str) {
    // What cannot be removed shows up as the error of whatever needs its place.
    let _ = fs::remove_file(path);
}

pub fn parent(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) => "/",
        Some((parent, _)) => parent,
        None => ".",
    }
}

pub fn make_folders(path: &str, mode: u32) -> Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path).cannot("create", path)
}

/// Atomic, but not flushed: for files that are made again at each boot.
pub fn replace(path: &str, bytes: &[u8], mode: u32) -> Result<()> {
    replace_prepared(path, bytes, mode, &|_| {})
}

/// `prepare` gets the new file before anybody else can.
pub fn replace_prepared(
    path: &str,
    bytes: &[u8],
    mode: u32,
    prepare: &dyn Fn(&File),
) -> Result<()> {
    make_folders(parent(path), 0o755)?;
    write_and_rename(path, bytes, mode, false, prepare).cannot("write", path)
}

/// Atomic, private, and on the disk when it returns.
pub fn replace_durably(path: &str, bytes: &[u8]) -> Result<()> {
    let mut changed = vec![parent(path)];
    while let Some(new) =
        changed.last().filter(|folder| !exists(folder) && parent(folder) != **folder)
    {
        changed.push(parent(new));
    }
    make_folders(parent(path), 0o755)?;
    write_and_rename(path, bytes, 0o600, true, &|_| {}).cannot("write", path)?;
    changed.into_iter().try_for_each(flush)
}

/// Waits until a file, or the names in a folder, are on the disk.
pub fn flush(path: &str) -> Result<()> {
    open(path, libc::O_RDONLY).and_then(|file| file.sync_all()).cannot("flush", path)
}

/// Waits until all that has been written to the file system of `path` is on the disk.
pub fn flush_file_system(path: &str) -> Result<()> {
    let file = open(path, libc::O_RDONLY).cannot("flush", path)?;
    nix::unistd::syncfs(&file).cannot("flush", path)
}

/// Waits for a lock that lasts while the file is open. A file system may have none to give.
pub fn lock(file: &File) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
}

fn write_and_rename(
    path: &str,
    bytes: &[u8],
    mode: u32,
    flush: bool,
    prepare: &dyn Fn(&File),
) -> io::Result<()> {
    // One fixed name, so that power cuts leave no litter. The lock keeps two writers apart.
    let draft = format!("{path}.new");
    let mut file = loop {
        let file = open(&draft, libc::O_WRONLY | libc::O_CREAT | libc::O_NOFOLLOW)?;
        lock(&file);
        match fs::metadata(&draft) {
            Ok(named) if named.ino() == file.metadata()?.ino() => break file,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Ok(_) | Err(_) => {}
        }
    };
    // FAT has no modes to set.
    let _ = file.set_permissions(Permissions::from_mode(mode));
    prepare(&file);
    let written = file.set_len(0).and_then(|()| file.write_all(bytes));
    let renamed = written
        .and_then(|()| if flush { file.sync_all() } else { Ok(()) })
        .and_then(|()| fs::rename(&draft, path));
    renamed.inspect_err(|_| remove(&draft))
}

/// Moves something out of the way without losing it, and returns its new name.
pub fn set_aside(path: &str, label: &str) -> Result<String> {
    let mut name = format!("{path}.{label}");
    let mut count = 0;
    while fs::symlink_metadata(&name).is_ok() {
        count += 1;
        name = format!("{path}.{label}.{count}");
    }
    fs::rename(path, &name).cannot("set aside", path)?;
    Ok(name)
}

/// Takes a lock that children do not inherit and `exec` keeps. `Ok(Some(pid))` names its holder.
pub fn try_lock(file: &File) -> nix::Result<Option<i32>> {
    // SAFETY: `flock` is plain data, for which all zeroes mean "the whole file".
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::c_short::try_from(libc::F_WRLCK).unwrap_or_default();
    match fcntl(file, FcntlArg::F_SETLK(&lock)) {
        Ok(_) => Ok(None),
        Err(nix::Error::EAGAIN | nix::Error::EACCES) => {
            fcntl(file, FcntlArg::F_GETLK(&mut lock)).map(|_| Some(lock.l_pid))
        }
        Err(error) => Err(error),
    }
}
