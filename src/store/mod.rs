//! What outlives the process. Every format has a version; docs/formats.md lists them.
//!
//! In the runtime folder, for one boot: [`records`], [`accepted`] and [`log`]. In the state
//! folder, for good: [`journal`], [`history`], [`boots`], [`losses`] and [`device`].

pub mod accepted;
#[cfg(feature = "apps")]
pub mod apps;
pub mod backlog;
pub mod boots;
pub mod copies;
pub mod device;
pub mod generations;
pub mod history;
pub mod images;
pub mod journal;
pub mod lines;
pub mod log;
pub mod losses;
pub mod paths;
pub mod reboots;
pub mod records;
pub mod roster;
pub mod schedule;
pub mod times;
pub mod versioned;
