//! Loading, at the start and at each `reload-config`, and the gate that depends on it.
//!
//! One helper reads the configuration; when `[supervisor] wait_for` is met, another surveys the
//! device. Until the gate opens, each result is taken as it comes, for the rescue jobs' sake.
//! After that a load is all or nothing.

mod copies;
mod device;

pub use copies::Copies;

use super::core::Core;
use super::current::Candidate;
use super::outbox::Outbox;
use super::{Answer, Change, ClientId, Current, Errand, Gate, Reading, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::protocol::Failure;
use std::rc::Rc;

const RETRY: Span = Span::seconds(1);

#[derive(Default)]
pub struct Loader {
    pub copies: Copies,
    /// The configuration is to be read.
    wanted: bool,
    /// It has been read, and the device is next.
    candidate: Option<Candidate>,
    /// When `wait_for` was first looked at.
    began: Option<Time>,
    /// When to try again, or to stop being patient.
    due: Option<Time>,
    clients: Vec<ClientId>,
    changes: Vec<(String, Change)>,
    /// A load that was asked for while the last one was nearly over, and those who asked.
    next: Option<Vec<ClientId>>,
}

impl Loader {
    pub fn is_busy(&self) -> bool {
        self.wanted || self.candidate.is_some() || self.next.is_some()
    }

    pub fn start(&mut self, core: &mut Core, has_plan: bool, reread: bool) {
        if core.jobs.shutdown().is_some() {
            // For the case that it is called off.
            self.next = Some(Vec::new());
            return;
        }
        if has_plan {
            self.resume(core);
        }
        if reread {
            self.load(core, None);
        }
    }

    pub fn load(&mut self, core: &mut Core, client: Option<ClientId>) {
        self.next.get_or_insert_default().extend(client);
        self.begin_next(core);
    }

    /// Each client hears the result of a reading that began after it asked. A load that is
    /// surveying is let finish, unless it is stuck: then the next, which may be its cure, replaces it.
    fn begin_next(&mut self, core: &mut Core) {
        let is_new = self.candidate.as_ref().is_some_and(|candidate| !candidate.is_resumed);
        if is_new && core.current.waiting.is_none() {
            return;
        }
        let Some(clients) = self.next.take() else { return };
        // Or it could come into force just after its clients had been told that nothing changed.
        if is_new && core.current.gate == Gate::Open && core.current.state_known {
            self.candidate = None;
            core.current.stop_waiting();
            core.out.cancel(Errand::Survey);
        }
        self.clients.extend(clients);
        self.wanted = true;
        core.out.send(Work::Config);
    }

    /// Catches up with the state folder after taking over an accepted plan.
    fn resume(&mut self, core: &mut Core) {
        self.candidate = Some(Candidate {
            plan: core.current.plan.clone(),
            tree: core.current.tree.clone(),
            errors: Vec::new(),
            warnings: Vec::new(),
            is_resumed: core.current.state_known,
        });
        self.survey(core);
    }

    pub fn advance(&mut self, core: &mut Core) {
        if core.jobs.shutdown().is_some() {
            return self.abandon(core);
        }
        if self.due.take_if(|due| *due <= core.out.now).is_some() {
            if self.wanted && !core.out.is_running(Errand::Config) {
                core.out.send(Work::Config);
            }
            self.look_at_device(core);
        }
        if self.copies.look_is_due(&mut core.out) {
            self.next.get_or_insert_default();
        }
        self.begin_next(core);
        self.due.map(|due| core.out.is_due(due));
    }

    fn again_at(&mut self, at: Time) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn abandon(&mut self, core: &mut Core) {
        if self.is_busy() {
            core.out.cancel(Errand::Config);
            core.out.cancel(Errand::Survey);
            self.clients.extend(self.next.take().unwrap_or_default());
            self.answer(Err("the system is shutting down".into()), &mut core.out);
            core.current.stop_waiting();
            // Should the shutdown be called off, all is read again.
            *self = Self { next: Some(Vec::new()), ..Self::default() };
        }
    }

    fn retry_on_failure(
        &mut self,
        answer: Result<Answer, String>,
        out: &mut Outbox,
    ) -> Option<Answer> {
        let cause =
            answer.as_ref().err().map(|cause| format!("cannot load the configuration: {cause}"));
        if cause.is_some() {
            self.again_at(out.now + RETRY);
        }
        out.report(Topic::Config, cause);
        answer.ok()
    }

    pub fn config_read(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        let Some(Answer::Config(reading)) = self.retry_on_failure(answer, &mut core.out) else {
            return;
        };
        let Reading { mut plan, tree, errors, warnings, copies_missed } = *reading;
        self.copies.read(core.out.now, copies_missed);
        self.wanted = false;
        // What a reload has allocated then all goes back, and leaves no holes in the heap.
        for spec in &mut plan.jobs {
            if let Some(job) = core.jobs.find(&spec.name).filter(|job| job.spec == *spec) {
                *spec = job.spec.clone();
            }
        }
        let candidate = Candidate {
            plan: Rc::new(plan),
            tree: tree.into(),
            errors,
            warnings,
            is_resumed: false,
        };
        let current = &mut core.current;
        if current.gate == Gate::Open && !candidate.errors.is_empty() {
            return self.reject(core, &candidate.errors);
        }
        if current.gate != Gate::Open || !current.state_known {
            log_new_errors(&candidate.errors, current, &mut core.out);
            // The file that was broken may be the one that says where the state is, and when.
            if current.take_reading(&candidate) {
                self.began = None;
            }
            self.apply(core);
        }
        self.candidate = Some(candidate);
        core.out.cancel(Errand::Survey);
        self.survey(core);
    }

    fn apply(&mut self, core: &mut Core) {
        let changes = core.apply();
        if !self.clients.is_empty() {
            self.changes.extend(changes);
        }
    }

    fn reject(&mut self, core: &mut Core, errors: &[String]) {
        core.out.warnings.clear(Topic::Rejected);
        for error in errors {
            core.out.warn(Topic::Rejected, &format!("not reloaded: {error}"));
        }
        self.answer(
            Err(Failure::invalid(errors.join("\n") + "\nnothing was changed")),
            &mut core.out,
        );
        if !core.current.has_stored && self.candidate.is_none() {
            self.resume(core);
        }
    }

    fn conclude(&mut self, core: &mut Core) {
        if self.wanted {
            return;
        }
        if !core.current.errors.is_empty() {
            return self
                .answer(Err(Failure::invalid(core.current.errors.join("\n"))), &mut core.out);
        }
        if !self.clients.is_empty() {
            core.out.log("config", "reloaded");
            let mut changes = core.describe_changes(&self.changes);
            changes.waiting = core.current.waiting.clone().or(changes.waiting);
            self.answer(Ok(Reply::Changes(Box::new(changes))), &mut core.out);
        }
    }

    pub fn answer(&mut self, answer: Result<Reply, Failure>, out: &mut Outbox) {
        self.changes = Vec::new();
        for client in std::mem::take(&mut self.clients) {
            out.reply(client, answer.clone());
        }
    }
}

fn log_new_errors(errors: &[String], current: &Current, out: &mut Outbox) {
    for error in errors.iter().filter(|error| !current.errors.contains(error)) {
        out.log("config", error);
    }
}
