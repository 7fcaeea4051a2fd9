//! `stoker history`. It works without a supervisor too, as on a card taken out of a dead board.

use super::client::{Client, text};
use super::print::say;
use super::{Args, Outcome, events::date};
use crate::config;
use crate::protocol::{NOT_RUNNING, Request, texts};
use crate::store::{history::History, paths};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let state_dir = match Client::new(dir.clone()).ask(&Request::Logs(None)) {
        Ok(answer) => text(&answer["state_dir"]).into(),
        Err(failure) if failure.exit == NOT_RUNNING => {
            paths::state_dir(&config::load(&args.source()).plan.supervisor)
        }
        Err(failure) => return Err(failure),
    };
    let mut exits = History::read(&state_dir, &dir).exits;
    exits.retain(|exit| args.name().is_none_or(|name| exit["job"] == name));
    if args.flag("json") {
        say!("{}", Value::Array(exits));
        return Ok(());
    }
    for exit in &exits {
        say!("{} {}: {}", date(exit), text(&exit["job"]), text(&exit["cause"]));
        texts(&exit["lines"]).iter().for_each(|line| say!("    {line}"));
    }
    Ok(())
}
