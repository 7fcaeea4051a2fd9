//! A job's status, in systemd's words.

use crate::base::signal;
use crate::base::time::Span;
use crate::client::text;
use crate::plan::settings::as_text;
use crate::sys::files;
use serde_json::Value;

pub struct View {
    /// The job's name.
    pub name: String,
    /// The name with `.service`.
    pub unit: String,
    /// Its part of the status; null if there is no such job.
    pub job: Value,
    pub is_step: bool,
}

impl View {
    pub fn exists(&self) -> bool {
        !self.job.is_null()
    }

    /// `ActiveState` and `SubState`.
    pub fn states(&self) -> (&'static str, &'static str) {
        let is_unwanted =
            matches!(text(&self.job["reason_code"]), "on-demand" | "held" | "shutdown");
        match text(&self.job["state"]) {
            "ready" => ("active", "running"),
            "done" => ("active", "exited"),
            "starting" | "running" => ("activating", "start"),
            "waiting" if !is_unwanted => ("activating", "start-pre"),
            "backoff" if self.is_step => ("failed", "failed"),
            "backoff" => ("activating", "auto-restart"),
            "stopping" => ("deactivating", "stop"),
            _ => ("inactive", "dead"),
        }
    }

    pub fn file_state(&self) -> &'static str {
        match self.job["autostart"].as_bool() {
            Some(true) if self.job["hold"]["forever"] != true => "enabled",
            Some(_) => "disabled",
            None => "",
        }
    }

    /// In systemd's order, which scripts that use `--value` rely on.
    pub fn properties(&self) -> [(&'static str, String); 11] {
        let number = |value: &Value| value.as_u64().unwrap_or(0).to_string();
        let (active, sub) = self.states();
        let exit = if self.job["pid"].is_null() { &self.job["last_exit"] } else { &Value::Null };
        let signal = signal::parse(text(&exit["signal"]));
        let result = match signal {
            _ if self.job["state"] != "backoff" => "success",
            Some(_) => "signal",
            None if exit["code"] == 0 => "success",
            None => "exit-code",
        };
        [
            ("MainPID", number(&self.job["pid"])),
            ("Result", result.into()),
            ("NRestarts", number(&self.job["restarts"])),
            ("ExecMainPID", number(&self.job["pid"])),
            (
                "ExecMainStatus",
                signal.map_or(number(&exit["code"]), |signal| number(&(signal as i32).into())),
            ),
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
        let age = Span(self.job["for_ms"].as_u64().unwrap_or(0));
        let mut out = format!(
            "{bullet} {unit}\n     Loaded: loaded (stoker; {file_state})\n     Active: {active} ({sub}) since {age} ago\n"
        );
        let pid = as_text(&self.job["pid"]);
        if !pid.is_empty() {
            let comm = files::read_line(&format!("/proc/{pid}/comm")).unwrap_or_default();
            out += &format!("   Main PID: {pid} ({comm})\n");
        }
        if let Some(reason) = self.job["reason"].as_str() {
            out += &format!("     Status: \"{reason}\"\n");
        }
        out
    }
}
