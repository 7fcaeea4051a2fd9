//! Where things are.

use crate::base::fingerprint;
use crate::plan::Supervisor;
use nix::unistd::geteuid;

#[derive(Clone)]
pub struct RuntimeDir(pub String);

fn absolute_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|path| path.starts_with('/'))
}

impl RuntimeDir {
    pub const SYSTEM: &str = "/run/stoker";

    pub fn usual() -> String {
        match absolute_variable("XDG_RUNTIME_DIR") {
            _ if geteuid().is_root() => Self::SYSTEM.into(),
            Some(folder) => format!("{folder}/stoker"),
            None => format!("/tmp/stoker-{}", geteuid()),
        }
    }

    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }

    /// The folder of a job's pipe, notify socket and logs.
    pub fn job(&self, name: &str) -> String {
        format!("{}/jobs/{name}", self.0)
    }

    pub fn pipe(&self, job: &str) -> String {
        self.job(job) + "/pipe"
    }

    /// Where a health check's standard output goes.
    pub fn probe(&self, job: &str) -> String {
        self.job(job) + "/probe"
    }

    /// The path of a job's notify socket, and the abstract name that stands in for it.
    pub fn notify_names(&self, job: &str) -> [String; 2] {
        let path = self.job(job) + "/notify";
        let digest = fingerprint::of(path.as_bytes());
        [path, format!("@stoker/{digest}")]
    }
}

pub fn state_dir(supervisor: &Supervisor) -> String {
    let own = || {
        let home = || absolute_variable("HOME").map(|home| home + "/.local/state");
        absolute_variable("XDG_STATE_HOME").or_else(home).filter(|_| !geteuid().is_root())
    };
    supervisor.state_dir.clone().unwrap_or_else(|| own().unwrap_or("/var/lib".into()) + "/stoker")
}
