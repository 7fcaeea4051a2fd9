//! A job, a mount, a device or a target, in systemd's words.

use crate::base::text::{among, printable};
use crate::base::time::Span;
use crate::base::{pattern, signal};
use crate::protocol::{JobState, JobStatus, ReasonCode, Status, Switch, SystemState};
use crate::sys::{files, mounts, network};
use crate::tools::unit::name::Name;

const DEAD: (&str, &str) = ("inactive", "dead");
const KINDS: &str = "service socket timer path mount device target";
/// The targets that the init has reached when it starts stoker, and those that stoker reaches.
const EARLY_TARGETS: &str =
    "sysinit basic local-fs remote-fs swap sockets timers paths slices network";
const LATE_TARGETS: &str = "multi-user default getty";

pub struct View {
    /// The job's name.
    pub name: String,
    /// The name with its suffix.
    pub unit: String,
    pub job: Option<JobStatus>,
    /// `ActiveState` and `SubState`.
    pub states: (&'static str, &'static str),
}

impl View {
    /// `word` is a unit's name, with or without its suffix, or the path of its file.
    pub fn of(word: &str, status: &Status) -> Self {
        let word = word.rsplit('/').next().unwrap_or(word);
        let unit = if among(Name::new(word).kind, KINDS) {
            word.into()
        } else {
            format!("{word}.service")
        };
        let parts = Name::new(&unit);
        let job = match parts.kind {
            "timer" => status.job(&unit).or(status.job(parts.stem).filter(|job| job.is_step)),
            "path" => status
                .job(&format!("{}.starter", parts.stem))
                .or(status.job(parts.stem).filter(|job| job.is_step)),
            "service" | "socket" => status.job(parts.stem),
            _ => None,
        };
        Self::new(unit.clone(), job, status)
    }

    fn new(unit: String, job: Option<&JobStatus>, status: &Status) -> Self {
        let parts = Name::new(&unit);
        let states =
            job.map_or_else(|| other_states(parts, status), |job| job_states(job, parts.kind));
        Self {
            name: job.map_or(parts.stem, |job| &job.name).into(),
            job: job.cloned(),
            states,
            unit,
        }
    }

    /// Each job as a service, and as the timer or the socket that it waits for. In name order.
    pub fn all(status: &Status) -> Vec<Self> {
        let mut views: Vec<Self> = Vec::new();
        for job in &status.jobs {
            let stem = job.name.strip_suffix(".timer");
            let has = [
                ("service", stem.is_none()),
                ("socket", job.reason_code == Some(ReasonCode::OnConnection)),
                ("timer", stem.is_some() || job.next_run_in_ms.is_some()),
            ];
            for (kind, _) in has.into_iter().filter(|(_, has)| *has) {
                let view =
                    Self::new(format!("{}.{kind}", stem.unwrap_or(&job.name)), Some(job), status);
                views.insert(views.partition_point(|other| other.unit < view.unit), view);
            }
        }
        views
    }

    pub fn exists(&self) -> bool {
        self.job.is_some() || self.states != DEAD
    }

    /// Whether systemd would have it in memory, which is what a pattern goes by.
    pub fn is_loaded(&self) -> bool {
        self.states != DEAD || self.file_state() == "enabled"
    }

    pub fn matches(&self, pattern: &str) -> bool {
        let fits = |name: &str| pattern::matches(pattern, name);
        fits(&self.unit) || self.unit.strip_suffix(".service").is_some_and(fits)
    }

    pub fn file_state(&self) -> &'static str {
        match &self.job {
            None if self.exists() => "static",
            None => "",
            Some(job) if job.enabled == Switch::Masked => "masked",
            Some(job)
                if job.enabled == Switch::Disabled || job.hold.is_some_and(|hold| hold.forever) =>
            {
                "disabled"
            }
            Some(_) => "enabled",
        }
    }

    pub fn load_state(&self) -> &'static str {
        match self.file_state() {
            "" => "not-found",
            "masked" => "masked",
            _ => "loaded",
        }
    }

    pub fn description(&self) -> String {
        printable(
            self.job.as_ref().and_then(|job| job.description.as_deref()).unwrap_or(&self.unit),
        )
    }

    /// In systemd's order, which scripts that use `--value` rely on.
    pub fn properties(&self) -> [(&'static str, String); 12] {
        let job = self.job.clone().unwrap_or_default();
        let exit = job.last_exit.filter(|_| job.pid.is_none()).unwrap_or_default();
        let signal = exit.signal.as_deref().and_then(signal::parse);
        let result = match signal {
            _ if job.state != JobState::Backoff && self.states.0 != "failed" => "success",
            Some(_) => "signal",
            None if exit.code == Some(0) => "success",
            None => "exit-code",
        };
        let pid = job.pid.unwrap_or(0).to_string();
        [
            ("MainPID", pid.clone()),
            ("Result", result.into()),
            ("NRestarts", job.restarts.unwrap_or(0).to_string()),
            ("ExecMainPID", pid),
            (
                "ExecMainStatus",
                signal.map_or(exit.code.unwrap_or(0), |signal| signal as i32).to_string(),
            ),
            ("Id", self.unit.clone()),
            ("Names", self.unit.clone()),
            ("Description", self.description()),
            ("LoadState", self.load_state().into()),
            ("ActiveState", self.states.0.into()),
            ("SubState", self.states.1.into()),
            ("UnitFileState", self.file_state().into()),
        ]
    }

    /// The head of `systemctl status`.
    pub fn summary(&self) -> String {
        let (active, sub) = self.states;
        let bullet = match active {
            "inactive" => "○",
            "failed" => "×",
            _ => "●",
        };
        let mut out = format!("{bullet} {}", self.unit);
        if self.description() != self.unit {
            out += &format!(" - {}", self.description());
        }
        out += &format!(
            "\n     Loaded: {} (stoker; {})\n     Active: {active} ({sub})",
            self.load_state(),
            self.file_state()
        );
        let Some(job) = &self.job else { return out + "\n" };
        out += &format!(" since {} ago\n", Span(job.for_ms));
        if let Some(pid) = job.pid {
            let comm = files::read_line(&format!("/proc/{pid}/comm")).unwrap_or_default();
            out += &format!("   Main PID: {pid} ({})\n", printable(&comm));
        }
        if let Some(reason) = &job.reason {
            out += &format!("     Status: \"{}\"\n", printable(reason));
        }
        out
    }
}

fn job_states(job: &JobStatus, kind: &str) -> (&'static str, &'static str) {
    use ReasonCode::*;
    match (job.state, job.reason_code) {
        (JobState::Running, _) if among(kind, "timer path") => ("active", "running"),
        _ if kind == "path" && job.enabled == Switch::Enabled && job.hold.is_none() => {
            ("active", "waiting")
        }
        _ if kind == "path" => DEAD,
        _ if kind == "timer" => job.next_run_in_ms.map_or(DEAD, |_| ("active", "waiting")),
        (_, Some(OnConnection)) if kind == "socket" => ("active", "listening"),
        (_, Some(GaveUp)) => ("failed", "failed"),
        (_, Some(Skipped | Finished | Scheduled | OnConnection | OnEvent)) => DEAD,
        (JobState::Waiting, Some(OnDemand | Held | Shutdown | Manual | Disabled | Masked)) => DEAD,
        (JobState::Ready, _) => ("active", "running"),
        (JobState::Done, _) => ("active", "exited"),
        (JobState::Starting | JobState::Running, _) => ("activating", "start"),
        (JobState::Waiting, _) => ("activating", "start-pre"),
        (JobState::Backoff, _) if job.is_step => ("failed", "failed"),
        (JobState::Backoff, _) => ("activating", "auto-restart"),
        (JobState::Stopping, _) => ("deactivating", "stop"),
        (JobState::Stopped | JobState::Unknown, _) => DEAD,
    }
}

fn other_states(unit: Name, status: &Status) -> (&'static str, &'static str) {
    let is_ending = matches!(status.state, SystemState::Stopping | SystemState::Stopped);
    let (is_active, sub) = match (unit.kind, unit.device()) {
        ("mount", _) => (mounts::is_mount_point(&unit.path()), "mounted"),
        ("device", ("interface", name)) => (network::has_interface(&name), "plugged"),
        ("device", (_, path)) => (files::exists(&path), "plugged"),
        ("target", _) if is_ending => (unit.stem == "shutdown", "active"),
        ("target", _) if unit.stem == "network-online" => (network::has_default_route(), "active"),
        ("target", _) if among(unit.stem, LATE_TARGETS) => {
            (status.state != SystemState::Starting, "active")
        }
        (kind, _) => (kind == "target" && among(unit.stem, EARLY_TARGETS), "active"),
    };
    if is_active { ("active", sub) } else { DEAD }
}
