//! What a job and its parts have at hand while they decide.

use crate::base::time::Time;
use crate::plan;
use crate::policy::outbox::Outbox;
use crate::policy::{Action, JobId};

/// What follows one step of a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    /// Something has changed, so the job takes another step.
    Continue,
    /// The job waits for an event, or for its time to wake.
    Wait,
}

pub struct Advanced {
    pub flow: Flow,
    /// When to look at the job again, if nothing happens before.
    pub wake: Time,
    /// A repair asks for this other service to be restarted.
    pub restart: Option<String>,
}

pub(super) struct Context<'a> {
    pub id: JobId,
    pub spec: &'a plan::Job,
    pub now: Time,
    out: &'a mut Outbox,
    wake: Time,
    has_asked: bool,
    restart: Option<String>,
}

impl<'a> Context<'a> {
    pub fn new(id: JobId, spec: &'a plan::Job, out: &'a mut Outbox) -> Self {
        Self { id, spec, now: out.now, out, wake: Time::NEVER, has_asked: false, restart: None }
    }

    pub fn finish(self, flow: Flow) -> Advanced {
        Advanced { flow, wake: self.wake, restart: self.restart }
    }

    /// Returns true if `at` has come. If not, the job is woken then.
    pub fn is_due(&mut self, at: Time) -> bool {
        if self.now < at {
            self.wake = self.wake.min(at);
        }
        self.now >= at
    }

    /// The deadline of a stop or a hook that begins now.
    pub fn stop_deadline(&self) -> Time {
        self.now + self.spec.stop_timeout
    }

    pub fn act(&mut self, action: Action) {
        self.out.act(action);
    }

    /// For an action that has an answer. The job does not move until that has come.
    pub fn ask(&mut self, question: Action) -> Flow {
        self.has_asked = true;
        self.act(question);
        Flow::Wait
    }

    pub fn ask_at(&mut self, at: Time, question: Action) -> Flow {
        if self.is_due(at) { self.ask(question) } else { Flow::Wait }
    }

    pub fn has_asked(&self) -> bool {
        self.has_asked
    }

    pub fn restart_other(&mut self, service: &str) {
        self.restart = Some(service.into());
    }

    pub fn log(&mut self, event: &'static str, message: &str) {
        self.act(Action::Log { job: Some(self.spec.name.clone()), event, message: message.into() });
    }
}
