//! What is particular to container engines. None of it runs in the supervisor's loop.
//!
//! The care of an engine's files has three steps, and only the last changes anything:
//! [`findings`] verifies what [`layout`] lists, [`repair::plan`] turns findings into remedies, and
//! [`repair`] carries them out. [`hooks`] are the `builtin:` commands by which a preset asks for it.

pub mod api;
#[cfg(feature = "apps")]
pub mod apps;
pub mod containers;
pub mod copies;
pub mod disk;
pub mod findings;
pub mod hooks;
pub mod image_store;
pub mod layers;
pub mod layout;
pub mod ledger;
#[cfg(feature = "kubelet")]
pub mod logind;
#[cfg_attr(
    not(feature = "import"),
    allow(dead_code, reason = "`doctor` and `import` use the rest")
)]
pub mod options;
pub mod repair;
pub mod reserve;
pub mod scrub;
pub mod tending;
pub mod verify;
pub mod watcher;
