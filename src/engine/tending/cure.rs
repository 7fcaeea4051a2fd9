//! The cures for one container.

use super::{DESCRIBE_TIMEOUT, Engine, describe, resolver};
use crate::base::error::Result;
use crate::engine::api;
use crate::policy::{Container, Cure};
use std::time::Duration;

/// A restart includes the container's own time to stop.
const TIMEOUT: Duration = Duration::from_secs(600);
/// In seconds, for a container that names none.
const USUAL_GRACE: i64 = 10;

impl Engine<'_> {
    /// Returns false if it has left the container alone: it has changed since the policy saw it, or
    /// the engine does not answer for it.
    pub fn cure(&self, cure: Cure, seen: &Container) -> Result<bool> {
        let (id, name_servers) = (&seen.id, resolver::device_servers());
        let path = |verb: &str| format!("/containers/{id}/{verb}");
        // Checks fail while containerd hangs too, and then so does this.
        let stats = path("stats?stream=0&one-shot=1");
        if cure == Cure::Restart
            && api::await_answer(self.socket, &stats, DESCRIBE_TIMEOUT).is_err()
        {
            return Ok(false);
        }
        let is_unchanged = |it: &_| describe::container(id, it, &name_servers).is_like(seen);
        let Some(inspected) = self.inspect(id).ok().flatten().filter(is_unchanged) else {
            return Ok(false);
        };
        match cure {
            Cure::Start => api::call(self.socket, "POST", &path("start"), TIMEOUT).map(drop),
            Cure::Restart => {
                // podman kills at once unless it is told how long to wait.
                let grace = inspected["Config"]["StopTimeout"].as_i64().unwrap_or(USUAL_GRACE);
                api::call(self.socket, "POST", &path(&format!("restart?t={grace}")), TIMEOUT)
                    .map(drop)
            }
            Cure::RewriteResolver => {
                resolver::File::of(id, &inspected).map_or(Ok(()), |it| it.rewrite(&name_servers))
            }
        }
        .map(|()| true)
    }
}
