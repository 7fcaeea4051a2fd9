//! The entries of `on`.

use crate::base::pattern::is_pattern;
use crate::base::suggest::near_miss;
use crate::base::text::has_word;
use crate::config::field::{Field, Table};
use crate::plan::{Trigger, Watch};
use crate::protocol::EVENT_NAMES;

const MAX_ENTRIES: usize = 256;

pub fn decode(table: &Table<'_>) -> Vec<Trigger> {
    let Some(field) = table.get("on") else { return Vec::new() };
    if !cfg!(feature = "triggers") {
        field.error("this stoker was built without the feature \"triggers\"");
        return Vec::new();
    }
    let entries = table.list("on", entry);
    if entries.len() > MAX_ENTRIES {
        field.error("too many entries: the limit is 256");
    }
    entries
}

fn entry(table: &Table<'_>) -> Option<Trigger> {
    let (job, failures) = (table.get("job"), table.get("failures"));
    let (index, field) = table.one_of(&["changed", "modified", "exists", "event"])?;
    if let Some(failures) = failures.as_ref().filter(|_| field.value != "failed") {
        failures.error("only the event \"failed\" has a count");
    }
    let Some(watch) = [Watch::Changed, Watch::Modified, Watch::Exists].get(index) else {
        return Some(Trigger::Event {
            name: event_name(&field)?,
            job: job.and_then(|job| job.text()),
            failures: failures.and_then(|failures| failures.count(1)),
        });
    };
    if let Some(job) = job {
        job.error("only an event has a job");
    }
    let path = field.path()?;
    let is_plain = |(folder, name): (&str, &str)| !is_pattern(folder) && !name.is_empty();
    if *watch == Watch::Exists && !path.rsplit_once('/').is_some_and(is_plain) {
        field.error("expected a path that ends in a name; only that name may be a pattern");
    }
    Some(Trigger::File(*watch, path))
}

fn event_name(field: &Field<'_>) -> Option<String> {
    let name = field.text()?;
    if !has_word(EVENT_NAMES, &name) {
        let known: Vec<&str> = EVENT_NAMES.split(' ').collect();
        field.error(&format!("there is no event \"{name}\"{}", near_miss(&name, &known)));
    } else if has_word("shutdown reboot poweroff", &name) {
        field.warn("no step starts during a shutdown: give a job an on_shutdown command");
    }
    Some(name)
}
