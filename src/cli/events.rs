//! `stoker events`

use super::{Args, Outcome, logs};
use crate::base::text::one_line;
use crate::client::feed::Feed;
use crate::client::when::date;
use crate::protocol::to_json;

pub fn run(args: &Args) -> Outcome {
    let feed = Feed { events: true, ..logs::feed(args)? };
    feed.print(&args.runtime_dir(), args.source(), &|item, _| match item.event() {
        None => item.text.clone(),
        Some(entry) if args.flag("json") => to_json(&entry).to_string().into(),
        Some(entry) => {
            let (job, message) =
                (entry.job.as_deref().unwrap_or("stoker"), one_line(&entry.message, usize::MAX));
            format!("{} {:<9} {job}: {message}", date(entry.time), entry.event).into()
        }
    })
}
