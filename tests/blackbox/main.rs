//! The real binary, seen from outside. See docs/testing.md.

#[path = "../support/mod.rs"]
mod support;

mod adoption;
mod boot_before;
mod builtin;
mod check;
mod children;
mod commands;
mod confinement;
mod dependencies;
mod device;
mod early;
mod edited_files;
mod engine_files;
mod fixtures;
mod gate;
mod harness;
mod health;
mod history;
mod hooks;
mod hostile;
mod hostile_storage;
mod idle;
#[cfg(feature = "inspect")]
mod inspect;
mod limits;
mod logs;
mod lost_files;
mod readiness;
mod recover;
mod reexec;
mod reload_config;
mod restarts;
mod schemes;
mod secrets;
mod settings;
mod settings_model;
mod setup;
mod shutdown;
mod sockets;
mod steps;
mod stopping;
mod storm;
#[cfg(feature = "inspect")]
mod syslog;
mod times;
mod trials;
mod watchdog;
