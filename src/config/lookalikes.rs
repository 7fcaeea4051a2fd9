//! Names and values that look like a template or a pattern, where stoker has neither.
//!
//! Only `check` reports them, since a program may well want such an argument.

use super::field::{Field, Report};
use super::{Reader, Source, files};
use crate::base::pattern::is_pattern;
use crate::base::text::has_word;

/// Keys whose values are no paths, or may be patterns.
const FREE_TEXT: &str = "description env exists http";

pub fn warnings(source: &Source, reader: &dyn Reader) -> Vec<String> {
    let mut warnings = Vec::new();
    for document in files::read(source, reader, &mut Vec::new(), &mut Vec::new()) {
        let report = Report::default();
        let root = Field::root(&document.tree, &report);
        for kind in ["service", "step", "app", "repair"] {
            for (name, field) in root.at(kind).iter().flat_map(Field::entries) {
                if name.ends_with('@') {
                    field.warn(&format!(
                        "this is one job, and no template: write a table for each instance, as {name}NAME"
                    ));
                }
                examine(&field, name.contains('@'), true);
            }
        }
        root.at("supervisor").inspect(|field| examine(field, false, true));
        report.explain(&[document], &mut Vec::new(), &mut warnings);
    }
    warnings
}

fn examine(field: &Field<'_>, is_instance: bool, has_paths: bool) {
    if field.value.is_object() {
        for (key, inner) in field.entries() {
            examine(&inner, is_instance, has_paths && !has_word(FREE_TEXT, key));
        }
    } else if field.value.is_array() {
        field.items().iter().for_each(|item| examine(item, is_instance, has_paths));
    }
    let Some(text) = field.value.as_str() else { return };
    // `%I` is also an hour, for `date`.
    if text.contains("%i") || (is_instance && text.contains("%I")) {
        field.warn("%i and %I stay as they are: write the instance's name");
    }
    let path = text.rsplit('=').next().unwrap_or(text).trim_start_matches('-');
    if has_paths && path.starts_with('/') && is_pattern(path) && !text.contains(' ') {
        field.warn(&format!("{path} is taken as it is, and not as a pattern: name each path"));
    }
}
