//! The answer to `status`: the policy's, and what only the runtime knows.

use super::syslog;
use crate::base::time::Time;
use crate::policy::Policy;
use crate::policy::saved::Leftover;
use crate::protocol::{Failure, SyslogStatus};
use crate::store::boots::Finding;
use crate::store::paths::RuntimeDir;
use crate::sys::cgroup::Tree;
use crate::sys::{clock, process};

pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub dir: &'a RuntimeDir,
    pub cgroups: Option<&'a Tree>,
    pub revision: u64,
    pub now: Time,
}

impl Scene<'_> {
    /// As JSON: of the job `name`, or of all. The state leaves out `beside`, and what waits for it.
    pub fn status(self, name: Option<&str>, beside: Option<&str>) -> Result<String, Failure> {
        let (policy, now) = (self.policy, self.now);
        let jobs = policy.jobs_named(name)?;
        let beside = beside.and_then(|name| policy.jobs().find(name)).map(|job| job.id);
        let mut status = policy.status(beside, now, clock::date());
        if name.is_some() {
            status.containers.take();
        }
        status.pid = process::own_pid();
        status.revision = self.revision;
        status.last_boot = Finding::read(self.dir).unwrap_or_default().end;
        status.syslog =
            policy.current().plan.supervisor.syslog.as_ref().map(|_| syslog::status(self.dir));
        status.warnings.extend(status.syslog.iter().flat_map(SyslogStatus::warnings));
        status.order = jobs.iter().map(|job| job.name().to_owned()).collect();
        status.warnings.extend(self.cgroups.iter().flat_map(|tree| tree.ancestor_caps()));
        for job in policy.jobs().iter() {
            for Leftover { group, was_stopped } in job.processes.leftovers() {
                if *was_stopped && process::is_leaderless_group(*group) {
                    let name = job.name();
                    status.warnings.push(format!(
                        "{name}: a stop has left processes alive, in process group {group}; kill = \"all\" would end them too"
                    ));
                }
            }
        }
        Ok(status.encode_with(&mut jobs.iter().map(|job| policy.describe(job, now))))
    }
}
