//! One container: whether it should run, what is wrong with it, and its cure.

use super::errands::{Container, Cure, News, NewsKind, Resolver, RestartPolicy, Run};
use crate::base::time::{Span, Time};
use crate::plan::Backoff;
use crate::policy::outbox::Outbox;
use crate::protocol::{ContainerHealth, ContainerState, ContainerStatus, Kind};

/// Each start that fails has the engine write to the flash.
pub const BACKOFF: Backoff =
    Backoff { min: Span::seconds(2), max: Span::seconds(300), reset: Span::seconds(600) };
/// A container that ends this soon after a signal was stopped by it.
const FATAL_SIGNAL: Span = Span::seconds(2);
/// One that still runs this long after a signal to end has taken it for something else.
const SURVIVAL: Span = Span::seconds(600);
/// By then the second half of a restart has worked or failed.
const RESTART_TIME: Span = Span::seconds(30);
/// This many runs in a row that are shorter than this are a crash loop.
const FLAPPING: u32 = 3;
const SHORT_RUN: Span = Span::seconds(60);
/// A container vouches for an image once it has been sound for this long. That doubles with each
/// trouble, which bounds the writes of the roster.
const PROOF: Span = Span::seconds(30);
const LONGEST_PROOF: Span = Span::seconds(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Down,
    Restarting,
    Flapping,
    Unhealthy,
    NoNameServer,
}

/// What has been asked of the current run.
#[derive(Clone, Copy, PartialEq)]
enum Request {
    None,
    /// The engine now takes it for stopped on request, and will not start it again.
    Signal(Time),
    Stop(Time),
}

pub struct Tracked {
    pub facts: Container,
    request: Request,
    /// When to look at it again after its end, in case that was half of a restart.
    second_look: Time,
    /// In this run.
    was_healthy: bool,
    running_since: Time,
    sound_since: Time,
    short_runs: u32,
    trouble: Option<Trouble>,
    troubles: u32,
    cures: u32,
    cure_at: Time,
    /// A look has ended since `cure_at`, so no earlier stop is still to be heard of.
    is_confirmed: bool,
    has_restarted_for_resolver: bool,
    /// A stop was taken for a part of the restart that is under way.
    has_ignored_stop: bool,
    /// The next exit that it hears of is that of a restart.
    expects_exit: bool,
    /// The engine did not answer when it was last asked about it.
    pub is_unanswered: bool,
}

fn second_look(facts: &Container, now: Time) -> Time {
    let may_start = facts.state == ContainerState::Exited && facts.restart != RestartPolicy::No;
    if may_start { now + RESTART_TIME } else { Time::NEVER }
}

impl Tracked {
    pub fn new(facts: Container, now: Time) -> Self {
        Self {
            was_healthy: facts.health == Some(ContainerHealth::Healthy),
            second_look: second_look(&facts, now),
            facts,
            request: Request::None,
            running_since: now,
            sound_since: Time::NEVER,
            short_runs: 0,
            trouble: None,
            troubles: 0,
            cures: 0,
            cure_at: Time::NEVER,
            is_confirmed: false,
            has_restarted_for_resolver: false,
            has_ignored_stop: false,
            expects_exit: false,
            is_unanswered: false,
        }
    }

    pub fn update(&mut self, facts: Container, now: Time) {
        if facts.started_at != self.facts.started_at {
            self.forgive(now);
            self.running_since = now;
            self.sound_since = Time::NEVER;
            self.was_healthy = false;
            if self.is_signalled() {
                self.request = Request::None;
            }
        }
        // The engine calls a paused container unhealthy, until a check has run again.
        self.was_healthy &= facts.state != ContainerState::Paused;
        self.was_healthy |= facts.health == Some(ContainerHealth::Healthy);
        if facts.state != self.facts.state {
            self.second_look = second_look(&facts, now);
        } else if now >= self.second_look {
            self.second_look = Time::NEVER;
        }
        self.is_unanswered = false;
        self.facts = facts;
    }

    /// `is_restarting` says that stoker itself is stopping and starting it.
    pub fn hear(&mut self, news: &News, is_restarting: bool, out: &mut Outbox) {
        match (news.kind, self.request) {
            (NewsKind::Started, _) => {
                self.request = Request::None;
                self.expects_exit = false;
            }
            (NewsKind::Died, _) if self.expects_exit => self.expects_exit = false,
            (kind, _) if is_restarting => self.has_ignored_stop |= kind == NewsKind::Stopped,
            (NewsKind::Stopped, _) => self.request = Request::Stop(out.now),
            (NewsKind::Signalled, Request::None | Request::Signal(_)) => {
                self.request = Request::Signal(out.now);
            }
            (NewsKind::Died, Request::Signal(at)) if out.now < at + FATAL_SIGNAL => {
                self.request = Request::Stop(out.now);
            }
            (NewsKind::Died, Request::None | Request::Signal(_)) => self.died(news.exit_code, out),
            (NewsKind::Signalled | NewsKind::Died, Request::Stop(_)) | (NewsKind::Other, _) => {}
        }
    }

    fn died(&mut self, exit_code: i32, out: &mut Outbox) {
        let has_finished = exit_code == 0 && !self.is_lasting();
        // podman tells of a stop only after the exit, and by then the container is at rest.
        if self.should_run() && !has_finished {
            self.short_runs = self.short_runs.saturating_add(1);
            let cause = format!("the container {} exited with status {exit_code}", self.facts.name);
            out.log("container", &cause);
            out.remember(Kind::Failure, cause);
        }
    }

    /// Its restart policy has it run whatever its exit status.
    pub fn is_lasting(&self) -> bool {
        matches!(self.facts.restart, RestartPolicy::Always | RestartPolicy::UnlessStopped)
    }

    pub fn is_signalled(&self) -> bool {
        matches!(self.request, Request::Signal(_))
    }

    pub fn is_asked_to_stop(&self) -> bool {
        matches!(self.request, Request::Stop(_))
    }

    /// For a signal of some time ago, or one that stoker is about to have sent.
    pub fn take_for_signalled(&mut self) {
        self.request = Request::Signal(Time(0));
    }

    pub fn run(&self) -> Run {
        Run { id: self.facts.id.clone(), started_at: self.facts.started_at.clone() }
    }

    /// The engine starts a container again by itself, unless a start has failed or it was signalled.
    pub fn should_run(&self) -> bool {
        let Container { state, restart, error, app, .. } = &self.facts;
        match state {
            // An app's keeper looks after those that do not run.
            _ if app.is_some() => *state == ContainerState::Running,
            ContainerState::Running | ContainerState::Restarting => *restart != RestartPolicy::No,
            ContainerState::Exited if self.is_lasting() => error.is_some() || self.is_signalled(),
            ContainerState::Exited => *restart == RestartPolicy::OnFailure && error.is_some(),
            ContainerState::Created
            | ContainerState::Paused
            | ContainerState::Removing
            | ContainerState::Dead
            | ContainerState::Unknown => false,
        }
    }

    fn find_trouble(&self) -> Option<Trouble> {
        Some(match self.facts.state {
            _ if !self.should_run() => return None,
            ContainerState::Exited => Trouble::Down,
            ContainerState::Restarting => Trouble::Restarting,
            _ if self.facts.health == Some(ContainerHealth::Unhealthy) => Trouble::Unhealthy,
            _ if self.facts.resolver != Resolver::Sound => Trouble::NoNameServer,
            _ if self.short_runs >= FLAPPING => Trouble::Flapping,
            _ => return None,
        })
    }

    /// A long, sound run forgives earlier troubles.
    fn forgive(&mut self, now: Time) {
        if now >= self.sound_since + BACKOFF.reset {
            self.cures = 0;
        }
    }

    /// Takes stock after a look, or as time passes.
    pub fn assess(&mut self, is_restarting: bool, out: &mut Outbox) {
        let is_running = self.facts.state == ContainerState::Running;
        if is_running && self.short_runs > 0 && out.is_due(self.running_since + SHORT_RUN) {
            self.short_runs = 0;
        }
        if matches!(self.request, Request::Stop(at) if is_running && out.is_due(at + SURVIVAL)) {
            self.take_for_signalled();
        }
        let trouble = if is_restarting { self.trouble } else { self.find_trouble() };
        if std::mem::replace(&mut self.trouble, trouble) != trouble {
            self.forgive(out.now);
            self.cure_at = out.now + BACKOFF.delay(self.cures.saturating_add(1));
            self.is_confirmed = false;
            self.troubles = self.troubles.saturating_add(trouble.is_some().into());
            self.announce(out);
        }
        let is_starting = self.facts.health == Some(ContainerHealth::Starting);
        let is_sound = is_running && !is_starting && trouble.is_none();
        self.sound_since = if is_sound { self.sound_since.min(out.now) } else { Time::NEVER };
    }

    fn announce(&self, out: &mut Outbox) {
        match (self.trouble, self.complaint()) {
            // Each exit has been logged.
            (Some(Trouble::Restarting | Trouble::Flapping), _) => {}
            (_, Some(complaint)) => {
                out.log("container", &complaint);
                out.remember(Kind::Failure, complaint);
            }
            (_, None) => {
                let Container { name, state, .. } = &self.facts;
                out.log("container", &format!("the container {name} is {state}"));
            }
        }
    }

    /// Why it makes the system degraded.
    pub fn complaint(&self) -> Option<String> {
        let Container { name, error, failed_check, .. } = &self.facts;
        let what = match (self.trouble?, error, failed_check.as_deref()) {
            (Trouble::Down, Some(error), _) => format!("cannot start: {error}"),
            (Trouble::Down, None, _) => "has ended, although nobody stopped it".into(),
            (Trouble::Restarting, ..) => "has exited, and the engine is to start it again".into(),
            (Trouble::Flapping, ..) => format!("has exited {} times in a row", self.short_runs),
            (Trouble::Unhealthy, _, None | Some("")) => "is unhealthy".into(),
            (Trouble::Unhealthy, _, Some(output)) => format!("is unhealthy: {output}"),
            (Trouble::NoNameServer, ..) => "lacks this device's name servers".into(),
        };
        Some(format!("the container {name} {what}"))
    }

    pub fn cure(&self, restarts_unhealthy: bool) -> Option<Cure> {
        match (self.trouble?, self.facts.resolver) {
            _ if self.is_unanswered || self.is_asked_to_stop() && self.facts.error.is_none() => {
                None
            }
            (Trouble::Down, _) => Some(Cure::Start),
            (Trouble::Restarting | Trouble::Flapping, _) => None,
            (_, Resolver::Outdated) => Some(Cure::RewriteResolver),
            (_, Resolver::Unconnected) if !self.has_restarted_for_resolver => Some(Cure::Restart),
            (Trouble::NoNameServer, _) => None,
            // Slow is not dead: one that has not been healthy yet may still be starting.
            (Trouble::Unhealthy, _) => {
                let is_proven = self.was_healthy && self.facts.failed_check.is_some();
                (restarts_unhealthy && is_proven && !self.facts.is_spared).then_some(Cure::Restart)
            }
        }
    }

    /// When to look at it, since no event would tell of a change. A start that fails makes none.
    pub fn next_look(&self, restarts_unhealthy: bool, now: Time) -> Time {
        let is_open = self.is_unanswered
            || self.trouble == Some(Trouble::Restarting)
            || (self.trouble == Some(Trouble::Unhealthy)
                && self.was_healthy
                && self.facts.failed_check.is_none());
        match self.cure(restarts_unhealthy) {
            Some(_) if !self.is_confirmed => self.cure_at,
            None if is_open => now + Span::seconds(5),
            None => self.second_look,
            Some(_) => Time::NEVER,
        }
    }

    /// A look that began after this container was last assessed has ended, and has described it.
    pub fn confirm(&mut self, now: Time) {
        self.is_confirmed = now >= self.cure_at;
    }

    /// When its cure became due, if it is.
    pub fn due_since(&self) -> Option<Time> {
        self.is_confirmed.then_some(self.cure_at)
    }

    pub fn begin_cure(&mut self, cure: Cure, out: &mut Outbox) {
        let name = &self.facts.name;
        let what = match cure {
            Cure::Start => format!("starting the container {name}"),
            Cure::Restart => format!("restarting the container {name}"),
            Cure::RewriteResolver => format!("giving the container {name} the name servers"),
        };
        out.log("container", &what);
        self.expects_exit = cure == Cure::Restart;
        if self.expects_exit {
            out.remember(Kind::Repair, what);
        }
        self.has_restarted_for_resolver |=
            cure == Cure::Restart && self.facts.resolver == Resolver::Unconnected;
        self.cures = self.cures.saturating_add(1);
        self.is_confirmed = false;
        self.cure_at = Time::NEVER;
    }

    pub fn end_cure(&mut self, is_skipped: bool, now: Time) {
        if std::mem::take(&mut self.has_ignored_stop) && is_skipped {
            self.request = Request::Stop(now);
        }
        self.expects_exit &= !is_skipped;
        self.cure_at = now + BACKOFF.delay(self.cures.saturating_add(1));
    }

    pub fn sound_since(&self) -> Time {
        self.sound_since
    }

    /// From when on a new image has to keep it sound.
    pub fn proven_at(&self) -> Time {
        let proof = PROOF.doubled(self.troubles.saturating_sub(1)).min(LONGEST_PROOF);
        if self.is_lasting() { self.sound_since + proof } else { Time::NEVER }
    }

    pub fn is_in_trouble(&self) -> bool {
        self.trouble.is_some()
    }

    pub fn status(&self) -> ContainerStatus {
        let Container { state, health, error, failed_check, app, .. } = self.facts.clone();
        let is_unhealthy = self.trouble == Some(Trouble::Unhealthy);
        let error = error.or(failed_check.filter(|output| is_unhealthy && !output.is_empty()));
        let should_run = if app.is_some() { !self.facts.has_finished() } else { self.should_run() };
        ContainerStatus { state, health, should_run, app, error }
    }
}
