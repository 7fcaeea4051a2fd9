//! Device settings: what may be set, which values are in force, and how they reach a job.

mod kind;
mod layers;
mod mask;

pub use kind::Kind;
pub use layers::{Layers, Stored};
pub use mask::Secrets;

use crate::base::suggest::near_miss;
use crate::base::time::Span;
use serde_json::Value;

/// Values by `section.key`.
pub type Values = serde_json::Map<String, Value>;

pub const MASK: &str = "********";

#[derive(Debug, Default, PartialEq)]
pub struct Schema {
    pub sections: Vec<Section>,
    pub keys: Vec<Key>,
    pub files: Vec<JsonFile>,
}

#[derive(Debug, PartialEq)]
pub struct Section {
    pub name: String,
    pub apply: Apply,
    /// Must succeed with new values, within the span.
    pub verify: Option<(Vec<String>, Span)>,
    /// The terms of its trial, where they are not the usual ones.
    pub settle: Option<Span>,
    pub deadline: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Apply {
    Reload,
    Restart,
    Reboot,
}

impl Apply {
    pub const ALL: [Self; 3] = [Self::Reload, Self::Restart, Self::Reboot];
    pub const NAMES: [&str; 3] = ["reload", "restart", "reboot"];
}

#[derive(Debug, PartialEq)]
pub struct Key {
    /// `section.key`
    pub name: String,
    pub apply: Apply,
    pub kind: Kind,
    pub default: Option<Value>,
    pub secret: bool,
    pub env: Vec<String>,
    /// The name of a [`JsonFile`], and the key in it.
    pub json: Option<(String, String)>,
}

impl Key {
    pub fn section(&self) -> &str {
        self.name.split_once('.').unwrap_or_default().0
    }

    pub fn short_name(&self) -> &str {
        self.name.split_once('.').unwrap_or_default().1
    }

    /// The value as reports may show it.
    pub fn shown(&self, value: Option<&Value>) -> Value {
        match value {
            None => Value::Null,
            Some(_) if self.secret => MASK.into(),
            Some(value) => value.clone(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct JsonFile {
    pub name: String,
    pub path: String,
    pub base: Option<String>,
    pub defaults: Vec<(String, Value)>,
    /// A JSON file of further defaults, in which `null` takes one away.
    pub adjust: Option<String>,
    /// The program keeps the old value of a key that is gone when it reloads.
    pub explicit_empty: bool,
}

impl Schema {
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn key(&self, name: &str) -> Result<&Key, String> {
        self.keys.iter().find(|key| key.name == name).ok_or_else(|| {
            let known: Vec<&str> = self.keys.iter().map(|key| key.name.as_str()).collect();
            format!("{name}: unknown setting{}", near_miss(name, &known))
        })
    }

    /// `values` after `edits`: `KEY=VALUE` sets, and a bare `KEY` unsets.
    pub fn edited(&self, values: &Values, edits: &[String]) -> Result<Values, String> {
        let mut values = values.clone();
        for edit in edits {
            match edit.split_once('=') {
                Some((name, text)) => {
                    let value = self
                        .key(name)?
                        .kind
                        .parse(text)
                        .map_err(|cause| format!("{name}: {cause}"))?;
                    values.insert(name.into(), value);
                }
                // A value that this image does not know can still be removed by name.
                None if values.remove(edit).is_some() => {}
                None => self.key(edit).map(|_| ())?,
            }
        }
        Ok(values)
    }

    /// The keys of the sections that a job subscribes to.
    pub fn keys_of<'a>(&'a self, sections: &'a [String]) -> impl Iterator<Item = &'a Key> {
        self.keys.iter().filter(|key| sections.iter().any(|name| name == key.section()))
    }
}

/// A value as an environment variable or a command line holds it.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
