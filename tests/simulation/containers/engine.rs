//! A pretend Docker, with the habits that leave a container down. It judges each cure that it gets.

use crate::base::time::{Span, Time};
use crate::machine::{Happening, Machine};
use crate::policy::{
    Answer, Container, Cure, Look, News, NewsKind, Recalled, Resolver, RestartPolicy, Room, Roster,
    Rules, Sight, Surroundings, Tend,
};
use crate::protocol::{ContainerHealth, ContainerState};

/// Between the two halves of a restart.
pub const STOP_TIME: Span = Span::seconds(3);

#[derive(Default)]
pub struct Pretend {
    pub facts: Container,
    pub runs: u32,
    /// Its starts that stoker has asked for.
    pub cures: u32,
    pub lacks_device: bool,
    /// The engine refuses it a free port, until that has restarted, or for ever.
    pub is_denied_port: bool,
    attempts: u32,
    /// When a user stopped it, by the machine's age.
    pub stopped_at: Option<Time>,
    /// Any signal has the engine take it for stopped.
    pub was_signalled: bool,
    has_been_healthy: bool,
    /// So much has gone wrong at once that stoker cannot know whether it should run.
    pub is_in_doubt: bool,
}

#[derive(Default)]
pub struct Engine {
    pub containers: Vec<Pretend>,
    events: Vec<News>,
    pub surroundings: Surroundings,
    pub read_only_since: Time,
    /// The run of the engine whose rules the firewall has lost.
    pub flushed_in_run: Option<u32>,
    /// The run of the engine that has leaked its containers' ports.
    pub leaked_in_run: Option<u32>,
    /// An earlier supervisor of this boot has died.
    pub follows_gap: bool,
    pub is_api_broken: bool,
    pub has_firewall: bool,
    pub has_live_restore: bool,
    /// In the state folder, with the boot that wrote it.
    pub roster: (Roster, u32),
}

impl Pretend {
    pub fn new(name: &str, restart: RestartPolicy, has_check: bool) -> Self {
        let health = has_check.then_some(ContainerHealth::Starting);
        let facts =
            Container { id: name.into(), name: name.into(), restart, health, ..Default::default() };
        let mut this = Self { facts, ..Self::default() };
        this.start();
        this
    }

    pub fn is_running(&self) -> bool {
        self.facts.state == ContainerState::Running
    }

    pub fn is_lasting(&self) -> bool {
        matches!(self.facts.restart, RestartPolicy::Always | RestartPolicy::UnlessStopped)
    }

    fn start(&mut self) {
        (self.stopped_at, self.was_signalled, self.is_in_doubt) = (None, false, false);
        self.facts.error = self.lacks_device.then(|| "no such device".into());
        self.attempts += 1;
        self.facts.lacks_free_port = self.is_denied_port;
        if self.is_denied_port {
            self.facts.error = Some(format!("attempt {} has found its port taken", self.attempts));
        }
        if self.facts.error.is_some() {
            self.facts.state = ContainerState::Exited;
            return;
        }
        self.runs += 1;
        self.has_been_healthy = false;
        self.facts.state = ContainerState::Running;
        self.facts.started_at = self.runs.to_string();
        self.facts.health = self.facts.health.map(|_| ContainerHealth::Starting);
        self.facts.failed_check = None;
        self.facts.resolver = Resolver::Sound;
    }

    fn describe(&self) -> Container {
        Container { health: self.facts.health.filter(|_| self.is_running()), ..self.facts.clone() }
    }
}

impl Engine {
    /// What Docker does with its containers after a power cut.
    pub fn boot(&mut self) {
        self.surroundings.read_only = None;
        for container in &mut self.containers {
            container.facts.state = ContainerState::Exited;
            let is_stopped = container.was_signalled || container.stopped_at.is_some();
            if container.facts.restart == RestartPolicy::Always
                || (container.is_lasting() && !is_stopped)
            {
                container.start();
            }
        }
    }
}

impl Machine {
    fn emit(&mut self, index: usize, kinds: &[NewsKind]) {
        let id = &self.engine.containers[index].facts.id;
        let news = kinds.iter().map(|kind| News { id: id.clone(), kind: *kind, exit_code: 1 });
        self.engine.events.extend(news);
        self.wake_look();
    }

    pub fn start_container(&mut self, index: usize) {
        if self.engine.leaked_in_run.is_some_and(|run| run != self.runs("engine")) {
            self.engine.containers[index].is_denied_port = false;
        }
        if self.engine.containers[index].facts.state == ContainerState::Exited {
            self.engine.containers[index].start();
            if self.engine.containers[index].is_running() {
                self.emit(index, &[NewsKind::Started]);
            }
        }
    }

    fn end_container(&mut self, index: usize, news: &[NewsKind]) {
        self.engine.containers[index].facts.state = ContainerState::Exited;
        self.emit(index, news);
    }

    pub fn stop_container(&mut self, index: usize) {
        self.engine.containers[index].stopped_at = Some(self.age());
        self.end_container(index, &[NewsKind::Stopped, NewsKind::Died, NewsKind::Stopped]);
    }

    pub fn signal_container(&mut self, index: usize) {
        self.engine.containers[index].was_signalled = true;
        self.emit(index, &[NewsKind::Signalled]);
    }

    /// As SIGQUIT does to a Java program.
    pub fn fail_to_stop_container(&mut self, index: usize) {
        self.engine.containers[index].was_signalled = true;
        self.emit(index, &[NewsKind::Stopped]);
    }

    pub fn crash_container(&mut self, index: usize) {
        self.end_container(index, &[NewsKind::Died]);
        let container = &self.engine.containers[index];
        if container.is_lasting() && !container.was_signalled {
            self.start_container(index);
        }
    }

    /// `has_run` is false for a check that the engine could not run.
    pub fn check_container(&mut self, index: usize, passes: bool, has_run: bool) {
        let container = &mut self.engine.containers[index];
        let health = if passes { ContainerHealth::Healthy } else { ContainerHealth::Unhealthy };
        container.facts.health = container.facts.health.map(|_| health);
        container.facts.failed_check = (!passes && has_run).then(|| "no answer".into());
        container.has_been_healthy |= passes;
        self.emit(index, &[NewsKind::Other]);
    }

    pub fn must_wait(&self, look: &Look) -> bool {
        look.cursor == Some(self.engine.events.len() as u64)
            && look.surroundings == self.engine.surroundings
            && self.now < look.until
    }

    fn ensure_engine(&self) -> Result<(), String> {
        self.main_of("engine")
            .filter(|main| main.up && !self.engine.is_api_broken)
            .map(drop)
            .ok_or("no engine".into())
    }

    pub fn look(&mut self, look: &Look) -> Result<Sight, String> {
        self.ensure_engine()?;
        if look.cursor.is_none() && self.engine.follows_gap {
            self.witness_gap_for_containers();
        }
        let engine = &self.engine;
        let cursor = look.cursor.map_or(engine.events.len(), |cursor| cursor.try_into().unwrap());
        let news = engine.events[cursor..].to_vec();
        let is_complete = look.cursor.is_none()
            || look.surroundings.name_servers != engine.surroundings.name_servers;
        let is_named =
            |id: &String| look.doubtful.contains(id) || news.iter().any(|it| it.id == *id);
        let named = engine.containers.iter().filter(|it| is_complete || is_named(&it.facts.id));
        let has_rules = engine.has_firewall && engine.flushed_in_run != Some(self.runs("engine"));
        let rules = if has_rules { Rules::Present } else { Rules::Absent };
        Ok(Sight {
            cursor: engine.events.len() as u64,
            containers: named.map(Pretend::describe).collect(),
            news,
            is_complete,
            surroundings: engine.surroundings.clone(),
            rules: (self.now >= look.firewall_at).then_some(rules),
            has_live_restore: engine.has_live_restore,
            ..Sight::default()
        })
    }

    pub fn tend(&mut self, tend: &Tend) -> Result<Answer, String> {
        match tend {
            Tend::Store(roster) => {
                self.write()?;
                self.engine.roster = (roster.clone(), self.tally.boots);
            }
            Tend::Recall => {
                let (roster, boot) = self.engine.roster.clone();
                let is_of_this_boot = boot == self.tally.boots;
                return Ok(Answer::Recalled(Recalled { roster, is_of_this_boot }.into()));
            }
            Tend::TrimLogs => {
                self.engine.surroundings.room = Room::Enough;
                self.wake_look();
            }
            Tend::Container(cure, seen) => {
                self.ensure_engine()?;
                let index =
                    self.engine.containers.iter().position(|it| it.describe().is_like(seen));
                let Some(index) = index else { return Ok(Answer::Skipped) };
                self.cure(index, *cure);
            }
        }
        Ok(Answer::Done)
    }

    fn cure(&mut self, index: usize, cure: Cure) {
        let can_start = self.engine.surroundings.read_only.is_none();
        let container = &mut self.engine.containers[index];
        let Container { name, resolver, failed_check, is_spared, .. } = container.facts.clone();
        assert!(container.is_lasting(), "{name} is touched, although it need not run");
        container.cures += 1;
        match cure {
            Cure::Start => {
                let is_wanted = container.stopped_at.is_none() || container.is_in_doubt;
                assert!(is_wanted, "{name} is started, although a user has stopped it");
                self.start_container(index);
            }
            Cure::Restart => {
                let has_hung = container.has_been_healthy && failed_check.is_some() && !is_spared;
                assert!(
                    has_hung || resolver == Resolver::Unconnected,
                    "{name} is restarted for nothing"
                );
                assert!(can_start, "{name} is stopped, although it cannot start again");
                container.was_signalled = true;
                self.end_container(index, &[NewsKind::Stopped, NewsKind::Died, NewsKind::Stopped]);
                self.schedule(STOP_TIME, Happening::ContainerStarts(index));
            }
            Cure::RewriteResolver => container.facts.resolver = Resolver::Sound,
        }
    }
}
