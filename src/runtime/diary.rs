//! The supervisor's own records in the runtime folder, events and exits, and its lines for the console.

use super::helpers::Helpers;
use super::reactor::Reactor;
use super::token::Chore;
use crate::base::text::one_line;
use crate::policy::Event;
use crate::protocol::{EventEntry, ExitEntry, to_json};
use crate::store::log::Log;
use crate::store::paths::RuntimeDir;
use crate::sys::{clock, descriptors, files};
use nix::poll::PollFlags;
use std::fs::File;
use std::io::{self, IsTerminal, Write};

const EVENTS_SIZE: u64 = 128 << 10;
const EXITS_SIZE: u64 = 64 << 10;
/// A pipe that is ready for writing takes this much without blocking.
const MAX_CONSOLE_LINE: usize = 2000;
const MAX_QUEUED: usize = 32 << 10;
const MAX_CAUSE: usize = 500;

pub struct Diary {
    events: Log,
    exits: Log,
    exits_folder: String,
    console: Console,
    unprinted: u64,
    has_news: bool,
}

/// Standard error, by what could make a write to it wait.
enum Console {
    /// Opened again without blocking: a serial line can be held up by flow control.
    Terminal(File),
    /// The lines that wait for a helper.
    Disk(String),
    Other,
}

impl Diary {
    pub fn new(dir: &RuntimeDir) -> Self {
        // Without it, events still reach the console.
        let _ = files::make_folders(&dir.file("events"), 0o700);
        let reopen = || files::open("/proc/self/fd/2", libc::O_WRONLY | libc::O_NONBLOCK).ok();
        let console = match io::stderr().is_terminal().then(reopen).flatten() {
            Some(terminal) => Console::Terminal(terminal),
            None if files::is_on_disk(&io::stderr()) => Console::Disk(String::new()),
            None => Console::Other,
        };
        Self {
            events: Log::new(dir.file("events"), EVENTS_SIZE),
            exits: Log::new(dir.file("exits"), EXITS_SIZE),
            exits_folder: dir.file("exits"),
            console,
            unprinted: 0,
            has_news: false,
        }
    }

    /// `message` has been masked.
    pub fn log(&mut self, job: Option<String>, event: &str, message: String) -> EventEntry {
        self.print(&job.as_ref().map_or(message.clone(), |job| format!("{job}: {message}")));
        let (time, uptime_ms) = (clock::date(), clock::uptime().0);
        let entry = EventEntry { time, uptime_ms, job, event: event.into(), message };
        self.has_news = true;
        self.events.append(format!("{}\n", to_json(&entry)).as_bytes());
        entry
    }

    /// Gives the entry its time.
    pub fn remember(&mut self, reactor: &mut Reactor, mut entry: ExitEntry) {
        entry.time = clock::date();
        entry.uptime_ms = clock::uptime().0;
        entry.boot_id = clock::boot_id();
        entry.cause = one_line(&entry.cause, MAX_CAUSE);
        let _ = files::make_folders(&self.exits_folder, 0o700);
        self.exits.append(format!("{}\n", to_json(&entry)).as_bytes());
        reactor.tell(Event::HistoryAppended(entry.kind));
    }

    /// Whether anything has been logged since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// An earlier supervisor may have left exits that have not reached the flash.
    pub fn has_exits(&self) -> bool {
        files::exists(&self.exits_folder)
    }

    fn print(&mut self, line: &str) {
        let line = one_line(line, MAX_CONSOLE_LINE);
        let text = match self.unprinted {
            0 => format!("stoker: {line}\n"),
            count => {
                format!("stoker: ({count} lines not shown; see stoker events)\nstoker: {line}\n")
            }
        };
        let printed = match &mut self.console {
            Console::Terminal(terminal) => terminal.write_all(text.as_bytes()).is_ok(),
            Console::Disk(queued) => {
                (queued.len() < MAX_QUEUED).then(|| *queued += &text).is_some()
            }
            Console::Other => {
                descriptors::is_ready(&io::stderr(), PollFlags::POLLOUT)
                    && io::stderr().write_all(text.as_bytes()).is_ok()
            }
        };
        self.unprinted = if printed { 0 } else { self.unprinted + 1 };
    }

    /// Has a helper write the lines that wait. Before an exit, the last one is not waited for.
    pub fn flush_console(&mut self, reactor: &Reactor, helpers: &mut Helpers, is_last: bool) {
        let Console::Disk(queued) = &mut self.console else { return };
        let write = || {
            crate::base::print::error(queued.trim_end());
            Ok(().into())
        };
        if queued.is_empty() || (helpers.is_running(Chore::Console) && !is_last) {
            return;
        }
        helpers.let_go(Chore::Console);
        if helpers.start(reactor, Chore::Console, &write).is_ok() {
            *queued = String::new();
        }
    }
}
