//! The small text formats that stoker reads. All that they do to a file goes through `text::read`.

pub mod duration;
pub mod env_file;
pub mod expand;
pub mod fingerprint;
pub mod json;
pub mod notify;
pub mod signal;
pub mod suggest;
pub mod text;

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

/// An I/O error's text without the "(os error 2)" that means nothing to a reader.
pub fn cause(error: &std::io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}
