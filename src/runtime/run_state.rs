//! Keeps what a successor needs up to date: the run records and the accepted plan.

use super::notes::Topic;
use super::token::Timer;
use super::{RETRY, Runtime};
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::policy::{Gate, JobId};
use crate::store::accepted::{self, Facts};
use crate::store::records::{self, Header, Records};
use crate::sys::files;

impl Runtime {
    fn write_records(&mut self, write: &dyn Fn(&Records) -> Result<()>) -> bool {
        let records = self.records.take().map_or_else(|| Records::open(&self.dir), Ok);
        let written = records.and_then(|records| write(self.records.insert(records)));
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
        files::remove(&records::path(&self.dir));
    }
}
