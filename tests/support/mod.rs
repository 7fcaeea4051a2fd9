//! The harness for tests that drive the real binary. See docs/testing.md.
//!
//! A test binary takes it in with `#[path = "../support/mod.rs"] mod support;`.

#![allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses a part")]

mod client;
mod mounts;
mod observe;
mod process;
pub mod procfs;
pub mod programs;
#[path = "keeper/request.rs"]
mod request;
mod sandbox;
mod wait;

pub use client::Output;
pub use nix::sys::signal::Signal::{self, *};
pub use nix::unistd::Pid;
pub use observe::Ping;
pub use process::{Launch, Process};
pub use request::{FAIL_FORKS, Kernel, STALL_FLUSHES};
pub use sandbox::Sandbox;
pub use wait::{DEADLINE, eventually, until};

use std::io::Write;

/// Sends a signal to a process that the test started.
#[track_caller]
pub fn signal(pid: Pid, signal: Signal) {
    nix::sys::signal::kill(pid, signal).expect("signal a live process");
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(!text.contains(part), "expected no {part:?} in:\n{text}");
}

/// Writes past the test runner's capture, which would hide the line of a test that passes.
pub fn report_skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("\nSKIPPED {}: {reason}\n", thread.name().unwrap_or("?"));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Ends the test, and prints its name and the reason, if the condition holds.
macro_rules! skip_if {
    ($condition:expr, $reason:expr) => {
        if $condition {
            $crate::support::report_skip($reason);
            return;
        }
    };
}
pub(crate) use skip_if;

/// The value of a result. An error is the reason to skip the test.
macro_rules! or_skip {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(reason) => return $crate::support::report_skip(reason),
        }
    };
}
pub(crate) use or_skip;
