//! `stoker history`. It works without a supervisor too, as on a card taken out of a dead board.

use super::{Args, Outcome, events::date};
use crate::base::print::{remark, say};
use crate::client::{Client, text};
use crate::config::{self, Loaded};
use crate::protocol::{NOT_RUNNING, Request, texts};
use crate::store::{history::History, paths};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let (state_dir, doubt) = match Client::new(dir.clone()).ask(&Request::Logs(None)) {
        Ok(answer) => {
            (text(&answer["state_dir"]).into(), answer["state_doubt"].as_str().map(String::from))
        }
        Err(failure) if failure.exit == NOT_RUNNING => {
            let Loaded { plan, errors, .. } = config::load(&args.source());
            let doubt = paths::doubt_of_state_dir(&plan.supervisor, &errors);
            (paths::state_dir(&plan.supervisor), doubt.cloned())
        }
        Err(failure) => return Err(failure),
    };
    let (History { mut exits }, problem) = History::read(&state_dir, &dir);
    if let Some(cause) = doubt.or(problem) {
        remark!("warning: earlier exits may be missing: {cause}");
    }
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
