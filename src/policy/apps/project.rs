//! Keeps the containers of one version running. Compose creates them and starts them in their order.
//! After that, one that ends is started by itself, which disturbs no other.

use super::member::Member;
use super::record::{Record, Version};
use super::tasks::{Keeper, Lane, Retry, Task};
use crate::base::time::{Span, Time};
use crate::policy::Container;
use crate::policy::judge::Standing;
use crate::policy::outbox::Outbox;
use crate::protocol::ContainerState;

/// Events come in bursts, which one look answers.
const BURST: Span = Span(100);
const BLIND_PAUSE: Span = Span::seconds(2);
/// Compose's own time is not held against a version. But it may also be waiting for a container.
const COMPOSE_GRACE: Span = Span::seconds(120);

/// What Compose has made of a version in this boot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Composed {
    pub effect: u64,
    pub containers: usize,
}

#[derive(Default)]
pub struct Project {
    /// The effect of the version that should run.
    target: u64,
    composed: Option<Composed>,
    composing: Retry,
    composing_since: Option<Time>,
    members: Vec<Member>,
    /// `members` are from after the last run of Compose.
    has_seen: bool,
    /// The last look has failed.
    is_blind: bool,
    is_looking: bool,
    look_at: Option<Time>,
}

impl Project {
    pub fn new(composed: Option<Composed>) -> Self {
        let target = composed.map_or(0, |it| it.effect);
        Self { target, composed, look_at: Some(Time(0)), ..Self::default() }
    }

    pub fn stir(&mut self, now: Time) {
        self.look_at.get_or_insert(now + BURST);
    }

    pub fn looked(&mut self, answer: Result<Vec<Container>, String>, now: Time) {
        self.is_looking = false;
        self.is_blind = answer.is_err();
        let Ok(all) = answer else { return self.look_at = Some(now + BLIND_PAUSE) };
        self.has_seen = true;
        self.members.retain(|member| all.iter().any(|facts| facts.id == member.facts.id));
        for facts in all {
            match self.members.iter_mut().find(|member| member.facts.id == facts.id) {
                Some(member) => member.update(facts, now),
                None => self.members.push(Member::new(facts, now)),
            }
        }
    }

    pub fn composed(&mut self, answer: Result<usize, String>, now: Time) {
        self.composing_since = None;
        self.composed =
            answer.as_ref().ok().map(|&containers| Composed { effect: self.target, containers });
        self.composing.note(answer.err(), now);
        // Should its work not last, Compose must still not run without a pause.
        self.composing.at = self.composing.at.max(now + BLIND_PAUSE);
        self.look_at = Some(now);
    }

    /// Returns true if nothing is known to have happened since the last look.
    pub fn is_fresh(&self) -> bool {
        self.has_seen && !self.is_looking && self.look_at.is_none()
    }

    /// Returns true while the app cannot show how it fares: the engine is silent, or Compose has
    /// only just begun.
    pub fn is_unobserved(&self, out: &mut Outbox) -> bool {
        match self.composing_since {
            Some(since) => self.composing.failures == 0 && !out.is_due(since + COMPOSE_GRACE),
            None => self.is_blind || !self.is_fresh(),
        }
    }

    pub fn is_composed(&self) -> bool {
        self.composed.is_some()
    }

    /// Whether there is something that starting a container cannot mend.
    fn needs_compose(&self) -> bool {
        use ContainerState::{Created, Dead};
        let Some(composed) = self.composed else { return true };
        let services = || self.members.iter().filter(|member| !member.facts.has_finished());
        // They have all gone with their engine, and must come back in their order.
        let is_all_down = services().count() > 1 && services().all(Member::has_just_ended);
        is_all_down
            || self.members.len() < composed.containers
            || services().any(|it| matches!(it.facts.state, Created | Dead) || it.is_refused())
    }

    /// What is known of one version's containers says nothing of another's.
    pub fn aim(&mut self, record: &Record, keeper: &mut dyn Keeper) {
        if let Some(version) = record.target().filter(|version| version.effect != self.target) {
            keeper.cancel(Lane::Compose);
            keeper.cancel(Lane::Look);
            *self = Self { target: version.effect, ..Self::new(None) };
        }
    }

    /// `may_compose` is false while `record`'s target awaits new settings.
    pub fn advance(
        &mut self,
        record: &Record,
        may_compose: bool,
        keeper: &mut dyn Keeper,
        out: &mut Outbox,
    ) {
        let Some(version) = record.target() else { return };
        self.aim(record, keeper);
        self.members.iter_mut().for_each(|member| member.forgive(out));
        if self.composing_since.is_some() || self.is_looking {
            return;
        }
        if self.look_at.take_if(|at| out.is_due(*at)).is_some() {
            return self.look(Vec::new(), record, keeper);
        }
        // A container that never rests must not keep the others from their starts.
        if !self.has_seen || self.is_blind {
            return;
        }
        if self.needs_compose() && may_compose && out.is_due(self.composing.at) {
            return self.compose(version, record, keeper);
        }
        // Compose has yet to start the others for the first time, in their order.
        let (is_composed, has_tried) = (self.is_composed(), self.composing.failures > 0);
        let mut due = Vec::new();
        for member in &mut self.members {
            if (is_composed || (has_tried && member.has_run())) && member.take_start(out) {
                due.push(member.facts.id.clone());
            }
        }
        if !due.is_empty() {
            self.look(due, record, keeper);
        }
    }

    fn look(&mut self, start: Vec<String>, record: &Record, keeper: &mut dyn Keeper) {
        self.is_looking = true;
        keeper.begin(Task::Look(start), record);
    }

    fn compose(&mut self, version: Version, record: &Record, keeper: &mut dyn Keeper) {
        // What ran before Compose's first attempt may be of another version.
        if !self.is_composed() && self.composing.failures == 0 {
            self.members.clear();
        }
        self.composing_since = Some(keeper.now());
        self.has_seen = false;
        self.composed = None;
        keeper.begin(Task::Compose(version), record);
    }

    pub fn standing(&self) -> Standing {
        let since = self.members.iter().map(Member::sound_since).max().unwrap_or(Time::NEVER);
        if !self.has_seen || self.needs_compose() || since == Time::NEVER {
            return Standing::FAILING;
        }
        let probing_since = if self.is_fresh() { Time::NEVER } else { Time(0) };
        Standing { probing_since, ..Standing::sound(since) }
    }

    pub fn trouble(&self) -> Option<String> {
        let members =
            self.members.iter().filter(|_| self.is_composed() && self.has_seen && !self.is_blind);
        self.composing.cause.clone().or_else(|| members.filter_map(Member::trouble).next())
    }

    /// What keeps it from being sound.
    pub fn obstacle(&self) -> String {
        let unsound = self.members.iter().find(|member| member.sound_since() == Time::NEVER);
        match unsound.filter(|_| self.is_composed()).map(|member| &member.facts) {
            _ if self.is_blind => "its engine does not answer".into(),
            Some(Container { name, health: Some(health), failed_check, .. }) => {
                let output = failed_check.as_deref().unwrap_or_default();
                format!(
                    "the container {name} is {health}{}{output}",
                    if output.is_empty() { "" } else { ": " }
                )
            }
            None if self.is_composed() => "its containers are being looked at".into(),
            Some(_) | None => self.trouble().unwrap_or("Compose has not finished".into()),
        }
    }
}
