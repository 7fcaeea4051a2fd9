//! Which processes each job has, and what they use. It is read from /proc when somebody asks.

use crate::base::text::expand::lookup;
use crate::child::{DIR_VARIABLE, JOB_VARIABLE};
use crate::protocol::Status;
use crate::store::paths::RuntimeDir;
use crate::sys::process::{self, Stat};
use crate::sys::{cgroup, files};

/// Fills in each job's usage, and returns the processes, each with its job's place in the status.
pub fn measure(status: &mut Status, dir: &RuntimeDir) -> Vec<(usize, Stat)> {
    // /proc lists them by pid.
    let all: Vec<Stat> = process::all_pids().into_iter().filter_map(process::stat).collect();
    let find = |pid| all.get(all.binary_search_by_key(&pid, |stat| stat.process.pid).ok()?);
    let sessions: Vec<_> = status.jobs.iter().map(|job| Some(find(job.pid?)?.session)).collect();
    let named = |name: &str| status.jobs.iter().position(|job| job.name == name);
    let groups = |pid: i32| files::read_line(&format!("/proc/{pid}/cgroup")).unwrap_or_default();
    let own = groups(status.pid);
    let tree = own.lines().find_map(|line| line.strip_suffix(cgroup::OWN_LEAF));
    let by_cgroup = |pid| {
        let (tree, groups) = (tree?, groups(pid));
        let below = groups.lines().find_map(|line| line.strip_prefix(tree))?;
        named(below.split(['/', '+']).next()?)
    };
    // Reading a process's variables waits for its memory, so that is for orphans only.
    let by_origin = |stat: &Stat| {
        let env = [1, status.pid]
            .contains(&stat.parent)
            .then(|| process::environment(stat.process.pid))?;
        let job =
            lookup(&env, JOB_VARIABLE).filter(|_| lookup(&env, DIR_VARIABLE) == Some(&dir.0))?;
        named(job)
    };
    let by_descent = |stat: &Stat| {
        let line = std::iter::successors(Some(stat), |stat| find(stat.parent));
        line.take(64).find_map(|stat| {
            sessions.iter().position(|own| *own == Some(stat.session)).or_else(|| by_origin(stat))
        })
    };
    let mut members = Vec::new();
    for stat in all.iter().filter(|stat| !stat.dead) {
        let owner = if tree.is_some() { by_cgroup(stat.process.pid) } else { by_descent(stat) };
        members.extend(owner.map(|index| (index, stat.clone())));
    }
    for (index, stat) in &members {
        let job = &mut status.jobs[*index];
        for (sum, part) in
            [&mut job.memory_bytes, &mut job.cpu_ms, &mut job.tasks].into_iter().zip(stat.usage())
        {
            *sum.get_or_insert(0) += part;
        }
    }
    members
}
