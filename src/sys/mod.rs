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

use crate::formats::cause;
use std::io;

/// Turns a system error into "cannot ACTION SUBJECT: cause".
pub trait Explain<T> {
    fn cannot(self, action: &str, subject: &str) -> Result<T, String>;
}

impl<T, E: Into<io::Error>> Explain<T> for Result<T, E> {
    fn cannot(self, action: &str, subject: &str) -> Result<T, String> {
        self.map_err(|error| explain(action, subject, &error.into()))
    }
}

fn explain(action: &str, subject: &str, error: &io::Error) -> String {
    format!("cannot {action} {subject}: {}", cause(error))
}
