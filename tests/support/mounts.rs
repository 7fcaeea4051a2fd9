//! Small, full and read-only file systems, in a mount namespace that only one test sees.

use std::fs;

use super::Sandbox;

impl Sandbox {
    /// Like [`Sandbox::new`], with mounts allowed. Fails without the privilege.
    #[allow(unsafe_code)]
    pub fn with_mounts(config: &str) -> Result<Self, &'static str> {
        // SAFETY: the call takes flags only. It moves this thread, which runs one test, and the
        // processes that it starts from now on.
        if unsafe { libc::unshare(libc::CLONE_NEWNS) } != 0 {
            return Err("a mount namespace needs CAP_SYS_ADMIN");
        }
        let sandbox = Self::new(config);
        sandbox.execute(&["mount", "--make-rprivate", "/"]).exits(0);
        Ok(sandbox)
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
