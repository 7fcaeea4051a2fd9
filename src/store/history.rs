//! The history of failures, restarts, changes of settings and reboots. Each goes to a log in the
//! runtime folder at once, and from there to the state folder now and then.

use super::boots::Finding;
use super::paths::RuntimeDir;
use super::{log, versioned};
use crate::base::decode::from_json;
use crate::base::error::Result;
use crate::protocol::{Ended, ExitEntry, Kind, corrected, date_of, to_json};
use crate::sys::{clock, files};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u64 = 1;
const MAX_EXITS: usize = 64;
/// Of one job and kind, so that a crash loop does not push out all else.
const MAX_ALIKE: usize = 16;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Oldest first. Kept as they are, so that fields from a later release are not lost.
    pub exits: Vec<Value>,
}

fn path(state_dir: &str) -> String {
    format!("{state_dir}/history.json")
}

pub fn typed(entry: &Value) -> ExitEntry {
    from_json(entry).unwrap_or_default()
}

/// Its time may have been corrected since.
fn is_same(one: &Value, other: &Value) -> bool {
    ["boot_id", "uptime_ms", "job", "attempt", "cause"].iter().all(|key| one[key] == other[key])
}

fn unclean_end(runtime: &RuntimeDir) -> Option<Value> {
    let Finding { boot_id, uptime_ms, end, .. } = Finding::read(runtime)?;
    let cause = end.describe().filter(|_| end.ended == Some(Ended::Unclean))?;
    let time = date_of(uptime_ms, clock::boot_date());
    Some(to_json(&ExitEntry {
        time,
        uptime_ms,
        boot_id,
        kind: Kind::Boot,
        cause,
        ..ExitEntry::default()
    }))
}

impl History {
    /// Adds the entries that are newer than the last one here, and says whether there were any.
    fn absorb(&mut self, runtime: &RuntimeDir) -> bool {
        let text = log::tail(&runtime.file("exits"), usize::MAX).0;
        let mut recent: Vec<Value> = text
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        let known = recent
            .iter()
            .rposition(|exit| self.exits.last().is_some_and(|last| is_same(exit, last)))
            .map_or(0, |index| index + 1);
        let fresh = known < recent.len();
        // It is not worth a write of its own, or a board that keeps losing power would write at each boot.
        let unclean = unclean_end(runtime)
            .filter(|entry| known == 0 && !self.exits.iter().any(|other| is_same(entry, other)));
        for exit in unclean.into_iter().chain(recent.drain(known..)) {
            let is_alike = |other: &Value| {
                other["job"] == exit["job"] && typed(other).kind == typed(&exit).kind
            };
            if self.exits.iter().filter(|other| is_alike(other)).count() >= MAX_ALIKE {
                self.exits.remove(self.exits.iter().position(is_alike).unwrap_or(0));
            } else if self.exits.len() >= MAX_EXITS {
                self.exits.remove(0);
            }
            self.exits.push(exit);
        }
        let (boot_id, boot_date) = (clock::boot_id(), clock::boot_date());
        for exit in
            self.exits.iter_mut().filter(|exit| !boot_id.is_empty() && exit["boot_id"] == *boot_id)
        {
            let entry = typed(exit);
            exit["time"] = corrected(entry.time, date_of(entry.uptime_ms, boot_date)).into();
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

    /// Says whether there was anything new.
    pub fn flush(
        state_dir: &str,
        runtime: &RuntimeDir,
        problems: &mut Vec<String>,
    ) -> Result<bool> {
        let mut history: Self = versioned::read(&path(state_dir))?.or_blank(problems);
        if !history.absorb(runtime) {
            return Ok(false);
        }
        files::replace_durably(&path(state_dir), versioned::encode(VERSION, &history).as_bytes())?;
        Ok(true)
    }
}
