//! What a user's command means for one job.

use super::Job;
use crate::base::signal;
use crate::plan::Run;
use crate::policy::{Hold, Order, Phase, Role, Turn};
use crate::protocol::Switch;

impl Job {
    pub(super) fn ordered(&mut self, order: Order, turn: &mut Turn<'_>) {
        let done = self.record.phase == Phase::Done;
        match order {
            Order::Start => self.start(done && self.spec.runs(Run::OnDemand), turn),
            Order::Restart => self.start(!(done && self.spec.runs(Run::Once)), turn),
            Order::Again => {
                self.record.again = self.spec.runs(Run::Once);
                self.start(true, turn);
            }
            Order::Stop(hold) => self.hold(hold, turn),
            Order::Reload => self.record.reload = true,
            Order::Kill(signal) => {
                self.log(
                    turn,
                    "killed",
                    format!("sent {} on request", signal::name(signal as i32)),
                );
                self.signalled = Some((signal, turn.now));
                self.signal(Role::Main, signal, turn);
            }
            Order::Switch { to, now } => self.switch(to, now, turn),
        }
    }

    fn start(&mut self, anew: bool, turn: &mut Turn<'_>) {
        if self.record.hold.take().is_some() {
            self.log(turn, "released", "asked to start".into());
        }
        self.forgive();
        let record = &mut self.record;
        (record.hold_loaded, record.rest) = (true, None);
        record.restart |= anew;
        record.requested = record.phase != Phase::Done || record.restart;
        self.skip_backoff(turn);
    }

    fn switch(&mut self, to: Switch, now: bool, turn: &mut Turn<'_>) {
        self.record.pinned = (!now).then(|| self.is_enabled());
        self.record.switch = Some(to);
        let when = if now { "" } else { ", from the next boot on" };
        let what = if to == Switch::AsConfigured { "as configured" } else { to.word() };
        self.log(turn, "switched", format!("{what}{when}"));
        if self.is_enabled_at_boot() {
            // Or the next boot would not start it after all.
            self.record.hold.iter_mut().for_each(|hold| hold.forever = false);
            self.record.hold_loaded = true;
            if now && !self.spec.on_connection && self.spec.schedule().is_none() {
                self.start(false, turn);
            } else if now {
                self.record.hold = None;
            }
        } else if now {
            self.record.requested = false;
        }
    }

    /// It has been disabled or masked, and nobody has asked for it since.
    pub(super) fn is_switched_off(&self) -> bool {
        let record = &self.record;
        matches!(record.switch, Some(Switch::Disabled | Switch::Masked))
            && record.pinned != Some(true)
            && !record.requested
    }

    pub(in crate::policy) fn skip_backoff(&mut self, turn: &Turn<'_>) {
        if self.record.phase == Phase::Backoff {
            self.forgive();
            self.record.deadline = turn.now;
        }
    }

    pub(in crate::policy) fn hold(&mut self, hold: Hold, turn: &mut Turn<'_>) {
        self.record.hold = Some(hold);
        self.record.hold_loaded = true;
        // When the stop has run out, it waits for its next connection or time.
        self.record.requested &= !self.spec.on_connection && self.spec.schedule().is_none();
        self.log(turn, "held", hold.status(turn.now).describe());
    }
}
