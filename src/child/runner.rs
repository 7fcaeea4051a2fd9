//! A step's runner. The exit status of a process that is not our child cannot be had, so each
//! step has a parent of its own that outlives any supervisor: it waits for the step, flushes its
//! writes, and keeps the journal.

use super::{Launch, Report, say};
use crate::base::error::Result;
use crate::base::process::Exit;
use crate::plan::{Control, Run, Step};
use crate::store::journal::{Entry, Journal};
use crate::sys::{descriptors, notify, process, spawn};
use nix::poll::PollFlags;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;
use std::ffi::CStr;
use std::time::Duration;

pub const RUNNER_NAME: &CStr = c"step-runner";

impl Launch<'_> {
    pub(super) fn run_step(self, step: &Step) -> Result<i32> {
        spawn::rename(RUNNER_NAME);
        let journal = Journal::of(self.state_dir, &self.job.spec.name, step);
        // Only a `once` step depends on the journal. The others may be what mends the disk.
        let strict = step.run == Run::Once;
        // Nothing about a run on demand has to outlast a power cut.
        let journal = Some(&journal).filter(|_| self.state_known && step.run != Run::OnDemand);
        let entry = match journal.map(|journal| self.open_entry(journal, step)).transpose() {
            Err(cause) if strict => return Err(cause),
            Err(cause) => {
                self.warn(&cause);
                None
            }
            Ok(entry) => entry,
        };
        let mut exit = Exit::SUCCESS;
        if !entry.is_some_and(|entry| self.is_done(entry, step)) {
            exit = self.supervise(
                entry.map_or(self.job.attempts.is_unfinished(), |entry| entry.started),
            )?;
            let flushes = step.run != Run::OnDemand || self.is_repair;
            if exit == Exit::SUCCESS && flushes && !self.job.spec.commits_late() {
                self.commit(journal.filter(|_| entry.is_some()), step);
            }
        }
        if let Some(records) = self.records {
            // Our own exit status says as much, to a supervisor that is our parent.
            let _ = records.write_result(self.job.id, process::own_pid(), exit);
        }
        linger_for_output();
        Ok(i32::from(exit != Exit::SUCCESS))
    }

    /// After the `post_run` hooks.
    pub(super) fn commit_late(self, step: &Step) -> Result<i32> {
        // A reload may have raised the version since the step began.
        let step = &Step { version: self.job.revisions.version(), ..step.clone() };
        self.commit(Some(&Journal::of(self.state_dir, &self.job.spec.name, step)), step);
        Ok(0)
    }

    fn is_done(self, entry: Entry, step: &Step) -> bool {
        entry.finishes(step) && !self.job.intent.runs_again()
    }

    /// The entry as it was before this attempt, which is now on record as started.
    fn open_entry(self, journal: &Journal, step: &Step) -> Result<Entry> {
        let mut problems = Vec::new();
        let entry = journal.read(&mut problems)?;
        problems.iter().for_each(|problem| self.warn(problem));
        // A step that keeps failing writes nothing more to the flash.
        if entry.finishes(step) && self.job.intent.runs_again() {
            journal.withdraw()?;
        } else if !entry.finishes(step) && !entry.started {
            journal.begin(entry)?;
        }
        Ok(entry)
    }

    /// Runs the step, and passes it our signals. One that was told to stop has not finished,
    /// even if it leaves with status 0.
    fn supervise(self, interrupted: bool) -> Result<Exit> {
        spawn::block_signals(true);
        let extra: Vec<_> =
            interrupted.then(|| ("STOKER_INTERRUPTED", "1".into())).into_iter().collect();
        let pid = spawn::fork(&mut |_| {
            // So that a script's `kill 0` is not taken for a stop.
            let _ = nix::unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0));
            Report::StepPid(process::own_pid()).send(self.channel);
            self.exec(&self.job.spec.command, false, &extra)
                .unwrap_or_else(|cause| self.fail(&cause))
        })?;
        let mut awaited = SigSet::empty();
        Signal::iterator().for_each(|signal| awaited.add(signal));
        let mut stopped_by = None;
        loop {
            match awaited.wait() {
                Ok(Signal::SIGCHLD) | Err(_) => {}
                Ok(signal) => {
                    process::signal_pid(pid, signal);
                    let is_stop = matches!(signal, Signal::SIGTERM | Signal::SIGINT)
                        || self.job.spec.stop == Control::Signal(signal);
                    stopped_by = stopped_by.or(is_stop.then_some(signal));
                }
            }
            match process::reap() {
                Some((_, exit)) if self.job.spec.success.contains(&exit) => {
                    return Ok(
                        stopped_by.map_or(Exit::SUCCESS, |signal| Exit::Signal(signal as i32))
                    );
                }
                // The supervisor takes 0 for a success, whatever the step's own list says.
                Some((_, Exit::SUCCESS)) => {
                    return Err("it exited with code 0, which is not in its success".into());
                }
                Some((_, exit)) => return Ok(exit),
                None => {}
            }
        }
    }

    /// We cannot know where the step wrote, so everything is flushed. If a `once` step's record
    /// cannot be written, it is the record that is tried again, not the work.
    fn commit(self, journal: Option<&Journal>, step: &Step) {
        self.show("flushing its writes to disk");
        nix::unistd::sync();
        let mut pause = Duration::from_millis(250);
        while let Some(Err(cause)) = journal.map(|journal| journal.finish(step.version)) {
            self.warn(&cause);
            if step.run != Run::Once {
                return say(&cause);
            }
            self.show(&format!("finished, but {cause}"));
            spawn::block_signals(false);
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(10));
        }
    }

    fn show(self, progress: &str) {
        self.notify_name.map(|name| notify::send(name, &format!("STATUS={progress}")));
    }
}

/// A pipe's content goes with its last holder. So wait a while for a supervisor to read it.
fn linger_for_output() {
    let is_pipe = nix::sys::stat::fstat(std::io::stderr())
        .is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO);
    for pause in
        (0..13).map(|doublings| Duration::from_millis(1 << doublings).min(Duration::from_secs(1)))
    {
        if is_pipe && descriptors::is_ready(&std::io::stderr(), PollFlags::POLLIN) {
            std::thread::sleep(pause);
        }
    }
}
