//! Says why an engine will not work on this board, and how to mend it. It only reads.

mod boot;
mod cgroups;
mod daemon;
#[cfg(feature = "kubelet")]
mod kubelet;
mod limits;
mod netfilter;
mod partitions;
mod storage;

use crate::config::Loaded;
use crate::sys::mounts::{self, Mount};
use crate::tools::sysroot::Sysroot;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Ok,
    /// The engine runs, with less than it could.
    Warning,
    /// The engine will not run, or will not keep its containers.
    Problem,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    /// Empty where all is well.
    pub fix: String,
}

/// The board, and what has been found on it.
pub struct Exam<'a> {
    root: &'a Sysroot,
    /// The folder in /proc of the supervisor; with none running, of this process.
    process: String,
    mounts: Vec<Mount>,
    findings: Vec<Finding>,
}

pub fn examine(
    root: &Sysroot,
    loaded: &Loaded,
    runtime_dir: &str,
    supervisor: Option<u64>,
) -> Vec<Finding> {
    let process = supervisor.map_or("/proc/self".into(), |pid| format!("/proc/{pid}"));
    let mut exam = Exam { root, process, mounts: mount_table(root), findings: Vec::new() };
    for error in &loaded.errors {
        exam.problem("configuration", error, "mend it, and confirm with `stoker check`");
    }
    exam.otherwise("configuration", "it is valid");
    let daemons = daemon::find(root, &loaded.plan);
    if exam.mounts.is_empty() {
        exam.problem("proc", "/proc is not mounted", "mount -t proc proc /proc");
    } else {
        cgroups::check(&mut exam, &loaded.plan.supervisor.cgroup);
        limits::check(&mut exam, &daemons);
        partitions::check(&mut exam, &loaded.plan, &daemons);
        storage::check(&mut exam, &loaded.plan, &daemons, runtime_dir);
        netfilter::check(&mut exam, &daemons);
    }
    daemon::check(&mut exam, &daemons);
    #[cfg(feature = "kubelet")]
    kubelet::check(&mut exam, &loaded.plan);
    boot::check(&mut exam, &loaded.plan, runtime_dir);
    exam.findings
}

impl Exam<'_> {
    fn add(&mut self, check: &'static str, level: Level, message: &str, fix: &str) {
        if !self.findings.iter().any(|known| known.message == message) {
            self.findings.push(Finding { check, level, message: message.into(), fix: fix.into() });
        }
    }

    fn problem(&mut self, check: &'static str, message: &str, fix: &str) {
        self.add(check, Level::Problem, message, fix);
    }

    fn warning(&mut self, check: &'static str, message: &str, fix: &str) {
        self.add(check, Level::Warning, message, fix);
    }

    /// Passes a check that has found nothing.
    fn otherwise(&mut self, check: &'static str, message: &str) {
        if !self.findings.iter().any(|finding| finding.check == check) {
            self.add(check, Level::Ok, message, "");
        }
    }

    /// A small file's text, trimmed. Empty if it cannot be read.
    fn read(&self, path: &str) -> String {
        self.root.read(path).unwrap_or_default().trim_ascii().into()
    }
}

fn mount_table(root: &Sysroot) -> Vec<Mount> {
    // Not read as strict text: a label on a memory stick may be in any encoding.
    let bytes = std::fs::read(root.locate("/proc/self/mountinfo")).unwrap_or_default();
    mounts::parse(&String::from_utf8_lossy(&bytes))
}
