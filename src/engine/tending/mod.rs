//! Looks at an engine's containers and cures them, as the policy asks, through Docker's API.

mod cure;
pub mod describe;
mod device;
mod look;
mod resolver;

use super::api;
use crate::base::error::Result;
use std::time::Duration;

/// A container whose shim hangs can hold up every answer about it.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Engine<'a> {
    pub socket: &'a str,
    /// The data root, or a link to it.
    pub root: Option<&'a str>,
}

impl Engine<'_> {
    /// The engine's own description, or `None` if there is no such container.
    fn inspect(&self, id: &str) -> Result<Option<serde_json::Value>> {
        api::call(self.socket, "GET", &format!("/containers/{id}/json"), DESCRIBE_TIMEOUT)
    }
}
