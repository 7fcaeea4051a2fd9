//! Carries out the policy's actions, and keeps the run records in step with it.
//!
//! Two orders make the supervisor's death harmless at any instant. A child is recorded *before* it
//! may run, so there is never a second one. A signal is sent *before* it is recorded, so a stop
//! is never waited for that was not asked for.

use super::Runtime;
use crate::policy::{Action, Event, JobEvent, JobId, Role};
use crate::sys::{clock, process};

impl Runtime {
    pub(super) fn tell(&mut self, event: Event) {
        self.now = clock::now();
        self.policy.handle(event, self.now);
        self.act();
    }

    pub(super) fn tell_job(&mut self, job: JobId, event: JobEvent) {
        self.tell(Event::Job(job, event));
    }

    pub(super) fn act(&mut self) {
        // Writing these up can wait until a crashed service has been started again.
        let (mut entries, mut exits) = (Vec::new(), Vec::new());
        while let Some(action) = self.policy.next_action() {
            match action {
                Action::Spawn(job, task) => self.spawn(job, task),
                Action::Signal(role, target, signal) => self.signal(role, target, signal),
                Action::Listen(job) => self.listen_early(job),
                Action::Inspect(job) => self.inspect(job),
                Action::Sweep(job, signal) => {
                    let left = self.sweep(Some(job), signal);
                    self.answer(job, JobEvent::Swept { left });
                }
                Action::SweepAll(signal) => {
                    let left = self.sweep(None, signal);
                    self.policy.handle(Event::SweptAll { left }, self.now);
                }
                Action::Measure { job, check, missed } => {
                    let main = self.policy.job(job).and_then(|job| job.process(Role::Main));
                    let io = main.map_or(0, |main| process::io_counter(main.pid));
                    self.answer(job, JobEvent::Measured { check, missed, io });
                }
                Action::Remember(job, cause) => exits.push((job, cause)),
                Action::Forget(job) => self.forget(job),
                Action::Log { job, event, message } => entries.push((job, event, message)),
            }
        }
        while let Some(job) = self.policy.next_touched() {
            self.store_record(job);
            self.revision += 1;
        }
        for (job, event, message) in entries {
            self.log(job.as_deref(), event, &message);
        }
        for (job, cause) in exits {
            self.remember_exit(job, &cause);
        }
    }

    /// Answers a question from within `act`, which also carries out what follows.
    pub(super) fn answer(&mut self, job: JobId, event: JobEvent) {
        self.policy.handle(Event::Job(job, event), self.now);
    }

    fn inspect(&mut self, id: JobId) {
        let Some(spec) = self.policy.job(id).map(|job| job.spec.clone()) else { return };
        let unmet = (0..spec.wait_for.len())
            .filter(|index| !crate::config::conditions::is_met(&spec.wait_for[*index]))
            .collect();
        let occupant = spec.pid_files.iter().find_map(super::pid_files::occupant);
        self.answer(id, JobEvent::Inspected { unmet, occupant });
    }

    fn forget(&mut self, job: JobId) {
        self.close_output(job);
        self.processes.forget(job);
        self.store_record(job);
    }
}
