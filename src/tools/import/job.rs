//! A job in the making, and its TOML.

use super::advice::{self, Advice};
use super::index::Index;
use super::loaded::{Directive, Unit};
use crate::tools::unit::values::{INFINITY, SECOND};

/// A longer array has one item a line.
const WIDTH: usize = 80;
const MOST_IMPLIED: usize = 64;

#[derive(Default)]
pub struct Job {
    pub name: String,
    pub is_step: bool,
    pub is_engine: bool,
    pub is_confined: bool,
    /// It has a name on D-Bus.
    pub bus_service: bool,
    pub comments: Vec<String>,
    /// The keys of the confinement that it has lost.
    pub unconfined: Index,
    /// Jobs that exist for this one's sake.
    pub companions: Vec<Job>,
    entries: Vec<Entry>,
    places: Index,
    /// What has been added, each after its key.
    added: Index,
    /// Directives that ask for what stoker does anyway.
    implied: Vec<String>,
}

struct Entry {
    key: String,
    /// As TOML. A plain value is one item.
    items: Vec<String>,
    is_list: bool,
    /// Items that go before the others.
    first: Vec<String>,
}

impl Job {
    pub fn new(name: &str) -> Self {
        // The command is found last, and printed first.
        let mut job = Self { name: name.into(), ..Self::default() };
        job.set("command", String::new());
        job
    }

    /// The step of this name among its companions, which is made if need be.
    pub fn companion(&mut self, name: &str, command: &[String]) -> &mut Job {
        let place = self.companions.iter().position(|step| step.name == name);
        let place = place.unwrap_or_else(|| {
            let mut step = Job { is_step: true, ..Job::new(name) };
            step.set("command", strings(command));
            self.companions.push(step);
            self.companions.len() - 1
        });
        &mut self.companions[place]
    }

    pub fn has(&self, key: &str) -> bool {
        self.places.has(key)
    }

    fn entry(&mut self, key: &str, is_list: bool) -> &mut Entry {
        if self.places.add(key) {
            self.entries.push(Entry {
                key: key.into(),
                items: Vec::new(),
                is_list,
                first: Vec::new(),
            });
        }
        &mut self.entries[self.places.find(key).unwrap_or(0)]
    }

    /// Sets `key` to a value that is TOML already.
    pub fn set(&mut self, key: &str, value: String) {
        self.entry(key, false).items = vec![value];
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, quote(text));
    }

    /// Adds an item, which is TOML already, to the array `key`. An empty one only makes the array.
    pub fn push(&mut self, key: &str, item: String) {
        self.entry(key, true).items.extend(Some(item).filter(|item| !item.is_empty()));
    }

    /// Like `push`, for an array that needs no item twice.
    pub fn add(&mut self, key: &str, item: String) {
        if self.added.add(&[key, &item].concat()) {
            self.push(key, item);
        }
    }

    pub fn add_first(&mut self, key: &str, item: String) {
        self.entry(key, true).first.push(item);
    }

    /// All but `path` are TOML already.
    pub fn add_directory(&mut self, path: &str, mode: &str, user: &str, group: &str) {
        if self.added.add(&["directories", path].concat()) {
            let path = quote(path);
            self.push(
                "directories",
                table(&[("path", &path), ("mode", mode), ("user", user), ("group", group)]),
            );
        }
    }

    /// Adds to a list of `confine`.
    pub fn confine(&mut self, key: &str, item: String) {
        self.is_confined = true;
        self.add(&["confine.", key].concat(), item);
    }

    /// Sets a key of `confine`.
    pub fn confine_by(&mut self, key: &str, value: String) {
        self.is_confined = true;
        self.set(&["confine.", key].concat(), value);
    }

    /// Gives advice on each directive that the translation did not ask for.
    pub fn take_advice(&mut self, unit: &Unit) {
        for directive in unit.unhandled() {
            // An empty set of capabilities is the strictest one, and no reset.
            if directive.is_reset && directive.key != "CapabilityBoundingSet" {
                continue;
            }
            match *directive.advice() {
                Advice::Needless => self.imply(directive),
                Advice::Differs(message) => directive.note(message),
                Advice::Lost(advice::CONFINES) => {
                    self.unconfined.add(&directive.key);
                    directive.lose(if self.is_engine { advice::ENGINE } else { advice::CONFINES });
                }
                Advice::Lost(message) => directive.lose(message),
            }
        }
    }

    /// Says in a comment that the directive needs no key.
    pub fn imply(&mut self, directive: &Directive) {
        self.imply_on(directive, &directive.value);
    }

    /// Likewise, for one of the things that it names.
    pub fn imply_on(&mut self, directive: &Directive, subject: &str) {
        directive.handle();
        let text = format!("{}={subject}", directive.key);
        if self.implied.len() < MOST_IMPLIED && self.added.add(&text) {
            self.implied.push(text);
        }
    }

    pub fn write(&self, out: &mut String) {
        if !out.is_empty() {
            out.push('\n');
        }
        for comment in &self.comments {
            write_comment(out, comment);
        }
        let unconfined: Vec<String> = self.unconfined.sorted().cloned().collect();
        for (lead, list) in
            [("NOT CONFINED as it was by", &unconfined), ("No key is needed for", &self.implied)]
        {
            if !list.is_empty() {
                write_comment(out, &format!("{lead}: {}", list.join(", ")));
            }
        }
        let bare = self.name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let name = if bare { self.name.clone() } else { quote(&self.name) };
        out.push_str(&format!("[{}.{name}]\n", if self.is_step { "step" } else { "service" }));
        for is_confinement in [false, true] {
            for entry in self
                .entries
                .iter()
                .filter(|entry| entry.key.starts_with("confine.") == is_confinement)
            {
                let items = [&entry.first[..], &entry.items].concat();
                let value = if entry.is_list { array(&items) } else { items.concat() };
                // A step's hooks have other names.
                let hook =
                    entry.key.strip_suffix("_start").filter(|_| self.is_step && entry.is_list);
                let key = hook.map_or(entry.key.clone(), |when| format!("{when}_run"));
                out.push_str(&format!("{key} = {value}\n"));
            }
        }
        self.companions.iter().for_each(|job| job.write(out));
    }
}

/// Whether a step may have this key with this value, which is TOML. Only the configuration's
/// decoder knows the names and ranges that it takes.
pub fn accepts(key: &str, value: &str) -> bool {
    accepts_in("step", key, value)
}

pub fn accepts_in(kind: &str, key: &str, value: &str) -> bool {
    let text = format!("[{kind}.a]\ncommand = [\"a\"]\n{key} = {value}\n");
    crate::config::load_text("", text).errors.is_empty()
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
