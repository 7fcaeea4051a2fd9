//! One job's state machine.
//!
//! A [`Job`] is a [`Phase`] and a few parts, each with its own state and transitions. This file and
//! those in `transitions/` move the job from phase to phase, and hand each part what it needs.

mod activation;
#[cfg(feature = "apps")]
mod app;
mod around;
mod attempts;
mod conditions;
mod context;
mod health;
mod intent;
mod phase;
mod processes;
mod progress;
mod readiness;
mod reload;
mod repairs;
mod revisions;
pub mod saved;
mod schedule;
mod status;
mod succession;
mod sweep;
mod transitions;

pub(super) use around::{Around, RepairTarget, ShutdownTerms};
pub(super) use context::{Advanced, Flow};
pub(super) use intent::{Demand, Trigger};
pub use phase::{Phase, Undo};
pub use repairs::loss_of;
pub(super) use status::Reason;
pub use succession::NotifyAccess;
pub use sweep::Sweep;
pub(super) use sweep::sweep_pause;
pub(super) use transitions::{Change, Definition, Prompt};

use super::outbox::Outbox;
use super::{JobId, Role};
use crate::base::process::Process;
use crate::base::time::Time;
use crate::plan::{self, Run};
use context::Context;
use saved::Rest;
use std::rc::Rc;

/// A service that has failed this often in a row is in trouble even while it is up.
const FLAPPING: u32 = 3;

pub struct Job {
    pub id: JobId,
    pub spec: Rc<plan::Job>,
    /// What runs, or last ran, is a step. The configuration may say otherwise by now.
    is_step: bool,
    phase: Phase,
    /// When the state that `status` shows began.
    since: Time,
    /// The runtime has been asked something, and nothing moves until it has answered.
    awaits_answer: bool,
    pub intent: intent::Intent,
    pub attempts: attempts::Attempts,
    pub processes: processes::Processes,
    pub succession: succession::Succession,
    pub revisions: revisions::Revisions,
    pub reload: reload::Reload,
    pub health: health::Health,
    pub repairs: repairs::Repairs,
    pub schedule: schedule::Schedule,
    readiness: readiness::Readiness,
    progress: progress::Progress,
    activation: activation::Activation,
    conditions: conditions::Conditions,
    #[cfg(feature = "apps")]
    pub app: app::Reports,
}

impl Job {
    /// The job has no definition until [`Job::define`] gives it one. `missed_notify` means that
    /// notify messages may have been lost since it was saved.
    pub(super) fn restore(id: JobId, saved: saved::Job, missed_notify: bool) -> Self {
        let phase = saved.phase;
        Self {
            id,
            spec: Rc::new(plan::Job::named(&saved.name)),
            is_step: saved.is_step,
            phase,
            since: saved.since,
            awaits_answer: false,
            intent: intent::Intent::restore(saved.intent),
            attempts: attempts::Attempts::restore(saved.attempts),
            processes: processes::Processes::restore(saved.processes),
            succession: succession::Succession::restore(saved.succession),
            revisions: revisions::Revisions::restore(saved.revisions),
            reload: reload::Reload::restore(saved.reload, missed_notify),
            health: health::Health::restore(saved.watchdog_period),
            repairs: repairs::Repairs::restore(saved.repairs),
            schedule: schedule::Schedule::restore(saved.schedule),
            readiness: readiness::Readiness::restore(saved.readiness, phase, missed_notify),
            progress: progress::Progress::restore(saved.progress),
            activation: activation::Activation::default(),
            conditions: conditions::Conditions::restore(saved.unmet_since),
            #[cfg(feature = "apps")]
            app: app::Reports::default(),
        }
    }

    pub fn save(&self) -> saved::Job {
        saved::Job {
            name: self.spec.name.clone(),
            is_step: self.is_step,
            phase: self.phase,
            since: self.since,
            intent: self.intent.save(),
            attempts: self.attempts.save(),
            processes: self.processes.save(),
            succession: self.succession.save(),
            revisions: self.revisions.save(),
            reload: self.reload.save(),
            watchdog_period: self.health.watchdog_period(),
            repairs: self.repairs.save(),
            schedule: self.schedule.save(),
            readiness: self.readiness.save(),
            progress: self.progress.save(),
            unmet_since: self.conditions.unmet_since(),
        }
    }

    /// Takes at most one step toward what is wanted.
    pub(super) fn advance(&mut self, around: &Around, out: &mut Outbox) -> Advanced {
        let spec = self.spec.clone();
        let mut cx = Context::new(self.id, &spec, out);
        let flow = if self.awaits_answer { Flow::Wait } else { self.step(around, &mut cx) };
        self.awaits_answer |= cx.has_asked();
        cx.finish(flow)
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn is_step(&self) -> bool {
        self.is_step
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn since(&self) -> Time {
        self.since
    }

    pub fn process(&self, role: Role) -> Option<Process> {
        self.processes.get(role)
    }

    /// The pid of the service, or of the step itself.
    pub fn pid(&self) -> Option<i32> {
        self.processes.pid()
    }

    pub(super) fn demand(&self) -> Demand {
        self.intent.demand(&self.spec)
    }

    /// Returns true if it has no process, and is not about to have one.
    pub fn is_at_rest(&self) -> bool {
        self.phase.is_resting() && self.process(Role::Hook).is_none()
    }

    /// Returns true if a job that `needs` this one may start: it is ready with its main process,
    /// done at the version now wanted, or not to be waited for.
    pub(super) fn satisfies_needs(&self) -> bool {
        let is_over = matches!(self.intent.rest(), Some(Rest::Finished | Rest::Skipped));
        if is_over || self.serves_on_connection() {
            return true;
        }
        let is_outdated = self.spec.runs(Run::Once) && self.revisions.has_new_version(&self.spec);
        let is_alive = self.is_step || self.process(Role::Main).is_some();
        let is_same_kind = self.is_step == self.spec.step.is_some();
        self.phase.is_satisfied() && is_alive && is_same_kind && !is_outdated
    }

    /// Returns true if its clients can connect, whether or not it runs.
    fn serves_on_connection(&self) -> bool {
        self.spec.on_connection
            && self.activation.is_listening()
            && self.intent.admits(Trigger::Event, &self.spec)
    }

    fn waits_for_connection(&self) -> bool {
        self.phase == Phase::Idle && self.intent.waits_for_connection(&self.spec)
    }

    pub(super) fn is_about_to_listen(&self) -> bool {
        self.waits_for_connection() && !self.activation.is_listening()
    }

    /// Returns true if the service must restart to take up a change, and may.
    pub(super) fn is_stale(&self) -> bool {
        let has_begun = self.processes.has_had_main() || self.revisions.has_new_keys();
        self.may_renew()
            && self.phase.is_live()
            && has_begun
            && (self.revisions.needs_restart(&self.spec) || self.spec.step.is_some())
    }

    /// Returns true if it needs a restart to take up a change, and gets none since it is masked.
    pub(super) fn is_kept_stale(&self) -> bool {
        self.phase.is_live() && self.intent.is_masked() && self.revisions.needs_restart(&self.spec)
    }

    /// A masked service could not start again, so it goes on with what it has.
    fn may_renew(&self) -> bool {
        !self.is_step && self.intent.is_configured() && !self.intent.is_masked()
    }

    /// Returns true if its process was started with other values than are in force now.
    pub(super) fn has_other_settings(&self) -> bool {
        self.processes.has_had_main() && self.revisions.has_new_values()
    }

    /// Returns true if a reload has been asked for, and is not over.
    pub(super) fn is_reloading(&self) -> bool {
        let is_under_way = self.reload.is_under_way() || self.process(Role::Hook).is_some();
        self.reload.is_requested() || (self.phase.is_satisfied() && is_under_way)
    }

    /// When the service last became ready or was reloaded.
    pub(super) fn steady_since(&self) -> Time {
        self.since.max(self.reload.ended_at())
    }

    /// Returns true if the main process of this attempt has ended as `give_up_on` lists.
    fn has_final_exit(&self) -> bool {
        let is_listed = |exit| self.spec.give_up_on.contains(&exit);
        self.processes.has_had_main() && self.processes.last_exit().is_some_and(is_listed)
    }

    /// Returns true if the job is not tried again after the failure that it has just had.
    pub(super) fn is_failure_final(&self) -> bool {
        match &self.spec.step {
            Some(step) => self.attempts.failures_in_a_row() >= step.attempts,
            None => self.spec.restart == plan::Restart::Never || self.has_final_exit(),
        }
    }

    /// Returns true if the step is neither running nor about to.
    pub(super) fn is_between_runs(&self) -> bool {
        match self.phase {
            Phase::Idle => self.demand() != Demand::Run,
            phase => phase.is_done() && !self.intent.wants_restart(),
        }
    }

    /// Returns true if the last start, stop, reload or change that was asked of it has had its outcome.
    pub(super) fn has_come_to_rest(&self) -> bool {
        let is_about_to_start = self.phase == Phase::Idle && self.demand() == Demand::Run;
        let is_about_to_stop = self.phase.is_ready()
            && (self.intent.hold().is_some() || self.intent.wants_restart() || self.is_stale());
        let is_reloading = self.phase.is_ready() && self.is_reloading();
        (self.is_at_rest() || self.phase.is_satisfied())
            && !(is_about_to_start || is_about_to_stop || is_reloading)
    }

    /// A long run forgives earlier failures.
    fn has_run_well(&self, until: Time) -> bool {
        self.phase.is_ready() && until - self.since >= self.spec.backoff.reset
    }
}
