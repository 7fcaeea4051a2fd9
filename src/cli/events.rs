//! `stoker events`

use super::{Args, Outcome, logs};
use crate::base::calendar::date;
use crate::base::text::one_line;
use crate::client::feed::Feed;
use crate::protocol::{EventEntry, corrected, to_json};

/// In 2001. A clock that shows less has not been set.
const UNSET: u64 = 1_000_000_000;

pub fn run(args: &Args) -> Outcome {
    let feed = Feed { events: true, ..logs::feed(args)? };
    feed.print(&args.runtime_dir(), args.source(), &|item, _| {
        let Some(entry) = item.event() else { return item.text.clone() };
        let time = item.time().map_or(entry.time, |time| corrected(entry.time, time));
        if args.flag("json") {
            // For programs it stays what the clock showed, so that they can see a jump.
            let time = if entry.time < UNSET { time } else { entry.time };
            return to_json(&EventEntry { time, ..entry }).to_string().into();
        }
        let (job, message) =
            (entry.job.as_deref().unwrap_or("stoker"), one_line(&entry.message, usize::MAX));
        format!("{} {:<9} {job}: {message}", date(time), entry.event).into()
    })
}
