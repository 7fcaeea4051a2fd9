//! Feeds the history: each exit goes to RAM at once, and to the flash without wearing it.

use super::Runtime;
use super::notes::Topic;
use super::token::Timer;
use super::worker::{Errand, Outcome};
use crate::base::time::{Span, Time};
use crate::policy::JobId;
use crate::protocol::{object, texts};
use crate::store::history::History;
use crate::store::log::Log;
use crate::store::paths::RuntimeDir;
use crate::sys::{clock, files};

const LOG_SIZE: u64 = 64 << 10;
/// An exit reaches the flash soon after a quiet spell. In a crash loop the pause between writes
/// doubles, from the first of these to the second.
const HISTORY_DELAY: Span = Span::seconds(1);
const HISTORY_PAUSE: (Span, Span) = (Span::seconds(30), Span::seconds(3600));

pub struct Exits {
    log: Log,
    /// Exits may be waiting to go to the state folder.
    unflushed: bool,
    flushed_at: Time,
    pause: Span,
}

impl Exits {
    pub fn new(dir: &RuntimeDir) -> Self {
        let log = Log::new(dir.file("exits"), LOG_SIZE);
        Self { log, unflushed: false, flushed_at: Time(0), pause: Span::ZERO }
    }
}

impl Runtime {
    pub(super) fn remember_exit(&mut self, id: JobId, cause: &str) {
        let Some(job) = self.policy.job(id) else { return };
        let entry = object(&mut [
            ("time", clock::date().into()),
            ("uptime_ms", self.now.0.into()),
            ("boot_id", self.boot_id.as_str().into()),
            ("job", job.record.name.as_str().into()),
            ("attempt", job.record.ended.into()),
            ("cause", self.current.mask(cause).into()),
            ("lines", self.last_lines(&job.record.name).into()),
        ]);
        if !self.exits.unflushed {
            let _ = files::make_folders(&self.dir.file("exits"), 0o700);
        }
        self.exits.log.append(format!("{entry}\n").as_bytes());
        self.flush_history_later();
    }

    pub(super) fn flush_history_later(&mut self) {
        self.exits.unflushed = true;
        self.wake_in(
            Timer::History,
            HISTORY_DELAY.max(self.exits.flushed_at + self.exits.pause - self.now),
        );
    }

    pub(super) fn flush_history(&mut self) {
        self.cancel(Timer::History);
        if !self.exits.unflushed {
            return;
        }
        if !self.current.state_known || self.workers.is_running(Errand::History) {
            return self.wake_in(Timer::History, HISTORY_PAUSE.0);
        }
        let exits = &mut self.exits;
        let was_quiet = self.now - exits.flushed_at > exits.pause.doubled(1);
        exits.pause = if was_quiet {
            HISTORY_PAUSE.0
        } else {
            exits.pause.doubled(1).clamp(HISTORY_PAUSE.0, HISTORY_PAUSE.1)
        };
        (exits.flushed_at, exits.unflushed) = (self.now, false);
        self.start_worker(Errand::History, &|runtime| {
            let mut damage = Vec::new();
            History::flush(&runtime.current.state_dir(), &runtime.dir, &mut damage)
                .map(|()| damage.into())
        });
    }

    pub(super) fn history_flushed(&mut self, outcome: Outcome) {
        outcome.iter().flat_map(texts).for_each(|text| self.problem(Topic::Damage, &text));
        if !self.report(Topic::History, outcome.map(drop)) {
            self.flush_history_later();
        } else if self.policy.shutdown().is_some() {
            self.flush_history();
        }
    }
}
