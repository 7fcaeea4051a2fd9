//! `get`, `set` and `unset`.

use super::reload_config::report;
use super::{Args, Outcome};
use crate::base::error::Explain;
use crate::base::print::{remark, say};
use crate::base::read;
use crate::base::text::{self, printable};
use crate::client::Client;
use crate::plan::settings::as_text;
use crate::protocol::{Changing, Failure, MAX_REQUEST, Request, TOO_LONG, settings_to_json};
use crate::sys::process;

/// No encoding makes a value that fits into a request longer than this.
const MAX_INPUT: usize = 4 * MAX_REQUEST;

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
        None => change(args, with_input(args.words.clone())?),
    }
}

/// `KEY=-` takes its value from standard input, where no other user can see it.
fn with_input(mut edits: Vec<String>) -> Result<Vec<String>, Failure> {
    let wants_input = |edit: &&mut String| edit.split_once('=').is_some_and(|it| it.1 == "-");
    let mut readers = edits.iter_mut().filter(wants_input);
    let Some(edit) = readers.next() else { return Ok(edits) };
    let refuse = |cause: &str| Failure::invalid(format!("standard input: {cause}"));
    if readers.next().is_some() {
        return Err(refuse("only one value can be read from it"));
    }
    let mut bytes = Vec::new();
    read::append(&mut std::io::stdin(), MAX_INPUT as u64 + 1, &mut bytes)
        .cannot("read", "standard input")?;
    if bytes.len() > MAX_INPUT {
        return Err(Failure::invalid(TOO_LONG));
    }
    let value = text::decode(&bytes).map_err(|error| refuse(&error.cause))?;
    if value.trim().is_empty() {
        return Err(refuse("it has no value; to set an empty one, write KEY="));
    }
    edit.pop();
    *edit += value.trim_end_matches('\n');
    Ok(edits)
}

pub fn unset(args: &Args) -> Outcome {
    match args.words.iter().find_map(|word| word.split_once('=')) {
        Some((key, _)) => Err(Failure::invalid(format!("{key}: unset takes no value"))),
        None => change(args, args.words.clone()),
    }
}

fn change(args: &Args, edits: Vec<String>) -> Outcome {
    let how = if args.flag("dry-run") { Changing::Preview } else { Changing::Make };
    let request = Request::Change { edits, how };
    report(args, &Client::new(args.runtime_dir()).ask(&request)?);
    Ok(())
}
