//! Safe wrappers around the kernel. All of the crate's `unsafe` is below this module.
#![allow(unsafe_code)]

pub mod access;
pub mod accounts;
#[cfg(feature = "confine")]
pub mod calls;
pub mod cgroup;
pub mod clock;
#[cfg(feature = "confine")]
pub mod confine;
pub mod date_watch;
pub mod descriptors;
pub mod files;
pub mod limits;
pub mod mounts;
pub mod network;
#[cfg(all(target_arch = "arm", feature = "no-unwinder"))]
mod no_unwinder;
pub mod notify;
pub mod oom;

pub mod pidfd;
pub mod power;
pub mod process;
pub mod scheduling;
pub mod sockets;
pub mod spawn;
pub mod stack;
pub mod terminal;
pub mod watchdog;
