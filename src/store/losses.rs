//! The losses that nobody has acknowledged. Each has a file of its own, so that two repairs can
//! write at once, and one that runs again after a power cut adds nothing.

use super::versioned;
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::protocol::Loss;
use crate::sys::files;
use std::io::ErrorKind;

const VERSION: u64 = 1;
/// Where in a data root a repair keeps what it has taken from the engine.
pub const KEPT_FOLDER: &str = "/stoker/lost/";

fn folder(state_dir: &str) -> String {
    format!("{state_dir}/losses")
}

fn path(state_dir: &str, loss: &Loss) -> String {
    let digest = fingerprint::of(format!("{} {} {}", loss.job, loss.repair, loss.what).as_bytes());
    format!("{}/{digest:016x}.json", folder(state_dir))
}

/// It is on the disk when this returns.
pub fn record(state_dir: &str, loss: &Loss) -> Result<()> {
    let path = path(state_dir, loss);
    if files::exists(&path) {
        return Ok(());
    }
    files::replace_durably(&path, versioned::encode(VERSION, loss).as_bytes())
}

/// Each file's path, and its loss. A file that cannot be read still shows that there was one.
fn stored(state_dir: &str) -> Vec<(String, Loss)> {
    let mut found: Vec<(String, Loss)> = Vec::new();
    for name in files::list(&folder(state_dir)).iter().filter(|name| name.ends_with(".json")) {
        let path = format!("{}/{name}", folder(state_dir));
        let bytes = files::read(&path, versioned::MAX_SIZE).unwrap_or_default();
        let loss = versioned::decode(&bytes).unwrap_or_else(|| Loss {
            what: format!("something whose record, {path}, is damaged too"),
            ..Loss::default()
        });
        found.insert(found.partition_point(|(_, other)| other.time <= loss.time), (path, loss));
    }
    found
}

/// The oldest first.
pub fn read(state_dir: &str) -> Vec<Loss> {
    stored(state_dir).into_iter().map(|(_, loss)| loss).take(Loss::MOST_LISTED).collect()
}

/// Stores those to `keep` that are not to be removed, and returns all that are stored then.
pub fn update(state_dir: &str, keep: &[Loss], remove: &[Loss]) -> Result<Vec<Loss>> {
    let (stored, is_removed) =
        (stored(state_dir), |loss: &Loss| remove.iter().any(|other| other.is_like(loss)));
    for kept in remove.iter().filter_map(|loss| loss.kept.as_deref()) {
        if kept.contains(KEPT_FOLDER) {
            match std::fs::remove_dir_all(kept) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.cannot("remove", kept)?,
            }
        }
    }
    for (path, _) in stored.iter().filter(|(_, loss)| is_removed(loss)) {
        std::fs::remove_file(path).cannot("remove", path)?;
        files::flush(files::parent(path))?;
    }
    for loss in keep.iter().filter(|loss| !is_removed(loss)) {
        if !stored.iter().any(|(_, other)| other.is_like(loss)) {
            record(state_dir, loss)?;
        }
    }
    Ok(read(state_dir))
}
