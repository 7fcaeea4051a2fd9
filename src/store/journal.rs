//! The step journal: `started` before a step runs, `done` only once its writes are on disk.

use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::plan::{Run, Step};
use crate::sys::files;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The highest version that has finished.
    pub done: Option<u32>,
    /// An attempt has begun, and none has finished since.
    pub started: bool,
}

impl Entry {
    /// Whether the step must never run again.
    pub fn finishes(self, step: &Step) -> bool {
        step.run == Run::Once && self.done >= Some(step.version)
    }

    pub fn encode(self) -> String {
        versioned::encode(VERSION, &self)
    }
}

pub struct Journal {
    path: String,
    /// Where `done` is kept instead. `started` never goes there: the stamp's folder may be the
    /// very thing that the step creates.
    stamp: Option<String>,
}

impl Journal {
    pub fn of(state_dir: &str, name: &str, step: &Step) -> Self {
        Self { path: format!("{state_dir}/steps/{name}.json"), stamp: step.stamp.clone() }
    }

    /// A damaged record may have said anything, so it reads as an interrupted attempt.
    pub fn read(&self, problems: &mut Vec<String>) -> Result<Entry> {
        let mut damaged = false;
        let mut read = |path: &str| {
            let found = versioned::read::<Entry>(path)?;
            damaged |= matches!(found, Found::Damaged(_));
            Ok::<_, String>(found.or_blank(problems))
        };
        let stamped = self.stamp.as_deref().map(&mut read).transpose()?;
        let mut entry = match (read(&self.path), stamped) {
            (Ok(entry), _) => entry,
            (Err(_), Some(stamped)) if stamped.done.is_some() => stamped,
            (Err(cause), _) => return Err(cause.into()),
        };
        entry.done = stamped.map_or(entry.done, |stamped| stamped.done);
        if damaged {
            entry.started = true;
            // The damaged file is gone, and the next reader must learn of it too.
            problems.extend(self.begin(entry).err().map(String::from));
        }
        Ok(entry)
    }

    pub fn begin(&self, entry: Entry) -> Result<()> {
        files::replace_durably(&self.path, Entry { started: true, ..entry }.encode().as_bytes())
    }

    /// For a step that is to run anew: half of a second run is no better than half of the first.
    pub fn withdraw(&self) -> Result<()> {
        let text = Entry { done: None, started: true }.encode();
        let mut paths = [&self.path].into_iter().chain(&self.stamp);
        paths.try_for_each(|path| files::replace_durably(path, text.as_bytes()))
    }

    pub fn finish(&self, version: u32) -> Result<()> {
        let text = Entry { done: Some(version), started: false }.encode();
        let Some(stamp) = &self.stamp else {
            return files::replace_durably(&self.path, text.as_bytes());
        };
        files::replace_durably(stamp, text.as_bytes())?;
        // The stamp has the last word. This only withdraws a warning to a later attempt.
        let _ = files::replace_durably(&self.path, text.as_bytes());
        Ok(())
    }
}
