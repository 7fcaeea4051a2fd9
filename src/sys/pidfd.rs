//! Process descriptors. Each call fails with ENOSYS on old kernels, and each caller copes.

use super::{descriptors, process};
use crate::base::process::Process;
use nix::errno::Errno;
use nix::sys::signal::Signal;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

/// Linux 5.3. It becomes readable when the process has ended.
pub fn open(pid: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and returns a new descriptor.
    unsafe { owned(libc::syscall(libc::SYS_pidfd_open, pid, 0)) }
}

/// Linux 5.1.
pub fn signal(process: &OwnedFd, signal: Signal) -> nix::Result<()> {
    let no_info = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: the only pointer may be null.
    let result = unsafe {
        libc::syscall(libc::SYS_pidfd_send_signal, process.as_raw_fd(), signal as i32, no_info, 0)
    };
    Errno::result(result).map(drop)
}

/// Linux 5.6. A copy of one of the process's descriptors.
fn copy_descriptor(process: &OwnedFd, number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and returns a new descriptor.
    unsafe { owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0)) }
}

/// Hands `each` a copy of every socket that the process has, and returns the inodes of those that
/// could not be copied.
pub fn copy_sockets(owner: Process, each: &mut dyn FnMut(OwnedFd)) -> Vec<String> {
    let handle = open(owner.pid).ok().filter(|_| process::stat_of(owner).is_some());
    let mut missed = Vec::new();
    for number in descriptors::open_numbers(&owner.pid.to_string()) {
        let link =
            std::fs::read_link(format!("/proc/{}/fd/{number}", owner.pid)).unwrap_or_default();
        let Some(inode) = link.to_str().and_then(|link| link.strip_prefix("socket:[")) else {
            continue;
        };
        match handle.as_ref().and_then(|handle| copy_descriptor(handle, number).ok()) {
            Some(socket) => each(socket),
            None => missed.push(inode.trim_end_matches(']').into()),
        }
    }
    missed
}

/// # Safety
/// `result` is -1, or a descriptor that nothing else owns.
unsafe fn owned(result: libc::c_long) -> nix::Result<OwnedFd> {
    let number = RawFd::try_from(Errno::result(result)?).map_err(|_| Errno::EBADF)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}
