//! Keeps the state folder in step with what must outlast a reboot: the stops that are for ever, and
//! what `enable`, `disable` and `mask` have said.

use super::{Action, ClientId, Core, Errand, Job, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::protocol::{JobStatus, Switch};
use serde::{Deserialize, Serialize};

const RETRY: Span = Span::seconds(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub holds: Vec<String>,
    pub switches: Vec<(String, Switch)>,
}

fn is_held_for_ever(job: &Job) -> bool {
    job.record.hold.is_some_and(|hold| hold.forever)
}

impl Marks {
    pub(super) fn switch_of(&self, name: &str) -> Option<Switch> {
        self.switches.iter().find(|(other, _)| other == name).map(|(_, switch)| *switch)
    }

    /// A stored mark stands until its job has heard of it.
    fn agree_with(&self, job: &Job) -> bool {
        let (record, switch) = (&job.record, self.switch_of(&job.record.name).unwrap_or_default());
        (!record.hold_loaded || self.holds.contains(&record.name) == is_held_for_ever(job))
            && record.switch.is_none_or(|own| own == switch)
    }

    fn take_up(&mut self, job: &Job) {
        let name = &job.record.name;
        if job.record.hold_loaded {
            self.holds.retain(|other| other != name);
            self.holds.extend(is_held_for_ever(job).then(|| name.clone()));
        }
        if let Some(switch) = job.record.switch {
            self.switches.retain(|(other, _)| other != name);
            self.switches.extend((switch != Switch::AsConfigured).then(|| (name.clone(), switch)));
        }
    }
}

#[derive(Default)]
pub struct Holds {
    /// What a helper is writing, if one is.
    writing: Option<Marks>,
    /// Those whose answer waits until it is stored.
    clients: Vec<(ClientId, Box<JobStatus>)>,
    /// When to compare the jobs with the state folder, if they may differ.
    due: Option<Time>,
    compared_at: u32,
}

impl Holds {
    /// Sends `answer` once the state folder agrees with its job.
    pub fn reply_when_stored(&mut self, core: &mut Core, client: ClientId, answer: Box<JobStatus>) {
        let Some(job) = core.jobs.find(&answer.name) else {
            return core.reply(client, Ok(Reply::Job(answer)));
        };
        let pending = [&core.current.marks]
            .into_iter()
            .chain(&self.writing)
            .any(|marks| !marks.agree_with(job));
        if pending && core.current.state_known {
            self.clients.push((client, answer));
            self.due = Some(core.now);
        } else if pending {
            let what = if is_held_for_ever(job) { "it is stopped" } else { "done" };
            let message =
                format!("{what}, but a reboot would undo that: the state folder is not there yet");
            core.reply(client, Err(message.into()));
        } else {
            core.reply(client, Ok(Reply::Job(answer)));
        }
    }

    pub fn advance(&mut self, core: &mut Core, loading: bool) {
        if self.compared_at != core.current.surveys {
            (self.compared_at, self.due) = (core.current.surveys, Some(core.now));
        }
        let is_reading = !core.current.has_stored && loading;
        let may_write = core.current.state_known && !is_reading && !core.is_running(Errand::Holds);
        if !may_write || self.due.take_if(|due| core.is_due(*due)).is_none() {
            return;
        }
        let before = core.current.marks.clone();
        let mut marks = before.clone();
        core.jobs.iter().filter(|job| !before.agree_with(job)).for_each(|job| marks.take_up(job));
        if marks != before {
            self.writing = Some(marks.clone());
            return core.send(Work::Holds { marks, before, unread: !core.current.has_stored });
        }
        core.problems.clear(Topic::Holds);
        for (client, answer) in std::mem::take(&mut self.clients) {
            core.reply(client, Ok(Reply::Job(answer)));
        }
    }

    pub fn stored(&mut self, core: &mut Core, failure: Option<String>) {
        let marks = self.writing.take().unwrap_or_default();
        let Some(cause) = failure else {
            (core.current.marks, self.due) = (marks, Some(core.now));
            return core.act(Action::StorePlan);
        };
        self.dismiss(core, &cause);
        core.report(Topic::Holds, Some(cause));
        self.due = Some(core.now + RETRY);
    }

    pub fn dismiss(&mut self, core: &mut Core, cause: &str) {
        for (client, _) in std::mem::take(&mut self.clients) {
            core.reply(client, Err(format!("done, but a reboot would undo it: {cause}").into()));
        }
    }
}
