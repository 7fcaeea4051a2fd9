//! The second half of a load: waiting for the state folder, surveying it, and opening the gate.

use super::{Candidate, Loader, RETRY, set_errors};
use crate::base::time::Span;
use crate::policy::{Action, Answer, Core, Errand, Gate, Scope, Topic, Work, losses};

/// How long a slow state folder may hold back the jobs that do not depend on it.
const PATIENCE: Span = Span::seconds(2);
const MOUNT_POLL: Span = Span(200);

fn scope(core: &Core, candidate: &Candidate) -> Scope {
    let current = &core.current;
    Scope {
        user_data: !candidate.resumed,
        stored: !current.has_stored
            || current.state_dir_of(&candidate.plan.supervisor) != current.state_dir(),
        render: candidate.errors.is_empty(),
        live: current.gate == Gate::Open,
    }
}

impl Loader {
    pub(super) fn look_at_device(&mut self, core: &mut Core) {
        if !core.is_running(Errand::Survey) {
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
            core.act(Action::Check(conditions.clone()));
        }
    }

    pub fn checked(&mut self, core: &mut Core, unmet: &[usize]) {
        let Some(candidate) = &self.candidate else { return };
        let (plan, scope) = (candidate.plan.clone(), scope(core, candidate));
        if core.is_running(Errand::Settings) {
            return self.again_in(core, MOUNT_POLL);
        }
        let waited = core.now - *self.began.get_or_insert(core.now);
        let mut unmet = unmet.iter().filter_map(|index| plan.supervisor.wait_for.get(*index));
        if let Some(condition) = unmet.find(|condition| waited < condition.timeout) {
            self.again_in(core, MOUNT_POLL);
            return self.go_on_without_state(core, format!("waiting for {condition}"));
        }
        self.due = Some(core.now + PATIENCE);
        core.send(Work::Survey(plan, scope));
    }

    /// Without user data to validate, the gate has nothing more to wait for. Jobs that do need the
    /// state folder go on waiting for it.
    fn go_on_without_state(&mut self, core: &mut Core, reason: String) {
        if core.current.waiting.as_ref() != Some(&reason) {
            core.log("config", &reason);
        }
        let current = &mut core.current;
        current.waiting = Some(reason);
        let valid = current.errors.is_empty() && current.plan.supervisor.user_data.is_none();
        let gate = if valid || current.gate == Gate::Open { Gate::Open } else { Gate::Closed };
        if std::mem::replace(&mut current.gate, gate) != gate {
            // What an earlier survey found was for another plan, and it rendered no file.
            current.state_known &= gate != Gate::Open;
            self.apply(core);
        }
        if !core.current.state_known {
            self.conclude(core);
        }
    }

    pub fn surveyed(&mut self, core: &mut Core, answer: Result<Answer, String>) {
        self.due = None;
        let Some(Answer::Survey(survey)) = self.retry_on_failure(core, answer) else { return };
        let Some(candidate) = self.candidate.take() else { return };
        if self.wanted {
            self.again_in(core, RETRY);
        }
        core.current.waiting = None;
        let read_stored = scope(core, &candidate).stored;
        let errors = [candidate.errors, survey.errors].concat();
        let was_open = core.current.gate == Gate::Open;
        if !self.clients.is_empty() {
            core.problems.clear(Topic::Damage);
        }
        survey.damage.iter().for_each(|text| core.problem(Topic::Damage, text));
        if was_open && core.current.state_known && !errors.is_empty() {
            return self.reject(core, &errors);
        }
        core.warnings.clear(Topic::Config);
        core.warnings.clear(Topic::Rejected);
        core.problems.clear(Topic::State);
        for text in candidate.warnings.iter().chain(&survey.warnings) {
            core.warn(Topic::Config, text);
        }
        survey.problems.iter().for_each(|text| core.problem(Topic::State, text));
        let current = &mut core.current;
        if read_stored {
            (current.marks, current.rebooted, current.has_stored) =
                (survey.marks, survey.rebooted, !survey.unread);
            current.images = survey.images;
            current.root = survey.root;
            for loss in survey.losses {
                losses::add(&mut current.losses, loss);
            }
        }
        (current.plan, current.tree) = (candidate.plan, candidate.tree);
        (current.layers, current.done) = (survey.layers, survey.done);
        current.is_rolling_back |= candidate.resumed && current.layers.stored.rolled_back;
        current.gate = if was_open || errors.is_empty() { Gate::Open } else { Gate::Closed };
        // An open gate cannot shut again, but the jobs that depend on the bad files can wait.
        current.state_known = !was_open || errors.is_empty();
        current.surveys = current.surveys.wrapping_add(1);
        set_errors(core, errors);
        self.apply(core);
        if !candidate.resumed {
            self.conclude(core);
        }
    }
}
