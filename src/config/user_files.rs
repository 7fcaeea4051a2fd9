//! The files that people edit beside the configuration: the device's user data, which holds values
//! for settings and nothing else, and the `base` of each JSON file.

use super::Reader;
use super::document::Document;
use super::field::{Field, Report};
use crate::plan::Plan;
use crate::plan::settings::{Schema, Values};

/// Validates them all, and returns the user data.
pub fn check(
    plan: &Plan,
    reader: &dyn Reader,
    errors: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Values {
    for base in plan.schema.files.iter().filter_map(|file| file.base.as_deref()) {
        errors.extend(reader.object(base, warnings).err());
        warn_of_added_ending(base, reader, warnings);
    }
    let Some(path) = &plan.supervisor.user_data else { return Values::new() };
    warn_of_added_ending(path, reader, warnings);
    // An absent file sets nothing.
    match Document::read(path, reader, warnings) {
        Ok(Some(document)) => {
            let report = Report::default();
            let values = decode(&Field::root(&document.tree, &report), &plan.schema);
            report.explain(&[document], errors, warnings);
            return values;
        }
        Ok(None) => {}
        Err(error) => errors.push(error),
    }
    Values::new()
}

/// Windows hides a name's ending, and Notepad adds one.
pub fn warn_of_added_ending(path: &str, reader: &dyn Reader, warnings: &mut Vec<String>) {
    let exists = |path: &str| crate::sys::files::exists(&reader.place(path));
    if !exists(path) && exists(&format!("{path}.txt")) {
        warnings.push(format!("{path}.txt is not read; rename it to {path}"));
    }
}

fn decode<'a>(root: &Field<'a>, schema: &'a Schema) -> Values {
    let mut values = Values::new();
    let Some(root) = root.table() else { return values };
    for section in &schema.sections {
        let Some(table) = root.get(&section.name).and_then(|field| field.table()) else { continue };
        for key in schema.keys.iter().filter(|key| key.section() == section.name) {
            let Some(field) = table.get(key.short_name()) else { continue };
            match key.kind.check(field.value) {
                Ok(()) => drop(values.insert(key.name.clone(), field.value.clone())),
                Err(cause) => field.error(cause),
            }
        }
        table.finish();
    }
    root.finish();
    values
}
