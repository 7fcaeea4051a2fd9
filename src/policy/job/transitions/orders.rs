//! What users, the configuration and the other parts of the policy ask of a job.

use crate::base::signal;
use crate::base::time::Time;
use crate::plan::{self, Ready, Run};
use crate::policy::job::context::Context;
use crate::policy::job::{Demand, Job, Phase};
use crate::policy::outbox::Outbox;
use crate::policy::{Hold, NextRun, Order, Revision, Role};
use crate::protocol::Switch;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub enum Prompt<'a> {
    Order(Order),
    /// A trial wants each health check to have passed since this time.
    Examine(Time),
    /// It is to restart with the settings now in force, unless it is down anyway.
    Renew,
    /// It has given up on values that are withdrawn, and gets an attempt with the old ones.
    Revive,
    /// An entry of `on` calls for a run.
    Triggered,
    NextRun(&'a NextRun),
    /// The date has been set, so its calendar's next time must be worked out again.
    DateSet,
    ShutdownCalledOff,
}

/// A job as the configuration and the state folder have it.
#[derive(Clone)]
pub struct Definition {
    pub spec: Rc<plan::Job>,
    pub revision: Revision,
    /// The version of a step that the journal has as done.
    pub recorded_version: Option<u32>,
    /// The state folder says that it is stopped for ever.
    pub is_held: bool,
    pub switch: Option<Switch>,
    /// The state folder has been read.
    pub is_state_known: bool,
    /// Differs from boot to boot, for jitter.
    pub seed: u64,
}

/// What a new definition means for a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Started,
    Stopped,
    Restarted,
    Reloaded,
    /// It differs, but no process is disturbed.
    Updated,
}

impl Job {
    pub(in crate::policy) fn prompt(&mut self, prompt: Prompt<'_>, out: &mut Outbox) {
        let spec = self.spec.clone();
        let cx = &mut Context::new(self.id, &spec, out);
        match prompt {
            Prompt::Order(order) => self.obey(order, cx),
            Prompt::Examine(after) => self.health.examine(after, cx.now),
            Prompt::Renew if self.phase.is_live() && !self.intent.is_masked() => {
                self.intent.keep_through_restart(&spec);
                self.intent.set_restart(true);
            }
            Prompt::Renew => {}
            Prompt::Revive => self.intent.call(),
            Prompt::Triggered => self.call_for_run(),
            Prompt::NextRun(answer) => self.schedule.learn(answer, self.attempts.starts(), cx),
            Prompt::DateSet => self.schedule.forget_date(),
            Prompt::ShutdownCalledOff => {
                self.activation.forget_sockets();
                self.attempts.clear_downtime();
            }
        }
    }

    fn obey(&mut self, order: Order, cx: &mut Context<'_>) {
        let is_done = self.phase.is_done();
        match order {
            Order::Start => self.start(is_done && cx.spec.runs(Run::OnDemand), cx),
            Order::Restart => self.start(!(is_done && cx.spec.runs(Run::Once)), cx),
            Order::Again => {
                self.intent.run_again(cx.spec);
                self.start(true, cx);
            }
            Order::Stop(hold) => self.intent.stop(hold, cx),
            Order::Reload => self.reload.request(),
            Order::Kill(signal) => {
                cx.log("killed", &format!("sent {} on request", signal::name(signal as i32)));
                self.processes.signal_on_request(signal, cx);
            }
            Order::Switch { to, now } => {
                if self.intent.set_switch(to, now, cx) {
                    self.start(false, cx);
                }
            }
        }
    }

    fn start(&mut self, anew: bool, cx: &mut Context<'_>) {
        self.intent.start(anew, self.phase.is_done(), cx);
        self.forgive();
        self.skip_backoff(cx.now);
    }

    fn skip_backoff(&mut self, now: Time) {
        if self.phase.is_backoff() {
            self.forgive();
            self.phase = Phase::Backoff { until: now };
        }
    }

    /// What it would do to the running service, if `revision` became the wanted one.
    pub(in crate::policy) fn preview(&self, revision: Revision) -> Option<Change> {
        let wanted = self.revisions.wanted();
        let is_running =
            !self.is_step && self.intent.is_configured() && self.processes.has(Role::Main);
        if !is_running || revision == wanted {
            None
        } else if wanted.needs_restart_for(revision, &self.spec) {
            self.may_renew().then_some(Change::Restarted)
        } else {
            Some(Change::Reloaded)
        }
    }

    pub(in crate::policy) fn define(
        &mut self,
        new: Definition,
        out: &mut Outbox,
    ) -> Option<Change> {
        let old = std::mem::replace(&mut self.spec, new.spec.clone());
        let spec = &*new.spec;
        let is_new = self.intent.configure(new.switch);
        let is_revised = self.revisions.want(new.revision, new.recorded_version);
        let differs = is_revised || old.differs_from(spec);
        self.revisions.assume(spec, new.is_state_known);
        self.schedule.configure(new.seed, !is_new && old.schedule() != spec.schedule());
        if old.health != spec.health {
            self.health.reset_checks();
        }
        // An adopted process reported its launch to the supervisor before this one.
        if is_new {
            self.readiness.show(Ready::Exec, spec);
        }
        if new.is_held && !self.intent.knows_stored_hold() {
            let hold = Hold { until: Time::NEVER, forever: true };
            self.intent.stop(hold, &mut Context::new(self.id, spec, out));
        }
        // What has changed may be the cure.
        if differs && !is_new {
            self.skip_backoff(out.now);
            self.intent.reconsider(is_revised);
            self.activation.forget_sockets();
        }
        let reloads = self.phase.is_live() && !self.is_step && self.revisions.needs_reload();
        if is_new && self.demand() == Demand::Run {
            Some(Change::Started)
        } else if is_revised && self.is_stale() {
            Some(Change::Restarted)
        } else if is_revised && reloads && spec.reload.is_some() {
            Some(Change::Reloaded)
        } else {
            (differs || is_new).then_some(Change::Updated)
        }
    }
}
