//! Other processes, as /proc shows them.

use super::{files, pidfd};
use crate::base::process::{Exit, Process};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, access};

/// Ends a survey of a system that never stops forking.
const MOST_LISTS: usize = 8;

#[derive(Clone)]
pub struct Stat {
    pub process: Process,
    pub comm: String,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// A zombie whose threads have all gone.
    pub dead: bool,
    /// As `waitpid` would give it, while it is a zombie.
    wait_status: Option<i32>,
    major_faults: u64,
    /// Resident pages; clock ticks, with those of the children that it has reaped; and threads.
    #[cfg(feature = "inspect")]
    used: [u64; 3],
}

#[cfg(feature = "inspect")]
impl Stat {
    /// Bytes of memory, milliseconds of CPU, and threads.
    pub fn usage(&self) -> [u64; 3] {
        use nix::unistd::{SysconfVar, sysconf};
        let page =
            sysconf(SysconfVar::PAGE_SIZE).ok().flatten().and_then(|size| size.try_into().ok());
        let [pages, ticks, threads] = self.used;
        [pages * page.unwrap_or(4096), super::clock::ticks_to_ms(ticks), threads]
    }
}

pub fn own_pid() -> i32 {
    Pid::this().as_raw()
}

/// Overwrites this process's command line, which every user can read in /proc, with `shown`.
pub fn hide_arguments(shown: &str) -> Option<()> {
    use std::os::unix::fs::FileExt;
    let stat = files::read_line("/proc/self/stat")?;
    // `arg_start` and `arg_end` are fields 48 and 49, and field 3 follows the name.
    let mut fields = stat.rsplit_once(')')?.1.split(' ').skip(46).map(str::parse::<u64>);
    let (start, end) = (fields.next()?.ok()?, fields.next()?.ok()?);
    let mut bytes = vec![0; usize::try_from(end.checked_sub(start + 1)?).ok()?];
    bytes.iter_mut().zip(shown.bytes()).for_each(|(byte, new)| *byte = new);
    files::open("/proc/self/mem", libc::O_WRONLY).ok()?.write_all_at(&bytes, start).ok()
}

/// As much of a program's name as the kernel keeps.
pub fn comm_of(program: &str) -> &str {
    program.get(..15).unwrap_or(program)
}

pub fn stat(pid: i32) -> Option<Stat> {
    let text = files::read_line(&format!("/proc/{pid}/stat"))?;
    // The name may hold anything, brackets too.
    let (head, tail) = text.rsplit_once(')')?;
    let fields: Vec<&str> = tail.split(' ').collect();
    // Numbered as in proc(5).
    let wide = |number: usize| fields.get(number - 2)?.parse::<u64>().ok();
    let narrow = |number: usize| i32::try_from(wide(number)?).ok();
    Some(Stat {
        process: Process { pid, start: wide(22)? },
        comm: head.split_once('(')?.1.into(),
        parent: narrow(4).unwrap_or(0),
        group: narrow(5).unwrap_or(0),
        session: narrow(6).unwrap_or(0),
        dead: matches!(fields.get(1), Some(&"Z" | &"X")) && wide(20) <= Some(1),
        wait_status: narrow(52),
        major_faults: wide(12)?,
        #[cfg(feature = "inspect")]
        used: [wide(24)?, (14..=17).filter_map(wide).sum(), wide(20)?],
    })
}

/// `None` once the pid is free, or somebody else's.
pub fn stat_of(process: Process) -> Option<Stat> {
    stat(process.pid).filter(|stat| stat.process == process)
}

/// How a process that is not our child ended, or `None` while it runs.
pub fn exit_of(process: Process) -> Option<Exit> {
    match stat_of(process) {
        // The kernel shows 0 to those who may not look, so 0 proves nothing.
        Some(stat) if stat.dead => {
            Some(stat.wait_status.filter(|status| *status != 0).map_or(Exit::Unknown, exit_from))
        }
        Some(_) => None,
        None => is_gone(process).then_some(Exit::Unknown),
    }
}

/// Returns true if the process group has members, and its number is not that of a live process.
/// While a group has members, no stranger can be given its number.
pub fn is_leaderless_group(group: i32) -> bool {
    exists(-group) && (!exists(group) || stat(group).is_some_and(|leader| leader.dead))
}

/// Tells "no longer there" from "cannot look just now", as when descriptors have run out.
fn is_gone(process: Process) -> bool {
    !exists(process.pid) || stat(process.pid).is_some_and(|stat| stat.process != process)
}

fn exit_from(wait_status: i32) -> Exit {
    if libc::WIFSIGNALED(wait_status) {
        Exit::Signal(libc::WTERMSIG(wait_status))
    } else {
        Exit::Code(libc::WEXITSTATUS(wait_status))
    }
}

/// Collects one child that has ended, without waiting. nix cannot report real-time signals.
pub fn reap() -> Option<(i32, Exit)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the result.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
    (pid > 0).then(|| (pid, exit_from(status)))
}

/// Signals a process that need not be our child, and never a stranger that has its pid now.
pub fn signal(process: Process, signal: Signal) {
    let handle = pidfd::open(process.pid);
    // One that was forked without /proc has no start time, but it is the supervisor's own child.
    if (process.start == 0 || stat_of(process).is_some())
        && handle.and_then(|handle| pidfd::signal(&handle, signal)).is_err()
    {
        signal_pid(process.pid, signal);
    }
}

/// For a pid that cannot have been reused. A negative one is a process group.
pub fn signal_pid(pid: i32, signal: Signal) -> bool {
    pid.unsigned_abs() > 1 && kill(Pid::from_raw(pid), signal).is_ok()
}

pub fn all_pids() -> Vec<i32> {
    files::list("/proc").iter().filter_map(|name| name.parse().ok()).collect()
}

/// Looks once at each pid, and has them listed again, in rising order, until no new one shows: a
/// process that forks and exits before its turn leaves a child that is only in the next list.
pub fn survey(list: &mut dyn FnMut() -> Vec<i32>, look: &mut dyn FnMut(i32)) {
    let mut seen = Vec::new();
    for _ in 0..MOST_LISTS {
        let listed = list();
        let mut new = listed.iter().filter(|pid| seen.binary_search(*pid).is_err()).peekable();
        if new.peek().is_none() {
            return;
        }
        new.for_each(|pid| look(*pid));
        seen = listed;
    }
}

/// The value that follows `label` in one of the process's files of labelled lines.
fn labelled(text: &str, label: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(label)?.split_ascii_whitespace().next()?.parse().ok())
}

pub fn status_field(pid: i32, label: &str) -> Option<u64> {
    labelled(&files::read_line(&format!("/proc/{pid}/status"))?, label)
}

/// A number that grows when the process does real I/O, and not when it merely chats.
pub fn io_counter(pid: i32) -> u64 {
    let io = files::read_line(&format!("/proc/{pid}/io")).unwrap_or_default();
    let field = |label| labelled(&io, label).unwrap_or(0);
    let pages = (field("read_bytes:") + field("write_bytes:")) >> 12;
    let bulk = (field("rchar:") + field("wchar:")) >> 16;
    pages + bulk + stat(pid).map_or(0, |stat| stat.major_faults)
}

/// The bytes that the process, and the children that it has reaped, have moved to and from storage.
pub fn storage_io(pid: i32) -> u64 {
    let io = files::read_line(&format!("/proc/{pid}/io")).unwrap_or_default();
    ["read_bytes:", "write_bytes:"].iter().filter_map(|label| labelled(&io, label)).sum()
}

/// On a kernel that keeps no such count for each process, that of the whole machine.
pub fn machine_io() -> Option<u64> {
    let counts = files::read_line("/proc/vmstat").filter(|_| !files::exists("/proc/self/io"))?;
    Some(["pgpgin ", "pgpgout "].iter().filter_map(|label| labelled(&counts, label)).sum())
}

/// Whether there is a process with this pid, or for a negative one a group. It needs no /proc.
pub fn exists(pid: i32) -> bool {
    kill(Pid::from_raw(pid), None) != Err(nix::Error::ESRCH)
}

/// The number in a pid file; `None` if there is no such file.
pub fn pid_in(path: &str) -> Option<Option<i32>> {
    let mut bytes = [0; 32];
    let mut opened = files::open(path, libc::O_RDONLY | libc::O_NONBLOCK).ok()?;
    let length = std::io::Read::read(&mut opened, &mut bytes).unwrap_or(0);
    let text = String::from_utf8_lossy(&bytes[..length]);
    Some(
        text.trim().lines().next().and_then(|line| line.trim().parse().ok()).filter(|pid| *pid > 0),
    )
}

/// Waits for a child of a process that has no loop.
pub fn wait_for(pid: i32) -> Exit {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the result.
    let waited = unsafe { libc::waitpid(pid, &raw mut status, 0) };
    if waited == pid { exit_from(status) } else { Exit::Unknown }
}

/// The variables that the process was started with.
pub fn environment(pid: i32) -> Vec<(String, String)> {
    let bytes = files::read(&format!("/proc/{pid}/environ"), 1 << 20).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split('\0')
        .filter_map(|entry| entry.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The executable file that `program` names, searching `path` if it has no slash.
pub fn find_program(program: &str, path: &str) -> Option<String> {
    let runs = |file: &String| {
        access(file.as_str(), AccessFlags::X_OK).is_ok()
            && std::fs::metadata(file).is_ok_and(|file| file.is_file())
    };
    if program.contains('/') {
        return Some(program.into()).filter(runs);
    }
    path.split(':')
        .filter(|folder| !folder.is_empty())
        .map(|folder| format!("{folder}/{program}"))
        .find(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surveyed(mut lists: impl Iterator<Item = Vec<i32>>) -> Vec<i32> {
        let mut looked = Vec::new();
        survey(&mut || lists.next().expect("one more list"), &mut |pid| looked.push(pid));
        looked
    }

    #[test]
    fn a_survey_finds_a_child_that_was_born_meanwhile() {
        assert_eq!(surveyed([vec![1, 7], vec![1, 8], vec![1, 8]].into_iter()), [1, 7, 8]);
    }

    #[test]
    fn a_survey_ends_though_the_forking_does_not() {
        assert_eq!(surveyed((1..).map(|pid| vec![pid])).len(), MOST_LISTS);
    }
}
