//! One boot command at a time, whoever has been killed meanwhile.
//!
//! A helper holds a lock on one file while its command runs. It writes the command's pid and
//! deadline there, in case it is killed too.

use crate::base::error::{Explain, Result};
use crate::base::process::Process;
use crate::base::time::{Span, Time};
use crate::sys::{clock, files, process};
use nix::sys::signal::Signal;
use std::fs::File;
use std::os::unix::fs::FileExt;

const PAUSE: Span = Span(20);
/// A command that is killed may be in the middle of a write, or stuck in one for good.
const TIME_TO_DIE: Span = Span::seconds(10);

pub struct Turn(File);

impl Turn {
    /// Waits until an earlier command has ended, and kills it when its time is up.
    pub fn take(path: &str) -> Result<Self> {
        let file = files::open(path, libc::O_RDWR | libc::O_CREAT).cannot("open", path)?;
        files::lock(&file);
        if let Some((earlier, deadline)) = last_command(path) {
            let give_up_at = deadline.max(clock::now()) + TIME_TO_DIE;
            while process::exit_of(earlier).is_none() && clock::now() < give_up_at {
                if clock::now() >= deadline {
                    process::signal_pid(-earlier.pid, Signal::SIGKILL);
                }
                std::thread::sleep(PAUSE.duration());
            }
        }
        Ok(Self(file))
    }

    pub fn sign(&self, pid: i32, deadline: Time) {
        let start = process::stat(pid).map_or(0, |stat| stat.process.start);
        let _ = self.0.write_all_at(format!("{pid} {start} {} \n", deadline.0).as_bytes(), 0);
    }
}

fn last_command(path: &str) -> Option<(Process, Time)> {
    let line = files::read_line(path)?;
    let mut numbers = line.split(' ').map(|word| word.parse::<u64>().ok());
    let pid = i32::try_from(numbers.next()??).ok().filter(|pid| *pid > 1)?;
    Some((Process { pid, start: numbers.next()?? }, Time(numbers.next()??)))
}
