//! Quoted words, and the command lines made of them.

use super::{is_space, placeholder_at};

const UNKNOWN_ESCAPE: &str = "an unknown escape; write \\\\ for a backslash";

/// What to do with a backslash that begins no known escape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknown {
    /// As in `Exec*=`.
    Keep,
    /// As in `Environment=`.
    Refuse,
}

/// Takes the next word off `rest`. Quotes group anywhere in a word, and escapes work inside both kinds.
pub fn next(rest: &mut &str, unknown: Unknown) -> Result<Option<String>, &'static str> {
    let mut chars = rest.trim_start_matches(is_space).chars();
    if chars.as_str().is_empty() {
        return Ok(None);
    }
    let mut word = Vec::new();
    let mut quote = None;
    while let Some(c) = chars.next() {
        match c {
            '\\' => match escape(chars.as_str(), &mut word) {
                Some(length) => chars = chars.as_str()[length..].chars(),
                None if unknown == Unknown::Refuse => return Err(UNKNOWN_ESCAPE),
                None => {
                    word.push(b'\\');
                    if let Some(c) = chars.next() {
                        push(&mut word, c);
                    }
                }
            },
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote.is_none() && is_space(c) => break,
            _ => push(&mut word, c),
        }
    }
    if quote.is_some() {
        return Err("a quote is never closed");
    }
    *rest = chars.as_str().trim_start_matches(is_space);
    String::from_utf8(word).map(Some).map_err(|_| "an escape gives bytes that are not UTF-8")
}

fn push(word: &mut Vec<u8>, c: char) {
    word.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}

/// Decodes the escape that follows a backslash, and returns its length.
fn escape(text: &str, word: &mut Vec<u8>) -> Option<usize> {
    let letter = text.bytes().next()?;
    if let Some(at) = b"abfnrtvs\\\"'".iter().position(|&b| b == letter) {
        word.push(b"\x07\x08\x0c\n\r\t\x0b \\\"'"[at]);
        return Some(1);
    }
    let (start, end, radix) = match letter {
        b'x' => (1, 3, 16),
        b'u' => (1, 5, 16),
        b'U' => (1, 9, 16),
        _ => (0, 3, 8),
    };
    let digits = text.get(start..end).filter(|digits| !digits.starts_with('+'))?;
    let code = u32::from_str_radix(digits, radix).ok().filter(|&code| code != 0)?;
    if end == 3 {
        word.push(u8::try_from(code).ok()?);
    } else {
        push(word, char::from_u32(code)?);
    }
    Some(end)
}

/// One command of an `Exec*=` line, less its prefixes. Specifiers and variables are still in it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The program, then its arguments. Never empty.
    pub words: Vec<String>,
    /// `-`
    pub optional: bool,
    /// `+` or `!`
    pub privileged: bool,
    /// `+`
    pub unconfined: bool,
    /// `:`
    pub verbatim: bool,
    /// `@`: the name that the program is to see as its own.
    pub argv0: Option<String>,
}

/// Reads the value of an `Exec*=` line, where a lone `;` separates commands.
pub fn commands(value: &str) -> Result<Vec<Command>, &'static str> {
    let mut commands = Vec::new();
    let mut rest = value;
    while let Some(first) = next(&mut rest, Unknown::Keep)? {
        if first == ";" {
            continue;
        }
        let (mut command, renamed) = prefixes(&first)?;
        while !take_lone(&mut rest, ";") {
            if take_lone(&mut rest, "\\;") {
                command.words.push(";".into());
            } else if let Some(word) = next(&mut rest, Unknown::Keep)? {
                command.words.push(word);
            } else {
                break;
            }
        }
        if renamed {
            if command.words.len() < 2 {
                return Err("the @ prefix needs a name after the program");
            }
            command.argv0 = Some(command.words.remove(1));
        }
        commands.push(command);
    }
    Ok(commands)
}

fn take_lone(rest: &mut &str, word: &str) -> bool {
    let after = rest.strip_prefix(word).filter(|after| after.chars().next().is_none_or(is_space));
    if let Some(after) = after {
        *rest = after.trim_start_matches(is_space);
    }
    after.is_some()
}

/// Starts a command from its first word, and says whether `@` was among the prefixes.
fn prefixes(mut word: &str) -> Result<(Command, bool), &'static str> {
    let mut command = Command::default();
    let (mut renamed, mut privilege_given) = (false, false);
    loop {
        let mut length = 1;
        match word.bytes().next() {
            None => return Err("no program is named"),
            Some(b'-') if !command.optional => command.optional = true,
            Some(b':') if !command.verbatim => command.verbatim = true,
            Some(b'@') if !renamed && placeholder_at(word).is_none() => renamed = true,
            Some(b'+' | b'!') if !privilege_given => {
                privilege_given = true;
                // `!!` acts only on kernels that lack ambient capabilities.
                command.privileged = !word.starts_with("!!");
                command.unconfined = word.starts_with('+');
                length += usize::from(!command.privileged);
            }
            Some(_) => break,
        }
        word = &word[length..];
    }
    command.words.push(word.into());
    Ok((command, renamed))
}
