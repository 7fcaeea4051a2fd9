//! A forked child on its way to a job's command. It may block, which the loop may not; and it
//! tells the supervisor which stage failed.

mod builtin;
pub mod command;
#[cfg(feature = "confine")]
mod confine;
mod context;
mod directories;
mod environment;
mod facts;
mod http;
mod only_if;
pub mod owners;
mod repair;
mod runner;
mod setup;
mod turns;

pub use environment::{DIR_VARIABLE, JOB_VARIABLE, PID_VARIABLE};
pub use runner::RUNNER_NAME;

use crate::base::error::Explain;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::plan::settings::Layers;
use crate::plan::{Control, Probe};
use crate::policy::{Job, Role, Task};
use crate::protocol::Loss;
use crate::store::paths::RuntimeDir;
use crate::store::records::Records;
use crate::store::versioned;
use crate::sys::cgroup::Tree;
use crate::sys::descriptors::Child;
use crate::sys::{accounts, files, process, sockets};
use nix::unistd::setsid;
use std::os::fd::{AsRawFd, OwnedFd};

/// Sent by the supervisor once the child is on record. If the channel closes first, the child
/// exits, since no supervisor would know of it.
pub const GO: &[u8] = b"go";
/// As from a shell that cannot run a command.
const SETUP_FAILED: i32 = 127;

pub enum Report<'a> {
    Failure(&'a str),
    Warning(&'a str),
    StepPid(i32),
    /// What a start hook waits for; empty when it goes on.
    Blocked(&'a str),
    Lost(Loss),
}

impl<'a> Report<'a> {
    /// `None` is the end of the channel.
    pub fn parse(message: &'a str) -> Option<Self> {
        match message.split_at_checked(1)? {
            ("F", cause) => Some(Self::Failure(cause)),
            ("P", pid) => pid.parse().ok().map(Self::StepPid),
            ("B", cause) => Some(Self::Blocked(cause)),
            ("L", loss) => versioned::decode(loss.as_bytes()).map(Self::Lost),
            (_, text) => Some(Self::Warning(text)),
        }
    }

    fn send(&self, channel: &OwnedFd) {
        let message = match self {
            Self::Failure(cause) => format!("F{cause}"),
            Self::Warning(text) => format!("W{text}"),
            Self::StepPid(pid) => format!("P{pid}"),
            Self::Blocked(cause) => format!("B{cause}"),
            Self::Lost(loss) => format!("L{}", versioned::encode(1, loss)),
        };
        sockets::send(channel, message.as_bytes());
    }
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub job: &'a Job,
    pub task: Task,
    pub plan: &'a Plan,
    pub layers: &'a Layers,
    /// The state folder has been read, so it is the true one.
    pub state_known: bool,
    pub state_dir: &'a str,
    /// The whole system is stopping.
    pub is_shutdown: bool,
    /// A service's repair runs this step, so what it writes must reach the disk.
    pub is_repair: bool,
    /// What the step runs `on`, as JSON.
    pub event: Option<&'a str>,
    pub dir: &'a RuntimeDir,
    pub records: Option<&'a Records>,
    pub cgroups: Option<&'a Tree>,
    /// The supervisor's OOM score is lowered, so a child must undo that.
    pub oom_protected: bool,
    /// The supervisor reads the job's pipe.
    pub has_pipe: bool,
    pub notify_name: Option<&'a str>,
    /// The listening sockets to pass on.
    pub sockets: &'a [&'a OwnedFd],
    pub child: &'a Child,
    pub channel: &'a OwnedFd,
}

/// Also for the job's log, which is standard error by now.
fn say(text: &str) {
    crate::base::print::error(&format!("stoker: {}", crate::base::text::printable(text)));
}

impl Launch<'_> {
    pub fn run(self) -> i32 {
        let mut keep = vec![self.channel.as_raw_fd()];
        keep.extend(self.sockets.iter().map(|socket| socket.as_raw_fd()));
        keep.extend(self.records.map(|records| records.0.as_raw_fd()));
        self.child.close_all_but(&keep);
        let _ = setsid();
        let redirected = self.redirect();
        if sockets::receive(self.channel, true).is_none_or(|message| message.as_bytes() != GO) {
            return SETUP_FAILED;
        }
        redirected.and_then(|()| self.work()).unwrap_or_else(|cause| self.fail(&cause))
    }

    fn fail(self, cause: &str) -> i32 {
        Report::Failure(cause).send(self.channel);
        if self.task.role() != Role::Probe {
            say(cause);
        }
        SETUP_FAILED
    }

    fn warn(self, text: &str) {
        if self.task == Task::Main {
            Report::Warning(&format!("{}: {text}", self.job.spec.name)).send(self.channel);
        }
    }

    /// The pipe is opened for reading too, so that a write never meets SIGPIPE, and what is
    /// written while no supervisor runs waits there for the next.
    fn redirect(self) -> Result<()> {
        let null = files::open("/dev/null", libc::O_RDWR).cannot("open", "/dev/null")?;
        let pipe = self
            .has_pipe
            .then(|| files::open(&self.dir.pipe(&self.job.spec.name), libc::O_RDWR).ok())
            .flatten();
        let log = pipe.as_ref().unwrap_or(&null);
        let is_probe = self.task.role() == Role::Probe;
        let probe =
            is_probe.then(|| files::open(&self.dir.probe(&self.job.spec.name), libc::O_RDWR).ok());
        let stdout = probe.as_ref().map_or(log, |probe| probe.as_ref().unwrap_or(&null));
        [(&null, 0), (stdout, 1), (log, 2)]
            .iter()
            .try_for_each(|(file, number)| self.child.place(*file, *number))
            .cannot("redirect", "the output")
    }

    fn work(self) -> Result<i32> {
        let spec = &self.job.spec;
        self.join_cgroup();
        let hook = |hooks: &[crate::plan::Hook], index: usize| {
            hooks.get(index).map_or(Ok(0), |hook| self.exec(&hook.command, hook.privileged, &[]))
        };
        let control = |control: Option<&Control>| match control {
            Some(Control::Command(command)) => self.exec(command, false, &[]),
            Some(Control::Signal(signal)) => {
                self.job.process(Role::Main).inspect(|main| process::signal(*main, *signal));
                Ok(0)
            }
            None => Ok(0),
        };
        match self.task {
            Task::Main => match &spec.step {
                Some(step) => self.run_step(step),
                None => {
                    spec.listen.iter().flat_map(owners::set).for_each(|cause| self.warn(&cause));
                    self.exec(&spec.command, false, &[])
                }
            },
            Task::Test => self.test(),
            Task::Keep => match &spec.step {
                Some(step) => self.commit_late(step),
                None => self.keep_copies(),
            },
            Task::Repair(index) => {
                spec.repairs.get(index).map_or(Ok(0), |repair| self.repair(repair))
            }
            Task::PreStart(index) => hook(&spec.pre_start, index),
            Task::PostStart(index) => hook(&spec.post_start, index),
            Task::PostStop(index) => hook(&spec.post_stop, index),
            Task::Stop => match spec.on_stop() {
                Some(command) => self.exec(command, false, &[]),
                None => control(Some(&spec.stop)),
            },
            Task::Reload => {
                let account = spec.context.user.as_deref().map(accounts::user).transpose()?;
                self.render(account.map(|account| account.uid))?;
                control(spec.reload.as_ref())
            }
            Task::OnShutdown => {
                spec.on_shutdown.as_ref().map_or(Ok(0), |command| self.exec(command, false, &[]))
            }
            Task::Probe(index) => match spec.health.get(index).map(|check| &check.probe) {
                Some(Probe::Http { socket, path }) => http::get(socket, path).map(|()| 0),
                Some(Probe::Tcp { address, path }) if cfg!(feature = "containers") => {
                    http::reach(*address, path.as_deref()).map(|()| 0)
                }
                Some(Probe::Command(command)) => self.exec(command, false, &[]),
                Some(Probe::Tcp { .. } | Probe::Watchdog) | None => Ok(0),
            },
        }
    }
}
