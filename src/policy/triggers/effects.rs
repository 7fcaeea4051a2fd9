//! What a step has asked of the supervisor, and which events follow from that.

use crate::base::text::has_word;
use crate::policy::{ClientId, JobId, Jobs};
use crate::protocol::{Changes, EVENT_NAMES, EventEntry};

/// Stands for a client of an earlier supervisor.
const INHERITED: ClientId = 0;

#[derive(Default)]
pub struct Effects(Vec<Effect>);

/// It lasts until the request is answered, and the job has carried it out.
struct Effect {
    /// `None` for a request that may touch any job, such as `reload-config`.
    job: Option<String>,
    /// Who waits for the answer.
    client: Option<ClientId>,
}

impl Effects {
    pub fn resume(jobs: &[Option<String>]) -> Self {
        let effect = |job: &Option<String>| Effect {
            job: job.clone(),
            client: job.is_none().then_some(INHERITED),
        };
        Self(jobs.iter().map(effect).collect())
    }

    pub fn jobs(&self) -> Vec<Option<String>> {
        self.0.iter().map(|effect| effect.job.clone()).collect()
    }

    pub fn add(&mut self, job: Option<String>, client: Option<ClientId>) {
        self.0.retain(|effect| effect.job != job);
        self.0.push(Effect { job, client });
    }

    /// The jobs that the answer names may not have made their changes yet.
    pub fn answered(&mut self, client: ClientId, changes: Option<&Changes>) {
        let Some(effect) = self.0.iter_mut().find(|it| it.client == Some(client)) else { return };
        effect.client = None;
        let Some(Changes { started, stopped, restarted, reloaded, .. }) = changes else { return };
        for name in [started, stopped, restarted, reloaded].into_iter().flatten() {
            self.add(Some(name.clone()), None);
        }
    }

    /// Returns true if the event follows from one of the requests.
    pub fn claim(&mut self, entry: &EventEntry) -> bool {
        if entry.event == "reexec" {
            self.answered(INHERITED, None);
        }
        self.0.iter().any(|effect| match effect.job {
            Some(_) => effect.job == entry.job,
            // Another job may fail meanwhile, or a file change, for a reason of its own.
            None => entry.event != "failed" && has_word(EVENT_NAMES, &entry.event),
        })
    }

    pub fn drop_finished(&mut self, step: JobId, jobs: &Jobs) {
        let is_running = jobs.job(step).is_some_and(|step| !step.is_at_rest());
        self.0.retain(|effect| {
            let job = effect.job.as_ref().and_then(|name| jobs.find(name));
            (is_running && effect.client.is_some()) || job.is_some_and(|it| !it.has_come_to_rest())
        });
    }
}
