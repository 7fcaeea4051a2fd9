//! The helper that sends lines to syslog. The logs are its queue: beside each, the file `sent` says
//! how far it has got. So a line is only lost if it is rotated away before the receiver takes it.

use super::{REMOVED, STATUS_FILE, status};
use crate::base::calendar::{Zone, short_date};
use crate::base::decode::from_json;
use crate::base::error::{Explain, Result};
use crate::base::text::{among, one_line};
use crate::base::time::{Span, Time};
use crate::plan::settings::Secrets;
use crate::protocol::{EventEntry, LogPosition, SyslogStatus, date_of};
use crate::store::lines::{Line, Reader};
use crate::store::log;
use crate::store::{paths::RuntimeDir, versioned};
use crate::sys::{clock, files};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

const VERSION: u64 = 1;
const PAUSE: Duration = Duration::from_millis(100);
/// How long a send may take, and the pause after one has failed.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a shutdown waits for the lines of one exit.
const LAST_PASS: Span = Span::seconds(2);
/// It ends after this many looks that find nothing.
const LINGER: usize = 10;
/// RFC 3164's limit. A longer line becomes several records.
const MAX_RECORD: usize = 1024;
/// Facility `daemon`, with the levels `info` and `warning`.
const INFO: u8 = 30;
const WARNING: u8 = 28;
const WARNINGS: &str = "warning failed exited unhealthy killed slow rollback";

pub struct Forwarder<'a> {
    dir: &'a RuntimeDir,
    path: &'a str,
    secrets: &'a Secrets,
    zone: Zone,
    /// What is true, and what the status file says.
    status: SyslogStatus,
    stored: SyslogStatus,
    /// Of each long line that the receiver has not taken whole.
    unfinished: Vec<Unfinished>,
}

struct Unfinished {
    folder: String,
    start: LogPosition,
    sent_bytes: usize,
}

/// A log, and whose it is. The events are no job's.
struct Source {
    folder: String,
    job: Option<String>,
    is_removed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    WholeLines,
    /// A line that has not ended is sent too.
    All,
    /// What cannot be sent by this time is dropped.
    Last(Time),
}

fn connect(path: &str) -> Result<UnixDatagram> {
    let socket = UnixDatagram::unbound().cannot("make", "a socket")?;
    socket
        .set_write_timeout(Some(PATIENCE))
        .and_then(|()| socket.connect(path))
        .cannot("connect to", path)?;
    Ok(socket)
}

/// In place and in one call, so that a kill leaves the old position or the new.
fn note(mark: &File, at: LogPosition) -> std::io::Result<()> {
    let text =
        format!("{{\"version\":{VERSION},\"at\":[{:20},{:20}]}}\n", at.generation, at.offset);
    mark.write_all_at(text.as_bytes(), 0)
}

impl<'a> Forwarder<'a> {
    pub fn new(dir: &'a RuntimeDir, path: &'a str, secrets: &'a Secrets) -> Self {
        let (stored, zone) = (status(dir), clock::local_zone());
        Self { dir, path, secrets, zone, status: stored.clone(), stored, unfinished: Vec::new() }
    }

    /// Returns once all has been sent, however long that takes.
    pub fn run(mut self) {
        let mut quiet = 0;
        while quiet <= LINGER {
            let has_sent = self.pass(if quiet == LINGER { Pass::All } else { Pass::WholeLines });
            let has_failed = self.status.failure.is_some();
            quiet = if has_sent || has_failed { 0 } else { quiet + 1 };
            std::thread::sleep(if has_failed { PATIENCE } else { PAUSE });
        }
    }

    pub fn finish(mut self) {
        // A receiver that has failed already is not waited for again at each exit.
        let time = if self.status.failure.is_some() { Span::ZERO } else { LAST_PASS };
        self.pass(Pass::Last(clock::now() + time));
    }

    fn sources(&self) -> Vec<Source> {
        let events = Source { folder: self.dir.file("events"), job: None, is_removed: false };
        let mut sources = vec![events];
        for (parent, is_removed) in [(self.dir.file(REMOVED), true), (self.dir.file("jobs"), false)]
        {
            sources.extend(files::list(&parent).iter().map(|name| Source {
                folder: format!("{parent}/{name}"),
                job: name.split('~').next().map(String::from),
                is_removed,
            }));
        }
        sources
    }

    /// Looks at each log once. Returns true if there were lines to send.
    fn pass(&mut self, pass: Pass) -> bool {
        // Anew each time, since the receiver may have been restarted.
        let (mut socket, mut is_behind, mut has_sent) = (connect(self.path), false, false);
        for source in self.sources() {
            let Some((mark, mut at)) = self.resume(&source.folder) else { continue };
            let end = log::tail(&source.folder, 0).1;
            is_behind |= at != end;
            if let Some(receiver) = socket.as_ref().ok().filter(|_| at != end) {
                let before = at;
                socket = match self.send_log(receiver, &source, &mark, &mut at, pass) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        Err(format!("{} is not being read", self.path).into())
                    }
                    other => other.cannot("send to", self.path).and(socket),
                };
                has_sent |= at != before;
            }
            let is_last_chance = source.is_removed || matches!(pass, Pass::Last(_));
            if is_last_chance && socket.is_err() && note(&mark, end).is_ok() {
                let lost = log::distance(&source.folder, at, end);
                self.status.dropped_bytes += if lost == usize::MAX { 0 } else { lost as u64 };
                at = end;
            }
            if source.is_removed && at == end {
                let _ = std::fs::remove_dir_all(&source.folder);
            }
        }
        self.status.failure = socket.err().filter(|_| is_behind).map(String::from);
        if self.status != self.stored {
            self.stored = self.status.clone();
            let text = versioned::encode(VERSION, &self.stored);
            // A full runtime folder is reported by the supervisor.
            let _ = files::replace(&self.dir.file(STATUS_FILE), text.as_bytes(), 0o600);
        }
        has_sent
    }

    /// Sends the lines from `at` on, which moves with them.
    fn send_log(
        &mut self,
        socket: &UnixDatagram,
        source: &Source,
        mark: &File,
        at: &mut LogPosition,
        pass: Pass,
    ) -> std::io::Result<()> {
        let mut reader = Reader::new(source.folder.clone(), *at);
        let lines = reader.read(pass != Pass::WholeLines || source.is_removed);
        // What was rotated away just now is counted at the next look.
        if reader.skipped {
            return Ok(());
        }
        let ends = lines.iter().skip(1).map(|next| next.start).chain([reader.position()]);
        for (line, end) in lines.iter().zip(ends) {
            if let Pass::Last(deadline) = pass {
                socket
                    .set_write_timeout(Some((deadline - clock::now()).max(Span(1)).duration()))?;
            }
            self.send(socket, source, line)?;
            note(mark, end)?;
            *at = end;
        }
        Ok(())
    }

    /// The file `sent`, and where to go on. What has been rotated away meanwhile is counted.
    fn resume(&mut self, folder: &str) -> Option<(File, LogPosition)> {
        let path = format!("{folder}/sent");
        let mark = files::open(&path, libc::O_WRONLY | libc::O_CREAT).ok()?;
        let stored = versioned::envelope(&files::read(&path, 256).ok()?).unwrap_or_default().1;
        let [generation, offset] = [0, 1].map(|index| stored["at"][index].as_u64().unwrap_or(0));
        let (at, lost) = log::skip_lost(folder, LogPosition { generation, offset });
        // Also at first: nothing must be sent that cannot be noted as sent.
        if at.generation != generation || stored.is_null() {
            note(&mark, at).ok()?;
        }
        self.status.dropped_bytes += lost;
        Some((mark, at))
    }

    /// Every record has a date and a tag, or a receiver would take the start of the text for them.
    fn send(&mut self, socket: &UnixDatagram, source: &Source, line: &Line) -> std::io::Result<()> {
        let job = source.job.as_deref();
        let (priority, text) = match job {
            Some(_) => (INFO, line.masked(self.secrets)),
            None => {
                let Some(entry) = from_json::<EventEntry>(
                    &serde_json::from_slice(&line.text).unwrap_or_default(),
                ) else {
                    return Ok(());
                };
                let job = entry.job.map(|job| job + ": ").unwrap_or_default();
                (if among(&entry.event, WARNINGS) { WARNING } else { INFO }, job + &entry.message)
            }
        };
        // A colon would end the tag. No job's name has a plus, or begins with an underscore.
        let tag = job.map_or("stoker".into(), |job| {
            if job == "stoker" { "_stoker".into() } else { job.replace(':', "+") }
        });
        let time = line.time.map_or(clock::date(), |time| date_of(time.0, clock::boot_date()));
        let head = format!("<{priority}>{} {tag}: ", short_date(time, &self.zone, ' '));
        let text = one_line(&text, usize::MAX);
        let text = text.trim_end();
        let earlier = self.unfinished.iter().position(|it| it.folder == source.folder);
        let earlier = earlier.map(|index| self.unfinished.swap_remove(index));
        let mut sent_bytes =
            earlier.filter(|it| it.start == line.start).map_or(0, |it| it.sent_bytes);
        while let Some(rest) = text.get(sent_bytes..).filter(|rest| !rest.is_empty()) {
            let part = one_line(rest, MAX_RECORD - head.len());
            socket.send(format!("{head}{part}").as_bytes()).inspect_err(|_| {
                let (folder, start) = (source.folder.clone(), line.start);
                self.unfinished.push(Unfinished { folder, start, sent_bytes });
            })?;
            sent_bytes += part.len();
        }
        Ok(())
    }
}
