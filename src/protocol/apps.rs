//! What an app's keeper tells the supervisor, and its conversation with `update` and `rollback`.

use crate::base::decode::with_defaults;
use crate::base::names::words;
use crate::base::time::Time;
use serde::Serialize;

words! {
    pub enum UpdateResult {
        Kept = "kept",
        #[default]
        Undone = "undone",
    }
}

with_defaults! {
    /// It is stored too.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct LastUpdate {
        pub result: UpdateResult,
        pub reason: String,
        /// Unix seconds.
        pub time: u64,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct AppReport {
        /// All of its containers are sound.
        pub is_up: bool,
        /// Since when they have been, with the settings that they should have.
        pub sound_since: Option<Time>,
        /// It is fetching a version, trying one, or bringing one up.
        pub is_busy: bool,
        pub on_trial: bool,
        /// What runs is not what the configured compose file says.
        pub is_outdated: bool,
        /// Its settings cannot be taken up, and `trouble` says why.
        pub refuses_settings: bool,
        pub trouble: Option<String>,
        pub last_update: Option<LastUpdate>,
        /// The supervisor has not been told of `last_update` before.
        pub has_news: bool,
    }
}

words! {
    pub enum AppVerb {
        /// Asks what has become of an earlier request with the same ticket.
        #[default]
        Ask = "ask",
        Update = "update",
        Rollback = "rollback",
        /// The configured files may have changed.
        Reread = "reread",
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct AppRequest {
        pub verb: AppVerb,
        /// Chosen by the client, and never 0.
        pub ticket: u64,
        pub compose: String,
        pub images: Vec<String>,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct AppAnswer {
        /// The client's exit status. `None` while the request is under way.
        pub exit: Option<u8>,
        pub text: String,
    }
}
