//! Pid files that outlast a power cut. No process is ever signalled because a file names it.

use crate::plan::PidFile;
use crate::sys::{files, process};

/// Who owns the file, if its program is running. A file that names anything else is removed.
pub fn occupant(file: &PidFile) -> Option<String> {
    let mut bytes = [0; 32];
    let mut opened = files::open(&file.path, libc::O_RDONLY | libc::O_NONBLOCK).ok()?;
    let length = std::io::Read::read(&mut opened, &mut bytes).unwrap_or(0);
    let pid = String::from_utf8_lossy(&bytes[..length]).trim().parse::<i32>().ok();
    let comm = process::comm_of(&file.comm);
    // A thread has a folder in /proc too, but its id is not that of its process.
    let is_process = |pid: i32| process::status_field(pid, "Tgid:") == u64::try_from(pid).ok();
    match pid.and_then(process::stat) {
        Some(stat) if !stat.dead && stat.comm == comm && is_process(stat.process.pid) => {
            Some(format!("{} names a running {comm}, pid {}", file.path, stat.process.pid))
        }
        _ => {
            files::remove(&file.path);
            None
        }
    }
}
