//! The validated configuration.

#[cfg(feature = "apps")]
mod app;
#[cfg(feature = "confine")]
pub mod confine;
mod context;
mod mending;
pub mod settings;
mod triggers;

pub use crate::sys::cgroup::CgroupChoice;
#[cfg(feature = "apps")]
pub use app::App;
pub use context::*;
pub use mending::*;
pub use triggers::*;

use crate::base::process::Exit;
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
    pub boot: Option<Boot>,
    pub containers: Option<Containers>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Containers {
    /// The engine, its API, and the first of its `disks`.
    pub service: String,
    pub socket: String,
    pub root: Option<String>,
    pub restart_unhealthy: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Supervisor {
    /// `None` is the default folder, which depends on the user.
    pub state_dir: Option<String>,
    pub wait_for: Vec<Condition>,
    pub cgroup: CgroupChoice,
    pub user_data: Option<String>,
    /// The socket that output and events are forwarded to.
    pub syslog: Option<String>,
    /// Its members may look, and change nothing.
    pub read_group: Option<String>,
    pub watchdog: Option<String>,
    /// `None` leaves the device's own.
    pub watchdog_timeout: Option<Span>,
    pub shutdown_timeout: Span,
    /// `None` is `reboot` or `poweroff`.
    pub reboot_command: Option<Command>,
    pub poweroff_command: Option<Command>,
    pub reboots: Reboots,
}

impl Supervisor {
    /// A file that could not be read may be the one that names the state folder.
    pub fn doubt_of_state_dir<'a>(&self, errors: &'a [String]) -> Option<&'a String> {
        errors.first().filter(|_| self.state_dir.is_none())
    }
}

impl Default for Supervisor {
    fn default() -> Self {
        Self {
            state_dir: None,
            wait_for: Vec::new(),
            cgroup: CgroupChoice::Auto,
            user_data: None,
            syslog: None,
            read_group: None,
            watchdog: None,
            watchdog_timeout: None,
            shutdown_timeout: Span::seconds(120),
            reboot_command: None,
            poweroff_command: None,
            reboots: Reboots { max: 3, reset: Span::seconds(3600) },
        }
    }
}

/// A service or a step. Keys that only services have keep their defaults in a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    pub description: Option<String>,
    pub step: Option<Step>,
    /// An app is a service whose process is its keeper.
    #[cfg(feature = "apps")]
    pub app: Option<Box<App>>,
    pub command: Command,
    pub context: Context,
    /// A digest of the keys that shape the process: when it changes, the service restarts.
    pub fingerprint: u64,
    /// A digest of all of its keys.
    pub digest: u64,
    /// Includes the jobs that name this one in `needed_by`.
    pub needs: Vec<String>,
    pub after: Vec<String>,
    pub wait_for: Vec<Condition>,
    pub only_if: Vec<Test>,
    /// By itself: at boot, at a connection or by its schedule.
    pub autostart: bool,
    pub on_connection: bool,
    pub restart: Restart,
    /// The exits that count as success.
    pub success: Vec<Exit>,
    /// The exits after which a service is not restarted.
    pub give_up_on: Vec<Exit>,
    pub main_pid_file: Option<String>,
    pub rescue: bool,
    pub ready: Ready,
    pub notify_from: Option<NotifyFrom>,
    pub slow_after: Span,
    pub listen: Vec<Listen>,
    pub pid_files: Vec<PidFile>,
    /// A step calls these two `pre_run` and `post_run`.
    pub pre_start: Vec<Hook>,
    pub post_start: Vec<Hook>,
    pub post_stop: Vec<Hook>,
    pub stop: Control,
    /// The `stop` command and `post_stop` also run where there is no main process to stop.
    pub always_stop: bool,
    /// A new image is judged by it, unless `[boot]` names the jobs.
    pub judges_image: bool,
    pub stop_timeout: Span,
    pub kill_all: bool,
    pub on_shutdown: Option<Command>,
    pub max_stop: Span,
    pub backoff: Backoff,
    pub log_size: u64,
    pub reload: Option<Control>,
    pub health: Vec<Check>,
    pub stop_last: bool,
    pub stuck_after: Span,
    pub reboot_after: Span,
    pub disks: Vec<String>,
    /// In the order in which they are tried.
    pub repairs: Vec<Repair>,
    pub settings: Vec<String>,
}

impl Job {
    /// A service with every default, and no command yet.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            description: None,
            step: None,
            #[cfg(feature = "apps")]
            app: None,
            command: Vec::new(),
            context: Context::default(),
            fingerprint: 0,
            digest: 0,
            needs: Vec::new(),
            after: Vec::new(),
            wait_for: Vec::new(),
            only_if: Vec::new(),
            autostart: true,
            on_connection: false,
            restart: Restart::Always,
            success: vec![Exit::SUCCESS],
            give_up_on: Vec::new(),
            main_pid_file: None,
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
            always_stop: false,
            judges_image: false,
            stop_timeout: Span::seconds(90),
            kill_all: false,
            on_shutdown: None,
            max_stop: Span::NEVER,
            backoff: Backoff { min: Span(100), max: Span::seconds(30), reset: Span::seconds(10) },
            log_size: 256 << 10,
            reload: None,
            health: Vec::new(),
            stop_last: false,
            stuck_after: Span::NEVER,
            reboot_after: Span::NEVER,
            disks: Vec::new(),
            repairs: Vec::new(),
            settings: Vec::new(),
        }
    }

    /// Returns true if its own keys differ, or what other tables add to them.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.digest != other.digest
            || self.needs != other.needs
            || self.after != other.after
            || self.repairs != other.repairs
            || self.step.is_some() != other.step.is_some()
    }

    pub fn is_app(&self) -> bool {
        #[cfg(feature = "apps")]
        return self.app.is_some();
        #[cfg(not(feature = "apps"))]
        false
    }

    pub fn runs(&self, run: Run) -> bool {
        self.step.as_ref().is_some_and(|step| step.run == run)
    }

    pub fn pre_start_key(&self) -> &'static str {
        if self.step.is_some() { "pre_run" } else { "pre_start" }
    }

    pub fn post_start_key(&self) -> &'static str {
        if self.step.is_some() { "post_run" } else { "post_start" }
    }

    /// Returns true if it waits for a connection, a schedule or an entry of `on`.
    pub fn has_trigger(&self) -> bool {
        self.on_connection
            || self.schedule().is_some()
            || (self.runs(Run::OnDemand) && !self.triggers().is_empty())
    }

    /// The entries of `on`.
    pub fn triggers(&self) -> &[Trigger] {
        self.step.as_ref().filter(|_| cfg!(feature = "triggers")).map_or(&[], |step| &step.on)
    }

    pub fn on_stop(&self) -> Option<&Command> {
        self.step.as_ref()?.on_stop.as_ref()
    }

    /// A step that runs once goes on record as done only after its `post_run`, or a power cut would
    /// leave that out.
    pub fn commits_late(&self) -> bool {
        self.runs(Run::Once) && !self.post_start.is_empty()
    }

    /// Returns true if one of its repairs needs copies of its files.
    pub fn restores(&self) -> bool {
        self.repairs.iter().any(|repair| matches!(repair.remedy, Remedy::Restore(_)))
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.step.as_ref()?.schedule.as_ref()
    }

    pub fn is_irreversible(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.irreversible)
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
    pub schedule: Option<Schedule>,
    pub on: Vec<Trigger>,
    /// It gives up after this many failures in a row.
    pub attempts: u32,
    pub timeout: Span,
    /// The old image cannot read its result.
    pub irreversible: bool,
    /// Undoes it, when it is stopped after it was done.
    pub on_stop: Option<Command>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restart {
    Always,
    OnFailure,
    Never,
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
    Fork,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotifyFrom {
    Main,
    Any,
    Job,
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
    Http {
        socket: String,
        path: String,
    },
    /// With a path it asks for that by HTTP, and otherwise it only connects.
    Tcp {
        address: std::net::SocketAddr,
        path: Option<String>,
    },
    Command(Command),
    Watchdog,
}
