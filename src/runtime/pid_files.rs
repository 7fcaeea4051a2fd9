//! Pid files that outlast a power cut. No process is ever signalled because a file names it.

use crate::plan::PidFile;
use crate::sys::{files, process};

/// Who owns the file, if its program is running. A file that names anything else is removed.
pub fn occupant(file: &PidFile) -> Option<String> {
    let (path, comm) = (&file.path, process::comm_of(&file.comm));
    let pid = process::pid_in(path)?.filter(|pid| process::exists(*pid));
    // A thread has a folder in /proc too, but its id is not that of its process.
    let is_thread = |pid: i32| {
        process::status_field(pid, "Tgid:").is_some_and(|own| Ok(own) != u64::try_from(pid))
    };
    match pid.map(|pid| (pid, process::stat(pid))) {
        Some((pid, Some(stat))) if !stat.dead && stat.comm == comm && !is_thread(pid) => {
            Some(format!("{path} names a running {comm}, pid {pid}"))
        }
        Some((pid, None)) => {
            Some(format!("{path} names pid {pid}, which runs, and /proc does not say what it is"))
        }
        Some(_) | None => {
            files::remove(path);
            None
        }
    }
}
