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
    pub directory: Option<String>,
    pub umask: Option<u32>,
    pub nice: Option<i32>,
    pub oom_score_adj: Option<i32>,
    /// Only those that the configuration gives.
    pub limits: Vec<Limit>,
}
