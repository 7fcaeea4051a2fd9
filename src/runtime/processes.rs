//! The jobs' processes, from the supervisor's side: starting, signalling, and seeing them end.

use super::reactor::{Reactor, Timer};
use super::token::Token;
use crate::base::error::Result;
use crate::base::process::{Exit, Process};
use crate::base::time::Span;
use crate::child::{self, Report};
use crate::policy::{Event, JobEvent, JobId, Role, Topic};
use crate::sys::descriptors::{self, Child};
use crate::sys::{pidfd, process, sockets, spawn};
use nix::poll::PollFlags;
use nix::sys::signal::Signal;
use std::os::fd::OwnedFd;

/// How often adopted processes are looked at where there is no pidfd.
const POLL_INTERVAL: Span = Span(250);

#[derive(Default)]
pub struct Processes {
    /// Our own children, until they are reaped.
    children: Vec<(i32, JobId, Role)>,
    /// The processes that we watch and did not fork. Those without a pidfd are polled.
    adopted: Vec<(JobId, Role, Process, Option<OwnedFd>)>,
    jobs: Vec<Handles>,
}

#[derive(Default)]
struct Handles {
    /// By role: the channel to a child that has yet to exec.
    channels: [Option<OwnedFd>; 3],
    /// The session of the last main process, for as long as that number cannot be a stranger's.
    session: Option<i32>,
    /// The process group of the main process.
    group: Option<i32>,
}

impl Processes {
    fn of(&mut self, job: JobId) -> &mut Handles {
        if self.jobs.len() <= job {
            self.jobs.resize_with(job + 1, Handles::default);
        }
        &mut self.jobs[job]
    }

    pub fn forget(&mut self, job: JobId) {
        *self.of(job) = Handles::default();
    }

    pub fn session(&self, job: JobId) -> Option<i32> {
        self.jobs.get(job)?.session
    }

    pub fn forget_session(&mut self, job: JobId) {
        self.of(job).session = None;
    }

    /// The child waits until it is released.
    pub fn fork(
        &mut self,
        reactor: &Reactor,
        id: JobId,
        role: Role,
        body: &dyn Fn(&Child, &OwnedFd) -> i32,
    ) -> Result<Process> {
        let (ours, theirs) = sockets::pair()?;
        reactor.watch(&ours, Token::Channel(id, role))?;
        let pid = spawn::fork(&mut |child| body(child, &theirs))?;
        // Its start time takes a descriptor to read, and the pair may have been the last two.
        drop(theirs);
        self.children.push((pid, id, role));
        let handles = self.of(id);
        handles.channels[role as usize] = Some(ours);
        if role == Role::Main {
            handles.session = Some(pid);
            handles.group = Some(pid);
        }
        // Without /proc it cannot be adopted, but it can still be supervised.
        Ok(process::stat(pid).map_or(Process { pid, start: 0 }, |stat| stat.process))
    }

    pub fn release(&mut self, id: JobId, role: Role) {
        self.of(id).channels[role as usize]
            .as_ref()
            .map(|channel| sockets::send(channel, child::GO));
    }

    /// Gives the start times of all children, now that /proc is there.
    pub fn identify(&self, reactor: &mut Reactor) {
        for (pid, id, role) in &self.children {
            process::stat(*pid)
                .into_iter()
                .for_each(|stat| reactor.tell_job(*id, JobEvent::Identified(*role, stat.process)));
        }
    }

    pub fn hear(
        &mut self,
        reactor: &mut Reactor,
        id: JobId,
        role: Role,
        mask: &dyn Fn(&str) -> String,
    ) {
        let slot = &mut self.of(id).channels[role as usize];
        while let Some(message) = slot.as_ref().and_then(|channel| sockets::receive(channel, false))
        {
            match Report::parse(&message) {
                Some(Report::Failure(cause)) => {
                    // Its exit comes next, and the channel's end must not read as a launch.
                    *slot = None;
                    reactor.tell_job(id, JobEvent::LastWords(role, mask(cause)));
                }
                Some(Report::Warning(text)) => reactor.warn(Topic::Launch(id), text.into()),
                Some(Report::Blocked(cause)) => {
                    reactor.tell_job(id, JobEvent::Blocked(mask(cause)))
                }
                Some(Report::Lost(loss)) => reactor.tell(Event::Repaired(Some(loss))),
                Some(Report::StepPid(pid)) => reactor.tell_job(id, JobEvent::StepPid(pid)),
                None => {
                    *slot = None;
                    if role == Role::Main {
                        reactor.tell_job(id, JobEvent::Launched);
                    }
                }
            }
        }
    }

    pub fn signal(&self, role: Role, target: Process, signal: Signal) {
        let is_child = self.children.iter().any(|(pid, ..)| *pid == target.pid);
        let whole_group = role != Role::Main && (is_child || process::stat_of(target).is_some());
        // A child that has only just been forked has no group of its own yet.
        if whole_group && process::signal_pid(-target.pid, signal) {
            return;
        }
        if is_child {
            process::signal_pid(target.pid, signal);
        } else if target.start != 0 {
            process::signal(target, signal);
        }
    }

    /// Whose the reaped process was. An adopted one comes to us when its parent dies.
    pub fn reaped(&mut self, pid: i32) -> Option<(JobId, Role)> {
        let adopted = self.adopted.iter().find(|(_, _, process, _)| process.pid == pid);
        let child = self.children.iter().position(|(child, ..)| *child == pid);
        let child = child.map(|index| self.children.swap_remove(index));
        let (id, role) =
            child.map(|(_, id, role)| (id, role)).or(adopted.map(|(id, role, ..)| (*id, *role)))?;
        // A check leaves nothing behind. While its group has members, no stranger can have that number.
        if role == Role::Probe {
            process::signal_pid(-pid, Signal::SIGKILL);
        }
        Some((id, role))
    }

    /// Lets go of a process that has ended, or is no longer the job's main one.
    pub fn drop_role(&mut self, id: JobId, role: Role) {
        self.of(id).channels[role as usize] = None;
        self.adopted.retain(|(job, other, ..)| (*job, *other) != (id, role));
    }

    /// The process group of the main process that has just ended, if others are left in it.
    pub fn group_left(&mut self, id: JobId) -> Option<i32> {
        self.of(id).group.take().filter(|group| process::is_leaderless_group(*group))
    }

    /// Watches `main` in place of the job's main process.
    pub fn follow(&mut self, reactor: &mut Reactor, id: JobId, main: Process) -> Option<Exit> {
        self.children.retain(|(_, job, role)| (*job, *role) != (id, Role::Main));
        self.drop_role(id, Role::Main);
        self.adopt(reactor, id, Role::Main, main)
    }

    /// Starts watching a process that we did not fork. Returns its exit if it has already ended.
    pub fn adopt(
        &mut self,
        reactor: &mut Reactor,
        id: JobId,
        role: Role,
        adopted: Process,
    ) -> Option<Exit> {
        // Opened before the check, so that it cannot be a later owner of the pid.
        let handle = pidfd::open(adopted.pid);
        let stat = process::stat_of(adopted);
        // Across a re-exec, children stay children; and a daemon that has forked becomes one.
        if stat.as_ref().is_some_and(|stat| stat.parent == process::own_pid()) {
            self.children.retain(|(pid, ..)| *pid != adopted.pid);
            self.children.push((adopted.pid, id, role));
        } else if let Some(exit) = process::exit_of(adopted) {
            return Some(exit);
        } else {
            let handle =
                handle.ok().filter(|handle| reactor.watch(handle, Token::Pidfd(id, role)).is_ok());
            if handle.is_none() {
                reactor.wake_in(Timer::Adopted, POLL_INTERVAL);
            }
            self.adopted.push((id, role, adopted, handle));
        }
        if role == Role::Main {
            self.of(id).session = Some(stat.as_ref().map_or(adopted.pid, |stat| stat.session));
            self.of(id).group = Some(stat.map_or(adopted.pid, |stat| stat.group));
        }
        None
    }

    /// The exit of an adopted process: of the one that `only` names, or else of any that is polled.
    pub fn next_departed(
        &mut self,
        reactor: &mut Reactor,
        only: Option<(JobId, Role)>,
    ) -> Option<(JobId, Role, Exit)> {
        for (id, role, adopted, handle) in &mut self.adopted {
            if only.map_or(handle.is_none(), |only| only == (*id, *role)) {
                if let Some(exit) = process::exit_of(*adopted) {
                    return Some((*id, *role, exit));
                }
                // A pidfd that has spoken has no more to say, if it was /proc that could not be read.
                handle.take_if(|handle| descriptors::is_ready(handle, PollFlags::POLLIN));
                reactor.wake_in(Timer::Adopted, POLL_INTERVAL);
            }
        }
        None
    }
}
