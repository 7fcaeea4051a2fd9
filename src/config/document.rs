//! One TOML file as a JSON tree, and the way back from a key to its line.

use super::Reader;
use crate::base::text::{self, LineError, line_of};
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_DEPTH: usize = 16;

pub struct Document {
    pub name: String,
    pub tree: Value,
    text: String,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(
        path: &str,
        reader: &dyn Reader,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>, String> {
        reader.text(path, warnings)?.map(|text| Self::parse(path, text)).transpose()
    }

    pub fn parse(name: &str, text: String) -> Result<Self, String> {
        let tree = syntax(&text).and_then(|root| convert(&root, &text, 0));
        Ok(Self { name: name.into(), tree: tree.map_err(|error| error.in_file(name))?, text })
    }

    /// The line that sets the key at `path`, if this file does.
    pub fn line_of(&self, path: &[&str]) -> Option<usize> {
        let mut value = &self.tree;
        for part in path {
            value = value.get(part).or_else(|| value.get(part.parse::<usize>().ok()?))?;
        }
        let root = syntax(&self.text).ok()?;
        let (mut node, mut offset) = (&root, 0);
        for part in path {
            (offset, node) = match node.get_ref() {
                DeValue::Array(items) => {
                    items.get(part.parse::<usize>().ok()?).map(|item| (item.span().start, item))?
                }
                other => {
                    let (key, item) =
                        other.as_table()?.iter().find(|(key, _)| key.get_ref() == part)?;
                    (key.span().start, item)
                }
            };
        }
        Some(line_of(&self.text, offset))
    }
}

/// Tables merge; every other value is replaced.
pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

fn syntax(text: &str) -> Result<Spanned<DeValue<'_>>, LineError> {
    let root = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let number = line_of(text, offset.min(text.len().saturating_sub(1)));
        let line = text.lines().nth(number - 1).unwrap_or_default();
        LineError::at(number, likely_slip(line, error.message()).unwrap_or(error.message()))
    })?;
    Ok(Spanned::new(root.span(), DeValue::Table(root.into_inner())))
}

/// Names the slips that people make most. It never quotes the line, which may hold a secret.
fn likely_slip(line: &str, message: &str) -> Option<&'static str> {
    let value = line.split_once('=').map(|(_, value)| value.trim().trim_start_matches(['[', ' ']));
    let bare = value.filter(|value| !value.starts_with(['"', '\'', '{']));
    let is = |word: &str| bare.is_some_and(|value| value.eq_ignore_ascii_case(word));
    Some(if message.contains("recurs") {
        "nested too deeply: the limit is 16 levels"
    } else if message.contains("duplicate") {
        "duplicate key: it is already set earlier in this file"
    } else if let Some(slip) = text::pasted(line) {
        slip
    } else if line.trim_start().starts_with("//") || line.trim_start().starts_with(';') {
        "a comment starts with #"
    } else if is("true") || is("false") {
        "letter case matters: write true or false in lower case"
    } else if bare.is_some_and(|value| value.contains("://")) {
        "an unquoted URL; put it in quotes, as in \"http://example.com\""
    } else if bare.is_some_and(|value| {
        value.contains(|c: char| c.is_ascii_alphabetic() || !c.is_ascii() || c == '/')
    }) && !line.contains(['"', '\''])
    {
        "unquoted text; put the value in quotes (\")"
    } else if message.contains("escape") {
        "a backslash starts an escape; double it, or use single quotes"
    } else if value.is_none() && line.contains(": ") {
        "write key = value, with an equals sign, not a colon"
    } else {
        return None;
    })
}

fn convert(node: &Spanned<DeValue<'_>>, text: &str, depth: usize) -> Result<Value, LineError> {
    let fail = |cause| LineError::at(line_of(text, node.span().start), cause);
    if depth > MAX_DEPTH {
        return Err(fail("nested too deeply: the limit is 16 levels"));
    }
    Ok(match node.get_ref() {
        DeValue::String(string) => Value::from(string.as_ref()),
        DeValue::Boolean(flag) => Value::from(*flag),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_err(|_| fail("the number is too large"))?
            .into(),
        DeValue::Float(number) => {
            serde_json::from_slice(number.as_str().trim_start_matches('+').as_bytes())
                .map_err(|_| fail("not a finite number"))?
        }
        DeValue::Datetime(_) => return Err(fail("a date or time; put it in quotes to mean text")),
        DeValue::Array(items) => {
            let mut list = Vec::new();
            for item in items.iter() {
                list.push(convert(item, text, depth + 1)?);
            }
            Value::Array(list)
        }
        DeValue::Table(entries) => {
            let mut table = Map::new();
            for (key, item) in entries {
                table.insert(key.get_ref().as_ref().into(), convert(item, text, depth + 1)?);
            }
            Value::Object(table)
        }
    })
}
