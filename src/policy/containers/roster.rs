//! What is kept of the containers across a reboot, and what it says of a new image.

use super::errands::{Recalled, Roster};
use super::tracked::Tracked;
use crate::base::time::{Span, Time};
use crate::policy::Topic;
use crate::policy::judge::Standing;
use crate::policy::outbox::Outbox;

const RETRY: Span = Span::seconds(60);

/// How the containers fare that were sound before this image.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub standing: Standing,
    /// The one that is furthest from having settled.
    pub last: String,
}

#[derive(Default)]
pub struct Keeper {
    /// What the state folder holds. `None` until it has been read.
    stored: Option<Roster>,
    /// Until its signals have been matched with the containers: whether this boot has stored it.
    unmatched: Option<bool>,
    sound: Vec<String>,
    retry_at: Time,
}

impl Keeper {
    /// Returns true if the roster is to be read now.
    pub fn is_to_recall(&self, out: &mut Outbox) -> bool {
        self.stored.is_none() && out.is_due(self.retry_at)
    }

    pub fn recalled(&mut self, answer: Result<Recalled, String>, out: &mut Outbox) {
        match answer {
            Ok(Recalled { roster, is_of_this_boot }) => {
                self.sound.clone_from(&roster.sound);
                self.unmatched = Some(is_of_this_boot);
                self.stored(roster, None, out);
            }
            Err(cause) => self.stored(Roster::default(), Some(cause), out),
        }
    }

    /// Call it once all containers have been seen.
    pub fn match_signals(&mut self, all: &mut [Tracked]) {
        let Some(is_of_this_boot) = self.unmatched.take() else { return };
        for container in all.iter_mut().filter(|it| self.holds(it) && !it.is_asked_to_stop()) {
            // One that has ended while no supervisor listened may have been stopped.
            if !is_of_this_boot || container.should_run() {
                container.take_for_signalled();
            }
        }
    }

    pub fn has_sound(&self) -> bool {
        !self.sound.is_empty()
    }

    /// Call it only while no image is on trial.
    pub fn note_sound(&mut self, all: &[Tracked], out: &mut Outbox) {
        let may_stay = |name: &String| {
            all.iter().any(|it| it.facts.name == *name && it.is_lasting() && !it.is_in_trouble())
        };
        self.sound.retain(may_stay);
        for container in all {
            if !self.sound.contains(&container.facts.name) && out.is_due(container.proven_at()) {
                self.sound.push(container.facts.name.clone());
            }
        }
    }

    /// A container that is gone, or that somebody has stopped, says nothing about an image.
    pub fn witness(&self, all: &[Tracked]) -> Option<Witness> {
        let is_witness = |it: &&Tracked| it.should_run() && self.sound.contains(&it.facts.name);
        let last = all.iter().filter(is_witness).max_by_key(|it| it.sound_since())?;
        let standing = match last.sound_since() {
            Time::NEVER => Standing::FAILING,
            since => Standing::sound(since),
        };
        Some(Witness { standing, last: format!("the container {}", last.facts.name) })
    }

    fn roster(&self, all: &[Tracked]) -> Roster {
        let signalled = all.iter().filter(|it| it.is_signalled() && it.is_lasting());
        let signalled = match self.stored.as_ref().filter(|_| self.unmatched.is_some()) {
            Some(stored) => stored.signalled.clone(),
            None => signalled.map(Tracked::run).collect(),
        };
        Roster { signalled, sound: self.sound.clone() }
    }

    /// The roster, if it has changed and is to be written now.
    pub fn to_store(&self, all: &[Tracked], out: &mut Outbox) -> Option<Roster> {
        let (stored, roster) = (self.stored.as_ref()?, self.roster(all));
        (*stored != roster && out.is_due(self.retry_at)).then_some(roster)
    }

    pub fn holds(&self, container: &Tracked) -> bool {
        self.stored.as_ref().is_some_and(|it| it.signalled.contains(&container.run()))
    }

    pub fn stored(&mut self, roster: Roster, failure: Option<String>, out: &mut Outbox) {
        out.warnings.clear(Topic::Roster);
        match failure {
            None => self.stored = Some(roster),
            Some(cause) => {
                out.warn(Topic::Roster, &format!("the list of containers cannot be kept: {cause}"));
                self.retry_at = out.now + RETRY;
            }
        }
    }
}
