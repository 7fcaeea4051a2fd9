//! The control socket's protocol. A request is one line: a JSON list of words. The answer is any
//! number of `{"progress": TEXT}` lines, then one object; a refusal has `error` and `exit`.
//!
//! After an upgrade the new client talks to the old supervisor until `reexec`, so a request may
//! be added but never changed.

pub mod notify;

use crate::base::error::Error;
use crate::base::time::Span;
use serde_json::{Map, Value};

pub const MAX_REQUEST: usize = 64 << 10;
pub const TOO_LONG: &str = "the request is too long: the limit is 64 KiB";
/// `systemctl` knows this refusal by its words, since it has an exit status of its own for it.
pub const NO_RELOAD: &str = "has no reload key in its configuration";

/// Exit statuses.
pub const FAILURE: u8 = 1;
pub const INVALID: u8 = 2;
pub const NOT_OK: u8 = 3;
pub const NOT_RUNNING: u8 = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// With `seen`, the answer waits until the `revision` of the status differs from it.
    Status {
        name: Option<String>,
        seen: Option<u64>,
    },
    Start(String),
    Restart(String),
    Stop(String, StopFor),
    Reload(String),
    Kill(String, i32),
    /// Brings the log files up to date, and names the jobs, the state folder and the configuration.
    Logs(Option<String>),
    ReloadConfig,
    Reexec,
    Shutdown,
    Get(Option<String>),
    /// `KEY=VALUE` sets, and a bare `KEY` unsets.
    Change {
        edits: Vec<String>,
        dry_run: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopFor {
    /// Until `max_stop` runs out.
    Usual,
    Span(Span),
    Forever,
}

impl Request {
    /// It changes nothing, so it can be asked at any time, and twice.
    pub fn is_question(&self) -> bool {
        matches!(self, Self::Status { .. } | Self::Logs(_) | Self::Get(_))
    }

    pub fn encode(&self) -> String {
        let optional = |text: &Option<String>| text.clone().unwrap_or_default();
        let (verb, mut words) = match self {
            Self::Status { name, seen } => {
                ("status", vec![optional(name), optional(&seen.map(|seen| seen.to_string()))])
            }
            Self::Start(name) => ("start", vec![name.clone()]),
            Self::Restart(name) => ("restart", vec![name.clone()]),
            Self::Stop(name, StopFor::Usual) => ("stop", vec![name.clone()]),
            Self::Stop(name, StopFor::Span(span)) => {
                ("stop", vec![name.clone(), span.0.to_string()])
            }
            Self::Stop(name, StopFor::Forever) => ("stop", vec![name.clone(), "forever".into()]),
            Self::Reload(name) => ("reload", vec![name.clone()]),
            Self::Kill(name, signal) => ("kill", vec![name.clone(), signal.to_string()]),
            Self::Logs(name) => ("logs", vec![optional(name)]),
            Self::ReloadConfig => ("reload-config", vec![]),
            Self::Reexec => ("reexec", vec![]),
            Self::Shutdown => ("shutdown", vec![]),
            Self::Get(key) => ("get", vec![optional(key)]),
            Self::Change { edits, dry_run } => {
                (if *dry_run { "preview" } else { "change" }, edits.clone())
            }
        };
        words.insert(0, verb.into());
        format!("{}\n", Value::from(words))
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        let list: Value = serde_json::from_slice(line).ok()?;
        let words: Vec<&str> = list.as_array()?.iter().map(Value::as_str).collect::<Option<_>>()?;
        let optional = |word: &str| (!word.is_empty()).then(|| word.to_owned());
        Some(match words[..] {
            ["status", name, ""] => Self::Status { name: optional(name), seen: None },
            ["status", name, seen] => {
                Self::Status { name: optional(name), seen: Some(seen.parse().ok()?) }
            }
            ["start", name] => Self::Start(name.into()),
            ["restart", name] => Self::Restart(name.into()),
            ["stop", name] => Self::Stop(name.into(), StopFor::Usual),
            ["stop", name, "forever"] => Self::Stop(name.into(), StopFor::Forever),
            ["stop", name, span] => {
                Self::Stop(name.into(), StopFor::Span(Span(span.parse().ok()?)))
            }
            ["reload", name] => Self::Reload(name.into()),
            ["kill", name, signal] => Self::Kill(name.into(), signal.parse().ok()?),
            ["logs", name] => Self::Logs(optional(name)),
            ["reload-config"] => Self::ReloadConfig,
            ["reexec"] => Self::Reexec,
            ["shutdown"] => Self::Shutdown,
            ["get", key] => Self::Get(optional(key)),
            [verb @ ("change" | "preview"), ref edits @ ..] => Self::Change {
                edits: edits.iter().map(|edit| (*edit).into()).collect(),
                dry_run: verb == "preview",
            },
            _ => return None,
        })
    }
}

pub type Outcome = Result<(), Failure>;

/// Why a command did not work, and the status to exit with.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub exit: u8,
    /// Empty if all has been said.
    pub message: String,
    /// The same request may work in a moment.
    pub busy: bool,
}

impl Failure {
    pub fn new(exit: u8, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), busy: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(INVALID, message)
    }

    pub fn busy(message: &str) -> Self {
        Self { busy: true, ..Self::new(FAILURE, message) }
    }

    pub fn to_json(&self) -> Value {
        object(&mut [
            ("error", self.message.as_str().into()),
            ("exit", self.exit.into()),
            ("busy", self.busy.into()),
        ])
    }

    pub fn from_json(answer: &Value) -> Option<Self> {
        let exit = u8::try_from(answer["exit"].as_u64()?).ok()?;
        Some(Self { exit, message: answer["error"].as_str()?.into(), busy: answer["busy"] == true })
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new(FAILURE, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(FAILURE, error.text)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::new(FAILURE, message)
    }
}

/// A JSON object. Unlike `json!`, it compiles to one loop however often it is used.
pub fn object(fields: &mut [(&str, Value)]) -> Value {
    let mut map = Map::new();
    for (key, value) in fields {
        map.insert((*key).into(), value.take());
    }
    Value::Object(map)
}

/// The strings of a JSON list.
pub fn texts(list: &Value) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item.as_str().map(String::from))
        .collect()
}
