//! A controlling terminal.

use super::files;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{self, Pid};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsRawFd;

/// Hangs up on whoever has the terminal, and makes it that of a session led by this process.
pub fn take(path: &str) -> io::Result<File> {
    const TIOCVHANGUP: libc::c_ulong = 0x5437;
    // Not blocking, since a serial line would wait for a carrier.
    let open = || files::open(path, libc::O_RDWR | libc::O_NONBLOCK);
    let earlier = open()?;
    if !earlier.is_terminal() {
        return Err(io::Error::other("it is not a terminal"));
    }
    // SAFETY: the request takes no argument. It is refused to all but root, who then has to share.
    unsafe { libc::syscall(libc::SYS_ioctl, earlier.as_raw_fd(), TIOCVHANGUP, 0) };
    let terminal = open()?;
    if unistd::getsid(None)? != unistd::getpid() {
        // A step leads a process group, and no such process may begin a session.
        unistd::setpgid(Pid::from_raw(0), unistd::getpgid(Some(unistd::getppid()))?)?;
        unistd::setsid()?;
    }
    // SAFETY: the argument is a number; 1 takes the terminal from another session.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 1) })?;
    fcntl(&terminal, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(terminal)
}
