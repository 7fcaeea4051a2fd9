//! How this process shares the processors and the disks. musl lacks most of these calls.

use libc::{c_int, c_ulong};
use nix::errno::Errno;

pub fn set_policy(policy: c_int, priority: c_int) -> nix::Result<()> {
    // SAFETY: the kernel's `sched_param` is one integer.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority)
    })
    .map(drop)
}

pub fn set_io_priority(class: c_int, priority: c_int) -> nix::Result<()> {
    const PROCESS: c_int = 1;
    // SAFETY: the call takes no pointers.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_ioprio_set, PROCESS, 0, class << 13 | priority)
    })
    .map(drop)
}

pub fn set_cpus(cpus: &[u32]) -> nix::Result<()> {
    let mut mask: [c_ulong; 1024 / c_ulong::BITS as usize] = Default::default();
    for cpu in cpus {
        *mask.get_mut((cpu / c_ulong::BITS) as usize).ok_or(Errno::EINVAL)? |=
            1 << (cpu % c_ulong::BITS);
    }
    // SAFETY: the size is that of the mask.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_sched_setaffinity, 0, size_of_val(&mask), &raw const mask)
    })
    .map(drop)
}
