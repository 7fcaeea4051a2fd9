//! What the policy asks of an engine, and what it hears of its containers.

use crate::base::decode::with_defaults;
use crate::base::names::words;
use crate::base::time::Time;
use crate::protocol::{ContainerHealth, ContainerState};
use serde::Serialize;

words! {
    pub enum RestartPolicy {
        #[default]
        No = "no",
        /// `on-failure` with a count, after which the engine gives up.
        Limited = "limited",
        OnFailure = "on-failure",
        UnlessStopped = "unless-stopped",
        Always = "always",
    }
}

words! {
    /// How a container's name servers compare with the device's.
    pub enum Resolver {
        #[default]
        Sound = "sound",
        /// Its resolv.conf lacks them, and is as the engine wrote it.
        Outdated = "outdated",
        /// The engine resolves for it, and has none of the device's to ask until it starts again.
        Unconnected = "unconnected",
    }
}

with_defaults! {
    /// A container, as its engine describes it.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Container {
        pub id: String,
        pub name: String,
        /// It names the container's run.
        pub started_at: String,
        pub state: ContainerState,
        pub restart: RestartPolicy,
        /// Why its last start failed.
        pub error: Option<String>,
        /// The engine has refused it a port that no container holds, and has live-restore.
        pub lacks_free_port: bool,
        pub health: Option<ContainerHealth>,
        /// What its last check printed, if that ran and failed. One that the engine could not run
        /// proves nothing.
        pub failed_check: Option<String>,
        /// Its label forbids a restart for being unhealthy.
        pub is_spared: bool,
        pub resolver: Resolver,
        pub exit_code: i32,
        /// The app whose keeper starts it.
        pub app: Option<String>,
        /// Its app lets it finish.
        pub is_task: bool,
    }
}

impl Container {
    pub fn has_finished(&self) -> bool {
        let has_succeeded = self.exit_code == 0 && self.error.is_none();
        self.is_task && self.state == ContainerState::Exited && has_succeeded
    }

    /// Returns true if a start has failed since `before`, for a port that was free both then and now.
    /// The engine's error names each attempt.
    pub fn proves_leak(&self, before: &Self) -> bool {
        self.lacks_free_port && before.lacks_free_port && self.error != before.error
    }

    /// Returns true if a cure that was meant for the one is right for the other.
    pub fn is_like(&self, other: &Self) -> bool {
        let without_texts = |it: &Self| Self {
            error: it.error.as_ref().map(|_| String::new()),
            lacks_free_port: false,
            failed_check: it.failed_check.as_ref().map(|_| String::new()),
            ..it.clone()
        };
        without_texts(self) == without_texts(other)
    }
}

words! {
    pub enum NewsKind {
        Started = "started",
        /// It was sent a signal that does not ask it to end.
        Signalled = "signalled",
        /// Somebody has asked it to end.
        Stopped = "stopped",
        Died = "died",
        #[default]
        Other = "other",
    }
}

with_defaults! {
    /// One of the engine's events.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct News {
        pub id: String,
        pub kind: NewsKind,
        pub exit_code: i32,
    }
}

words! {
    /// On the file system of the engine's socket, which is where it keeps its running containers.
    pub enum Room {
        #[default]
        Enough = "enough",
        Tight = "tight",
        Full = "full",
    }
}

with_defaults! {
    /// What containers depend on, and the engine does not report.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Surroundings {
        pub name_servers: Vec<String>,
        /// The data root, if it takes no writes.
        pub read_only: Option<String>,
        pub room: Room,
        /// What else keeps every container from starting.
        pub obstacle: Option<String>,
    }
}

words! {
    /// Whether the firewall holds the engine's rules.
    pub enum Rules {
        #[default]
        Unknown = "unknown",
        Present = "present",
        Absent = "absent",
    }
}

with_defaults! {
    /// One run of a container.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Run {
        pub id: String,
        pub started_at: String,
    }
}

with_defaults! {
    /// What outlasts a reboot. It is stored: add fields, with defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Roster {
        /// The runs that the engine takes for stopped on request, although nobody has stopped them.
        pub signalled: Vec<Run>,
        /// The names of the containers that a new image must keep sound.
        pub sound: Vec<String>,
    }
}

with_defaults! {
    /// The roster, as the state folder has it.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Recalled {
        pub roster: Roster,
        pub is_of_this_boot: bool,
    }
}

/// Waits until something changes, or until `until`.
#[derive(Clone, Debug, Default)]
pub struct Look {
    /// Where the engine's events go on. With none, it looks at every container at once.
    pub cursor: Option<u64>,
    pub until: Time,
    /// The containers to look at then, whether or not an event names them.
    pub doubtful: Vec<String>,
    pub surroundings: Surroundings,
    /// It looks at the firewall if it ends after this time.
    pub firewall_at: Time,
}

with_defaults! {
    /// The answer to a [`Look`]. The containers were described after the last of the news.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Sight {
        pub cursor: u64,
        pub news: Vec<News>,
        pub containers: Vec<Container>,
        /// The IDs of those that are gone, and of those on which the engine did not answer.
        pub gone: Vec<String>,
        pub unanswered: Vec<String>,
        /// There are no containers but those named here.
        pub is_complete: bool,
        pub surroundings: Surroundings,
        /// `None` if the firewall was not looked at.
        pub rules: Option<Rules>,
        /// Containers outlive a restart of the engine. It is asked only while its rules are absent.
        pub has_live_restore: bool,
        /// A driver of the engine's that needs systemd. It is asked only at the first look.
        pub misfit: Option<String>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cure {
    Start,
    Restart,
    RewriteResolver,
}

#[derive(Clone, Debug)]
pub enum Tend {
    /// It is done only if the container is still as described.
    Container(Cure, Container),
    /// Empties the logs that runc keeps in RAM.
    TrimLogs,
    Recall,
    Store(Roster),
}
