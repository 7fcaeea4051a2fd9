//! The table of jobs.
//!
//! Events only record facts. After each one, the jobs that it touches *advance*: each compares
//! what is with what is wanted and takes the next step. So a table rebuilt from run records
//! carries on from wherever the last one was, and one event costs the same among thousands of jobs.

mod neighbours;
mod setup;
mod shutdown;
mod status;

pub(super) use neighbours::{Around, Links, Outlook};
pub use setup::{Change, Gate, Setup, Wanted};
pub use shutdown::Shutdown;

use super::{Action, Count, Job, JobEvent, Order, Query};
use crate::base::time::{Span, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A job's place in the table. It stays the same for as long as the job exists.
pub type JobId = usize;

#[derive(Default)]
pub struct Jobs {
    jobs: Vec<Option<Job>>,
    ids: BTreeMap<String, JobId>,
    /// The configured jobs, each after those that it depends on.
    order: Vec<JobId>,
    /// The few that the system has to look at after each event: see [`Jobs::notable`].
    notable: Vec<JobId>,
    gate: Gate,
    state_known: bool,
    /// Irreversible steps may run.
    image_confirmed: bool,
    shutdown_timeout: Span,
    shutdown: Option<Shutdown>,
    timers: BTreeSet<(Time, JobId)>,
    /// Jobs that must advance before the turn ends.
    agenda: VecDeque<JobId>,
    /// Jobs whose record may differ from the stored one.
    touched: Vec<JobId>,
}

/// What a job has at hand while it decides.
pub struct Turn<'a> {
    pub now: Time,
    pub actions: &'a mut VecDeque<Action>,
}

impl Jobs {
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(id)?.as_ref()
    }

    fn job_mut(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(id)?.as_mut()
    }

    pub fn find(&self, name: &str) -> Option<&Job> {
        self.job(*self.ids.get(name)?)
    }

    /// Every job: the configured ones in dependency order, then those on their way out.
    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        let configured = self.order.iter().filter_map(|id| self.job(*id));
        configured.chain(self.jobs.iter().flatten().filter(|job| job.retired))
    }

    /// Those with `reboot_after`, `irreversible` or a calendar.
    pub(super) fn notable(&self) -> impl Iterator<Item = &Job> {
        self.notable.iter().filter_map(|id| self.job(*id))
    }

    /// A job whose record should be stored, once all actions have been carried out.
    pub(super) fn next_touched(&mut self) -> Option<JobId> {
        let id = self.touched.pop()?;
        if let Some(job) = self.job_mut(id) {
            job.touched = false;
        }
        Some(id)
    }

    /// When [`Jobs::tick`] is next due.
    pub(super) fn next_wake(&self) -> Time {
        let jobs = self.timers.first().map_or(Time::NEVER, |(at, _)| *at);
        self.shutdown.map_or(jobs, |shutdown| jobs.min(shutdown.wake))
    }

    pub(super) fn tick(&mut self, turn: &mut Turn<'_>) {
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= turn.now) {
            self.timers.pop_first();
            self.schedule(id);
        }
        self.settle(turn);
    }

    pub(super) fn handle(&mut self, id: JobId, event: JobEvent, turn: &mut Turn<'_>) {
        let mut event = Some(event);
        self.tell(id, turn, &mut |job, turn| {
            event.take().into_iter().for_each(|event| job.handle(event, turn))
        });
    }

    pub(super) fn counted(&mut self, query: Query, count: &Count, turn: &mut Turn<'_>) {
        match query {
            Query::Sweep(id, _) => {
                self.tell(id, turn, &mut |job, turn| job.swept(count.left, turn))
            }
            Query::Gauge(id) => self.tell(id, turn, &mut |job, turn| job.gauged(count.io, turn)),
            Query::Seek(id, _) => self.tell(id, turn, &mut |job, turn| job.sought(count, turn)),
            Query::SweepAll(_) => self.swept_all(count.left, turn),
        }
    }

    /// Has a job take note of something, and lets all advance that this bears on.
    pub(super) fn tell(
        &mut self,
        id: JobId,
        turn: &mut Turn<'_>,
        note: &mut dyn FnMut(&mut Job, &mut Turn<'_>),
    ) {
        if let Some(job) = self.job_mut(id) {
            note(job, turn);
            self.schedule(id);
        }
        self.settle(turn);
    }

    pub(super) fn set_image_confirmed(&mut self, confirmed: bool, turn: &mut Turn<'_>) {
        if std::mem::replace(&mut self.image_confirmed, confirmed) != confirmed {
            self.notable.clone().into_iter().for_each(|id| self.schedule(id));
            self.settle(turn);
        }
    }

    fn schedule(&mut self, id: JobId) {
        if let Some(job) = self.job_mut(id)
            && !std::mem::replace(&mut job.scheduled, true)
        {
            self.agenda.push_back(id);
        }
    }

    fn schedule_all(&mut self) {
        for id in self.iter().map(|job| job.id).collect::<Vec<_>>() {
            self.schedule(id);
        }
    }

    fn settle(&mut self, turn: &mut Turn<'_>) {
        loop {
            while let Some(id) = self.agenda.pop_front() {
                self.advance(id, turn);
            }
            if !self.advance_shutdown(turn) {
                return;
            }
        }
    }

    fn advance(&mut self, id: JobId, turn: &mut Turn<'_>) {
        let Some(Some(job)) = self.jobs.get_mut(id) else { return };
        job.scheduled = false;
        self.timers.remove(&(job.wake, id));
        if !std::mem::replace(&mut job.touched, true) {
            self.touched.push(id);
        }
        while let Some(around) = self.job(id).map(|job| self.around(job, turn.now))
            && let Some(Some(job)) = self.jobs.get_mut(id)
        {
            if !job.advance(&around, turn) {
                if job.wake != Time::NEVER {
                    self.timers.insert((job.wake, id));
                }
                break;
            }
            if job.restart_other.is_some() {
                break;
            }
        }
        if let Some(victim) = self.job_mut(id).and_then(|job| job.restart_other.take()) {
            if let Some(other) = self.ids.get(&victim).copied()
                && let Some(job) = self.job_mut(other).filter(|job| job.is_wanted())
            {
                job.handle(JobEvent::Ordered(Order::Restart), turn);
                self.schedule(other);
            }
            // It goes on only after the other has begun to stop, since it may need that one.
            self.schedule(id);
        }
        self.tell_neighbours(id, turn.now);
        self.forget_if_gone(id, turn);
    }
}
