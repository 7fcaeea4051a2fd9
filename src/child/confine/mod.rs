//! Confinement, in the order in which privileges are given up. Whatever cannot be had is an error.

pub mod cgroup_filters;
mod devices;
mod mounts;
mod namespaces;
mod seccomp;

use crate::base::error::{Explain, Result};
use crate::plan::confine::Confine;
use crate::sys::accounts::Identity;
use crate::sys::confine;
use nix::sys::prctl;

/// CAP_SYS_RAWIO and CAP_MKNOD.
const DEVICE_CAPABILITIES: u64 = 1 << 17 | 1 << 27;

/// What confinement needs to know of the job.
pub struct Whose<'a> {
    /// Tells it from every other job on the machine, and can be part of a file's name.
    pub id: &'a str,
    /// This process is the first of a start.
    pub begins: bool,
    /// The main process, if this is another.
    pub main: Option<i32>,
    pub notify: Option<&'a str>,
    /// Mount options that give an `empty` folder to the job's user.
    pub owner: &'a str,
}

/// All but the filters of system calls. It leaves this process as `identity`.
pub fn enter(confine: &Confine, identity: &Identity, whose: &Whose<'_>) -> Result<()> {
    if confine.private_network && whose.notify.is_some_and(|name| name.starts_with('@')) {
        return Err("confine.private_network would cut the job off from its notify socket, \
            which is an abstract one"
            .into());
    }
    namespaces::enter(confine, whose.main)?;
    mounts::apply(confine, whose, devices::make_private)?;
    if confine.private_users {
        namespaces::enter_private_users(identity)?;
    }
    let dropped = if confine.private_devices { DEVICE_CAPABILITIES } else { 0 };
    let bound = confine.capabilities & !dropped;
    confine::bound_capabilities(bound).cannot("drop", "capabilities")?;
    prctl::set_keepcaps(confine.ambient != 0).cannot("keep", "capabilities")?;
    identity.assume()?;
    confine::pass_on_capabilities(confine.ambient & bound)
        .cannot("grant", "the ambient capabilities")?;
    if confine.no_new_privileges {
        prctl::set_no_new_privs().cannot("set", "no_new_privileges")?;
    }
    Ok(())
}

/// The last thing before `exec`, since it binds this code too.
pub fn filter_calls(confine: &Confine, program: &str) -> Result<()> {
    // Afterwards, this process may be killed for saying why `exec` failed.
    std::fs::metadata(program).cannot("exec", program)?;
    seccomp::build(confine)?.iter().try_for_each(|program| seccomp::install(program))
}
