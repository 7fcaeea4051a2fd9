//! Builds JSON files from their defaults, the user's own file, and the settings in force.

use crate::base::error::Result;
use crate::base::text::json::read_object;
use crate::plan::settings::{Apply, JsonFile, Key, Layers, Schema, Values};
use crate::sys::files;
use serde_json::Value;

fn keys_in<'a>(
    file: &'a JsonFile,
    schema: &'a Schema,
) -> impl Iterator<Item = (&'a Key, &'a String)> {
    schema.keys.iter().filter_map(|key| {
        let (name, json_key) = key.json.as_ref()?;
        (*name == file.name).then_some((key, json_key))
    })
}

fn content(file: &JsonFile, schema: &Schema, layers: &Layers) -> Result<Values> {
    let mut object = file.base.as_deref().map(read_object).transpose()?.unwrap_or_default();
    let adjusted = file.adjust.as_deref().map(read_object).transpose()?.unwrap_or_default();
    let defaults = file.defaults.iter().map(|(key, value)| (key, value));
    for (key, value) in defaults.chain(&adjusted) {
        if !adjusted.get(key).is_some_and(Value::is_null) {
            object.entry(key).or_insert_with(|| value.clone());
        }
    }
    for (key, json_key) in keys_in(file, schema) {
        if let Some(value) = layers.in_force(key) {
            object.insert(json_key.clone(), value.clone());
        }
    }
    Ok(object)
}

pub fn write_all(schema: &Schema, layers: &Layers, for_reload: bool) -> Result<()> {
    schema.files.iter().try_for_each(|file| write(file, schema, layers, for_reload))
}

/// The files that hold a key of one of `sections`.
pub fn files_of<'a>(
    schema: &'a Schema,
    sections: &'a [String],
) -> impl Iterator<Item = &'a JsonFile> {
    schema.files.iter().filter(|file| {
        keys_in(file, schema).any(|(key, _)| sections.iter().any(|name| name == key.section()))
    })
}

/// Whether the file may hold a secret, and so is for its owner alone.
pub fn is_private(file: &JsonFile, schema: &Schema) -> bool {
    use std::os::unix::fs::MetadataExt;
    let base = file.base.as_ref().and_then(|base| std::fs::metadata(base).ok());
    keys_in(file, schema).any(|(key, _)| key.secret)
        || base.is_some_and(|base| base.mode() & 0o004 == 0)
}

/// Replaces the file atomically, unless it is already right.
///
/// With `explicit_empty` and `for_reload`, a switch or list that has lost its value is written as
/// off or empty.
pub fn write(file: &JsonFile, schema: &Schema, layers: &Layers, for_reload: bool) -> Result<()> {
    let mut object = content(file, schema, layers)?;
    let present = files::exists(&file.path).then(|| read_object(&file.path).ok()).flatten();
    for (key, json_key) in keys_in(file, schema)
        .filter(|(key, _)| for_reload && file.explicit_empty && key.apply == Apply::Reload)
    {
        if let Some(empty) = key.kind.empty()
            && present.as_ref().is_some_and(|present| present.contains_key(json_key))
        {
            object.entry(json_key).or_insert(empty);
        }
    }
    if present.as_ref() == Some(&object) {
        return Ok(());
    }
    let mode = if is_private(file, schema) { 0o600 } else { 0o644 };
    files::replace(&file.path, format!("{:#}\n", Value::Object(object)).as_bytes(), mode)
}
