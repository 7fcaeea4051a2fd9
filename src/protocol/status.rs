//! The status. A field that an older supervisor lacks reads as blank.

use super::{ContainerStatus, Switch, to_json};
use crate::base::decode::{from_json, with_defaults};
use crate::base::names::words;
use serde::Serialize;
use serde_json::Value;

pub const STATUS_VERSION: u64 = 1;
/// How the reason begins that names a boot loader's set-up that cannot work.
pub const NO_FALLBACK: &str = "this device cannot fall back: ";
/// The keys of the two tables of jobs, by `is_step`.
const TABLES: [&str; 2] = ["services", "steps"];

words! {
    pub enum SystemState {
        Starting = "starting",
        Ok = "ok",
        Degraded = "degraded",
        Stopping = "stopping",
        Stopped = "stopped",
        #[default]
        Unknown = "unknown",
    }
}

words! {
    pub enum JobState {
        Waiting = "waiting",
        Starting = "starting",
        Ready = "ready",
        Stopping = "stopping",
        Backoff = "backoff",
        Stopped = "stopped",
        Running = "running",
        Done = "done",
        #[default]
        Unknown = "unknown",
    }
}

words! {
    pub enum ReasonCode {
        Gate = "gate",
        State = "state",
        Needs = "needs",
        After = "after",
        WaitFor = "wait_for",
        PidFile = "pid_file",
        Recover = "recover",
        Repair = "repair",
        Confirm = "confirm",
        Held = "held",
        Manual = "manual",
        Disabled = "disabled",
        Masked = "masked",
        OnDemand = "on-demand",
        OnConnection = "on-connection",
OnEvent = "on-event",
        Scheduled = "scheduled",
        Skipped = "skipped",
        Finished = "finished",
        GaveUp = "gave-up",
        Hook = "hook",
        Starting = "starting",
        Progress = "progress",
        Health = "health",
        Backoff = "backoff",
        Stopping = "stopping",
        Shutdown = "shutdown",
        #[default]
        Unknown = "unknown",
    }
}

words! {
    pub enum BootState {
        /// Also while that cannot be told, since nothing irreversible may happen then either.
        #[default]
        Trial = "trial",
        /// Judged good, and not committed yet.
        Sound = "sound",
        Confirmed = "confirmed",
        Rejected = "rejected",
        /// It is kept because this device cannot fall back.
        Unprotected = "unprotected",
    }
}

words! {
    pub enum Ended {
        Shutdown = "shutdown",
        Reboot = "reboot",
        #[default]
        Unclean = "unclean",
    }
}

with_defaults! {
    /// How a boot ended.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct LastBoot {
        /// `None` if nothing is known of it.
        pub ended: Option<Ended>,
        pub reason: Option<String>,
    }
}

impl LastBoot {
    pub fn describe(&self) -> Option<String> {
        let how = match self.ended? {
            Ended::Shutdown => "with a shutdown",
            Ended::Reboot => "with a reboot",
            Ended::Unclean => "uncleanly",
        };
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}"));
        Some(format!("the last boot ended {how}{}", reason.unwrap_or_default()))
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct SyslogStatus {
        /// Rotated out of a log before the receiver took them.
        pub dropped_bytes: u64,
        /// Why the receiver takes nothing just now.
        pub failure: Option<String>,
    }
}

impl SyslogStatus {
    pub fn warnings(&self) -> impl Iterator<Item = String> + use<> {
        let dropped =
            (self.dropped_bytes > 0).then(|| format!("{} bytes were dropped", self.dropped_bytes));
        self.failure.clone().into_iter().chain(dropped).map(|text| format!("syslog: {text}"))
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Status {
        pub version: u64,
        pub release: String,
        pub pid: i32,
        pub state: SystemState,
        pub reasons: Vec<String>,
        pub warnings: Vec<String>,
        pub configured: bool,
        /// The copies of the edited files are about to be written.
        pub saving: bool,
        pub reboot_required: Vec<String>,
        pub order: Vec<String>,
        pub revision: u64,
        pub boot: Option<BootStatus>,
        /// The last change of settings has failed its trial.
        pub settings_rolled_back: bool,
        pub last_boot: LastBoot,
        pub syslog: Option<SyslogStatus>,
        /// The latest of each service, and how many there have been in this boot.
        pub repairs: Vec<RepairRun>,
        pub repairs_total: u64,
        pub losses: Vec<Loss>,
        /// The state is `ok`, or would be without the losses.
        pub settled: bool,
        /// Paths whose file systems the client should look at, since the loop must not wait for a disk.
        pub disks: Vec<String>,
        /// A [`ContainerStatus`] by each name, or null if none are watched.
        pub containers: Value,
        /// By each app's name: its `state`, `on_trial`, `last_update` and `error`. Null if there is none.
        pub apps: Value,
        /// In `order`. On the wire they are two tables by name.
        #[serde(skip)]
        pub jobs: Vec<JobStatus>,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct BootStatus {
        pub state: BootState,
        /// What it waits for.
        pub reason: Option<String>,
        /// Why the last new image was not kept, until another is.
        pub last_rejected: Option<String>,
        /// The updater has yet to say whether this image is on trial.
        pub is_asking: bool,
        /// Those of the system's `reasons` that concern the boot loader or the updater.
        pub faults: Vec<String>,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct RepairRun {
        pub name: String,
        pub job: String,
        /// Unix seconds.
        pub time: u64,
        pub loses: Option<String>,
    }
}

with_defaults! {
    /// Something that a repair could not keep. It is stored too.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Loss {
        /// Both are empty for a loss of stoker's own state.
        pub job: String,
        pub repair: String,
        pub what: String,
        /// Unix seconds.
        pub time: u64,
        /// A folder with what is left of it, which is removed when the loss is acknowledged.
        pub kept: Option<String>,
    }
}

impl Loss {
    /// More than these wait in the state folder until the first have been acknowledged.
    pub const MOST_LISTED: usize = 32;

    /// Whether both tell of the same thing, as they do when a repair has run twice.
    pub fn is_like(&self, other: &Self) -> bool {
        self.job == other.job && self.repair == other.repair && self.what == other.what
    }

    pub fn describe(&self) -> String {
        let mut text = format!("lost: {}", self.what);
        if !self.job.is_empty() {
            text += &format!(" ({}, {})", self.job, self.repair);
        }
        if let Some(kept) = &self.kept {
            text += &format!("; what is left is in {kept}, which acknowledging removes");
        }
        crate::base::text::printable(&text) + "; see stoker acknowledge"
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct JobStatus {
        #[serde(skip)]
        pub name: String,
        #[serde(skip)]
        pub is_step: bool,
        pub description: Option<String>,
        pub state: JobState,
        pub pid: Option<i32>,
        pub for_ms: u64,
        pub reason_code: Option<ReasonCode>,
        pub reason: Option<String>,
        pub starts: u32,
        pub failed: u32,
        /// A service has the one, and a step the other.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub restarts: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub attempts: Option<u32>,
        pub last_exit: Option<LastExit>,
        pub last_failure: Option<String>,
        pub reload_failure: Option<String>,
        pub hold: Option<HoldStatus>,
        pub pending: bool,
        pub autostart: bool,
        /// What the next boot will do.
        pub enabled: Switch,
        pub next_run_in_ms: Option<u64>,
        /// Of all its processes. The client fills these in, since the loop must not wait for /proc.
        pub memory_bytes: Option<u64>,
        pub cpu_ms: Option<u64>,
        pub tasks: Option<u64>,
        /// In the answer to an order: `failed` as it was before.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub failed_before: Option<u32>,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct LastExit {
        pub code: Option<i32>,
        pub signal: Option<String>,
    }
}

with_defaults! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
    pub struct HoldStatus {
        pub ends_in_ms: Option<u64>,
        pub forever: bool,
    }
}

impl Status {
    pub fn job(&self, name: &str) -> Option<&JobStatus> {
        self.jobs.iter().find(|job| job.name == name)
    }

    pub fn containers(&self) -> impl Iterator<Item = (&String, ContainerStatus)> {
        let all = self.containers.as_object().into_iter().flatten();
        all.filter_map(|(name, status)| Some((name, from_json(status)?)))
    }

    pub fn decode(mut json: Value) -> Option<Self> {
        let tables = TABLES.map(|key| json.get_mut(key).map(Value::take).unwrap_or_default());
        let mut status: Self = from_json(&json)?;
        for name in &status.order {
            let is_step = tables[1].get(name).is_some();
            let job = from_json(tables[usize::from(is_step)].get(name)?);
            status.jobs.push(JobStatus { name: name.clone(), is_step, ..job? });
        }
        Some(status)
    }

    pub fn encode(&self) -> String {
        self.encode_with(&mut self.jobs.iter().cloned())
    }

    /// The text is put together a job at a time: a whole tree would leave its heap behind.
    pub fn encode_with(&self, jobs: &mut dyn Iterator<Item = JobStatus>) -> String {
        let mut tables = [String::new(), String::new()];
        for job in jobs {
            let table = &mut tables[usize::from(job.is_step)];
            let comma = if table.is_empty() { "" } else { "," };
            *table += &format!("{comma}{}:{}", Value::from(job.name.as_str()), to_json(&job));
        }
        let mut text = to_json(self).to_string();
        text.pop();
        for (key, table) in TABLES.iter().zip(tables) {
            text += &format!(",\"{key}\":{{{table}}}");
        }
        text + "}"
    }
}

impl JobStatus {
    /// Nobody need wait for it any longer.
    pub fn is_up(&self) -> bool {
        let over = matches!(self.reason_code, Some(ReasonCode::Skipped | ReasonCode::Finished));
        (over || matches!(self.state, JobState::Ready | JobState::Done)) && !self.pending
    }
}

impl HoldStatus {
    pub fn describe(self) -> String {
        // The seconds that the stop has taken are of no interest in a long hold.
        let rough =
            |ms: u64| if ms < 600_000 { ms } else { ms.saturating_add(30_000) / 60_000 * 60_000 };
        match self.ends_in_ms.map(rough).map(crate::base::time::Span) {
            _ if self.forever => "stopped until it is started again, across reboots too".into(),
            None => "stopped until it is started again, or the next boot".into(),
            Some(left) => format!("stopped; starts again by itself in {left}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::HoldStatus;

    #[test]
    fn a_long_hold_is_told_in_whole_minutes() {
        let told = |ms| HoldStatus { ends_in_ms: Some(ms), forever: false }.describe();
        assert_eq!(told(898_000), "stopped; starts again by itself in 15m");
        assert_eq!(told(88_000), "stopped; starts again by itself in 1m 28s");
    }
}
