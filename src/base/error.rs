//! What went wrong, in words for people and with the errno that code may act on.

use nix::errno::Errno;
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub errno: Option<Errno>,
    pub text: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Descriptors, memory or processes have run out, so letting some go may help.
    pub fn is_shortage(&self) -> bool {
        use Errno::{EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM};
        matches!(self.errno, Some(EAGAIN | EMFILE | ENFILE | ENOBUFS | ENOMEM))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::ops::Deref for Error {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self { errno: None, text }
    }
}

impl From<&str> for Error {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.text
    }
}

/// Turns a system error into "cannot ACTION SUBJECT: cause".
pub trait Explain<T> {
    fn cannot(self, action: &str, subject: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Explain<T> for Result<T, E> {
    fn cannot(self, action: &str, subject: &str) -> Result<T> {
        self.map_err(|error| explain(action, subject, &error.into()))
    }
}

fn explain(action: &str, subject: &str, error: &io::Error) -> Error {
    let text = format!("cannot {action} {subject}: {}", cause(error));
    Error { errno: error.raw_os_error().map(Errno::from_raw), text }
}

/// An I/O error's text without the "(os error 2)" that means nothing to a reader.
pub fn cause(error: &std::io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}
