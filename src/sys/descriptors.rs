//! Descriptors by number: for a forked child, which never returns to their owners, and for
//! those handed over across `exec`.

use super::files;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

/// Proof of being in a forked child that will exec or exit, so that no owner of a descriptor
/// will use or close it again. Only `spawn::fork` makes one.
pub struct Child(pub(super) ());

impl Child {
    /// Closes every descriptor from 3 up, but for `keep`.
    pub fn close_all_but(&self, keep: &[RawFd]) {
        let mut first = 3;
        loop {
            let next_kept = keep.iter().copied().filter(|number| *number >= first).min();
            let last = next_kept.map_or(RawFd::MAX, |kept| kept - 1);
            // SAFETY: see `Child`.
            if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0
            {
                break;
            }
            let Some(kept) = next_kept else { return };
            first = kept + 1;
        }
        // Before Linux 5.9.
        let listed = open_numbers("self");
        let numbers = if listed.is_empty() { (0..1 << 14).collect() } else { listed };
        for number in numbers.into_iter().filter(|number| *number > 2 && !keep.contains(number)) {
            // SAFETY: see `Child`.
            unsafe { libc::close(number) };
        }
    }

    /// Makes `target` a copy of `source` that outlasts `exec`.
    pub fn place(&self, source: &impl AsRawFd, target: RawFd) -> nix::Result<()> {
        // SAFETY: see `Child`.
        Errno::result(unsafe { libc::dup2(source.as_raw_fd(), target) }).map(drop)
    }
}

/// A copy numbered `lowest` or above.
pub fn copy_above(source: &impl AsFd, lowest: RawFd) -> nix::Result<OwnedFd> {
    let number = fcntl(source.as_fd(), FcntlArg::F_DUPFD_CLOEXEC(lowest))?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// The descriptors of `/proc/{process}`.
pub fn open_numbers(process: &str) -> Vec<RawFd> {
    files::list(&format!("/proc/{process}/fd"))
        .iter()
        .filter_map(|name| name.parse().ok())
        .collect()
}

pub fn keep_across_exec(descriptor: &dyn AsFd, keep: bool) {
    let flags = if keep { FdFlag::empty() } else { FdFlag::FD_CLOEXEC };
    // It cannot fail on an open descriptor.
    let _ = fcntl(descriptor.as_fd(), FcntlArg::F_SETFD(flags));
}

/// Takes every descriptor from 3 up that this process was started with. Each that it opened itself
/// is close-on-exec and each that it takes becomes so, so none ever has two owners.
pub fn take_inherited() -> Vec<OwnedFd> {
    // SAFETY: F_GETFD only reads a flag, and fails on a number that is not open.
    let inherited =
        |number: &RawFd| *number > 2 && unsafe { libc::fcntl(*number, libc::F_GETFD) } == 0;
    let take = |number| {
        // SAFETY: as said above.
        let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
        keep_across_exec(&descriptor, false);
        descriptor
    };
    open_numbers("self").into_iter().filter(inherited).map(take).collect()
}

/// Whether `poll` reports one of `events` now.
pub fn is_ready(descriptor: &dyn AsFd, events: PollFlags) -> bool {
    let mut watched = [PollFd::new(descriptor.as_fd(), events)];
    poll(&mut watched, PollTimeout::ZERO).is_ok()
        && watched[0].revents().is_some_and(|seen| seen.intersects(events))
}
