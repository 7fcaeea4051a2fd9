//! What a client may ask.

use crate::base::names::words;
use crate::base::time::Span;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// With `seen`, the answer waits until the `revision` of the status differs from it.
    Status {
        name: Option<String>,
        seen: Option<u64>,
    },
    /// The status as it would be without this job and those that wait for it.
    StatusBeside {
        job: String,
        seen: Option<u64>,
    },
    Start(String),
    Restart(String),
    /// Runs a step again, even a `once` step that is done.
    Again(String),
    Stop(String, StopFor),
    /// Takes effect at the next boot, or `now`.
    Switch {
        name: String,
        to: Switch,
        now: bool,
    },
    Reload(String),
    Kill(String, i32),
    /// Brings the log files up to date, and names the jobs, the state folder and the configuration.
    Logs(Option<String>),
    /// Runs this command line for a member of `read_group`.
    Read(Vec<String>),
    ReloadConfig,
    Reexec,
    Shutdown,
    /// A shutdown, and then the command for `power`. `by` is the job that asks, if one does.
    End {
        power: Power,
        reason: String,
        by: Option<String>,
        /// For the kernel's reboot call.
        argument: Option<String>,
    },
    Confirm,
    Reject,
    /// Clears the losses.
    Acknowledge,
    Get(Option<String>),
    /// `KEY=VALUE` sets, and a bare `KEY` unsets.
    Change {
        edits: Vec<String>,
        how: Changing,
    },
}

words! {
    pub enum Changing {
        #[default]
        Make = "change",
        Preview = "preview",
        /// A supervisor has gone away with the request, and may have stored the values first.
        Repeat = "repeat",
        /// It has stored them, so only the outcome is asked for.
        Await = "await",
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopFor {
    /// Until `max_stop` runs out.
    Usual,
    Span(Span),
    Forever,
}

words! {
    pub enum Power {
        #[default]
        Reboot = "reboot",
        Off = "poweroff",
    }
}

words! {
    /// Whether a job starts by itself, whatever its configuration says.
    pub enum Switch {
        #[default]
        AsConfigured = "configured",
        Enabled = "enabled",
        Disabled = "disabled",
        /// It does not start on request either.
        Masked = "masked",
    }
}

/// Checks a text for the kernel's reboot call. The kernel takes no longer one.
pub fn reboot_argument(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte);
    if (1..=255).contains(&text.len()) && text.bytes().all(is_plain) {
        Ok(text.into())
    } else {
        Err("a reboot's argument is 1 to 255 characters of printable ASCII")
    }
}

impl Request {
    /// It changes nothing, so it can be asked at any time, and twice.
    pub fn is_question(&self) -> bool {
        matches!(
            self,
            Self::Status { .. } | Self::StatusBeside { .. } | Self::Logs(_) | Self::Get(_)
        )
    }

    pub fn is_ending(&self) -> bool {
        matches!(self, Self::Shutdown | Self::End { .. })
    }

    /// What to ask in its place once a supervisor has gone away with it. A change reports progress
    /// only after its values are stored.
    pub fn repeated(&self, has_progressed: bool) -> Option<Self> {
        let Self::Change { edits, how: Changing::Make } = self else { return None };
        let how = if has_progressed { Changing::Await } else { Changing::Repeat };
        Some(Self::Change { edits: edits.clone(), how })
    }

    /// The job that it gives an order.
    pub fn job(&self) -> Option<&str> {
        match self {
            Self::Start(name)
            | Self::Restart(name)
            | Self::Again(name)
            | Self::Reload(name)
            | Self::Stop(name, _)
            | Self::Kill(name, _)
            | Self::Switch { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn verb(&self) -> &'static str {
        self.words().0
    }

    pub fn encode(&self) -> String {
        let (verb, mut words) = self.words();
        words.insert(0, verb.into());
        format!("{}\n", Value::from(words))
    }

    fn words(&self) -> (&'static str, Vec<String>) {
        let optional = |text: &Option<String>| text.clone().unwrap_or_default();
        match self {
            Self::Status { name, seen } => {
                ("status", vec![optional(name), optional(&seen.map(|seen| seen.to_string()))])
            }
            Self::StatusBeside { job, seen } => {
                ("status-beside", vec![job.clone(), optional(&seen.map(|seen| seen.to_string()))])
            }
            Self::Again(name) => ("again", vec![name.clone()]),
            Self::Switch { name, to, now } => {
                (if *now { "switch-now" } else { "switch" }, vec![name.clone(), to.word().into()])
            }
            Self::End { power, reason, by, argument } => {
                let mut words = vec![reason.clone(), optional(by)];
                words.extend(argument.clone());
                (power.word(), words)
            }
            Self::Confirm => ("confirm", vec![]),
            Self::Reject => ("reject", vec![]),
            Self::Acknowledge => ("acknowledge", vec![]),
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
            Self::Read(words) => ("read", words.clone()),
            Self::ReloadConfig => ("reload-config", vec![]),
            Self::Reexec => ("reexec", vec![]),
            Self::Shutdown => ("shutdown", vec![]),
            Self::Get(key) => ("get", vec![optional(key)]),
            Self::Change { edits, how } => (how.word(), edits.clone()),
        }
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
            ["status-beside", job, seen] => {
                Self::StatusBeside { job: job.into(), seen: seen.parse().ok() }
            }
            ["again", name] => Self::Again(name.into()),
            [verb @ ("switch" | "switch-now"), name, to] => {
                Self::Switch { name: name.into(), to: Switch::parse(to)?, now: verb != "switch" }
            }
            [verb @ ("reboot" | "poweroff"), reason, by] => Self::End {
                power: Power::parse(verb)?,
                reason: reason.into(),
                by: optional(by),
                argument: None,
            },
            ["reboot", reason, by, argument] => Self::End {
                power: Power::Reboot,
                reason: reason.into(),
                by: optional(by),
                argument: Some(reboot_argument(argument).ok()?),
            },
            ["confirm"] => Self::Confirm,
            ["reject"] => Self::Reject,
            ["acknowledge"] => Self::Acknowledge,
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
            ["read", ref words @ ..] if cfg!(feature = "inspect") => {
                Self::Read(words.iter().map(|word| (*word).into()).collect())
            }
            ["reload-config"] => Self::ReloadConfig,
            ["reexec"] => Self::Reexec,
            ["shutdown"] => Self::Shutdown,
            ["get", key] => Self::Get(optional(key)),
            [verb, ref edits @ ..] => Self::Change {
                how: Changing::parse(verb)?,
                edits: edits.iter().map(|edit| (*edit).into()).collect(),
            },
            [] => return None,
        })
    }
}
