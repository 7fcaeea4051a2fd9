//! `stoker import`: the TOML goes to standard output, and the notes to standard error.

use super::{Args, Outcome};
use crate::base::print::{self, remark, say};
use crate::base::text::printable;
use crate::protocol::{Failure, object};
use crate::tools::import::{Extent, Note, import};
use serde_json::Value;
use std::collections::BTreeMap;

pub fn run(args: &Args) -> Outcome {
    if args.words.is_empty() && !args.flag("enabled") {
        return Err(Failure::invalid("an operand is missing: name a unit, or give --enabled"));
    }
    let extent = if args.flag("enabled") { Extent::Enabled } else { Extent::Named };
    let result = import(&args.words, args.root()?, extent);
    if args.flag("json") {
        let report = object(&mut [
            ("toml", result.toml.into()),
            ("notes", to_json(&result.notes)),
            ("refusals", to_json(&result.refusals)),
        ]);
        say!("{report}");
    } else {
        print::out(&result.toml);
        print_notes(&result.notes);
    }
    result
        .refusals
        .iter()
        .for_each(|note| remark!("stoker: {}: {}", note.place(), printable(&note.message)));
    if result.refusals.is_empty() { Ok(()) } else { Err(Failure::invalid("")) }
}

/// A long sentence is said once for each file.
fn print_notes(notes: &[Note]) {
    let mut said = BTreeMap::new();
    for note in notes {
        let line = *said.entry([&*note.file, &note.message].concat()).or_insert(note.line);
        let lead = if note.lost { "LOST: " } else { "" };
        let text =
            if line == note.line { printable(&note.message) } else { format!("as on line {line}") };
        remark!("{}: {lead}{text}", note.place());
    }
}

fn to_json(notes: &[Note]) -> Value {
    let mut list = Vec::new();
    for Note { file, line, directive, message, lost } in notes {
        list.push(object(&mut [
            ("file", file.as_str().into()),
            ("line", if *line == 0 { Value::Null } else { (*line).into() }),
            (
                "directive",
                if directive.is_empty() { Value::Null } else { directive.as_str().into() },
            ),
            ("message", message.as_str().into()),
            ("lost", (*lost).into()),
        ]));
    }
    Value::Array(list)
}
