//! Process descriptors. Each call fails with ENOSYS on old kernels, and each caller copes.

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
pub fn copy_descriptor(process: &OwnedFd, number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and returns a new descriptor.
    unsafe { owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0)) }
}

/// # Safety
/// `result` is -1, or a descriptor that nothing else owns.
unsafe fn owned(result: libc::c_long) -> nix::Result<OwnedFd> {
    let number = RawFd::try_from(Errno::result(result)?).map_err(|_| Errno::EBADF)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}
