//! Small, full and read-only file systems, in a mount namespace that only one test sees.

use std::ffi::{CStr, CString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::ptr::null;

use super::Sandbox;

/// Moves this thread, which runs one test, and the processes that it starts from now on.
#[allow(unsafe_code)]
fn enter_own_namespace() -> bool {
    // SAFETY: the call takes flags only.
    let entered = unsafe { libc::unshare(libc::CLONE_NEWNS) } == 0;
    entered && bind(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE)
}

#[allow(unsafe_code)]
fn bind(source: &CStr, target: &CStr, flags: libc::c_ulong) -> bool {
    // SAFETY: both paths end in NUL, and these flags need no type and no data.
    unsafe { libc::mount(source.as_ptr(), target.as_ptr(), null(), flags, null()) == 0 }
}

/// Covers the machine's own commands, in case a bug has stoker pass over their stand-ins.
pub(super) fn hide_power_commands() {
    let paths = ["/sbin/reboot", "/sbin/poweroff"].map(fs::canonicalize);
    let programs: Vec<_> = paths.into_iter().flatten().filter(|path| path.is_file()).collect();
    if !programs.is_empty() && enter_own_namespace() {
        for program in programs {
            let target = CString::new(program.into_os_string().into_vec()).expect("a path");
            assert!(bind(c"/dev/null", &target, libc::MS_BIND), "cannot cover {target:?}");
        }
    }
}

impl Sandbox {
    /// Like [`Sandbox::new`], with mounts allowed. Fails without the privilege.
    pub fn with_mounts(config: &str) -> Result<Self, &'static str> {
        if !enter_own_namespace() {
            return Err("a mount namespace needs CAP_SYS_ADMIN");
        }
        Ok(Self::new(config))
    }

    /// Mounts an empty tmpfs, of a size such as `64k`.
    pub fn mount(&self, name: &str, size: &str) {
        fs::create_dir_all(self.path(name)).expect("a mount point");
        let options = format!("size={size},mode=755");
        self.execute(&["mount", "-t", "tmpfs", "-o", &options, "none", name]).exits(0);
        self.mounts.borrow_mut().push(self.path(name));
    }

    /// `mode` is `ro` or `rw`.
    pub fn remount(&self, name: &str, mode: &str) {
        let options = format!("remount,{mode}");
        self.execute(&["mount", "-o", &options, &format!("~/{name}")]).exits(0);
    }

    /// Takes all the free space of a mount, with a file named `ballast`.
    pub fn fill(&self, name: &str) {
        assert!(self.mounts.borrow().contains(&self.path(name)));
        let mut ballast = fs::File::create(self.path(name).join("ballast")).expect("a file");
        let error = std::io::copy(&mut std::io::repeat(0), &mut ballast).expect_err("no space");
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    pub(super) fn unmount_all(&self) {
        for path in self.mounts.take().iter().rev() {
            self.execute(&["umount", "--lazy", &path.to_string_lossy()]);
        }
    }
}
