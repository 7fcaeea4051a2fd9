//! Safe wrappers around the kernel. All of the crate's `unsafe` is below this module.
#![allow(unsafe_code)]

pub mod accounts;
pub mod cgroup;
pub mod clock;
pub mod descriptors;
pub mod files;
pub mod limits;
pub mod mounts;
pub mod pidfd;
pub mod process;
pub mod sockets;
pub mod spawn;
pub mod watchdog;
