//! Keeps the state folder's [`Marks`] in step with the jobs.

use super::outbox::Outbox;
use super::{Action, ClientId, Current, Errand, Job, Jobs, Marks, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::protocol::JobStatus;

const RETRY: Span = Span::seconds(30);

/// A stored mark stands until its job has heard of it.
fn agree(marks: &Marks, job: &Job) -> bool {
    let is_held = marks.holds.iter().any(|name| name == job.name());
    (!job.intent.knows_stored_hold() || is_held == job.intent.is_held_for_ever())
        && job
            .intent
            .switch()
            .is_none_or(|own| own == marks.switch_of(job.name()).unwrap_or_default())
}

fn take_up(marks: &mut Marks, job: &Job) {
    if job.intent.knows_stored_hold() {
        marks.set_hold(job.name(), job.intent.is_held_for_ever());
    }
    if let Some(switch) = job.intent.switch() {
        marks.set_switch(job.name(), switch);
    }
}

#[derive(Default)]
pub struct Holds {
    /// What a helper is writing, if one is.
    writing: Option<Marks>,
    /// The jobs whose marks are being written. A write that fails may have reached the flash all
    /// the same, so they stay here until one has succeeded.
    unsure: Vec<String>,
    /// Those whose answer waits until it is stored.
    clients: Vec<(ClientId, Box<JobStatus>)>,
    /// When to compare the jobs with the state folder, if they may differ.
    due: Option<Time>,
    compared_at: u32,
}

impl Holds {
    /// Sends `answer` once the state folder agrees with the job, if that is still there.
    pub fn reply_when_stored(
        &mut self,
        client: ClientId,
        answer: Box<JobStatus>,
        job: Option<&Job>,
        current: &Current,
        out: &mut Outbox,
    ) {
        let is_stored =
            |job: &Job| agree(&current.marks, job) && self.unsure.iter().all(|it| it != job.name());
        let Some(job) = job.filter(|job| !is_stored(job)) else {
            return out.reply(client, Ok(Reply::Job(answer)));
        };
        if current.state_known {
            self.clients.push((client, answer));
            self.due = Some(out.now);
        } else {
            let what = if job.intent.is_held_for_ever() { "it is stopped" } else { "done" };
            let message =
                format!("{what}, but a reboot would undo that: the state folder is not there yet");
            out.reply(client, Err(message.into()));
        }
    }

    pub fn advance(&mut self, is_loading: bool, current: &Current, jobs: &Jobs, out: &mut Outbox) {
        if std::mem::replace(&mut self.compared_at, current.surveys) != current.surveys {
            self.due = Some(out.now);
        }
        let is_reading = !current.has_stored && is_loading;
        let may_write = current.state_known && !is_reading && !out.is_running(Errand::Holds);
        if !may_write || self.due.take_if(|due| out.is_due(*due)).is_none() {
            return;
        }
        let before = current.marks.clone();
        let mut marks = before.clone();
        for job in jobs.iter().filter(|job| !agree(&before, job)) {
            take_up(&mut marks, job);
            self.unsure.retain(|name| name != job.name());
            self.unsure.push(job.name().into());
        }
        if !self.unsure.is_empty() {
            self.writing = Some(marks.clone());
            return out.send(Work::Holds { marks, before, unread: !current.has_stored });
        }
        out.problems.clear(Topic::Holds);
        for (client, answer) in std::mem::take(&mut self.clients) {
            out.reply(client, Ok(Reply::Job(answer)));
        }
    }

    /// Returns what the state folder holds now, if it has been written.
    pub fn stored(&mut self, failure: Option<String>, out: &mut Outbox) -> Option<Marks> {
        let marks = self.writing.take();
        let Some(cause) = failure else {
            self.unsure.clear();
            self.due = Some(out.now);
            out.act(Action::StorePlan);
            return marks;
        };
        self.dismiss(&cause, out);
        out.report(Topic::Holds, Some(cause));
        self.due = Some(out.now + RETRY);
        None
    }

    pub fn dismiss(&mut self, cause: &str, out: &mut Outbox) {
        for (client, _) in std::mem::take(&mut self.clients) {
            out.reply(client, Err(format!("done, but a reboot would undo it: {cause}").into()));
        }
    }
}
