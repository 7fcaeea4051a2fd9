//! The decisions: (state, event, now) -> actions. No I/O, no clock, no unsafe.
//!
//! Events only record facts. After each one, the jobs that it touches *advance*: each compares
//! what is with what is wanted and takes the next step. So a policy rebuilt from run records
//! carries on from wherever the last one was, and one event costs the same among thousands of jobs.
//!
//! The caller must answer every question ([`Action::Spawn`], [`Action::Inspect`],
//! [`Action::Sweep`], [`Action::Measure`]) before it reports anything new.
#![forbid(unsafe_code)]

mod job;
mod message;
mod neighbours;
mod record;
mod setup;
mod shutdown;
mod status;
mod trial;

pub use job::Job;
pub use message::*;
pub use record::*;
pub use setup::{Change, Gate, Setup, Wanted};
pub use shutdown::Shutdown;
pub use trial::{Trial, Verdict};

use crate::base::time::{Span, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A job's place in the table. It stays the same for as long as the job exists.
pub type JobId = usize;

#[derive(Default)]
pub struct Policy {
    jobs: Vec<Option<Job>>,
    ids: BTreeMap<String, JobId>,
    /// The configured jobs, each after those that it depends on.
    order: Vec<JobId>,
    gate: Gate,
    state_known: bool,
    shutdown_timeout: Span,
    shutdown: Option<Shutdown>,
    timers: BTreeSet<(Time, JobId)>,
    /// Jobs that must advance before the turn ends.
    agenda: VecDeque<JobId>,
    /// Jobs whose record may differ from the stored one.
    touched: Vec<JobId>,
    actions: VecDeque<Action>,
}

/// What a job has at hand while it decides.
struct Turn<'a> {
    now: Time,
    actions: &'a mut VecDeque<Action>,
}

impl Policy {
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(id)?.as_ref()
    }

    pub fn find(&self, name: &str) -> Option<&Job> {
        self.job(*self.ids.get(name)?)
    }

    /// Every job: the configured ones in dependency order, then those on their way out.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let configured = self.order.iter().filter_map(|id| self.job(*id));
        configured.chain(self.jobs.iter().flatten().filter(|job| job.retired))
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// A job whose record should be stored, once all actions have been carried out.
    pub fn next_touched(&mut self) -> Option<JobId> {
        let id = self.touched.pop()?;
        if let Some(Some(job)) = self.jobs.get_mut(id) {
            job.touched = false;
        }
        Some(id)
    }

    /// When [`Event::Tick`] is next due.
    pub fn next_wake(&self) -> Time {
        let jobs = self.timers.first().map_or(Time::NEVER, |(at, _)| *at);
        self.shutdown.map_or(jobs, |shutdown| jobs.min(shutdown.wake))
    }

    pub fn handle(&mut self, event: Event, now: Time) {
        match event {
            Event::Tick => {
                while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
                    self.timers.pop_first();
                    self.schedule(id);
                }
            }
            Event::Job(id, event) => {
                if let Some(Some(job)) = self.jobs.get_mut(id) {
                    job.handle(event, &mut Turn { now, actions: &mut self.actions });
                    self.schedule(id);
                }
            }
            Event::Shutdown => self.begin_shutdown(now),
            Event::SweptAll { left } => self.swept_all(left, now),
        }
        self.settle(now);
    }

    fn schedule(&mut self, id: JobId) {
        if let Some(Some(job)) = self.jobs.get_mut(id)
            && !std::mem::replace(&mut job.scheduled, true)
        {
            self.agenda.push_back(id);
        }
    }

    fn schedule_all(&mut self) {
        for id in self.jobs().map(|job| job.id).collect::<Vec<_>>() {
            self.schedule(id);
        }
    }

    fn settle(&mut self, now: Time) {
        while let Some(id) = self.agenda.pop_front() {
            self.advance(id, now);
        }
        self.advance_shutdown(now);
    }

    fn advance(&mut self, id: JobId, now: Time) {
        let Some(Some(job)) = self.jobs.get_mut(id) else { return };
        job.scheduled = false;
        self.timers.remove(&(job.wake, id));
        if !std::mem::replace(&mut job.touched, true) {
            self.touched.push(id);
        }
        while let Some(around) = self.job(id).map(|job| self.around(job, now))
            && let Some(Some(job)) = self.jobs.get_mut(id)
        {
            if !job.advance(&around, &mut Turn { now, actions: &mut self.actions }) {
                if job.wake != Time::NEVER {
                    self.timers.insert((job.wake, id));
                }
                break;
            }
        }
        self.tell_neighbours(id, now);
        self.forget_if_gone(id);
    }
}
