//! Text, and the small formats made of it. All that they do to a file goes through [`read`].

pub mod compact;
pub mod env_file;
pub mod expand;
mod file;
pub mod json;

pub use file::*;

/// What is wrong with a text, and on which line, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineError {
    pub line: Option<usize>,
    pub cause: String,
}

impl LineError {
    pub fn at(line: usize, cause: &str) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    /// The message for people: `file:line: cause`.
    pub fn in_file(&self, file: &str) -> String {
        match self.line {
            Some(line) => format!("{file}:{line}: {}", self.cause),
            None => format!("{file}: {}", self.cause),
        }
    }
}

/// The number of the line that holds byte `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// One printable line of at most `limit` bytes, for text that a job controls.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for letter in text.chars() {
        if line.len() + letter.len_utf8() > limit {
            break;
        }
        line.push(if letter.is_control() { ' ' } else { letter });
    }
    line
}

/// `text` with its control characters spelt out, so that it stays one line and moves no cursor.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// Whether `word` is in a list that has commas or white space between its items.
pub fn has_word(list: &str, word: &str) -> bool {
    list.split([' ', ',', '\t', '\n']).any(|item| item == word)
}

/// Whether `word` is among the space-separated `words`.
pub fn among(word: &str, words: &str) -> bool {
    words.split(' ').any(|candidate| candidate == word)
}
