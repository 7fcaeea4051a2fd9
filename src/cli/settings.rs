//! `get`, `set` and `unset`.

use super::reload_config::report;
use super::{Args, Outcome};
use crate::base::print::{remark, say};
use crate::base::text::printable;
use crate::client::Client;
use crate::plan::settings::as_text;
use crate::protocol::{Failure, Request, settings_to_json};
use crate::sys::process;

pub fn get(args: &Args) -> Outcome {
    let settings = Client::new(args.runtime_dir()).settings(args.name())?;
    if args.flag("json") {
        say!("{}", settings_to_json(&settings));
        return Ok(());
    }
    for (key, setting) in &settings {
        let value = printable(&as_text(&setting.value));
        if args.words.contains(key) {
            say!("{value}")
        } else {
            say!("{key}={value}")
        }
        if setting.pending {
            remark!("{key} takes effect at the next boot");
        }
    }
    Ok(())
}

pub fn set(args: &Args) -> Outcome {
    process::hide_arguments("stoker set");
    // Only its place is named: a stray word may be the rest of a secret.
    match args.words.iter().position(|word| !word.contains('=')) {
        Some(index) => {
            Err(Failure::invalid(format!("operand {}: expected SECTION.KEY=VALUE", index + 1)))
        }
        None => change(args),
    }
}

pub fn unset(args: &Args) -> Outcome {
    match args.words.iter().find_map(|word| word.split_once('=')) {
        Some((key, _)) => Err(Failure::invalid(format!("{key}: unset takes no value"))),
        None => change(args),
    }
}

fn change(args: &Args) -> Outcome {
    let request = Request::Change { edits: args.words.clone(), dry_run: args.flag("dry-run") };
    report(args, &Client::new(args.runtime_dir()).ask(&request)?);
    Ok(())
}
