//! Standing remarks for `status`. Each belongs to a topic, and lasts until the topic is renewed.

use super::JobId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Limits,
    Cgroups,
    Watchdog,
    Control,
    Readers,
    Paths,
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
    Roster,
    DataRoot,
    Room,
    Drivers,
    Firewall,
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

    pub fn texts_of(&self, topics: &[Topic]) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(topic, _)| topics.contains(topic)).map(|(_, text)| text)
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.0.iter().any(|(other, _)| *other == topic)
    }

    pub fn clear(&mut self, topic: Topic) {
        self.clear_but(topic, None);
    }

    pub fn clear_but(&mut self, topic: Topic, kept: Option<&str>) {
        self.0.retain(|(other, text)| *other != topic || Some(text.as_str()) == kept);
    }

    /// Returns true if it is news.
    pub fn add(&mut self, topic: Topic, text: &str) -> bool {
        let is_new = !self.0.iter().any(|note| note.0 == topic && note.1 == text);
        if is_new {
            self.0.push((topic, text.into()));
        }
        is_new
    }
}
