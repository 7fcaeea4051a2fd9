//! `stoker import`, `systemctl` and `stoker doctor`, seen from outside; and the unit parser.
//! tests/versus-systemd/run compares the first two with real systemd.

#[path = "../support/mod.rs"]
mod support;

mod ansible;
mod bus;
mod confinement;
mod debian;
mod doctor;
mod finding;
mod image;
mod large;
mod meaning;
mod notes;
mod parser;
mod real_units;
mod systemctl;
mod translation;
mod triggers;
mod unit_files;
mod whole;
