//! The table of jobs.
//!
//! Events only record facts. After each one, the jobs that it touches *advance*: each compares
//! what is with what is wanted and takes the next step. So a table rebuilt from run records
//! carries on from wherever the last one was, and one event costs the same among thousands of jobs.

mod neighbours;
mod setup;
mod shutdown;
mod status;

pub use setup::{Gate, Setup, Wanted};
pub use shutdown::Shutdown;

use super::job::{Demand, Flow, Prompt};
use super::outbox::Outbox;
use super::{Count, Job, JobEvent, JobId, Order, Query};
use crate::base::time::{Span, Time};
use neighbours::{Links, Outlook};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Jobs {
    entries: Vec<Option<Entry>>,
    /// In the order of their names.
    by_name: Vec<JobId>,
    /// The configured jobs, each after those that it depends on.
    order: Vec<JobId>,
    /// The few that the system has to look at after each event: see [`Jobs::notable`].
    notable: Vec<JobId>,
    gate: Gate,
    state_known: bool,
    /// Irreversible steps may run.
    is_image_confirmed: bool,
    shutdown_timeout: Span,
    shutdown: Option<Shutdown>,
    /// The latest first.
    timers: Vec<(Time, JobId)>,
    /// Jobs that must advance before the turn ends.
    agenda: VecDeque<JobId>,
    /// Jobs whose record may differ from the stored one.
    touched: Vec<JobId>,
}

/// A job, and its place among the others.
struct Entry {
    job: Job,
    links: Links,
    outlook: Outlook,
    /// Its key in `timers`.
    wake: Time,
    is_on_agenda: bool,
    is_touched: bool,
}

impl Jobs {
    fn entry(&self, id: JobId) -> Option<&Entry> {
        self.entries.get(id)?.as_ref()
    }

    fn entry_mut(&mut self, id: JobId) -> Option<&mut Entry> {
        self.entries.get_mut(id)?.as_mut()
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.entry(id).map(|entry| &entry.job)
    }

    pub fn find(&self, name: &str) -> Option<&Job> {
        self.job(self.by_name[self.place_of(name).ok()?])
    }

    /// Where the name is in `by_name`, or else where it would go.
    fn place_of(&self, name: &str) -> Result<usize, usize> {
        self.by_name.binary_search_by_key(&name, |id| self.job(*id).map_or("", Job::name))
    }

    /// Replaces the job's timer, if it has one.
    fn set_timer(&mut self, id: JobId, at: Time) {
        let Some(entry) = self.entry_mut(id) else { return };
        let old = std::mem::replace(&mut entry.wake, at);
        if let Ok(place) = self.timers.binary_search_by(|timer| (old, id).cmp(timer)) {
            self.timers.remove(place);
        }
        if at != Time::NEVER {
            self.timers.insert(self.timers.partition_point(|timer| *timer > (at, id)), (at, id));
        }
    }

    /// Every job: the configured ones in dependency order, then those on their way out.
    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        let all = self.entries.iter().flatten().map(|entry| &entry.job);
        let configured = self.order.iter().filter_map(|id| self.job(*id));
        configured.chain(all.filter(|job| !job.intent.is_configured()))
    }

    /// Those with `reboot_after`, `irreversible`, `on` or a calendar.
    pub(super) fn notable(&self) -> impl Iterator<Item = &Job> {
        self.notable.iter().filter_map(|id| self.job(*id))
    }

    /// A job whose record should be stored, once all actions have been carried out.
    pub(super) fn next_touched(&mut self) -> Option<JobId> {
        let id = self.touched.pop()?;
        if let Some(entry) = self.entry_mut(id) {
            entry.is_touched = false;
        }
        Some(id)
    }

    /// When [`Jobs::tick`] is next due.
    pub(super) fn next_wake(&self) -> Time {
        let jobs = self.timers.last().map_or(Time::NEVER, |(at, _)| *at);
        self.shutdown.map_or(jobs, |shutdown| jobs.min(shutdown.wake))
    }

    pub(super) fn tick(&mut self, out: &mut Outbox) {
        while let Some((_, id)) = self.timers.pop_if(|(at, _)| *at <= out.now) {
            self.schedule(id);
        }
        self.settle(out);
    }

    pub(super) fn handle(&mut self, id: JobId, event: JobEvent, out: &mut Outbox) {
        if let Some(entry) = self.entry_mut(id) {
            entry.job.handle(event, out);
        }
        self.schedule(id);
        self.settle(out);
    }

    pub(super) fn counted(&mut self, query: Query, count: Count, out: &mut Outbox) {
        match query.job() {
            Some(id) => self.handle(id, JobEvent::Counted(query, count), out),
            None => self.swept_all(count.left, out),
        }
    }

    pub(super) fn prompt(&mut self, id: JobId, prompt: Prompt<'_>, out: &mut Outbox) {
        self.prompt_later(id, prompt, out);
        self.settle(out);
    }

    /// The job takes note now, and advances when the table next settles.
    fn prompt_later(&mut self, id: JobId, prompt: Prompt<'_>, out: &mut Outbox) {
        if let Some(entry) = self.entry_mut(id) {
            entry.job.prompt(prompt, out);
        }
        self.schedule(id);
    }

    /// Has the job's checks run now unless they have passed since `after`, so that a trial need not
    /// wait for their `interval`.
    pub(super) fn examine(&mut self, id: JobId, after: Time, out: &mut Outbox) {
        if self.job(id).is_some_and(|job| job.is_unexamined(after)) {
            self.prompt(id, Prompt::Examine(after), out);
        }
    }

    pub(super) fn set_image_confirmed(&mut self, is_confirmed: bool, out: &mut Outbox) {
        if std::mem::replace(&mut self.is_image_confirmed, is_confirmed) != is_confirmed {
            self.notable.clone().into_iter().for_each(|id| self.schedule(id));
            self.settle(out);
        }
    }

    fn schedule(&mut self, id: JobId) {
        if let Some(entry) = self.entry_mut(id)
            && !std::mem::replace(&mut entry.is_on_agenda, true)
        {
            self.agenda.push_back(id);
        }
    }

    fn ids(&self) -> Vec<JobId> {
        self.iter().map(|job| job.id).collect()
    }

    fn schedule_all(&mut self) {
        self.ids().into_iter().for_each(|id| self.schedule(id));
    }

    fn settle(&mut self, out: &mut Outbox) {
        loop {
            while let Some(id) = self.agenda.pop_front() {
                self.advance(id, out);
            }
            if self.advance_shutdown(out) == Flow::Wait {
                return;
            }
        }
    }

    fn advance(&mut self, id: JobId, out: &mut Outbox) {
        let Some(Some(entry)) = self.entries.get_mut(id) else { return };
        entry.is_on_agenda = false;
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(id);
        }
        self.set_timer(id, Time::NEVER);
        while let Some(around) = self.entry(id).map(|entry| self.around(entry, out.now))
            && let Some(Some(entry)) = self.entries.get_mut(id)
        {
            let advanced = entry.job.advance(&around, out);
            if let Some(other) = advanced.restart {
                self.restart_for_repair(&other, out);
                // It goes on only after the other has begun to stop, since it may need that one.
                self.schedule(id);
                break;
            }
            if advanced.flow == Flow::Wait {
                self.set_timer(id, advanced.wake);
                break;
            }
        }
        self.tell_neighbours(id, out.now);
        self.forget_if_gone(id, out);
    }

    fn restart_for_repair(&mut self, name: &str, out: &mut Outbox) {
        if let Some(job) = self.find(name).filter(|job| job.demand() == Demand::Run) {
            self.prompt_later(job.id, Prompt::Order(Order::Restart), out);
        }
    }
}
