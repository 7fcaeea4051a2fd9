//! The `[settings.NAME]` and `[json.NAME]` tables.

use super::field::{Field, Table};
use crate::base::suggest::near_miss;
use crate::base::text::env_file;
use crate::base::time::Span;
use crate::plan::settings::{Apply, JsonFile, Key, Kind, Schema, Section};

const MAX_KEYS: usize = 1024;

pub fn decode(settings: Option<Field<'_>>, json: Option<Field<'_>>) -> Schema {
    let mut schema = Schema::default();
    let files = json.map(|field| field.entries()).unwrap_or_default();
    let file_names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
    for (name, field) in &files {
        let file = Table::within(field, json_file);
        schema.files.extend(file.map(|file| JsonFile { name: (*name).into(), ..file }));
    }
    for (name, field) in settings.map(|field| field.entries()).unwrap_or_default() {
        if schema.sections.len() == MAX_KEYS {
            field.error("too many sections of settings: the limit is 1024");
            break;
        }
        let Some(table) = field.table() else { continue };
        check_name(name, &field);
        let apply = table.require("apply").and_then(|field| field.choice(&Apply::NAMES));
        let apply = Apply::ALL[apply.unwrap_or(1)];
        for (key, field) in table.get("keys").map(|field| field.entries()).unwrap_or_default() {
            if schema.keys.len() == MAX_KEYS {
                field.error("too many keys of settings: the limit is 1024");
                return schema;
            }
            check_name(key, &field);
            let Some(table) = field.table() else { continue };
            schema.keys.extend(decode_key(&table, format!("{name}.{key}"), apply, &file_names));
            table.finish();
        }
        let timeout = table.read("verify_timeout", Field::nonzero_span);
        let verify = table.read("verify", Field::optional_command);
        let verify = verify.map(|command| (command, timeout.unwrap_or(Span::seconds(60))));
        let settle = table.read("settle", Field::span);
        let deadline = table.read("deadline", Field::nonzero_span);
        table.finish();
        schema.sections.push(Section { name: name.into(), apply, verify, settle, deadline });
    }
    schema
}

fn check_name(name: &str, field: &Field<'_>) {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if name.is_empty() || !name.bytes().all(allowed) {
        field.error("a name is letters, digits, _ and -");
    }
}

fn json_file(table: &Table<'_>) -> Option<JsonFile> {
    let base = table.read("base", Field::path);
    let defaults = table.read("defaults", |field| field.expect(field.value.as_object(), "a table"));
    let adjust = table.read("adjust", Field::path);
    let explicit_empty = table.read("explicit_empty", Field::flag).unwrap_or(false);
    let path = table.require("path")?;
    let path = path.expect(
        Some(path.path()?).filter(|path| Some(path) != base.as_ref()),
        "a path other than base, which is never written",
    )?;
    let defaults = defaults.into_iter().flatten();
    let defaults = defaults.map(|(key, value)| (key.clone(), value.clone())).collect();
    Some(JsonFile { name: String::new(), path, base, defaults, adjust, explicit_empty })
}

fn decode_key(table: &Table<'_>, name: String, apply: Apply, files: &[&str]) -> Option<Key> {
    let secret = table.read("secret", Field::flag).unwrap_or(false);
    let env = table.get("env").map(|field| variables(&field, apply)).unwrap_or_default();
    let json = table.get("json").and_then(|field| json_target(&field, files));
    let default = table.get("default");
    let kind = Kind::ALL[table.require("type")?.choice(&Kind::NAMES)?];
    let default = default.and_then(|field| {
        kind.check(field.value).map_err(|cause| field.error(cause)).ok()?;
        Some(field.value.clone())
    });
    Some(Key { name, apply, kind, default, secret, env, json })
}

fn variables(field: &Field<'_>, apply: Apply) -> Vec<String> {
    let names =
        if field.value.is_array() { field.texts() } else { field.text().into_iter().collect() };
    if !names.iter().all(|name| env_file::is_name(name)) {
        field.error("expected the name of a variable, or a list of them");
    } else if apply == Apply::Reload {
        field.warn("a reload cannot change a process's variables; they change at its next start");
    }
    names
}

fn json_target(field: &Field<'_>, files: &[&str]) -> Option<(String, String)> {
    let (file, key) = Table::within(field, |table| {
        let key = table.require("key").and_then(|field| field.text());
        Some((table.require("file")?.text()?, key?))
    })?;
    if !files.contains(&file.as_str()) {
        field.error(&format!("no [json.{file}] is defined{}", near_miss(&file, files)));
    }
    Some((file, key))
}
