//! The kernel's reboot call, and what its command line says of this boot.

use super::files;
use crate::base::error::{Explain, Result};
use std::ffi::CString;

/// Flushes the disks and restarts the machine, past init. It returns only if that fails.
pub fn restart(argument: Option<&str>) -> Result<()> {
    let command = match argument {
        Some(_) => libc::LINUX_REBOOT_CMD_RESTART2,
        None => libc::LINUX_REBOOT_CMD_RESTART,
    };
    call(command, argument.unwrap_or_default())
}

pub fn power_off() -> Result<()> {
    call(libc::LINUX_REBOOT_CMD_POWER_OFF, "")
}

fn call(command: libc::c_int, argument: &str) -> Result<()> {
    let argument = CString::new(argument).unwrap_or_default();
    nix::unistd::sync();
    let (first, second) = (libc::LINUX_REBOOT_MAGIC1, libc::LINUX_REBOOT_MAGIC2);
    // SAFETY: the call reads one string, which is terminated and outlives it.
    let result =
        unsafe { libc::syscall(libc::SYS_reboot, first, second, command, argument.as_ptr()) };
    nix::errno::Errno::result(result).map(drop).cannot("make", "the reboot call")
}

/// The slot that the boot loader has chosen, or else the root device. Empty if it names neither.
pub fn booted_root() -> String {
    let line = files::read_line("/proc/cmdline").unwrap_or_default();
    let last = |key| line.split(' ').rfind(|word| word.starts_with(key));
    last("rauc.slot=").or_else(|| last("root=")).unwrap_or_default().into()
}
