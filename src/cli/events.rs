//! `stoker events`

use super::logs::print_logs;
use super::{Args, Outcome};
use crate::client::{Client, text};
use crate::protocol::{NOT_RUNNING, Request};
use serde_json::Value;
use std::time::{Duration, UNIX_EPOCH};

/// The last second of the year 9999, beyond which no date can be printed.
const LAST_DATE: u64 = 253_402_300_799;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let asked = Client::new(dir.clone()).ask(&Request::Status { name: None, seen: None }).map(drop);
    if asked.as_ref().is_err_and(|failure| failure.exit != NOT_RUNNING) {
        return asked;
    }
    print_logs(args, &[dir.file("events")], asked.is_ok(), &|_, line| {
        let event = serde_json::from_slice::<Value>(line).ok().filter(|_| !args.flag("json"));
        event.map_or(line.into(), |event| {
            let job = event["job"].as_str().unwrap_or("stoker");
            format!(
                "{} {:<9} {job}: {}",
                date(&event),
                text(&event["event"]),
                text(&event["message"])
            )
            .into()
        })
    })?;
    asked
}

/// The `time` of an event or an exit, in UTC.
pub fn date(entry: &Value) -> String {
    let seconds = entry["time"].as_u64().unwrap_or(0).min(LAST_DATE);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}
