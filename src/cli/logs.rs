//! `stoker logs`

use super::{Args, Outcome};
use crate::base::calendar::date;
use crate::client::feed::{Feed, is_boot_before};
use crate::client::when;
use crate::protocol::{Failure, LogEntry, to_json};

pub fn run(args: &Args) -> Outcome {
    let timed = args.flag("timestamps");
    let feed = Feed { output: true, merged: timed, ..feed(args)? };
    feed.print(&args.runtime_dir(), args.source(), &|item, width| {
        if args.flag("json") {
            let line = String::from_utf8_lossy(&item.text).into();
            let entry = LogEntry {
                job: item.job.into(),
                line,
                time: item.time(),
                uptime_ms: item.uptime_ms,
            };
            return to_json(&entry).to_string().into();
        }
        let mut lead = String::new();
        if timed {
            lead = format!("{:<20} ", item.time().map_or("-".into(), date));
        }
        if args.words.len() != 1 {
            lead += &format!("{:<width$} | ", item.job);
        }
        [lead.as_bytes(), &item.text].concat()
    })
}

/// By the options that `logs` and `events` share.
pub fn feed(args: &Args) -> Result<Feed, Failure> {
    let feed = Feed {
        names: args.words.clone(),
        boot_before: args.value("boot").map_or(Ok(false), is_boot_before)?,
        since: args.value("since").map(|text| when::parse("since", text)).transpose()?,
        count: args.lines(usize::MAX)?,
        follow: args.flag("follow"),
        ..Feed::default()
    };
    if feed.follow && feed.boot_before {
        return Err(Failure::invalid("--follow: the boot before has ended"));
    }
    Ok(feed)
}
