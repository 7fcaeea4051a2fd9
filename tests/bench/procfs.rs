//! What the kernel counts for each process.

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

/// The name of the stand-in engine's processes.
pub const ENGINE: &str = "stand-in";

fn read(pid: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

pub fn name(pid: Pid) -> String {
    read(pid, "comm").trim_end().into()
}

fn parent(pid: Pid) -> Option<Pid> {
    read(pid, "stat").rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok().map(Pid::from_raw)
}

/// `root` and its descendants, parents first.
pub fn family(root: Pid) -> Vec<Pid> {
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir("/proc").expect("/proc").flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse().map(Pid::from_raw) {
            children.entry(parent(pid)).or_default().push(pid);
        }
    }
    let mut family = vec![root];
    let mut next = 0;
    while let Some(pid) = family.get(next) {
        family.extend(children.remove(&Some(*pid)).unwrap_or_default());
        next += 1;
    }
    family
}

/// Parents must come first: their orphans then fall to this process, which reaps them.
pub fn kill_all(pids: &[Pid]) {
    for pid in pids {
        let _ = kill(*pid, Signal::SIGKILL);
    }
    for pid in pids {
        let _ = waitpid(*pid, None);
    }
}

/// Adds up the number that follows `label` in each process's `file`.
pub fn total(pids: &[Pid], file: &str, label: &str) -> f64 {
    let of = |pid: &Pid| {
        let text = read(*pid, file);
        let number =
            text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
        let number = number.and_then(|number| number.parse::<f64>().ok());
        number.unwrap_or_else(|| panic!("/proc/{pid}/{file} has no number after \"{label}\""))
    };
    pids.iter().map(of).sum()
}

pub fn dirty_kib(pids: &[Pid]) -> f64 {
    total(pids, "smaps_rollup", "Private_Dirty:")
}

pub fn cpu_ms(pids: &[Pid]) -> f64 {
    total(pids, "schedstat", "") / 1e6
}

pub fn wake_ups(pids: &[Pid]) -> f64 {
    total(pids, "status", "voluntary_ctxt_switches:")
}

/// The share of the processors that is in use, or stolen by a hypervisor, over half a second.
pub fn busy_share() -> f64 {
    let ticks = || {
        let text = fs::read_to_string("/proc/stat").expect("/proc/stat");
        let ticks: Vec<f64> =
            text.split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
        (ticks[3] + ticks[4], ticks.iter().sum::<f64>())
    };
    let before = ticks();
    thread::sleep(Duration::from_millis(500));
    let after = ticks();
    1.0 - (after.0 - before.0) / (after.1 - before.1)
}
