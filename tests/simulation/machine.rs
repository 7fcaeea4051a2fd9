//! The pretend machine: processes that do things in their own time, and storage.

use super::design::Design;
use fastrand::Rng;
use nix::sys::signal::Signal;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use stokerd::internals::base::process::{Exit, Process};
use stokerd::internals::base::time::{Span, Time};
use stokerd::internals::plan;
use stokerd::internals::plan::{Plan, Ready, Run};
use stokerd::internals::policy::{
    Action, Event, JobEvent, JobId, Jobs, Record, Revision, Role, Task,
};
use stokerd::internals::protocol::notify::Notice;

/// Few pids, so that they come round again quickly.
const PIDS: std::ops::Range<i32> = 2..200;

pub struct Proc {
    pub id: Process,
    pub job: JobId,
    pub spec: Rc<plan::Job>,
    /// `None` for something that a main process has left behind.
    pub task: Option<Task>,
    pub revision: Revision,
    /// Forked by the supervisor that now runs.
    pub is_child: bool,
    /// Really able to serve; and whether a supervisor has had grounds to think so.
    pub up: bool,
    pub seems_up: bool,
    pub hung: bool,
    pub stopping: bool,
}

pub fn has_probe(spec: &plan::Job) -> bool {
    spec.health.len() > usize::from(spec.watchdog().is_some())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Happening {
    Launch,
    ComeUp,
    Ping,
    End(Exit),
}

pub struct Machine {
    pub design: Design,
    pub plan: Plan,
    pub random: Rng,
    pub now: Time,
    pub faulty: bool,
    pub trace: bool,
    pub events: u64,
    /// How long the named job's main process takes to come up, or to finish; `None` makes it fail.
    pub script: BTreeMap<String, Vec<Option<Span>>>,
    pub procs: BTreeMap<i32, Proc>,
    future: BTreeMap<(Time, u64), (Process, Happening)>,
    serial: u64,
    /// `None` while no supervisor runs.
    pub policy: Option<Jobs>,
    pub actions: VecDeque<Action>,
    /// The supervisor dies after this many more system calls.
    pub fuse: Option<u32>,
    /// The runtime folder.
    pub records: BTreeMap<JobId, Record>,
    pub results: BTreeMap<JobId, (Process, Exit)>,
    pub shutdown: Option<Time>,
    /// The state folder, and the steps that have finished in this boot.
    pub journal: BTreeMap<String, u32>,
    pub finished: BTreeSet<String>,
    pub path_exists: bool,
    /// The jobs that somebody has asked to stop or change since their attempt began.
    pub asked: BTreeSet<String>,
    pub attempts: BTreeMap<String, u32>,
}

impl Machine {
    pub fn new(design: Design, random: Rng, trace: bool) -> Self {
        if trace {
            println!("{}", design.text());
        }
        Self {
            plan: design.plan(),
            design,
            random,
            now: Time(1000),
            faulty: false,
            trace,
            events: 0,
            script: BTreeMap::new(),
            procs: BTreeMap::new(),
            future: BTreeMap::new(),
            serial: 0,
            policy: None,
            actions: VecDeque::new(),
            fuse: None,
            records: BTreeMap::new(),
            results: BTreeMap::new(),
            shutdown: None,
            journal: BTreeMap::new(),
            finished: BTreeSet::new(),
            path_exists: true,
            asked: BTreeSet::new(),
            attempts: BTreeMap::new(),
        }
    }

    pub fn boot(design: Design, random: Rng, trace: bool) -> Self {
        let mut machine = Self::new(design, random, trace);
        machine.start_supervisor(true);
        machine
    }

    pub fn note(&self, what: &dyn std::fmt::Debug) {
        if self.trace {
            println!("{:>10} {what:?}", self.now.0);
        }
    }

    /// From a millisecond to half an hour, each order of magnitude alike.
    pub fn some_time(&mut self) -> Span {
        let magnitude = self.random.u32(1..22);
        Span(self.random.u64(1..1 << magnitude))
    }

    /// True one time in `odds`, while there are faults.
    pub fn mishap(&mut self, odds: u32) -> bool {
        self.faulty && self.random.u32(..odds) == 0
    }

    pub fn schedule(&mut self, after: Span, process: Process, happening: Happening) {
        self.serial += 1;
        self.future.insert((self.now + after, self.serial), (process, happening));
    }

    pub fn new_process(&mut self) -> Process {
        self.serial += 1;
        let free: Vec<i32> = PIDS.filter(|pid| !self.procs.contains_key(pid)).take(4).collect();
        Process { pid: free[self.random.usize(..free.len())], start: self.serial }
    }

    pub fn find(&mut self, process: Process) -> Option<&mut Proc> {
        self.procs.get_mut(&process.pid).filter(|proc| proc.id == process)
    }

    pub fn main_of(&self, name: &str) -> Option<&Proc> {
        self.procs.values().find(|proc| proc.task == Some(Task::Main) && proc.spec.name == name)
    }

    pub fn run_for(&mut self, span: Span) {
        self.run_until(span, |_| false);
    }

    pub fn run_until(&mut self, limit: Span, done: impl Fn(&Self) -> bool) {
        let end = self.now + limit;
        while !done(self) {
            let wake = self.policy.as_ref().map_or(Time::NEVER, Jobs::next_wake);
            let next = self.future.first_key_value().map_or(Time::NEVER, |((at, _), _)| *at);
            self.now = self.now.max(wake.min(next).min(end));
            if next <= self.now {
                let (_, (process, happening)) = self.future.pop_first().unwrap();
                self.happen(process, happening);
            } else if wake <= self.now {
                self.tell(Event::Tick);
            } else {
                return;
            }
        }
    }

    /// Lets a recorded child run, and decides its fate.
    pub fn release(&mut self, proc: Proc) {
        let (id, name, task) = (proc.id, proc.spec.name.clone(), proc.task);
        let is_step = proc.spec.step.is_some();
        let main = self.main_of(&name).map(|main| (main.up, main.hung));
        let skips = self.is_done_for_good(&proc.spec);
        self.procs.insert(id.pid, proc);
        let time = if self.mishap(10) { self.some_time() } else { Span(self.random.u64(1..200)) };
        // A start that is probed is probed every two seconds, which would be most of the run.
        let time = if has_probe(&self.procs[&id.pid].spec) && task == Some(Task::Main) {
            time.min(Span::seconds(20))
        } else {
            time
        };
        let scripted =
            self.script.get_mut(&name).filter(|_| task == Some(Task::Main)).and_then(Vec::pop);
        let fate = scripted.unwrap_or_else(|| (!self.mishap(6)).then_some(time));
        match (task, fate) {
            (Some(Task::Main), _) if skips => {
                self.schedule(Span(1), id, Happening::End(Exit::SUCCESS))
            }
            (Some(Task::Probe(_)), _) if main.is_some_and(|(_, hung)| hung) => {}
            (Some(Task::Probe(_)), _) if main != Some((true, false)) => {
                self.schedule(Span(5), id, Happening::End(Exit::Code(1)))
            }
            (_, None) => self.schedule(time, id, Happening::End(Exit::Code(1))),
            (Some(Task::Main), Some(time)) if !is_step => {
                self.schedule(Span(1), id, Happening::Launch);
                self.schedule(Span(time.0 + 1), id, Happening::ComeUp);
            }
            (_, Some(time)) => self.schedule(time, id, Happening::End(Exit::SUCCESS)),
        }
        if task == Some(Task::Main) && self.procs.len() < 100 && self.mishap(5) && !is_step {
            self.leave_something(id);
        }
    }

    fn leave_something(&mut self, main: Process) {
        let id = self.new_process();
        let parent = &self.procs[&main.pid];
        let leftover = Proc { id, task: None, spec: parent.spec.clone(), ..*parent };
        self.procs.insert(id.pid, leftover);
    }

    pub fn is_done_for_good(&self, spec: &plan::Job) -> bool {
        let step = spec.step.as_ref().filter(|step| step.run == Run::Once);
        step.is_some_and(|step| self.journal.get(&spec.name) >= Some(&step.version))
    }

    pub fn deliver(&mut self, process: Process, signal: Signal) {
        let ignores = self.mishap(8);
        let delay = Span(self.random.u64(0..300));
        let Some(proc) = self.find(process) else { return };
        if signal == Signal::SIGKILL || (signal == Signal::SIGTERM && !proc.hung && !ignores) {
            proc.stopping = true;
            self.schedule(
                if signal == Signal::SIGKILL { Span(1) } else { delay },
                process,
                Happening::End(Exit::Signal(signal as i32)),
            );
        }
    }

    fn happen(&mut self, process: Process, happening: Happening) {
        let is_heard = self.policy.is_some();
        let Some(proc) = self.find(process) else { return };
        let (job, spec) = (proc.job, proc.spec.clone());
        match happening {
            Happening::Launch if proc.is_child => {
                proc.seems_up |= spec.ready == Ready::Exec;
                self.tell(Event::Job(job, JobEvent::Launched));
            }
            Happening::Launch => {}
            Happening::ComeUp => {
                proc.up = true;
                proc.seems_up |= is_heard || has_probe(&spec);
                self.tell(Event::Job(job, JobEvent::Notified(Notice::Ready)));
                self.happen(process, Happening::Ping);
            }
            Happening::Ping if proc.hung || spec.watchdog().is_none() => {}
            Happening::Ping => {
                self.schedule(Span::seconds(300), process, Happening::Ping);
                self.tell(Event::Job(job, JobEvent::Notified(Notice::WatchdogPing)));
            }
            Happening::End(exit) => self.end(process, exit),
        }
    }

    fn end(&mut self, process: Process, mut exit: Exit) {
        let proc = &self.procs[&process.pid];
        let (job, spec, is_child, task) = (proc.job, proc.spec.clone(), proc.is_child, proc.task);
        let runner = spec.step.as_ref().filter(|_| task == Some(Task::Main));
        if runner.is_some() && exit != Exit::SUCCESS && self.mishap(3) {
            self.leave_something(process);
        }
        self.procs.remove(&process.pid);
        self.note(&(&spec.name, task, process.pid, exit));
        if let Some(step) = runner {
            if exit == Exit::SUCCESS {
                let recorded = self.journal.entry(spec.name.clone()).or_default();
                *recorded = step.version.max(*recorded);
                self.finished.insert(spec.name.clone());
            }
            self.results.insert(job, (process, exit));
        } else if !is_child {
            exit = Exit::Unknown;
        }
        if let Some(role) = task.map(Task::role) {
            self.tell(Event::Job(job, JobEvent::Exited(role, exit)));
        }
    }

    pub fn lose_power(&mut self) {
        self.note(&"power cut");
        (self.policy, self.fuse, self.shutdown) = (None, None, None);
        self.procs.clear();
        self.future.clear();
        self.records.clear();
        self.results.clear();
        self.finished.clear();
        self.asked.clear();
        self.attempts.clear();
    }

    pub fn processes_of(&self, name: &str, role: Role) -> usize {
        self.procs
            .values()
            .filter(|proc| proc.spec.name == name && proc.task.map(Task::role) == Some(role))
            .count()
    }
}
