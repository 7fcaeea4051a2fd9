//! The jobs' processes, which do things in their own time.

use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::loader::Checks;
use crate::machine::{HOUR, Happening, MINUTE, Machine};
use crate::plan::{self, Ready, Run};
use crate::policy::{Event, JobEvent, JobId, NOT_APPLICABLE, Task};
use crate::protocol::notify::Notice;
use nix::sys::signal::Signal;
use std::rc::Rc;

/// Few pids, so that they come round again quickly.
const PIDS: std::ops::Range<i32> = 2..200;
const FAILURE: Exit = Exit::Code(1);

#[derive(Clone)]
pub struct Proc {
    pub id: Process,
    pub job: JobId,
    pub spec: Rc<plan::Job>,
    /// `None` for something that a main process has left behind.
    pub task: Option<Task>,
    /// The values of its settings, by section.
    pub values: Vec<String>,
    pub born: Time,
    /// It writes to the disk from its birth until then.
    pub busy_until: Time,
    /// A main process has forked it, to be the next.
    pub is_heir: bool,
    /// Of the supervisor that now runs.
    pub is_child: bool,
    /// Really able to serve; and whether a supervisor has had grounds to think so.
    pub up: bool,
    pub seems_up: bool,
    pub hung: bool,
    pub stopping: bool,
}

/// How a process fares. A step or a hook that "comes up" has finished.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Fails(Span),
    ComesUp(Span),
    /// It comes up after writing all the while, or after a new `STATUS=` each minute.
    Writes(Span),
    Reports(Span),
    /// It comes up at once, and dies after this long.
    Flaps(Span),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Launch,
    Report,
    ComeUp,
    Ping,
    End(Exit),
}

pub fn has_probe(spec: &plan::Job) -> bool {
    spec.health.len() > usize::from(spec.watchdog().is_some())
}

impl Machine {
    pub fn new_process(&mut self) -> Process {
        let free: Vec<i32> = PIDS.filter(|pid| !self.ram.procs.contains_key(pid)).take(4).collect();
        Process { pid: free[self.random.usize(..free.len())], start: self.next_serial() }
    }

    pub fn find(&mut self, process: Process) -> Option<&mut Proc> {
        self.ram.procs.get_mut(&process.pid).filter(|proc| proc.id == process)
    }

    pub fn procs_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Proc> {
        self.ram.procs.values().filter(move |proc| proc.spec.name == name)
    }

    pub fn main_of<'a>(&'a self, name: &'a str) -> Option<&'a Proc> {
        self.procs_of(name).find(|proc| proc.task == Some(Task::Main))
    }

    pub fn plan_deed(&mut self, after: Span, process: Process, deed: Deed) {
        self.schedule(after, Happening::Process(process, deed));
    }

    pub fn is_done_for_good(&self, spec: &plan::Job) -> bool {
        let step = spec.step.as_ref().filter(|step| step.run == Run::Once);
        step.is_some_and(|step| self.flash.journal.get(&spec.name) >= Some(&step.version))
    }

    fn fate(&mut self, proc: &Proc) -> Fate {
        let (name, moment) = (&proc.spec.name, Span(self.random.u64(2..200)));
        let is_main = proc.task == Some(Task::Main);
        let reads_settings =
            proc.spec.step.is_none() && (is_main || proc.task == Some(Task::Reload));
        if reads_settings && proc.values.iter().any(|value| value.starts_with("fatal")) {
            return Fate::Fails(moment);
        }
        if is_main {
            let scripted = self.script.get_mut(name).and_then(Vec::pop);
            let by_image = self.loader.image().engine.filter(|_| name == "engine");
            if let Some(fate) = scripted.or(self.nature.get(name).copied()).or(by_image) {
                return fate;
            }
        }
        let mut time = if self.mishap(8) { self.some_time() } else { moment };
        // A start that is probed is probed every two seconds, which would be most of the run.
        if is_main && has_probe(&proc.spec) {
            time = time.min(Span::seconds(20));
        }
        match self.random.u8(..3) {
            _ if self.mishap(if is_main { 5 } else { 10 }) => Fate::Fails(time),
            0 => Fate::Writes(time),
            1 if is_main && proc.spec.uses_notify() => Fate::Reports(time),
            _ => Fate::ComesUp(time),
        }
    }

    /// Lets a recorded child run.
    pub fn release(&mut self, mut proc: Proc) {
        let (id, task, spec) = (proc.id, proc.task.unwrap(), proc.spec.clone());
        let is_service = task == Task::Main && spec.step.is_none();
        let main = self.main_of(&spec.name).map(|main| (main.id, main.up, main.hung));
        let fate = self.fate(&proc);
        let (Fate::Fails(time)
        | Fate::ComesUp(time)
        | Fate::Writes(time)
        | Fate::Reports(time)
        | Fate::Flaps(time)) = fate;
        let is_sick = |main: &Proc| main.values.iter().any(|value| value.starts_with("sick"));
        let checks = (self.main_of(&spec.name).is_some_and(is_sick).then_some(Checks::Fail))
            .or(self.loader.image().checks.filter(|_| spec.name == "engine"));
        let has_just_passed = self.life(&spec.name).has_passed_last_probe();
        let end = match (task, fate) {
            (Task::Probe(_), _) if checks == Some(Checks::Hang) => None,
            (Task::Probe(_), _)
                if checks.is_some_and(|it| it == Checks::Fail || has_just_passed) =>
            {
                Some((Span(5), FAILURE))
            }
            (Task::Main, _) if self.is_done_for_good(&spec) => Some((Span(1), Exit::SUCCESS)),
            (Task::Probe(_), _) if main.is_some_and(|(_, _, hung)| hung) => None,
            (Task::Probe(_), _) if main.is_none_or(|(_, up, _)| !up) => Some((Span(5), FAILURE)),
            (_, Fate::Fails(_) | Fate::Flaps(_)) => Some((time, FAILURE)),
            (Task::Test, _) if !self.condition_holds => Some((time, Exit::Code(NOT_APPLICABLE))),
            (Task::Repair(_), _) if self.mishap(4) => Some((time, Exit::Code(NOT_APPLICABLE))),
            _ => (!is_service).then_some((time, Exit::SUCCESS)),
        };
        if let Some((time, exit)) = end {
            self.plan_deed(time, id, Deed::End(exit));
        }
        if is_service {
            self.plan_deed(Span(1), id, Deed::Launch);
        }
        match fate {
            Fate::Fails(_) => {}
            Fate::Flaps(_) => self.plan_deed(Span(2), id, Deed::ComeUp),
            _ if is_service => self.plan_deed(Span(1).max(time), id, Deed::ComeUp),
            _ => {}
        }
        match fate {
            Fate::Writes(_) => proc.busy_until = self.now + time,
            Fate::Reports(_) => self.plan_deed(Span::seconds(MINUTE), id, Deed::Report),
            _ => {}
        }
        if let (Task::Reload, Some((main, ..))) = (task, main)
            && let Some(value) = proc.values.get(1)
        {
            self.find(main).unwrap().values[1].clone_from(value);
        }
        self.ram.procs.insert(id.pid, proc);
        // With no pid to go by, what it had left would be taken for its heir.
        let has_heir = spec.ready == Ready::Fork || spec.notify_from.is_some();
        if is_service && !has_heir && self.ram.procs.len() < 100 && self.mishap(5) {
            self.fork(id, None);
        }
    }

    fn fork(&mut self, parent: Process, task: Option<Task>) -> Process {
        let (id, now) = (self.new_process(), self.now);
        let parent = self.ram.procs[&parent.pid].clone();
        let child =
            Proc { id, task, born: now, busy_until: now, is_heir: task.is_some(), ..parent };
        self.ram.procs.insert(id.pid, child);
        id
    }

    pub fn deliver(&mut self, process: Process, signal: Signal) {
        let (ignores, delay) = (self.mishap(8), Span(self.random.u64(0..300)));
        let Some(proc) = self.find(process) else { return };
        if signal == Signal::SIGKILL || (signal == Signal::SIGTERM && !proc.hung && !ignores) {
            proc.stopping = true;
            let delay = if signal == Signal::SIGKILL { Span(1) } else { delay };
            self.plan_deed(delay, process, Deed::End(Exit::Signal(signal as i32)));
        }
    }

    pub fn perform(&mut self, process: Process, deed: Deed) {
        let now = self.now;
        let Some(proc) = self.find(process) else { return };
        let (job, spec) = (proc.job, proc.spec.clone());
        match deed {
            Deed::Launch if proc.is_child => {
                proc.seems_up |= spec.ready == Ready::Exec;
                self.tell(Event::Job(job, JobEvent::Launched));
            }
            Deed::Launch => {}
            Deed::Report if proc.up => {}
            Deed::Report => {
                self.plan_deed(Span::seconds(MINUTE), process, Deed::Report);
                if self.notify(job, Notice::Status(format!("at {}", now.0))) {
                    self.life(&spec.name).reported_at = now;
                }
            }
            Deed::ComeUp if proc.stopping => {}
            Deed::ComeUp => self.come_up(process),
            Deed::Ping if proc.hung || spec.watchdog().is_none() => {}
            Deed::Ping => {
                self.plan_deed(Span::seconds(HOUR / 2), process, Deed::Ping);
                self.notify(job, Notice::WatchdogPing);
            }
            Deed::End(exit) => self.end(process, exit),
        }
    }

    /// Says whether a supervisor has heard it, and lived to record it.
    fn notify(&mut self, job: JobId, notice: Notice) -> bool {
        self.tell(Event::Job(job, JobEvent::Notified(notice)));
        self.ram.supervisor.is_some()
    }

    fn come_up(&mut self, process: Process) {
        let is_heard = self.ram.supervisor.is_some();
        let proc = self.find(process).unwrap();
        let (job, spec) = (proc.job, proc.spec.clone());
        proc.up = true;
        proc.seems_up |= is_heard || has_probe(&spec) || spec.ready == Ready::Fork;
        self.life(&spec.name).has_client = false;
        if spec.ready == Ready::Fork {
            let heir = self.fork(process, Some(Task::Main));
            return self.give_way(process, heir);
        }
        if spec.uses_notify() && self.notify(job, Notice::Ready) && spec.notify_from.is_some() {
            self.hand_over(process);
        }
        self.perform(process, Deed::Ping);
    }

    /// No supervisor could know of an heir that it has not been told of, so that one gives up.
    fn hand_over(&mut self, process: Process) {
        let (heir, job) = (self.fork(process, Some(Task::Main)), self.ram.procs[&process.pid].job);
        self.notify(job, Notice::MainPid(heir.pid));
        if self.ram.records[&job].seeking {
            self.give_way(process, heir);
        } else {
            self.ram.procs.remove(&heir.pid);
        }
    }

    fn give_way(&mut self, process: Process, heir: Process) {
        self.note(&("an heir", process.pid, heir.pid));
        let name = self.ram.procs[&process.pid].spec.name.clone();
        let by_image = self.loader.image().engine.filter(|_| name == "engine");
        if let Some(Fate::Flaps(time)) = self.nature.get(&name).copied().or(by_image) {
            self.plan_deed(time, heir, Deed::End(FAILURE));
        }
        self.find(process).unwrap().task = None;
        self.end(process, Exit::SUCCESS);
    }

    fn end(&mut self, process: Process, mut exit: Exit) {
        let proc = self.ram.procs[&process.pid].clone();
        let runner = proc.spec.step.as_ref().filter(|_| proc.task == Some(Task::Main));
        if runner.is_some() && exit != Exit::SUCCESS && self.mishap(3) {
            self.fork(process, None);
        }
        self.ram.procs.remove(&process.pid);
        self.note(&(&proc.spec.name, proc.task, process.pid, exit));
        self.witness_end(&proc, exit);
        let last = if proc.spec.post_start.is_empty() { Task::Main } else { Task::Keep };
        if let Some(step) = proc.spec.step.as_ref().filter(|step| step.run == Run::Once)
            && (proc.task, exit) == (Some(last), Exit::SUCCESS)
        {
            let version = self.ram.records.get(&proc.job).map_or(step.version, |it| it.version);
            let recorded = self.flash.journal.entry(proc.spec.name.clone()).or_default();
            *recorded = version.max(*recorded);
        }
        if runner.is_some() {
            self.ram.results.insert(proc.job, (process, exit));
        } else if !proc.is_child {
            exit = Exit::Unknown;
        }
        let watched = self.ram.supervisor.as_mut().and_then(|it| it.watched.remove(&process.start));
        if let Some((job, role)) = watched {
            self.tell(Event::Job(job, JobEvent::Exited(role, exit)));
        }
    }
}
