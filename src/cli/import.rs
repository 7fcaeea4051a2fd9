//! `stoker import`: the TOML goes to standard output, and the notes to standard error.

use super::{Args, Outcome};
use crate::base::print::{self, remark, say};
use crate::protocol::{Failure, object};
use crate::tools::import::{Note, import};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let result = import(&args.words, args.root()?);
    if args.flag("json") {
        let report = object(&mut [
            ("toml", result.toml.into()),
            ("notes", to_json(&result.notes)),
            ("refusals", to_json(&result.refusals)),
        ]);
        say!("{report}");
    } else {
        print::out(result.toml.as_bytes());
        result.notes.iter().for_each(|note| remark!("{note}"));
    }
    result.refusals.iter().for_each(|note| remark!("stoker: {note}"));
    if result.refusals.is_empty() { Ok(()) } else { Err(Failure::invalid("")) }
}

fn to_json(notes: &[Note]) -> Value {
    let mut list = Vec::new();
    for Note { file, line, directive, message } in notes {
        list.push(object(&mut [
            ("file", file.as_str().into()),
            ("line", if *line == 0 { Value::Null } else { (*line).into() }),
            (
                "directive",
                if directive.is_empty() { Value::Null } else { directive.as_str().into() },
            ),
            ("message", message.as_str().into()),
        ]));
    }
    Value::Array(list)
}
