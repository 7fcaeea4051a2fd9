//! Whether the kernel has killed a process for want of memory.

use super::{clock, files};
use std::io::{ErrorKind, Read};

/// No record of the kernel's log is longer.
const MAX_RECORD: usize = 8192;
const MAX_RECORDS: usize = 20_000;

/// `start` is when the job's process began, in clock ticks since boot. The kernel logs the kill
/// before the process can exit, for a cgroup's limit as for the whole machine.
pub fn has_killed(pid: i32, start: u64) -> bool {
    if has_never_killed() {
        return false;
    }
    let Ok(mut log) = files::open("/dev/kmsg", libc::O_RDONLY | libc::O_NONBLOCK) else {
        return false;
    };
    let mut record = vec![0; MAX_RECORD];
    for _ in 0..MAX_RECORDS {
        match log.read(&mut record) {
            Ok(size @ 1..)
                if tells_of(
                    &String::from_utf8_lossy(&record[..size]),
                    pid,
                    clock::ticks_to_ms(start),
                ) =>
            {
                return true;
            }
            Ok(1..) => {}
            // Records have been overwritten meanwhile.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Ok(0) | Err(_) => break,
        }
    }
    false
}

/// A restart waits for this, so it reads once, and leaves a count beyond the first page unseen.
fn has_never_killed() -> bool {
    let mut counts = [0; 4096];
    let read = files::open("/proc/vmstat", libc::O_RDONLY).and_then(|mut it| it.read(&mut counts));
    read.is_ok() && counts.split(|byte| *byte == b'\n').any(|line| line == b"oom_kill 0")
}

/// A record is `PRIORITY,NUMBER,MICROSECONDS,FLAGS;TEXT`. Only the kernel's have a priority below 8.
fn tells_of(record: &str, pid: i32, since_ms: u64) -> bool {
    let number = |index| record.split(',').nth(index).and_then(|field| field.parse::<u64>().ok());
    // The log's clock may lag a little behind that of the processes.
    record.contains(&format!("Killed process {pid} ("))
        && number(0).is_some_and(|priority| priority < 8)
        && number(2).is_some_and(|time| time / 1000 + since_ms / 1000 + 1000 >= since_ms)
}

#[cfg(test)]
mod tests {
    use super::tells_of;

    #[rstest::rstest]
    #[case::machine("3,512,90000000,-;Out of memory: Killed process 77 (a) total-vm:9kB", true)]
    #[case::cgroup("3,512,90000000,-;Memory cgroup out of memory: Killed process 77 (a)", true)]
    #[case::another("3,512,90000000,-;Out of memory: Killed process 777 (a)", false)]
    #[case::earlier_owner_of_the_pid("3,9,20000000,-;Out of memory: Killed process 77 (b)", false)]
    #[case::written_by_a_program("11,512,90000000,-;Killed process 77 (a)", false)]
    fn only_the_kernels_word_on_this_process_counts(#[case] record: &str, #[case] counts: bool) {
        assert_eq!(tells_of(record, 77, 60_000), counts);
    }
}
