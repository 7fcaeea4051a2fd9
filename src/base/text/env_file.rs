//! Environment files, in systemd's syntax. A leading `export` and a comment after a closing quote
//! are accepted too, because /etc/default files are often written for a shell.

use super::LineError;
use crate::base::text::{self, CURLY_QUOTES, line_of};
use std::str::Chars;

pub fn is_name(name: &str) -> bool {
    !name.starts_with(|letter: char| letter.is_ascii_digit())
        && !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The assignments in order. Comments, and lines that assign to no name, are skipped.
#[cfg(feature = "internals")]
pub fn parse(text: &str) -> Result<Vec<(String, String)>, LineError> {
    parse_and_note(text, &mut None)
}

/// `skipped` gets the first line that is neither a comment nor an assignment.
pub fn parse_and_note(
    text: &str,
    skipped: &mut Option<LineError>,
) -> Result<Vec<(String, String)>, LineError> {
    let mut assignments = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        let assignment = line.split_once('=').and_then(|(left, _)| {
            let name = left.trim();
            let name = name.strip_prefix("export ").unwrap_or(name).trim_start();
            is_name(name).then_some((name, left.len() + 1))
        });
        let Some((name, value_start)) = assignment else {
            let is_comment = line.trim_start().starts_with(['#', ';']) || line.trim().is_empty();
            if !is_comment && skipped.is_none() {
                let slip = text::pasted(line).unwrap_or("write NAME=value, with an equals sign");
                let number = line_of(text, text.len() - rest.len());
                *skipped = Some(LineError::at(
                    number,
                    &format!("this line sets no variable, and is ignored: {slip}"),
                ));
            }
            rest = next;
            continue;
        };
        let mut letters = rest[value_start..].chars();
        let value = value(&mut letters).map_err(|cause| {
            LineError::at(line_of(text, text.len() - rest.len()), &format!("{name}: {cause}"))
        })?;
        assignments.push((name.into(), value));
        rest = letters.as_str();
    }
    Ok(assignments)
}

/// Any number of quoted parts, then perhaps an unquoted one that runs to the end of the line.
fn value(letters: &mut Chars<'_>) -> Result<String, &'static str> {
    let mut value = String::new();
    loop {
        *letters = letters.as_str().trim_start_matches([' ', '\t']).chars();
        match letters.clone().next() {
            Some(quote @ ('"' | '\'')) => {
                letters.next();
                quoted(letters, quote, &mut value)?;
                let rest = letters.as_str();
                if rest.starts_with([' ', '\t'])
                    && rest.trim_start_matches([' ', '\t']).starts_with('#')
                {
                    letters.find(|letter| *letter == '\n');
                    return Ok(value);
                }
            }
            Some(letter) if value.is_empty() && CURLY_QUOTES.contains(&letter) => {
                return Err("curly quotes; use straight ones (\")");
            }
            _ => {
                unquoted(letters, &mut value);
                return Ok(value);
            }
        }
    }
}

fn quoted(letters: &mut Chars<'_>, quote: char, value: &mut String) -> Result<(), &'static str> {
    while let Some(letter) = letters.next() {
        match letter {
            _ if letter == quote => return Ok(()),
            '\\' if quote == '"' => match letters.next() {
                Some('\n') | None => {}
                Some(escaped @ ('"' | '\\' | '`' | '$')) => value.push(escaped),
                Some(other) => value.extend(['\\', other]),
            },
            _ => value.push(letter),
        }
    }
    Err(if value.contains(CURLY_QUOTES) {
        "the quote is never closed; curly quotes do not count"
    } else {
        "the quote is never closed"
    })
}

fn unquoted(letters: &mut Chars<'_>, value: &mut String) {
    let mut kept = value.len();
    while let Some(letter) = letters.next() {
        match letter {
            '\n' => break,
            '\\' => value.extend(letters.next().filter(|escaped| *escaped != '\n')),
            _ => value.push(letter),
        }
        if !matches!(letter, ' ' | '\t') {
            kept = value.len();
        }
    }
    value.truncate(kept);
}
