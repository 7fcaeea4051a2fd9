//! The process that follows an engine's records while it runs. It sleeps until the kernel tells of
//! a change, marks that record as changed, and has a child take new copies once all is quiet.

use super::copies;
use super::layout::{DataRoot, Format, expand};
use super::verify::{self, bolt, json};
use super::{hooks::Notes, reserve};
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::base::print::remark;
use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::sys::{clock, files, process, spawn, stack};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags as Events, InitFlags, Inotify, WatchDescriptor};
use std::io::PipeReader;
use std::os::fd::AsFd;

/// Copies are taken when nothing has changed for this long, and at the latest after that.
const QUIET: Span = Span::seconds(1);
const AT_LATEST: Span = Span::seconds(5);
/// Each generation is paid off in this long, and so many may be owed. That bounds the wear of the
/// flash under a container that restarts for ever.
const COST: Span = Span::seconds(120);
const MAY_OWE: u64 = 30;
const RETRY: Span = Span::seconds(60);
/// The child's exit status when the engine was writing.
const BUSY: i32 = 75;

struct Watcher<'a> {
    root: &'a DataRoot,
    inotify: Inotify,
    /// The name of each folder or database that is watched.
    watches: Vec<(WatchDescriptor, String)>,
    /// The last digest of each record that the engine rewrites.
    seen: Vec<(String, u64)>,
    /// The first and the last change that no copy has been begun for.
    changes: Option<(Time, Time)>,
    not_before: Time,
    paid_off: Time,
}

/// The engine rewrites a container's record at each health check, so the results of those are left out.
fn digest(path: &str, format: Format) -> Option<u64> {
    if format == Format::Bolt {
        return Some(bolt::header_of(path).ok()?.checksum);
    }
    let bytes = verify::read(path).ok()?;
    let is_container = path.ends_with("/config.v2.json");
    // `State` comes before anything that a user has named.
    let parts = is_container.then(|| json::around(&bytes, br#""Health":"#)).flatten();
    let (before, after) = parts.unwrap_or((&bytes, &[]));
    Some(fingerprint::extend(fingerprint::of(before), after))
}

impl Watcher<'_> {
    /// Watches each database, and each folder in which a record or its folder may appear.
    fn watch_all(&mut self) {
        let in_folder =
            Events::IN_CREATE | Events::IN_DELETE | Events::IN_MOVE | Events::IN_CLOSE_WRITE;
        let mut wanted = vec![(String::new(), in_folder)];
        for record in self.root.table().iter().filter(|record| record.is_copied()) {
            let mut pattern = record.pattern;
            if record.format == Format::Bolt {
                wanted.extend(
                    expand(&self.root.folder, pattern)
                        .into_iter()
                        .map(|it| (it, Events::IN_MODIFY)),
                );
            }
            while let Some((folder, _)) = pattern.rsplit_once('/') {
                // What is written once is seen when its folder appears.
                let is_its_own = record.is_written_once()
                    && folder == files::parent(record.pattern)
                    && folder.ends_with(['#', '*']);
                if !is_its_own {
                    wanted.extend(
                        expand(&self.root.folder, folder).into_iter().map(|it| (it, in_folder)),
                    );
                }
                pattern = folder;
            }
        }
        self.watches.clear();
        for (name, events) in wanted {
            if self.watches.iter().all(|(_, known)| *known != name) {
                let watch = self.inotify.add_watch(self.root.path(&name).as_str(), events);
                self.watches.extend(watch.ok().map(|watch| (watch, name)));
            }
        }
    }

    /// Returns true if the record is sound, and differs from the last time that it was seen.
    fn has_changed(&mut self, name: &str, format: Format) -> bool {
        let path = self.root.path(name);
        let Some(digest) = digest(&path, format) else { return false };
        let is_seen = self.seen.iter().any(|(known, last)| known == name && *last == digest);
        // Damage is no change that the engine has made.
        if is_seen || (format != Format::Bolt && verify::text(&path, format).is_err()) {
            return false;
        }
        self.seen.retain(|(known, _)| known != name);
        self.seen.push((name.into(), digest));
        true
    }

    fn note_change(&mut self, name: &str, is_removal: bool) {
        let now = clock::now();
        self.changes = Some((self.changes.map_or(now, |(first, _)| first), now));
        // Where nothing can be written, the engine cannot have changed much either.
        let _ = if is_removal {
            copies::mark_removed(self.root, name)
        } else {
            copies::mark_changed(self.root, name)
        };
    }

    fn read_events(&mut self) {
        let mut is_outdated = false;
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                let folder =
                    self.watches.iter().find(|(watch, _)| *watch == event.wd).map(|(_, it)| it);
                let name = match (folder, event.name.as_ref().map(|name| name.to_string_lossy())) {
                    _ if event.mask.contains(Events::IN_Q_OVERFLOW) => String::new(),
                    (Some(folder), Some(name)) => {
                        format!("{folder}/{name}").trim_start_matches('/').into()
                    }
                    (Some(database), None) if event.mask.contains(Events::IN_MODIFY) => {
                        database.clone()
                    }
                    _ => continue,
                };
                let is_removal = event.mask.intersects(Events::IN_DELETE | Events::IN_MOVED_FROM);
                let is_change = match self.root.record(&name).filter(|record| record.is_copied()) {
                    // The engine never removes one of these alone, so its copy is still current.
                    Some(record) if is_removal => {
                        record.is_written_once() || name.starts_with("swarm/")
                    }
                    Some(record) => {
                        is_outdated |= record.format == Format::Bolt
                            && !event.mask.contains(Events::IN_MODIFY);
                        record.is_written_once() || self.has_changed(&name, record.format)
                    }
                    None => {
                        let is_ours = name.is_empty()
                            || self.root.records_from(&name).any(|it| it.is_copied());
                        is_outdated |= is_ours;
                        is_ours
                    }
                };
                if is_change {
                    self.note_change(&name, is_removal);
                }
            }
        }
        if is_outdated {
            self.watch_all();
            self.seen.retain(|(name, _)| files::exists(&self.root.path(name)));
        }
    }

    fn due(&self) -> Time {
        let Some((first, last)) = self.changes else { return Time::NEVER };
        let affordable = Time(self.paid_off.0.saturating_sub(COST.0 * MAY_OWE));
        (last + QUIET).min(first + AT_LATEST).max(self.not_before).max(affordable)
    }

    /// Returns true if `child`, the reading end of a pipe that a child holds, has closed.
    fn sleep(&mut self, child: Option<&PipeReader>, until: Time) -> bool {
        let mut watched = vec![PollFd::new(self.inotify.as_fd(), PollFlags::POLLIN)];
        watched.extend(child.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)));
        let timeout = PollTimeout::try_from((until - clock::now()).0).unwrap_or(PollTimeout::NONE);
        stack::shrink();
        let _ = poll(&mut watched, timeout);
        let has_closed = watched.get(1).is_some_and(|pipe| pipe.any() == Some(true));
        self.read_events();
        has_closed
    }

    /// In a child, so that its heap goes with it, and so that no change meanwhile goes unmarked.
    fn take_copies(&mut self, notes: &Notes, engine: Process) -> Result<Exit> {
        let (reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
        let (root, watcher) = (self.root, process::own_pid());
        let pid = spawn::fork(&mut |_| {
            let _ = spawn::set_nice(5);
            let _lock = spawn::die_with(watcher).then(|| notes.lock());
            let _ = reserve::keep(root);
            match copies::take(root, &|| process::exit_of(engine).is_none()) {
                Ok(()) => 0,
                Err(cause) if cause.errno == Some(nix::Error::EBUSY) => BUSY,
                Err(cause) => {
                    remark!("stoker: no new copies are taken: {cause}");
                    1
                }
            }
        })?;
        drop(writer);
        while !self.sleep(Some(&reader), Time::NEVER) {}
        Ok(process::wait_for(pid))
    }
}

/// Returns when a change finds that the engine has ended.
pub fn run(root: &DataRoot, notes: &Notes, engine: Process) -> Result<()> {
    let inotify = match Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC) {
        Ok(inotify) => inotify,
        // The next health check starts this process again, and so it takes copies each minute.
        Err(_) => {
            let _lock = notes.lock();
            return copies::take(root, &|| true).and_then(|()| copies::mark_changed(root, ""));
        }
    };
    let now = clock::now();
    let mut watcher = Watcher {
        root,
        inotify,
        watches: Vec::new(),
        seen: Vec::new(),
        changes: Some((now, now)),
        not_before: now,
        paid_off: now,
    };
    watcher.watch_all();
    for record in root.table().iter().filter(|it| it.is_copied() && !it.is_written_once()) {
        for name in expand(&root.folder, record.pattern) {
            watcher.has_changed(&name, record.format);
        }
    }
    while process::exit_of(engine).is_none() {
        let now = clock::now();
        if now < watcher.due() {
            watcher.sleep(None, watcher.due());
            continue;
        }
        watcher.changes = None;
        let pause = match watcher.take_copies(notes, engine) {
            Ok(Exit::SUCCESS) => {
                watcher.paid_off = watcher.paid_off.max(now) + COST;
                if watcher.changes.is_none() {
                    copies::mark_current(root);
                }
                continue;
            }
            Ok(Exit::Code(BUSY)) => QUIET,
            Ok(_) | Err(_) => RETRY,
        };
        watcher.changes.get_or_insert((now, now));
        watcher.not_before = clock::now() + pause;
    }
    Ok(())
}
