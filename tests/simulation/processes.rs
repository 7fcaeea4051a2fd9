//! The jobs' processes, which do things in their own time.

use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::loader::Checks;
use crate::machine::{HOUR, Happening, MINUTE, Machine};
use crate::plan::{self, Ready, Run};
use crate::policy::{Event, JobEvent, JobId, NOT_APPLICABLE, Task, saved};
use crate::protocol::JobState;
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
    pub has_said_stopping: bool,
    /// For a worker: the pid of the main process in whose group it is. It holds the service's port.
    /// A shim has left that group.
    pub group: Option<i32>,
    /// Until then the supervisor has promised to wait: for `READY=1`, and for its exit.
    pub reloading_until: Time,
    pub extended_until: Time,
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
    /// `RELOADING=1`, and then `READY=1`.
    BeginReload,
    EndReload,
    /// `STOPPING=1`, of its own accord.
    Leave,
    /// `EXTEND_TIMEOUT_USEC=`, while it is being stopped.
    Linger(Span),
    End(Exit),
}

pub fn has_probe(spec: &plan::Job) -> bool {
    spec.health.len() > usize::from(spec.watchdog().is_some())
}

impl Machine {
    pub fn new_process(&mut self) -> Process {
        let groups: Vec<i32> = self.ram.procs.values().filter_map(|proc| proc.group).collect();
        let is_free = |pid: &i32| !self.ram.procs.contains_key(pid) && !groups.contains(pid);
        let free: Vec<i32> = PIDS.filter(is_free).take(4).collect();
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
        if is_main && self.procs_of(name).any(|it| it.group.is_some()) {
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
        if let (Task::Reload, Some((main, true, false))) = (task, main)
            && spec.uses_notify()
            && self.random.bool()
        {
            self.plan_deed(Span(1), main, Deed::BeginReload);
        }
        self.ram.procs.insert(id.pid, proc);
        // With no pid to go by, what it had left would be taken for its heir.
        let has_heir = spec.ready == Ready::Fork || spec.notify_from.is_some();
        if is_service && !has_heir && self.ram.procs.len() < 100 && self.mishap(5) {
            let child = self.fork(id, None);
            let is_port_free = self.procs_of("engine").all(|it| it.group.is_none());
            if spec.name == "engine" && is_port_free && self.random.bool() {
                self.find(child).unwrap().group = Some(id.pid);
            }
        }
    }

    pub fn fork(&mut self, parent: Process, task: Option<Task>) -> Process {
        let (id, now) = (self.new_process(), self.now);
        let parent = self.ram.procs[&parent.pid].clone();
        let child =
            Proc { id, task, born: now, busy_until: now, is_heir: task.is_some(), ..parent };
        self.ram.procs.insert(id.pid, child);
        id
    }

    pub fn deliver(&mut self, process: Process, signal: Signal) {
        let (ignores, delay) = (self.mishap(8), Span(self.random.u64(0..300)));
        let lingers = self.mishap(4).then(|| Span::seconds(self.random.u64(1..200)));
        let Some(proc) = self.find(process) else { return };
        let is_serving = proc.task == Some(Task::Main) && proc.up && !proc.hung && !proc.stopping;
        if let Some(span) = lingers
            && signal == Signal::SIGTERM
            && is_serving
            && proc.spec.uses_notify()
        {
            proc.stopping = true;
            self.plan_deed(Span(1), process, Deed::Linger(span));
        } else if signal == Signal::SIGKILL || (signal == Signal::SIGTERM && !proc.hung && !ignores)
        {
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
            Deed::BeginReload if !proc.up || proc.stopping => {}
            Deed::BeginReload => {
                let time = if self.mishap(4) { self.some_time() } else { Span(500) };
                self.plan_deed(time, process, Deed::EndReload);
                if self.notify_if_ready(job, &spec, Notice::Reloading) {
                    self.find(process).unwrap().reloading_until = now + spec.stop_timeout;
                }
            }
            Deed::EndReload if !proc.up => {}
            Deed::EndReload => {
                proc.reloading_until = Time(0);
                self.notify(job, Notice::Ready);
            }
            Deed::Leave => {
                (proc.up, proc.has_said_stopping) = (false, true);
                // One that hangs on its way out can be found out only by what it has said.
                if !self.notify_if_ready(job, &spec, Notice::Stopping) || self.random.bool() {
                    self.plan_deed(Span(500), process, Deed::End(FAILURE));
                }
            }
            Deed::Linger(span) => {
                self.plan_deed(span, process, Deed::End(Exit::Signal(Signal::SIGTERM as i32)));
                if self.notify(job, Notice::Extend(Span(span.0 + 1))) {
                    self.find(process).into_iter().for_each(|it| it.extended_until = now + span);
                }
            }
            Deed::End(exit) => self.end(process, exit),
        }
    }

    /// Says whether a supervisor has heard it, and lived to record it.
    fn notify(&mut self, job: JobId, notice: Notice) -> bool {
        self.tell(Event::Job(job, JobEvent::Notified(notice)));
        self.ram.supervisor.is_some()
    }

    /// These messages count only from a service that `status` shows as ready.
    fn notify_if_ready(&mut self, job: JobId, spec: &plan::Job, notice: Notice) -> bool {
        self.state_of(&spec.name) == Some(JobState::Ready) && self.notify(job, notice)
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
        let is_sought = |job: &saved::Job| job.succession.search.is_some();
        if self.known_record(job).as_ref().is_some_and(is_sought) {
            self.give_way(process, heir);
        } else {
            self.ram.procs.remove(&heir.pid);
        }
    }

    /// What the supervisor knows of a job, or its successor will.
    fn known_record(&self, job: JobId) -> Option<saved::Job> {
        match &self.ram.supervisor {
            Some(supervisor) => supervisor.policy.jobs().job(job).map(|job| job.save()),
            None => self.ram.records.get(&job).cloned(),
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
            let version =
                self.known_record(proc.job).map_or(step.version, |it| it.revisions.version);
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
            let events = self.events_at_exit(process, role, exit);
            self.supervisor().events.extend(events.map(|event| Event::Job(job, event)));
            self.settle();
        }
    }
}
