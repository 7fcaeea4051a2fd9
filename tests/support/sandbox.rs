//! One test's private folder, and the files in it.

use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use super::process::{Keeper, Launch, Process};
use super::programs;

/// Keeps every test away from the machine's own state folder and cgroups.
const ISOLATION: &str = r#"[supervisor]
state_dir = "~/state"
cgroup = "off"
"#;
/// And from its power. [`Sandbox::power`] reads what these write.
const POWER: &str = r#"reboot_command = ["sh", "-c", "echo reboot: $STOKER_REASON >>~/power"]
poweroff_command = ["sh", "-c", "echo poweroff: $STOKER_REASON >>~/power"]
"#;

/// A temporary folder with its own stoker. Dropping it ends every process that was started in it.
///
/// In text given to its methods, `~/` stands for the folder. It holds `etc/` (the configuration),
/// `run/`, `state/`, `engine` (the stand-in), `trace` (what the stand-ins did) and `console.out`.
pub struct Sandbox {
    pub(super) keeper: RefCell<Keeper>,
    pub(super) supervisor: RefCell<Option<Process>>,
    /// How [`Sandbox::run`] starts stoker.
    pub launch: Launch,
    pub(super) mounts: RefCell<Vec<PathBuf>>,
    folder: TempDir,
}

impl Sandbox {
    /// A sandbox with `config` in `etc/50-test.toml`, and nothing running yet.
    pub fn new(config: &str) -> Self {
        super::mounts::hide_power_commands();
        let folder = tempfile::Builder::new()
            .prefix("stoker-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(scratch_space())
            .expect("a temporary folder");
        let sandbox = Self {
            keeper: RefCell::new(Keeper::start()),
            supervisor: RefCell::default(),
            launch: Launch::default(),
            mounts: RefCell::default(),
            folder,
        };
        symlink(programs::stand_in(), sandbox.path("engine")).expect("link the stand-in");
        sandbox.touch("trace");
        let power = if programs::can_reboot() { POWER } else { "" };
        sandbox.write("etc/00-sandbox.toml", &format!("{ISOLATION}{power}"));
        sandbox.configure(config);
        sandbox
    }

    /// A sandbox whose stoker is running and answers.
    #[track_caller]
    pub fn start(config: &str) -> Self {
        let sandbox = Self::new(config);
        sandbox.run();
        sandbox
    }

    pub fn configure(&self, config: &str) {
        self.write("etc/50-test.toml", config);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces each `~/` with the sandbox's folder.
    pub fn expand(&self, text: &str) -> String {
        text.replace("~/", &format!("{}/", self.folder.path().display()))
    }

    pub fn write(&self, name: &str, text: &str) {
        self.write_bytes(name, self.expand(text).as_bytes());
    }

    /// Atomic, because stoker may be reading: half a file can be a valid one.
    pub fn write_bytes(&self, name: &str, bytes: &[u8]) {
        let path = self.path(name);
        fs::create_dir_all(path.with_file_name("")).expect("make a folder");
        let new = path.with_file_name(".being-written");
        fs::write(&new, bytes).and_then(|()| fs::rename(&new, &path)).expect("write a file");
    }

    pub fn touch(&self, name: &str) {
        self.write_bytes(name, b"");
    }

    #[track_caller]
    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        removed.expect("remove a file or folder");
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn read_json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).expect("a JSON file")
    }

    /// Puts a copy of a program in place of `name`, as a package manager would.
    pub fn install(&self, program: &Path, name: &str) {
        // Another process writes it: a fork in this one could hold it open, and exec would fail.
        let new = self.path("being-installed");
        let mut install = Command::new("install");
        assert!(install.args([program, &new]).status().is_ok_and(|status| status.success()));
        fs::rename(new, self.path(name)).expect("move a program into place");
    }

    /// Every regular file below a folder, in name order.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![self.path(name)], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    Ok(kind) if kind.is_file() => files.push(entry.path()),
                    _ => {}
                }
            }
        }
        files.sort();
        files
    }

    /// Prints what is needed to understand a failure.
    fn explain(&self) {
        for name in ["console.out", "trace"] {
            let text = self.read(name);
            let lines: Vec<_> = text.lines().collect();
            eprintln!("--- the end of {name}");
            for line in &lines[lines.len().saturating_sub(30)..] {
                eprintln!("{line:.300}");
            }
        }
        let status = self.try_status().unwrap_or_default().to_string();
        eprintln!("--- status\n{status:.3000}");
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.explain();
        }
        self.keeper.get_mut().end();
        self.unmount_all();
    }
}

/// RAM where it can hold programs, so that a busy disk does not slow every flush.
fn scratch_space() -> PathBuf {
    let forbidden = FsFlags::ST_NOEXEC | FsFlags::ST_RDONLY;
    match statvfs("/dev/shm") {
        Ok(memory) if !memory.flags().intersects(forbidden) => "/dev/shm".into(),
        _ => std::env::temp_dir(),
    }
}
