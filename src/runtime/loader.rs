//! Loading, at the start and at each `reload-config`, and the gate that depends on it.
//!
//! One helper reads the configuration; when `[supervisor] wait_for` is met, another surveys the
//! device. Until the gate opens, each result is taken as it comes, for the rescue jobs' sake.
//! After that a load is all or nothing.

use super::control::ClientId;
use super::notes::Topic;
use super::survey::{self, Scope, Survey};
use super::token::Timer;
use super::worker::{Errand, Outcome};
use super::{RETRY, Runtime};
use crate::base::time::{Span, Time};
use crate::config;
use crate::plan::Plan;
use crate::policy::{Change, Gate};
use crate::protocol::{Failure, object, texts};
use crate::store::paths::state_dir;
use serde_json::Value;
use std::rc::Rc;

/// How long a slow state folder may hold back the jobs that do not depend on it.
const PATIENCE: Span = Span::seconds(2);
const MOUNT_POLL: Span = Span(200);

#[derive(Default)]
pub struct Loader {
    /// The configuration is to be read.
    wanted: bool,
    /// It has been read, and the device is next.
    candidate: Option<Candidate>,
    /// Stored settings and holds have been read by this process.
    pub has_stored: bool,
    /// When `wait_for` was first looked at.
    began: Option<Time>,
    /// Why the device is not known yet.
    pub waiting: Option<String>,
    clients: Vec<ClientId>,
    changes: Vec<(String, Change)>,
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
        self.wanted || self.candidate.is_some()
    }
}

impl Runtime {
    pub(super) fn load(&mut self, client: Option<ClientId>) {
        self.loader.clients.extend(client);
        self.loader.wanted = true;
        self.start_worker(Errand::Config, &|runtime| {
            let loaded = config::load(&runtime.source);
            Ok(object(&mut [
                ("tree", loaded.tree),
                ("errors", loaded.errors.into()),
                ("warnings", loaded.warnings.into()),
            ]))
        });
    }

    /// Catches up with the state folder after taking over an accepted plan.
    pub(super) fn resume_loading(&mut self) {
        let (plan, tree) = (self.current.plan.clone(), self.current.tree.clone());
        self.loader.candidate = Some(Candidate {
            plan,
            tree,
            errors: Vec::new(),
            warnings: Vec::new(),
            resumed: self.current.state_known,
        });
        self.survey();
    }

    pub(super) fn abandon_loading(&mut self) {
        self.workers.cancel(Errand::Config);
        self.workers.cancel(Errand::Survey);
        self.answer_loaders(Err("the system is shutting down".into()));
        self.loader = Loader::default();
    }

    pub(super) fn continue_loading(&mut self) {
        if self.loader.wanted && !self.workers.is_running(Errand::Config) {
            self.load(None);
        }
        if self.workers.is_running(Errand::Survey) {
            self.go_on_without_state(format!(
                "waiting for the state folder {} or the user data, which are slow to read",
                self.current.state_dir()
            ));
        } else {
            self.survey();
        }
    }

    pub(super) fn config_read(&mut self, outcome: Outcome) {
        let Some(answer) = self.retry_on_failure(outcome) else { return };
        self.loader.wanted = false;
        let candidate = Candidate {
            plan: Rc::new(self.share_unchanged_jobs(config::decode(&answer["tree"]).0)),
            tree: answer["tree"].to_string().into(),
            errors: texts(&answer["errors"]),
            warnings: texts(&answer["warnings"]),
            resumed: false,
        };
        drop(answer);
        if self.current.gate == Gate::Open && !candidate.errors.is_empty() {
            return self.reject(&candidate.errors);
        }
        if self.current.gate != Gate::Open || !self.current.state_known {
            // The file that was broken may be the one that says where the state is, and when.
            if candidate.plan.supervisor != self.current.plan.supervisor {
                (self.current.state_known, self.loader.has_stored) = (false, false);
                self.loader.began = None;
            }
            (self.current.plan, self.current.tree) =
                (candidate.plan.clone(), candidate.tree.clone());
            self.set_errors(candidate.errors.clone());
            self.apply_and_note();
        }
        self.loader.candidate = Some(candidate);
        self.workers.cancel(Errand::Survey);
        self.survey();
    }

    /// What a reload has allocated then all goes back, and leaves no holes in the heap.
    fn share_unchanged_jobs(&self, mut plan: Plan) -> Plan {
        for spec in &mut plan.jobs {
            if let Some(job) = self.policy.find(&spec.name).filter(|job| job.spec == *spec) {
                *spec = job.spec.clone();
            }
        }
        plan
    }

    fn retry_on_failure(&mut self, outcome: Outcome) -> Option<Value> {
        let cause =
            outcome.as_ref().err().map(|cause| format!("cannot load the configuration: {cause}"));
        if !self.report(Topic::Config, cause.map_or(Ok(()), |cause| Err(cause.into()))) {
            self.wake_in(Timer::Loader, RETRY);
        }
        outcome.ok()
    }

    fn scope(&self, candidate: &Candidate) -> Scope {
        Scope {
            user_data: !candidate.resumed,
            stored: !self.loader.has_stored
                || state_dir(&candidate.plan.supervisor) != self.current.state_dir(),
            render: candidate.errors.is_empty(),
            live: self.current.gate == Gate::Open,
        }
    }

    fn survey(&mut self) {
        let Some(candidate) = &self.loader.candidate else { return };
        let (plan, scope) = (candidate.plan.clone(), self.scope(candidate));
        if self.workers.is_running(Errand::Settings) {
            return self.wake_in(Timer::Loader, MOUNT_POLL);
        }
        let waited = self.now - *self.loader.began.get_or_insert(self.now);
        let mut conditions = plan.supervisor.wait_for.iter().filter(|_| !self.current.state_known);
        if let Some(unmet) = conditions.find(|condition| {
            waited < condition.timeout && !crate::config::conditions::is_met(condition)
        }) {
            self.wake_in(Timer::Loader, MOUNT_POLL);
            return self.go_on_without_state(format!("waiting for {unmet}"));
        }
        self.wake_in(Timer::Loader, PATIENCE);
        self.start_worker(Errand::Survey, &|runtime| {
            serde_json::to_value(survey::take(&plan, &runtime.current.layers, scope))
                .map_err(|error| error.to_string().into())
        });
    }

    /// Without user data to validate, the gate has nothing more to wait for. Jobs that do need the
    /// state folder go on waiting for it.
    fn go_on_without_state(&mut self, reason: String) {
        if self.loader.waiting.as_ref() != Some(&reason) {
            self.log(None, "config", &reason);
            self.loader.waiting = Some(reason);
        }
        let valid =
            self.current.errors.is_empty() && self.current.plan.supervisor.user_data.is_none();
        let gate = if valid || self.current.gate == Gate::Open { Gate::Open } else { Gate::Closed };
        if std::mem::replace(&mut self.current.gate, gate) != gate {
            self.apply_and_note();
        }
        if !self.current.state_known {
            self.conclude_loading();
        }
    }

    pub(super) fn surveyed(&mut self, outcome: Outcome) {
        self.cancel(Timer::Loader);
        let Some(survey) = self.retry_on_failure(outcome) else { return };
        let Some((candidate, survey)) =
            self.loader.candidate.take().zip(serde_json::from_value::<Survey>(survey).ok())
        else {
            return;
        };
        if self.loader.wanted {
            self.wake_in(Timer::Loader, RETRY);
        }
        self.loader.waiting = None;
        let read_stored = self.scope(&candidate).stored;
        let errors = [candidate.errors, survey.errors].concat();
        let was_open = self.current.gate == Gate::Open;
        if !self.loader.clients.is_empty() {
            self.problems.clear(Topic::Damage);
        }
        survey.damage.iter().for_each(|text| self.problem(Topic::Damage, text));
        if was_open && self.current.state_known && !errors.is_empty() {
            self.reject(&errors);
            if !self.loader.has_stored {
                self.resume_loading();
            }
            return;
        }
        self.warnings.clear(Topic::Config);
        self.warnings.clear(Topic::Rejected);
        self.problems.clear(Topic::State);
        candidate
            .warnings
            .iter()
            .chain(&survey.warnings)
            .for_each(|text| self.warn(Topic::Config, text));
        survey.problems.iter().for_each(|text| self.problem(Topic::State, text));
        if read_stored {
            self.current.holds = survey.holds;
            self.loader.has_stored = !survey.unread;
        }
        let current = &mut self.current;
        (current.plan, current.tree, current.layers, current.done) =
            (candidate.plan, candidate.tree, survey.layers, Value::Object(survey.done));
        current.gate = if was_open || errors.is_empty() { Gate::Open } else { Gate::Closed };
        // An open gate cannot shut again, but the jobs that depend on the bad files can wait.
        current.state_known = !was_open || errors.is_empty();
        self.set_errors(errors);
        self.apply_and_note();
        self.store_holds();
        self.resume_trial();
        if !candidate.resumed {
            self.conclude_loading();
        }
    }

    fn apply_and_note(&mut self) {
        let changes = self.apply();
        if !self.loader.clients.is_empty() {
            self.loader.changes.extend(changes);
        }
    }

    fn set_errors(&mut self, errors: Vec<String>) {
        for error in &errors {
            if !self.current.errors.contains(error) {
                self.log(None, "config", error);
            }
        }
        self.current.errors = errors;
    }

    fn reject(&mut self, errors: &[String]) {
        self.warnings.clear(Topic::Rejected);
        for error in errors {
            self.warn(Topic::Rejected, &format!("not reloaded: {error}"));
        }
        self.answer_loaders(Err(Failure::invalid(errors.join("\n") + "\nnothing was changed")));
    }

    fn conclude_loading(&mut self) {
        if self.loader.wanted {
            return;
        }
        if !self.current.errors.is_empty() {
            return self.answer_loaders(Err(Failure::invalid(self.current.errors.join("\n"))));
        }
        let changes = std::mem::take(&mut self.loader.changes);
        if !self.loader.clients.is_empty() {
            self.log(None, "config", "reloaded");
            let mut answer = self.describe_changes(&changes);
            answer["waiting"] = self.loader.waiting.clone().into();
            self.answer_loaders(Ok(answer));
        }
    }

    fn answer_loaders(&mut self, answer: Result<Value, Failure>) {
        self.loader.changes.clear();
        for client in std::mem::take(&mut self.loader.clients) {
            self.reply(client, answer.clone());
        }
    }

    pub(super) fn describe_changes(&self, changes: &[(String, Change)]) -> Value {
        let names = |kind| {
            changes
                .iter()
                .filter(|(_, change)| *change == kind)
                .map(|(name, _)| name.as_str())
                .collect()
        };
        object(&mut [
            ("started", names(Change::Started)),
            ("stopped", names(Change::Stopped)),
            ("restarted", names(Change::Restarted)),
            ("reloaded", names(Change::Reloaded)),
            ("updated", names(Change::Updated)),
            (
                "reboot_required",
                self.current.layers.reboot_required(&self.current.plan.schema).into(),
            ),
        ])
    }
}
