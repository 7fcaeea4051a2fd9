//! Watches the paths that steps run `on`, with inotify.
//!
//! A path need not exist. Each folder on the way to it is watched for names that come and go, and
//! the path itself for its content.

use super::reactor::Reactor;
use super::token::Token;
use crate::base::error::Explain;
use crate::base::pattern;
use crate::plan::{Plan, Trigger, Watch};
use crate::policy::{Event, Note, Topic};
use crate::protocol::EventEntry;
use crate::sys::{clock, files};
use nix::sys::inotify::{
    AddWatchFlags as Flags, InitFlags, Inotify, InotifyEvent, WatchDescriptor,
};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;

/// One inode may be watched for several reasons.
const ADD: Flags = Flags::from_bits_retain(libc::IN_MASK_ADD);
const NAMES: Flags = Flags::IN_CREATE.union(Flags::IN_DELETE).union(Flags::IN_MOVE);
const CONTENT: Flags =
    NAMES.union(Flags::IN_CLOSE_WRITE).union(Flags::IN_ATTRIB).union(Flags::IN_DELETE_SELF);
/// Of some hundred events each, so that a flood does not hold up the loop.
const READS_PER_TURN: usize = 8;

#[derive(Default)]
pub struct Paths {
    inotify: Option<Inotify>,
    watched: Vec<Watched>,
}

struct Watched {
    watch: Watch,
    path: String,
    /// The watch on what [`Watched::target`] names, and that file's device and inode.
    descriptor: Option<WatchDescriptor>,
    identity: Option<(u64, u64)>,
    has_changed: bool,
    /// A name on the way to it has come or gone.
    may_have_moved: bool,
}

impl Paths {
    pub fn configure(&mut self, reactor: &mut Reactor, plan: &Plan) {
        let mut old = std::mem::take(&mut self.watched);
        for trigger in plan.jobs.iter().flat_map(|job| job.triggers()) {
            let Trigger::File(watch, path) = trigger else { continue };
            let is_same = |other: &Watched| other.watch == *watch && other.path == *path;
            if let Some(place) = old.iter().position(is_same) {
                self.watched.push(old.swap_remove(place));
            } else if !self.watched.iter().any(is_same) {
                self.watched.push(Watched::new(*watch, path));
            }
        }
        reactor.note(Note::Outcome(Topic::Paths, None));
        if self.watched.is_empty() {
            self.inotify = None;
        } else if self.inotify.is_none() {
            let opened = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC);
            let opened = opened.cannot("watch", "files").and_then(|inotify| {
                reactor.watch(&self.inotify.insert(inotify).as_fd().as_raw_fd(), Token::Paths)
            });
            reactor.report(Topic::Paths, opened);
        }
        self.look_again(reactor);
    }

    /// Also finds what a mount has changed, of which inotify says nothing.
    pub fn look_again(&mut self, reactor: &mut Reactor) {
        self.watched.iter_mut().for_each(|watched| watched.may_have_moved = true);
        self.hear(reactor);
    }

    /// Tells again of the paths that are there, among the entries `exists`.
    pub fn look_for(&self, reactor: &mut Reactor, triggers: &[Trigger]) {
        for watched in self.watched.iter().filter(|watched| watched.watch == Watch::Exists) {
            if triggers.contains(&Trigger::File(Watch::Exists, watched.path.clone())) {
                reactor.tell(watched.news());
            }
        }
    }

    pub fn hear(&mut self, reactor: &mut Reactor) {
        let Some(inotify) = &self.inotify else { return };
        for _ in 0..READS_PER_TURN {
            let Ok(events) = inotify.read_events() else { break };
            reactor.again(Token::Paths);
            for event in &events {
                self.watched.iter_mut().for_each(|watched| watched.take_note(event));
            }
        }
        for watched in &mut self.watched {
            if std::mem::take(&mut watched.may_have_moved) {
                watched.follow(inotify, reactor);
            }
            if std::mem::take(&mut watched.has_changed) {
                reactor.tell(watched.news());
            }
        }
    }
}

fn identity_of(path: &str) -> Option<(u64, u64)> {
    std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl Watched {
    fn new(watch: Watch, path: &str) -> Self {
        Self {
            watch,
            path: path.into(),
            descriptor: None,
            identity: identity_of(path),
            has_changed: watch == Watch::Exists,
            may_have_moved: true,
        }
    }

    /// The file or the folder whose content counts.
    fn target(&self) -> &str {
        if self.watch == Watch::Exists { files::parent(&self.path) } else { &self.path }
    }

    fn flags(&self) -> Flags {
        if self.watch == Watch::Modified { CONTENT | Flags::IN_MODIFY } else { CONTENT }
    }

    /// As in the shell, a pattern passes over hidden names.
    fn fits(&self, name: &str) -> bool {
        let wanted = self.path.rsplit('/').next().unwrap_or_default();
        pattern::matches(wanted, name) && (wanted.starts_with('.') || !name.starts_with('.'))
    }

    fn take_note(&mut self, event: &InotifyEvent) {
        let name = event.name.as_ref().and_then(|name| name.to_str());
        let is_lost = event.mask.contains(Flags::IN_Q_OVERFLOW);
        let is_own = Some(event.wd) == self.descriptor
            && event.mask.intersects(self.flags())
            && (self.watch != Watch::Exists || name.is_none_or(|name| self.fits(name)));
        self.has_changed |= is_lost || is_own;
        self.may_have_moved |= name.is_none_or(|name| self.path.split('/').any(|it| it == name));
    }

    /// Watches what the path leads to now. From the top down, so that no new name is missed.
    fn follow(&mut self, inotify: &Inotify, reactor: &mut Reactor) {
        let target = self.target();
        let mut add = |path: &str, flags| match inotify.add_watch(path, flags | ADD) {
            Err(nix::Error::ENOENT | nix::Error::ENOTDIR) => None,
            Ok(descriptor) => Some(descriptor),
            failed => {
                reactor.report(Topic::Paths, failed.map(drop).cannot("watch", target));
                None
            }
        };
        for (end, _) in target.match_indices('/') {
            add(&target[..=end], NAMES);
        }
        let (descriptor, identity) = (add(target, self.flags()), identity_of(target));
        self.descriptor = descriptor;
        self.has_changed |= std::mem::replace(&mut self.identity, identity) != identity;
    }

    fn news(&self) -> Event {
        let has_match = || files::list(self.target()).iter().any(|name| self.fits(name));
        if self.watch == Watch::Exists && !has_match() {
            return Event::Absent(self.path.clone());
        }
        Event::Happened(Box::new(EventEntry {
            time: clock::date(),
            uptime_ms: clock::uptime().0,
            job: None,
            event: self.watch.word().into(),
            message: self.path.clone(),
        }))
    }
}
