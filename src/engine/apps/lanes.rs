//! The children that carry out an app's tasks, one in each lane.

use super::Site;
use crate::base::decode::from_json;
use crate::base::error::{Explain, Result};
use crate::base::read;
use crate::base::time::Time;
use crate::engine::verify::json;
use crate::policy::apps::{AppEvent, Keeper, Lane, Record, Stamp, Task};
use crate::protocol::{object, to_json};
use crate::sys::{clock, process, spawn};
use nix::sys::signal::Signal;
use nix::unistd::{Pid, setpgid};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::io::{PipeReader, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

struct Child {
    task: Task,
    pid: i32,
    answer: PipeReader,
}

pub struct Lanes<'a> {
    site: &'a Site,
    children: Vec<Child>,
    /// Of the tasks that could not be begun.
    failures: Vec<(Task, Value)>,
}

fn failure(cause: &str) -> Value {
    object(&mut [("error", cause.into())])
}

fn outcome<T: DeserializeOwned>(answer: &Value) -> Result<T, String> {
    from_json(&answer["done"])
        .ok_or_else(|| answer["error"].as_str().unwrap_or("its helper was killed").into())
}

fn event(task: &Task, answer: &Value) -> AppEvent {
    match task {
        Task::Fetch(_) => AppEvent::Fetched(outcome(answer)),
        Task::Prune => AppEvent::Pruned,
        Task::Compose(_) => AppEvent::Composed(outcome(answer)),
        Task::Look(_) => AppEvent::Looked(outcome(answer)),
    }
}

impl<'a> Lanes<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, children: Vec::new(), failures: Vec::new() }
    }

    fn carry_out(&self, task: &Task, record: &Record) -> Result<Value> {
        Ok(match task {
            Task::Fetch(source) => to_json(&self.site.fetch(source, record)?),
            Task::Prune => self.site.prune(record)?.into(),
            Task::Compose(version) => self.site.compose(*version)?.into(),
            Task::Look(start) => to_json(&self.site.look(start)?),
        })
    }

    fn spawn(&self, task: Task, record: &Record) -> Result<Child> {
        let ((answer, mut writer), keeper) =
            (std::io::pipe().cannot("make", "a pipe")?, process::own_pid());
        let pid = spawn::fork(&mut |child| {
            child.close_all_but(&[writer.as_raw_fd()]);
            spawn::ignore_broken_pipe();
            if spawn::die_with(keeper) {
                let done = |value| object(&mut [("done", value)]);
                let answer =
                    self.carry_out(&task, record).map_or_else(|cause| failure(&cause), done);
                let _ = writer.write_all(answer.to_string().as_bytes());
            }
            0
        })?;
        // Its group takes in Compose, and the helpers of that.
        let _ = setpgid(Pid::from_raw(pid), Pid::from_raw(pid));
        Ok(Child { task, pid, answer })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.children.iter().map(|child| child.answer.as_fd())
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The outcome of a task that has ended.
    pub fn next_event(&mut self) -> Option<AppEvent> {
        if let Some((task, answer)) = self.failures.pop() {
            return Some(event(&task, &answer));
        }
        let index =
            self.children.iter().position(|child| super::keeper::is_readable(&child.answer))?;
        let (mut child, mut answer) = (self.children.remove(index), Vec::new());
        let _ = read::append_all(&mut child.answer, &mut answer);
        process::wait_for(child.pid);
        Some(event(&child.task, &json::decode(&answer)))
    }
}

impl Keeper for Lanes<'_> {
    fn now(&self) -> Time {
        clock::now()
    }

    fn date(&self) -> u64 {
        clock::date()
    }

    fn stamp(&self) -> Stamp {
        self.site.stamp()
    }

    fn store(&mut self, record: &Record) -> Result<(), String> {
        Ok(self.site.shelf.write_record(record)?)
    }

    fn begin(&mut self, task: Task, record: &Record) {
        self.cancel(task.lane());
        match self.spawn(task.clone(), record) {
            Ok(child) => self.children.push(child),
            Err(cause) => self.failures.push((task, failure(&cause))),
        }
    }

    fn cancel(&mut self, lane: Lane) {
        self.failures.retain(|(task, _)| task.lane() != lane);
        if let Some(index) = self.children.iter().position(|child| child.task.lane() == lane) {
            let pid = self.children.remove(index).pid;
            process::signal_pid(-pid, Signal::SIGKILL);
            process::wait_for(pid);
        }
    }
}
