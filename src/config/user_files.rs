//! The files that people edit beside the configuration: the device's user data, which holds values
//! for settings and nothing else, and the `base` of each JSON file.

use super::document::Document;
use super::field::{Field, Report};
use crate::base::text::json::read_object;
use crate::plan::Plan;
use crate::plan::settings::{Schema, Values};

/// Validates them all, and returns the user data.
pub fn check(plan: &Plan, errors: &mut Vec<String>, warnings: &mut Vec<String>) -> Values {
    let bases = plan.schema.files.iter().filter_map(|file| file.base.as_deref());
    errors.extend(bases.filter_map(|base| read_object(base).err()));
    let path = plan.supervisor.user_data.as_deref();
    path.map(|path| read_user_data(path, &plan.schema, errors, warnings)).unwrap_or_default()
}

/// An absent file sets nothing.
fn read_user_data(
    path: &str,
    schema: &Schema,
    errors: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Values {
    match Document::read(path) {
        Ok(Some(document)) => {
            let report = Report::default();
            let values = decode(&Field::root(&document.tree, &report), schema);
            report.explain(&[document], errors, warnings);
            return values;
        }
        // Windows hides extensions, and Notepad adds one.
        Ok(None) if std::fs::metadata(format!("{path}.txt")).is_ok() => {
            warnings.push(format!("{path}.txt is not read; rename it to {path}"));
        }
        Ok(None) => {}
        Err(error) => errors.push(error),
    }
    Values::new()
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
