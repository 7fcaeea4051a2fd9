//! The answer to `status`.

use super::Runtime;
use crate::base::process::Exit;
use crate::base::signal;
use crate::base::time::Time;
use crate::policy::{Gate, Job, Phase, Role};
use crate::protocol::{Failure, object};
use serde_json::Value;

const VERSION: u64 = 1;

impl Runtime {
    /// JSON text, put together a job at a time: a whole tree would leave its heap behind.
    pub(super) fn status(&self, name: Option<&str>) -> Result<String, Failure> {
        let jobs: Vec<&Job> = match name {
            Some(name) => vec![self.job_named(name)?],
            None => self.policy.jobs().collect(),
        };
        let current = &self.current;
        let mut reasons: Vec<String> =
            current.errors.iter().chain(&self.loader.waiting).cloned().collect();
        reasons.extend(self.policy.jobs().filter_map(|job| self.policy.trouble(job, self.now)));
        reasons.extend(self.problems.texts().cloned());
        let mut warnings: Vec<String> = self.warnings.texts().cloned().collect();
        warnings.extend(self.cgroups.iter().flat_map(|tree| tree.ancestor_caps()));
        let state = match self.policy.shutdown() {
            Some(_) if self.has_stopped() => "stopped",
            Some(_) => "stopping",
            None if !reasons.is_empty() => "degraded",
            None if self.policy.is_starting() => "starting",
            None => "ok",
        };
        let masked = |texts: Vec<String>| texts.iter().map(|text| current.mask(text)).collect();
        let mut text = object(&mut [
            ("version", VERSION.into()),
            ("state", state.into()),
            ("reasons", masked(reasons)),
            ("warnings", masked(warnings)),
            ("pid", crate::sys::process::own_pid().into()),
            ("release", env!("CARGO_PKG_VERSION").into()),
            ("configured", (current.gate == Gate::Open).into()),
            ("reboot_required", current.layers.reboot_required(&current.plan.schema).into()),
            ("revision", self.revision.into()),
            ("order", jobs.iter().map(|job| job.record.name.as_str()).collect()),
        ])
        .to_string();
        text.pop();
        for (key, is_step) in [("services", false), ("steps", true)] {
            text += &format!(",\"{key}\":{{");
            for (index, job) in jobs.iter().filter(|job| job.record.step == is_step).enumerate() {
                let comma = if index == 0 { "" } else { "," };
                text += &format!(
                    "{comma}{}:{}",
                    Value::from(job.record.name.as_str()),
                    self.describe(job)
                );
            }
            text.push('}');
        }
        Ok(text + "}")
    }

    pub(super) fn describe(&self, job: &Job) -> Value {
        let record = &job.record;
        let (reason_code, reason) = self.policy.reason(job, self.now).unzip();
        let last_exit = record.last_exit.map(|exit| {
            let (code, signal) = match exit {
                Exit::Code(code) => (Some(code), None),
                Exit::Signal(number) => (None, Some(signal::name(number))),
                Exit::Unknown => (None, None),
            };
            object(&mut [("code", code.into()), ("signal", signal.into())])
        });
        let hold = record.hold.map(|hold| {
            let left = (hold.until != Time::NEVER).then(|| (hold.until - self.now).0);
            object(&mut [("ends_in_ms", left.into()), ("forever", hold.forever.into())])
        });
        let reloading =
            record.reload || (record.phase == Phase::Ready && job.process(Role::Hook).is_some());
        let masked = |text: Option<&String>| {
            text.filter(|text| !text.is_empty()).map(|text| self.current.mask(text)).into()
        };
        object(&mut [
            ("state", self.policy.state_of(job).into()),
            ("pid", job.pid().into()),
            if record.step {
                ("attempts", record.starts.into())
            } else {
                ("restarts", record.starts.saturating_sub(1).into())
            },
            ("starts", record.starts.into()),
            ("failed", record.failed.into()),
            ("last_failure", masked(Some(&record.failure))),
            ("reason_code", reason_code.into()),
            ("reason", masked(reason.as_ref())),
            ("last_exit", last_exit.into()),
            ("for_ms", (self.now - record.since).0.into()),
            ("autostart", job.spec.autostart.into()),
            ("hold", hold.into()),
            ("pending", (record.restart || reloading).into()),
            ("reload_failure", masked(job.reload_failure.as_ref())),
        ])
    }
}
