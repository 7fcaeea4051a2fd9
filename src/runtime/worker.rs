//! Forked helpers, for work that may block or leave a large heap behind. Each answers with one
//! JSON value, and dies with the supervisor.

use super::Runtime;
use super::token::Token;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::protocol::object;
use crate::sys::{process, spawn};
use nix::sys::signal::Signal;
use serde_json::Value;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// One of each runs at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Errand {
    Config,
    Survey,
    Settings,
    Holds,
    History,
    Upgrade,
}

impl Errand {
    pub const ALL: [Self; 6] =
        [Self::Config, Self::Survey, Self::Settings, Self::Holds, Self::History, Self::Upgrade];
}

pub type Outcome = Result<Value>;

struct Worker {
    /// `None` once it has been reaped.
    pid: Option<i32>,
    stream: UnixStream,
    answer: Vec<u8>,
}

#[derive(Default)]
pub struct Workers([Option<Worker>; Errand::ALL.len()]);

impl Workers {
    pub fn is_running(&self, errand: Errand) -> bool {
        self.0[errand as usize].is_some()
    }

    pub fn are_idle(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn includes(&self, pid: i32) -> bool {
        self.0.iter().flatten().any(|worker| worker.pid == Some(pid))
    }

    pub fn reaped(&mut self, pid: i32) {
        self.0
            .iter_mut()
            .flatten()
            .for_each(|worker| worker.pid = worker.pid.filter(|own| *own != pid));
    }

    pub fn cancel(&mut self, errand: Errand) {
        if let Some(pid) = self.0[errand as usize].take().and_then(|worker| worker.pid) {
            process::signal_pid(pid, Signal::SIGKILL);
        }
    }
}

impl Runtime {
    /// Runs `work` in a helper, in place of one that has the same errand. The outcome always
    /// comes to `worker_done`: at once, if there can be no helper.
    pub(super) fn start_worker(&mut self, errand: Errand, work: &dyn Fn(&Self) -> Outcome) {
        self.workers.cancel(errand);
        match self.fork_worker(errand, work) {
            Ok(worker) => self.workers.0[errand as usize] = Some(worker),
            Err(cause) => {
                self.make_room();
                self.worker_done(errand, Err(cause));
            }
        }
    }

    fn fork_worker(&self, errand: Errand, work: &dyn Fn(&Self) -> Outcome) -> Result<Worker> {
        let (stream, mut theirs) = UnixStream::pair().cannot("make", "a socket pair")?;
        stream.set_nonblocking(true).cannot("make", "a socket pair")?;
        self.watcher.watch(&stream, Token::Worker(errand))?;
        let supervisor = process::own_pid();
        let pid = spawn::fork(&mut |child| {
            if !spawn::die_with(supervisor) {
                return 1;
            }
            // A Ctrl-C at the terminal is for the supervisor alone.
            let _ = nix::unistd::setsid();
            spawn::rename(c"helper");
            child.close_all_but(&[theirs.as_raw_fd()]);
            let answer = match work(self) {
                Ok(value) => object(&mut [("ok", value)]),
                Err(cause) => object(&mut [("error", cause.text.into())]),
            };
            i32::from(theirs.write_all(answer.to_string().as_bytes()).is_err())
        })?;
        Ok(Worker { pid: Some(pid), stream, answer: Vec::new() })
    }

    pub(super) fn hear_worker(&mut self, errand: Errand) {
        let Some(worker) = &mut self.workers.0[errand as usize] else { return };
        if worker
            .stream
            .read_to_end(&mut worker.answer)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            return;
        }
        let mut answer: Value = serde_json::from_slice(&worker.answer).unwrap_or_default();
        self.workers.0[errand as usize] = None;
        let outcome = answer.get_mut("ok").map(Value::take);
        self.worker_done(
            errand,
            outcome
                .ok_or_else(|| answer["error"].as_str().unwrap_or("a helper process died").into()),
        );
    }

    fn worker_done(&mut self, errand: Errand, outcome: Outcome) {
        self.revision += 1;
        match errand {
            Errand::Config => self.config_read(outcome),
            Errand::Survey => self.surveyed(outcome),
            Errand::Settings => self.settings_stored(outcome.map(drop)),
            Errand::Holds => self.holds_stored(outcome.map(drop)),
            Errand::History => self.history_flushed(outcome),
            Errand::Upgrade => self.upgrade_checked(outcome.map(drop)),
        }
    }
}
