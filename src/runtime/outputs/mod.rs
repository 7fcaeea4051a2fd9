//! What jobs send us: their output, and their notify messages.

mod orphans;
mod pace;
mod probe;

use super::reactor::{Reactor, Timer};
use super::token::Token;
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::time::Time;
use crate::plan::settings::Secrets;
use crate::policy::{Job, JobEvent, JobId, Note, Role, Topic, Transcript};
use crate::protocol::LogPosition;
use crate::protocol::notify::MAX_MESSAGE;
use crate::store::log::{self, Batch, Log};
use crate::store::paths::RuntimeDir;
use crate::sys::notify::{self, Sender};
use crate::sys::{descriptors, files, sockets};
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::PollFlags;
use orphans::Orphans;
use pace::{Allowance, Pace};
use probe::Probe;
use std::fs::File;
use std::os::fd::OwnedFd;

/// A job can write this much while no supervisor runs; then it waits for one.
const PIPE_SIZE: (u64, u64) = (256 << 10, 1 << 20);
const LAST_LINES: usize = 10;
const LAST_BYTES: usize = 2048;
const MAX_QUOTE: usize = 160;
/// The most of an attempt's output that a repair is chosen by.
const MAX_READ: usize = 1 << 20;

pub struct Outputs {
    dir: RuntimeDir,
    jobs: Vec<Option<Output>>,
    /// The jobs whose pipes wait for [`Timer::Output`].
    muted: Vec<JobId>,
    /// Those whose notify messages do.
    throttled: Vec<JobId>,
    orphans: Orphans,
    has_news: bool,
}

struct Output {
    /// Opened for writing too, so that it never reads as ended.
    pipe: Option<File>,
    log: Log,
    pace: Pace,
    allowance: Allowance,
    probe: Option<Box<Probe>>,
    /// Writes to the pipe do not wake the loop: a timer does.
    muted: bool,
    /// The socket, and the name that jobs send to.
    notify: Option<(OwnedFd, String)>,
}

impl Outputs {
    pub fn new(dir: RuntimeDir, reactor: &mut Reactor) -> Self {
        Self {
            orphans: Orphans::resume(&dir, reactor),
            dir,
            jobs: Vec::new(),
            muted: Vec::new(),
            throttled: Vec::new(),
            has_news: false,
        }
    }

    fn get(&self, id: JobId) -> Option<&Output> {
        self.jobs.get(id)?.as_ref()
    }

    /// Whether anything has been logged since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    pub fn has_pipe(&self, id: JobId) -> bool {
        self.get(id).is_some_and(|output| output.pipe.is_some())
    }

    pub fn notify_name(&self, id: JobId) -> Option<&str> {
        Some(&self.get(id)?.notify.as_ref()?.1)
    }

    pub fn notify_sockets(&self) -> impl Iterator<Item = &OwnedFd> {
        self.jobs.iter().flatten().filter_map(|output| Some(&output.notify.as_ref()?.0))
    }

    /// Makes whatever the job lacks of its folder and its pipe. A job without a pipe still runs.
    pub fn open(&mut self, reactor: &mut Reactor, job: &Job) {
        let (id, name, limit) = (job.id, job.name(), job.spec.log_size);
        if self.jobs.len() <= id {
            self.jobs.resize_with(id + 1, || None);
        }
        let output = self.jobs[id].get_or_insert_with(|| Output {
            log: Log::new(self.dir.job(name), limit),
            pipe: None,
            pace: Pace::default(),
            allowance: Allowance::default(),
            probe: None,
            muted: false,
            notify: None,
        });
        output.log.limit = limit;
        if output.pipe.is_none() {
            let opened = open_pipe(&self.dir, reactor, job).map(|pipe| output.pipe = Some(pipe));
            reactor.report(Topic::Output(id), opened);
        }
    }

    /// By path if it can be had; an abstract name needs no room in the runtime folder.
    /// `inherited` gives the socket of that name from before a re-exec.
    pub fn open_notify(
        &mut self,
        reactor: &Reactor,
        job: &Job,
        inherited: &mut dyn FnMut(&str) -> Option<OwnedFd>,
    ) -> Result<()> {
        let Some(Some(Output { notify: slot @ None, .. })) = self.jobs.get_mut(job.id) else {
            return Ok(());
        };
        let [path, hidden] = self.dir.notify_names(job.name());
        let mut bind = |name: String| {
            inherited(&name).map_or_else(|| notify::open(&name), Ok).map(|socket| (socket, name))
        };
        let is_hidden = job.process(Role::Main).is_some() && !files::exists(&path);
        let by_path = if is_hidden { None } else { bind(path).ok() };
        let bound = by_path.map_or_else(|| bind(hidden), Ok)?;
        reactor.watch(&bound.0, Token::Notify(job.id))?;
        *slot = Some(bound);
        Ok(())
    }

    /// For a service that may have kept a socket connected to the last supervisor.
    pub fn reconnect(&self, reactor: &mut Reactor, job: &Job) {
        let Some((name, main)) = self.notify_name(job.id).zip(job.process(Role::Main)) else {
            return;
        };
        let missed = sockets::copy_sockets(main, &mut |socket| notify::reconnect(&socket, name));
        if !missed.is_empty() && notify::any_could_send(&missed) {
            reactor.tell_job(job.id, JobEvent::Unheard);
        }
    }

    pub fn close(&mut self, reactor: &mut Reactor, id: JobId, name: &str) {
        self.flush(reactor, id);
        reactor.report(Topic::Output(id), Ok(()));
        reactor.note(Note::Renewed(Topic::Launch(id)));
        self.orphans.take_in(&self.dir, reactor, name);
        self.jobs.get_mut(id).map(Option::take);
    }

    pub fn remove_folder(&self, name: &str) {
        let folder = self.dir.job(name);
        files::list(&folder).iter().for_each(|file| files::remove(&format!("{folder}/{file}")));
        let _ = std::fs::remove_dir(folder);
    }

    pub fn hear_orphans(&mut self, reactor: &mut Reactor) {
        self.orphans.drain(reactor);
    }

    fn move_output(&mut self, reactor: &mut Reactor, id: JobId) -> Batch {
        let Some(Some(Output { pipe: Some(pipe), log, .. })) = self.jobs.get_mut(id) else {
            return Batch::default();
        };
        let failure = log.failure.clone();
        let moved = log.drain(pipe);
        self.has_news |= moved.size > 0;
        if moved.size > 0 && log.failure.is_some() {
            reactor.tell_job(id, JobEvent::OutputDropped);
        }
        if log.failure != failure {
            reactor.note(Note::Outcome(Topic::Output(id), log.failure.clone()));
        }
        moved
    }

    /// A health check with a command is about to run.
    pub fn expect_probe(&mut self, reactor: &Reactor, job: &Job) {
        if let Some(Some(output)) = self.jobs.get_mut(job.id) {
            output.probe = None;
            output.probe = Probe::open(&self.dir.probe(job.name()), reactor, Token::Pipe(job.id))
                .map(Box::new);
        }
    }

    /// What a check that has failed printed goes to the log, and its last line is returned.
    pub fn end_probe(
        &mut self,
        reactor: &Reactor,
        id: JobId,
        failed: bool,
        secrets: &Secrets,
    ) -> Option<String> {
        let output = self.jobs.get_mut(id)?.as_mut()?;
        let said = output.probe.take()?.finish(reactor);
        let said = Some(said.trim_ascii()).filter(|said| failed && !said.is_empty())?;
        let text = secrets.mask_excerpt(said, 0);
        output.log.append(format!("{text}\n").as_bytes());
        text.lines().next_back().map(|line| one_line(line, MAX_QUOTE))
    }

    pub fn hear(&mut self, reactor: &mut Reactor, id: JobId) {
        if let Some(Some(Output { probe: Some(probe), .. })) = self.jobs.get_mut(id)
            && probe.hear()
        {
            reactor.again(Token::Pipe(id));
        }
        let batch = self.move_output(reactor, id);
        let Some(Some(Output { pipe: Some(pipe), pace, muted, .. })) = self.jobs.get_mut(id) else {
            return;
        };
        pace.moved += batch.size;
        if batch.is_full {
            return reactor.again(Token::Pipe(id));
        }
        let pause = pace.pause(reactor.now());
        if std::mem::replace(muted, pause.is_some()) != *muted {
            reactor.mute(pipe, Token::Pipe(id), *muted);
        }
        if let Some(pause) = pause {
            self.muted.push(id);
            reactor.wake_in(Timer::Output, pause);
        } else if batch.size > 0 {
            // A full folder can cut a batch short too, and what is left would raise no event.
            reactor.again(Token::Pipe(id));
        }
    }

    pub fn hear_muted(&mut self, reactor: &mut Reactor) {
        for id in std::mem::take(&mut self.muted) {
            self.hear(reactor, id);
        }
        std::mem::take(&mut self.throttled)
            .into_iter()
            .for_each(|id| reactor.again(Token::Notify(id)));
    }

    /// Moves all that the pipe holds now, but does not chase a flood.
    pub fn flush(&mut self, reactor: &mut Reactor, id: JobId) {
        let mut allowance = PIPE_SIZE.1;
        while allowance > 0
            && let Some(pipe) = self.get(id).and_then(|output| output.pipe.as_ref())
            && descriptors::is_ready(pipe, PollFlags::POLLIN)
        {
            allowance =
                allowance.saturating_sub(self.move_output(reactor, id).size.max(4096) as u64);
        }
    }

    /// Moves what the job wrote while no supervisor ran.
    pub fn catch_up(&mut self, reactor: &mut Reactor, id: JobId) {
        if let Some(Some(Output { pipe: Some(pipe), log, .. })) = self.jobs.get_mut(id) {
            log.backdate(pipe);
        }
        self.flush(reactor, id);
        self.jobs.get_mut(id).into_iter().flatten().for_each(|output| output.log.caught_up());
    }

    pub fn flush_all(&mut self, reactor: &mut Reactor) {
        (0..self.jobs.len()).for_each(|id| self.flush(reactor, id));
    }

    /// Where what the job writes from now on begins.
    pub fn mark(&mut self, reactor: &mut Reactor, id: JobId) -> LogPosition {
        self.flush(reactor, id);
        self.get(id).map(|output| output.log.end()).unwrap_or_default()
    }

    /// At most the last `most` bytes of a job's log, and where in them the part from `from` on
    /// begins. That is `None` if it begins before them.
    fn tail(&self, name: &str, from: LogPosition, most: usize) -> (Vec<u8>, Option<usize>) {
        let folder = self.dir.job(name);
        let (bytes, end) = log::tail(&folder, most);
        let start = bytes.len().checked_sub(log::distance(&folder, from, end));
        (bytes, start)
    }

    /// What the job's latest attempt has written.
    pub fn read(&self, job: &Job) -> Transcript {
        let (bytes, start) = self.tail(job.name(), job.attempts.output(), MAX_READ);
        Transcript {
            text: String::from_utf8_lossy(&bytes[start.unwrap_or(0)..]).into_owned(),
            is_whole: start.is_some() && self.has_pipe(job.id),
        }
    }

    /// The end of an attempt's output, fit to be shown and stored.
    pub fn last_lines(&self, name: &str, from: LogPosition, secrets: &Secrets) -> Vec<String> {
        let (bytes, start) = self.tail(name, from, LAST_BYTES + secrets.reach());
        let text = secrets
            .mask_excerpt(&bytes, start.unwrap_or(0).max(bytes.len().saturating_sub(LAST_BYTES)));
        let skip = text.lines().count().saturating_sub(LAST_LINES);
        text.lines().skip(skip).map(|line| one_line(line, LAST_BYTES)).collect()
    }

    /// The messages of a job that sends too many stay queued for a moment, which slows their sender.
    pub fn may_read_notices(&mut self, reactor: &mut Reactor, id: JobId) -> bool {
        let pause = self.get(id).and_then(|output| output.allowance.pause(reactor.now()));
        if let Some(pause) = pause.filter(|_| !self.throttled.contains(&id)) {
            self.throttled.push(id);
            reactor.wake_in(Timer::Output, pause);
        }
        pause.is_none()
    }

    pub fn next_notice(&mut self, id: JobId, now: Time) -> Option<(Vec<u8>, Option<Sender>)> {
        let output = self.jobs.get_mut(id)?.as_mut()?;
        let notice = notify::receive(&output.notify.as_ref()?.0, MAX_MESSAGE)?;
        output.allowance.spend(now);
        Some(notice)
    }
}

fn open_pipe(dir: &RuntimeDir, reactor: &Reactor, job: &Job) -> Result<File> {
    files::make_folders(&dir.job(job.name()), 0o711)?;
    let pipe = files::open_fifo(&dir.pipe(job.name()), libc::O_RDWR | libc::O_NONBLOCK)?;
    // Without the privilege it keeps the usual 64 KiB.
    let size = i32::try_from(job.spec.log_size.clamp(PIPE_SIZE.0, PIPE_SIZE.1)).unwrap_or_default();
    let _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(size));
    reactor.watch(&pipe, Token::Pipe(job.id))?;
    Ok(pipe)
}
