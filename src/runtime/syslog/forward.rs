//! The helper that sends lines to syslog. The logs are its queue: beside each, the file `sent` says
//! how far it has got. So a line is only lost if it is rotated away before the receiver takes it.

use super::{STATUS_FILE, status};
use crate::base::calendar::{Zone, short_date};
use crate::base::decode::from_json;
use crate::base::error::{Explain, Result};
use crate::base::text::{among, one_line};
use crate::plan::settings::Secrets;
use crate::protocol::{EventEntry, LogPosition, date_of};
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
/// It ends after this many looks that find nothing.
const LINGER: usize = 10;
/// RFC 3164's limit. A longer line becomes several records.
const MAX_RECORD: usize = 1024;
/// Facility `daemon`, with the levels `info` and `warning`.
const INFO: u8 = 30;
const WARNING: u8 = 28;
const WARNINGS: &str = "warning failed exited unhealthy killed slow rollback";

struct Forwarder<'a> {
    secrets: &'a Secrets,
    zone: Zone,
    dropped: u64,
}

/// Returns once all has been sent, however long that takes.
pub fn run(dir: &RuntimeDir, path: &str, secrets: &Secrets) {
    let mut stored = status(dir);
    let mut forwarder =
        Forwarder { secrets, zone: clock::local_zone(), dropped: stored.dropped_bytes };
    let mut quiet = 0;
    while quiet <= LINGER {
        // Anew each time, since the receiver may have been restarted.
        let (mut socket, mut is_behind) = (connect(path), false);
        let (jobs, mut has_sent) = (files::list(&dir.file("jobs")), false);
        for job in [None].into_iter().chain(jobs.iter().map(|job| Some(job.as_str()))) {
            let folder = job.map_or(dir.file("events"), |job| dir.job(job));
            let Some((mark, at)) = forwarder.resume(&folder) else { continue };
            if at == log::tail(&folder, 0).1 {
                continue;
            }
            is_behind = true;
            let Ok(receiver) = &socket else { continue };
            let mut reader = Reader::new(folder, at);
            let lines = reader.read(quiet == LINGER);
            has_sent |= !lines.is_empty();
            // What was rotated away just now is counted at the next look.
            if !reader.skipped {
                let ends = lines.iter().skip(1).map(|next| next.start).chain([reader.position()]);
                let sent = lines.iter().zip(ends).try_for_each(|(line, end)| {
                    forwarder.send(receiver, job, line).and_then(|()| note(&mark, end))
                });
                socket = match sent {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        Err(format!("{path} is not being read").into())
                    }
                    other => other.cannot("send to", path).and(socket),
                };
            }
        }
        let failure = socket.err().filter(|_| is_behind).map(String::from);
        quiet = if has_sent || failure.is_some() { 0 } else { quiet + 1 };
        if (forwarder.dropped, &failure) != (stored.dropped_bytes, &stored.failure) {
            (stored.dropped_bytes, stored.failure) = (forwarder.dropped, failure);
            // A full runtime folder is reported by the supervisor.
            let _ = files::replace(
                &dir.file(STATUS_FILE),
                versioned::encode(VERSION, &stored).as_bytes(),
                0o600,
            );
        }
        std::thread::sleep(if stored.failure.is_some() { PATIENCE } else { PAUSE });
    }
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

impl Forwarder<'_> {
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
        self.dropped += lost;
        Some((mark, at))
    }

    /// Every record has a date and a tag, or a receiver would take the start of the text for them.
    fn send(&self, socket: &UnixDatagram, job: Option<&str>, line: &Line) -> std::io::Result<()> {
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
        let mut rest = text.trim_end();
        while !rest.is_empty() {
            let part = one_line(rest, MAX_RECORD - head.len());
            socket.send(format!("{head}{part}").as_bytes())?;
            rest = &rest[part.len()..];
        }
        Ok(())
    }
}
