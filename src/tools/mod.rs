//! What stands beside the supervisor: unit import, the board checks, and systemd's front ends.

#[cfg(feature = "import")]
pub mod doctor;
#[cfg(feature = "import")]
mod drivers;
#[cfg(feature = "import")]
pub mod import;
#[cfg(feature = "inspect")]
pub mod journalctl;
#[cfg_attr(not(feature = "import"), allow(dead_code))]
pub mod sysroot;
pub mod systemctl;
#[cfg_attr(not(feature = "import"), allow(dead_code))]
pub mod unit;
