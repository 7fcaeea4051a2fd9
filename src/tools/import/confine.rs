//! The sandboxing directives, as `confine`.

use super::index::Index;
use super::job::{Job, accepts, quote};
use super::loaded::Unit;
use super::process::{Process, absolute};
use super::{advice, filters, links};
use crate::tools::unit::values::boolean;

/// A directive, a value of it, and what that stands for: flags of `confine`, and `KEY=ITEM,ITEM`
/// for its lists. All the ways to say yes are `yes`.
const MEANINGS: [(&str, &str, &str); 28] = [
    ("NoNewPrivileges", "yes", "no_new_privileges"),
    ("ProtectSystem", "yes", "read_only=/usr,-/boot,-/efi"),
    ("ProtectSystem", "full", "read_only=/usr,-/boot,-/efi,/etc"),
    ("ProtectSystem", "strict", "read_only=/"),
    ("ProtectHome", "yes", "hidden=-/home,-/root,-/run/user"),
    ("ProtectHome", "read-only", "read_only=-/home,-/root,-/run/user"),
    ("ProtectHome", "tmpfs", "empty=-/home,-/root,-/run/user"),
    ("PrivateTmp", "yes", "private_tmp"),
    ("PrivateTmp", "disconnected", "private_tmp"),
    ("PrivateDevices", "yes", "private_devices"),
    ("PrivateNetwork", "yes", "private_network"),
    ("PrivateIPC", "yes", "private_ipc"),
    ("PrivateUsers", "yes", "private_users"),
    ("PrivateMounts", "yes", "writable=/"),
    ("MountFlags", "slave", "writable=/"),
    ("ProtectHostname", "yes", "private_hostname"),
    ("ProtectControlGroups", "yes", "read_only=-/sys/fs/cgroup"),
    (
        "ProtectKernelTunables",
        "yes",
        "read_only=-/sys,-/proc/sys,-/proc/sysrq-trigger,-/proc/acpi,-/proc/apm,-/proc/asound,-/proc/bus,\
         -/proc/fs,-/proc/irq,-/proc/latency_stats,-/proc/mtrr,-/proc/scsi,-/proc/timer_stats \
         hidden=-/proc/kallsyms,-/proc/kcore",
    ),
    (
        "ProtectKernelModules",
        "yes",
        "drop_capabilities=CAP_SYS_MODULE system_calls.refuse=@module hidden=-/usr/lib/modules,-/lib/modules",
    ),
    (
        "ProtectKernelLogs",
        "yes",
        "drop_capabilities=CAP_SYSLOG system_calls.refuse=syslog hidden=-/proc/kmsg,-/dev/kmsg",
    ),
    (
        "ProtectClock",
        "yes",
        "drop_capabilities=CAP_SYS_TIME,CAP_WAKE_ALARM system_calls.refuse=@clock",
    ),
    ("ProtectProc", "invisible", "hide_processes"),
    ("ProtectProc", "noaccess", "hide_processes"),
    ("ProcSubset", "pid", "proc_pids_only"),
    ("LockPersonality", "yes", "lock_personality"),
    ("MemoryDenyWriteExecute", "yes", "deny_write_execute"),
    ("RestrictRealtime", "yes", "deny_realtime"),
    ("RestrictSUIDSGID", "yes", "deny_suid"),
];
/// What `DynamicUser=` brings, beside a read-only home where nothing else is said.
const DYNAMIC: &str = "no_new_privileges read_only=/ private_tmp deny_suid";
/// What a job leaves in shared memory ends with it.
const OWN_IPC: &str = "private_ipc empty=-/dev/shm";

/// Directives that list paths, and their key.
const PATHS: [(&str, &str); 6] = [
    ("ReadWritePaths ReadWriteDirectories", "writable"),
    ("ReadOnlyPaths ReadOnlyDirectories", "read_only"),
    ("InaccessiblePaths InaccessibleDirectories", "hidden"),
    ("NoExecPaths", "no_exec"),
    ("ExecPaths", "exec"),
    ("TemporaryFileSystem", "empty"),
];

pub fn translate(unit: &Unit, process: &Process, job: &mut Job) {
    // A build without confinement refuses these keys, so each directive is noted as lost.
    if !accepts("confine.private_tmp", "true") {
        return;
    }
    let mut last = Index::default();
    for (at, directive) in unit.directives.iter().enumerate().rev() {
        let is_valid = directive.is_reset || meaning(&directive.key, &directive.value).is_some();
        if directive.is_in_place() && (is_valid || boolean(&directive.value) == Some(false)) {
            last.set(&directive.key, at);
        }
    }
    for (at, directive) in unit.directives.iter().enumerate() {
        let Some(meaning) = meaning(&directive.key, &directive.value) else { continue };
        unit.all(&directive.key);
        if last.find(&directive.key) != Some(at) {
            continue;
        }
        if meaning == "private_devices" && links::is_syslog(unit) {
            directive.lose("dropped: this daemon makes /dev/log, which others must see; `confine.devices` can stand in");
        } else {
            apply(meaning, job);
        }
    }
    let dynamic = unit.enabled("DynamicUser");
    if dynamic.is_some() {
        apply(DYNAMIC, job);
        if unit.list("ProtectHome").is_empty() {
            apply(meaning("ProtectHome", "read-only").unwrap_or_default(), job);
        }
    }
    if let Some(directive) = unit.enabled("RemoveIPC").or(dynamic).filter(|_| job.has("user")) {
        apply(OWN_IPC, job);
        directive.note("its IPC objects and /dev/shm end with it because they are private: no other job can reach them");
    }
    paths(unit, job);
    if job.has("confine.read_only") || job.has("confine.empty") {
        for path in &process.folders {
            job.confine("writable", quote(path));
        }
    }
    filters::translate(unit, job);
}

/// For a command with the `+` prefix, which systemd does not confine either.
pub fn waive(unit: &Unit, job: &mut Job) {
    let has_others = ["ExecStartPre", "ExecStartPost", "ExecStop", "ExecStopPost", "ExecReload"]
        .iter()
        .any(|key| {
            unit.list(key)
                .iter()
                .any(|line| !line.value.trim_start_matches(['-', ':', '@']).starts_with('+'))
        });
    for directive in &unit.directives {
        if !advice::confines(&directive.key)
            && !matches!(&*directive.key, "User" | "Group" | "DynamicUser")
        {
            continue;
        }
        match has_others {
            true => directive.lose("dropped for ExecStart=+, so the unit's other commands run as root and unconfined too"),
            false => job.imply(directive),
        }
    }
}

fn meaning(key: &str, value: &str) -> Option<&'static str> {
    let value = if boolean(value) == Some(true) { "yes" } else { value };
    MEANINGS.iter().find(|row| row.0 == key && row.1 == value).map(|row| row.2)
}

fn apply(meaning: &str, job: &mut Job) {
    for part in meaning.split(' ') {
        match part.split_once('=') {
            Some((key, items)) => items.split(',').for_each(|item| job.confine(key, quote(item))),
            None => job.confine_by(part, "true".into()),
        }
    }
}

fn paths(unit: &Unit, job: &mut Job) {
    for (keys, key) in PATHS {
        for directive in unit.list(keys) {
            for word in unit.words(directive) {
                let (word, options) =
                    word.split_once(':').filter(|_| key == "empty").unwrap_or((&word, ""));
                let dash = if word.starts_with('-') { "-" } else { "" };
                let Some(path) = absolute(directive, word.trim_start_matches(['-', '+'])) else {
                    continue;
                };
                let item = quote(&[dash, &path].concat());
                if path == "/" && matches!(key, "hidden" | "empty") {
                    directive.lose(advice::CONFINES);
                    continue;
                }
                if options.split(',').any(|option| option == "ro") {
                    job.confine("read_only", item.clone());
                }
                job.confine(key, item);
            }
        }
    }
}
