//! What a boot leaves for the next: how it ended, its last events, and each job's last lines.
//!
//! In the state folder, the empty file `running` stands from the start of a boot to its shutdown.
//! `boot.json` is written with the history and at a shutdown, and the next boot renames it to
//! `last-boot.json`. So a boot that follows a power cut, with nothing to tell, writes nothing.
//! What that boot has found is noted in the runtime folder.
//!
//! So the state folder has one of these files throughout a boot. If it loses them all, somebody has
//! wiped it, and what this boot remembers must not go back there.

use super::lines::{self, Line};
use super::paths::RuntimeDir;
use super::versioned;
use crate::base::decode::with_defaults;
use crate::base::error::{Explain, Result};
use crate::base::text::one_line;
use crate::plan::settings::Secrets;
use crate::protocol::{Ended, LastBoot, LogEntry};
use crate::sys::{clock, files};
use serde::Serialize;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const VERSION: u64 = 1;
/// The most that is kept, as lines and as bytes: of the events, of one job, and of all jobs.
const EVENTS: (usize, usize) = (100, 16 << 10);
const JOB: (usize, usize) = (50, 8 << 10);
const ALL_JOBS: usize = 64 << 10;
const MAX_LINE: usize = 1024;
/// In the runtime folder: the state folder that this boot has marked as running.
const MARKED: &str = "marked";
/// About what a line's fields take beside its name and text.
const OVERHEAD: usize = 64;
/// `WDIOF_CARDRESET`
const RESET_BY_WATCHDOG: u32 = 0x20;

with_defaults! {
    #[derive(Debug, Default, PartialEq, Serialize)]
    pub struct Kept {
        /// Blank until its shutdown.
        pub end: LastBoot,
        /// Each `line` is an event as JSON.
        pub events: Vec<LogEntry>,
        /// A job's lines are together, oldest first.
        pub lines: Vec<LogEntry>,
    }
}

with_defaults! {
    /// What this boot has found of the one before.
    #[derive(Debug, Default, PartialEq, Serialize)]
    pub struct Finding {
        pub boot_id: String,
        pub uptime_ms: u64,
        pub end: LastBoot,
        /// `last-boot.json` is of that boot, and not of an earlier one.
        pub kept: bool,
        /// `boot.json` has been renamed, so any that is there now is this boot's.
        pub settled: bool,
    }
}

fn paths(state_dir: &str) -> [String; 3] {
    ["running", "boot.json", "last-boot.json"].map(|name| format!("{state_dir}/{name}"))
}

const CLEAN_ENDS: [Ended; 2] = [Ended::Shutdown, Ended::Reboot];

fn marker(state_dir: &str, ended: Ended) -> String {
    format!("{state_dir}/{ended}")
}

/// For a shutdown that finds no room for `boot.json`. To rename `running` takes none.
pub fn mark_end(state_dir: &str, ended: Ended) {
    let [running, ..] = paths(state_dir);
    if std::fs::rename(running, marker(state_dir, ended)).is_ok() {
        let _ = files::flush(state_dir);
    }
}

fn read(path: &str) -> Result<Option<Kept>> {
    let damaged = || format!("{path} is damaged").into();
    versioned::read_bytes(path)?
        .map(|bytes| versioned::decode(&bytes).ok_or_else(damaged))
        .transpose()
}

impl Finding {
    pub fn read(runtime: &RuntimeDir) -> Option<Self> {
        let finding: Self =
            versioned::decode(&versioned::read_bytes(&runtime.file("last-boot.json")).ok()??)?;
        // It may have been made before /proc was there.
        (finding.boot_id.is_empty() || finding.boot_id == clock::boot_id()).then_some(finding)
    }

    fn write(&self, runtime: &RuntimeDir) -> Result<()> {
        files::replace(
            &runtime.file("last-boot.json"),
            versioned::encode(VERSION, self).as_bytes(),
            0o600,
        )
    }

    /// Changes nothing.
    fn make(state_dir: &str) -> Self {
        let [running, current, _] = paths(state_dir);
        let end = if files::exists(&running) {
            LastBoot { ended: Some(Ended::Unclean), reason: watchdog_reset() }
        } else if let Some(ended) =
            CLEAN_ENDS.into_iter().find(|it| files::exists(&marker(state_dir, *it)))
        {
            LastBoot { ended: Some(ended), reason: None }
        } else {
            read(&current).ok().flatten().unwrap_or_default().end
        };
        let (boot_id, uptime_ms) = (clock::boot_id(), clock::uptime().0);
        Self { boot_id, uptime_ms, end, kept: files::exists(&current), settled: false }
    }
}

fn watchdog_reset() -> Option<String> {
    const CLASS: &str = "/sys/class/watchdog";
    files::list(CLASS).iter().find_map(|name| {
        let status: u32 = files::read_line(&format!("{CLASS}/{name}/bootstatus"))?.parse().ok()?;
        (status & RESET_BY_WATCHDOG != 0).then(|| "the watchdog reset the board".into())
    })
}

/// The path, and the disk that it is on: a folder that a mount covers has not been wiped.
fn place_of(state_dir: &str) -> String {
    let nearest = Path::new(state_dir).ancestors().find_map(|folder| folder.metadata().ok());
    format!("{} {state_dir}", nearest.map_or(0, |folder| folder.dev()))
}

pub fn is_wiped(state_dir: &str, runtime: &RuntimeDir) -> bool {
    let has = |name: &&str| files::exists(&format!("{state_dir}/{name}"));
    !["running", "boot.json", "shutdown", "reboot"].iter().any(has)
        && files::read_line(&runtime.file(MARKED)) == Some(place_of(state_dir))
}

/// Takes up what the boot before has left, and marks this one as running. It may be repeated, and
/// cut short. Jobs wait for it, so it flushes nothing.
pub fn begin(state_dir: &str, runtime: &RuntimeDir) -> Result<()> {
    if is_wiped(state_dir, runtime) {
        return Ok(());
    }
    let [running, current, last] = paths(state_dir);
    let mut finding = Finding::read(runtime).unwrap_or_else(|| Finding::make(state_dir));
    if !finding.settled {
        finding.write(runtime)?;
        if files::exists(&current) {
            std::fs::rename(&current, last).cannot("rename", &current)?;
        }
        finding.settled = true;
        finding.write(runtime)?;
    }
    // Renamed back, for a folder that is still full.
    for ended in CLEAN_ENDS {
        let _ = std::fs::rename(marker(state_dir, ended), &running);
    }
    if !files::exists(&running) {
        files::make_folders(state_dir, 0o755)?;
        files::open(&running, libc::O_WRONLY | libc::O_CREAT).cannot("create", &running)?;
    }
    // A full runtime folder must not keep the history from the flash.
    let _ = files::replace(&runtime.file(MARKED), place_of(state_dir).as_bytes(), 0o600);
    Ok(())
}

/// Stores what the runtime folder holds now. With an `end`, the boot is over.
pub fn keep(
    state_dir: &str,
    runtime: &RuntimeDir,
    secrets: &Secrets,
    end: Option<&LastBoot>,
) -> Result<()> {
    let [running, current, _] = paths(state_dir);
    let (events, _) = last_lines(runtime.file("events"), "", EVENTS, &|line| {
        String::from_utf8_lossy(&line.text).into()
    });
    let shown = |line: &Line| one_line(&line.masked(secrets), MAX_LINE);
    let jobs = files::list(&runtime.file("jobs"));
    let share = (JOB.0, JOB.1.min(ALL_JOBS / jobs.len().max(1)).max(MAX_LINE + 2 * OVERHEAD));
    let (mut lines, mut total) = (Vec::new(), 0);
    for job in &jobs {
        let (last, size) = last_lines(runtime.job(job), job, share, &shown);
        if total + size <= ALL_JOBS {
            total += size;
            lines.extend(last);
        }
    }
    let kept = Kept { end: end.cloned().unwrap_or_default(), events, lines };
    files::replace_durably(&current, versioned::encode(VERSION, &kept).as_bytes())?;
    if end.is_some() {
        files::remove(&running);
        files::open(state_dir, libc::O_RDONLY)
            .and_then(|folder| folder.sync_all())
            .cannot("flush", state_dir)?;
    }
    Ok(())
}

/// With their size.
fn last_lines(
    folder: String,
    job: &str,
    most: (usize, usize),
    shown: &dyn Fn(&Line) -> String,
) -> (Vec<LogEntry>, usize) {
    let (mut entries, mut total, boot) = (Vec::new(), 0, clock::boot_date());
    for line in lines::last(folder, most.0).iter().rev() {
        let entry = LogEntry::new(job, shown(line), line.time, boot);
        let size = entry.line.len() + job.len() + OVERHEAD;
        if total + size > most.1 {
            break;
        }
        total += size;
        entries.insert(0, entry);
    }
    (entries, total)
}

/// What was kept of the boot before. If no supervisor has run in this one, as on a card taken out
/// of a dead board, that is the last boot that the state folder has seen.
pub fn before(state_dir: &str, runtime: &RuntimeDir) -> Result<Option<Kept>> {
    let [_, current, last] = paths(state_dir);
    match Finding::read(runtime) {
        Some(Finding { kept: false, .. }) => Ok(None),
        Some(Finding { settled: true, .. }) => read(&last),
        Some(_) | None => read(&current),
    }
}
