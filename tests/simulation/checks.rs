//! The promises. They are judged by what the machine knows, not by what the policy believes.

use super::machine::Machine;
use nix::sys::signal::Signal;
use stokerd::internals::base::process::Process;
use stokerd::internals::base::time::Span;
use stokerd::internals::plan;
use stokerd::internals::plan::Run;
use stokerd::internals::policy::{Role, Task};

impl Machine {
    fn is_done(&self, step: &plan::Job) -> bool {
        if step.runs(Run::Once) {
            self.is_done_for_good(step)
        } else {
            self.finished.contains(&step.name)
        }
    }

    pub fn check_spawn(&mut self, spec: &plan::Job, task: Task, attempt: u32) {
        let name = &spec.name;
        assert_eq!(self.processes_of(name, task.role()), 0, "two instances of {name} {task:?}");
        if task == Task::Main && spec.step.is_some() {
            assert!(
                self.procs.values().all(|proc| proc.spec.name != *name),
                "{name} runs beside its last attempt"
            );
        }
        let begins = matches!(task, Task::PreStart(_) | Task::Main)
            && self.attempts.insert(name.clone(), attempt) != Some(attempt);
        if !begins {
            return;
        }
        self.asked.remove(name);
        assert_eq!(self.shutdown, None, "{name} starts during the shutdown");
        for needed in self.plan.jobs.iter().filter(|job| spec.needs.contains(&job.name)) {
            let satisfied = match needed.step {
                Some(_) => self.is_done(needed),
                None => self.main_of(&needed.name).is_some_and(|main| main.seems_up),
            };
            assert!(satisfied, "{name} starts before {}, which it needs", needed.name);
        }
    }

    pub fn check_signal(&mut self, process: Process, signal: Signal) {
        let (now, shutdown) = (self.now, self.shutdown);
        let Some(proc) = self.find(process) else { return };
        let (name, task, seems_up) = (proc.spec.name.clone(), proc.task, proc.seems_up);
        match shutdown {
            None => {
                let starting = (task == Some(Task::Main) && !seems_up)
                    || matches!(task, Some(Task::PreStart(_)));
                assert!(
                    !starting || self.asked.contains(&name),
                    "{name} gets {signal} while it starts, and nobody asked"
                );
            }
            // Near the deadline, order gives way. So does a stop that was under way already.
            Some(began)
                if task == Some(Task::Main)
                    && signal == Signal::SIGTERM
                    && now - began < Span::seconds(100) =>
            {
                let job = self.policy.as_ref().unwrap().find(&name).unwrap();
                let for_shutdown = job.record.since >= began
                    && job.record.outcome == stokerd::internals::policy::Outcome::Asked;
                let dependents = self
                    .plan
                    .jobs
                    .iter()
                    .filter(|job| job.needs.contains(&name) || job.after.contains(&name));
                for dependent in dependents.filter(|_| for_shutdown && !self.asked.contains(&name))
                {
                    assert_eq!(
                        self.processes_of(&dependent.name, Role::Main),
                        0,
                        "{name} stops before {}",
                        dependent.name
                    );
                }
            }
            Some(_) => {}
        }
    }

    /// After each turn of the loop.
    pub fn check_at_rest(&self) {
        let policy = self.policy.as_ref().unwrap();
        assert!(
            policy.next_wake() >= self.now || self.shutdown.is_some(),
            "a timer lies in the past"
        );
        for proc in self.procs.values() {
            if let Some(role) = proc.task.map(Task::role) {
                let recorded = policy.find(&proc.spec.name).and_then(|job| job.process(role));
                assert_eq!(recorded, Some(proc.id), "{} {role:?} is an orphan", proc.spec.name);
            }
        }
    }

    /// The first thing that is wanted and not so.
    pub fn shortfall(&self) -> Option<String> {
        let policy = self.policy.as_ref()?;
        for spec in self.plan.jobs.iter().filter(|spec| spec.autostart) {
            let job = policy.find(&spec.name)?;
            let state = policy.state_of(job).word();
            if job.record.restart || job.record.reload {
                return Some(format!("an order for {} is still pending", spec.name));
            }
            let well = match self.main_of(&spec.name) {
                _ if spec.step.is_some() => state == "done" && self.is_done(spec),
                Some(main) => {
                    state == "ready"
                        && main.up
                        && !main.hung
                        && !main.stopping
                        && main.revision == self.revision(spec)
                }
                None => false,
            };
            if !well {
                return Some(format!("{} is {state}", spec.name));
            }
        }
        let unwanted = policy
            .iter()
            .find(|job| self.plan.jobs.iter().all(|spec| spec.name != job.record.name));
        unwanted.map(|job| format!("{} is still there", job.record.name))
    }
}
