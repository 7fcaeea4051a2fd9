//! When a step's period or calendar calls for a run.

use super::context::Context;
use super::saved;
use crate::base::fingerprint;
use crate::base::time::{Span, Time};
use crate::plan;
use crate::policy::{NextRun, PLAUSIBLE_DATE, ScheduleQuery};

pub struct Schedule {
    saved: saved::Schedule,
    /// The calendar's next time has been worked out.
    knows_next_date: bool,
    /// Differs from boot to boot.
    seed: u64,
}

impl Schedule {
    pub(super) fn restore(saved: saved::Schedule) -> Self {
        Self { saved, knows_next_date: false, seed: 0 }
    }

    pub(super) fn save(&self) -> saved::Schedule {
        self.saved
    }

    pub(super) fn next_run(&self) -> Option<Time> {
        let times = [self.saved.next_period, self.saved.next_date];
        times.into_iter().flatten().min().filter(|at| *at != Time::NEVER)
    }

    /// What to ask a helper about the calendar, if anything.
    pub(super) fn query(&self, spec: &plan::Job) -> Option<ScheduleQuery> {
        let times = spec.schedule().filter(|_| !self.knows_next_date)?;
        (!times.calendar.is_empty()).then(|| ScheduleQuery {
            job: spec.name.clone(),
            calendar: times.calendar.clone(),
            fired: self.saved.fired,
            catch_up: times.catch_up,
        })
    }

    /// After each reading of the configuration, since the time zone may have changed too.
    pub(super) fn configure(&mut self, seed: u64, has_changed: bool) {
        self.seed = seed;
        self.forget_date();
        if has_changed {
            self.saved.next_period = None;
            self.saved.awaited = 0;
        }
    }

    pub(super) fn forget_date(&mut self) {
        self.knows_next_date = false;
    }

    pub(super) fn suspend(&mut self) {
        self.saved = saved::Schedule { fired: self.saved.fired, ..saved::Schedule::default() };
        self.forget_date();
    }

    /// It differs from run to run.
    fn jitter(&self, starts: u32, spec: &plan::Job) -> Span {
        let most = spec.schedule().map_or(0, |times| times.jitter.0);
        Span((fingerprint::add(self.seed, &spec.name, &starts.into()) >> 8) % (most + 1))
    }

    /// Returns true if one of its times has come just now.
    pub(super) fn advance(
        &mut self,
        times: &plan::Schedule,
        starts: u32,
        cx: &mut Context<'_>,
    ) -> bool {
        let jitter = self.jitter(starts, cx.spec);
        let period = self.saved.next_period.unwrap_or(cx.now + times.first + jitter);
        let by_period = cx.is_due(period);
        self.saved.next_period =
            Some(if by_period { cx.now + times.every + jitter } else { period });
        let by_date = self.saved.next_date.take_if(|at| cx.is_due(*at)).is_some();
        if by_date {
            self.saved.fired = std::mem::take(&mut self.saved.awaited);
            self.forget_date();
        }
        by_period || by_date
    }

    pub(super) fn run_ended(&mut self, starts: u32, cx: &Context<'_>) {
        if let Some(times) = cx.spec.schedule().filter(|times| times.from_end) {
            self.saved.next_period = Some(cx.now + times.every + self.jitter(starts, cx.spec));
        }
    }

    /// However many of its times the clock has jumped over, they make one run.
    pub(super) fn learn(&mut self, answer: &NextRun, starts: u32, cx: &Context<'_>) {
        let date = answer.date_ms / 1000;
        let jitter = self.jitter(starts, cx.spec);
        let (awaited, wait) = match answer.next {
            _ if answer.missed || (PLAUSIBLE_DATE..=date).contains(&self.saved.awaited) => {
                // It may be waiting out its jitter already.
                (date, self.saved.next_date.map_or(jitter, |at| jitter.min(at - cx.now)))
            }
            Some(next) => (next, Span((next * 1000).saturating_sub(answer.date_ms) + jitter.0)),
            None => (0, Span::NEVER),
        };
        self.saved.awaited = awaited;
        self.saved.next_date = Some(cx.now + wait);
        self.knows_next_date = true;
    }
}
