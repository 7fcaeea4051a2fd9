//! The validated configuration.

#[cfg(feature = "confine")]
pub mod confine;
mod context;
pub mod settings;

pub use crate::sys::cgroup::CgroupChoice;
pub use context::*;

use crate::base::time::Span;
use nix::sys::signal::Signal;
use settings::Schema;
use std::rc::Rc;

/// A program and its arguments. Never empty.
pub type Command = Vec<String>;

pub const DEFAULT_PATH_VARIABLE: &str =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Debug, Default)]
pub struct Plan {
    pub supervisor: Supervisor,
    /// Each job comes after those that it depends on.
    pub jobs: Vec<Rc<Job>>,
    pub schema: Schema,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Supervisor {
    /// `None` is the default folder, which depends on the user.
    pub state_dir: Option<String>,
    pub wait_for: Vec<Condition>,
    pub cgroup: CgroupChoice,
    pub user_data: Option<String>,
    pub watchdog: Option<String>,
    pub shutdown_timeout: Span,
}

impl Default for Supervisor {
    fn default() -> Self {
        Self {
            state_dir: None,
            wait_for: Vec::new(),
            cgroup: CgroupChoice::Auto,
            user_data: None,
            watchdog: None,
            shutdown_timeout: Span::seconds(120),
        }
    }
}

/// A service or a step. Keys that only services have keep their defaults in a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    pub step: Option<Step>,
    pub command: Command,
    pub context: Context,
    /// A digest of the keys that shape the process: when it changes, the service restarts.
    pub fingerprint: u64,
    /// Includes the jobs that name this one in `needed_by`.
    pub needs: Vec<String>,
    pub after: Vec<String>,
    pub wait_for: Vec<Condition>,
    pub autostart: bool,
    pub rescue: bool,
    pub ready: Ready,
    pub notify_from: Option<NotifyFrom>,
    pub slow_after: Span,
    pub listen: Vec<Listen>,
    pub pid_files: Vec<PidFile>,
    pub pre_start: Vec<Hook>,
    pub post_start: Vec<Hook>,
    pub post_stop: Vec<Hook>,
    pub stop: Control,
    pub stop_timeout: Span,
    pub kill_all: bool,
    pub on_shutdown: Option<Command>,
    pub max_stop: Span,
    pub backoff: Backoff,
    pub log_size: u64,
    pub reload: Option<Control>,
    pub health: Vec<Check>,
    pub recover: Option<Recover>,
    pub settings: Vec<String>,
}

impl Job {
    /// A service with every default, and no command yet.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            step: None,
            command: Vec::new(),
            context: Context::default(),
            fingerprint: 0,
            needs: Vec::new(),
            after: Vec::new(),
            wait_for: Vec::new(),
            autostart: true,
            rescue: false,
            ready: Ready::Exec,
            notify_from: None,
            slow_after: Span::seconds(600),
            listen: Vec::new(),
            pid_files: Vec::new(),
            pre_start: Vec::new(),
            post_start: Vec::new(),
            post_stop: Vec::new(),
            stop: Control::Signal(Signal::SIGTERM),
            stop_timeout: Span::seconds(90),
            kill_all: false,
            on_shutdown: None,
            max_stop: Span::NEVER,
            backoff: Backoff { min: Span(100), max: Span::seconds(30), reset: Span::seconds(10) },
            log_size: 256 << 10,
            reload: None,
            health: Vec::new(),
            recover: None,
            settings: Vec::new(),
        }
    }

    pub fn runs(&self, run: Run) -> bool {
        self.step.as_ref().is_some_and(|step| step.run == run)
    }

    pub fn watchdog(&self) -> Option<&Check> {
        self.health.iter().find(|check| check.probe == Probe::Watchdog)
    }

    pub fn uses_notify(&self) -> bool {
        self.step.is_some()
            || self.ready == Ready::Notify
            || self.notify_from.is_some()
            || self.watchdog().is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub run: Run,
    pub version: u32,
    pub stamp: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Run {
    Once,
    Boot,
    OnDemand,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ready {
    Exec,
    Notify,
    Health,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotifyFrom {
    Main,
    Any,
}

/// An entry of `wait_for`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub path: String,
    pub mount: bool,
    pub timeout: Span,
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", if self.mount { "mount" } else { "path" }, self.path)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listen {
    pub path: String,
    pub mode: u32,
    pub user: Option<String>,
    pub group: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PidFile {
    pub path: String,
    pub comm: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub command: Command,
    pub optional: bool,
    pub privileged: bool,
}

/// How to stop or reload a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    Signal(Signal),
    Command(Command),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    pub min: Span,
    pub max: Span,
    pub reset: Span,
}

impl Backoff {
    /// The wait after `failures` failures in a row.
    pub fn delay(&self, failures: u32) -> Span {
        match failures {
            0 => Span::ZERO,
            // Never zero: a start that fails before its fork would go round within one turn.
            _ => self.min.max(Span(1)).doubled(failures - 1).min(self.max).max(Span(1)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub probe: Probe,
    /// For a watchdog, its period.
    pub interval: Span,
    pub timeout: Span,
    pub failures: u32,
    /// How many misses are forgiven while the process does I/O.
    pub patience: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Http { socket: String, path: String },
    Command(Command),
    Watchdog,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recover {
    pub failures: u32,
    pub step: String,
    pub max: u32,
}
