//! Health checks: one probe at a time, each with a deadline, and patience with a busy process.

use super::context::Context;
use super::processes::Processes;
use crate::base::time::{Span, Time};
use crate::plan::{self, Check, Probe};
use crate::policy::judge::Standing;
use crate::policy::{Action, Role, Task};

/// While a service starts, the pause between probes doubles from the first to the second.
const FIRST_PAUSE: Span = Span(50);
const LAST_PAUSE: Span = Span::seconds(2);

/// How long a trial that is out of time still waits for the first answers of a service's probes.
const FIRST_ANSWERS: Span = Span::seconds(30);

/// For a service that asks for a watchdog by `WATCHDOG_USEC=`, and has none in its configuration.
static OWN_WATCHDOG: Check = Check {
    probe: Probe::Watchdog,
    interval: Span::NEVER,
    timeout: Span::NEVER,
    failures: 1,
    patience: 2,
};

#[derive(Default)]
pub struct Health {
    /// What the service has asked for with `WATCHDOG_USEC=`.
    watchdog_period: Option<Span>,
    /// One for each check. It is empty until checking begins.
    tallies: Vec<Tally>,
    running: Option<Running>,
    /// Why the service is to be restarted.
    verdict: Option<String>,
    examination: Option<Examination>,
    /// Its pings may be going nowhere, so none is missed until a message comes.
    is_unheard: bool,
    has_new_miss: bool,
}

#[derive(Clone, Copy)]
struct Running {
    index: usize,
    began: Time,
    /// It is ahead of its `interval`, for a trial's sake, so a miss brings no restart nearer.
    is_early: bool,
}

/// A trial wants each check to have passed since `after`.
#[derive(Clone, Copy)]
struct Examination {
    after: Time,
    began: Time,
}

#[derive(Clone, Default)]
struct Tally {
    due: Time,
    passed_at: Option<Time>,
    /// The first pass since the last miss.
    passing_since: Option<Time>,
    /// When to probe early again, and how many such probes have missed.
    early_due: Time,
    early_misses: u32,
    misses: u32,
    forgiven: u32,
    io: u64,
    last_miss: String,
}

pub(super) struct Unhealthy {
    pub cause: String,
    /// Until then every check passed.
    pub sound_until: Time,
}

fn check(spec: &plan::Job, index: usize) -> &Check {
    spec.health.get(index).unwrap_or(&OWN_WATCHDOG)
}

fn is_watchdog(spec: &plan::Job, index: usize) -> bool {
    check(spec, index).probe == Probe::Watchdog
}

/// Asks whether the main process is doing I/O.
fn measure(check: usize, missed: bool, cx: &mut Context<'_>) {
    cx.act(Action::Measure { job: cx.id, check, missed });
}

impl Health {
    pub(super) fn restore(watchdog_period: Option<Span>) -> Self {
        Self { watchdog_period, ..Self::default() }
    }

    pub fn watchdog_period(&self) -> Option<Span> {
        self.watchdog_period
    }

    /// The latest miss of a check that has not passed since.
    pub fn worry(&self) -> Option<&str> {
        self.tallies.iter().map(|tally| tally.last_miss.as_str()).find(|miss| !miss.is_empty())
    }

    fn interval(&self, index: usize, spec: &plan::Job) -> Span {
        let asked = self.watchdog_period.filter(|_| is_watchdog(spec, index));
        asked.unwrap_or(check(spec, index).interval)
    }

    fn check_count(&self, spec: &plan::Job) -> usize {
        spec.health.len() + usize::from(self.watchdog_period.is_some() && spec.watchdog().is_none())
    }

    pub(super) fn has_passed_every_check(&self, spec: &plan::Job) -> bool {
        let tallies = self.tallies.iter().take(spec.health.len());
        tallies.filter(|tally| tally.passed_at.is_some()).count() == spec.health.len()
    }

    pub(super) fn is_examined(&self, after: Time) -> bool {
        self.examination.is_some_and(|examination| examination.after >= after)
    }

    /// Of a service that has been ready since `since`. Only passes since `after` count.
    pub(super) fn standing(&self, since: Time, after: Time, spec: &plan::Job) -> Standing {
        if self.worry().is_some() {
            return Standing::FAILING;
        }
        let mut standing = Standing::sound(since.max(after));
        for index in 0..self.check_count(spec) {
            let tally = self.tallies.get(index).filter(|tally| tally.passed_at >= Some(after));
            standing = standing.join(match tally.and_then(|tally| tally.passing_since) {
                Some(since) => Standing::sound(since),
                None if !is_watchdog(spec, index) => {
                    let began = self.examination.map(|examination| examination.began);
                    Standing::undecided(began.unwrap_or(Time::NEVER) + FIRST_ANSWERS)
                }
                None if self.is_unheard => continue,
                // It pings, or misses, within its period.
                None => Standing::undecided(Time::NEVER),
            });
        }
        standing.probing_since = self.running.map_or(Time::NEVER, |probe| probe.began);
        standing
    }

    pub(super) fn reset_checks(&mut self) {
        *self = Self { is_unheard: self.is_unheard, ..Self::restore(self.watchdog_period) };
    }

    pub(super) fn examine(&mut self, after: Time, now: Time) {
        self.examination = Some(Examination { after, began: now });
    }

    pub(super) fn condemn(&mut self, cause: String) {
        self.verdict = Some(cause);
    }

    pub(super) fn take_verdict(&mut self, now: Time) -> Option<Unhealthy> {
        let cause = self.verdict.take()?;
        let missed = self.tallies.iter().filter(|tally| tally.misses > 0);
        let sound_until = missed.map(|tally| tally.passed_at.unwrap_or_default()).min();
        Some(Unhealthy { cause, sound_until: sound_until.unwrap_or(now) })
    }

    /// Returns true if a check of the ready service has missed since the last call.
    pub(super) fn take_miss(&mut self) -> bool {
        std::mem::take(&mut self.has_new_miss)
    }

    /// Probes a starting service eagerly. Returns true once each probe has passed. No miss counts.
    pub(super) fn probe_start(&mut self, processes: &mut Processes, cx: &mut Context<'_>) -> bool {
        self.tallies.resize(cx.spec.health.len(), Tally::default());
        let is_unproven = |index: &usize| {
            !is_watchdog(cx.spec, *index) && self.tallies[*index].passed_at.is_none()
        };
        let Some(index) = (0..self.tallies.len()).find(is_unproven) else { return true };
        self.expire_probe(false, processes, cx);
        if !processes.has(Role::Probe) && cx.is_due(self.tallies[index].due) {
            self.probe(index, processes, cx);
        }
        false
    }

    /// Runs the checks of a ready service, each at its time.
    pub(super) fn watch(&mut self, processes: &mut Processes, cx: &mut Context<'_>) {
        let spec = cx.spec;
        for index in self.tallies.len()..self.check_count(spec) {
            self.tallies
                .push(Tally { due: cx.now + self.interval(index, spec), ..Tally::default() });
            measure(index, false, cx);
        }
        self.expire_probe(true, processes, cx);
        // The longest overdue goes first, so that a slow check cannot starve the others.
        let mut next: Option<(Time, usize)> = None;
        for index in 0..self.tallies.len() {
            let due = self.tallies[index].due;
            if !is_watchdog(spec, index) {
                let due = due.min(self.early_due(index));
                next = Some(next.map_or((due, index), |other| other.min((due, index))));
            } else if !self.is_unheard && cx.is_due(due) {
                self.missed(index, format!("no WATCHDOG=1 for {}", self.interval(index, spec)), cx);
            }
        }
        if let Some((due, index)) = next.filter(|_| !processes.has(Role::Probe))
            && cx.is_due(due)
        {
            measure(index, false, cx);
            self.probe(index, processes, cx);
        }
    }

    fn early_due(&self, index: usize) -> Time {
        let tally = &self.tallies[index];
        let is_wanted = |examination: Examination| tally.passed_at < Some(examination.after);
        let has_missed = tally.misses + tally.forgiven > 0;
        if self.examination.is_some_and(is_wanted) && !has_missed {
            tally.early_due
        } else {
            Time::NEVER
        }
    }

    /// A probe that is past its deadline is a miss. One that nobody waits for is killed.
    fn expire_probe(&mut self, is_ready: bool, processes: &mut Processes, cx: &mut Context<'_>) {
        if let Some(Running { index, began, .. }) = self.running {
            let timeout = check(cx.spec, index).timeout;
            if cx.is_due(began + timeout) {
                self.probe_ended(Some(format!("no answer in {timeout}")), is_ready, cx);
            }
        }
        if self.running.is_none() {
            processes.kill(Role::Probe, cx);
        }
    }

    fn probe(&mut self, index: usize, processes: &mut Processes, cx: &mut Context<'_>) {
        let is_early = cx.now < self.tallies[index].due;
        self.running = Some(Running { index, began: cx.now, is_early });
        processes.spawn(Task::Probe(index), cx);
    }

    /// The probe could not be started, which says nothing about the service.
    pub(super) fn probe_skipped(&mut self, cx: &Context<'_>) {
        if let Some(Running { index, .. }) = self.running.take() {
            let again = cx.now + self.interval(index, cx.spec).min(LAST_PAUSE);
            let tally = &mut self.tallies[index];
            tally.due = tally.due.max(again);
            tally.early_due = again;
        }
    }

    pub(super) fn probe_ended(
        &mut self,
        failure: Option<String>,
        is_ready: bool,
        cx: &mut Context<'_>,
    ) {
        let Some(Running { index, is_early, .. }) = self.running.take() else { return };
        let interval = self.interval(index, cx.spec);
        let tally = &mut self.tallies[index];
        match failure {
            None => self.passed(index, cx),
            Some(cause) if is_early => {
                tally.early_due = cx.now + FIRST_PAUSE.doubled(tally.early_misses).min(LAST_PAUSE);
                tally.early_misses = tally.early_misses.saturating_add(1);
                tally.passing_since = None;
                tally.last_miss = cause;
            }
            Some(cause) if is_ready => self.missed(index, cause, cx),
            Some(cause) => {
                tally.due =
                    cx.now + FIRST_PAUSE.doubled(tally.misses).min(LAST_PAUSE).min(interval);
                tally.misses = tally.misses.saturating_add(1);
                tally.last_miss = cause;
            }
        }
    }

    /// An adopted service may have no way left to send notify messages.
    pub(super) fn lose_contact(&mut self) {
        self.is_unheard = true;
    }

    /// Any notify message shows that its pings get through.
    pub(super) fn heard(&mut self, cx: &mut Context<'_>) {
        if std::mem::take(&mut self.is_unheard) {
            self.pinged(cx);
        }
    }

    pub(super) fn set_watchdog_period(&mut self, period: Span, cx: &mut Context<'_>) {
        self.watchdog_period = Some(period);
        self.pinged(cx);
    }

    pub(super) fn pinged(&mut self, cx: &mut Context<'_>) {
        if let Some(index) = (0..self.tallies.len()).find(|index| is_watchdog(cx.spec, *index)) {
            self.passed(index, cx);
            measure(index, false, cx);
        }
    }

    fn passed(&mut self, index: usize, cx: &Context<'_>) {
        let due = cx.now + self.interval(index, cx.spec);
        let tally = &mut self.tallies[index];
        let passing_since = tally.passing_since.or(Some(cx.now));
        *tally = Tally { due, passed_at: Some(cx.now), passing_since, ..Tally::default() };
    }

    /// The miss is judged in `measured`, once it is known whether the process was busy.
    fn missed(&mut self, index: usize, cause: String, cx: &mut Context<'_>) {
        self.tallies[index].due = cx.now + self.interval(index, cx.spec);
        self.tallies[index].last_miss = cause;
        self.tallies[index].passing_since = None;
        self.has_new_miss = true;
        measure(index, true, cx);
    }

    pub(super) fn measured(&mut self, index: usize, missed: bool, io: u64, cx: &mut Context<'_>) {
        let check = check(cx.spec, index);
        let Some(tally) = self.tallies.get_mut(index) else { return };
        let is_busy = std::mem::replace(&mut tally.io, io) < io;
        if !missed {
            return;
        }
        let message = if is_busy && tally.forgiven < check.patience {
            tally.forgiven += 1;
            format!(
                "{}; busy with I/O, so forgiven ({} of {})",
                tally.last_miss, tally.forgiven, check.patience
            )
        } else {
            tally.misses += 1;
            if tally.misses >= check.failures {
                self.verdict = Some(format!("health check: {}", tally.last_miss));
            }
            format!("{} (miss {} of {})", tally.last_miss, tally.misses, check.failures)
        };
        cx.log("check", &message);
    }
}
