//! A job in the making, and its TOML.

use super::index::Index;
use crate::tools::unit::values::{INFINITY, SECOND};

/// A longer array has one item a line.
const WIDTH: usize = 80;

#[derive(Default)]
pub struct Job {
    pub name: String,
    pub is_step: bool,
    pub comments: Vec<String>,
    /// Keys, and their values as TOML.
    keys: Vec<(String, String)>,
    key_index: Index,
    /// Keys, and their items as TOML.
    lists: Vec<(&'static str, Vec<String>)>,
    /// What `add` has added, each after its key.
    added: Index,
    /// Directives that ask for what stoker does anyway.
    pub implied: Vec<String>,
}

impl Job {
    pub fn new(name: &str) -> Self {
        // The command is found last, and printed first.
        let mut job = Self { name: name.into(), ..Self::default() };
        job.set("command", String::new());
        job
    }

    /// Sets `key` to a value that is TOML already.
    pub fn set(&mut self, key: &str, value: String) {
        if let Some(at) = self.key_index.find(key) {
            self.keys[at].1 = value;
        } else {
            self.key_index.add(key);
            self.keys.push((key.into(), value));
        }
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, quote(text));
    }

    /// Adds an item, which is TOML already, to the array `key`.
    pub fn push(&mut self, key: &'static str, item: String) {
        match self.lists.iter_mut().find(|(known, _)| *known == key) {
            Some((_, items)) => items.push(item),
            None => self.lists.push((key, vec![item])),
        }
    }

    /// Like `push`, for an array that needs no item twice.
    pub fn add(&mut self, key: &'static str, item: String) {
        if self.added.add(&[key, &item].concat()) {
            self.push(key, item);
        }
    }

    pub fn write(&self, out: &mut String) {
        for comment in &self.comments {
            write_comment(out, comment);
        }
        let bare = self.name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let name = if bare { self.name.clone() } else { quote(&self.name) };
        out.push_str(&format!("[{}.{name}]\n", if self.is_step { "step" } else { "service" }));
        for (key, value) in &self.keys {
            out.push_str(&format!("{key} = {value}\n"));
        }
        for (key, items) in &self.lists {
            out.push_str(&format!("{key} = {}\n", array(items)));
        }
        if !self.implied.is_empty() {
            write_comment(out, &format!("No key is needed for: {}", self.implied.join(", ")));
        }
    }
}

fn write_comment(out: &mut String, text: &str) {
    out.push_str("# ");
    out.extend(text.chars().map(|c| if c.is_ascii_control() { ' ' } else { c }));
    out.push('\n');
}

/// A TOML string. A script keeps its lines.
pub fn quote(text: &str) -> String {
    let plain = !text.bytes().any(|b| b.is_ascii_control() && b != b'\n');
    if plain && text.ends_with('\n') && !text.contains("'''") {
        return format!("'''\n{text}'''");
    }
    // TOML's escapes include JSON's, but it forbids a bare DEL.
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// A command, on one line.
pub fn strings(words: &[String]) -> String {
    format!("[{}]", quote_all(words).join(", "))
}

pub fn quote_all(words: &[String]) -> Vec<String> {
    words.iter().map(|word| quote(word)).collect()
}

pub fn array(items: &[String]) -> String {
    let line = items.join(", ");
    if line.len() <= WIDTH || items.len() == 1 || line.ends_with("'''") {
        format!("[{line}]")
    } else {
        format!("[\n  {},\n]", items.join(",\n  "))
    }
}

/// An inline table of keys, and their values as TOML. An empty value leaves its key out.
pub fn table(entries: &[(&str, &str)]) -> String {
    let mut out = String::new();
    for (key, value) in entries.iter().filter(|(_, value)| !value.is_empty()) {
        out.push_str(&format!("{}{key} = {value}", if out.is_empty() { "{ " } else { ", " }));
    }
    out + " }"
}

/// A time span in microseconds, rounded up to what stoker counts in.
pub fn duration(micros: u64) -> String {
    let (count, unit) = match micros {
        INFINITY => return quote("never"),
        _ if !micros.is_multiple_of(SECOND) => (micros.div_ceil(1_000), "ms"),
        _ if micros < 120 * SECOND || !micros.is_multiple_of(60 * SECOND) => (micros / SECOND, "s"),
        _ => (micros / (60 * SECOND), "m"),
    };
    format!("\"{count}{unit}\"")
}
