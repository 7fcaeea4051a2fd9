//! A forked child on its way to a job's command. It may block, which the loop may not; and it
//! tells the supervisor which stage failed.

mod environment;
mod http;
mod runner;

pub use runner::RUNNER_NAME;

use super::Runtime;
use crate::config::{Command, Control, DEFAULT_PATH_VARIABLE, Probe, builtin};
use crate::formats::expand;
use crate::policy::{Job, Role, Task};
use crate::settings::render;
use crate::sys::descriptors::{self, Child};
use crate::sys::{Explain, accounts, files, limits, process, sockets, spawn};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Uid, chdir, chown, setsid};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

/// Sent by the supervisor once the child is on record. If the channel closes first, the child
/// exits, since no supervisor would know of it.
pub const GO: &[u8] = b"go";
/// As from a shell that cannot run a command.
const SETUP_FAILED: i32 = 127;

pub enum Report<'a> {
    Failure(&'a str),
    Warning(&'a str),
    StepPid(i32),
}

impl<'a> Report<'a> {
    /// `None` is the end of the channel.
    pub fn parse(message: &'a str) -> Option<Self> {
        match message.split_at_checked(1)? {
            ("F", cause) => Some(Self::Failure(cause)),
            ("P", pid) => pid.parse().ok().map(Self::StepPid),
            (_, text) => Some(Self::Warning(text)),
        }
    }

    fn send(&self, channel: &OwnedFd) {
        let message = match self {
            Self::Failure(cause) => format!("F{cause}"),
            Self::Warning(text) => format!("W{text}"),
            Self::StepPid(pid) => format!("P{pid}"),
        };
        sockets::send(channel, message.as_bytes());
    }
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub runtime: &'a Runtime,
    pub job: &'a Job,
    pub task: Task,
    pub child: &'a Child,
    pub channel: &'a OwnedFd,
}

/// Also for the job's log, which is standard error by now.
fn say(text: &str) {
    files::write_error(&format!("stoker: {text}"));
}

impl Launch<'_> {
    pub fn run(self) -> i32 {
        let mut keep = vec![self.channel.as_raw_fd()];
        keep.extend(self.sockets().into_iter().map(AsRawFd::as_raw_fd));
        keep.extend(self.runtime.records.as_ref().map(|records| records.0.as_raw_fd()));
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

    fn sockets(&self) -> Vec<&OwnedFd> {
        let listens = self.job.spec.listen.iter().filter(|_| self.task == Task::Main);
        listens.filter_map(|listen| self.runtime.listeners.get(&listen.path)).collect()
    }

    /// The pipe is opened for reading too, so that a write never meets SIGPIPE, and what is
    /// written while no supervisor runs waits there for the next.
    fn redirect(self) -> Result<(), String> {
        let null = files::open("/dev/null", libc::O_RDWR).cannot("open", "/dev/null")?;
        let is_read = self.runtime.output(self.job.id).is_some_and(|output| output.pipe.is_some());
        let pipe = is_read
            .then(|| files::open(&self.runtime.dir.pipe(&self.job.spec.name), libc::O_RDWR).ok())
            .flatten();
        let log = pipe.as_ref().unwrap_or(&null);
        let stdout = if self.task.role() == Role::Probe { &null } else { log };
        [(&null, 0), (stdout, 1), (log, 2)]
            .iter()
            .try_for_each(|(file, number)| self.child.place(*file, *number))
            .cannot("redirect", "the output")
    }

    fn work(self) -> Result<i32, String> {
        let spec = &self.job.spec;
        if let Some(Err(cause)) = self.runtime.cgroups.as_ref().map(|tree| tree.join(&spec.name)) {
            self.warn(&cause);
        }
        let hook = |hooks: &[crate::config::Hook], index: usize| {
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
                None => self.exec(&spec.command, false, &[]),
            },
            Task::PreStart(index) => hook(&spec.pre_start, index),
            Task::PostStart(index) => hook(&spec.post_start, index),
            Task::PostStop(index) => hook(&spec.post_stop, index),
            Task::Stop => control(Some(&spec.stop)),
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
                Some(Probe::Command(command)) => self.exec(command, false, &[]),
                Some(Probe::Watchdog) | None => Ok(0),
            },
        }
    }

    /// Brings the job's JSON files up to date. If the user's own file has been broken since, a
    /// start makes do with the last good one.
    fn render(self, owner: Option<Uid>) -> Result<(), String> {
        let (schema, layers) = (&self.runtime.current.plan.schema, &self.runtime.current.layers);
        let for_reload = self.task == Task::Reload;
        for file in render::files_of(schema, &self.job.spec.settings) {
            match render::write(file, schema, layers, for_reload) {
                Err(cause) if !for_reload && files::exists(&file.path) => {
                    self.warn(&format!("{cause}; {} is left as it was", file.path));
                }
                other => other?,
            }
            // Any other file is readable as it is, and may also be that of a service of root's.
            if owner.is_some() && render::is_private(file, schema) {
                chown(file.path.as_str(), owner, None).cannot("change the owner of", &file.path)?;
            }
        }
        Ok(())
    }

    /// Returns only if it fails.
    fn exec(
        self,
        command: &Command,
        privileged: bool,
        extra: &[(&str, String)],
    ) -> Result<i32, String> {
        let context = &self.job.spec.context;
        let supervisor = nix::unistd::getppid().as_raw();
        let account = context.user.as_deref().map(accounts::user).transpose()?;
        let group = context.group.as_deref().map(accounts::group).transpose()?;
        let groups =
            context.groups.iter().map(|name| accounts::group(name)).collect::<Result<_, _>>()?;
        let uid = account.as_ref().map(|account| account.uid);
        if self.task == Task::Main {
            self.render(uid)?;
        }
        let mut env = self.environment(account.as_ref(), extra)?;
        if builtin::is_builtin(&command[0]) {
            let main = expand::command(&self.job.spec.command, &env);
            env.push(("STOKER_COMMAND".into(), main.join("\n")));
        }
        // The sockets take the lowest numbers, and the channel may have one of them.
        let count = RawFd::try_from(self.sockets().len()).unwrap_or_default();
        let channel =
            descriptors::copy_above(self.channel, 3 + count).cannot("pass", "the sockets")?;
        let this = Launch { channel: &channel, ..self };
        let launch = || {
            this.pass_sockets(count).cannot("pass", "the sockets")?;
            this.set_resources();
            if !privileged {
                if uid.is_some() {
                    // So that it can open /dev/stderr.
                    let _ = chown(self.runtime.dir.pipe(&self.job.spec.name).as_str(), uid, None);
                }
                accounts::switch(account.as_ref(), group, groups)?;
            }
            // A step must not outlive the runner that would record it. A change of user resets this.
            if self.job.spec.step.is_some()
                && self.task == Task::Main
                && !spawn::die_with(supervisor)
            {
                return Err("its runner has gone".into());
            }
            let directory = context.directory.as_deref().unwrap_or("/");
            chdir(directory).cannot("change to the directory", directory)?;
            let words = builtin::words(expand::command(command, &env));
            let path = expand::lookup(&env, "PATH").unwrap_or(DEFAULT_PATH_VARIABLE);
            let program = process::find_program(&words[0], path)
                .or(words[0].contains('/').then(|| words[0].clone()));
            let program = program
                .ok_or_else(|| format!("cannot exec {}: no such file in {path}", words[0]))?;
            Err::<(), String>(spawn::exec(&program, &words, &env))
        };
        Ok(launch().map_or_else(|cause| this.fail(&cause), |()| 0))
    }

    fn pass_sockets(self, count: RawFd) -> nix::Result<()> {
        let copies: Vec<OwnedFd> = self
            .sockets()
            .into_iter()
            .map(|socket| descriptors::copy_above(socket, 3 + count))
            .collect::<Result<_, _>>()?;
        copies.iter().zip(3..).try_for_each(|(socket, number)| {
            // The last process to have it may have made it non-blocking, which every copy shares.
            nix::fcntl::fcntl(socket, nix::fcntl::FcntlArg::F_SETFL(nix::fcntl::OFlag::empty()))?;
            self.child.place(socket, number)
        })
    }

    /// None of these is worth keeping a service down for.
    fn set_resources(self) {
        let context = &self.job.spec.context;
        let oom_score = context.oom_score_adj.or(self.runtime.oom_protected.then_some(0));
        let mut shortfalls: Vec<String> =
            oom_score.and_then(|score| limits::set_oom_score(score).err()).into_iter().collect();
        shortfalls.extend(limits::set_all(&context.limits));
        shortfalls.extend(
            context.nice.and_then(|nice| spawn::set_nice(nice).cannot("set", "nice").err()),
        );
        shortfalls.iter().for_each(|text| self.warn(text));
        umask(Mode::from_bits_truncate(context.umask.unwrap_or(0o022)));
    }
}
