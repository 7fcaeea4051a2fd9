//! A job's status, in systemd's words.

use crate::base::signal;
use crate::base::time::Span;
use crate::protocol::{JobState, JobStatus, ReasonCode};
use crate::sys::files;

pub struct View {
    /// The job's name.
    pub name: String,
    /// The name with `.service`.
    pub unit: String,
    /// Its part of the status.
    pub job: JobStatus,
    pub exists: bool,
}

impl View {
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// `ActiveState` and `SubState`.
    pub fn states(&self) -> (&'static str, &'static str) {
        let is_unwanted = matches!(
            self.job.reason_code,
            Some(ReasonCode::OnDemand | ReasonCode::Held | ReasonCode::Shutdown)
        );
        match self.job.state {
            JobState::Ready => ("active", "running"),
            JobState::Done => ("active", "exited"),
            JobState::Starting | JobState::Running => ("activating", "start"),
            JobState::Waiting if !is_unwanted => ("activating", "start-pre"),
            JobState::Backoff if self.job.is_step => ("failed", "failed"),
            JobState::Backoff => ("activating", "auto-restart"),
            JobState::Stopping => ("deactivating", "stop"),
            _ => ("inactive", "dead"),
        }
    }

    pub fn file_state(&self) -> &'static str {
        if self.exists { self.job.enabled.word() } else { "" }
    }

    /// In systemd's order, which scripts that use `--value` rely on.
    pub fn properties(&self) -> [(&'static str, String); 11] {
        let number = |value: Option<i32>| value.unwrap_or(0).to_string();
        let (active, sub) = self.states();
        let exit =
            self.job.last_exit.clone().filter(|_| self.job.pid.is_none()).unwrap_or_default();
        let signal = exit.signal.as_deref().and_then(signal::parse);
        let result = match signal {
            _ if self.job.state != JobState::Backoff => "success",
            Some(_) => "signal",
            None if exit.code == Some(0) => "success",
            None => "exit-code",
        };
        [
            ("MainPID", number(self.job.pid)),
            ("Result", result.into()),
            ("NRestarts", self.job.restarts.unwrap_or(0).to_string()),
            ("ExecMainPID", number(self.job.pid)),
            ("ExecMainStatus", number(signal.map(|signal| signal as i32).or(exit.code))),
            ("Id", self.unit.clone()),
            ("Names", self.unit.clone()),
            ("LoadState", if self.exists() { "loaded" } else { "not-found" }.into()),
            ("ActiveState", active.into()),
            ("SubState", sub.into()),
            ("UnitFileState", self.file_state().into()),
        ]
    }

    /// The head of `systemctl status`.
    pub fn summary(&self) -> String {
        let (active, sub) = self.states();
        let bullet = match active {
            "inactive" => "○",
            "failed" => "×",
            _ => "●",
        };
        let (unit, file_state) = (&self.unit, self.file_state());
        let age = Span(self.job.for_ms);
        let mut out = format!(
            "{bullet} {unit}\n     Loaded: loaded (stoker; {file_state})\n     Active: {active} ({sub}) since {age} ago\n"
        );
        if let Some(pid) = self.job.pid {
            let comm = files::read_line(&format!("/proc/{pid}/comm")).unwrap_or_default();
            out += &format!("   Main PID: {pid} ({comm})\n");
        }
        if let Some(reason) = &self.job.reason {
            out += &format!("     Status: \"{reason}\"\n");
        }
        out
    }
}
