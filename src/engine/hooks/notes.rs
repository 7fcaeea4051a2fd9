//! What one hook of a job leaves for the next, in the runtime folder. A note that cannot be written
//! costs time or a second look, and never a file.

use crate::base::process::Process;
use crate::store::paths::RuntimeDir;
use crate::sys::files;
use std::fs::File;

pub struct Notes(String);

/// A pid and a start time.
pub(super) fn parse_process(text: &str) -> Option<Process> {
    let (pid, start) = text.split_once(' ')?;
    Some(Process { pid: pid.parse().ok()?, start: start.parse().ok()? })
}

impl Notes {
    pub fn of(dir: &RuntimeDir, job: &str) -> Self {
        Self(dir.file(job))
    }

    fn path(&self, name: &str) -> String {
        format!("{}.{name}", self.0)
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        files::read_line(&self.path(name))
    }

    /// Returns true if it is stored.
    pub(super) fn set(&self, name: &str, text: &str) -> bool {
        files::replace(&self.path(name), text.as_bytes(), 0o600)
            .inspect_err(|_| self.remove(name))
            .is_ok()
    }

    pub(super) fn take(&self, name: &str) -> Option<String> {
        self.get(name).inspect(|_| self.remove(name))
    }

    pub(super) fn remove(&self, name: &str) {
        files::remove(&self.path(name));
    }

    pub(super) fn process(&self, name: &str) -> Option<Process> {
        parse_process(&self.get(name)?)
    }

    pub(super) fn set_process(&self, name: &str, process: Process) -> bool {
        self.set(name, &format!("{} {}", process.pid, process.start))
    }

    /// The data root that the engine was last started on. It is a link, which the presets name in `disks`.
    pub(super) fn root(&self) -> Option<String> {
        std::fs::read_link(self.path("root")).ok()?.into_os_string().into_string().ok()
    }

    pub(super) fn set_root(&self, folder: &str) {
        self.remove("root");
        let _ = std::os::unix::fs::symlink(folder, self.path("root"));
    }

    /// Keeps two processes from working on the copies at once, for as long as the file is open.
    pub fn lock(&self) -> Option<File> {
        files::open(&self.path("lock"), libc::O_RDONLY | libc::O_CREAT).ok().inspect(files::lock)
    }
}
