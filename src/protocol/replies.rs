//! The answers, other than the status. A field that an older supervisor lacks reads as blank.

use super::Failure;
use crate::base::decode::{from_json, with_defaults};
use crate::base::print::Stream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A line before the answer, which says what it waits for.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub progress: String,
}

/// Any line from the supervisor.
pub enum Line {
    Progress(String),
    /// What a command has printed that runs for a member of `read_group`.
    Printed(Stream, String),
    Last(Result<Value, Failure>),
}

impl Line {
    pub fn decode(line: &[u8]) -> Option<Self> {
        let json: Value = serde_json::from_slice(line).ok()?;
        for stream in [Stream::Output, Stream::Error] {
            if let Some(text) = json[stream.name()].as_str().filter(|_| cfg!(feature = "inspect")) {
                return Some(Self::Printed(stream, text.into()));
            }
        }
        Some(if json.get("progress").is_some() {
            Self::Progress(from_json::<Progress>(&json)?.progress)
        } else if json.get("error").is_some() {
            Self::Last(Err(from_json(&json)?))
        } else {
            Self::Last(Ok(json))
        })
    }
}

/// The answer to `get`.
pub fn settings_to_json(settings: &[(String, Setting)]) -> Value {
    let mut table = serde_json::Map::new();
    for (key, setting) in settings {
        table.insert(key.clone(), super::to_json(setting));
    }
    Value::Object(table)
}

with_defaults! {
    /// What `reload-config`, `set` or `unset` did, or would do.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Changes {
        pub started: Vec<String>,
        pub stopped: Vec<String>,
        pub restarted: Vec<String>,
        pub reloaded: Vec<String>,
        pub updated: Vec<String>,
        pub reboot_required: Vec<String>,
        /// What is not over yet.
        pub waiting: Option<String>,
        /// These two are for settings only.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub changed: Option<Vec<String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub dry_run: Option<bool>,
    }
}

with_defaults! {
    /// The answer to `get` has one of these for each key.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Setting {
        pub value: Value,
        pub source: Option<String>,
        pub in_force: Value,
        pub pending: bool,
    }
}

with_defaults! {
    /// Where things are, for the commands that read files themselves.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Places {
        pub jobs: Vec<String>,
        /// Of the named job's latest attempt.
        pub last_lines: Option<Vec<String>>,
        pub state_dir: String,
        /// Why the state folder may not be the true one.
        pub state_doubt: Option<String>,
        pub config: String,
        pub preset: Option<String>,
    }
}

/// The answer to `reexec`.
#[derive(Serialize, Deserialize)]
pub struct Release {
    pub release: String,
}

/// The answer that says nothing.
#[derive(Serialize, Deserialize)]
pub struct Done {}
