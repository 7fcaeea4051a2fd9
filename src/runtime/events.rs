//! The supervisor's own log: JSON lines for `stoker events`, and plain lines for the console.

use super::Runtime;
use crate::protocol::object;
use crate::store::{log::Log, paths::RuntimeDir};
use crate::sys::{clock, descriptors, files};
use nix::poll::PollFlags;
use std::fs::File;
use std::io::{self, IsTerminal, Write};

const LOG_SIZE: u64 = 128 << 10;
/// A pipe that is ready for writing takes this much without blocking.
const MAX_CONSOLE_LINE: usize = 2000;

pub struct Events {
    log: Log,
    /// Standard error opened again without blocking, if it is a terminal: a serial console that
    /// is held up by flow control would otherwise stop the loop.
    terminal: Option<File>,
    unprinted: u64,
}

impl Events {
    pub fn new(dir: &RuntimeDir) -> Self {
        let folder = dir.file("events");
        // Without it, events still reach the console.
        let _ = files::make_folders(&folder, 0o700);
        let reopen = || files::open("/proc/self/fd/2", libc::O_WRONLY | libc::O_NONBLOCK).ok();
        Self {
            log: Log::new(folder, LOG_SIZE),
            terminal: io::stderr().is_terminal().then(reopen).flatten(),
            unprinted: 0,
        }
    }

    fn print(&mut self, line: &str) {
        let line = crate::base::text::one_line(line, MAX_CONSOLE_LINE);
        let text = match self.unprinted {
            0 => format!("stoker: {line}\n"),
            count => {
                format!("stoker: ({count} lines not shown; see stoker events)\nstoker: {line}\n")
            }
        };
        let printed = match &mut self.terminal {
            Some(terminal) => terminal.write_all(text.as_bytes()).is_ok(),
            None => {
                descriptors::is_ready(&io::stderr(), PollFlags::POLLOUT)
                    && io::stderr().write_all(text.as_bytes()).is_ok()
            }
        };
        self.unprinted = if printed { 0 } else { self.unprinted + 1 };
    }
}

impl Runtime {
    pub(super) fn log(&mut self, job: Option<&str>, event: &str, message: &str) {
        let message = self.current.mask(message);
        self.events.print(&job.map_or(message.clone(), |job| format!("{job}: {message}")));
        let entry = object(&mut [
            ("time", clock::date().into()),
            ("uptime_ms", self.now.0.into()),
            ("job", job.into()),
            ("event", event.into()),
            ("message", message.into()),
        ]);
        self.events.log.append(format!("{entry}\n").as_bytes());
        self.revision += 1;
    }
}
