//! What a successor needs, the run records and the accepted plan: taking it over, and keeping it true.

use super::census::find_main_processes;
use super::reactor::{RETRY, Reactor, Timer};
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::base::names::Index;
use crate::base::process::{Exit, Process};
use crate::config::Source;
use crate::policy::{Accepted, Gate, Inheritance, Job, JobId, Note, Policy, Topic, saved};
use crate::store::accepted::{self, Facts};
use crate::store::paths::RuntimeDir;
use crate::store::records::{self, Contents, Header, Records, migrate};
use crate::store::versioned::{self, Found};
use crate::sys::{clock, files};

pub struct RunState {
    dir: RuntimeDir,
    source: Source,
    /// Empty while there is no /proc.
    boot_id: String,
    records: Option<Records>,
    /// By job: a digest of its record as it is stored.
    stored: Vec<u64>,
}

impl RunState {
    pub fn new(dir: RuntimeDir, source: Source) -> Self {
        Self { dir, source, boot_id: clock::boot_id(), records: None, stored: Vec::new() }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn boot_id(&self) -> &str {
        &self.boot_id
    }

    pub fn records(&self) -> Option<&Records> {
        self.records.as_ref()
    }

    /// Says whether /proc has only just appeared.
    pub fn learn_boot_id(&mut self) -> bool {
        if !self.boot_id.is_empty() {
            return false;
        }
        self.boot_id = clock::boot_id();
        !self.boot_id.is_empty()
    }

    /// All but the exits, which only the owner of the processes can tell. With `any_source`, the
    /// accepted plan stands wherever it came from.
    pub fn inherit(&mut self, reactor: &mut Reactor, any_source: bool) -> Inheritance {
        let Contents { header, records, damaged } = self.read_records(reactor);
        self.records = Records::open(&self.dir).ok();
        let mut inheritance = Inheritance { reread: true, ..Inheritance::default() };
        match accepted::read(&self.dir, &self.boot_id) {
            Found::Sound(accepted::Accepted { facts, tree, plan }) => {
                let Facts { source, layers, state_known, marks, done, losses, .. } = facts;
                inheritance.reread = !any_source && source != self.source;
                if any_source {
                    self.source = source;
                }
                inheritance.accepted =
                    Some(Accepted { plan, tree, layers, state_known, marks, done, losses });
            }
            Found::Damaged(problem) | Found::Restored(_, problem) => {
                reactor.note(Note::Problem(Topic::Damage, problem))
            }
            Found::Absent => {}
        }
        let mut names = Index::default();
        for (id, mut record) in records {
            migrate::record(&mut record, inheritance.accepted.as_ref());
            if names.add(&record.name, id) {
                inheritance.jobs.push((id, record.into()));
            }
        }
        // A job has a folder once it has run, and its record may have found the folder full.
        let folders = files::list(&self.dir.file("jobs"));
        let is_complete =
            header.is_some() && !damaged && folders.iter().all(|name| names.get(name).is_some());
        if !is_complete && !folders.is_empty() {
            // Losing a record costs its counters, but must not start a second engine.
            for (name, main, is_step) in find_main_processes(&self.dir.0) {
                let id = inheritance.jobs.last().map_or(0, |(id, _)| id + 1);
                if names.add(&name, id) {
                    inheritance
                        .jobs
                        .push((id, saved::Job::found(name, is_step, main, reactor.now())));
                }
            }
        }
        inheritance.memo = header.unwrap_or_default().memo;
        inheritance
    }

    /// The records of this boot. Whatever else is in the file goes, damage by being set aside.
    fn read_records(&self, reactor: &mut Reactor) -> Contents {
        let path = records::path(&self.dir);
        let contents =
            records::decode(&versioned::read_bytes(&path).ok().flatten().unwrap_or_default());
        if contents.damaged {
            reactor.note(Note::Problem(Topic::Damage, versioned::set_aside(&path)));
        }
        if contents.header.as_ref().is_some_and(|header| header.boot_id == self.boot_id) {
            return contents;
        }
        // With no boot id to go by, a recorded pid may be anyone's.
        files::remove(&path);
        Contents::default()
    }

    /// A runner ends as its step did, unless it left no word.
    pub fn exit_of_step(&self, id: JobId, runner: Process, exit: Exit) -> Exit {
        self.records.as_ref().and_then(|records| records.result(id, runner)).unwrap_or(exit)
    }

    fn write(&mut self, reactor: &mut Reactor, write: &dyn Fn(&Records) -> Result<()>) -> bool {
        let records = self.records.take().map_or_else(|| Records::open(&self.dir), Ok);
        let written = records.and_then(|records| write(self.records.insert(records)));
        if let Err(cause) = &written {
            reactor.note(Note::Problem(Topic::Records, cause.text.clone()));
            reactor.wake_in(Timer::RunState, RETRY);
        }
        written.is_ok()
    }

    /// Says whether the stored record is now the true one. Without a job, the slot is freed.
    pub fn store_record(&mut self, reactor: &mut Reactor, id: JobId, job: Option<&Job>) -> bool {
        let text = job.map(|job| Records::encode(job.save().into())).unwrap_or_default();
        let digest = fingerprint::of(text.as_bytes());
        self.stored.resize(self.stored.len().max(id + 1), 0);
        let is_true =
            self.stored[id] == digest || self.write(reactor, &|records| records.write(id, &text));
        if is_true {
            self.stored[id] = digest;
        }
        is_true
    }

    pub fn store_header(&mut self, reactor: &mut Reactor, policy: &Policy) -> bool {
        let header = Header { boot_id: self.boot_id.clone(), memo: policy.memo() };
        self.write(reactor, &|records| records.write_header(&header))
    }

    pub fn store_plan(&mut self, reactor: &mut Reactor, policy: &Policy) {
        let current = policy.current();
        if current.gate == Gate::Open {
            let facts = Facts {
                boot_id: self.boot_id.clone(),
                source: self.source.clone(),
                layers: current.layers.clone(),
                state_known: current.state_known,
                marks: current.marks.clone(),
                done: current.done.clone(),
                losses: policy.losses().into(),
            };
            if !reactor.report(Topic::Plan, accepted::write(&self.dir, &facts, &current.tree)) {
                reactor.wake_in(Timer::RunState, RETRY);
            }
        }
    }

    /// Catches up after the runtime folder has been full, or /proc has been absent.
    pub fn store_all(&mut self, reactor: &mut Reactor, policy: &Policy) {
        if self.store_header(reactor, policy)
            && policy.jobs().iter().all(|job| self.store_record(reactor, job.id, Some(job)))
        {
            reactor.report(Topic::Records, Ok(()));
        }
        self.store_plan(reactor, policy);
    }

    /// After a shutdown, the next supervisor has nothing to take over.
    pub fn discard(&self) {
        files::remove(&accepted::path(&self.dir));
        files::remove(&records::path(&self.dir));
    }
}
