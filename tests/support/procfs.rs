//! Processes as the kernel sees them, to check what stoker says against.

use std::fs;

use nix::unistd::Pid;

#[derive(Clone, Debug)]
pub struct Stat {
    pub pid: Pid,
    pub parent: Pid,
    pub name: String,
    pub state: char,
    /// In hundredths of a second since boot.
    pub started: u64,
}

pub fn stat(pid: Pid) -> Option<Stat> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    Some(Stat {
        pid,
        parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
        name: name.into(),
        state: fields[0].chars().next()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

/// A zombie is not alive.
pub fn is_alive(pid: Pid) -> bool {
    stat(pid).is_some_and(|stat| !matches!(stat.state, 'Z' | 'X'))
}

fn all() -> Vec<Stat> {
    let entries = fs::read_dir("/proc").expect("list /proc").flatten();
    entries
        .filter_map(|entry| stat(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)))
        .collect()
}

/// Zombies included.
pub fn children(parent: Pid) -> Vec<Stat> {
    let mut found = all();
    found.retain(|stat| stat.parent == parent);
    found
}

/// Zombies included.
pub fn descendants(root: Pid) -> Vec<Stat> {
    let all = all();
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|stat| stat.parent == parent) {
            parents.push(child.pid);
            found.push(child.clone());
        }
    }
    found
}

/// A number from `/proc/PID/status`.
pub fn status_number(pid: Pid, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).expect("a live process");
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .and_then(|value| value.split_whitespace().next()?.parse().ok())
        .unwrap_or_else(|| panic!("no {name} in the status of {pid}"))
}

pub fn descriptor_count(pid: Pid) -> usize {
    let listing = fs::read_dir(format!("/proc/{pid}/fd"));
    listing.expect("a live process").count()
}

/// In the unit of [`Stat::started`].
pub fn uptime() -> u64 {
    let text = fs::read_to_string("/proc/uptime").expect("read the uptime");
    let seconds = text.split(' ').next().unwrap_or_default();
    seconds.replace('.', "").parse().expect("a number")
}
