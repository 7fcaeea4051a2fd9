//! The jobs' processes, from the supervisor's side: starting, signalling, and seeing them end.

use super::Runtime;
use super::notes::Topic;
use super::token::{Timer, Token};
use crate::base::error::Result;
use crate::base::process::{Exit, Process};
use crate::base::time::Span;
use crate::child::{self, Launch};
use crate::policy::{JobEvent, JobId, Role, Task};
use crate::sys::{pidfd, process, sockets, spawn};
use nix::sys::signal::Signal;
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

/// How often adopted processes are looked at where there is no pidfd.
const POLL_INTERVAL: Span = Span(250);

#[derive(Default)]
pub struct Processes {
    /// Our own children, until they are reaped.
    children: BTreeMap<i32, (JobId, Role)>,
    /// Adopted processes that have no pidfd.
    polled: Vec<(JobId, Role)>,
    jobs: Vec<Handles>,
}

#[derive(Default)]
pub struct Handles {
    /// By role: the channel to a child that has yet to exec, or an adopted process's pidfd.
    channels: [Option<OwnedFd>; 3],
    pidfds: [Option<OwnedFd>; 3],
    /// The session of the last main process, for as long as that number cannot be a stranger's.
    pub session: Option<i32>,
    /// A digest of the record as it is stored.
    pub stored: u64,
}

impl Processes {
    pub fn of(&mut self, job: JobId) -> &mut Handles {
        if self.jobs.len() <= job {
            self.jobs.resize_with(job + 1, Handles::default);
        }
        &mut self.jobs[job]
    }

    pub fn forget(&mut self, job: JobId) {
        *self.of(job) = Handles::default();
    }
}

impl Runtime {
    pub(super) fn spawn(&mut self, id: JobId, task: Task) {
        let role = task.role();
        // Also if the fork fails: the sweep that follows must not go by an old number.
        if matches!(task, Task::Main | Task::PreStart(_)) {
            self.processes.of(id).session = None;
        }
        let mut forked = self.fork_child(id, task);
        if forked.is_err() {
            self.make_room();
            forked = self.fork_child(id, task);
        }
        let (child, channel) = match forked {
            Ok(forked) => forked,
            Err(cause) => return self.answer(id, JobEvent::Spawned(role, Err(cause.into()))),
        };
        self.processes.children.insert(child.pid, (id, role));
        self.answer(id, JobEvent::Spawned(role, Ok(child)));
        self.store_record(id);
        sockets::send(&channel, child::GO);
        let handles = self.processes.of(id);
        handles.channels[role as usize] = Some(channel);
        if task == Task::Main {
            handles.session = Some(child.pid);
        }
    }

    fn fork_child(&mut self, id: JobId, task: Task) -> Result<(Process, OwnedFd)> {
        let spec = self.policy.job(id).map(|job| job.spec.clone()).ok_or("the job is gone")?;
        self.open_output(id, task == Task::Main && spec.uses_notify())?;
        if task == Task::Main {
            self.warnings.clear(Topic::Launch(id));
            for listen in &spec.listen {
                self.listen(id, &spec.name, listen)?;
            }
            if let Some(records) = self.records.as_ref().filter(|_| spec.step.is_some()) {
                // If this fails, no earlier result can be there either.
                let _ = records.clear_result(id);
            }
        }
        let (ours, theirs) = sockets::pair()?;
        self.watcher.watch(&ours, Token::Channel(id, task.role()))?;
        let job = self.policy.job(id).ok_or("the job is gone")?;
        let pid = spawn::fork(&mut |child| {
            let output = self.output(id);
            let listens = spec.listen.iter().filter(|_| task == Task::Main);
            let sockets: Vec<_> =
                listens.filter_map(|listen| self.listeners.get(&listen.path)).collect();
            Launch {
                job,
                task,
                plan: &self.current.plan,
                layers: &self.current.layers,
                state_known: self.current.state_known,
                dir: &self.dir,
                records: self.records.as_ref(),
                cgroups: self.cgroups.as_ref(),
                oom_protected: self.oom_protected,
                has_pipe: output.is_some_and(|output| output.pipe.is_some()),
                notify_name: output.and_then(|output| Some(output.notify.as_ref()?.1.as_str())),
                sockets: &sockets,
                child,
                channel: &theirs,
            }
            .run()
        })?;
        // Its start time takes a descriptor to read, and the pair may have been the last two.
        drop(theirs);
        // Without /proc it cannot be adopted, but it can still be supervised.
        Ok((process::stat(pid).map_or(Process { pid, start: 0 }, |stat| stat.process), ours))
    }

    pub(super) fn hear_child(&mut self, id: JobId, role: Role) {
        while let Some(channel) = &self.processes.of(id).channels[role as usize]
            && let Some(message) = sockets::receive(channel, false)
        {
            match child::Report::parse(&message) {
                Some(child::Report::Failure(cause)) => {
                    // Its exit comes next, and the channel's end must not read as a launch.
                    self.processes.of(id).channels[role as usize] = None;
                    self.tell_job(id, JobEvent::Complained(role, self.current.mask(cause)));
                }
                Some(child::Report::Warning(text)) => self.warn(Topic::Launch(id), text),
                Some(child::Report::StepPid(pid)) => self.tell_job(id, JobEvent::StepPid(pid)),
                None => {
                    self.processes.of(id).channels[role as usize] = None;
                    if role == Role::Main {
                        self.tell_job(id, JobEvent::Launched);
                    }
                }
            }
        }
    }

    pub(super) fn signal(&self, role: Role, target: Process, signal: Signal) {
        let is_child = self.processes.children.contains_key(&target.pid);
        let whole_group = role != Role::Main && (is_child || process::stat_of(target).is_some());
        // A child that has only just been forked has no group of its own yet.
        if whole_group && process::signal_pid(-target.pid, signal) {
            return;
        }
        if is_child {
            process::signal_pid(target.pid, signal);
        } else {
            process::signal(target, signal);
        }
    }

    /// Also collects the orphans that come to a subreaper, or to PID 1.
    pub(super) fn reap(&mut self) {
        while let Some((pid, exit)) = process::reap() {
            match self.processes.children.remove(&pid) {
                Some((id, role)) => {
                    // A check leaves nothing behind. While its group has members, no stranger
                    // can have that number.
                    if role == Role::Probe {
                        process::signal_pid(-pid, Signal::SIGKILL);
                    }
                    self.ended(id, role, exit);
                }
                None => self.workers.reaped(pid),
            }
        }
    }

    fn ended(&mut self, id: JobId, role: Role, exit: Exit) {
        // All that it said comes before its exit.
        self.hear_child(id, role);
        if role == Role::Main {
            self.hear_notices(id);
        }
        self.flush_output(id);
        let handles = self.processes.of(id);
        (handles.channels[role as usize], handles.pidfds[role as usize]) = (None, None);
        self.tell_job(id, JobEvent::Exited(role, self.true_exit(id, role, exit)));
    }

    /// A runner ends as its step did, unless it left no word.
    pub(super) fn true_exit(&self, id: JobId, role: Role, exit: Exit) -> Exit {
        let runner = self
            .policy
            .job(id)
            .filter(|job| job.record.step && role == Role::Main)
            .and_then(|job| job.process(role));
        runner.and_then(|runner| self.records.as_ref()?.result(id, runner)).unwrap_or(exit)
    }

    /// Starts watching a process from a run record. Returns its exit if it has already ended.
    pub(super) fn watch_adopted(
        &mut self,
        id: JobId,
        role: Role,
        adopted: Process,
    ) -> Option<Exit> {
        // Opened before the check, so that it cannot be a later owner of the pid.
        let handle = pidfd::open(adopted.pid);
        // Across a re-exec, children stay children.
        if process::stat_of(adopted).is_some_and(|stat| stat.parent == process::own_pid()) {
            self.processes.children.insert(adopted.pid, (id, role));
        } else if let Some(exit) = process::exit_of(adopted) {
            return Some(exit);
        } else if let Some(handle) =
            handle.ok().filter(|handle| self.watcher.watch(handle, Token::Pidfd(id, role)).is_ok())
        {
            self.processes.of(id).pidfds[role as usize] = Some(handle);
        } else {
            self.poll_later(id, role);
        }
        if role == Role::Main {
            self.processes.of(id).session = Some(adopted.pid);
        }
        None
    }

    fn poll_later(&mut self, id: JobId, role: Role) {
        self.processes.polled.push((id, role));
        self.wake_in(Timer::Adopted, POLL_INTERVAL);
    }

    pub(super) fn check_adopted(&mut self, id: JobId, role: Role) {
        let adopted = self.policy.job(id).and_then(|job| job.process(role));
        let Some(adopted) =
            adopted.filter(|adopted| !self.processes.children.contains_key(&adopted.pid))
        else {
            return;
        };
        match process::exit_of(adopted) {
            Some(exit) => self.ended(id, role, exit),
            None => self.poll_later(id, role),
        }
    }

    pub(super) fn poll_adopted(&mut self) {
        for (id, role) in std::mem::take(&mut self.processes.polled) {
            self.check_adopted(id, role);
        }
    }
}
