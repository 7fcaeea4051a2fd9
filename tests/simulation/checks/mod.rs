//! The promises. They are judged by what the machine has seen, not by what the policy believes.

mod images;
mod jobs;
mod ladder;
mod outcome;
mod system;
mod triggers;

use crate::base::process::Exit;
use crate::base::time::Time;
use crate::machine::Machine;
use crate::plan;
use crate::policy::{Answer, ClientId, ErrandError, NOT_APPLICABLE, Reply, Task};
use crate::processes::Proc;
use crate::protocol::{EventEntry, Failure};
use std::collections::{BTreeMap, BTreeSet};

/// Tells a job's attempts apart.
pub type Attempt = (u32, u32);

/// What the machine has seen of one job in this boot.
#[derive(Default)]
pub struct Life {
    attempt: Option<Attempt>,
    attempts: u32,
    began: Time,
    pub reported_at: Time,
    /// Somebody has asked to stop or restart it since this attempt began.
    pub was_asked: bool,
    /// The orders and connections that it has had.
    pub calls: u32,
    pub has_client: bool,
    pub has_failed: bool,
    /// A hook or a probe of this attempt has failed, or could not be started.
    has_faltered: bool,
    /// The attempt before this one ran with keys or values that were replaced.
    follows_stale_run: bool,
    has_been_stale: bool,
    /// Its last failed attempt has printed what rules a repair out.
    pub has_said_full: bool,
    has_passed_test: bool,
    was_skipped: bool,
    /// Its main process has exited with 0.
    pub has_finished: bool,
    /// Its last main process had sent `STOPPING=1` when it ended.
    pub has_left: bool,
    may_be_undone: bool,
    /// When a long run last ended.
    good_until: Time,
    /// When each of its probes last passed, and when any last missed.
    passed_at: BTreeMap<usize, Time>,
    missed_at: Time,
    /// The event that its latest attempt has run for.
    pub event: Option<EventEntry>,
    /// For each repair, the attempts after which it has run.
    pub repairs: BTreeMap<usize, BTreeSet<Option<Attempt>>>,
}

/// What the machine has seen of the system in this boot.
#[derive(Default)]
pub struct Evidence {
    has_valid_files: bool,
    has_valid_user_data: bool,
    pub has_read_state: bool,
    /// When that was, unless the supervisor died before it could record what it had read.
    pub knows_state_since: Option<Time>,
    pub end_was_asked: bool,
    pub confirm_was_asked: bool,
    pub reject_was_asked: bool,
    /// It has been decided to leave the image.
    is_leaving: bool,
    has_flushed: bool,
    /// The count of a reboot has been taken back.
    has_uncounted: bool,
    pub init_has_stopped: bool,
    pub clock_jumps: u32,
    is_going_down: bool,
    /// Each step that has run `on` an event, with that event.
    pub handled: Vec<(String, EventEntry)>,
    pub answers: BTreeMap<ClientId, Result<Reply, Failure>>,
}

impl Life {
    pub fn fail(&mut self) {
        (self.has_failed, self.has_faltered) = (true, true);
    }

    pub fn has_passed_last_probe(&self) -> bool {
        self.passed_at.values().any(|at| *at > self.missed_at)
    }
}

fn is_part_of_start(task: Task) -> bool {
    matches!(task, Task::Test | Task::PreStart(_) | Task::Main)
}

impl Machine {
    pub fn witness_attempt(&mut self, spec: &plan::Job, task: Task, attempt: Attempt) {
        let (now, life) = (self.now, self.life(&spec.name));
        if is_part_of_start(task) && life.attempt.replace(attempt) != Some(attempt) {
            (life.attempts, life.began) = (life.attempts + 1, now);
            (life.was_asked, life.has_passed_test, life.has_faltered) = (false, false, false);
            life.follows_stale_run = std::mem::take(&mut life.has_been_stale);
        }
    }

    /// Other keys or values may be in force now.
    pub fn witness_change(&mut self) {
        let plan = self.plan();
        let is_stale = |proc: &&Proc| {
            let wanted = plan.jobs.iter().find(|job| job.name == proc.spec.name);
            wanted.is_none_or(|job| job.fingerprint != proc.spec.fingerprint)
                || proc.values != self.values_for(&proc.spec)
        };
        let running = self.ram.procs.values().filter(|proc| proc.task.is_some());
        for name in running.filter(is_stale).map(|it| it.spec.name.clone()).collect::<Vec<_>>() {
            self.life(&name).has_been_stale = true;
        }
    }

    pub fn witness_start(&mut self, spec: &plan::Job, task: Task) {
        let life = self.life(&spec.name);
        match task {
            Task::Main => *self.tally.runs.entry(spec.name.clone()).or_default() += 1,
            Task::Repair(index) => {
                life.repairs.entry(index).or_default().insert(life.attempt);
            }
            Task::Stop => life.may_be_undone = false,
            _ => {}
        }
    }

    pub fn witness_end(&mut self, proc: &Proc, exit: Exit) {
        let (now, is_steady) = (self.now, self.is_steady(proc));
        let (life, found_nothing) =
            (self.life(&proc.spec.name), exit == Exit::Code(NOT_APPLICABLE));
        life.has_failed |= exit != Exit::SUCCESS || !proc.is_child || proc.spec.step.is_none();
        let is_main = proc.task.is_none_or(|task| task == Task::Main);
        life.has_faltered |= exit != Exit::SUCCESS && !proc.stopping && !is_main;
        match proc.task {
            Some(Task::Test) => {
                life.has_passed_test = exit == Exit::SUCCESS;
                life.was_skipped |= found_nothing;
            }
            Some(Task::Probe(index)) if exit == Exit::SUCCESS => {
                life.passed_at.insert(index, now);
            }
            Some(Task::Probe(_)) => life.missed_at = now,
            Some(Task::Repair(index)) if found_nothing => {
                life.repairs.entry(index).or_default().remove(&life.attempt);
            }
            Some(Task::Main) => {
                // As documented: an adopted service that has sent STOPPING=1 has ended on purpose.
                life.has_finished |=
                    exit == Exit::SUCCESS || (proc.has_said_stopping && !proc.is_child);
                life.has_left = proc.has_said_stopping;
                life.may_be_undone |= exit == Exit::SUCCESS;
                life.good_until = if is_steady { now } else { life.good_until };
            }
            Some(Task::Reload) if exit != Exit::SUCCESS || !proc.is_child => {
                let main = self.main_of(&proc.spec.name).map(|main| main.id);
                main.and_then(|main| self.find(main))
                    .into_iter()
                    .for_each(|main| main.reloading_until = Time(0));
            }
            _ => {}
        }
    }

    /// A job that leaves the configuration takes its counts and its stop with it.
    pub fn witness_removal(&mut self, name: &str) {
        self.ram.lives.remove(name);
        if let Some(wishes) = self.wishes.get_mut(name) {
            wishes.held_until = Time(0);
        }
    }

    pub fn witness_answer(&mut self, answer: &Result<Answer, ErrandError>) {
        let knows_folder = self.plan().jobs.iter().any(|job| job.name == "engine");
        let evidence = &mut self.ram.evidence;
        match answer {
            Ok(Answer::Config(reading)) => evidence.has_valid_files |= reading.errors.is_empty(),
            Ok(Answer::Survey(survey)) => {
                evidence.has_valid_user_data |=
                    evidence.has_valid_files && survey.errors.is_empty();
                evidence.has_read_state |= knows_folder;
                evidence.knows_state_since =
                    evidence.knows_state_since.or(knows_folder.then_some(self.now));
            }
            _ => {}
        }
    }
}
