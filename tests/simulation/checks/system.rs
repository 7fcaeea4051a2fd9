//! The promises about records, clients, settings and the shutdown.

use crate::base::time::Span;
use crate::census;
use crate::machine::Machine;
use crate::plan::settings::Stored;
use crate::policy::{ClientId, Errand, Reply, Task, saved};
use crate::protocol::{Failure, Request};
use crate::store::records::{RECORD, Records};

impl Machine {
    /// After each turn of the loop.
    pub fn check_at_rest(&mut self) {
        self.witness_confirmation();
        let supervisor = self.ram.supervisor.as_ref().unwrap();
        let is_writable = !self.ram.is_runtime_folder_full;
        for proc in self.ram.procs.values().filter(|proc| !proc.is_heir && is_writable) {
            if let Some(role) = proc.task.map(Task::role) {
                let recorded =
                    self.ram.records.get(&proc.job).and_then(|it| it.processes.running[role]);
                assert_eq!(recorded, Some(proc.id), "{} {role:?} is an orphan", proc.spec.name);
            }
        }
        if let Some(began) = self.ram.memo.shutdown {
            let deadline = began + supervisor.policy.current().plan.supervisor.shutdown_timeout;
            let is_late = self.now > deadline.max(supervisor.since) + Span(3 * census::PATIENCE.0);
            // The flush before a reboot has a limit of its own.
            let is_late =
                is_late && !(self.ram.memo.ending.is_some() && self.has_helper(Errand::Flush));
            assert!(
                !is_late || supervisor.policy.has_stopped(),
                "the shutdown has outrun its timeout"
            );
        }
    }

    pub fn check_record(&mut self, record: &saved::Job) {
        // Encoding each one would be most of the run.
        if self.random.u8(..16) == 0 {
            assert!(
                Records::encode(record.clone().into()).len() < RECORD,
                "a record does not fit its slot"
            );
        }
    }

    pub fn check_all_has_stopped(&self) {
        let left = self.ram.procs.values().find(|proc| !proc.stopping);
        assert_eq!(left.map(|proc| &proc.spec.name), None, "the shutdown has left a process");
    }

    pub fn check_all_are_answered(&self, but: Option<ClientId>) {
        for (id, client) in &self.ram.supervisor.as_ref().unwrap().clients {
            assert!(client.has_left || Some(*id) == but, "{:?} gets no answer", client.request);
        }
    }

    /// The new binary knows no client but the one that asked.
    pub fn check_exec(&self, client: ClientId) {
        self.check_all_are_answered(Some(client));
    }

    pub(super) fn check_settings(&self, stored: &Stored) {
        let proven = stored.previous.as_ref().unwrap_or(&stored.values);
        let is_dead = proven.values().any(|value| value.as_str().unwrap().starts_with("dead"));
        assert!(!is_dead, "a value that fails its verify is kept");
    }

    pub fn check_reply(&self, request: &Request, answer: &Result<Reply, Failure>) {
        if let (Request::Change { edits, .. }, Ok(_)) = (request, answer) {
            for (key, value) in edits.iter().filter_map(|edit| edit.split_once('=')) {
                let stored = self.flash.settings.values.get(key).and_then(|it| it.as_str());
                assert_eq!(stored, Some(value), "set has succeeded, and its value is not stored");
            }
        }
    }
}
