//! Spare copies of the state files that nothing else could bring back. A card that lies about a
//! flush can ruin a file that was replaced with every care.
//!
//! `NAME.copy` says the same as `NAME`. Both are written in the same second, so one power cut can
//! take both. `NAME.previous` is an earlier content, which has had time to reach the flash.

use super::losses;
use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::protocol::Loss;
use crate::sys::{clock, files};
use serde::de::DeserializeOwned;
use std::fs;
use std::time::Duration;

/// Far longer than a card is known to hold back a write that it has acknowledged.
const SETTLED_SECONDS: u64 = 10;

fn sound_bytes(path: &str) -> Option<Vec<u8>> {
    versioned::read_bytes(path).ok()?.filter(|bytes| versioned::envelope(bytes).is_some())
}

/// Whether a file was written long enough ago to be on the flash, whatever the card has claimed.
pub fn has_settled(path: &str) -> bool {
    // A time in the future is from before the clock was reset, and so from an earlier boot.
    let age = fs::metadata(path).and_then(|file| file.modified()).map(|time| time.elapsed());
    !matches!(age, Ok(Ok(age)) if age.as_secs() < SETTLED_SECONDS)
}

pub fn write(path: &str, text: &str) -> Result<()> {
    files::replace_durably(path, text.as_bytes())?;
    let (copy, previous) = (format!("{path}.copy"), format!("{path}.previous"));
    if (has_settled(&copy) || !files::exists(&previous)) && sound_bytes(&copy).is_some() {
        let _ = fs::rename(&copy, &previous);
    }
    // The file itself is stored. A copy that says something older must not pass for current.
    if files::replace_durably(&copy, text.as_bytes()).is_err() {
        files::remove(&copy);
    }
    Ok(())
}

pub fn read_previous<T: DeserializeOwned>(path: &str) -> Option<T> {
    versioned::decode(&sound_bytes(&format!("{path}.previous"))?)
}

/// Removes the earlier content, once the copy is on the flash and can do without it.
pub fn drop_previous(path: &str, may_wait: bool) {
    let copy = format!("{path}.copy");
    if may_wait && !has_settled(&copy) {
        std::thread::sleep(Duration::from_secs(SETTLED_SECONDS));
    }
    if has_settled(&copy) && sound_bytes(&copy).is_some() {
        files::remove(&format!("{path}.previous"));
    }
}

/// Puts a spare in the place of a file that is damaged, or that fsck has removed. `what` names
/// its content, for the record of a loss in `state_dir`.
pub fn read<T: DeserializeOwned>(state_dir: &str, path: &str, what: &str) -> Result<Found<T>> {
    let (copy, previous) = (format!("{path}.copy"), format!("{path}.previous"));
    let found = versioned::read(path);
    if matches!(found, Ok(Found::Sound(_))) || !(files::exists(&copy) || files::exists(&previous)) {
        return found;
    }
    let spare = |path: &str| {
        let bytes = sound_bytes(path)?;
        Some((versioned::decode(&bytes)?, bytes))
    };
    let current = spare(&copy);
    let damage = match found {
        Ok(Found::Damaged(damage)) => damage,
        Ok(_) => format!("{path} was missing"),
        // The file may be sound, so it stays. The next write replaces it.
        Err(cause) if cause.errno == Some(nix::Error::EIO) => {
            return current.map(|(content, _)| Found::Sound(content)).ok_or(cause);
        }
        Err(cause) => return Err(cause),
    };
    let is_current = current.is_some();
    let restored = current.or_else(|| spare(&previous));
    if !is_current {
        let what =
            if restored.is_some() { format!("the last change of {what}") } else { what.into() };
        let _ = losses::record(state_dir, &Loss { what, time: clock::date(), ..Loss::default() });
    }
    let Some((content, bytes)) = restored else {
        // Or the loss would be found again at every boot.
        files::remove(&copy);
        files::remove(&previous);
        return Ok(Found::Damaged(damage));
    };
    // Where the folder cannot be written, the spare serves again at the next reading.
    let _ = files::replace_durably(path, &bytes);
    Ok(Found::Restored(content, format!("{damage}, and its last good copy is back")))
}
