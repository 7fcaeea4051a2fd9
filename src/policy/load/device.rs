//! The second half of a load: waiting for the state folder, surveying it, and opening the gate.

use super::{Loader, RETRY, log_new_errors};
use crate::base::time::Span;
use crate::policy::core::Core;
use crate::policy::current::Candidate;
use crate::policy::{Action, Answer, Current, Errand, Found, Gate, Scope, Topic, Work};

/// How long a slow state folder may hold back the jobs that do not depend on it.
const PATIENCE: Span = Span::seconds(2);
const MOUNT_POLL: Span = Span(200);

fn scope(current: &Current, candidate: &Candidate) -> Scope {
    Scope {
        user_data: !candidate.is_resumed,
        stored: !current.has_stored
            || current.state_dir_of(&candidate.plan.supervisor) != current.state_dir(),
        render: candidate.errors.is_empty(),
        live: current.gate == Gate::Open,
    }
}

impl Loader {
    pub(super) fn look_at_device(&mut self, core: &mut Core) {
        if !core.out.is_running(Errand::Survey) {
            return self.survey(core);
        }
        let folder = core.current.state_dir();
        let reason = format!(
            "waiting for the state folder {folder} or the user data, which are slow to read"
        );
        self.go_on_without_state(core, reason);
    }

    pub(super) fn survey(&mut self, core: &mut Core) {
        let Some(candidate) = &self.candidate else { return };
        let conditions = &candidate.plan.supervisor.wait_for;
        if core.current.state_known || conditions.is_empty() {
            self.checked(core, &[]);
        } else {
            core.out.act(Action::Check(conditions.clone()));
        }
    }

    pub fn checked(&mut self, core: &mut Core, unmet: &[usize]) {
        let Some(candidate) = &self.candidate else { return };
        let (plan, scope) = (candidate.plan.clone(), scope(&core.current, candidate));
        if core.out.is_running(Errand::Settings) {
            return self.again_at(core.out.now + MOUNT_POLL);
        }
        let waited = core.out.now - *self.began.get_or_insert(core.out.now);
        let mut unmet = unmet.iter().filter_map(|index| plan.supervisor.wait_for.get(*index));
        if let Some(condition) = unmet.find(|condition| waited < condition.timeout) {
            self.again_at(core.out.now + MOUNT_POLL);
            return self.go_on_without_state(core, format!("waiting for {condition}"));
        }
        self.due = Some(core.out.now + PATIENCE);
        core.out.send(Work::Survey(plan, scope));
    }

    fn go_on_without_state(&mut self, core: &mut Core, reason: String) {
        if core.current.waiting.as_ref() != Some(&reason) {
            core.out.log("config", &reason);
        }
        if core.current.wait_for_state(reason) {
            self.apply(core);
        }
        if !core.current.state_known {
            self.conclude(core);
        }
    }

    /// Returns what the other parts must hear of, if the state folder has been read.
    pub fn surveyed(&mut self, core: &mut Core, answer: Result<Answer, String>) -> Option<Found> {
        self.due = None;
        let Core { current, out, .. } = core;
        let Answer::Survey(survey) = self.retry_on_failure(answer, out)? else { return None };
        let mut candidate = self.candidate.take()?;
        if self.wanted {
            self.again_at(out.now + RETRY);
        }
        current.stop_waiting();
        let has_read_stored = scope(current, &candidate).stored;
        let is_resumed = candidate.is_resumed;
        candidate.errors.extend(survey.errors);
        if !self.clients.is_empty() {
            out.problems.clear(Topic::Damage);
        }
        survey.damage.iter().for_each(|text| out.problem(Topic::Damage, text));
        if current.gate == Gate::Open && current.state_known && !candidate.errors.is_empty() {
            self.reject(core, &candidate.errors);
            return None;
        }
        out.warnings.clear(Topic::Config);
        out.warnings.clear(Topic::Rejected);
        out.problems.clear(Topic::State);
        for text in candidate.warnings.iter().chain(&survey.warnings) {
            out.warn(Topic::Config, text);
        }
        survey.problems.iter().for_each(|text| out.problem(Topic::State, text));
        log_new_errors(&candidate.errors, current, out);
        if has_read_stored {
            current.take_stored(survey.marks, !survey.unread);
        }
        current.take_survey(candidate, survey.layers, survey.done);
        self.apply(core);
        if !is_resumed {
            self.conclude(core);
        }
        has_read_stored.then_some(survey.found)
    }
}
