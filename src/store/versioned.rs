//! The envelope of every stored file: one JSON object with a `version`.
//!
//! A later release may add fields, and raise the version when older ones must not resume from
//! it. It never changes what a field means. So a device that falls back to an older image still
//! reads its journal and settings, whatever version they carry.

use crate::base::decode::from_json;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::sys::files;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::io::ErrorKind;

pub const MAX_SIZE: u64 = 16 << 20;

pub fn encode(version: u64, body: &impl Serialize) -> String {
    // Our types are plain data with text keys, which always serialise, and to an object.
    let fields = serde_json::to_string(body).unwrap_or_default();
    format!("{{\"version\":{version},{}\n", fields.get(1..).unwrap_or_default())
}

/// The version, and the whole object.
pub fn envelope(bytes: &[u8]) -> Option<(u64, Value)> {
    let object: Value = serde_json::from_slice(bytes).ok()?;
    Some((object.get("version")?.as_u64()?, object))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    from_json(&envelope(bytes)?.1)
}

pub enum Found<T> {
    Absent,
    Sound(T),
    /// It has been set aside, if that could be done. The text says so.
    Damaged(String),
    /// It was damaged, and this is from its spare copy. The text says so.
    Restored(T, String),
}

/// Fails only if the file may be sound but cannot be read just now.
pub fn read<T: DeserializeOwned>(path: &str) -> Result<Found<T>> {
    Ok(match read_bytes(path)? {
        None => Found::Absent,
        Some(bytes) => decode(&bytes).map_or_else(|| Found::Damaged(set_aside(path)), Found::Sound),
    })
}

pub fn read_bytes(path: &str) -> Result<Option<Vec<u8>>> {
    match files::read(path, MAX_SIZE) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::IsADirectory => Ok(Some(Vec::new())),
        other => other.map(Some).cannot("read", path),
    }
}

pub fn set_aside(path: &str) -> String {
    match files::set_aside(path, "damaged") {
        Ok(name) => format!("{path} was damaged; it is set aside as {name}"),
        Err(cause) => format!("{path} is damaged; {cause}"),
    }
}

impl<T: Default> Found<T> {
    /// The content, or a blank. Damage is added to `problems`, even if a copy has made up for it.
    pub fn or_blank(self, problems: &mut Vec<String>) -> T {
        match self {
            Self::Sound(content) => return content,
            Self::Restored(content, problem) => {
                problems.push(problem);
                return content;
            }
            Self::Damaged(problem) => problems.push(problem),
            Self::Absent => {}
        }
        T::default()
    }
}
