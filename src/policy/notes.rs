//! Standing remarks for `status`. Each belongs to a topic, and lasts until the topic is renewed.

use super::{Core, JobId};

#[derive(Clone, Copy, Debug, PartialEq)]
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
    Reboot,
    Power,
    Boot,
    Fallback,
    Images,
    Schedule,
    Copies,
    Losses,
    Output(JobId),
    Launch(JobId),
}

/// What the runtime has to remark.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// It makes the system degraded.
    Problem(Topic, String),
    /// The topic's one problem, or that it has none.
    Outcome(Topic, Option<String>),
    Warning(Topic, String),
    /// The topic's warnings no longer hold.
    Renewed(Topic),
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

impl Core {
    pub(super) fn note(&mut self, note: Note) {
        match note {
            Note::Problem(topic, text) => self.problem(topic, &text),
            Note::Outcome(topic, cause) => self.report(topic, cause),
            Note::Warning(topic, text) => self.warn(topic, &text),
            Note::Renewed(topic) => self.warnings.clear(topic),
        }
    }

    pub(super) fn problem(&mut self, topic: Topic, text: &str) {
        if self.problems.add(topic, text) {
            self.log("warning", text);
        }
    }

    pub(super) fn warn(&mut self, topic: Topic, text: &str) {
        if self.warnings.add(topic, text) {
            self.log("warning", text);
        }
    }

    /// Makes `cause` the topic's one problem.
    pub(super) fn report(&mut self, topic: Topic, cause: Option<String>) {
        self.problems.0.retain(|note| note.0 != topic || Some(&note.1) == cause.as_ref());
        cause.inspect(|cause| self.problem(topic, cause));
    }
}
