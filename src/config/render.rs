//! Builds JSON files from their defaults, the user's own file, and the settings in force.

use super::Reader;
use crate::base::error::{Explain, Result};
use crate::base::text::json::read_object;
use crate::plan::Plan;
use crate::plan::settings::{Apply, JsonFile, Key, Layers, Schema, Values};
use crate::sys::{access, accounts, files};
use nix::unistd::Uid;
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

fn content(
    file: &JsonFile,
    schema: &Schema,
    layers: &Layers,
    reader: &dyn Reader,
) -> Result<Values> {
    // Loading has said so if a copy stands in for it.
    let base = file.base.as_deref().map(|base| reader.object(base, &mut Vec::new()));
    let mut object = base.transpose()?.unwrap_or_default();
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

pub fn write_all(
    plan: &Plan,
    layers: &Layers,
    reader: &dyn Reader,
    for_reload: bool,
) -> Result<()> {
    plan.schema.files.iter().try_for_each(|file| write(file, plan, layers, reader, for_reload))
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

/// Whether the file may hold a secret, and so is only for those who need it.
fn is_private(file: &JsonFile, schema: &Schema) -> bool {
    use std::os::unix::fs::MetadataExt;
    let base = file.base.as_ref().and_then(|base| std::fs::metadata(base).ok());
    keys_in(file, schema).any(|(key, _)| key.secret)
        || base.is_some_and(|base| base.mode() & 0o004 == 0)
}

/// Replaces the file atomically, unless it is already right.
///
/// With `explicit_empty` and `for_reload`, a switch or list that has lost its value is written as
/// off or empty.
pub fn write(
    file: &JsonFile,
    plan: &Plan,
    layers: &Layers,
    reader: &dyn Reader,
    for_reload: bool,
) -> Result<()> {
    let schema = &plan.schema;
    let mut object = content(file, schema, layers, reader)?;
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
    let text = format!("{:#}\n", Value::Object(object));
    if !is_private(file, schema) {
        return files::replace(&file.path, text.as_bytes(), 0o644);
    }
    // Before it takes the old one's place, since a service may read it at any time. A start says
    // so if this fails.
    let users = users_of(file, plan);
    files::replace_prepared(&file.path, text.as_bytes(), 0o600, &|draft| {
        drop(access::give(draft, &users))
    })
}

/// Lets the user of each job that takes settings from a private file read it.
pub fn share(file: &JsonFile, plan: &Plan) -> Result<()> {
    if !is_private(file, &plan.schema) {
        return Ok(());
    }
    let opened = files::open(&file.path, libc::O_RDONLY | libc::O_NOFOLLOW);
    let shared = opened.and_then(|opened| access::give(&opened, &users_of(file, plan)));
    shared.cannot("let each of its services' users read", &file.path)
}

/// Root needs no leave.
fn users_of(file: &JsonFile, plan: &Plan) -> Vec<Uid> {
    let mut users = Vec::new();
    for job in &plan.jobs {
        let takes = files_of(&plan.schema, &job.settings).any(|taken| taken.name == file.name);
        let user = job.context.user.as_deref().filter(|_| takes);
        if let Some(Ok(account)) = user.map(accounts::user)
            && !account.uid.is_root()
            && !users.contains(&account.uid)
        {
            users.insert(
                users.partition_point(|uid: &Uid| uid.as_raw() < account.uid.as_raw()),
                account.uid,
            );
        }
    }
    users
}
