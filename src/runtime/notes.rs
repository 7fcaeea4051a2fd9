//! Standing remarks for `status`. Each belongs to a topic, and lasts until the topic is renewed.

use super::Runtime;
use crate::base::error::Result;
use crate::policy::JobId;

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Limits,
    Cgroups,
    Watchdog,
    Control,
    Records,
    Plan,
    /// Something damaged was set aside. It stands until the next `reload-config`.
    Damage,
    Config,
    Rejected,
    State,
    Settings,
    Holds,
    History,
    Output(JobId),
    Launch(JobId),
}

#[derive(Default)]
pub struct Notes(Vec<(Topic, String)>);

impl Notes {
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(_, text)| text)
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.0.iter().any(|(other, _)| *other == topic)
    }

    pub fn clear(&mut self, topic: Topic) {
        self.0.retain(|(other, _)| *other != topic);
    }

    /// Says whether it is news.
    fn add(&mut self, topic: Topic, text: &str) -> bool {
        let is_new = !self.0.iter().any(|note| note.0 == topic && note.1 == text);
        if is_new {
            self.0.push((topic, text.into()));
        }
        is_new
    }
}

impl Runtime {
    pub(super) fn problem(&mut self, topic: Topic, text: &str) {
        if self.problems.add(topic, text) {
            self.log(None, "warning", text);
        }
    }

    pub(super) fn warn(&mut self, topic: Topic, text: &str) {
        if self.warnings.add(topic, text) {
            self.log(None, "warning", text);
        }
    }

    /// Makes the topic's one problem match `result`, and says whether that is a success.
    pub(super) fn report(&mut self, topic: Topic, result: Result<()>) -> bool {
        self.problems.0.retain(|note| {
            note.0 != topic || result.as_ref().is_err_and(|cause| cause.text == note.1)
        });
        result.inspect_err(|cause| self.problem(topic, cause)).is_ok()
    }
}
