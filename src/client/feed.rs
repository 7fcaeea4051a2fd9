//! The lines of logs and events, of this boot or the one before. They are read from the files, so
//! a slow reader costs the supervisor nothing.

use super::{Client, locate};
use crate::base::decode::from_json;
use crate::base::print::{self, remark};
use crate::config::Source;
use crate::protocol::{EventEntry, Failure, NOT_RUNNING, Outcome, Places, Request};
use crate::store::lines::Reader;
use crate::store::{boots, log, paths::RuntimeDir};
use crate::sys::{clock, descriptors, files};
use nix::poll::PollFlags;
use std::time::Duration;

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);

pub struct Item<'a> {
    /// Empty for an event.
    pub job: &'a str,
    /// Milliseconds since 1970, and since boot.
    pub date_ms: Option<u64>,
    pub uptime_ms: Option<u64>,
    pub text: Vec<u8>,
}

impl Item<'_> {
    pub fn time(&self) -> Option<u64> {
        self.date_ms.map(|ms| ms / 1000)
    }

    pub fn event(&self) -> Option<EventEntry> {
        let json = self.job.is_empty().then(|| serde_json::from_slice(&self.text).ok())??;
        from_json(&json)
    }
}

/// What is wanted, and how.
#[derive(Default)]
pub struct Feed {
    /// None means all.
    pub names: Vec<String>,
    /// A name that no job has is no error.
    pub lenient: bool,
    pub output: bool,
    pub events: bool,
    pub boot_before: bool,
    /// In milliseconds since 1970.
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// How many lines to begin with: of each log, or of all if they are merged by time.
    pub count: usize,
    pub merged: bool,
    pub reversed: bool,
    pub follow: bool,
}

/// Gets the length of the longest name too, and gives the line without its end.
pub type Render<'a> = &'a dyn Fn(&Item<'_>, usize) -> Vec<u8>;

/// Whether it means the boot before.
pub fn is_boot_before(boot: &str) -> Result<bool, Failure> {
    match boot {
        "0" | "-0" => Ok(false),
        "-1" => Ok(true),
        _ => Err(Failure::invalid(format!(
            "--boot {boot}: expected 0, or -1 for the boot before; no other is kept"
        ))),
    }
}

impl Feed {
    pub fn print(&self, dir: &RuntimeDir, source: Source, render: Render<'_>) -> Outcome {
        if self.boot_before {
            self.print_kept(dir, source, render)
        } else {
            self.print_live(dir, render)
        }
    }

    fn wants(&self, job: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| name == job)
    }

    /// Has the supervisor check the names, and bring the files up to date.
    fn jobs(&self, dir: &RuntimeDir) -> Result<Vec<String>, Failure> {
        let mut client = Client::new(dir.clone());
        let mut ask = |name| client.ask::<Places>(&Request::Logs(name)).map(|places| places.jobs);
        let mut jobs = Vec::new();
        for name in self.names.iter().filter(|_| !self.lenient) {
            if !jobs.contains(name) {
                jobs.extend(ask(Some(name.clone()))?);
            }
        }
        match self.names.is_empty() || self.lenient {
            true if self.output => ask(None),
            // Events are of use while the configuration is being read.
            true => client.status(None).map(|_| jobs),
            false => Ok(jobs),
        }
    }

    fn print_live(&self, dir: &RuntimeDir, render: Render<'_>) -> Outcome {
        let asked = self.jobs(dir);
        let mut jobs = match &asked {
            Ok(jobs) => jobs.clone(),
            // What was logged is most wanted when things have gone wrong.
            Err(failure) if failure.exit == NOT_RUNNING => files::list(&dir.file("jobs")),
            Err(failure) => return Err(failure.clone()),
        };
        jobs.retain(|job| self.output && self.wants(job));
        // First, since a job's start comes before its output, however close they are.
        jobs.splice(0..0, self.events.then(String::new));
        let folder = |job: &str| if job.is_empty() { dir.file("events") } else { dir.job(job) };
        let reader = |job: &String| {
            // Those two filters may pass over any number of lines at the end.
            let is_filtered = job.is_empty() || self.until.is_some();
            // One more, since the last may not have ended yet.
            let count = if is_filtered { usize::MAX } else { self.count.saturating_add(1) };
            Reader::new(folder(job), log::start_of_last(&folder(job), count))
        };
        let mut readers: Vec<_> = jobs.iter().map(reader).collect();
        let (follow, width) =
            (self.follow && asked.is_ok(), jobs.iter().map(String::len).max().unwrap_or(0));
        let mut is_first = true;
        loop {
            let (boot_date, count) =
                (clock::boot_date(), if is_first { self.count } else { usize::MAX });
            let mut items = Vec::new();
            for (job, reader) in jobs.iter().zip(&mut readers) {
                let lines = reader.read(!follow).into_iter().map(|line| {
                    let uptime_ms = line.time.map(|time| time.0);
                    let text = if job.is_empty() { line.text } else { print::masked(line.text) };
                    let mut item = Item { job, date_ms: None, uptime_ms, text };
                    item.uptime_ms = item.event().map(|event| event.uptime_ms).or(uptime_ms);
                    Item { date_ms: item.uptime_ms.map(|ms| boot_date.saturating_add(ms)), ..item }
                });
                items.extend(self.select(lines.collect(), count));
                if std::mem::take(&mut reader.skipped) && !is_first {
                    remark!("stoker: some output was dropped: it came faster than it was read");
                }
            }
            self.show(items, count, width, render);
            if !follow || descriptors::is_ready(&std::io::stdout(), PollFlags::POLLHUP) {
                return asked.map(drop);
            }
            is_first = false;
            std::thread::sleep(FOLLOW_PAUSE);
        }
    }

    fn print_kept(&self, dir: &RuntimeDir, source: Source, render: Render<'_>) -> Outcome {
        let places = locate(dir, source)?;
        let Some(kept) = boots::before(&places.state_dir, dir)? else {
            let cause = places
                .state_doubt
                .unwrap_or("it had no failure and no shutdown, or there was none".into());
            return Err(format!("nothing was kept of the boot before: {cause}").into());
        };
        // A job of that boot may be gone by now.
        if let Some(name) =
            self.names.iter().find(|name| kept.lines.iter().all(|line| line.job != **name))
            && !(places.jobs.is_empty() || self.lenient)
        {
            Client::new(dir.clone()).status(Some(name))?;
        }
        let events = kept.events.iter().filter(|_| self.events);
        let entries: Vec<_> = events
            .chain(kept.lines.iter().filter(|line| self.output && self.wants(&line.job)))
            .collect();
        let mut items = Vec::new();
        for log in entries.chunk_by(|one, other| one.job == other.job) {
            let lines = log.iter().map(|entry| Item {
                job: &entry.job,
                date_ms: entry.time.map(|time| time.saturating_mul(1000)),
                uptime_ms: entry.uptime_ms,
                text: entry.line.clone().into(),
            });
            items.extend(self.select(lines.collect(), self.count));
        }
        self.show(
            items,
            self.count,
            entries.iter().map(|entry| entry.job.len()).max().unwrap_or(0),
            render,
        );
        Ok(())
    }

    /// The last `count` of one log that are wanted.
    fn select<'a>(&self, mut items: Vec<Item<'a>>, count: usize) -> Vec<Item<'a>> {
        items.retain(|item| {
            let is_named =
                || item.event().and_then(|event| event.job).is_some_and(|job| self.wants(&job));
            (!item.job.is_empty() || self.names.is_empty() || is_named())
                && item.date_ms >= self.since
                && self.until.is_none_or(|until| item.date_ms <= Some(until))
        });
        items.drain(..items.len().saturating_sub(count));
        items
    }

    fn show(&self, items: Vec<Item<'_>>, count: usize, width: usize, render: Render<'_>) {
        let (mut ordered, mut latest) = (Vec::new(), ("", 0));
        for (index, item) in items.iter().enumerate() {
            // A log keeps its own order, even where a line has no time.
            let floor = if latest.0 == item.job { latest.1 } else { 0 };
            latest = (item.job, item.uptime_ms.filter(|_| self.merged).unwrap_or(0).max(floor));
            ordered.push((latest.1, index));
        }
        ordered.sort_unstable();
        let shown = &mut ordered[if self.merged { items.len().saturating_sub(count) } else { 0 }..];
        if self.reversed {
            shown.reverse();
        }
        let mut page = Vec::new();
        for (_, index) in shown {
            page.extend(render(&items[*index], width));
            page.push(b'\n');
        }
        print::log(&page);
    }
}
