//! What containers need of the device: room, a disk that takes writes, and the firewall's rules.

use super::{Engine, resolver};
use crate::engine::hooks::capture;
use crate::engine::layout::expand;
use crate::plan::DEFAULT_PATH_VARIABLE;
use crate::policy::{Room, Rules, Surroundings};
use crate::sys::{files, process, spawn};
use nix::sys::statvfs::{FsFlags, statvfs};

/// In percent of the file system.
const TIGHT: u64 = 90;
const FULL: u64 = 99;
/// Beside the engine's socket: the logs of runc, for a containerd of its own or the engine's.
const RUNC_LOGS: [&str; 2] = [
    "containerd/io.containerd.runtime.v2.task/*/#/log.json",
    "*/containerd/daemon/io.containerd.runtime.v2.task/*/#/log.json",
];
/// A smaller log is not what has filled the folder, and may say why a start has failed.
const LARGE_LOG: u64 = 64 << 10;

const FEW_BLOCKS: u8 = 64;
/// ext4 counts a fiftieth of its blocks as free, up to this many, and gives not even root one of them.
const KEPT_BY_EXT4: u16 = 4096;
/// By a key of `/info`: a value that works only where this socket of systemd's exists.
const DRIVERS: [(&str, &str, &str); 2] = [
    ("LoggingDriver", "journald", "/run/systemd/journal/socket"),
    ("CgroupDriver", "systemd", "/run/systemd/private"),
];

fn obstacle(root: &str) -> Option<&'static str> {
    let disk = statvfs(root).ok().filter(|disk| disk.blocks() > 0)?;
    let unusable = (disk.blocks() / 50).min(KEPT_BY_EXT4.into());
    let for_root = disk.blocks_free().saturating_sub(unusable).max(disk.blocks_available());
    if for_root < FEW_BLOCKS.into() || (disk.files() > 0 && disk.files_free() == 0) {
        return Some("the engine's disk is full");
    }
    files::list("/sys/fs/cgroup").is_empty().then_some("no cgroups are mounted")
}

pub fn misfit(info: &serde_json::Value) -> Option<String> {
    let (key, value, _) = DRIVERS
        .iter()
        .find(|(key, value, socket)| info[key] == *value && !files::exists(socket))?;
    Some(format!(
        "the engine's {key} is {value}, with which no container starts; see stoker doctor"
    ))
}

impl Engine<'_> {
    pub(super) fn surroundings(&self) -> Surroundings {
        let is_read_only =
            |root: &&str| statvfs(*root).is_ok_and(|it| it.flags().contains(FsFlags::ST_RDONLY));
        let real_path = |root| std::fs::canonicalize(root).ok();
        let read_only = self.root.filter(is_read_only).and_then(real_path);
        let is_in_ram = files::open(files::parent(self.socket), libc::O_RDONLY)
            .is_ok_and(|it| files::is_in_ram(&it));
        Surroundings {
            name_servers: resolver::device_servers(),
            read_only: read_only.map(|root| root.display().to_string()),
            obstacle: self
                .root
                .and_then(obstacle)
                .map(|cause| format!("{cause}, so no container can start")),
            room: match files::percent_full(self.socket).filter(|_| is_in_ram) {
                Some(FULL..) => Room::Full,
                Some(TIGHT..) => Room::Tight,
                Some(_) | None => Room::Enough,
            },
        }
    }

    /// runc appends to its log at each health check that fails, and nothing ever shortens it.
    pub fn trim_logs(&self) {
        let folder = files::parent(self.socket);
        for name in RUNC_LOGS.iter().flat_map(|pattern| expand(folder, pattern)) {
            let flags = libc::O_WRONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK;
            if let Ok(log) = files::open(&format!("{folder}/{name}"), flags)
                && log.metadata().is_ok_and(|it| it.len() > LARGE_LOG)
            {
                let _ = log.set_len(0);
            }
        }
    }
}

/// `iptables` is asked under the name `iptables-save`, by which it takes no lock and loads no module.
pub fn rules() -> Rules {
    let saved = process::find_program("iptables", DEFAULT_PATH_VARIABLE).and_then(|program| {
        capture("iptables-save", &|| drop(spawn::exec(&program, &["iptables-save".into()], &[])))
            .ok()
    });
    let Some(saved) = saved else { return Rules::Unknown };
    let leads_to_engine = |chain: &&str| {
        saved.lines().any(|rule| rule.starts_with(chain) && rule.contains("-j DOCKER"))
    };
    if ["-A FORWARD ", "-A PREROUTING "].iter().all(leads_to_engine) {
        Rules::Present
    } else {
        Rules::Absent
    }
}
