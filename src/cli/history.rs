//! `stoker history`. It works without a supervisor too, as on a card taken out of a dead board.

use super::{Args, Outcome};
use crate::base::calendar::date;
use crate::base::print::{remark, say};
use crate::client::locate;
use crate::protocol::Kind;
use crate::store::history::{History, typed};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let places = locate(&dir, args.source())?;
    let (History { mut exits }, problem) = History::read(&places.state_dir, &dir);
    if let Some(cause) = places.state_doubt.or(problem) {
        remark!("warning: earlier exits may be missing: {cause}");
    }
    if let Some(name) = args.name() {
        // For people, the ends of boots are part of a job's story, from its first entry on.
        let mut has_begun = false;
        exits.retain(|exit| {
            let entry = typed(exit);
            has_begun |= entry.job == name;
            entry.job == name || (has_begun && entry.kind == Kind::Boot && !args.flag("json"))
        });
    }
    if args.flag("json") {
        say!("{}", Value::Array(exits));
        return Ok(());
    }
    for exit in exits.iter().map(typed) {
        let job = if exit.job.is_empty() { "stoker" } else { &exit.job };
        say!("{} {job}: {}", date(exit.time), exit.cause);
        exit.lines.iter().for_each(|line| say!("    {line}"));
    }
    Ok(())
}
