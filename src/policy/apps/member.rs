//! One container of an app: since when it is sound, and when to start it again.

use crate::base::time::{Span, Time};
use crate::plan::Backoff;
use crate::policy::Container;
use crate::policy::outbox::Outbox;
use crate::protocol::{ContainerHealth, ContainerState};

const BACKOFF: Backoff =
    Backoff { min: Span(250), max: Span::seconds(60), reset: Span::seconds(60) };
/// This many failures in a row are a crash loop.
const FLAPPING: u32 = 3;

pub struct Member {
    pub facts: Container,
    sound_since: Time,
    /// `Time::NEVER` until it has been seen to run.
    running_since: Time,
    failures: u32,
    /// `None` unless it is down, and no start is under way.
    start_at: Option<Time>,
}

impl Member {
    pub fn new(facts: Container, now: Time) -> Self {
        let never = Time::NEVER;
        let mut member = Self {
            facts: facts.clone(),
            sound_since: never,
            running_since: never,
            failures: 0,
            start_at: None,
        };
        member.update(facts, now);
        member
    }

    pub fn update(&mut self, facts: Container, now: Time) {
        if facts.started_at != self.facts.started_at {
            self.sound_since = Time::NEVER;
            self.running_since = now;
        }
        self.facts = facts;
        let is_running = self.facts.state == ContainerState::Running;
        if is_running {
            self.running_since = self.running_since.min(now);
        }
        let is_well =
            is_running && self.facts.health.is_none_or(|it| it == ContainerHealth::Healthy);
        let is_sound = is_well || self.facts.has_finished();
        self.sound_since = if is_sound { self.sound_since.min(now) } else { Time::NEVER };
        if !self.is_down() {
            self.start_at = None;
        } else if self.start_at.is_none() {
            self.failures = self.failures.saturating_add(1);
            self.start_at = Some(now + BACKOFF.delay(self.failures));
        }
    }

    fn is_down(&self) -> bool {
        self.facts.state == ContainerState::Exited && !self.facts.has_finished()
    }

    pub fn has_just_ended(&self) -> bool {
        self.is_down() && self.failures == 1
    }

    pub fn has_run(&self) -> bool {
        self.running_since != Time::NEVER
    }

    pub fn sound_since(&self) -> Time {
        self.sound_since
    }

    /// A long run forgives earlier failures.
    pub fn forgive(&mut self, out: &mut Outbox) {
        let has_lasted = |out: &mut Outbox| out.is_due(self.running_since + BACKOFF.reset);
        if self.failures > 0 && (self.facts.has_finished() || (!self.is_down() && has_lasted(out)))
        {
            self.failures = 0;
        }
    }

    /// Returns true if it is to be started now.
    pub fn take_start(&mut self, out: &mut Outbox) -> bool {
        self.start_at.take_if(|at| out.is_due(*at)).is_some()
    }

    /// Returns true once in a row of starts that the engine has refused. It may lack its network.
    pub fn is_refused(&self) -> bool {
        self.facts.error.is_some() && self.failures == FLAPPING
    }

    /// The supervisor's watch names a container that is unhealthy.
    pub fn trouble(&self) -> Option<String> {
        let Container { name, state, error, exit_code, .. } = &self.facts;
        let what = match (state, error) {
            (ContainerState::Exited, Some(error)) => format!("cannot start: {error}"),
            _ if self.failures >= FLAPPING => "keeps exiting".into(),
            _ if self.is_down() => format!("has exited with status {exit_code}"),
            (ContainerState::Paused, _) => "is paused".into(),
            _ => return None,
        };
        Some(format!("the container {name} {what}"))
    }
}
