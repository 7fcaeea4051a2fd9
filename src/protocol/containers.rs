//! The containers in the status.

use crate::base::decode::with_defaults;
use crate::base::names::words;
use serde::Serialize;

words! {
    pub enum ContainerState {
        Created = "created",
        Running = "running",
        Paused = "paused",
        Restarting = "restarting",
        Exited = "exited",
        Removing = "removing",
        Dead = "dead",
        #[default]
        Unknown = "unknown",
    }
}

words! {
    pub enum ContainerHealth {
        #[default]
        Starting = "starting",
        Healthy = "healthy",
        Unhealthy = "unhealthy",
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct ContainerStatus {
        pub state: ContainerState,
        pub health: Option<ContainerHealth>,
        pub should_run: bool,
        pub app: Option<String>,
        /// The engine's word on its last start, or what its failing check printed.
        pub error: Option<String>,
    }
}

impl ContainerStatus {
    /// `None` while the engine does not tell.
    #[cfg(feature = "inspect")]
    pub fn is_up(&self) -> Option<bool> {
        let is_up = self.state == ContainerState::Running
            && self.health != Some(ContainerHealth::Unhealthy);
        (self.state != ContainerState::Unknown).then_some(is_up)
    }
}
