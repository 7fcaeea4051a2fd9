//! Steps that run `on` an event or a changed file: one run for each, in the order that they came.

mod effects;

use super::job::{Prompt, Trigger as Caller};
use super::outbox::Outbox;
use super::{Action, ClientId, Job, JobId, Jobs};
use crate::base::decode::with_defaults;
use crate::base::time::{Span, Time};
use crate::plan::{Trigger, Watch};
use crate::protocol::{Changes, EventEntry, to_json};
use effects::Effects;
use serde::Serialize;

/// For one step. Beyond it, the oldest are dropped.
const MAX_WAITING: usize = 32;
/// Between two runs.
const PAUSE: Span = Span(10);
/// An editor saves a file in several moves, which make one run.
const SETTLING: Span = Span(100);
/// After a run that may have made the change itself. A change within this is somebody else's.
const ECHO_PAUSE: Span = Span::seconds(1);
/// A request may lead to the step's next event by a way that cannot be traced. So the pause doubles
/// with each run that makes one, up to this, until no event has come for `CALM`.
const LONGEST_PAUSE: Span = Span::seconds(600);
const CALM: Span = Span::seconds(60);
/// After so many such runs in a row, the user is told.
const SUSPICIOUS: u32 = 8;

with_defaults! {
    /// What a successor must know of a step's events. It is stored: add fields, with defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Backlog {
        /// The event that a run has been called for, and how often the step had started by then.
        pub running: Option<String>,
        pub starts: u32,
        pub waiting: Vec<String>,
        /// The jobs that are still carrying out the step's requests. `None` stands for any job.
        pub asked: Vec<Option<String>>,
    }
}

#[derive(Default)]
pub struct Triggers(Vec<Queue>);

#[derive(Default)]
struct Queue {
    step: JobId,
    waiting: Vec<Call>,
    /// What the latest run was for.
    last: Call,
    is_running: bool,
    ended_at: Time,
    /// The run has ended in this turn, so some of its events may not have been heard yet.
    has_just_ended: bool,
    has_overflowed: bool,
    effects: Effects,
    /// The latest run has made a request, and so have this many before it.
    has_asked: bool,
    asking_runs: u32,
    /// How often the step had started when the latest run was called for.
    starts: u32,
    stored: Backlog,
}

#[derive(Default)]
struct Call {
    /// As JSON.
    event: String,
    /// The entry of `on`, if it is for a file.
    file: Option<(Watch, String)>,
    not_before: Time,
    /// The steps that may have changed the file, or have led to a run that may have.
    suspects: Vec<JobId>,
    /// The step itself is among those.
    is_echo: bool,
    /// The steps whose runs have led to this event. None of them runs for it.
    causes: Vec<JobId>,
}

fn is_meant(trigger: &Trigger, entry: &EventEntry, source: Option<&Job>) -> bool {
    match trigger {
        Trigger::File(watch, path) => entry.event == watch.word() && entry.message == *path,
        Trigger::Event { name, job, failures } => {
            let has_count = |count| {
                source.is_some_and(|it| {
                    it.attempts.failures_in_a_row() == count || it.is_failure_final()
                })
            };
            entry.event == *name
                && (job.is_none() || *job == entry.job)
                && failures.is_none_or(has_count)
        }
    }
}

fn is_listening(step: &Job) -> bool {
    !step.spec.triggers().is_empty() && step.intent.admits(Caller::Event, &step.spec)
}

fn warn(step: &Job, message: String, out: &mut Outbox) {
    out.act(Action::Log { job: Some(step.name().into()), event: "warning", message });
}

fn add_once(steps: &mut Vec<JobId>, step: JobId) {
    steps.retain(|other| *other != step);
    steps.push(step);
}

impl Triggers {
    pub fn resume(&mut self, step: &Job, backlog: Backlog) {
        let call = |event: &String| Call { event: event.clone(), ..Call::default() };
        let queue = self.queue_of(step.id);
        queue.waiting = backlog.waiting.iter().map(call).collect();
        if let Some(running) = backlog.running.as_ref().map(call) {
            // The backlog is stored ahead of the step's own record.
            queue.is_running = !step.is_between_runs() || step.attempts.starts() != backlog.starts;
            if queue.is_running { queue.last = running } else { queue.waiting.insert(0, running) }
        }
        queue.starts = backlog.starts;
        queue.effects = Effects::resume(&backlog.asked);
        queue.stored = backlog;
    }

    /// A process of the step has made this request.
    pub fn asked(&mut self, step: JobId, client: ClientId, job: Option<String>) {
        let queue = self.queue_of(step);
        queue.has_asked |= queue.is_running && queue.last.file.is_none();
        queue.effects.add(job, Some(client));
    }

    /// The client has its answer, or has left.
    pub fn answered(&mut self, client: ClientId, changes: Option<&Changes>) {
        self.0.iter_mut().for_each(|queue| queue.effects.answered(client, changes));
    }

    pub fn event_for(&self, step: JobId) -> Option<&str> {
        let queue = self.0.iter().find(|queue| queue.step == step && queue.is_running)?;
        Some(&queue.last.event)
    }

    pub fn happened(&mut self, entry: &EventEntry, jobs: &Jobs, out: &mut Outbox) {
        let source = entry.job.as_ref().and_then(|name| jobs.find(name));
        let mut causes = Vec::new();
        if let Some(source) = source {
            let queue = self.0.iter().find(|queue| queue.step == source.id);
            causes = queue.map(|queue| queue.last.causes.clone()).unwrap_or_default();
            causes.push(source.id);
        }
        let mut suspects = Vec::new();
        for queue in &mut self.0 {
            if queue.effects.claim(entry) {
                causes.extend(queue.last.causes.iter().chain([&queue.step]));
            }
            if queue.is_running {
                queue.last.suspects.iter().for_each(|step| add_once(&mut suspects, *step));
                add_once(&mut suspects, queue.step);
            }
        }
        for step in jobs.notable().filter(|job| is_listening(job) && !causes.contains(&job.id)) {
            let mut call = Call::default();
            match step.spec.triggers().iter().find(|it| is_meant(it, entry, source)) {
                None => continue,
                Some(Trigger::Event { .. }) => call.causes.clone_from(&causes),
                Some(Trigger::File(watch, path)) => {
                    call.file = Some((*watch, path.clone()));
                    call.not_before = out.now + SETTLING;
                    call.is_echo = !step.is_at_rest() || suspects.contains(&step.id);
                    call.suspects.clone_from(&suspects);
                }
            }
            call.event = to_json(entry).to_string();
            self.queue_of(step.id).add(call, step, out);
        }
    }

    /// No step is to run for a file that has gone again.
    pub fn withdraw(&mut self, path: &str) {
        let file = Some((Watch::Exists, path.into()));
        self.0.iter_mut().for_each(|queue| queue.waiting.retain(|call| call.file != file));
    }

    fn queue_of(&mut self, step: JobId) -> &mut Queue {
        let place = self.0.iter().position(|queue| queue.step == step).unwrap_or(self.0.len());
        if place == self.0.len() {
            self.0.push(Queue { step, ..Queue::default() });
        }
        &mut self.0[place]
    }

    pub fn advance(&mut self, jobs: &mut Jobs, out: &mut Outbox) {
        self.0.retain_mut(|queue| {
            let is_kept = jobs.job(queue.step).is_some_and(is_listening);
            if !is_kept {
                queue.store(Backlog::default(), out);
            }
            is_kept
        });
        for queue in &mut self.0 {
            let is_free = jobs.job(queue.step).is_some_and(Job::is_between_runs);
            let is_called = is_free && jobs.shutdown().is_none() && queue.take_next(out);
            if is_called {
                queue.starts = jobs.job(queue.step).map_or(0, |step| step.attempts.starts());
            }
            queue.store(queue.backlog(), out);
            if is_called {
                jobs.prompt(queue.step, Prompt::Triggered, out);
            }
        }
    }

    /// Events are heard only after they are written up, which can take any time. Now all are.
    pub fn turn_ended(&mut self, jobs: &Jobs, out: &mut Outbox) {
        for queue in &mut self.0 {
            queue.has_just_ended = false;
            queue.effects.drop_finished(queue.step, jobs);
            queue.store(queue.backlog(), out);
        }
    }
}

impl Queue {
    fn backlog(&self) -> Backlog {
        Backlog {
            running: self.is_running.then(|| self.last.event.clone()),
            starts: self.starts,
            waiting: self.waiting.iter().map(|call| call.event.clone()).collect(),
            asked: self.effects.jobs(),
        }
    }

    fn store(&mut self, backlog: Backlog, out: &mut Outbox) {
        if backlog != self.stored {
            self.stored = backlog.clone();
            out.act(Action::StoreBacklog(self.step, Box::new(backlog)));
        }
    }

    fn add(&mut self, call: Call, step: &Job, out: &mut Outbox) {
        if let Some((watch, path)) = &call.file {
            // A step that works a folder off, file by file, must go on for as long as that takes.
            let is_suspect = call.suspects.contains(&self.step);
            if is_suspect && self.last.is_echo && *watch != Watch::Exists {
                let message = format!("{path} has changed during two runs in a row");
                return warn(step, message + "; that is taken for the step's own work", out);
            }
            if let Some(same) = self.waiting.iter_mut().find(|it| it.file == call.file) {
                same.is_echo &= call.is_echo;
                return;
            }
        }
        if !self.is_running && self.waiting.is_empty() && out.now >= self.ended_at + CALM {
            self.asking_runs = 0;
        }
        if self.asking_runs == SUSPICIOUS && self.waiting.is_empty() {
            warn(
                step,
                "its own commands may be what starts it again, so it is slowed down".into(),
                out,
            );
        }
        if self.waiting.len() == MAX_WAITING {
            self.waiting.remove(0);
            if !std::mem::replace(&mut self.has_overflowed, true) {
                warn(step, "over 32 events wait for it, so the oldest are dropped".into(), out);
            }
        }
        self.waiting.push(call);
    }

    /// For a step that is between runs. Returns true if the next is to begin.
    fn take_next(&mut self, out: &mut Outbox) -> bool {
        if std::mem::take(&mut self.is_running) {
            self.has_just_ended = true;
            let has_asked = std::mem::take(&mut self.has_asked);
            self.asking_runs = if has_asked { self.asking_runs.saturating_add(1) } else { 0 };
        }
        if self.has_just_ended {
            self.ended_at = out.now;
        }
        let Some(next) = self.waiting.first() else {
            self.has_overflowed = false;
            return false;
        };
        let pause = if next.is_echo {
            ECHO_PAUSE
        } else {
            PAUSE.doubled(self.asking_runs).min(LONGEST_PAUSE)
        };
        self.is_running = out.is_due(next.not_before.max(self.ended_at + pause));
        if self.is_running {
            self.last = self.waiting.remove(0);
        }
        self.is_running
    }
}
