//! When a job's process may be started, and when it may be signalled.

use super::{Attempt, is_part_of_start};
use crate::base::process::Process;
use crate::base::time::{Span, Time};
use crate::machine::{HOUR, Machine};
use crate::plan::{self, Ready, Restart, Run};
use crate::policy::saved::Outcome;
use crate::policy::{Errand, Task};
use crate::processes::Proc;
use nix::sys::signal::Signal;

impl Machine {
    pub(super) fn is_done(&self, step: &plan::Job) -> bool {
        if step.runs(Run::Once) {
            self.is_done_for_good(step)
        } else {
            self.ram.lives.get(&step.name).is_some_and(|life| life.has_finished)
        }
    }

    /// It was skipped, or has ended on purpose.
    pub(super) fn may_rest(&self, spec: &plan::Job) -> bool {
        let life = self.ram.lives.get(&spec.name);
        life.is_some_and(|it| {
            it.was_skipped || (it.has_finished && spec.restart != Restart::Always)
        })
    }

    pub fn check_spawn(&mut self, spec: &plan::Job, task: Task, attempt: Attempt) {
        let name = &spec.name;
        let is_twin = |proc: &Proc| proc.task.map(Task::role) == Some(task.role());
        assert!(!self.procs_of(name).any(is_twin), "two instances of {name} {task:?}");
        if is_part_of_start(task) {
            self.check_permission(spec);
            let is_safe =
                task == Task::Test || !spec.is_irreversible() || !self.loader.is_on_trial();
            assert!(is_safe, "{name} cannot be undone, and starts before the image is confirmed");
            self.loader.image_mut().is_final |= task != Task::Test && spec.is_irreversible();
            if self.life(name).attempt != Some(attempt) {
                self.check_attempt(spec);
            }
        }
        match task {
            Task::Main if spec.step.is_some() && self.procs_of(name).next().is_some() => {
                panic!("{name} runs beside its last attempt")
            }
            Task::Main => {
                let may_run = spec.only_if.is_empty() || self.life(name).has_passed_test;
                assert!(may_run, "{name} starts although its only_if has not passed");
            }
            Task::Reload => {
                let is_busy = self.main_of(name).is_some_and(|it| self.now < it.reloading_until);
                assert!(!is_busy, "{name} is reloaded before its last reload is over");
            }
            Task::Repair(index) => self.check_repair(spec, index),
            Task::Stop if spec.runs(Run::Boot) || spec.runs(Run::OnDemand) => {
                assert!(self.life(name).may_be_undone, "{name} is undone, and was not done");
            }
            _ => {}
        }
    }

    fn check_permission(&self, spec: &plan::Job) {
        let (name, evidence) = (&spec.name, &self.ram.evidence);
        let has_user_data = self.design.rest.contains("user_data");
        let is_open = evidence.has_valid_files && (evidence.has_valid_user_data || !has_user_data);
        assert!(spec.rescue || is_open, "{name} starts behind a shut gate");
        let needs_state = spec.runs(Run::Once) || !spec.settings.is_empty();
        assert!(!needs_state || evidence.has_read_state, "{name} starts before the state is read");
        let Some(wishes) = self.wishes.get(name) else { return };
        assert!(self.now >= wishes.held_until, "{name} starts although it is stopped");
        // As documented: they may run until the state folder has been read.
        let is_off = wishes.held_for_ever || wishes.masked;
        let is_known = evidence.knows_state_since.is_some();
        assert!(!is_off || !is_known, "{name} starts although it is off for ever");
    }

    fn check_attempt(&mut self, spec: &plan::Job) {
        let (name, plan) = (&spec.name, self.plan());
        // One that was decided in the same turn as this start is stored ahead of it, and ends it.
        let earlier = self.ram.memo.shutdown.filter(|began| *began < self.now);
        assert_eq!(earlier, None, "{name} starts during the shutdown");
        for needed in plan.jobs.iter().filter(|job| spec.needs.contains(&job.name)) {
            let is_up = match needed.step {
                Some(_) => self.is_done(needed),
                None => self.has_seemed_up(&needed.name) || needed.on_connection,
            };
            let needed_name = &needed.name;
            assert!(
                is_up || self.may_rest(needed),
                "{name} starts before {needed_name}, which it needs"
            );
        }
        self.check_ladder_at_start(spec);
        let (now, jumps) = (self.now, self.ram.evidence.clock_jumps);
        let (is_done, life) = (self.is_done_for_good(spec), self.life(name));
        assert!(!spec.on_connection || life.calls > 0, "{name} starts with no connection");
        assert!(
            !is_done || life.calls > 0 || life.attempts > 0,
            "{name} starts although it is done"
        );
        if let Some(schedule) = spec.schedule() {
            let period =
                if schedule.calendar.is_empty() { schedule.every.0 } else { 6 * HOUR * 1000 };
            let most = 1
                + now.0 / period
                + u64::from(u32::from(schedule.catch_up) + life.calls + 2 * jumps);
            assert!(u64::from(life.attempts) < most || life.has_failed, "{name} runs too often");
        }
    }

    fn has_seemed_up(&self, name: &str) -> bool {
        let supervisor = self.ram.supervisor.as_ref().unwrap();
        let id = supervisor.policy.jobs().find(name).map(|job| job.id);
        self.main_of(name).is_some_and(|main| main.seems_up)
            || id.is_some_and(|id| supervisor.dead_heirs.contains(&id))
    }

    /// Only a user's `kill = "all"`, or the end of the system, may touch a shim.
    pub fn check_sweep(&mut self, process: Process) {
        let is_shutdown = self.ram.memo.shutdown.is_some();
        let Some(proc) = self.find(process) else { return };
        let spec = &proc.spec;
        let is_shim = proc.task.is_none() && proc.group.is_none() && spec.step.is_none();
        let is_fair = spec.kill_all || spec.ready == Ready::Fork || is_shutdown;
        assert!(!is_shim || is_fair, "a shim of {} is signalled", spec.name);
    }

    pub fn check_signal(&mut self, process: Process, signal: Signal) {
        let Some(proc) = self.find(process).cloned() else { return };
        let is_cut_short = signal == Signal::SIGKILL && self.now < proc.extended_until;
        match self.ram.memo.shutdown {
            None if is_cut_short => panic!("{} is killed in the time it asked for", proc.spec.name),
            None => self.check_interruption(&proc, signal),
            // Near the deadline, order gives way.
            Some(began) if self.now - began >= Span::seconds(100) => {}
            Some(began) if proc.task == Some(Task::Main) && signal == Signal::SIGTERM => {
                self.check_shutdown_order(&proc, began);
            }
            Some(_) => {}
        }
    }

    fn check_interruption(&mut self, proc: &Proc, signal: Signal) {
        let (spec, life) = (&proc.spec, &self.ram.lives[&proc.spec.name]);
        let name = &spec.name;
        if !proc.task.is_some_and(is_part_of_start) || proc.seems_up || life.was_asked {
            return;
        }
        let plan = self.plan();
        let wanted = plan.jobs.iter().find(|job| job.name == *name);
        let is_reconfigured =
            spec.step.is_none() && wanted.is_none_or(|job| job.fingerprint != spec.fingerprint);
        // Only a start that is itself taking up a change may be cut short for the next one.
        let claims_renewal = self.policy().jobs().job(proc.job).unwrap().revisions.is_renewing();
        let is_renewed = life.follows_stale_run && life.has_been_stale && claims_renewal;
        let is_off = self.wishes.get(name).is_some_and(|it| it.may_be_held || it.may_be_switched);
        let is_stuck = self.now >= self.last_progress(name) + spec.stuck_after;
        // One that hangs on values which have been withdrawn, or are being, is not waited for.
        let is_going_back = self.policy().status(None, self.now, 0).settings_rolled_back
            || self.has_helper(Errand::Settings);
        let is_abandoned = proc.values != self.values_for(spec)
            && is_going_back
            && self.now >= self.last_progress(name) + Span::seconds(15);
        let is_late = spec.step.as_ref().is_some_and(|step| self.now >= proc.born + step.timeout);
        assert!(
            is_reconfigured
                || is_renewed
                || is_off
                || is_stuck
                || is_abandoned
                || is_late
                || name == "rescue",
            "{name} gets {signal} while it starts, and nobody asked"
        );
        self.life(name).was_asked = true;
    }

    fn check_shutdown_order(&self, proc: &Proc, began: Time) {
        let (spec, plan) = (&proc.spec, self.plan());
        let (name, life) = (&spec.name, &self.ram.lives[&spec.name]);
        // A stop that has a cause of its own keeps no order.
        let is_sick = life.has_faltered || proc.hung || proc.has_said_stopping;
        let is_stuck = !proc.up && self.now >= self.last_progress(name) + spec.stuck_after;
        let is_off = self.wishes.get(name).is_some_and(|it| it.may_be_held || it.may_be_switched);
        let is_asked = life.was_asked || life.has_been_stale || is_off;
        // The policy's word is no excuse by itself, but without it there is none.
        let job = self.policy().jobs().find(name).unwrap();
        let claims_cause = job.since() <= began || job.attempts.outcome() != Outcome::Asked;
        if ((is_sick || is_stuck || is_asked) && claims_cause) || spec.step.is_some() {
            return;
        }
        let depends =
            |job: &plan::Job, on: &String| job.needs.contains(on) || job.after.contains(on);
        let mut last: Vec<&plan::Job> = Vec::new();
        for job in plan.jobs.iter().rev() {
            if job.stop_last || last.iter().any(|other| depends(other, &job.name)) {
                last.push(job);
            }
        }
        for other in plan.jobs.iter().filter(|job| self.main_of(&job.name).is_some()) {
            let goes_first = depends(other, name) || (spec.stop_last && !last.contains(&&**other));
            assert!(!goes_first, "{name} stops before {}", other.name);
        }
    }
}
