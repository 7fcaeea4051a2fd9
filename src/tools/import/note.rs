//! What the import has to tell its user.

/// A remark on a directive, or the cause of a refusal.
#[derive(Clone, PartialEq, Eq)]
pub struct Note {
    pub file: String,
    /// 0 where it concerns the whole file.
    pub line: usize,
    /// Empty where it concerns no directive.
    pub directive: String,
    pub message: String,
    /// The job will not do something that it did under systemd, or is less confined.
    pub lost: bool,
}

impl Note {
    pub fn at(file: &str, line: usize, message: &str) -> Self {
        Self {
            file: file.into(),
            line,
            directive: String::new(),
            message: message.into(),
            lost: true,
        }
    }

    pub fn harmless(self) -> Self {
        Self { lost: false, ..self }
    }

    /// `FILE:LINE: Key=`, or as much of that as there is.
    pub fn place(&self) -> String {
        let mut place = self.file.clone();
        if self.line > 0 {
            place += &format!(":{}", self.line);
        }
        if !self.directive.is_empty() {
            place += &format!(": {}=", self.directive);
        }
        place
    }
}
