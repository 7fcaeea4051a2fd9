//! The client's end of the control socket.

mod ending;
pub mod feed;
mod follow;
pub mod known;
mod order;
mod places;
#[cfg(feature = "inspect")]
pub mod usage;
pub mod when;

pub use ending::end;
pub use follow::{Subject, until};
pub use order::{await_result, order};
#[cfg(feature = "inspect")]
pub use places::configured_places;
pub use places::{locate, own_job, own_runtime_dir, runtime_dir, source};

use crate::base::decode::from_json;
use crate::base::error::Explain;
use crate::base::print::{self, Stream, remark};
use crate::base::time::{Span, Time};
use crate::protocol::{
    Failure, Line, MAX_REQUEST, NOT_RUNNING, Request, Setting, Status, TOO_LONG,
};
use crate::store::paths::RuntimeDir;
use crate::sys::clock;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::cell::Cell;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;

const UNREADABLE: &str =
    "the supervisor's answer cannot be read; after an upgrade, run: stoker reexec";
const RETRY_PAUSE: Span = Span(100);
/// Init starts a supervisor that has died again within this.
const RESTART_GRACE: Span = Span::seconds(15);
/// A plain question that takes longer than this has met a supervisor that is stopped or stuck.
const ANSWER_TIMEOUT: Span = Span::seconds(60);

const NO_ANSWER: &str = "the supervisor does not answer";

thread_local!(static IS_GIVEN_UP: Cell<bool> = const { Cell::new(false) });

/// From now on, every client of this process acts as if no supervisor were running.
#[cfg(feature = "inspect")]
pub fn give_up_on_supervisor() {
    IS_GIVEN_UP.set(true);
}

pub struct Client {
    pub dir: RuntimeDir,
    /// When to stop waiting, for whatever it is.
    pub deadline: Time,
    /// How long an absent supervisor is waited for.
    pub grace: Span,
    /// The last thing that was waited for.
    pub progress: String,
    /// Progress is not shown before this, so that quick commands stay quiet.
    quiet_until: Time,
    /// The gist of `progress`, and of what was last shown.
    gist: String,
    shown: String,
    /// A supervisor has reported progress with the request.
    has_progressed: bool,
}

impl Client {
    pub fn new(dir: RuntimeDir) -> Self {
        let quiet_until = clock::now() + Span(300);
        Self {
            dir,
            deadline: Time::NEVER,
            grace: Span::ZERO,
            progress: String::new(),
            quiet_until,
            gist: String::new(),
            shown: String::new(),
            has_progressed: false,
        }
    }

    /// Shows no progress.
    pub fn keep_quiet(&mut self) {
        self.quiet_until = Time::NEVER;
    }

    /// `T` is the request's own kind of answer.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        Ok(from_json(&self.ask_for_json(request)?).ok_or(UNREADABLE)?)
    }

    /// Of one job, or of all.
    pub fn status(&mut self, name: Option<&str>) -> Result<Status, Failure> {
        self.ask_for_status(&Request::Status { name: name.map(String::from), seen: None })
    }

    fn ask_for_status(&mut self, request: &Request) -> Result<Status, Failure> {
        Status::decode(self.ask_for_json(request)?).ok_or(UNREADABLE.into())
    }

    /// By key.
    pub fn settings(&mut self, wanted: Option<String>) -> Result<Vec<(String, Setting)>, Failure> {
        let Value::Object(table) = self.ask_for_json(&Request::Get(wanted))? else {
            return Err(UNREADABLE.into());
        };
        let decode = |(key, setting)| Ok((key, from_json(&setting).ok_or(UNREADABLE)?));
        table.into_iter().map(decode).collect()
    }

    /// Asks until the supervisor is not too busy to answer.
    fn ask_for_json(&mut self, request: &Request) -> Result<Value, Failure> {
        let (mut missed, mut text) = (None, request.encode());
        loop {
            match self.exchange(request, &mut text) {
                Err(failure) if failure.busy => {
                    missed = None;
                    self.show(format!("waiting: {}", failure.message));
                }
                Err(failure)
                    if failure.exit == NOT_RUNNING
                        && *missed.get_or_insert(clock::now()) + self.grace > clock::now() =>
                {
                    self.show("waiting for the supervisor".into());
                }
                Err(failure) => return Err(failure),
                Ok(answer) => return Ok(answer),
            }
            if clock::now() >= self.deadline {
                return Err(self.timed_out());
            }
            std::thread::sleep(RETRY_PAUSE.duration());
        }
    }

    /// Says on standard error what is being waited for, unless that is no news.
    pub fn show(&mut self, progress: String) {
        self.show_with_detail(progress.clone(), progress);
    }

    /// It is news only if `gist` has changed. Countdowns would otherwise fill the screen.
    pub fn show_with_detail(&mut self, gist: String, progress: String) {
        self.gist = gist;
        self.progress = crate::base::text::printable(&progress);
        self.show_news();
    }

    fn show_news(&mut self) {
        if self.gist != self.shown && clock::now() >= self.quiet_until {
            remark!("{}", self.progress);
            self.shown.clone_from(&self.gist);
        }
    }

    pub fn timed_out(&self) -> Failure {
        format!("timed out {}", self.progress).trim_end().to_owned().into()
    }

    /// Sends `text`, and leaves in it what to send next time.
    fn exchange(&mut self, request: &Request, text: &mut String) -> Result<Value, Failure> {
        let path = self.dir.file("control");
        if text.len() > MAX_REQUEST {
            return Err(Failure::invalid(TOO_LONG));
        }
        let absent = |cause| {
            Failure::new(NOT_RUNNING, format!("no supervisor is running in {}{cause}", self.dir.0))
        };
        if IS_GIVEN_UP.get() {
            return Err(Failure::new(NOT_RUNNING, NO_ANSWER));
        }
        let mut stream = match UnixStream::connect(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
            {
                return Err(absent(""));
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(format!(
                    "cannot connect to {path}: Permission denied; see the key read_group"
                )
                .into());
            }
            other => other.cannot("connect to", &path)?,
        };
        // Any other order may have been carried out, and must not be given twice.
        let is_repeatable = request.is_ending() || matches!(request, Request::Change { .. });
        if is_repeatable {
            self.grace = RESTART_GRACE;
        }
        let gone = if request.is_question() || is_repeatable {
            Failure::busy("the supervisor is restarting")
        } else {
            absent(": it went away before it answered; see stoker status")
        };
        // A supervisor that refuses us closes early, and says why.
        let _ = stream.write_all(text.as_bytes());
        let patience = if matches!(request, Request::Status { seen: None, .. }) {
            ANSWER_TIMEOUT
        } else {
            Span::NEVER
        };
        let deadline = self.deadline.max(clock::now() + RETRY_PAUSE).min(clock::now() + patience);
        let (mut reader, mut line) = (BufReader::new(&stream), Vec::new());
        loop {
            let wake = if clock::now() < self.quiet_until {
                deadline.min(self.quiet_until)
            } else {
                deadline
            };
            // The quiet spell may have ended since this was last held back.
            self.show_news();
            let timeout =
                (wake != Time::NEVER).then(|| (wake - clock::now()).max(Span(1)).duration());
            match stream
                .set_read_timeout(timeout)
                .and_then(|()| reader.read_until(b'\n', &mut line))
            {
                Err(error) if error.kind() == ErrorKind::WouldBlock && clock::now() < deadline => {
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && deadline < self.deadline => {
                    return Err(NO_ANSWER.into());
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(self.timed_out()),
                Err(_) | Ok(_) => {}
            }
            match Line::decode(&std::mem::take(&mut line)) {
                Some(Line::Progress(progress)) => {
                    self.has_progressed = true;
                    self.show(progress);
                }
                Some(Line::Printed(Stream::Output, text)) => print::out(&text),
                Some(Line::Printed(Stream::Error, text)) => print::error(&text),
                Some(Line::Last(answer)) => return answer,
                None => {
                    request
                        .repeated(self.has_progressed)
                        .inspect(|repeated| *text = repeated.encode());
                    return Err(gone);
                }
            }
        }
    }
}
