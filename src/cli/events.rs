//! `stoker events`

use super::logs::print_logs;
use super::{Args, Outcome};
use crate::client::Client;
use crate::protocol::{EventEntry, NOT_RUNNING};
use std::time::{Duration, UNIX_EPOCH};

/// The last second of the year 9999, beyond which no date can be printed.
const LAST_DATE: u64 = 253_402_300_799;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let asked = Client::new(dir.clone()).status(None).map(drop);
    if asked.as_ref().is_err_and(|failure| failure.exit != NOT_RUNNING) {
        return asked;
    }
    print_logs(args, &[dir.file("events")], asked.is_ok(), &|_, line| {
        let event = serde_json::from_slice(line).and_then(serde_json::from_value::<EventEntry>);
        event.ok().filter(|_| !args.flag("json")).map_or(line.into(), |entry| {
            let job = entry.job.as_deref().unwrap_or("stoker");
            format!("{} {:<9} {job}: {}", date(entry.time), entry.event, entry.message).into()
        })
    })?;
    asked
}

/// Unix seconds, in UTC.
pub fn date(time: u64) -> String {
    let seconds = time.min(LAST_DATE);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}
