//! What the import has to tell its user.

use std::fmt;

/// A remark on a directive, or the cause of a refusal.
#[derive(Clone, PartialEq, Eq)]
pub struct Note {
    pub file: String,
    /// 0 where it concerns the whole file.
    pub line: usize,
    /// Empty where it concerns no directive.
    pub directive: String,
    pub message: String,
}

impl Note {
    pub fn at(file: &str, line: usize, message: &str) -> Self {
        Self { file: file.into(), line, directive: String::new(), message: message.into() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        if self.line > 0 {
            write!(f, ":{}", self.line)?;
        }
        if !self.directive.is_empty() {
            write!(f, ": {}=", self.directive)?;
        }
        write!(f, ": {}", self.message)
    }
}
