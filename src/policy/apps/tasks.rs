//! What an app's policy has its keeper do, and what it hears back.

use super::record::{Record, Stamp, Version};
use crate::base::time::{Span, Time};
use crate::plan::Backoff;
use crate::policy::Container;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Configured,
    Files {
        compose: String,
        images: Vec<String>,
    },
    /// A version that has run, with the same images and today's variables.
    Again(Version),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Resolves a compose file, and gets its images. No container is touched.
    Fetch(Source),
    /// Removes the files and images of the versions that the record no longer names.
    Prune,
    /// Has Compose create and start what differs from this version.
    Compose(Version),
    /// Starts the containers with these IDs, and then describes all of the app's.
    Look(Vec<String>),
}

/// One task of each lane can be under way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Images,
    Compose,
    Look,
}

impl Task {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Fetch(_) | Self::Prune => Lane::Images,
            Self::Compose(_) => Lane::Compose,
            Self::Look(_) => Lane::Look,
        }
    }
}

pub enum AppEvent {
    /// The engine has had an event about a container, or may have.
    Stirred,
    Fetched(Result<Version, String>),
    Pruned,
    /// With how many containers the version has.
    Composed(Result<usize, String>),
    Looked(Result<Vec<Container>, String>),
}

pub trait Keeper {
    fn now(&self) -> Time;
    /// Unix seconds.
    fn date(&self) -> u64;
    fn stamp(&self) -> Stamp;
    /// The record is on the disk when this succeeds.
    fn store(&mut self, record: &Record) -> Result<(), String>;
    /// It takes the place of the task that its lane has.
    fn begin(&mut self, task: Task, record: &Record);
    /// The lane's task gives no answer.
    fn cancel(&mut self, lane: Lane);
}

/// Something that is tried until it works.
#[derive(Default)]
pub struct Retry {
    pub failures: u32,
    pub at: Time,
    pub cause: Option<String>,
}

impl Retry {
    /// Compose takes half a minute of a small board's processor.
    const BACKOFF: Backoff =
        Backoff { min: Span::seconds(2), max: Span::seconds(300), reset: Span::NEVER };

    pub fn note(&mut self, failure: Option<String>, now: Time) {
        self.failures = if failure.is_some() { self.failures.saturating_add(1) } else { 0 };
        self.at = now + Self::BACKOFF.delay(self.failures);
        self.cause = failure;
    }
}
