//! Resource limits, and standing with the OOM killer.

use super::files;
use crate::base::error::Explain;
use crate::base::error::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Containers inherit the soft limit, and some programs size tables or loops by it.
const MAX_SOFT_NOFILE: u64 = 1 << 20;
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub name: &'static str,
    pub resource: Resource,
    pub soft: u64,
    pub hard: u64,
}

impl Limit {
    pub const MAX: u64 = u64::MAX;
}

const NOFILE: Limit =
    Limit { name: "nofile", resource: Resource::RLIMIT_NOFILE, soft: Limit::MAX, hard: Limit::MAX };
const NPROC: Limit = Limit { name: "nproc", resource: Resource::RLIMIT_NPROC, ..NOFILE };
const NO_CORE: Limit = Limit { name: "core", resource: Resource::RLIMIT_CORE, soft: 0, hard: 0 };

/// Lifts the supervisor's own limits, which every job inherits. Returns what fell short.
pub fn lift_own() -> Vec<String> {
    [NOFILE, NPROC].iter().filter_map(|limit| set(limit).err().map(String::from)).collect()
}

/// Sets a job's limits, and returns what fell short.
pub fn set_all(limits: &[Limit]) -> Vec<String> {
    let core = limits.iter().all(|limit| limit.resource != NO_CORE.resource).then_some(&NO_CORE);
    // `lift_own` has already said so if these cannot be had.
    let is_default = |limit: &Limit| [NOFILE, NPROC].contains(limit);
    limits
        .iter()
        .chain(core)
        .filter(|limit| !is_default(limit))
        .filter_map(|limit| set(limit).err().map(String::from))
        .collect()
}

/// Without the privilege to raise a hard limit, it takes the one that there is.
fn set(limit: &Limit) -> Result<()> {
    let (mut soft, mut hard) = (limit.soft, limit.hard);
    if limit.resource == Resource::RLIMIT_NOFILE {
        // The kernel refuses infinity here.
        let ceiling = files::read_line("/proc/sys/fs/nr_open").and_then(|text| text.parse().ok());
        hard = hard.min(ceiling.unwrap_or(MAX_SOFT_NOFILE));
        soft = hard.min(if soft == Limit::MAX { MAX_SOFT_NOFILE } else { soft });
    }
    let native = |value: u64| libc::rlim_t::try_from(value).unwrap_or(libc::RLIM_INFINITY);
    let Err(cause) =
        setrlimit(limit.resource, native(soft), native(hard)).cannot("raise the limit", limit.name)
    else {
        return Ok(());
    };
    let (_, allowed) = getrlimit(limit.resource).cannot("read the limit", limit.name)?;
    setrlimit(limit.resource, native(soft).min(allowed), allowed)
        .cannot("set the limit", limit.name)?;
    Err(format!("{cause}; it stays at the hard limit, {allowed}").into())
}

pub fn set_oom_score(value: i32) -> Result<()> {
    files::write_line(OOM_SCORE, &value.to_string())
        .cannot("set", &format!("oom_score_adj to {value}"))
}
