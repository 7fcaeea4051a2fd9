//! `engine-reload`: has the engine reload, and fails unless it took the configuration. It would not
//! start with one that it refuses.
//!
//! At a shutdown, live-restore is turned off first, so that the SIGTERM that follows stops each
//! container by its own signal and timeout. A `stop` command would keep `unless-stopped` containers
//! down at the next boot.

use super::setup::Setup;
use super::{Call, log};
use crate::base::error::Result;
use crate::base::read;
use crate::base::text::json::read_object;
use crate::base::time::Span;
use crate::engine::api;
use crate::store::log::tail;
use crate::sys::{clock, files, process};
use nix::sys::signal::Signal;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

const PATIENCE: Span = Span::seconds(20);
/// After an error in the log, which may be about something else.
const PATIENCE_AFTER_ERROR: Span = Span::seconds(6);
/// Docker 28 may log a refusal after the line that says that it has reloaded.
const PAUSE: Span = Span(500);
const MOST_LOG: usize = 1 << 20;

/// Returns false if there is nothing to reload. A file that the user has named is never written.
fn turn_live_restore_off(setup: &Setup<'_>) -> Result<bool> {
    let Some(file) = setup.rendered else { return Ok(false) };
    let mut keys = read_object(&file.path)?;
    if keys.insert("live-restore".into(), false.into()).is_none_or(|was| was != true) {
        return Ok(false);
    }
    let mode = std::fs::metadata(&file.path).map_or(0o600, |file| file.mode() & 0o777);
    files::replace(
        &file.path,
        format!("{:#}\n", serde_json::Value::Object(keys)).as_bytes(),
        mode,
    )?;
    Ok(true)
}

/// The engine's events about itself, from now on.
struct Events {
    stream: Option<UnixStream>,
    received: Vec<u8>,
}

impl Events {
    fn open(call: &Call<'_>) -> Self {
        let now = clock::date_ms();
        let filter = "%7B%22type%22%3A%5B%22daemon%22%5D%7D";
        let path = format!("/events?filters={filter}&since={}.{:03}000000", now / 1000, now % 1000);
        let stream =
            call.job.listen.first().and_then(|listen| api::stream(&listen.address, &path).ok());
        Self { stream: stream.filter(|it| it.set_nonblocking(true).is_ok()), received: Vec::new() }
    }

    /// `None` while the engine has not agreed to send any.
    fn has_one(&mut self) -> Option<bool> {
        let _ = read::append_all(self.stream.as_mut()?, &mut self.received);
        let text = String::from_utf8_lossy(&self.received);
        let (head, body) = text.split_once("\r\n\r\n")?;
        (head.split(' ').nth(1) == Some("200")).then_some(!body.is_empty())
    }
}

/// Whether the log, as text or as JSON, has a field that begins so.
fn has_field(log: &str, key: &str, start: &str) -> bool {
    ["=", "=\"", "\":\""].iter().any(|between| log.contains(&format!("{key}{between}{start}")))
}

pub fn reload(call: &Call<'_>) -> Result<()> {
    if call.argument(1) == "shutdown" && !turn_live_restore_off(&Setup::of(call)?)? {
        return Ok(());
    }
    let main = call.main.ok_or("the engine does not run")?;
    let mark = format!("reloading, at uptime {} ms", clock::uptime().0);
    log(&mark);
    let mut events = Events::open(call);
    process::signal(main, Signal::SIGHUP);

    // A refusal can be in any words. Success is an event, or a line in the log.
    let (mut deadline, mut has_witness) = (clock::now() + PATIENCE, false);
    while clock::now() < deadline {
        std::thread::sleep(PAUSE.duration());
        let (bytes, _) = tail(&call.dir.job(&call.job.name), MOST_LOG);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.split_once(&mark).map_or("", |(_, after)| after);
        let has_event = events.has_one();
        let has_reloaded = has_field(text, "msg", "Reloaded configuration");
        if has_event == Some(true)
            || (has_reloaded && !has_field(text, "msg", "Error reconfiguring"))
        {
            return Ok(());
        }
        let has_ended = process::exit_of(main).is_some();
        let has_error = has_field(text, "level", "error") || has_field(text, "level", "fatal");
        has_witness |=
            has_ended || has_error || has_event.is_some() || has_field(text, "msg", "Got signal");
        if has_reloaded || has_ended {
            deadline = clock::now();
        } else if has_error {
            deadline = deadline.min(clock::now() + PATIENCE_AFTER_ERROR);
        }
    }
    // With no events and a quiet log, all there is to go by is that a refusal is always an error.
    if has_witness {
        Err(format!("{} did not confirm that it took the configuration", call.argument(0)).into())
    } else {
        Ok(())
    }
}
