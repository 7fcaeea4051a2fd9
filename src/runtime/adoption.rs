//! Taking over from an earlier supervisor: its plan, its processes and its sockets.

use super::Runtime;
use super::notes::Topic;
use crate::policy::{Gate, JobId, Phase, Record, Role};
use crate::store::accepted;
use crate::store::records::{self, Contents};
use crate::store::versioned::{self, Found};
use crate::sys::files;
use std::rc::Rc;

impl Runtime {
    /// `deaf`: notify messages may have been lost, as they are unless this is a re-exec.
    pub(super) fn take_over(&mut self, deaf: bool) {
        let contents = self.read_records();
        let shutdown = contents.header.as_ref().and_then(|header| header.shutdown);
        let source = self.resume_plan();
        let mut complete = contents.header.is_some() && !contents.damaged;
        for (id, record) in contents.records {
            self.policy.adopt(id, record, deaf);
        }
        // A job has a folder once it has run, and its record may have found the folder full.
        let folders = files::list(&self.dir.file("jobs"));
        complete &= folders.iter().all(|name| self.policy.find(name).is_some());
        if !complete && !folders.is_empty() {
            self.adopt_unrecorded();
        }
        if let Some(began) = shutdown {
            self.policy.resume_shutdown(began, self.current.plan.supervisor.shutdown_timeout);
        }
        self.store_header();
        self.resume_jobs();
        if files::exists(&self.dir.file("exits")) {
            self.flush_history_later();
        }
        if shutdown.is_some() {
            return self.begin_shutdown();
        }
        if source.is_some() {
            self.resume_loading();
        }
        if source.as_ref() != Some(&self.source) {
            self.load(None);
        }
    }

    /// The records of this boot. Whatever else is in the file goes, damage by being set aside.
    fn read_records(&mut self) -> Contents {
        let path = records::path(&self.dir);
        let bytes = versioned::read_bytes(&path).ok().flatten().unwrap_or_default();
        let contents = records::decode(&bytes);
        if contents.damaged {
            self.problem(Topic::Damage, &versioned::set_aside(&path));
        }
        if contents.header.as_ref().is_some_and(|header| header.boot_id == self.boot_id) {
            return contents;
        }
        // With no boot id to go by, a recorded pid may be anyone's.
        files::remove(&path);
        Contents::default()
    }

    /// Returns where the accepted plan came from, if there is one.
    fn resume_plan(&mut self) -> Option<crate::config::Source> {
        let accepted = match accepted::read(&self.dir, &self.boot_id) {
            Found::Sound(accepted) => accepted,
            Found::Absent => return None,
            Found::Damaged(problem) => {
                self.problem(Topic::Damage, &problem);
                return None;
            }
        };
        let current = &mut self.current;
        (current.plan, current.tree) = (Rc::new(accepted.plan), accepted.tree.into());
        (current.layers, current.state_known, current.gate) =
            (accepted.facts.layers, accepted.facts.state_known, Gate::Open);
        Some(accepted.facts.source)
    }

    /// Losing a record costs its counters, but must not start a second engine.
    fn adopt_unrecorded(&mut self) {
        for (name, main, step) in self.find_main_processes() {
            let mut record = Record {
                name,
                step,
                phase: Phase::Starting,
                since: self.now,
                starts: 1,
                spawned: true,
                unrevised: true,
                ..Record::default()
            };
            record.processes[Role::Main as usize] = Some(main);
            self.policy.adopt(self.policy.free_id(0), record, true);
        }
    }

    fn resume_jobs(&mut self) {
        let adopted: Vec<(JobId, Record)> =
            self.policy.jobs().map(|job| (job.id, job.record.clone())).collect();
        let mut departed = Vec::new();
        for (id, record) in &adopted {
            for role in Role::ALL {
                let exit =
                    record.process(role).and_then(|process| self.watch_adopted(*id, role, process));
                departed.extend(exit.map(|exit| (*id, role, self.true_exit(*id, role, exit))));
            }
            if let Some(pid) = self.policy.job(*id).and_then(|job| job.pid())
                && self.processes.of(*id).session.is_some()
            {
                self.log(Some(&record.name), "adopted", &format!("adopted, pid {pid}"));
            }
        }
        // Until the plan is known, nothing says what to do with cgroups or the watchdog.
        if self.current.gate == Gate::Open {
            self.apply_supervisor_table();
        }
        self.policy.resume(self.current.setup(), &departed, self.now);
        for (id, _) in adopted.iter().filter(|(_, record)| record.starts > 0) {
            self.reattach(*id);
        }
        for (path, socket) in std::mem::take(&mut self.listeners.inherited) {
            self.listeners.hold(path, socket);
        }
        self.recover_all_listeners();
        self.act();
        self.reap();
    }

    fn reattach(&mut self, id: JobId) {
        // Without its definition, there is no telling whether it sends notify messages.
        let notify = self.policy.job(id).is_some_and(|job| job.retired || job.spec.uses_notify());
        if let Err(cause) = self.open_output(id, notify) {
            self.warn(Topic::Launch(id), &cause);
        }
        self.flush_output(id);
    }

    /// For adopted services, as soon as their definitions say which sockets they have.
    pub(super) fn recover_all_listeners(&mut self) {
        let running = self.policy.jobs().filter(|job| {
            !job.spec.listen.is_empty() && job.record.revision.keys == job.revision.keys
        });
        for (id, main) in
            running.filter_map(|job| Some((job.id, job.process(Role::Main)?))).collect::<Vec<_>>()
        {
            self.recover_listeners(id, main);
        }
    }
}
