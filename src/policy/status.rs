//! The system's state, and the answer to `status`.

use super::core::Core;
use super::{Gate, Job, JobId, Policy};
use crate::base::process::Exit;
use crate::base::signal;
use crate::base::time::Time;
use crate::protocol::{
    JobStatus, LastExit, Loss, RepairRun, STATUS_VERSION, Status, Switch, SystemState, to_json,
};
use serde_json::Value;

impl Policy {
    /// The state and its reasons, as they would be without the `ignored` jobs, the containers and the losses.
    fn state(&self, ignored: &[JobId], now: Time) -> (SystemState, Vec<String>) {
        let core = &self.core;
        let jobs = || core.jobs.iter().filter(|job| !ignored.contains(&job.id));
        let mut reasons: Vec<String> =
            core.current.errors.iter().chain(&core.current.waiting).cloned().collect();
        reasons.extend(jobs().filter_map(|job| job.trouble(now)));
        reasons.extend(core.out.problems.texts().cloned());
        let state = match core.jobs.shutdown() {
            Some(_) if self.has_stopped() => SystemState::Stopped,
            Some(_) => SystemState::Stopping,
            None if !reasons.is_empty() => SystemState::Degraded,
            None if core.current.gate != Gate::Open || jobs().any(Job::is_on_its_way) => {
                SystemState::Starting
            }
            None => SystemState::Ok,
        };
        (state, reasons)
    }

    pub(super) fn is_ok(&self) -> bool {
        self.state(&[], self.core.out.now).0 == SystemState::Ok
    }

    /// All but the jobs and what only the runtime knows. With `beside`, that job and those that
    /// wait for it have no part in the state. `date` is now in Unix seconds.
    pub fn status(&self, beside: Option<JobId>, now: Time, date: u64) -> Status {
        let (core, current) = (&self.core, &self.core.current);
        let (mut state, mut reasons) =
            self.state(&beside.map(|id| core.jobs.with_dependents(id)).unwrap_or_default(), now);
        let mut containers = Value::Null;
        if cfg!(feature = "containers") && current.plan.containers.is_some() {
            reasons.extend(self.containers.complaints());
            state = match state {
                SystemState::Ok | SystemState::Starting if !reasons.is_empty() => {
                    SystemState::Degraded
                }
                SystemState::Ok if self.containers.are_on_their_way() => SystemState::Starting,
                other => other,
            };
            containers = self.describe_containers();
        }
        let losses = self.losses();
        let settled = state == SystemState::Ok;
        reasons.extend(losses.iter().map(Loss::describe));
        if !losses.is_empty() && matches!(state, SystemState::Ok | SystemState::Starting) {
            state = SystemState::Degraded;
        }
        let mut repairs = Vec::new();
        for job in core.jobs.iter() {
            repairs.extend(job.repairs.latest(&job.spec).map(|(repair, at)| RepairRun {
                name: repair.name.clone(),
                job: job.name().into(),
                time: (date + u64::from(at)).saturating_sub(now.0 / 1000),
                loses: repair.loses.clone().or_else(|| {
                    let loss = losses.iter().rfind(|loss| loss.repair == repair.name)?;
                    Some(loss.what.clone())
                }),
            }));
        }
        Status {
            version: STATUS_VERSION,
            release: env!("CARGO_PKG_VERSION").into(),
            state,
            reasons: reasons.iter().map(|text| current.mask(text)).collect(),
            warnings: core.out.warnings.texts().map(|text| current.mask(text)).collect(),
            saving: self.loader.copies.are_on_their_way(now, &core.out),
            configured: current.gate == Gate::Open,
            reboot_required: current.layers.reboot_required(&current.plan.schema),
            boot: self.system.boot.status(now, current, &core.jobs, &core.out),
            settings_rolled_back: current.layers.stored.rolled_back,
            repairs,
            repairs_total: core.jobs.iter().map(|job| u64::from(job.repairs.total())).sum(),
            losses: losses.into(),
            settled,
            containers,
            #[cfg(feature = "apps")]
            apps: self.describe_apps(),
            disks: core.jobs.iter().flat_map(|job| job.spec.disks.clone()).collect(),
            ..Status::default()
        }
    }

    fn describe_containers(&self) -> Value {
        let mut all = serde_json::Map::new();
        for (name, mut status) in self.containers.statuses() {
            status.error = status.error.map(|error| self.core.current.mask(&error));
            if let Some(app) = &status.app {
                status.should_run &= self.core.jobs.find(app).is_some_and(|job| !job.is_at_rest());
            }
            all.insert(name.into(), to_json(&status));
        }
        all.into()
    }

    #[cfg(feature = "apps")]
    fn describe_apps(&self) -> Value {
        let (Core { current, jobs, .. }, mut all) = (&self.core, Value::Null);
        for job in jobs.iter().filter(|job| job.spec.is_app()) {
            let mut last_update = job.app.last().and_then(|it| it.last_update.clone());
            last_update.iter_mut().for_each(|it| it.reason = current.mask(&it.reason));
            let trouble = job.app.trouble(job.phase());
            all[job.name()] = crate::protocol::object(&mut [
                ("state", jobs.state_of(job).word().into()),
                ("on_trial", job.app.last().is_some_and(|it| it.on_trial).into()),
                ("last_update", to_json(&last_update)),
                ("error", trouble.map(|text| current.mask(text)).into()),
            ]);
        }
        all
    }

    pub fn describe(&self, job: &Job, now: Time) -> JobStatus {
        let Core { current, jobs, .. } = &self.core;
        let absent = current.waiting.as_deref().filter(|_| current.errors.is_empty());
        let (reason_code, reason) = jobs.reason(job, absent, now).unzip();
        let masked = |text: Option<&str>| {
            text.filter(|text| !text.is_empty()).map(|text| current.mask(text))
        };
        let starts = job.attempts.starts();
        let pending = job.intent.wants_restart() || job.is_reloading();
        #[cfg(feature = "apps")]
        let pending = pending || job.app.is_unsettled(job.phase());
        JobStatus {
            name: job.name().into(),
            is_step: job.is_step(),
            description: job.spec.description.as_ref().map(|text| current.mask(text)),
            state: jobs.state_of(job),
            pid: job.pid(),
            for_ms: (now - job.since()).0,
            reason_code,
            reason: masked(reason.as_deref()),
            starts,
            failed: job.attempts.failed(),
            restarts: (!job.is_step()).then(|| starts.saturating_sub(1)),
            attempts: job.is_step().then_some(starts),
            last_exit: job.processes.last_exit().map(|exit| match exit {
                Exit::Code(code) => LastExit { code: Some(code), signal: None },
                Exit::Signal(number) => LastExit { code: None, signal: Some(signal::name(number)) },
                Exit::Unknown => LastExit::default(),
            }),
            last_failure: masked(Some(job.attempts.failure())),
            reload_failure: masked(job.reload.failure()),
            hold: job.intent.hold().map(|hold| hold.status(now)),
            pending,
            autostart: job.spec.autostart,
            enabled: if job.intent.is_masked() {
                Switch::Masked
            } else if job.intent.is_enabled_at_boot(&job.spec) && !job.intent.is_held_for_ever() {
                Switch::Enabled
            } else {
                Switch::Disabled
            },
            next_run_in_ms: job.next_run().map(|at| (at - now).0),
            ..JobStatus::default()
        }
    }
}
