//! stoker keeps a container engine running on a small Linux board. docs/architecture.md is the map.
//!
//! The product is the binary. This library has no interface but [`main`].
#![cfg_attr(not(test), warn(clippy::print_stdout, clippy::print_stderr))]

mod base;
mod child;
mod cli;
mod client;
mod config;
mod engine;
mod plan;
mod policy;
mod protocol;
mod runtime;
mod store;
mod sys;
mod tools;

pub use cli::main;

/// For stoker's own tests only. Nothing in it is kept from one release to the next.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! expose {
        ($($name:ident)*) => { $(pub mod $name { pub use crate::$name::*; })* };
    }
    expose!(base cli config engine plan policy protocol store tools);
}
