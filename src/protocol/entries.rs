//! What `events` and `history` list. Both are stored as they are printed, an object a line.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventEntry {
    /// Unix seconds.
    pub time: u64,
    pub uptime_ms: u64,
    pub job: Option<String>,
    pub event: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExitEntry {
    pub time: u64,
    pub uptime_ms: u64,
    pub boot_id: String,
    pub job: String,
    pub attempt: u32,
    pub cause: String,
    pub lines: Vec<String>,
}
