//! Finds the processes of a job that are on no record: by cgroup, or else by their session and by
//! the variables and the log that they inherited.
//!
//! Reading a process's variables waits for its memory, so the questions go to a helper, several at a
//! time. If none can be had, or it does not answer, the loop makes do without the variables.

use super::helpers::{HELPER_NAME, Helpers};
use super::reactor::{Reactor, Timer};
use super::token::Chore;
use crate::base::decode::from_json;
use crate::base::process::Process;
use crate::base::text::expand::lookup;
use crate::base::time::Span;
use crate::child::{DIR_VARIABLE, JOB_VARIABLE, PID_VARIABLE, RUNNER_NAME};
use crate::policy::{Count, Event, Heir, Job, JobId, Jobs, Query, Reach};
use crate::protocol::to_json;
use crate::sys::cgroup::Tree;
use crate::sys::process::{self, Stat};
use nix::sys::signal::Signal;
use serde_json::Value;

const PATIENCE: Span = Span::seconds(2);
/// How long a process is given to get through its `exec`, during which it shows no variables.
const EXEC_TIME: Span = Span(50);
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Census {
    waiting: Vec<Query>,
    /// With the helper.
    out: Vec<Query>,
}

/// What it takes to tell whose a process is.
pub struct Scene<'a> {
    pub runtime_dir: &'a str,
    pub jobs: &'a Jobs,
    pub cgroups: Option<&'a Tree>,
    pub session_of: &'a dyn Fn(JobId) -> Option<i32>,
    pub supervisor: i32,
}

impl Census {
    pub fn ask(&mut self, query: Query) {
        self.waiting.push(query);
    }

    pub fn send(&mut self, reactor: &mut Reactor, helpers: &mut Helpers, scene: &Scene<'_>) {
        if self.waiting.is_empty() || !self.out.is_empty() {
            return;
        }
        self.out = std::mem::take(&mut self.waiting);
        match helpers.start(reactor, Chore::Census, &|| Ok(to_json(&scene.count(&self.out, true))))
        {
            Ok(()) => reactor.wake_in(Timer::Census, PATIENCE),
            Err(_) => drop(self.answer(reactor, scene, None)),
        }
    }

    pub fn answer(
        &mut self,
        reactor: &mut Reactor,
        scene: &Scene<'_>,
        answer: Option<Value>,
    ) -> Vec<(Query, Count)> {
        reactor.cancel(Timer::Census);
        let queries = std::mem::take(&mut self.out);
        let counts = answer.and_then(|counts| from_json(&counts));
        let counts: Vec<Count> = counts.unwrap_or_else(|| scene.count(&queries, false));
        let answers: Vec<_> = queries.into_iter().zip(counts).collect();
        answers
            .iter()
            .for_each(|(query, count)| reactor.tell(Event::Counted(*query, count.clone())));
        answers
    }
}

/// The job that the process descends from, and whether it is that job's main process.
fn origin(runtime_dir: &str, pid: i32) -> Option<(String, bool)> {
    let env = process::environment(pid);
    let job =
        lookup(&env, JOB_VARIABLE).filter(|_| lookup(&env, DIR_VARIABLE) == Some(runtime_dir))?;
    Some((job.into(), lookup(&env, PID_VARIABLE) == Some(&pid.to_string())))
}

/// For a process that has cleared or overwritten its variables: the job whose log it writes to.
fn log_owner(runtime_dir: &str, pid: i32) -> Option<String> {
    let path = std::fs::read_link(format!("/proc/{pid}/fd/2")).ok()?;
    let below = path.to_str()?.strip_prefix(runtime_dir)?;
    Some(below.strip_prefix("/jobs/")?.strip_suffix("/pipe")?.into())
}

fn is_recorded(job: &Job, stat: &Stat) -> bool {
    job.processes.all().any(|known| known.pid == stat.process.pid)
}

/// Leaves those in `members` that could still become the heir.
fn find_heir(job: &Job, heir: Heir, members: &mut Vec<&Stat>) -> Option<Process> {
    let named = match (heir, &job.spec.main_pid_file) {
        (Heir::Named(pid), _) => Some(pid),
        (Heir::Forked, Some(file)) => Some(process::pid_in(file).flatten().unwrap_or(0)),
        (Heir::Forked | Heir::Daemon, _) => None,
    };
    if let Some(pid) = named {
        return members.iter().map(|stat| stat.process).find(|process| process.pid == pid);
    }
    let began = job.succession.launcher_start();
    members.retain(|stat| stat.process.start >= began && !is_recorded(job, stat));
    let is_top = |stat: &&&Stat| members.iter().all(|other| other.process.pid != stat.parent);
    let mut tops = members.iter().filter(is_top);
    if heir == Heir::Forked {
        return tops.map(|stat| stat.process).min_by_key(|process| process.start);
    }
    // A shim has a group of its own in its parent's session. A daemon has a new session.
    let is_left = |stat: &Stat| job.processes.leftovers().iter().any(|it| it.group == stat.group);
    let only = tops.next().filter(|_| tops.next().is_none())?;
    (only.group == only.session && !is_left(only)).then_some(only.process)
}

impl Scene<'_> {
    fn count(&self, queries: &[Query], may_wait: bool) -> Vec<Count> {
        let own = process::stat(self.supervisor).map(|own| own.comm).unwrap_or_default();
        // A helper has our name until it has taken its own.
        let is_ours = |stat: &Stat| {
            let is_helper = stat.comm.as_bytes() == HELPER_NAME.to_bytes()
                || (stat.comm == own && stat.session != stat.process.pid);
            // qemu-user shows a process a made-up name for itself.
            [self.supervisor, process::own_pid()].contains(&stat.process.pid)
                || (stat.parent == self.supervisor && is_helper)
        };
        let look = || {
            let mut all = Vec::new();
            process::survey(&mut process::all_pids, &mut |pid| {
                if let Some(stat) = process::stat(pid).filter(|stat| !stat.dead && !is_ours(stat)) {
                    let origin = may_wait.then(|| origin(self.runtime_dir, pid)).flatten();
                    let job = origin.map(|(job, _)| job);
                    all.push((job.or_else(|| log_owner(self.runtime_dir, pid)), stat));
                }
            });
            all
        };
        let is_strange_child = |(origin, stat): &(Option<String>, Stat)| {
            origin.is_none() && stat.parent == self.supervisor
        };
        let mut all = look();
        if may_wait && self.cgroups.is_none() && all.iter().any(is_strange_child) {
            std::thread::sleep(EXEC_TIME.duration());
            all = look();
        }
        queries.iter().map(|query| self.answer(*query, &all)).collect()
    }

    /// Of one job, or of all.
    fn members<'a>(&self, job: Option<&Job>, all: &'a [(Option<String>, Stat)]) -> Vec<&'a Stat> {
        let name = job.map(|job| job.name());
        let in_cgroup = self.cgroups.map(|tree| tree.members(name)).unwrap_or_default();
        // Where the session's number has come round again, its new leader is alive.
        let session = job.and_then(|job| {
            let is_ours = |session: &i32| {
                process::stat(*session)
                    .is_none_or(|leader| leader.dead || is_recorded(job, &leader))
            };
            (self.session_of)(job.id).filter(is_ours)
        });
        let belongs = |(origin, stat): &&(Option<String>, Stat)| {
            in_cgroup.contains(&stat.process.pid)
                || Some(stat.session) == session
                || job.map_or(stat.parent == self.supervisor, |job| is_recorded(job, stat))
                || origin.as_deref().is_some_and(|origin| name.is_none_or(|name| name == origin))
        };
        all.iter().filter(belongs).map(|(_, stat)| stat).collect()
    }

    /// What is in the process groups of the job's main processes that have ended. Such a number may
    /// be a stranger's by now, so a group counts only if one of its members is known as the job's.
    fn leftovers<'a>(&self, job: &Job, all: &'a [(Option<String>, Stat)]) -> Vec<&'a Stat> {
        let (members, mut found) = (self.members(Some(job), all), Vec::new());
        for leftover in job.processes.leftovers() {
            let group =
                all.iter().map(|(_, stat)| stat).filter(|stat| stat.group == leftover.group);
            let is_known = |stat: &Stat| {
                stat.parent == self.supervisor
                    || members.iter().any(|it| it.process == stat.process)
            };
            if process::is_leaderless_group(leftover.group) && group.clone().any(is_known) {
                found.extend(group);
            }
        }
        found
    }

    fn answer(&self, query: Query, all: &[(Option<String>, Stat)]) -> Count {
        let job = query.job().and_then(|id| self.jobs.job(id));
        let mut members = match (query, job) {
            (Query::Sweep(_, Reach::Leftovers, _), Some(job)) => self.leftovers(job, all),
            (Query::SweepAll(_), _) | (_, Some(_)) => self.members(job, all),
            (_, None) => return Count::default(),
        };
        let mut count = Count::default();
        match query {
            Query::Sweep(.., signal) | Query::SweepAll(signal) => {
                members.retain(|stat| !job.is_some_and(|job| is_recorded(job, stat)));
                for signal in signal.into_iter().flat_map(|signal| [signal, Signal::SIGCONT]) {
                    members.iter().for_each(|stat| process::signal(stat.process, signal));
                }
                for stat in members.iter().take(MOST_NAMED) {
                    let comma = if count.names.is_empty() { "" } else { ", " };
                    count.names += &format!("{comma}{} (pid {})", stat.comm, stat.process.pid);
                }
            }
            Query::Gauge(_) => {
                // What an earlier run has left behind says nothing about this start.
                let began = job.and_then(|job| job.processes.all().map(|known| known.start).min());
                members.retain(|stat| Some(stat.process.start) >= began);
                let own = || members.iter().map(|stat| process::storage_io(stat.process.pid)).sum();
                count.io = process::machine_io().unwrap_or_else(own);
            }
            Query::Seek(_, heir) => {
                count.main = job.and_then(|job| find_heir(job, heir, &mut members))
            }
        }
        Count { left: !members.is_empty(), ..count }
    }

    /// Whether a running process is the job's, as far as the loop can tell without waiting.
    pub fn seems_to_belong(&self, job: &Job, pid: i32) -> bool {
        if let Some(tree) = self
            .cgroups
            .filter(|tree| tree.members(Some(job.name())).iter().any(|pid| Some(*pid) == job.pid()))
        {
            return tree.members(Some(job.name())).contains(&pid);
        }
        let session = (self.session_of)(job.id);
        let line = std::iter::successors(process::stat(pid), |stat| process::stat(stat.parent));
        line.take(64).any(|stat| Some(stat.session) == session || is_recorded(job, &stat))
    }
}

/// The main processes that are running, for when their records are lost: the job's name, the
/// process to watch, and whether that is a step's runner.
pub fn find_main_processes(runtime_dir: &str) -> Vec<(String, Process, bool)> {
    let main = |pid| {
        let (name, _) = origin(runtime_dir, pid)
            .filter(|(name, is_main)| *is_main && crate::base::names::is_job_name(name))?;
        let stat = process::stat(pid).filter(|stat| !stat.dead)?;
        let runner = process::stat(stat.parent)
            .filter(|parent| parent.comm.as_bytes() == RUNNER_NAME.to_bytes());
        Some((name, runner.as_ref().unwrap_or(&stat).process, runner.is_some()))
    };
    process::all_pids().into_iter().filter_map(main).collect()
}
