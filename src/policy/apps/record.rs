//! The versions of an app, as they outlast a power cut. It is stored: add fields, with defaults.

use crate::base::decode::with_defaults;
use crate::protocol::LastUpdate;
use serde::Serialize;

with_defaults! {
    /// Digests of the configured files.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
    pub struct Stamp {
        pub compose: u64,
        /// 0 if they do not matter: one is gone, or the version has had other images.
        pub archives: u64,
    }
}

impl Stamp {
    pub fn matches(self, other: Self) -> bool {
        let is_either_blank = self.archives == 0 || other.archives == 0;
        self.compose == other.compose && (is_either_blank || self.archives == other.archives)
    }
}

with_defaults! {
    /// The numbers are digests.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
    pub struct Version {
        /// It names the file that has the rest.
        pub key: u64,
        /// Of what runs: the resolved compose file, and the IDs of its images.
        pub effect: u64,
        /// Of the variables that it was resolved with.
        pub variables: u64,
        /// The configured files, as they were when it was asked for.
        pub source: Stamp,
    }
}

with_defaults! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
    pub struct Trial {
        pub version: Version,
        /// The last boot that has tried it, and how many have.
        pub boot: u64,
        pub boots: u32,
    }
}

with_defaults! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Record {
        /// The version that a trial goes back to.
        pub current: Option<Version>,
        pub trial: Option<Trial>,
        pub previous: Option<Version>,
        /// The configured files that were last taken up.
        pub source: Stamp,
        /// Their version has failed its trial.
        pub is_outdated: bool,
        /// Of the request that has caused the trial, or else the last update. 0 for the configured files.
        pub ticket: u64,
        pub last_update: Option<LastUpdate>,
    }
}

impl Record {
    /// The version that should run.
    pub fn target(&self) -> Option<Version> {
        self.trial.map(|trial| trial.version).or(self.current)
    }

    /// Those whose files and images are kept.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        [self.trial.map(|trial| trial.version), self.current, self.previous].into_iter().flatten()
    }
}
