//! Health checks: one probe at a time, each with a deadline, and patience with a busy process.

use super::Job;
use crate::base::time::{Span, Time};
use crate::plan::{Check, Probe};
use crate::policy::judge::Standing;
use crate::policy::{Action, Phase, Role, Task, Turn};

/// While a service starts, the pause between probes grows from the first to the second.
const EAGER_PAUSE: (Span, Span) = (Span(50), Span::seconds(2));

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
    /// One for each entry of `health`. Empty until checking begins.
    checks: Vec<Tally>,
    running: Option<Running>,
    /// Why the service is to be restarted.
    verdict: Option<String>,
    examination: Option<Examination>,
    /// Its pings may be going nowhere, so none is missed until a message comes.
    pub unheard: bool,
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

impl Health {
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn reset_checks(&mut self) {
        *self = Self { unheard: self.unheard, ..Self::default() };
    }

    pub fn condemn(&mut self, cause: String) {
        self.verdict = Some(cause);
    }

    /// The latest miss of a check that has not passed since.
    pub fn worry(&self) -> Option<&str> {
        self.checks.iter().map(|tally| tally.last_miss.as_str()).find(|miss| !miss.is_empty())
    }
}

impl Job {
    fn interval(&self, index: usize) -> Span {
        let check = self.check(index);
        self.record.period.filter(|_| check.probe == Probe::Watchdog).unwrap_or(check.interval)
    }

    fn check(&self, index: usize) -> &Check {
        self.spec.health.get(index).unwrap_or(&OWN_WATCHDOG)
    }

    fn check_count(&self) -> usize {
        self.spec.health.len()
            + usize::from(self.record.period.is_some() && self.spec.watchdog().is_none())
    }

    pub(super) fn has_passed_every_check(&self) -> bool {
        let tallies = self.health.checks.iter().take(self.spec.health.len());
        tallies.filter(|tally| tally.passed_at.is_some()).count() == self.spec.health.len()
    }

    pub(in crate::policy) fn is_unexamined(&self, after: Time) -> bool {
        self.record.phase == Phase::Ready
            && !self.spec.health.is_empty()
            && self.health.examination.is_none_or(|examination| examination.after < after)
    }

    pub(in crate::policy) fn examine(&mut self, after: Time, turn: &Turn<'_>) {
        self.health.examination = Some(Examination { after, began: turn.now });
    }

    /// For a service that is ready. Only passes since `after` count.
    pub(in crate::policy) fn standing_of_checks(&self, after: Time) -> Standing {
        if self.health.worry().is_some() || self.record.leaving {
            return Standing::FAILING;
        }
        let mut standing = Standing::sound(self.record.since.max(after));
        for index in 0..self.check_count() {
            let tally = self.health.checks.get(index).filter(|it| it.passed_at >= Some(after));
            standing = standing.join(match tally.and_then(|tally| tally.passing_since) {
                Some(since) => Standing::sound(since),
                None if self.check(index).probe != Probe::Watchdog => {
                    let began = self.health.examination.map(|examination| examination.began);
                    Standing::undecided(began.unwrap_or(Time::NEVER) + FIRST_ANSWERS)
                }
                None if self.health.unheard => continue,
                // It pings, or misses, within its period.
                None => Standing::undecided(Time::NEVER),
            });
        }
        standing.probing_since = self.health.running.map_or(Time::NEVER, |probe| probe.began);
        standing
    }

    /// Readiness by health: probes eagerly until each has passed once. Misses do not count.
    pub(super) fn passes_every_probe(&mut self, turn: &mut Turn<'_>) -> bool {
        self.health.checks.resize(self.spec.health.len(), Tally::default());
        let unproven = (self.spec.health.iter().zip(&self.health.checks))
            .position(|(check, tally)| check.probe != Probe::Watchdog && tally.passed_at.is_none());
        let Some(index) = unproven else { return true };
        if !self.is_probing(turn) && self.is_due(self.health.checks[index].due, turn) {
            self.probe(index, turn);
        }
        false
    }

    pub(super) fn check_health(&mut self, turn: &mut Turn<'_>) -> bool {
        if let Some(cause) = self.health.verdict.take() {
            // The run was only good for as long as every check passed.
            let passes = self.health.checks.iter().filter(|tally| tally.misses > 0);
            let sound_until = passes.map(|tally| tally.passed_at.unwrap_or_default()).min();
            self.fail(&format!("unhealthy: {cause}"), sound_until.unwrap_or(turn.now), turn);
            self.log(turn, "unhealthy", format!("{cause}; restarting it"));
            return self.begin_stop(Phase::StopCommand, turn);
        }
        for index in self.health.checks.len()..self.check_count() {
            self.health
                .checks
                .push(Tally { due: turn.now + self.interval(index), ..Tally::default() });
            self.measure(index, false, turn);
        }
        let probing = self.is_probing(turn);
        // The longest overdue goes first, so that a slow check cannot starve the others.
        let mut next: Option<(Time, usize)> = None;
        for index in 0..self.health.checks.len() {
            let due = self.health.checks[index].due;
            if self.check(index).probe != Probe::Watchdog {
                let due = due.min(self.early_due(index));
                next = Some(next.map_or((due, index), |other| other.min((due, index))));
            } else if !self.health.unheard && self.is_due(due, turn) {
                self.missed(index, format!("no WATCHDOG=1 for {}", self.interval(index)), turn);
            }
        }
        if let Some((due, index)) = next.filter(|_| !probing)
            && self.is_due(due, turn)
        {
            self.measure(index, false, turn);
            self.probe(index, turn);
        }
        false
    }

    fn early_due(&self, index: usize) -> Time {
        let tally = &self.health.checks[index];
        let is_wanted = |examination: Examination| tally.passed_at < Some(examination.after);
        let has_missed = tally.misses + tally.forgiven > 0;
        if self.health.examination.is_some_and(is_wanted) && !has_missed {
            tally.early_due
        } else {
            Time::NEVER
        }
    }

    /// Whether a probe is in the way. One that is past its deadline is killed, and is a miss.
    fn is_probing(&mut self, turn: &mut Turn<'_>) -> bool {
        if let Some(Running { index, began, .. }) = self.health.running
            && self.is_due(began + self.spec.health[index].timeout, turn)
        {
            self.probe_ended(
                Some(format!("no answer in {}", self.spec.health[index].timeout)),
                turn,
            );
        }
        if self.health.running.is_none() {
            self.kill(Role::Probe, turn);
        }
        self.process(Role::Probe).is_some()
    }

    fn probe(&mut self, index: usize, turn: &mut Turn<'_>) {
        let is_early = turn.now < self.health.checks[index].due;
        self.health.running = Some(Running { index, began: turn.now, is_early });
        self.spawn(Task::Probe(index), turn);
    }

    fn measure(&self, check: usize, missed: bool, turn: &mut Turn<'_>) {
        turn.actions.push_back(Action::Measure { job: self.id, check, missed });
    }

    pub(super) fn probe_skipped(&mut self, turn: &Turn<'_>) {
        if let Some(Running { index, .. }) = self.health.running.take() {
            let again = turn.now + self.interval(index).min(EAGER_PAUSE.1);
            let tally = &mut self.health.checks[index];
            tally.due = tally.due.max(again);
            tally.early_due = again;
        }
    }

    pub(super) fn probe_ended(&mut self, failure: Option<String>, turn: &mut Turn<'_>) {
        let Some(Running { index, is_early, .. }) = self.health.running.take() else { return };
        match failure {
            None => self.passed(index, turn),
            Some(cause) if is_early => {
                let tally = &mut self.health.checks[index];
                let pause = EAGER_PAUSE.0.doubled(tally.early_misses).min(EAGER_PAUSE.1);
                tally.early_due = turn.now + pause;
                tally.early_misses = tally.early_misses.saturating_add(1);
                tally.passing_since = None;
                tally.last_miss = cause;
            }
            Some(cause) if self.record.phase == Phase::Ready => self.missed(index, cause, turn),
            Some(cause) => {
                let longest = self.interval(index).min(EAGER_PAUSE.1);
                let tally = &mut self.health.checks[index];
                tally.due = turn.now + EAGER_PAUSE.0.doubled(tally.misses).min(longest);
                tally.misses = tally.misses.saturating_add(1);
                tally.last_miss = cause;
            }
        }
    }

    pub(super) fn pinged(&mut self, turn: &mut Turn<'_>) {
        let watchdog =
            (0..self.check_count()).find(|index| self.check(*index).probe == Probe::Watchdog);
        if let Some(index) = watchdog.filter(|index| *index < self.health.checks.len()) {
            self.passed(index, turn);
            self.measure(index, false, turn);
        }
    }

    fn passed(&mut self, index: usize, turn: &Turn<'_>) {
        let due = turn.now + self.interval(index);
        let tally = &mut self.health.checks[index];
        let passing_since = tally.passing_since.or(Some(turn.now));
        *tally = Tally { due, passed_at: Some(turn.now), passing_since, ..Tally::default() };
    }

    /// The miss is judged in `measured`, once it is known whether the process was busy.
    fn missed(&mut self, index: usize, cause: String, turn: &mut Turn<'_>) {
        self.health.checks[index].due = turn.now + self.interval(index);
        self.health.checks[index].last_miss = cause;
        self.health.checks[index].passing_since = None;
        self.record.steady = None;
        self.measure(index, true, turn);
    }

    pub(super) fn measured(&mut self, index: usize, missed: bool, io: u64, turn: &mut Turn<'_>) {
        let check = self.spec.health.get(index).unwrap_or(&OWN_WATCHDOG);
        let Some(tally) = self.health.checks.get_mut(index) else { return };
        let busy = std::mem::replace(&mut tally.io, io) < io;
        if !missed {
            return;
        }
        let message = if busy && tally.forgiven < check.patience {
            tally.forgiven += 1;
            format!(
                "{}; busy with I/O, so forgiven ({} of {})",
                tally.last_miss, tally.forgiven, check.patience
            )
        } else {
            tally.misses += 1;
            if tally.misses >= check.failures {
                self.health.verdict = Some(format!("health check: {}", tally.last_miss));
            }
            format!("{} (miss {} of {})", tally.last_miss, tally.misses, check.failures)
        };
        self.log(turn, "check", message);
    }
}
