//! What `logs`, `events` and `history` list. Each is stored as it is printed.

use crate::base::decode::with_defaults;
use crate::base::names::words;
use crate::base::time::Time;
use serde::Serialize;

/// The name of every event. `tests/layers.rs` holds the source to it.
pub const EVENT_NAMES: &str = "adopted backoff boot check config container done exited failed held \
    killed poweroff ready reboot recover reexec released reloaded repair request rollback settings \
    shutdown skipped slow started stopped stopping switched unhealthy update warning";

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct EventEntry {
        /// Unix seconds.
        pub time: u64,
        pub uptime_ms: u64,
        pub job: Option<String>,
        pub event: String,
        pub message: String,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct ExitEntry {
        pub time: u64,
        pub uptime_ms: u64,
        pub boot_id: String,
        pub kind: Kind,
        /// Empty for what concerns the whole system.
        pub job: String,
        pub attempt: u32,
        pub cause: String,
        pub lines: Vec<String>,
    }
}

words! {
    /// What an entry of the history is about.
    pub enum Kind {
        #[default]
        Failure = "failure",
        Repair = "repair",
        Restart = "restart",
        Settings = "settings",
        /// The end of a boot.
        Boot = "boot",
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct LogEntry {
        pub job: String,
        pub line: String,
        pub time: Option<u64>,
        pub uptime_ms: Option<u64>,
    }
}

impl LogEntry {
    /// `boot_date` is in milliseconds since 1970.
    pub fn new(job: &str, line: String, uptime: Option<Time>, boot_date: u64) -> Self {
        let uptime_ms = uptime.map(|uptime| uptime.0);
        Self { job: job.into(), line, time: uptime_ms.map(|ms| date_of(ms, boot_date)), uptime_ms }
    }
}

/// A place in a log: the number of the file, and the offset in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LogPosition {
    pub generation: u64,
    pub offset: u64,
}

/// In Unix seconds.
pub fn date_of(uptime_ms: u64, boot_date: u64) -> u64 {
    boot_date.saturating_add(uptime_ms) / 1000
}

/// The time that an entry was given, unless the clock has been set since.
pub fn corrected(given: u64, by_the_clock: u64) -> u64 {
    if given.abs_diff(by_the_clock) <= 1 { given } else { by_the_clock }
}
