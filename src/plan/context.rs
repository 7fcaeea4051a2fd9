//! The keys that set a job's processes up.

use crate::sys::limits::Limit;

/// What all of a job's processes start with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub env: Vec<(String, String)>,
    /// A leading `-` means that the file may be absent.
    pub env_files: Vec<String>,
    pub user: Option<String>,
    pub group: Option<String>,
    pub groups: Vec<String>,
    /// The main command drops its privileges itself.
    pub keep_root: bool,
    pub directory: Option<String>,
    pub directories: Vec<Directory>,
    pub umask: Option<u32>,
    pub nice: Option<i32>,
    pub oom_score_adj: Option<i32>,
    /// Only those that the configuration gives.
    pub limits: Vec<Limit>,
    /// Files of the job's cgroup, and their values. One that ends in `%` is a share of the system's.
    pub resources: Vec<(&'static str, String)>,
    pub scheduling: Option<Box<Scheduling>>,
    pub tty: Option<String>,
    pub ignore_sigpipe: bool,
    #[cfg(feature = "confine")]
    pub confine: Option<Box<super::confine::Confine>>,
}

/// A folder that is made before each start.
#[derive(Clone, Debug, PartialEq)]
pub struct Directory {
    pub path: String,
    pub mode: Option<u32>,
    pub user: Option<String>,
    pub group: Option<String>,
}

/// In the kernel's numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Scheduling {
    /// The policy, and the priority within it.
    pub cpu: Option<(i32, i32)>,
    /// The class, and the priority within it.
    pub io: Option<(i32, i32)>,
    /// Empty for all of them.
    pub cpus: Vec<u32>,
}
