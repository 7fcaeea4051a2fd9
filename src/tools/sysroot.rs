//! A folder that stands for `/`: an image's tree, or `/` itself.

use crate::base::text;
use crate::config::Reader;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;
/// The longest path that the kernel takes.
const MAX_PATH: usize = 4096;

#[derive(Clone)]
pub struct Sysroot(PathBuf);

impl Sysroot {
    pub fn new(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// Where `path` really is. Links are followed as if this folder were `/`, so that an image's
    /// absolute links never lead to the files of its build host. The path need not exist.
    pub fn locate(&self, path: &str) -> PathBuf {
        if path.len() > MAX_PATH {
            return PathBuf::new();
        }
        let mut found = self.0.clone();
        let mut pending = Vec::new();
        push_parts(&mut pending, Path::new(path));
        let mut links = 0;
        while let Some(part) = pending.pop() {
            if part == "/" {
                found.clone_from(&self.0);
            } else if part == ".." {
                if found != self.0 {
                    found.pop();
                }
            } else {
                found.push(part);
                let Ok(target) = fs::read_link(&found) else { continue };
                links += 1;
                if links > MAX_LINKS {
                    return PathBuf::new();
                }
                found.pop();
                push_parts(&mut pending, &target);
            }
        }
        found
    }

    /// Like `locate`, for messages.
    pub fn place(&self, path: &str) -> String {
        self.locate(path).to_string_lossy().into_owned()
    }

    /// The text of a file, if it can be read.
    pub fn read(&self, path: &str) -> Option<String> {
        text::read(self.locate(path)).ok()?
    }

    /// The assignments of one entry of `env_files`. None, if it cannot be read.
    pub fn env_file(&self, entry: &str) -> Vec<(String, String)> {
        <dyn Reader>::variables(self, entry, &mut Vec::new()).unwrap_or_default()
    }

    /// The names in a folder, in order, less hidden ones. None, if it cannot be read.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.locate(path)).into_iter().flatten().flatten();
        let mut names = BTreeMap::new();
        for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
            if !name.starts_with('.') {
                names.insert(name, 0_usize);
            }
        }
        names.into_keys().collect()
    }

    /// The mount points that /etc/fstab mounts at boot, less `/`.
    pub fn fstab(&self) -> Vec<String> {
        crate::sys::mounts::at_boot(&self.read("/etc/fstab").unwrap_or_default())
    }
}

impl Reader for Sysroot {
    fn place(&self, path: &str) -> String {
        self.place(path)
    }
}

fn push_parts(pending: &mut Vec<OsString>, path: &Path) {
    for part in path.iter().rev() {
        pending.push(part.into());
    }
}
