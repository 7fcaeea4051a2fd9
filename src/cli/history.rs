//! `stoker history`. It works without a supervisor too, as on a card taken out of a dead board.

use super::{Args, Outcome, events::date};
use crate::base::print::{remark, say};
use crate::client::Client;
use crate::config::{self, Loaded};
use crate::protocol::{ExitEntry, NOT_RUNNING, Places, Request};
use crate::store::{history::History, paths};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let (state_dir, doubt) = match Client::new(dir.clone()).ask::<Places>(&Request::Logs(None)) {
        Ok(places) => (places.state_dir, places.state_doubt),
        Err(failure) if failure.exit == NOT_RUNNING => {
            let Loaded { plan, errors, .. } = config::load(&args.source());
            let doubt = plan.supervisor.doubt_of_state_dir(&errors);
            (paths::state_dir(&plan.supervisor), doubt.cloned())
        }
        Err(failure) => return Err(failure),
    };
    let (History { mut exits }, problem) = History::read(&state_dir, &dir);
    if let Some(cause) = doubt.or(problem) {
        remark!("warning: earlier exits may be missing: {cause}");
    }
    let typed =
        |exit: &Value| serde_json::from_value::<ExitEntry>(exit.clone()).unwrap_or_default();
    exits.retain(|exit| args.name().is_none_or(|name| typed(exit).job == name));
    if args.flag("json") {
        say!("{}", Value::Array(exits));
        return Ok(());
    }
    for exit in exits.iter().map(typed) {
        say!("{} {}: {}", date(exit.time), exit.job, exit.cause);
        exit.lines.iter().for_each(|line| say!("    {line}"));
    }
    Ok(())
}
