//! What jobs send us: their output, and their notify messages.

mod pace;

use super::Runtime;
use super::notes::Topic;
use super::token::{Timer, Token};
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::plan::NotifyFrom;
use crate::policy::{JobEvent, JobId, Role};
use crate::protocol::notify;
use crate::store::log::{self, Batch, Log};
use crate::sys::{descriptors, files, process, sockets};
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::PollFlags;
use nix::sys::socket::UnixCredentials;
use pace::Pace;
use std::fs::File;
use std::os::fd::OwnedFd;

/// A job can write this much while no supervisor runs; then it waits for one.
const PIPE_SIZE: (u64, u64) = (256 << 10, 1 << 20);
const NOTICES_PER_TURN: usize = 32;
const LAST_LINES: usize = 10;
const LAST_BYTES: usize = 2048;

pub struct Output {
    name: String,
    /// Opened for writing too, so that it never reads as ended.
    pub pipe: Option<File>,
    log: Log,
    pace: Pace,
    /// Writes to the pipe do not wake the loop: a timer does.
    muted: bool,
    /// The socket, and the name that jobs send to.
    pub notify: Option<(OwnedFd, String)>,
}

impl Runtime {
    pub(super) fn output(&self, id: JobId) -> Option<&Output> {
        self.outputs.get(id)?.as_ref()
    }

    /// Makes whatever the job lacks of its folder, its pipe and, if `notify`, its notify socket.
    /// A job without a pipe still runs; one without a notify socket might never be ready.
    pub(super) fn open_output(&mut self, id: JobId, notify: bool) -> Result<()> {
        let Some(job) = self.policy.job(id) else { return Ok(()) };
        let (name, limit) = (job.record.name.clone(), job.spec.log_size);
        if self.outputs.len() <= id {
            self.outputs.resize_with(id + 1, || None);
        }
        let mut output = self.outputs[id].take().unwrap_or_else(|| Output {
            log: Log::new(self.dir.job(&name), limit),
            name,
            pipe: None,
            pace: Pace::default(),
            muted: false,
            notify: None,
        });
        output.log.limit = limit;
        if output.pipe.is_none() {
            let opened =
                self.open_pipe(id, &output.name, limit).map(|pipe| output.pipe = Some(pipe));
            self.report(Topic::Output(id), opened);
        }
        let mut result = Ok(());
        if notify && output.notify.is_none() {
            result = self.open_notify(id, &output.name).map(|socket| output.notify = Some(socket));
        }
        self.outputs[id] = Some(output);
        result
    }

    fn open_pipe(&self, id: JobId, name: &str, log_size: u64) -> Result<File> {
        let path = self.dir.pipe(name);
        files::make_folders(&self.dir.job(name), 0o711)?;
        match nix::unistd::mkfifo(path.as_str(), nix::sys::stat::Mode::from_bits_truncate(0o600)) {
            Ok(()) | Err(nix::Error::EEXIST) => {}
            failed => failed.cannot("create", &path)?,
        }
        let pipe = files::open(&path, libc::O_RDWR | libc::O_NONBLOCK).cannot("open", &path)?;
        // Without the privilege it keeps the usual 64 KiB.
        let size = i32::try_from(log_size.clamp(PIPE_SIZE.0, PIPE_SIZE.1)).unwrap_or_default();
        let _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(size));
        self.watcher.watch(&pipe, Token::Pipe(id))?;
        Ok(pipe)
    }

    /// By path if it can be had; an abstract name needs no room in the runtime folder.
    fn open_notify(&mut self, id: JobId, job: &str) -> Result<(OwnedFd, String)> {
        let [path, hidden] = self.dir.notify_names(job);
        let adopted = self.policy.job(id).is_some_and(|job| job.process(Role::Main).is_some());
        let mut bind = |name: String| {
            let socket = self
                .listeners
                .take_inherited(&name)
                .map_or_else(|| sockets::notify_socket(&name), Ok)?;
            Ok::<_, String>((socket, name))
        };
        let by_path = if adopted && !files::exists(&path) { None } else { bind(path).ok() };
        let bound = by_path.map_or_else(|| bind(hidden), Ok)?;
        self.watcher.watch(&bound.0, Token::Notify(id))?;
        Ok(bound)
    }

    pub(super) fn close_output(&mut self, id: JobId) {
        if let Some(output) = self.outputs.get_mut(id).and_then(Option::take) {
            let folder = self.dir.job(&output.name);
            files::list(&folder).iter().for_each(|name| files::remove(&format!("{folder}/{name}")));
            let _ = std::fs::remove_dir(folder);
            self.cgroups.iter().for_each(|tree| tree.remove(&output.name));
        }
        self.problems.clear(Topic::Output(id));
        self.warnings.clear(Topic::Launch(id));
    }

    fn move_output(&mut self, id: JobId) -> Batch {
        let Some(Some(Output { pipe: Some(pipe), log, .. })) = self.outputs.get_mut(id) else {
            return Batch::default();
        };
        let failure = log.failure.clone();
        let moved = log.drain(pipe);
        if log.failure != failure {
            let result = log.failure.clone().map_or(Ok(()), |cause| Err(cause.into()));
            self.report(Topic::Output(id), result);
        }
        moved
    }

    pub(super) fn hear_output(&mut self, id: JobId) {
        let batch = self.move_output(id);
        let Some(Some(Output { pipe: Some(pipe), pace, muted, .. })) = self.outputs.get_mut(id)
        else {
            return;
        };
        pace.moved += batch.size;
        if batch.is_full {
            return self.backlog.push(Token::Pipe(id));
        }
        let pause = pace.pause(self.now);
        if std::mem::replace(muted, pause.is_some()) != *muted {
            self.watcher.mute(pipe, Token::Pipe(id), *muted);
        }
        if let Some(pause) = pause {
            self.muted_outputs.push(id);
            self.wake_in(Timer::Output, pause);
        } else if batch.size > 0 {
            // A full folder can cut a batch short too, and what is left would raise no event.
            self.backlog.push(Token::Pipe(id));
        }
    }

    pub(super) fn hear_muted_outputs(&mut self) {
        for id in std::mem::take(&mut self.muted_outputs) {
            self.hear_output(id);
        }
    }

    /// Moves all that the pipe holds now, but does not chase a flood.
    pub(super) fn flush_output(&mut self, id: JobId) {
        let mut allowance = PIPE_SIZE.1;
        while allowance > 0
            && let Some(pipe) = self.output(id).and_then(|output| output.pipe.as_ref())
            && descriptors::is_ready(pipe, PollFlags::POLLIN)
        {
            allowance = allowance.saturating_sub(self.move_output(id).size.max(4096) as u64);
        }
    }

    /// The end of a job's log, fit to be shown and stored.
    pub(super) fn last_lines(&self, name: &str) -> Vec<String> {
        let secrets = self.current.layers.secrets(&self.current.plan.schema);
        let bytes = log::tail(&self.dir.job(name), LAST_BYTES + secrets.reach()).0;
        let text = secrets.mask_excerpt(&bytes, bytes.len().saturating_sub(LAST_BYTES));
        let skip = text.lines().count().saturating_sub(LAST_LINES);
        text.lines().skip(skip).map(|line| one_line(line, LAST_BYTES)).collect()
    }

    pub(super) fn hear_notices(&mut self, id: JobId) {
        for _ in 0..NOTICES_PER_TURN {
            let socket = self.output(id).and_then(|output| output.notify.as_ref());
            let Some((message, sender)) =
                socket.and_then(|(socket, _)| sockets::receive_notice(socket, notify::MAX_MESSAGE))
            else {
                return;
            };
            if sender.is_some_and(|sender| self.may_notify(id, sender)) {
                // Masked first: a secret that the length limit had cut in two would not be found.
                let message = self.current.mask_status(&String::from_utf8_lossy(&message));
                for notice in notify::parse(message.as_bytes()) {
                    self.tell_job(id, JobEvent::Notified(notice));
                }
            }
        }
        self.backlog.push(Token::Notify(id));
    }

    fn may_notify(&self, id: JobId, sender: UnixCredentials) -> bool {
        let Some((job, main)) = self.policy.job(id).and_then(|job| Some((job, job.pid()?))) else {
            return false;
        };
        // A step is usually a script, whose messages come from a command that it runs.
        let any = job.spec.notify_from.map_or(job.record.step, |from| from == NotifyFrom::Any);
        let trusted = || {
            [0, nix::unistd::geteuid().as_raw()].contains(&sender.uid())
                || process::status_field(main, "Uid:") == Some(sender.uid().into())
        };
        let is_runner = job.process(Role::Main).is_some_and(|runner| runner.pid == sender.pid());
        sender.pid() == main || is_runner || (any && trusted())
    }
}
