//! Which processes each job has, and what they use. It is read from /proc when somebody asks.

use crate::base::text::expand::lookup;
use crate::child::{DIR_VARIABLE, JOB_VARIABLE};
use crate::protocol::Status;
use crate::store::paths::RuntimeDir;
use crate::sys::process::{self, Stat};
use crate::sys::{cgroup, files};
use std::collections::BTreeMap;

/// Fills in each job's usage, and returns the processes, each with its job's place in the status.
pub fn measure(status: &mut Status, dir: &RuntimeDir) -> Vec<(usize, Stat)> {
    let mut all = BTreeMap::new();
    for stat in process::all_pids().into_iter().filter_map(process::stat) {
        all.insert(stat.process.pid, stat);
    }
    let (mut names, mut sessions) = (BTreeMap::new(), BTreeMap::new());
    for (index, job) in status.jobs.iter().enumerate() {
        names.insert(job.name.clone(), index);
        sessions.extend(job.pid.and_then(|pid| Some((all.get(&pid)?.session, index))));
    }
    let groups = |pid: i32| files::read_line(&format!("/proc/{pid}/cgroup")).unwrap_or_default();
    let own = groups(status.pid);
    let tree = own.lines().find_map(|line| line.strip_suffix(cgroup::OWN_LEAF));
    let by_cgroup = |pid| {
        let (tree, groups) = (tree?, groups(pid));
        let below = groups.lines().find_map(|line| line.strip_prefix(tree))?;
        names.get(below.split(['/', '+']).next()?).copied()
    };
    // Reading a process's variables waits for its memory, so that is for orphans only.
    let by_origin = |stat: &Stat| {
        let env = [1, status.pid]
            .contains(&stat.parent)
            .then(|| process::environment(stat.process.pid))?;
        let job =
            lookup(&env, JOB_VARIABLE).filter(|_| lookup(&env, DIR_VARIABLE) == Some(&dir.0))?;
        names.get(job).copied()
    };
    let by_descent = |stat: &Stat| {
        let line = std::iter::successors(Some(stat), |stat| all.get(&stat.parent));
        line.take(64)
            .find_map(|stat| sessions.get(&stat.session).copied().or_else(|| by_origin(stat)))
    };
    let mut members = Vec::new();
    for stat in all.values().filter(|stat| !stat.dead) {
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
