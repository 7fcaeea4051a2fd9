//! Loading, at the start and at each `reload-config`, and the gate that depends on it.
//!
//! One helper reads the configuration; when `[supervisor] wait_for` is met, another surveys the
//! device. Until the gate opens, each result is taken as it comes, for the rescue jobs' sake.
//! After that a load is all or nothing.

mod copies;
mod device;

pub use copies::Copies;

use super::{Action, Answer, Change, ClientId, Core, Errand, Gate, Reading, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::plan::Plan;
use crate::protocol::{Changes, Failure};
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

struct Candidate {
    plan: Rc<Plan>,
    tree: Rc<str>,
    errors: Vec<String>,
    warnings: Vec<String>,
    /// The accepted plan of an earlier supervisor, whose user data stands.
    resumed: bool,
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
        let is_new = self.candidate.as_ref().is_some_and(|candidate| !candidate.resumed);
        if is_new && core.current.waiting.is_none() {
            return;
        }
        let Some(clients) = self.next.take() else { return };
        // Or it could come into force just after its clients had been told that nothing changed.
        if is_new && core.current.gate == Gate::Open && core.current.state_known {
            (self.candidate, core.current.waiting) = (None, None);
            core.cancel(Errand::Survey);
        }
        self.clients.extend(clients);
        self.wanted = true;
        core.send(Work::Config);
    }

    /// Catches up with the state folder after taking over an accepted plan.
    fn resume(&mut self, core: &mut Core) {
        self.candidate = Some(Candidate {
            plan: core.current.plan.clone(),
            tree: core.current.tree.clone(),
            errors: Vec::new(),
            warnings: Vec::new(),
            resumed: core.current.state_known,
        });
        self.survey(core);
    }

    pub fn advance(&mut self, core: &mut Core) {
        if core.jobs.shutdown().is_some() {
            return self.abandon(core);
        }
        if self.due.take_if(|due| *due <= core.now).is_some() {
            if self.wanted && !core.is_running(Errand::Config) {
                core.send(Work::Config);
            }
            self.look_at_device(core);
        }
        if self.copies.look_is_due(core) {
            self.next.get_or_insert_default();
        }
        self.begin_next(core);
        self.due.map(|due| core.is_due(due));
    }

    fn again_in(&mut self, core: &Core, span: Span) {
        self.due = Some(self.due.unwrap_or(Time::NEVER).min(core.now + span));
    }

    fn abandon(&mut self, core: &mut Core) {
        if self.is_busy() {
            core.cancel(Errand::Config);
            core.cancel(Errand::Survey);
            self.clients.extend(self.next.take().unwrap_or_default());
            self.answer(core, Err("the system is shutting down".into()));
            core.current.waiting = None;
            // Should the shutdown be called off, all is read again.
            *self = Self { next: Some(Vec::new()), ..Self::default() };
        }
    }

    fn retry_on_failure(
        &mut self,
        core: &mut Core,
        answer: Result<Answer, String>,
    ) -> Option<Answer> {
        let cause =
            answer.as_ref().err().map(|cause| format!("cannot load the configuration: {cause}"));
        if cause.is_some() {
            self.again_in(core, RETRY);
        }
        core.report(Topic::Config, cause);
        answer.ok()
    }

    pub fn config_read(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        let Some(Answer::Config(reading)) = self.retry_on_failure(core, answer) else { return };
        let Reading { mut plan, tree, errors, warnings, copies_missed } = *reading;
        self.copies.read(core.now, copies_missed);
        self.wanted = false;
        // What a reload has allocated then all goes back, and leaves no holes in the heap.
        for spec in &mut plan.jobs {
            if let Some(job) = core.jobs.find(&spec.name).filter(|job| job.spec == *spec) {
                *spec = job.spec.clone();
            }
        }
        let candidate =
            Candidate { plan: Rc::new(plan), tree: tree.into(), errors, warnings, resumed: false };
        let current = &mut core.current;
        if current.gate == Gate::Open && !candidate.errors.is_empty() {
            return self.reject(core, &candidate.errors);
        }
        if current.gate != Gate::Open || !current.state_known {
            // The file that was broken may be the one that says where the state is, and when.
            if candidate.plan.supervisor != current.plan.supervisor {
                (current.state_known, current.has_stored, self.began) = (false, false, None);
            }
            (current.plan, current.tree) = (candidate.plan.clone(), candidate.tree.clone());
            set_errors(core, candidate.errors.clone());
            self.apply(core);
        }
        self.candidate = Some(candidate);
        core.cancel(Errand::Survey);
        self.survey(core);
    }

    fn apply(&mut self, core: &mut Core) {
        let changes = core.apply();
        if !self.clients.is_empty() {
            self.changes.extend(changes);
        }
    }

    fn reject(&mut self, core: &mut Core, errors: &[String]) {
        core.warnings.clear(Topic::Rejected);
        for error in errors {
            core.warn(Topic::Rejected, &format!("not reloaded: {error}"));
        }
        self.answer(core, Err(Failure::invalid(errors.join("\n") + "\nnothing was changed")));
        if !core.current.has_stored && self.candidate.is_none() {
            self.resume(core);
        }
    }

    fn conclude(&mut self, core: &mut Core) {
        if self.wanted {
            return;
        }
        if !core.current.errors.is_empty() {
            return self.answer(core, Err(Failure::invalid(core.current.errors.join("\n"))));
        }
        if !self.clients.is_empty() {
            core.log("config", "reloaded");
            let waiting = core.current.waiting.clone();
            let changes = Changes { waiting, ..core.describe_changes(&self.changes) };
            self.answer(core, Ok(Reply::Changes(Box::new(changes))));
        }
    }

    pub fn answer(&mut self, core: &mut Core, answer: Result<Reply, Failure>) {
        self.changes = Vec::new();
        for client in std::mem::take(&mut self.clients) {
            core.act(Action::Reply(client, answer.clone()));
        }
    }
}

fn set_errors(core: &mut Core, errors: Vec<String>) {
    for error in &errors {
        if !core.current.errors.contains(error) {
            core.log("config", error);
        }
    }
    core.current.errors = errors;
}
