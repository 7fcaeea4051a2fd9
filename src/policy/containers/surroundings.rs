//! What no cure of a container mends: a disk that takes no writes, a full /run, a firewall that has
//! lost the engine's rules, and a port that the engine has leaked.

use super::errands::{Room, Rules, Sight, Surroundings};
use super::tracked::BACKOFF;
use crate::base::time::{Span, Time};
use crate::plan::Backoff;
use crate::policy::Topic;
use crate::policy::outbox::Outbox;

const FIREWALL_PERIOD: Span = Span::seconds(60);
/// A firewall's script gets this long to finish, and to put the rules back by itself.
const FIREWALL_GRACE: Span = Span::seconds(5);
const ENGINE_RESTARTS: Backoff =
    Backoff { min: Span::seconds(60), max: Span::seconds(1800), reset: Span::seconds(7200) };

/// The engine's rules, since it last became ready.
#[derive(Clone, Copy, Default, PartialEq)]
enum Firewall {
    #[default]
    Unseen,
    /// It had none, so the firewall is not looked at again.
    Unused,
    Whole,
    Doubtful,
    Flushed {
        has_live_restore: bool,
    },
}

#[derive(Default)]
pub struct Device {
    seen: Surroundings,
    read_only_since: Option<Time>,
    trims: u32,
    trim_at: Time,
    firewall: Firewall,
    firewall_at: Time,
    has_leaked_port: bool,
    engine_restarts: u32,
    engine_restarted_at: Time,
}

impl Device {
    pub fn seen(&self) -> &Surroundings {
        &self.seen
    }

    pub fn firewall_at(&self) -> Time {
        self.firewall_at
    }

    /// The engine is no longer ready, which says more than any of this.
    pub fn forget(&mut self, out: &mut Outbox) {
        let Self { engine_restarts, engine_restarted_at, .. } = *self;
        *self = Self { engine_restarts, engine_restarted_at, ..Self::default() };
        out.warnings.clear(Topic::Drivers);
        [Topic::DataRoot, Topic::Room, Topic::Firewall]
            .into_iter()
            .for_each(|topic| out.problems.clear(topic));
    }

    pub fn update(&mut self, sight: &Sight, engine: &str, out: &mut Outbox) {
        self.seen.clone_from(&sight.surroundings);
        let Surroundings { read_only, room, obstacle, .. } = &self.seen;
        self.read_only_since = read_only.as_ref().map(|_| self.read_only_since.unwrap_or(out.now));
        let disk = read_only.as_ref().map(|root| format!("the disk of {root} is read-only"));
        out.report(Topic::DataRoot, disk.or(obstacle.clone()));
        // A container may have a driver of its own, and one that fails is named anyway.
        sight.misfit.iter().for_each(|text| out.warn(Topic::Drivers, text));
        let is_full = *room == Room::Full;
        out.report(Topic::Room, is_full.then(|| "/run is full, so no container can start".into()));
        if *room == Room::Enough {
            self.trims = 0;
        }
        if let Some(rules) = sight.rules {
            self.saw_rules(rules, sight.has_live_restore, out.now);
        }
        let flushed = match self.firewall {
            Firewall::Flushed { has_live_restore: true } => Some(""),
            Firewall::Flushed { .. } => Some("; a restart of it would stop its containers"),
            Firewall::Unseen | Firewall::Unused | Firewall::Whole | Firewall::Doubtful => None,
        };
        let text = |hint| format!("the firewall has lost the rules of {engine}{hint}");
        out.report(Topic::Firewall, flushed.map(text));
    }

    fn saw_rules(&mut self, rules: Rules, has_live_restore: bool, now: Time) {
        self.firewall = match (rules, self.firewall) {
            (Rules::Present, _) => Firewall::Whole,
            (Rules::Absent | Rules::Unknown, Firewall::Unseen) => Firewall::Unused,
            (Rules::Absent, Firewall::Whole) => Firewall::Doubtful,
            (Rules::Absent, Firewall::Doubtful | Firewall::Flushed { .. }) => {
                Firewall::Flushed { has_live_restore }
            }
            (Rules::Unknown, known) | (Rules::Absent, known @ Firewall::Unused) => known,
        };
        self.firewall_at = match self.firewall {
            Firewall::Unused => Time::NEVER,
            Firewall::Doubtful => now + FIREWALL_GRACE,
            Firewall::Unseen | Firewall::Whole | Firewall::Flushed { .. } => now + FIREWALL_PERIOD,
        };
    }

    pub fn saw_leaked_port(&mut self) {
        self.has_leaked_port = true;
    }

    /// Returns true if a container that is stopped now could start again.
    pub fn allows_restarts(&self) -> bool {
        self.seen.read_only.is_none() && self.seen.room != Room::Full
    }

    pub fn read_only_since(&self) -> Option<Time> {
        self.read_only_since
    }

    /// Returns true if runc's logs are to be emptied now.
    pub fn take_trim(&mut self, out: &mut Outbox) -> bool {
        let is_due = self.seen.room != Room::Enough && out.is_due(self.trim_at);
        if is_due {
            self.trims = self.trims.saturating_add(1);
            self.trim_at = out.now + BACKOFF.delay(self.trims);
        }
        is_due
    }

    /// If the engine is to restart now, returns what that is to have it do.
    pub fn take_engine_restart(
        &mut self,
        is_allowed: bool,
        out: &mut Outbox,
    ) -> Option<&'static str> {
        let last = self.engine_restarted_at;
        if out.now >= last + ENGINE_RESTARTS.reset {
            self.engine_restarts = 0;
        }
        // One restart frees every port. If it has not, the cause is another.
        let frees_port = std::mem::take(&mut self.has_leaked_port) && self.engine_restarts == 0;
        let is_flushed = self.firewall == Firewall::Flushed { has_live_restore: true };
        let is_due = is_allowed
            && self.allows_restarts()
            && (frees_port
                || is_flushed && out.is_due(last + ENGINE_RESTARTS.delay(self.engine_restarts)));
        if is_due {
            self.engine_restarts = self.engine_restarts.saturating_add(1);
            self.engine_restarted_at = out.now;
        }
        is_due.then_some(if is_flushed {
            "write its firewall rules"
        } else {
            "free a port that no container holds"
        })
    }
}
