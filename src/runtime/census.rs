//! Finds the processes of a job that are on no record: by cgroup, or else by their session and by
//! the variables that they inherited.

use super::Runtime;
use crate::base::process::Process;
use crate::base::text::expand::lookup;
use crate::child::{DIR_VARIABLE, JOB_VARIABLE, PID_VARIABLE};
use crate::policy::JobId;
use crate::sys::process::{self, Stat};
use nix::sys::signal::Signal;

impl Runtime {
    /// The job that the process descends from, and whether it is that job's main process.
    fn origin(&self, pid: i32) -> Option<(String, bool)> {
        let env = process::environment(pid);
        let job = lookup(&env, JOB_VARIABLE)
            .filter(|_| lookup(&env, DIR_VARIABLE) == Some(&self.dir.0))?;
        Some((job.into(), lookup(&env, PID_VARIABLE) == Some(&pid.to_string())))
    }

    /// Signals what one job, or any, has running beside its recorded processes. Says whether
    /// there was anything.
    pub(super) fn sweep(&mut self, id: Option<JobId>, signal: Option<Signal>) -> bool {
        let session = id.and_then(|id| self.processes.of(id).session);
        let job = id.and_then(|id| self.policy.job(id));
        let name = job.map(|job| job.record.name.as_str());
        let in_cgroup = self.cgroups.as_ref().map(|tree| tree.members(name));
        let own_pid = process::own_pid();
        let belongs = |stat: &Stat| {
            let pid = stat.process.pid;
            // Where the session's number has come round again, its new leader is alive.
            let in_session = Some(stat.session) == session
                && process::stat(stat.session).is_none_or(|leader| {
                    job.is_some_and(|job| job.record.processes.contains(&Some(leader.process)))
                });
            in_cgroup.as_ref().is_some_and(|pids| pids.contains(&pid))
                || in_session
                || (id.is_none() && stat.parent == own_pid)
                || self
                    .origin(pid)
                    .is_some_and(|(origin, _)| name.is_none_or(|name| name == origin))
        };
        let is_spared = |stat: &Stat| {
            stat.dead
                || stat.process.pid == own_pid
                || self.workers.includes(stat.process.pid)
                || job.is_some_and(|job| job.record.processes.contains(&Some(stat.process)))
        };
        let mut left = false;
        for stat in process::all_pids()
            .into_iter()
            .filter_map(process::stat)
            .filter(|stat| !is_spared(stat) && belongs(stat))
        {
            left = true;
            for signal in signal.into_iter().flat_map(|signal| [signal, Signal::SIGCONT]) {
                process::signal(stat.process, signal);
            }
        }
        if let Some(id) = id.filter(|_| !left && job.is_none_or(|job| job.pid().is_none())) {
            self.processes.of(id).session = None;
        }
        left
    }

    /// The main processes that are running, for when their records are lost: the job's name, the
    /// process to watch, and whether that is a step's runner.
    pub(super) fn find_main_processes(&self) -> Vec<(String, Process, bool)> {
        let main = |pid| {
            let (name, _) = self
                .origin(pid)
                .filter(|(name, is_main)| *is_main && crate::base::names::is_job_name(name))?;
            let stat = process::stat(pid).filter(|stat| !stat.dead)?;
            let runner = process::stat(stat.parent)
                .filter(|parent| parent.comm.as_bytes() == crate::child::RUNNER_NAME.to_bytes());
            Some((name, runner.as_ref().unwrap_or(&stat).process, runner.is_some()))
        };
        process::all_pids().into_iter().filter_map(main).collect()
    }
}
