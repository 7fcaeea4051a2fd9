//! Capabilities, namespaces, mounts and filters, each for this process.

use libc::{c_int, c_long, c_ulong};
use nix::errno::Errno;
use nix::mount::MsFlags;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

/// Only for options that take no pointer.
fn prctl(option: c_int, first: c_ulong, second: c_ulong) -> nix::Result<c_int> {
    let zero: c_ulong = 0;
    // SAFETY: each caller in this file passes plain numbers.
    Errno::result(unsafe { libc::prctl(option, first, second, zero, zero) })
}

/// Drops from the bounding set each capability that is not in `keep`.
pub fn bound_capabilities(keep: u64) -> nix::Result<()> {
    for bit in (0..64).filter(|bit| keep >> bit & 1 == 0) {
        // One that the kernel does not know cannot be read.
        if prctl(libc::PR_CAPBSET_READ, bit, 0) == Ok(1) {
            prctl(libc::PR_CAPBSET_DROP, bit, 0)?;
        }
    }
    Ok(())
}

/// Has `exec` pass on these capabilities, and none that this process was handed in that way.
pub fn pass_on_capabilities(ambient: u64) -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, then their high ones.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout that this version of the call takes.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) })?;
    for (half, bits) in sets.iter_mut().zip([ambient & u64::from(u32::MAX), ambient >> 32]) {
        half[2] = u32::try_from(bits).unwrap_or_default();
        half[0] |= half[2];
    }
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets) })?;
    for bit in (0..64).filter(|bit| ambient >> bit & 1 == 1) {
        prctl(libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_RAISE.unsigned_abs().into(), bit)?;
    }
    Ok(())
}

pub fn personality() -> u32 {
    // SAFETY: this value only asks.
    unsafe { libc::personality(0xffff_ffff) }.cast_unsigned()
}

/// An empty `source`, `kind` or `options` is none.
pub fn mount(
    source: &str,
    target: &str,
    kind: &str,
    flags: MsFlags,
    options: &str,
) -> nix::Result<()> {
    let given = |text| Some(text).filter(|text: &&str| !text.is_empty());
    nix::mount::mount(given(source), target, given(kind), flags, given(options))
}

pub fn bring_up_loopback() -> nix::Result<()> {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
    let socket = socket(AddressFamily::Unix, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: `ifreq` is plain data, and the call reads no more than that.
    Errno::result(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name.as_mut_ptr().cast::<[u8; 2]>().write(*b"lo");
        request.ifr_ifru.ifru_flags = libc::IFF_UP.try_into().unwrap_or_default();
        libc::syscall(libc::SYS_ioctl, socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request)
    })
    .map(drop)
}

pub fn filter_calls(program: &[libc::sock_filter]) -> nix::Result<()> {
    let len = program.len().try_into().map_err(|_| Errno::E2BIG)?;
    let header = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the kernel copies `len` instructions, and writes nothing.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const header) }).map(drop)
}

/// An eBPF instruction.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instruction {
    pub code: u8,
    /// The source times 16, plus the destination.
    pub registers: u8,
    pub offset: i16,
    pub value: u32,
}

/// What a cgroup's filter decides on, by the kernel's numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Ingress = 0,
    Egress = 1,
    Device = 6,
}

/// # Safety
/// Each pointer in `attributes` must be valid for what `command` does with it.
unsafe fn bpf<T>(command: c_int, attributes: &T) -> nix::Result<c_long> {
    // SAFETY: the size is that of the attributes, and the caller answers for the rest.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>())
    })
}

/// Puts `program` in place of the cgroup's filter. An empty one removes that.
pub fn filter_cgroup(
    cgroup: &impl AsRawFd,
    hook: Hook,
    program: &[Instruction],
) -> nix::Result<()> {
    const LOAD: c_int = 5;
    const ATTACH: c_int = 8;
    const DETACH: c_int = 9;
    #[repr(C)]
    struct Load {
        kind: u32,
        count: u32,
        program: u64,
        licence: u64,
    }
    if program.is_empty() {
        // SAFETY: there is no pointer.
        return unsafe { bpf(DETACH, &[cgroup.as_raw_fd(), 0, hook as c_int]) }.map(drop);
    }
    let load = Load {
        kind: if hook == Hook::Device { 15 } else { 8 },
        count: program.len().try_into().map_err(|_| Errno::E2BIG)?,
        program: program.as_ptr().expose_provenance() as u64,
        licence: c"MIT".as_ptr().expose_provenance() as u64,
    };
    // SAFETY: the kernel only reads the program and the text, and returns a new descriptor.
    let loaded = unsafe {
        OwnedFd::from_raw_fd(RawFd::try_from(bpf(LOAD, &load)?).map_err(|_| Errno::EBADF)?)
    };
    // SAFETY: there is no pointer.
    unsafe { bpf(ATTACH, &[cgroup.as_raw_fd(), loaded.as_raw_fd(), hook as c_int]) }.map(drop)
}
