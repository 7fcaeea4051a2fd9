//! A refusal, and the exit statuses.

use crate::base::error::Error;
use serde::{Deserialize, Serialize};

pub const FAILURE: u8 = 1;
pub const INVALID: u8 = 2;
pub const NOT_OK: u8 = 3;
pub const NOT_RUNNING: u8 = 4;

pub type Outcome = Result<(), Failure>;

/// Why a command did not work, and the status to exit with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub exit: u8,
    /// Empty if all has been said.
    #[serde(rename = "error")]
    pub message: String,
    /// The same request may work in a moment.
    #[serde(default)]
    pub busy: bool,
    /// The job has no way to do what was asked.
    #[serde(default)]
    pub unsupported: bool,
}

impl Failure {
    pub fn new(exit: u8, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), busy: false, unsupported: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(INVALID, message)
    }

    pub fn unsupported(message: String) -> Self {
        Self { unsupported: true, ..Self::new(FAILURE, message) }
    }

    pub fn busy(message: &str) -> Self {
        Self { busy: true, ..Self::new(FAILURE, message) }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new(FAILURE, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(FAILURE, error.text)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::new(FAILURE, message)
    }
}
