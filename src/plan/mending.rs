//! What is done when restarting does not help: repairs, reboots, and falling back.

use super::Command;
use crate::base::fingerprint;
use crate::base::time::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub name: String,
    /// What a run record knows it by.
    pub id: u32,
    /// A failure matches if its output has any of these, or there are none; and none of `unless`.
    pub output: Vec<String>,
    pub unless: Vec<String>,
    pub failures: u32,
    pub max: u32,
    pub order: i32,
    pub loses: Option<String>,
    pub remedy: Remedy,
}

impl Repair {
    pub fn id_of(name: &str) -> u32 {
        u32::try_from(fingerprint::of(name.as_bytes()) % 10_000_000).unwrap_or_default()
    }

    pub fn reads_output(&self) -> bool {
        !self.output.is_empty() || !self.unless.is_empty()
    }

    pub fn step(&self) -> Option<&str> {
        match &self.remedy {
            Remedy::Step(name) => Some(name),
            Remedy::MoveAside(_) | Remedy::Restore(_) | Remedy::Restart(_) | Remedy::Command(_) => {
                None
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    MoveAside(Vec<String>),
    /// From the copy that was made at the last good start.
    Restore(Vec<String>),
    Step(String),
    Restart(String),
    Command(Command),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reboots {
    /// Automatic ones in a row.
    pub max: u32,
    /// Being `ok` for this long clears the count.
    pub reset: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Boot {
    pub on_trial: Command,
    pub confirm: Command,
    pub reject: Command,
    /// In place of `reboot_command`, after a reject.
    pub reboot: Option<Command>,
    pub requires: Vec<String>,
    /// The configuration lists them. Otherwise they are all services that are always restarted, of
    /// which those count that are enabled.
    pub names_requires: bool,
    /// The boot loader takes an attempt from each boot that is not confirmed, on trial or not.
    pub counts_every_boot: bool,
    pub settle: Span,
    pub deadline: Span,
    /// For each of the three commands.
    pub timeout: Span,
}
