//! Typed access to a tree. A wrong value is reported under its key and reads as absent, so one
//! pass finds every error.

use super::document::Document;
use crate::base::duration;
use crate::base::fingerprint;
use crate::base::suggest::near_miss;
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::plan::Command;
use serde_json::{Map, Value};
use std::cell::{Cell, RefCell};

/// Joins the parts of a key's path. Keys may hold dots.
const SEPARATOR: char = '\0';
/// Findings beyond this are counted, not listed.
const MAX_FINDINGS: usize = 20;

struct Finding {
    path: String,
    message: String,
    is_error: bool,
}

#[derive(Default)]
pub struct Report {
    findings: RefCell<Vec<Finding>>,
    errors: Cell<usize>,
    warnings: Cell<usize>,
}

impl Report {
    pub fn error_count(&self) -> usize {
        self.errors.get()
    }

    pub fn finding_count(&self) -> usize {
        self.errors.get() + self.warnings.get()
    }

    fn add(&self, path: &str, message: &str, is_error: bool) {
        let count = if is_error { &self.errors } else { &self.warnings };
        if count.replace(count.get() + 1) < MAX_FINDINGS {
            let finding = Finding { path: path.into(), message: message.into(), is_error };
            self.findings.borrow_mut().push(finding);
        }
    }

    /// Words each finding, with the place in the last document that sets its key.
    pub fn explain(self, files: &[Document], errors: &mut Vec<String>, warnings: &mut Vec<String>) {
        for finding in self.findings.into_inner() {
            let parts: Vec<&str> = finding.path.split(SEPARATOR).skip(1).collect();
            let place = files
                .iter()
                .rev()
                .find_map(|file| Some(format!("{}:{}: ", file.name, file.line_of(&parts)?)));
            let key = one_line(&parts.join("."), 200);
            let message = format!("{}{key}: {}", place.unwrap_or_default(), finding.message);
            if finding.is_error { &mut *errors } else { &mut *warnings }.push(message);
        }
        if self.errors.get() > MAX_FINDINGS {
            errors.push(format!("and {} more errors", self.errors.get() - MAX_FINDINGS));
        }
    }
}

#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    pub report: &'a Report,
    path: String,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, report: &'a Report) -> Self {
        Self { value, report, path: String::new() }
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        Self { value, report: self.report, path: format!("{}{SEPARATOR}{key}", self.path) }
    }

    /// The field under `key`, without marking the key as known.
    pub fn at(&self, key: &str) -> Option<Self> {
        self.value.get(key).map(|value| self.child(key, value))
    }

    pub fn error(&self, message: &str) {
        self.report.add(&self.path, message, true);
    }

    pub fn warn(&self, message: &str) {
        self.report.add(&self.path, message, false);
    }

    /// Passes `found` through, and reports what was expected if it is `None`.
    pub fn expect<T>(&self, found: Option<T>, what: &str) -> Option<T> {
        if found.is_none() {
            self.error(&format!("expected {what}"));
        }
        found
    }

    pub fn table(&self) -> Option<Table<'a>> {
        let map = self.expect(self.value.as_object(), "a table")?;
        Some(Table {
            map,
            field: self.clone(),
            known: RefCell::default(),
            missing: Cell::new(None),
        })
    }

    /// The entries of a table whose keys are the user's own.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let map = self.expect(self.value.as_object(), "a table");
        map.into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), self.child(key, value)))
            .collect()
    }

    pub fn items(&self) -> Vec<Self> {
        let list = self.expect(self.value.as_array(), "a list, in [brackets]");
        let items = list.into_iter().flatten().enumerate();
        items.map(|(index, value)| self.child(&index.to_string(), value)).collect()
    }

    pub fn text(&self) -> Option<String> {
        let text = self.expect(self.value.as_str(), "text, in quotes")?;
        self.expect((!text.contains('\0')).then(|| text.into()), "text without a NUL character")
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Self::text).collect()
    }

    /// Text, or a number as its digits.
    pub fn word(&self) -> Option<String> {
        if self.value.is_number() { Some(self.value.to_string()) } else { self.text() }
    }

    pub fn path(&self) -> Option<String> {
        let path = Some(self.text()?).filter(|path| path.starts_with('/'));
        self.expect(path, "an absolute path")
    }

    pub fn socket_path(&self) -> Option<String> {
        let path = Some(self.path()?).filter(|path| path.len() < 108);
        self.expect(path, "a socket path of at most 107 bytes")
    }

    pub fn command(&self) -> Option<Command> {
        let example = "a list of words, as in [\"/bin/sleep\", \"10\"]; there is no shell";
        let program = self.value.get(0).filter(|program| *program != "");
        if let Some(Err(cause)) = program.and_then(Value::as_str).map(super::builtin::check) {
            self.error(&cause);
        }
        self.expect(program, example).map(|_| self.texts())
    }

    /// An empty list is no command, so that a later file can switch a preset's off.
    pub fn optional_command(&self) -> Option<Command> {
        self.value.as_array().is_none_or(|words| !words.is_empty()).then(|| self.command())?
    }

    pub fn flag(&self) -> Option<bool> {
        self.expect(self.value.as_bool(), "true or false, without quotes")
    }

    pub fn integer(&self, min: i32, max: i32) -> Option<i32> {
        let number = self.value.as_i64().and_then(|number| i32::try_from(number).ok());
        let what = match max {
            i32::MAX => format!("a whole number, {min} or more"),
            _ => format!("a whole number from {min} to {max}"),
        };
        let hint = if self.value.is_string() { ", without quotes" } else { "" };
        self.expect(number.filter(|number| (min..=max).contains(number)), &(what + hint))
    }

    pub fn count(&self, min: i32) -> Option<u32> {
        self.integer(min, i32::MAX).map(i32::unsigned_abs)
    }

    pub fn span(&self) -> Option<Span> {
        let span = duration::parse(&self.word()?);
        self.expect(span, "a duration, such as \"90s\", \"1m 30s\" or \"never\"")
    }

    pub fn nonzero_span(&self) -> Option<Span> {
        let span = Some(self.span()?).filter(|span| *span > Span::ZERO);
        self.expect(span, "a duration above zero")
    }

    pub fn mode(&self) -> Option<u32> {
        let mode = self.value.as_str().and_then(|text| u32::from_str_radix(text, 8).ok());
        self.expect(mode.filter(|mode| *mode <= 0o7777), "octal digits in quotes, such as \"0660\"")
    }

    /// The position of this value among `names`.
    pub fn choice(&self, names: &[&str]) -> Option<usize> {
        let text = self.value.as_str().unwrap_or_default();
        let what = format!("one of \"{}\"{}", names.join("\", \""), near_miss(text, names));
        self.expect(names.iter().position(|name| *name == text), &what)
    }
}

/// A table with fixed keys. Those that nobody asked for are errors at [`Table::finish`].
pub struct Table<'a> {
    map: &'a Map<String, Value>,
    pub field: Field<'a>,
    known: RefCell<Vec<&'a str>>,
    missing: Cell<Option<&'a str>>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &'a str) -> Option<Field<'a>> {
        self.known.borrow_mut().push(key);
        self.field.at(key)
    }

    pub fn require(&self, key: &'a str) -> Option<Field<'a>> {
        let field = self.get(key);
        if field.is_none() {
            self.missing.set(Some(key));
        }
        field
    }

    pub fn read<T>(&self, key: &'a str, read: fn(&Field<'a>) -> Option<T>) -> Option<T> {
        read(&self.get(key)?)
    }

    /// The field under the only one of `keys` that is there, and that key's position.
    pub fn one_of(&self, keys: &[&'a str]) -> Option<(usize, Field<'a>)> {
        let given =
            keys.iter().enumerate().filter_map(|(index, key)| Some((index, self.get(key)?)));
        let mut given: Vec<_> = given.collect();
        let what = format!("exactly one of the keys {}", keys.join(", "));
        self.field.expect(given.pop().filter(|_| given.is_empty()), &what)
    }

    pub fn span_or(&self, key: &'a str, default: Span) -> Span {
        self.read(key, Field::nonzero_span).unwrap_or(default)
    }

    pub fn flag_or(&self, key: &'a str, default: bool) -> bool {
        self.read(key, Field::flag).unwrap_or(default)
    }

    pub fn texts(&self, key: &'a str) -> Vec<String> {
        self.get(key).map(|field| field.texts()).unwrap_or_default()
    }

    /// A list of tables, each decoded by `decode`.
    pub fn list<T>(&self, key: &'a str, decode: fn(&Table<'a>) -> Option<T>) -> Vec<T> {
        let items = self.get(key).map(|field| field.items()).unwrap_or_default();
        items.iter().filter_map(|item| Self::within(item, decode)).collect()
    }

    pub fn within<T>(field: &Field<'a>, decode: fn(&Table<'a>) -> Option<T>) -> Option<T> {
        let table = field.table()?;
        let decoded = decode(&table);
        table.finish();
        decoded
    }

    /// A digest of the keys that have been read so far, and their values.
    pub fn fingerprint(&self) -> u64 {
        self.known.borrow().iter().fold(fingerprint::EMPTY, |digest, key| {
            self.map.get(*key).map_or(digest, |value| fingerprint::add(digest, key, value))
        })
    }

    pub fn finish(&self) {
        let known = self.known.borrow();
        for (key, value) in self.map.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let hint = near_miss(key, &known);
            // A misspelt key is one mistake, not also a missing key.
            self.missing.set(self.missing.get().filter(|missing| !hint.contains(missing)));
            self.field.child(key, value).error(&format!("unknown key{hint}"));
        }
        if let Some(key) = self.missing.get() {
            self.field.error(&format!("the key \"{key}\" is required"));
        }
    }
}
