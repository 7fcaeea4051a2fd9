//! stoker keeps a container engine running on a small Linux board. docs/architecture.md is the map.
#![cfg_attr(not(test), warn(clippy::print_stdout, clippy::print_stderr))]

mod cli;
mod config;
mod doctor;
mod engines;
mod formats;
mod policy;
mod protocol;
mod runtime;
mod settings;
mod store;
mod sys;
mod sysroot;
mod systemd;
mod time;

fn main() -> std::process::ExitCode {
    cli::main().into()
}

#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;

#[cfg(test)]
#[path = "../tests/formats/mod.rs"]
mod format_tests;
