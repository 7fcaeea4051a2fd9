//! Watches an engine's containers, and cures those that the engine has left broken.
//!
//! While the engine is ready, one helper waits for its events and answers with what has changed.
//! A second carries out one cure at a time.

mod errands;
mod roster;
mod surroundings;
mod tracked;

pub use errands::*;
pub use roster::Witness;

use super::job::Prompt;
use super::judge::Standing;
use super::outbox::Outbox;
use super::{Answer, Current, Errand, Job, Jobs, Order, Role, Work};
use crate::base::process::Process;
use crate::base::time::{Span, Time};
use crate::plan::{self, Backoff};
use crate::protocol::{ContainerState, ContainerStatus, Kind};
use tracked::Tracked;

const FAILED_LOOKS: Backoff =
    Backoff { min: Span(500), max: Span::seconds(60), reset: Span::NEVER };
/// An engine that is about to restart fails a look or two.
const FAILURES_TO_COUNT: u32 = 3;
/// Between two looks at a container that its app's keeper may be failing to start. That makes no event.
const KEEPERS_STARTS: Span = Span::seconds(15);

#[derive(Default)]
pub struct Containers {
    all: Vec<Tracked>,
    watch: Option<Watch>,
    device: surroundings::Device,
    keeper: roster::Keeper,
    tending: Option<Tend>,
    /// The container that a cure has just ended for, which is looked at at once.
    tended: Option<String>,
}

/// The watch on one run of the engine.
struct Watch {
    engine: Process,
    /// `None` until all containers have been seen.
    cursor: Option<u64>,
    /// When the look that is under way ends at the latest.
    until: Time,
    /// Of the looks in a row that have failed, and why the last has.
    failures: u32,
    failure: String,
    resume_at: Time,
}

/// What the containers mean for the system as a whole.
#[derive(Default)]
pub struct Findings {
    pub witness: Option<Witness>,
    pub reboot_reason: Option<String>,
}

/// An open request would keep an engine that starts on a connection from ever being idle.
fn ready_engine<'a>(plan: &plan::Containers, jobs: &'a Jobs) -> Option<&'a Job> {
    jobs.find(&plan.service).filter(|job| job.phase().is_ready() && !job.spec.on_connection)
}

#[cfg(feature = "apps")]
fn awaits_keeper(container: &Container, jobs: &Jobs) -> bool {
    let app = container.app.as_ref().and_then(|name| jobs.find(name));
    container.state != ContainerState::Running
        && app.is_some_and(|job| job.app.trouble(job.phase()).is_some())
}

#[cfg(not(feature = "apps"))]
fn awaits_keeper(_: &Container, _: &Jobs) -> bool {
    false
}

fn describe_blindness(cause: &str) -> String {
    format!("the containers cannot be watched: {cause}")
}

impl Containers {
    pub fn advance(
        &mut self,
        is_on_trial: bool,
        current: &Current,
        jobs: &mut Jobs,
        out: &mut Outbox,
    ) -> Findings {
        let plan = current.plan.containers.as_ref().filter(|_| jobs.shutdown().is_none());
        let engine = plan.and_then(|plan| ready_engine(plan, jobs));
        self.follow(engine.and_then(|job| job.process(Role::Main)), out);
        let (Some(plan), Some(engine)) = (plan, engine) else {
            if current.plan.containers.is_none() {
                self.all.clear();
            }
            self.store(out);
            return Findings::default();
        };
        let (id, reboot_after) = (engine.id, engine.spec.reboot_after);
        // A masked engine would stop, and not start again. `kill = "all"` would end its containers.
        let may_restart = !engine.intent.is_masked() && !engine.spec.kill_all;
        let judges_images = current.plan.boot.as_ref().is_some_and(|boot| !boot.names_requires);
        if current.state_known && self.tending.is_none() && self.keeper.is_to_recall(out) {
            self.send(Tend::Recall, out);
        }
        if self.has_seen_all() {
            self.keeper.match_signals(&mut self.all);
            self.assess(out);
        }
        // What this image cannot show to be sound is not asked of the next.
        if judges_images && !is_on_trial && (self.has_seen_all() || self.blindness().is_some()) {
            let seen = if self.has_seen_all() { &self.all[..] } else { &[] };
            self.keeper.note_sound(seen, out);
        }
        if self.has_seen_all() {
            self.tend(plan, out)
        } else {
            self.store(out)
        }
        self.look(plan, jobs, out);
        if let Some(purpose) = self.device.take_engine_restart(may_restart, out) {
            let cause = format!("restarting {}, to have it {purpose}", plan.service);
            out.log("container", &cause);
            out.remember(Kind::Repair, cause);
            jobs.prompt(id, Prompt::Order(Order::Restart), out);
            out.request_round();
        }
        let is_overdue = |since: &Time| out.is_due(*since + reboot_after);
        let reason =
            |_| format!("the disk of {} has been read-only for {reboot_after}", plan.service);
        Findings {
            reboot_reason: self.device.read_only_since().filter(is_overdue).map(reason),
            witness: (judges_images && is_on_trial).then(|| self.witness()).flatten(),
        }
    }

    fn follow(&mut self, engine: Option<Process>, out: &mut Outbox) {
        if self.watch.as_ref().map(|watch| watch.engine) == engine {
            return;
        }
        out.cancel(Errand::Look);
        if self.tending.take_if(|tend| !matches!(tend, Tend::Recall | Tend::Store(_))).is_some() {
            out.cancel(Errand::Tend);
        }
        self.device.forget(out);
        self.all.iter_mut().for_each(|container| container.end_cure(false, out.now));
        self.watch = engine.map(|engine| Watch {
            engine,
            cursor: None,
            until: Time::NEVER,
            failures: 0,
            failure: String::new(),
            resume_at: Time(0),
        });
    }

    fn has_seen_all(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.cursor.is_some())
    }

    /// Why a ready engine's containers are not known, if that has lasted.
    fn blindness(&self) -> Option<&str> {
        let watch = self.watch.as_ref().filter(|watch| watch.failures >= FAILURES_TO_COUNT);
        watch.map(|watch| watch.failure.as_str())
    }

    /// Returns true until the containers of a ready engine have been seen, or cannot be.
    pub fn are_on_their_way(&self) -> bool {
        let is_looking = self.watch.is_some() && !self.has_seen_all() && self.blindness().is_none();
        is_looking || matches!(self.tending, Some(Tend::Recall))
    }

    fn witness(&self) -> Option<Witness> {
        let standing = match self.blindness() {
            _ if self.are_on_their_way() => Standing::undecided(Time::NEVER),
            Some(_) if self.keeper.has_sound() => Standing::FAILING,
            Some(_) | None => return self.keeper.witness(self.known()),
        };
        Some(Witness { standing, last: "the list of containers".into() })
    }

    /// All containers, while what is known of them is current.
    fn known(&self) -> &[Tracked] {
        if self.has_seen_all() { &self.all } else { &[] }
    }

    fn restarting(&self) -> Option<String> {
        match &self.tending {
            Some(Tend::Container(Cure::Restart, facts)) => Some(facts.id.clone()),
            _ => None,
        }
    }

    fn assess(&mut self, out: &mut Outbox) {
        let restarting = self.restarting();
        for container in &mut self.all {
            container.assess(restarting.as_ref() == Some(&container.facts.id), out);
        }
    }

    fn send(&mut self, tend: Tend, out: &mut Outbox) {
        out.send(Work::Tend(Box::new(tend.clone())));
        self.tending = Some(tend);
    }

    fn store(&mut self, out: &mut Outbox) {
        if let Some(roster) =
            self.keeper.to_store(&self.all, out).filter(|_| self.tending.is_none())
        {
            self.send(Tend::Store(roster), out);
        }
    }

    fn tend(&mut self, plan: &plan::Containers, out: &mut Outbox) {
        let allows_restarts = self.device.allows_restarts();
        let mut due = Vec::new();
        for (index, container) in self.all.iter_mut().enumerate() {
            let Some(cure) = container.cure(plan.restart_unhealthy) else { continue };
            let Some(since) = container.due_since() else { continue };
            if cure == Cure::Restart {
                if !allows_restarts {
                    continue;
                }
                // A restart is a stop first, and a power cut just then must not make it final.
                container.take_for_signalled();
                if container.facts.restart == RestartPolicy::UnlessStopped
                    && !self.keeper.holds(container)
                {
                    continue;
                }
            }
            due.push((since, index, cure));
        }
        self.store(out);
        if self.tending.is_some() {
            return;
        }
        if self.device.take_trim(out) {
            self.send(Tend::TrimLogs, out);
        } else if let Some((_, index, cure)) = due.into_iter().min_by_key(|(since, ..)| *since) {
            self.all[index].begin_cure(cure, out);
            self.send(Tend::Container(cure, self.all[index].facts.clone()), out);
        }
    }

    fn look(&mut self, plan: &plan::Containers, jobs: &Jobs, out: &mut Outbox) {
        let Some(watch) = &mut self.watch else { return };
        let next_look = |container: &Tracked| match &self.tended {
            Some(id) if *id == container.facts.id => Time(0),
            _ if awaits_keeper(&container.facts, jobs) => out.now + KEEPERS_STARTS,
            _ => container.next_look(plan.restart_unhealthy, out.now),
        };
        let firewall_at = self.device.firewall_at();
        let until = self.all.iter().map(next_look).fold(firewall_at, Time::min);
        let doubtful = self.all.iter().filter(|container| next_look(container) != Time::NEVER);
        let doubtful = doubtful.map(|container| container.facts.id.clone()).collect();
        // The events are kept by the engine, so a look that is cut short misses none.
        let is_under_way = out.is_running(Errand::Look) && watch.until <= until.max(out.now);
        // The roster says what to make of a container's end, so it comes first.
        if is_under_way
            || matches!(self.tending, Some(Tend::Recall))
            || !out.is_due(watch.resume_at)
        {
            return;
        }
        watch.until = until;
        self.tended = None;
        out.send(Work::Look(Box::new(Look {
            cursor: watch.cursor,
            until,
            doubtful,
            surroundings: self.device.seen().clone(),
            firewall_at,
        })));
    }

    pub fn looked(&mut self, answer: Result<Answer, String>, current: &Current, out: &mut Outbox) {
        let (Some(watch), Some(plan)) = (&mut self.watch, &current.plan.containers) else { return };
        match answer {
            Ok(Answer::Sight(sight)) => {
                watch.cursor = Some(sight.cursor);
                watch.failures = 0;
                self.device.update(&sight, &plan.service, out);
                self.take_in(*sight, out);
            }
            failed => {
                watch.failures = watch.failures.saturating_add(1);
                watch.resume_at = out.now + FAILED_LOOKS.delay(watch.failures);
                watch.failure = failed.err().unwrap_or_default();
                if watch.failures == FAILURES_TO_COUNT {
                    // The engine keeps only its latest events.
                    watch.cursor = None;
                    out.log("container", &describe_blindness(&watch.failure));
                }
            }
        }
    }

    fn take_in(&mut self, sight: Sight, out: &mut Outbox) {
        self.all.retain_mut(|container| {
            let id = &container.facts.id;
            let is_unanswered = sight.unanswered.contains(id);
            let is_listed = is_unanswered || sight.containers.iter().any(|it| it.id == *id);
            container.is_unanswered |= is_unanswered;
            !sight.gone.contains(id) && (is_listed || !sight.is_complete)
        });
        for facts in sight.containers {
            match self.all.iter_mut().find(|container| container.facts.id == facts.id) {
                Some(container) => {
                    let proves_leak = facts.proves_leak(&container.facts);
                    container.update(facts, out.now);
                    if proves_leak && (container.should_run() || container.facts.app.is_some()) {
                        self.device.saw_leaked_port();
                    }
                    container.confirm(out.now);
                }
                None => self.all.push(Tracked::new(facts, out.now)),
            }
        }
        for id in sight.unanswered {
            if self.all.iter().all(|container| container.facts.id != id) {
                let name = id.get(..12).unwrap_or_default().into();
                let mut container =
                    Tracked::new(Container { id, name, ..Default::default() }, out.now);
                container.is_unanswered = true;
                self.all.push(container);
            }
        }
        let restarting = self.restarting();
        for news in &sight.news {
            let container = self.all.iter_mut().find(|container| container.facts.id == news.id);
            let is_restarting = restarting.as_ref() == Some(&news.id);
            container.into_iter().for_each(|container| container.hear(news, is_restarting, out));
        }
    }

    pub fn tended(&mut self, answer: Result<Answer, String>, out: &mut Outbox) {
        let is_skipped = matches!(answer, Ok(Answer::Skipped));
        let failure = answer.as_ref().err().cloned();
        match self.tending.take() {
            Some(Tend::Recall) => match answer {
                Ok(Answer::Recalled(recalled)) => self.keeper.recalled(Ok(*recalled), out),
                _ => self.keeper.recalled(Err(failure.unwrap_or_default()), out),
            },
            Some(Tend::Store(roster)) => self.keeper.stored(roster, failure, out),
            Some(Tend::Container(_, facts)) => {
                if let Some(cause) = failure {
                    out.log("container", &format!("the container {}: {cause}", facts.name));
                }
                let container = self.all.iter_mut().find(|it| it.facts.id == facts.id);
                container.into_iter().for_each(|container| container.end_cure(is_skipped, out.now));
                self.tended = Some(facts.id);
            }
            Some(Tend::TrimLogs) | None => {}
        }
    }

    /// Why they make the system degraded.
    pub fn complaints(&self) -> impl Iterator<Item = String> {
        self.known()
            .iter()
            .filter_map(Tracked::complaint)
            .chain(self.blindness().map(describe_blindness))
    }

    /// By name. While the engine does not tell, their state is unknown.
    pub fn statuses(&self) -> impl Iterator<Item = (&str, ContainerStatus)> {
        let is_current = self.has_seen_all();
        self.all.iter().map(move |container| {
            let mut status = container.status();
            if !is_current || container.is_unanswered {
                status.state = ContainerState::Unknown;
                status.health = None;
            }
            (container.facts.name.as_str(), status)
        })
    }
}
