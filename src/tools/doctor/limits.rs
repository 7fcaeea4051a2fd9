//! The limits that the engine will get, and that its containers inherit.

use super::Exam;
use super::daemon::Daemon;
use crate::sys::limits::Limit;

const CAP_SYS_RESOURCE: u64 = 1 << 24;
const ENOUGH_FILES: u64 = 65_536;
const ENOUGH_PROCESSES: u64 = 16_384;
/// Above this, programs that size a table or a loop by the limit stall.
const MOST_FILES: u64 = 1 << 20;

/// A key of `limits`, its row in /proc/PID/limits, and the least that leaves an engine room.
const WANTED: [(&str, &str, u64); 2] =
    [("nofile", "Max open files", ENOUGH_FILES), ("nproc", "Max processes", ENOUGH_PROCESSES)];

/// A kernel setting, and the least that leaves an engine room.
const SYSCTLS: [(&str, u64); 4] = [
    ("fs/nr_open", ENOUGH_FILES),
    ("fs/file-max", 8_192),
    ("kernel/pid_max", 4_096),
    ("kernel/threads-max", 1_024),
];

pub fn check(exam: &mut Exam, daemons: &[Daemon]) {
    for (name, least) in SYSCTLS {
        let path = format!("/proc/sys/{name}");
        let value = exam.read(&path);
        if value.parse::<u64>().is_ok_and(|value| value < least) {
            exam.warning(
                "limits",
                &format!("{path} is only {value}"),
                &format!("write {least} or more to it at boot"),
            );
        }
    }
    inherited(exam);
    for daemon in daemons {
        for limit in daemon.job.iter().flat_map(|job| &job.context.limits) {
            let is_low =
                WANTED.iter().any(|(name, _, least)| *name == limit.name && limit.hard < *least);
            let harm = match limit.name {
                _ if is_low => " is low for an engine and its containers",
                "nofile" if limit.soft > MOST_FILES && limit.soft != Limit::MAX => {
                    " is so high that programs in containers may stall"
                }
                "core" if limit.soft == Limit::MAX => {
                    " is unlimited, so core dumps can fill the disk"
                }
                _ => continue,
            };
            let message = format!("{}: limits.{}{harm}", daemon.name, limit.name);
            exam.warning("limits", &message, "remove the key: the default suits an engine");
        }
    }
    exam.otherwise("limits", "files and processes have room");
}

/// Without the privilege to raise them, stoker passes on the hard limits that it was started with.
fn inherited(exam: &mut Exam) {
    let status = exam.read(&format!("{}/status", exam.process));
    let capabilities = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let capabilities = capabilities.and_then(|hex| u64::from_str_radix(hex.trim_ascii(), 16).ok());
    if capabilities.is_some_and(|bits| bits & CAP_SYS_RESOURCE != 0) {
        return;
    }
    let table = exam.read(&format!("{}/limits", exam.process));
    for (name, row, least) in WANTED {
        let columns = table.lines().find_map(|line| line.strip_prefix(row)).unwrap_or_default();
        let hard = columns.split_ascii_whitespace().nth(1).unwrap_or_default();
        if hard.parse::<u64>().is_ok_and(|hard| hard < least) {
            let message = format!("the hard {name} limit is {hard}, and cannot be raised");
            exam.warning(
                "limits",
                &message,
                "run stoker as root with CAP_SYS_RESOURCE, or raise the limit before it starts",
            );
        }
    }
}
