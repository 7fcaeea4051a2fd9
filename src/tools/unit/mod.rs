//! The syntax of unit files, as systemd 252 reads it.
//!
//! This module uses the standard library alone, so that the fuzzer and the property tests can
//! include it by path.

pub mod name;
pub mod values;
pub mod words;

/// One `Key=value`, with its continuation lines joined.
#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    /// Where it begins, counted from 1.
    pub line: usize,
    pub section: String,
    pub key: String,
    pub value: String,
}

/// What is wrong with a line.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub cause: &'static str,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parsed {
    pub assignments: Vec<Assignment>,
    /// Lines that systemd warns about and skips.
    pub skipped: Vec<Fault>,
}

const TEMPLATE: &str = "this is a template, not a unit yet: render it, and import the result";

/// The characters that systemd counts as white space.
pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

/// Reads a unit file or a drop-in. It fails where systemd would refuse the whole file, and on the
/// control flow of a template engine, where no reading of the lines would be right.
pub fn parse(text: &str) -> Result<Parsed, Fault> {
    let mut parsed = Parsed::default();
    let mut section = None;
    let mut joined = String::new();
    let mut first_line = 0;
    // The empty line at the end closes a continuation that the file leaves open.
    for (index, raw) in text.lines().chain([""]).enumerate() {
        let line = index + 1;
        let start = raw.trim_matches(is_space);
        if start.starts_with(['#', ';']) {
            continue;
        }
        if is_template(start) {
            return Err(Fault { line, cause: TEMPLATE });
        }
        if raw.contains('\0') {
            return Err(Fault { line, cause: "a NUL byte: this is no text file" });
        }
        if joined.is_empty() {
            first_line = line;
        }
        joined.push_str(raw);
        if ends_in_backslash(raw) {
            joined.pop();
            joined.push(' ');
            continue;
        }
        if ends_in_backslash(start) {
            let cause = "a space follows the backslash, so the line does not continue: remove it";
            return Err(Fault { line, cause });
        }
        parsed.take(joined.trim_matches(is_space), first_line, &mut section)?;
        joined.clear();
    }
    Ok(parsed)
}

impl Parsed {
    fn take(&mut self, text: &str, line: usize, section: &mut Option<String>) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        if let Some(header) = text.strip_prefix('[') {
            let cause = "a section header must end with ]";
            *section = Some(header.strip_suffix(']').ok_or(Fault { line, cause })?.into());
            return Ok(());
        }
        let cause = match (section, text.split_once('=')) {
            (None, _) => "skipped, as by systemd: move it below a [Section] line",
            (_, None | Some(("", _))) => {
                "skipped, as by systemd: write Key=value, or end the line above with a backslash"
            }
            (Some(section), Some((key, value))) => {
                self.assignments.push(Assignment {
                    line,
                    section: section.clone(),
                    key: key.trim_matches(is_space).into(),
                    value: value.trim_matches(is_space).into(),
                });
                return Ok(());
            }
        };
        self.skipped.push(Fault { line, cause });
        Ok(())
    }
}

fn ends_in_backslash(line: &str) -> bool {
    line.bytes().rev().take_while(|&b| b == b'\\').count() % 2 == 1
}

/// Jinja, Handlebars, ERB and Go templates. `docker inspect -f '{{if .X}}'` is none of them.
fn is_template(line: &str) -> bool {
    let opens_line = ["+++", "{%", "<%", "{{#", "{{/", "{{-", "{{if ", "{{ if ", "{{range "];
    let anywhere = ["{% ", "{%- ", "{{#", "<%= "];
    opens_line.iter().any(|mark| line.starts_with(mark))
        || anywhere.iter().any(|mark| line.contains(mark))
}

/// The first thing in `text` that a build should have replaced: `@BINDIR@`, `@@PODMAN@@`, `{{name}}`.
pub fn placeholder(text: &str) -> Option<&str> {
    text.match_indices(['@', '{']).find_map(|(at, _)| placeholder_at(&text[at..]))
}

/// The placeholder that `text` begins with.
pub fn placeholder_at(text: &str) -> Option<&str> {
    let marks = [("@@", "@@"), ("@", "@"), ("{{", "}}")];
    let (open, close) = marks.into_iter().find(|(open, _)| text.starts_with(open))?;
    let inside = &text[open.len()..];
    let length = inside.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"_ ".contains(b));
    let (inside, rest) = inside.split_at(length.count());
    let name = if open == "{{" { inside.trim_matches(is_space) } else { inside };
    let named = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !name.contains(' ')
        && !matches!(name, "end" | "else" | "println");
    (named && rest.starts_with(close)).then(|| &text[..open.len() + inside.len() + close.len()])
}
