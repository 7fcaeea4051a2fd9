//! What carries over from systemd: unit files, and scripts that call `systemctl`.

pub mod import;
pub mod systemctl;
mod unit;
