//! Starts that wait for something to happen: a first connection, or a time.

use super::Job;
use crate::base::fingerprint;
use crate::base::time::{Span, Time};
use crate::policy::jobs::Around;
use crate::policy::{Action, Almanac, Phase, Reckoning, Rest, Turn};
use crate::protocol::{ReasonCode, Switch};

const BIND_RETRY: Span = Span::seconds(1);
/// The year 2001, in Unix seconds. A board whose date is earlier has not learnt the time yet.
pub const PLAUSIBLE_DATE: u64 = 978_307_200;

impl Job {
    fn may_be_triggered(&self) -> bool {
        let record = &self.record;
        !self.retired
            && self.is_enabled()
            && record.hold.is_none()
            && record.switch != Some(Switch::Masked)
    }

    fn waits_for_connection(&self) -> bool {
        let idle = self.record.phase == Phase::Idle && !self.record.requested;
        self.spec.on_connection && idle && self.record.rest.is_none() && self.may_be_triggered()
    }

    pub(in crate::policy) fn is_about_to_listen(&self) -> bool {
        self.waits_for_connection() && !self.listening
    }

    /// Its clients can connect, whether or not it runs.
    pub(in crate::policy) fn serves_on_connection(&self) -> bool {
        self.spec.on_connection && self.listening && self.may_be_triggered()
    }

    /// For a job that is idle and not wanted.
    pub(super) fn await_connection(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if self.waits_for_connection() && around.admitted && around.shutdown.is_none() {
            let is_armed = self.awaiting && self.listening;
            return !is_armed
                && self.is_due(self.poll_at, turn)
                && self.ask(Action::Await(self.id), turn);
        }
        self.awaiting = false;
        // Nobody would answer a client.
        let is_off = self.record.rest == Some(Rest::Skipped) || self.is_switched_off();
        if is_off && std::mem::take(&mut self.listening) {
            turn.actions.push_back(Action::Unlisten(Some(self.id)));
        }
        false
    }

    pub(super) fn began_to_await(&mut self, result: Result<(), String>, turn: &Turn<'_>) {
        (self.asked, self.awaiting, self.listening) = (false, result.is_ok(), result.is_ok());
        self.obstacle = result.err().map(|cause| (ReasonCode::OnConnection, cause));
        if !self.awaiting {
            self.poll_at = turn.now + BIND_RETRY;
        }
    }

    pub(super) fn knocked(&mut self) {
        self.record.requested |= std::mem::take(&mut self.awaiting) && self.waits_for_connection();
    }

    /// It differs from run to run, and from boot to boot.
    fn jitter(&self) -> Span {
        let most = self.spec.schedule().map_or(0, |schedule| schedule.jitter.0);
        Span(
            (fingerprint::add(self.seed, &self.record.name, &self.record.starts.into()) >> 8)
                % (most + 1),
        )
    }

    pub fn next_run(&self) -> Option<Time> {
        let times = [self.record.next_period, self.record.next_date];
        let next = times.into_iter().flatten().min().filter(|at| *at != Time::NEVER);
        next.filter(|_| self.spec.schedule().is_some() && self.may_be_triggered())
    }

    /// Calls for a run when one is due, and says whether it did. A time that comes during a run is
    /// passed over.
    pub(super) fn keep_schedule(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        let Some((first, every)) = self.spec.schedule().map(|times| (times.first, times.every))
        else {
            return false;
        };
        if around.shutdown.is_some() || !self.may_be_triggered() {
            (self.record.next_period, self.record.next_date) = (None, None);
            (self.record.awaited, self.reckoned) = (0, false);
            return false;
        }
        let period = self.record.next_period.unwrap_or(turn.now + first + self.jitter());
        let by_period = self.is_due(period, turn);
        self.record.next_period =
            Some(if by_period { turn.now + every + self.jitter() } else { period });
        let by_date = self.record.next_date.is_some_and(|at| self.is_due(at, turn));
        if by_date {
            let record = &mut self.record;
            (record.fired, record.next_date) = (std::mem::take(&mut record.awaited), None);
            self.reckoned = false;
        }
        if (by_period || by_date) && matches!(self.record.phase, Phase::Idle | Phase::Done) {
            self.forgive();
            (self.record.requested, self.record.rest) = (true, None);
            self.record.restart = self.record.phase == Phase::Done;
        }
        by_period || by_date
    }

    /// What to ask about its calendar, if anything.
    pub(in crate::policy) fn almanac(&self) -> Option<Almanac> {
        let schedule =
            self.spec.schedule().filter(|_| !self.reckoned && self.may_be_triggered())?;
        (!schedule.calendar.is_empty()).then(|| Almanac {
            job: self.record.name.clone(),
            calendar: schedule.calendar.clone(),
            fired: self.record.fired,
            catch_up: schedule.catch_up,
        })
    }

    /// However many of its times the clock has jumped over, they make one run.
    pub(in crate::policy) fn reckon(&mut self, reckoning: &Reckoning, turn: &Turn<'_>) {
        let (date, jitter) = (reckoning.date_ms / 1000, self.jitter());
        let record = &mut self.record;
        self.reckoned = true;
        let (awaited, wait) = match reckoning.next {
            _ if reckoning.missed || (PLAUSIBLE_DATE..=date).contains(&record.awaited) => {
                // It may be waiting out its jitter already.
                let soon = record.next_date.map_or(jitter, |at| jitter.min(at - turn.now));
                (date, soon)
            }
            Some(next) => (next, Span((next * 1000).saturating_sub(reckoning.date_ms) + jitter.0)),
            None => (0, Span::NEVER),
        };
        (record.awaited, record.next_date) = (awaited, Some(turn.now + wait));
    }
}
