//! Gives a forked child what the job's keys ask for: its cgroup, folders, terminal, limits, user
//! and confinement.

#[cfg(feature = "confine")]
use super::confine;
use super::{Launch, directories};
use crate::base::error::{Explain, Result};
use crate::plan::Context;
use crate::policy::Task;
use crate::sys::accounts::Identity;
use crate::sys::{files, limits, scheduling, spawn, terminal};
use nix::sys::stat::{Mode, umask};
use nix::unistd::chown;

const UMASK: u32 = 0o022;

impl Launch<'_> {
    pub(super) fn join_cgroup(self) {
        let spec = &self.job.spec;
        let mut caps = Vec::new();
        for (file, value) in &spec.context.resources {
            let is_tasks = *file == "pids.max";
            let share =
                |share: &str| Some((total(is_tasks)? * share.parse::<u64>().ok()? / 100).max(1));
            let amount = value.strip_suffix('%').map_or(value.parse().ok(), share);
            // A step's runner is in the cgroup too.
            let extra = u64::from(is_tasks && spec.step.is_some());
            caps.push((*file, amount.map_or(value.clone(), |amount| (amount + extra).to_string())));
        }
        match self.cgroups.map(|tree| tree.join(&spec.name, &caps)) {
            Some(Err(cause)) => self.warn(&cause),
            None if !caps.is_empty() => self.warn("its resources are not capped: it has no cgroup"),
            Some(Ok(())) | None => {}
        }
    }

    /// Whether this is the first process of a start.
    fn begins(self) -> bool {
        self.task == if self.job.spec.pre_start.is_empty() { Task::Main } else { Task::PreStart(0) }
    }

    /// What lies outside this process, and is seen to once for each start.
    pub(super) fn prepare(self) -> Result<()> {
        if !self.begins() && self.task != Task::Main {
            return Ok(());
        }
        let context = &self.job.spec.context;
        #[cfg(feature = "confine")]
        {
            let leaf = self.cgroups.and_then(|tree| tree.joined(&self.job.spec.name));
            confine::cgroup_filters::apply(
                context.confine.as_deref(),
                context.tty.as_deref(),
                leaf.as_deref(),
            )?;
        }
        directories::make(context)
    }

    /// All but the filters of system calls. Unless `privileged`, it leaves this process as `identity`.
    pub(super) fn enter_context(self, identity: &Identity, privileged: bool) -> Result<()> {
        let (context, is_main) = (&self.job.spec.context, self.task == Task::Main);
        umask(Mode::from_bits_truncate(UMASK));
        if let Some(path) = context.tty.as_ref().filter(|_| is_main) {
            let terminal = terminal::take(path).cannot("take the terminal", path)?;
            (0..3)
                .try_for_each(|number| self.child.place(&terminal, number))
                .cannot("use", path)?;
        }
        if context.ignore_sigpipe {
            spawn::ignore_broken_pipe();
        }
        shortfalls(context, self.oom_protected).iter().for_each(|text| self.warn(text));
        if !privileged {
            if identity.uid.is_some() {
                // So that it can open /dev/stderr.
                let _ = chown(self.dir.pipe(&self.job.spec.name).as_str(), identity.uid, None);
            }
            let own = Identity { uid: None, gid: None, groups: identity.groups.clone() };
            self.give_up_privileges(if context.keep_root && is_main { &own } else { identity })?;
        }
        umask(Mode::from_bits_truncate(context.umask.unwrap_or(UMASK)));
        Ok(())
    }

    fn give_up_privileges(self, identity: &Identity) -> Result<()> {
        #[cfg(feature = "confine")]
        if let Some(confine) = &self.job.spec.context.confine {
            let digest = crate::base::fingerprint::of(self.dir.0.as_bytes());
            let (uid, gid) = (identity.uid.map_or(0, u32::from), identity.gid.map_or(0, u32::from));
            let whose = confine::Whose {
                id: &format!("{digest}-{}", self.job.spec.name),
                begins: self.begins(),
                main: self.job.pid().filter(|_| self.task != Task::Main),
                notify: self.notify_name.filter(|_| self.job.spec.uses_notify()),
                owner: &format!("mode=755,uid={uid},gid={gid}"),
            };
            return confine::enter(confine, identity, &whose);
        }
        identity.assume()
    }
}

/// The system's limit on tasks, or its bytes of RAM.
fn total(of_tasks: bool) -> Option<u64> {
    let number = |path| {
        files::read_line(path)?.split_ascii_whitespace().find_map(|word| word.parse::<u64>().ok())
    };
    match of_tasks {
        true => number("/proc/sys/kernel/threads-max").min(number("/proc/sys/kernel/pid_max")),
        false => Some(number("/proc/meminfo")? << 10),
    }
}

/// Sets what is not worth keeping a service down for, and returns what fell short.
fn shortfalls(context: &Context, oom_protected: bool) -> Vec<String> {
    let oom_score = context.oom_score_adj.or(oom_protected.then_some(0));
    let mut shortfalls: Vec<String> = oom_score
        .and_then(|score| limits::set_oom_score(score).err())
        .map(String::from)
        .into_iter()
        .collect();
    shortfalls.extend(limits::set_all(&context.limits));
    let mut note = |key, result: Option<nix::Result<()>>| {
        shortfalls
            .extend(result.and_then(|result| result.cannot("set", key).err()).map(String::from));
    };
    note("nice", context.nice.map(spawn::set_nice));
    if let Some(wanted) = &context.scheduling {
        note(
            "scheduling.policy",
            wanted.cpu.map(|(policy, level)| scheduling::set_policy(policy, level)),
        );
        note(
            "scheduling.io_class",
            wanted.io.map(|(class, level)| scheduling::set_io_priority(class, level)),
        );
        note("scheduling.cpus", wanted.cpus.first().map(|_| scheduling::set_cpus(&wanted.cpus)));
    }
    shortfalls
}
