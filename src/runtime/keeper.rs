//! Keeps what must outlive us up to date: run records, the accepted plan, holds and the history.

use super::control::ClientId;
use super::notes::Topic;
use super::token::Timer;
use super::worker::{Errand, Outcome};
use super::{RETRY, Runtime};
use crate::formats::fingerprint;
use crate::policy::{Gate, JobId};
use crate::protocol::{object, texts};
use crate::store::accepted::{self, Facts};
use crate::store::device::{self, Holds};
use crate::store::history::History;
use crate::store::log::Log;
use crate::store::paths::RuntimeDir;
use crate::store::records::{Header, Records};
use crate::sys::{clock, files};
use crate::time::{Span, Time};
use serde_json::Value;

const EXITS_LOG_SIZE: u64 = 64 << 10;
/// An exit reaches the flash soon after a quiet spell. In a crash loop the pause between writes
/// doubles, from the first of these to the second.
const HISTORY_DELAY: Span = Span::seconds(1);
const HISTORY_PAUSE: (Span, Span) = (Span::seconds(30), Span::seconds(3600));
const HOLDS_RETRY: Span = Span::seconds(30);

pub struct Keeper {
    pub records: Option<Records>,
    exits: Log,
    /// Exits may be waiting to go to the state folder.
    pub unflushed: bool,
    flushed_at: Time,
    pause: Span,
    /// Those whose answer waits until the holds are stored.
    clients: Vec<(ClientId, Value)>,
}

impl Keeper {
    pub fn new(dir: &RuntimeDir) -> Self {
        let exits = Log::new(dir.file("exits"), EXITS_LOG_SIZE);
        Self {
            records: None,
            exits,
            unflushed: false,
            flushed_at: Time(0),
            pause: Span::ZERO,
            clients: Vec::new(),
        }
    }
}

impl Runtime {
    fn write_records(&mut self, write: &dyn Fn(&Records) -> Result<(), String>) -> bool {
        let records = self.keeper.records.take().map_or_else(|| Records::open(&self.dir), Ok);
        let written = records.and_then(|records| write(self.keeper.records.insert(records)));
        if let Err(cause) = &written {
            self.problem(Topic::Records, cause);
            self.wake_in(Timer::RunState, RETRY);
        }
        written.is_ok()
    }

    /// Says whether the stored record is now the true one.
    pub(super) fn store_record(&mut self, id: JobId) -> bool {
        let text = self.policy.job(id).map(|job| Records::encode(&job.record)).unwrap_or_default();
        let digest = fingerprint::of(text.as_bytes());
        let stored = self.processes.of(id).stored == digest
            || self.write_records(&|records| records.write(id, &text));
        if stored {
            self.processes.of(id).stored = digest;
        }
        stored
    }

    pub(super) fn store_header(&mut self) -> bool {
        let header = Header {
            boot_id: self.boot_id.clone(),
            shutdown: self.policy.shutdown().map(|shutdown| shutdown.began),
        };
        self.write_records(&|records| records.write_header(&header))
    }

    pub(super) fn store_plan(&mut self) {
        let current = &self.current;
        if current.gate == Gate::Open {
            let facts = Facts {
                boot_id: self.boot_id.clone(),
                source: self.source.clone(),
                layers: current.layers.clone(),
                state_known: current.state_known,
            };
            if !self.report(Topic::Plan, accepted::write(&self.dir, &facts, &current.tree)) {
                self.wake_in(Timer::RunState, RETRY);
            }
        }
    }

    /// Catches up after the runtime folder has been full.
    pub(super) fn store_run_state(&mut self) {
        let ids: Vec<JobId> = self.policy.jobs().map(|job| job.id).collect();
        if self.store_header() && ids.into_iter().all(|id| self.store_record(id)) {
            self.problems.clear(Topic::Records);
        }
        if self.problems.has(Topic::Plan) {
            self.store_plan();
        }
    }

    /// After a shutdown, the next supervisor has nothing to take over.
    pub(super) fn discard_run_state(&self) {
        files::remove(&accepted::path(&self.dir));
        files::remove(&crate::store::records::path(&self.dir));
    }

    /// The jobs stopped for ever. A stored name stays until its job has heard of it.
    fn wanted_holds(&self) -> Vec<String> {
        let forever = |job: &crate::policy::Job| job.record.hold.is_some_and(|hold| hold.forever);
        let mut names = self.current.holds.clone();
        names.retain(|name| {
            self.policy.find(name).is_none_or(|job| !job.record.hold_loaded || forever(job))
        });
        let held = self.policy.jobs().filter(|job| forever(job)).map(|job| &job.record.name);
        names.extend(held.filter(|name| !self.current.holds.contains(name)).cloned());
        names
    }

    /// Sends `answer` once the state folder agrees with the job's hold.
    pub(super) fn reply_when_hold_is_stored(&mut self, client: ClientId, job: &str, answer: Value) {
        let forever = answer["hold"]["forever"] == true;
        let stored = self.current.holds.iter().any(|name| name == job);
        let pending = self.workers.is_running(Errand::Holds) || stored != forever;
        if pending && !self.current.state_known && forever {
            self.reply(client, Err("it is stopped, but a reboot would undo that: the state folder is not there yet".into()));
        } else if pending && self.current.state_known {
            self.keeper.clients.push((client, answer));
            self.store_holds();
        } else {
            self.reply(client, Ok(answer));
        }
    }

    pub(super) fn store_holds(&mut self) {
        let is_reading = !self.loader.has_stored && self.loader.is_busy();
        if self.workers.is_running(Errand::Holds) || !self.current.state_known || is_reading {
            return;
        }
        let holds = Holds { jobs: self.wanted_holds() };
        if holds.jobs != self.current.holds {
            return self.start_worker(Errand::Holds, &|runtime| {
                let state_dir = runtime.current.state_dir();
                if !runtime.loader.has_stored {
                    let known = Holds { jobs: runtime.current.holds.clone() };
                    device::ensure_known(device::read_holds(&state_dir)?, &known)?;
                }
                device::write_holds(&state_dir, &holds).map(|()| holds.jobs.clone().into())
            });
        }
        self.problems.clear(Topic::Holds);
        for (client, answer) in std::mem::take(&mut self.keeper.clients) {
            self.reply(client, Ok(answer));
        }
    }

    pub(super) fn holds_stored(&mut self, outcome: Outcome) {
        match outcome {
            Ok(names) => {
                self.current.holds = texts(&names);
                self.store_holds();
            }
            Err(cause) => {
                for (client, _) in std::mem::take(&mut self.keeper.clients) {
                    self.reply(
                        client,
                        Err(format!("done, but a reboot would undo it: {cause}").into()),
                    );
                }
                self.report(Topic::Holds, Err(cause));
                self.wake_in(Timer::Holds, HOLDS_RETRY);
            }
        }
    }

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
        if !self.keeper.unflushed {
            let _ = files::make_folders(&self.dir.file("exits"), 0o700);
        }
        self.keeper.exits.append(format!("{entry}\n").as_bytes());
        self.flush_history_later();
    }

    pub(super) fn flush_history_later(&mut self) {
        self.keeper.unflushed = true;
        self.wake_in(
            Timer::History,
            HISTORY_DELAY.max(self.keeper.flushed_at + self.keeper.pause - self.now),
        );
    }

    pub(super) fn flush_history(&mut self) {
        self.cancel(Timer::History);
        if !self.keeper.unflushed {
            return;
        }
        if !self.current.state_known || self.workers.is_running(Errand::History) {
            return self.wake_in(Timer::History, HISTORY_PAUSE.0);
        }
        let keeper = &mut self.keeper;
        let was_quiet = self.now - keeper.flushed_at > keeper.pause.doubled(1);
        keeper.pause = if was_quiet {
            HISTORY_PAUSE.0
        } else {
            keeper.pause.doubled(1).clamp(HISTORY_PAUSE.0, HISTORY_PAUSE.1)
        };
        (keeper.flushed_at, keeper.unflushed) = (self.now, false);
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
