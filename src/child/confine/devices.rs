//! A /dev with no hardware in it.

use super::mounts::{Source, cover, restrict};
use crate::base::error::{Explain, Result};
use nix::mount::MsFlags;
use nix::sys::stat::{Mode, SFlag, mknod, umask};
use std::os::unix::fs::symlink;

/// Names, with their major and minor numbers.
pub const HARMLESS: [(&str, u32, u32); 7] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("random", 1, 8),
    ("urandom", 1, 9),
    ("tty", 5, 0),
    ("ptmx", 5, 2),
];
/// The real /dev, where no device can be opened. A syslog daemon binds /dev/log anew at each start,
/// so only a link to that stays good.
const REAL: &str = "/dev/.real";

pub fn make_private() -> Result<()> {
    let real = Source::open("/dev")?;
    let folders = ["/dev/pts", "/dev/shm", "/dev/mqueue", "/dev/hugepages"];
    let folders = folders.map(|path| (path, Source::open(path)));
    let log = std::fs::read_link("/dev/log").unwrap_or(".real/log".into());
    cover("/dev", MsFlags::MS_NOEXEC, "mode=755,size=64k")?;
    let mask = umask(Mode::empty());
    for (name, major, minor) in HARMLESS {
        let (path, mode) = (format!("/dev/{name}"), Mode::from_bits_truncate(0o666));
        mknod(path.as_str(), SFlag::S_IFCHR, mode, libc::makedev(major, minor))
            .cannot("create", &path)?;
    }
    umask(mask);
    for (path, source) in &folders {
        source.iter().try_for_each(|source| source.show_at(path, MsFlags::MS_REC))?;
    }
    real.show_at(REAL, MsFlags::empty())?;
    restrict(REAL, MsFlags::MS_RDONLY | MsFlags::MS_NODEV).cannot("restrict", REAL)?;
    for (name, number) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{number}"), format!("/dev/{name}")).cannot("link", name)?;
    }
    symlink(log, "/dev/log").cannot("link", "/dev/log")
}
