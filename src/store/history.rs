//! The history of exits. Each goes to a log in the runtime folder at once, and from there to
//! the state folder now and then.

use super::paths::RuntimeDir;
use super::{log, versioned};
use crate::base::error::Result;
use crate::sys::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u64 = 1;
const MAX_EXITS: usize = 64;
/// So that one job's crash loop does not push out the others' exits.
const MAX_EXITS_OF_A_JOB: usize = 16;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Oldest first. Kept as they are, so that fields from a later release are not lost.
    pub exits: Vec<Value>,
}

fn path(state_dir: &str) -> String {
    format!("{state_dir}/history.json")
}

impl History {
    /// Adds the exits that are newer than the last one here, and says whether there were any.
    fn absorb(&mut self, runtime: &RuntimeDir) -> bool {
        let text = log::tail(&runtime.file("exits"), usize::MAX).0;
        let recent: Vec<Value> = text
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        let known = recent
            .iter()
            .rposition(|exit| Some(exit) == self.exits.last())
            .map_or(0, |index| index + 1);
        let fresh = known < recent.len();
        for exit in recent.into_iter().skip(known) {
            let of_job = |other: &Value| other["job"] == exit["job"];
            if self.exits.iter().filter(|other| of_job(other)).count() >= MAX_EXITS_OF_A_JOB {
                self.exits.remove(self.exits.iter().position(of_job).unwrap_or(0));
            } else if self.exits.len() >= MAX_EXITS {
                self.exits.remove(0);
            }
            self.exits.push(exit);
        }
        fresh
    }

    /// All that is known, stored or not, and why the stored part is left out if it is. Changes nothing.
    pub fn read(state_dir: &str, runtime: &RuntimeDir) -> (Self, Option<String>) {
        let path = path(state_dir);
        let stored = versioned::read_bytes(&path).and_then(|bytes| match bytes {
            Some(bytes) => versioned::decode(&bytes).ok_or(format!("{path} is damaged").into()),
            None => Ok(Self::default()),
        });
        let problem = stored.as_ref().err().cloned();
        let mut history = stored.unwrap_or_default();
        history.absorb(runtime);
        (history, problem.map(String::from))
    }

    pub fn flush(state_dir: &str, runtime: &RuntimeDir, problems: &mut Vec<String>) -> Result<()> {
        let mut history: Self = versioned::read(&path(state_dir))?.or_blank(problems);
        if !history.absorb(runtime) {
            return Ok(());
        }
        files::replace_durably(&path(state_dir), versioned::encode(VERSION, &history).as_bytes())
    }
}
