//! Whether a job should run now, and if not, why. Starts, `status`, `reboot_after` and trials all ask here.

use super::context::Context;
use super::saved::{self, Rest};
use crate::plan::{self, Restart, Run};
use crate::policy::Hold;
use crate::protocol::Switch;

pub struct Intent {
    saved: saved::Intent,
    /// The job is in the configuration.
    is_configured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// It should run for its own sake.
    Run,
    /// It would, but is stopped on request until that runs out or the next boot.
    Paused,
    /// It runs when a user, a client, its schedule or a repair calls for it.
    OnCall,
    /// It has finished, was skipped, is not tried again, or is no longer configured.
    Over,
    /// This device's user has disabled it, masked it, or stopped it for ever.
    SwitchedOff,
}

impl Demand {
    /// Returns true if the job should run now, or when a stop has run out.
    pub fn is_expected(self) -> bool {
        matches!(self, Self::Run | Self::Paused)
    }
}

/// What may call for a job, other than a user.
#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    /// A connection, a time of its schedule, or an entry of `on`.
    Event,
    /// Another job's repair, which may also run a step that is not enabled.
    Repair,
}

impl Intent {
    pub(super) fn restore(saved: saved::Intent) -> Self {
        Self { saved, is_configured: false }
    }

    pub(super) fn save(&self) -> saved::Intent {
        self.saved
    }

    pub(in crate::policy) fn demand(&self, spec: &plan::Job) -> Demand {
        let starts_by_itself =
            self.is_enabled(spec) && !spec.on_connection && !spec.runs(Run::OnDemand);
        if self.is_disabled() || self.is_masked() || self.is_held_for_ever() {
            Demand::SwitchedOff
        } else if !self.is_configured || self.saved.rest.is_some() {
            Demand::Over
        } else if !self.saved.is_requested && !starts_by_itself {
            Demand::OnCall
        } else if self.saved.hold.is_some() {
            Demand::Paused
        } else {
            Demand::Run
        }
    }

    pub(in crate::policy) fn admits(&self, trigger: Trigger, spec: &plan::Job) -> bool {
        let is_barred = !self.is_configured || self.saved.hold.is_some() || self.is_masked();
        !is_barred && (trigger == Trigger::Repair || self.is_enabled(spec))
    }

    /// A service that has finished or given up waits for one too, or the clients of its sockets would hang.
    pub(super) fn waits_for_connection(&self, spec: &plan::Job) -> bool {
        let is_on_call = spec.on_connection && self.demand(spec) == Demand::OnCall;
        let has_left_sockets = matches!(self.saved.rest, Some(Rest::Finished | Rest::GaveUp))
            && spec.restart != Restart::Never
            && !spec.listen.is_empty();
        (is_on_call || has_left_sockets) && self.admits(Trigger::Event, spec)
    }

    /// Returns true if it starts by itself in this boot: at once, at a connection, or by its schedule.
    pub fn is_enabled(&self, spec: &plan::Job) -> bool {
        self.saved.pinned.unwrap_or(self.is_enabled_at_boot(spec))
    }

    pub fn is_enabled_at_boot(&self, spec: &plan::Job) -> bool {
        match self.saved.switch.unwrap_or_default() {
            Switch::AsConfigured => spec.autostart,
            Switch::Enabled => true,
            Switch::Disabled | Switch::Masked => false,
        }
    }

    /// Returns true if it is disabled or masked in this boot, and nobody has asked for it since.
    pub(super) fn is_disabled(&self) -> bool {
        matches!(self.saved.switch, Some(Switch::Disabled | Switch::Masked))
            && self.saved.pinned != Some(true)
            && !self.saved.is_requested
    }

    pub fn is_masked(&self) -> bool {
        self.saved.switch == Some(Switch::Masked)
    }

    pub fn is_configured(&self) -> bool {
        self.is_configured
    }

    pub fn hold(&self) -> Option<Hold> {
        self.saved.hold
    }

    pub fn is_held_for_ever(&self) -> bool {
        self.saved.hold.is_some_and(|hold| hold.forever)
    }

    pub fn knows_stored_hold(&self) -> bool {
        self.saved.knows_stored_hold
    }

    pub fn switch(&self) -> Option<Switch> {
        self.saved.switch
    }

    pub fn rest(&self) -> Option<Rest> {
        self.saved.rest
    }

    pub(super) fn is_requested(&self) -> bool {
        self.saved.is_requested
    }

    pub fn wants_restart(&self) -> bool {
        self.saved.restart
    }

    /// Returns true if a step that runs once is to run although it is done.
    pub fn runs_again(&self) -> bool {
        self.saved.again
    }

    pub(super) fn has_passed_test(&self) -> bool {
        self.saved.has_passed_test
    }

    /// Takes up the state folder's switch. Returns true if the job was not configured before.
    pub(super) fn configure(&mut self, stored_switch: Option<Switch>) -> bool {
        self.saved.switch = self.saved.switch.or(stored_switch);
        !std::mem::replace(&mut self.is_configured, true)
    }

    /// Returns true if the job was configured until now.
    pub(in crate::policy) fn retire(&mut self) -> bool {
        std::mem::take(&mut self.is_configured)
    }

    /// A changed configuration may be the cure. A job that has finished runs again only if it
    /// would run differently.
    pub(super) fn reconsider(&mut self, is_revised: bool) {
        self.saved.rest.take_if(|rest| *rest != Rest::Finished || is_revised);
    }

    pub(super) fn stop(&mut self, hold: Hold, cx: &mut Context<'_>) {
        self.saved.hold = Some(hold);
        self.saved.knows_stored_hold = true;
        // When the stop has run out, it waits for its next connection or time.
        self.saved.is_requested &= !cx.spec.has_trigger();
        cx.log("held", &hold.status(cx.now).describe());
    }

    /// Returns true if a stop has run out just now.
    pub(super) fn end_expired_hold(&mut self, cx: &mut Context<'_>) -> bool {
        let has_run_out = self.saved.hold.take_if(|hold| cx.is_due(hold.until)).is_some();
        if has_run_out {
            cx.log("released", "its stop has run out");
        }
        has_run_out
    }

    pub(super) fn start(&mut self, anew: bool, is_done: bool, cx: &mut Context<'_>) {
        if self.saved.hold.take().is_some() {
            cx.log("released", "asked to start");
        }
        self.saved.knows_stored_hold = true;
        self.saved.rest = None;
        self.saved.restart |= anew;
        self.saved.is_requested = !is_done || self.saved.restart;
    }

    pub(super) fn run_again(&mut self, spec: &plan::Job) {
        self.saved.again = spec.runs(Run::Once);
    }

    /// Returns true if the job is to be started.
    pub(super) fn set_switch(&mut self, to: Switch, at_once: bool, cx: &mut Context<'_>) -> bool {
        self.saved.pinned = (!at_once).then(|| self.is_enabled(cx.spec));
        self.saved.switch = Some(to);
        let when = if at_once { "" } else { ", from the next boot on" };
        let what = if to == Switch::AsConfigured { "as configured" } else { to.word() };
        cx.log("switched", &format!("{what}{when}"));
        if !self.is_enabled_at_boot(cx.spec) {
            self.saved.is_requested &= !at_once;
            return false;
        }
        // A stop for ever would keep the next boot from starting it after all.
        self.saved.hold.iter_mut().for_each(|hold| hold.forever = false);
        self.saved.knows_stored_hold = true;
        self.saved.hold.take_if(|_| at_once && cx.spec.has_trigger());
        at_once && !cx.spec.has_trigger()
    }

    /// A client, a time, an event or a rollback calls for a run.
    pub(super) fn call(&mut self) {
        self.saved.is_requested = true;
        self.saved.rest = None;
    }

    pub(super) fn set_restart(&mut self, restart: bool) {
        self.saved.restart = restart;
    }

    /// A service that stoker stops for a change must come back, even if it would not start by itself.
    pub(super) fn keep_through_restart(&mut self, spec: &plan::Job) {
        self.saved.is_requested |= self.demand(spec) == Demand::OnCall;
    }

    pub(super) fn begin_attempt(&mut self) {
        self.saved.has_passed_test = false;
        self.saved.rest = None;
        self.saved.restart = false;
    }

    pub(super) fn pass_test(&mut self) {
        self.saved.has_passed_test = true;
    }

    /// The job has done its work. A restart that was asked for meanwhile is still to come.
    pub(super) fn finish(&mut self, is_step: bool, spec: &plan::Job) {
        self.saved.is_requested &= self.saved.restart;
        self.saved.again = false;
        if !is_step {
            let comes_back = spec.on_connection || self.saved.restart;
            self.saved.rest = (!comes_back).then_some(Rest::Finished);
        }
    }

    pub(super) fn put_to_rest(&mut self, rest: Rest) {
        self.saved.rest = Some(rest);
        self.saved.is_requested = false;
    }
}
