//! How the files that people edit are read: as they are, in an image's tree, or with a copy in
//! place of one that a power cut has wiped.

use crate::base::text::{self, env_file, json};
use crate::plan::settings::Values;

/// What a power cut leaves of a file that was not flushed.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Empty,
    Zeros,
}

pub trait Reader {
    /// Where `path` is on this machine.
    fn place(&self, path: &str) -> String {
        path.into()
    }

    /// The text to go on with in place of a lost file's.
    fn copy_of(&self, _path: &str, _loss: Loss) -> Option<String> {
        None
    }

    /// Told of each text that is handed out.
    fn note(&self, _path: &str, _text: &str) {}
}

/// Reads this machine's files as they are.
pub struct Plain;

impl Reader for Plain {}

impl dyn Reader + '_ {
    /// `None` if there is no such file.
    pub fn text(&self, path: &str, warnings: &mut Vec<String>) -> Result<Option<String>, String> {
        let bytes = text::read_bytes(self.place(path).as_ref());
        let Some(bytes) = bytes.map_err(|error| error.in_file(path))? else { return Ok(None) };
        let loss = match &bytes[..] {
            [] => Some((Loss::Empty, "empty")),
            bytes => text::has_hole(bytes).then_some((Loss::Zeros, "full of zeros")),
        };
        let text = match loss.and_then(|(loss, state)| Some((self.copy_of(path, loss)?, state))) {
            Some((copy, state)) => {
                let warning = format!(
                    "{path} is {state}, as a power cut leaves a file; going on with the copy from \
                    the last good start, until it is written again or removed"
                );
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
                copy
            }
            None => text::decode(&bytes).map_err(|error| error.in_file(path))?,
        };
        // What is in /run has been made since the last cut.
        if text.is_empty() && !path.starts_with("/run/") && path != "/dev/null" {
            warnings.push(format!(
                "{path} is empty, as a power cut can leave a file; if that is meant, put a blank line in it"
            ));
        }
        self.note(path, &text);
        Ok(Some(text))
    }

    /// An absent or blank file is an empty object.
    pub fn object(&self, path: &str, warnings: &mut Vec<String>) -> Result<Values, String> {
        let text = self.text(path, warnings)?.unwrap_or_default();
        json::parse_object(&text).map_err(|error| error.in_file(path))
    }

    /// The assignments of one entry of `env_files`: a path, after a `-` if the file may be absent.
    pub fn variables(
        &self,
        entry: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(String, String)>, String> {
        let path = entry.strip_prefix('-').unwrap_or(entry);
        let text = self.text(path, warnings)?.or((path != entry).then(String::new));
        let text = text.ok_or_else(|| format!("{path}: no such environment file"))?;
        let mut skipped = None;
        let assignments = env_file::parse_and_note(&text, &mut skipped);
        warnings.extend(skipped.map(|line| line.in_file(path)));
        assignments.map_err(|error| error.in_file(path))
    }
}
