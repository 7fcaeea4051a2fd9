//! The system's state, and the answer to `status`.

use super::{Gate, Job, JobId, Policy};
use crate::base::process::Exit;
use crate::base::signal;
use crate::base::time::Time;
use crate::protocol::{
    JobStatus, LastExit, Loss, RepairRun, STATUS_VERSION, Status, Switch, SystemState,
};

impl Policy {
    /// The state and its reasons, as they would be without the `ignored` jobs and the losses.
    fn state(&self, ignored: &[JobId], now: Time) -> (SystemState, Vec<String>) {
        let core = &self.core;
        let jobs = || core.jobs.iter().filter(|job| !ignored.contains(&job.id));
        let mut reasons: Vec<String> =
            core.current.errors.iter().chain(&core.current.waiting).cloned().collect();
        reasons.extend(jobs().filter_map(|job| job.trouble(now)));
        reasons.extend(core.problems.texts().cloned());
        let state = match core.jobs.shutdown() {
            Some(_) if core.has_stopped() => SystemState::Stopped,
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
        self.state(&[], self.core.now).0 == SystemState::Ok
    }

    /// The job, and all that wait for it.
    fn with_dependents(&self, first: JobId) -> Vec<JobId> {
        let (mut ids, mut next) = (vec![first], 0);
        while let Some(job) = ids.get(next).and_then(|id| self.core.jobs.job(*id)) {
            for id in job.links.dependents.iter().chain(&job.links.patients) {
                if !ids.contains(id) {
                    ids.push(*id);
                }
            }
            next += 1;
        }
        ids
    }

    /// All but the jobs and what only the runtime knows. With `beside`, that job and those that
    /// wait for it have no part in the state. `date` is now in Unix seconds.
    pub fn status(&self, beside: Option<JobId>, now: Time, date: u64) -> Status {
        let (core, current) = (&self.core, &self.core.current);
        let (mut state, mut reasons) =
            self.state(&beside.map(|id| self.with_dependents(id)).unwrap_or_default(), now);
        let settled = state == SystemState::Ok;
        reasons.extend(current.losses.iter().map(Loss::describe));
        if !current.losses.is_empty() && matches!(state, SystemState::Ok | SystemState::Starting) {
            state = SystemState::Degraded;
        }
        let mut repairs = Vec::new();
        for job in core.jobs.iter() {
            repairs.extend(job.repairs_made().map(|(repair, at)| RepairRun {
                name: repair.label().into(),
                job: job.record.name.clone(),
                time: (date + u64::from(at)).saturating_sub(now.0 / 1000),
                loses: repair.loses.clone().or_else(|| {
                    let loss = current.losses.iter().rfind(|loss| loss.repair == repair.name)?;
                    Some(loss.what.clone())
                }),
            }));
        }
        Status {
            version: STATUS_VERSION,
            release: env!("CARGO_PKG_VERSION").into(),
            state,
            reasons: reasons.iter().map(|text| current.mask(text)).collect(),
            warnings: core.warnings.texts().map(|text| current.mask(text)).collect(),
            saving: self.loader.copies.are_on_their_way(core, now),
            configured: current.gate == Gate::Open,
            reboot_required: current.layers.reboot_required(&current.plan.schema),
            boot: self.system.boot.status(core, now),
            settings_rolled_back: current.layers.stored.rolled_back,
            repairs,
            losses: current.losses.clone(),
            settled,
            disks: core.jobs.iter().flat_map(|job| job.spec.disks.clone()).collect(),
            ..Status::default()
        }
    }

    pub fn describe(&self, job: &Job, now: Time) -> JobStatus {
        let (record, jobs, current) = (&job.record, &self.core.jobs, &self.core.current);
        let absent = current.waiting.as_deref().filter(|_| current.errors.is_empty());
        let (reason_code, reason) = jobs.reason(job, absent, now).unzip();
        let masked = |text: Option<&String>| {
            text.filter(|text| !text.is_empty()).map(|text| current.mask(text))
        };
        JobStatus {
            name: record.name.clone(),
            is_step: record.step,
            description: job.spec.description.clone(),
            state: jobs.state_of(job),
            pid: job.pid(),
            for_ms: (now - record.since).0,
            reason_code,
            reason: masked(reason.as_ref()),
            starts: record.starts,
            failed: record.failed,
            restarts: (!record.step).then(|| record.starts.saturating_sub(1)),
            attempts: record.step.then_some(record.starts),
            last_exit: record.last_exit.map(|exit| match exit {
                Exit::Code(code) => LastExit { code: Some(code), signal: None },
                Exit::Signal(number) => LastExit { code: None, signal: Some(signal::name(number)) },
                Exit::Unknown => LastExit::default(),
            }),
            last_failure: masked(Some(&record.failure)),
            reload_failure: masked(record.reload_failure.as_ref()),
            hold: record.hold.map(|hold| hold.status(now)),
            pending: record.restart || job.is_reloading(),
            autostart: job.spec.autostart,
            enabled: match record.switch {
                Some(Switch::Masked) => Switch::Masked,
                _ if job.is_enabled_at_boot() && !record.hold.is_some_and(|hold| hold.forever) => {
                    Switch::Enabled
                }
                _ => Switch::Disabled,
            },
            next_run_in_ms: job.next_run().map(|at| (at - now).0),
            ..JobStatus::default()
        }
    }
}
