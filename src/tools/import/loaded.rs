//! A unit with its drop-ins, and the questions that the translation asks of it.
//!
//! Asking for a key marks its directives as handled. Whatever nobody asked for gets a note in the
//! end, so a directive cannot be dropped silently.

use std::cell::{Cell, RefCell};

use super::advice::{self, Advice};
use super::index::Index;
use super::note::Note;
use crate::tools::unit::Assignment;
use crate::tools::unit::name::{Name, Unresolved};
use crate::tools::unit::values::{self, among};
use crate::tools::unit::words::{self, Unknown};

const IN_UNIT: &str = "Description Documentation Requires Requisite BindsTo BindTo Wants Upholds \
                       After Before RequiresMountsFor WantsMountsFor DefaultDependencies PartOf Conflicts OnFailure \
                       ReloadPropagatedFrom StopPropagatedFrom PropagatesReloadTo PropagatesStopTo";
const IN_INSTALL: &str = "Alias WantedBy RequiredBy Also DefaultInstance";

const FACTS: [(char, &str); 5] = [
    ('H', "%{stoker.hostname}"),
    ('l', "%{stoker.short_hostname}"),
    ('m', "%{stoker.machine_id}"),
    ('b', "%{stoker.boot_id}"),
    ('v', "%{stoker.kernel}"),
];

pub const COMMENT: &str = "; a comment needs a line of its own";
/// For one directive. A last one says that there are more.
const MAX_NOTES: usize = 64;

pub struct Directive {
    pub file: String,
    pub line: usize,
    section: String,
    pub key: String,
    pub value: String,
    /// It is empty, or a later empty one undoes it.
    pub is_reset: bool,
    handled: Cell<bool>,
    /// Each with whether something is lost.
    notes: RefCell<Vec<(String, bool)>>,
}

impl Directive {
    pub fn advice(&self) -> &'static Advice {
        advice::on(&self.section, &self.key, &self.value)
    }

    pub fn new(file: &str, Assignment { line, section, key, value }: Assignment) -> Self {
        let (handled, notes) = Default::default();
        Self { file: file.into(), line, section, key, value, is_reset: false, handled, notes }
    }

    pub fn handle(&self) {
        self.handled.set(true);
    }

    /// Whether it stands in the section of the process.
    pub fn is_in_place(&self) -> bool {
        self.section == "Service"
    }

    /// Notes a difference by which the job loses nothing.
    pub fn note(&self, message: &str) {
        self.remark(message, false);
    }

    /// Notes that the job will not do something, or is less confined.
    pub fn lose(&self, message: &str) {
        self.remark(message, true);
    }

    /// Notes something about one of the things that the directive names.
    pub fn note_on(&self, subject: &str, message: &str) {
        self.note(&format!("{subject} {message}"));
    }

    pub fn lose_on(&self, subject: &str, message: &str) {
        self.lose(&format!("{subject} {message}"));
    }

    pub fn remark(&self, message: &str, lost: bool) {
        self.handle();
        let mut notes = self.notes.borrow_mut();
        let is_full = notes.len() >= MAX_NOTES;
        let message = if is_full { "has more notes than are shown" } else { message };
        match notes.iter_mut().find(|(known, _)| known == message) {
            Some(note) => note.1 |= lost,
            None => notes.push((message.into(), lost)),
        }
    }

    /// A note at this place, to refuse the unit with.
    pub fn fault(&self, message: &str) -> Note {
        Note { directive: self.key.clone(), ..Note::at(&self.file, self.line, message) }
    }
}

#[derive(Default)]
pub struct Unit {
    pub name: String,
    /// Its other names, from links and from `Alias=`.
    pub aliases: Vec<String>,
    alias_index: Index,
    /// The unit file, then the drop-ins.
    pub files: Vec<String>,
    pub directives: Vec<Directive>,
    /// Notes on lines that are no directives.
    pub remarks: Vec<Note>,
}

impl Unit {
    pub fn name(&self) -> Name<'_> {
        Name::new(&self.name)
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.alias_index.has(name)
    }

    /// Gives each of its names this number. A name of its own wins over another's alias.
    pub fn enter_names(&self, index: &mut Index, number: usize) {
        index.put(&self.name, number);
        for alias in &self.aliases {
            index.set(alias, number);
        }
    }

    /// Whether enabling it has something start it.
    pub fn is_installed(&self) -> bool {
        !self.plain_names("WantedBy RequiredBy").is_empty()
    }

    /// The service that a socket, a timer or a path starts.
    pub fn starts(&self) -> String {
        self.text("Service Unit")
            .map_or_else(|| format!("{}.service", self.name().stem), |(_, name)| name)
    }

    pub fn says(&self, keys: &str, name: &str) -> bool {
        self.plain_names(keys).iter().any(|other| other == name)
    }

    pub fn plain_names(&self, keys: &str) -> Vec<String> {
        self.names(keys).into_iter().map(|(_, name)| name).collect()
    }

    pub fn add_alias(&mut self, name: String) {
        if self.alias_index.add(&name) {
            self.aliases.push(name);
        }
    }

    /// Every directive with one of the space-separated `keys`, for what is never reset.
    pub fn all(&self, keys: &str) -> Vec<&Directive> {
        let mut found = Vec::new();
        for directive in self.directives.iter().filter(|directive| among(&directive.key, keys)) {
            let section = self.section_of(&directive.key);
            directive.handled.set(true);
            if directive.section == section {
                found.push(directive);
            } else {
                directive.note(&format!("skipped, as by systemd: move it to [{section}]"));
            }
        }
        found
    }

    /// The directives since the last empty one, which resets a list.
    pub fn list(&self, keys: &str) -> Vec<&Directive> {
        let mut all = self.all(keys);
        let reset = all.iter().rposition(|directive| directive.value.is_empty());
        all.split_off(reset.map_or(0, |at| at + 1))
    }

    /// The last directive whose value is valid.
    pub fn last(&self, keys: &str, valid: &dyn Fn(&str) -> bool) -> Option<&Directive> {
        self.list(keys).into_iter().rfind(|directive| {
            let valid = valid(&directive.value);
            if !valid {
                let hint = if directive.value.contains(" #") { COMMENT } else { "" };
                directive.note_on(
                    &directive.value,
                    &["is no valid value: skipped, as by systemd", hint].concat(),
                );
            }
            valid
        })
    }

    /// The last directive with one of the space-separated `choices`.
    pub fn choice(&self, keys: &str, choices: &str) -> Option<&Directive> {
        self.last(keys, &|value| among(value, choices))
    }

    /// The directive, if it says yes.
    pub fn enabled(&self, keys: &str) -> Option<&Directive> {
        let directive = self.last(keys, &|value| values::boolean(value).is_some())?;
        values::boolean(&directive.value)?.then_some(directive)
    }

    pub fn flag(&self, keys: &str) -> Option<bool> {
        values::boolean(&self.last(keys, &|value| values::boolean(value).is_some())?.value)
    }

    /// A time span, in microseconds.
    pub fn span(&self, keys: &str) -> Option<u64> {
        let span = |value: &str| values::span(value, values::SECOND);
        span(&self.last(keys, &|value| span(value).is_some())?.value)
    }

    /// Permission bits, as four octal digits.
    pub fn mode(&self, keys: &str) -> Option<String> {
        let directive = self.last(keys, &|value| values::mode(value).is_some())?;
        Some(format!("{:04o}", values::mode(&directive.value)?))
    }

    /// The last value, with its specifiers replaced.
    pub fn text(&self, keys: &str) -> Option<(&Directive, String)> {
        let directive = self.list(keys).pop()?;
        Some((directive, self.expand(directive, &directive.value)?))
    }

    /// The quoted words of a value, up to the first that cannot be read.
    pub fn words(&self, directive: &Directive) -> Vec<String> {
        let mut rest = directive.value.as_str();
        let mut found = Vec::new();
        loop {
            match words::next(&mut rest, Unknown::Refuse) {
                Ok(Some(word)) => found.extend(self.expand(directive, &word)),
                Ok(None) => return found,
                Err(cause) => {
                    directive.note(&format!("the rest is skipped, as by systemd: {cause}"));
                    return found;
                }
            }
        }
    }

    /// The units that directives name. Backslashes are part of a name.
    pub fn names(&self, keys: &str) -> Vec<(&Directive, String)> {
        let mut found = Vec::new();
        for directive in self.all(keys) {
            for word in directive.value.split_ascii_whitespace() {
                if let Some(name) = self.expand(directive, word) {
                    found.push((directive, name));
                }
            }
        }
        found
    }

    /// Replaces specifiers. `None` is for text that systemd would skip.
    pub fn expand(&self, directive: &Directive, text: &str) -> Option<String> {
        // Only there does stoker fill in facts of the device.
        let takes_facts = directive.key.starts_with("Exec") || directive.key == "Environment";
        let (text, unresolved) =
            self.name().expand_with(text, if takes_facts { &FACTS } else { &[] });
        match unresolved {
            None => {}
            Some(Unresolved::OfTheDevice(letter)) => directive.lose(&format!(
                "%{letter} has no value at import, and stays as it is: write the value, or use a variable"
            )),
            Some(Unresolved::Unknown(letter)) => {
                directive.note(&format!(
                    "%{letter} is no specifier, so systemd skips the value too: write %% for a percent sign"
                ));
                return None;
            }
        }
        Some(text)
    }

    /// Marks the directives that are undone, once all files are read.
    pub fn find_resets(&mut self) {
        let mut emptied = Index::default();
        for directive in self.directives.iter_mut().rev() {
            // An empty condition of any kind resets them all, and so does an empty time of a timer.
            let families: &[&str] = match directive.section.as_str() {
                "Timer" => &["On"],
                "Path" => &["Path"],
                _ => &["Condition", "Assert"],
            };
            let family = families.iter().copied().find(|f| directive.key.starts_with(f));
            let key = [&directive.section, " ", family.unwrap_or(&directive.key)].concat();
            if directive.value.is_empty() {
                emptied.add(&key);
            }
            directive.is_reset = emptied.has(&key);
        }
    }

    /// The directives that the translation has not asked for.
    pub fn unhandled(&self) -> impl Iterator<Item = &Directive> {
        self.directives.iter().filter(|directive| !directive.handled.get())
    }

    /// Adds this unit's notes to `notes`, in the order of its lines.
    pub fn report(&self, notes: &mut Vec<Note>) {
        notes.extend_from_slice(&self.remarks);
        for directive in &self.directives {
            for (message, lost) in directive.notes.borrow().iter() {
                notes.push(Note { lost: *lost, ..directive.fault(message) });
            }
        }
    }

    fn section_of(&self, key: &str) -> &'static str {
        if among(key, IN_UNIT) || key.starts_with("Condition") || key.starts_with("Assert") {
            "Unit"
        } else if among(key, IN_INSTALL) {
            "Install"
        } else {
            match self.name().kind {
                "socket" => "Socket",
                "timer" => "Timer",
                "path" => "Path",
                _ => "Service",
            }
        }
    }
}
