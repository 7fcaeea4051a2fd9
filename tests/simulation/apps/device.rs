//! A pretend device for an app's policy: a disk, an engine, and a Compose that can be cut short.

use crate::base::time::{Span, Time};
use crate::policy::Container;
use crate::policy::apps::*;
use crate::protocol::{ContainerHealth, ContainerState};
use fastrand::Rng;

pub const SETTLE: Span = Span::seconds(60);
pub const DEADLINE: Span = Span::seconds(600);
pub const CONTAINERS: usize = 3;

/// What the last container of a release does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Good,
    /// It is healthy only shortly before the deadline.
    Slow,
    /// It exits shortly before it would have settled.
    Crashing,
    Unhealthy,
    CannotStart,
    CannotBeFetched,
}

impl Quality {
    pub fn works(self) -> bool {
        matches!(self, Self::Good | Self::Slow)
    }
}

#[derive(Clone, Debug)]
pub struct Pretend {
    pub effect: u64,
    pub started: Time,
    pub is_running: bool,
}

#[derive(Default)]
pub struct Device {
    pub now: Time,
    pub random: Rng,
    /// By number. An effect is that number, times 100, plus the variables.
    pub releases: Vec<Quality>,
    pub configured: u64,
    pub variables: u64,
    pub disk: Record,
    pub is_disk_failing: bool,
    /// The state folder alone is full.
    pub refuses_records: bool,
    pub writes: u32,
    /// The keys of the versions whose files and images are there.
    pub shelf: Vec<u64>,
    pub containers: [Option<Pretend>; CONTAINERS],
    pub is_engine_down: bool,
    pub composed: Option<Composed>,
    pub composes: u32,
    /// Compose has been tried for this effect in this boot.
    pub tried: Option<u64>,
    /// Each with when it ends, and the record that it was given.
    pub tasks: Vec<(Task, Time, Record)>,
}

pub fn release_of(effect: u64) -> u64 {
    effect / 100
}

impl Device {
    pub fn quality(&self, effect: u64) -> Quality {
        self.releases[usize::try_from(release_of(effect)).unwrap()]
    }

    fn health(&self, index: usize, container: &Pretend) -> ContainerHealth {
        let warm_up = Span(DEADLINE.0 * 2 / 3);
        match self.quality(container.effect) {
            _ if index < CONTAINERS - 1 => ContainerHealth::Healthy,
            Quality::Unhealthy => ContainerHealth::Unhealthy,
            Quality::Slow if self.now < container.started + warm_up => ContainerHealth::Starting,
            _ => ContainerHealth::Healthy,
        }
    }

    pub fn describe(&self) -> Vec<Container> {
        let all = self
            .containers
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.as_ref()?)));
        all.map(|(index, it)| Container {
            id: format!("{index} {}", it.effect),
            name: index.to_string(),
            started_at: it.started.0.to_string(),
            state: if it.is_running { ContainerState::Running } else { ContainerState::Exited },
            health: it.is_running.then(|| self.health(index, it)),
            exit_code: 1,
            ..Container::default()
        })
        .collect()
    }

    /// The effect that all containers run, if they do.
    pub fn whole(&self) -> Option<u64> {
        let effect = self.containers[0].as_ref()?.effect;
        self.containers
            .iter()
            .all(|it| it.as_ref().is_some_and(|it| it.is_running && it.effect == effect))
            .then_some(effect)
    }

    pub fn let_crash(&mut self) {
        let Some(last) = self.containers[CONTAINERS - 1].clone() else { return };
        if self.quality(last.effect) == Quality::Crashing
            && self.now >= last.started + Span(SETTLE.0 * 3 / 4)
        {
            self.containers[CONTAINERS - 1] = Some(Pretend { is_running: false, ..last });
        }
    }

    /// Compose has come as far as this many containers.
    pub fn replace(&mut self, effect: u64, count: usize) {
        for container in &mut self.containers[..count] {
            if !container.as_ref().is_some_and(|it| it.is_running && it.effect == effect) {
                *container = Some(Pretend { effect, started: self.now, is_running: true });
            }
        }
    }

    fn fetch(&mut self, source: &Source) -> Result<Version, String> {
        let release = match source {
            Source::Configured => self.configured,
            Source::Files { compose, .. } => compose.parse().unwrap(),
            Source::Again(version) => {
                assert!(self.shelf.contains(&version.key), "a version is needed that was pruned");
                release_of(version.effect)
            }
        };
        let effect = release * 100 + self.variables;
        if self.quality(effect) == Quality::CannotBeFetched
            || self.is_disk_failing
            || self.is_engine_down
        {
            return Err("no such image".into());
        }
        self.shelf.extend((!self.shelf.contains(&effect)).then_some(effect));
        Ok(Version { key: effect, effect, variables: self.variables, ..Version::default() })
    }

    fn compose(&mut self, effect: u64) -> Result<usize, String> {
        self.tried = Some(effect);
        if self.is_engine_down {
            return Err("no engine".into());
        }
        if self.quality(effect) == Quality::CannotStart {
            self.replace(effect, CONTAINERS - 1);
            return Err("no such device".into());
        }
        self.replace(effect, CONTAINERS);
        self.composed = Some(Composed { effect, containers: CONTAINERS });
        Ok(CONTAINERS)
    }

    fn look(&mut self, start: &[String]) -> Result<Vec<Container>, String> {
        if self.is_engine_down {
            return Err("no engine".into());
        }
        for (index, container) in self.containers.iter_mut().enumerate() {
            let is_named = |it: &&mut Pretend| start.contains(&format!("{index} {}", it.effect));
            if let Some(container) = container.as_mut().filter(is_named).filter(|it| !it.is_running)
            {
                *container = Pretend { started: self.now, is_running: true, ..*container };
            }
        }
        Ok(self.describe())
    }

    pub fn finish(&mut self, task: &Task, record: &Record) -> AppEvent {
        match task {
            Task::Fetch(source) => AppEvent::Fetched(self.fetch(source)),
            Task::Compose(version) => AppEvent::Composed(self.compose(version.effect)),
            Task::Look(start) => AppEvent::Looked(self.look(start)),
            Task::Prune => {
                self.shelf.retain(|key| record.versions().any(|version| version.key == *key));
                let is_whole =
                    self.disk.versions().all(|version| self.shelf.contains(&version.key));
                assert!(is_whole, "a version is pruned that the disk names");
                AppEvent::Pruned
            }
        }
    }
}

impl Keeper for Device {
    fn now(&self) -> Time {
        self.now
    }

    fn date(&self) -> u64 {
        self.now.0 / 1000
    }

    fn stamp(&self) -> Stamp {
        Stamp { compose: self.configured + 1, archives: 0 }
    }

    fn store(&mut self, record: &Record) -> Result<(), String> {
        if let Some(Trial { version, .. }) =
            self.disk.trial.filter(|it| record.current == Some(it.version))
        {
            assert!(self.quality(version.effect).works(), "a bad version is kept");
            let has_settled =
                |it: &Pretend| it.effect == version.effect && self.now >= it.started + SETTLE;
            assert!(
                self.containers.iter().all(|it| it.as_ref().is_some_and(has_settled)),
                "a version is kept before it has settled"
            );
        }
        if self.is_disk_failing || self.refuses_records {
            return Err("no room".into());
        }
        self.writes += 1;
        self.disk = record.clone();
        Ok(())
    }

    fn begin(&mut self, task: Task, record: &Record) {
        self.cancel(task.lane());
        let longest = match &task {
            Task::Compose(version) => {
                assert!(self.shelf.contains(&version.key), "a version is run that was pruned");
                let is_it = |it: Version| release_of(it.effect) == release_of(version.effect);
                assert!(
                    self.disk.versions().any(is_it),
                    "a version is run that the disk knows nothing of"
                );
                self.composed = None;
                self.composes += 1;
                40_000
            }
            Task::Look(start) => {
                let is_in_order = self.tried == record.target().map(|it| it.effect);
                assert!(
                    start.is_empty() || is_in_order,
                    "a container is started before Compose has had its turn"
                );
                500
            }
            Task::Fetch(_) | Task::Prune => 60_000,
        };
        self.tasks.push((task, self.now + Span(self.random.u64(1..longest)), record.clone()));
    }

    fn cancel(&mut self, lane: Lane) {
        let Some(index) = self.tasks.iter().position(|(task, ..)| task.lane() == lane) else {
            return;
        };
        if let (Task::Compose(version), ..) = self.tasks.remove(index) {
            let count = self.random.usize(..CONTAINERS);
            self.replace(version.effect, count);
        }
    }
}
