//! `list-units`, `list-unit-files` and `list-timers`.

use super::view::View;
use super::{Session, fail};
use crate::base::print::say;
use crate::base::time::Span;
use crate::protocol::{FAILURE, Outcome};
use crate::tools::unit::name::Name;

impl Session<'_> {
    pub(super) fn list(&self, patterns: &[String]) -> Outcome {
        let (heading, noun) = match self.verb {
            "list-units" => ("UNIT,LOAD,ACTIVE,SUB,DESCRIPTION", "loaded units"),
            "list-timers" => ("LEFT,UNIT,ACTIVATES", "timers"),
            _ => ("UNIT FILE,STATE,PRESET", "unit files"),
        };
        let mut rows = Vec::new();
        for view in View::all(&self.status) {
            if patterns.is_empty() || patterns.iter().any(|pattern| view.matches(pattern)) {
                rows.extend(self.row(&view));
            }
        }
        let count = rows.len();
        if !self.options.no_legend {
            rows.insert(0, heading.split(',').map(String::from).collect());
        }
        print_table(&rows);
        if !self.options.no_legend {
            say!("\n{count} {noun} listed.");
        }
        if count == 0 && self.verb == "list-unit-files" { fail(FAILURE, "") } else { Ok(()) }
    }

    fn row(&self, view: &View) -> Option<Vec<String>> {
        let (options, unit, (active, sub)) = (self.options, Name::new(&view.unit), view.states);
        let is_shown = options.all || active != "inactive" || !options.states.is_empty();
        let left =
            view.job.as_ref()?.next_run_in_ms.map_or("-".into(), |left| Span(left).to_string());
        let service = format!("{}.service", unit.stem);
        let cells: &[&str] = match self.verb {
            "list-unit-files" => &[unit.whole, view.file_state(), "-"],
            "list-units" if is_shown => {
                &[unit.whole, view.load_state(), active, sub, &view.description()]
            }
            "list-timers" if is_shown && unit.kind == "timer" => &[&left, unit.whole, &service],
            _ => return None,
        };
        let admits = |asked: &[String], has: &[&str]| {
            asked.is_empty() || asked.iter().any(|word| has.contains(&word.as_str()))
        };
        let states = [view.load_state(), active, sub, view.file_state()];
        (admits(&options.types, &[unit.kind]) && admits(&options.states, &states))
            .then(|| cells.iter().map(|cell| (*cell).into()).collect())
    }
}

fn print_table(rows: &[Vec<String>]) {
    let mut widths = [0; 5];
    for row in rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.len().max(*width));
    }
    for row in rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$} ")).collect();
        say!("{}", line.trim_end());
    }
}
