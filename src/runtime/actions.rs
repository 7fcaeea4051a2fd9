//! Carries out the policy's actions, and keeps the run records in step with it.
//!
//! Two orders make the supervisor's death harmless at any instant. A child is recorded *before* it
//! may run, so there is never a second one. A signal is sent *before* it is recorded, so a stop
//! is never waited for that was not asked for.

use super::syslog;
use super::token::Chore;
use super::{Runtime, errands, pid_files, readers};
use crate::base::error::Result;
use crate::base::process::Process;
use crate::child::{Launch, owners};
use crate::config::conditions::is_met;
use crate::plan::{Condition, Listen, Probe};
use crate::policy::{
    Action, Driver, ErrandError, Event, Gate, Job, JobEvent, JobId, Memory, Note, Policy, Role,
    Task, Topic, Work,
};
use crate::protocol::{ExitEntry, LogPosition, Loss};
use crate::store::backlog;
use crate::sys::{cgroup, clock, process};
use std::convert::Infallible;

fn unmet(conditions: &[Condition]) -> Vec<usize> {
    (0..conditions.len()).filter(|index| !is_met(&conditions[*index])).collect()
}

impl Driver for Runtime {
    type Interruption = Infallible;

    fn policy_mut(&mut self) -> &mut Policy {
        &mut self.policy
    }

    fn carry_out(&mut self, action: Action) -> Result<(), Infallible> {
        self.revision += u64::from(action.can_wait());
        self.perform(action);
        Ok(())
    }

    fn next_event(&mut self) -> Option<Event> {
        self.reactor.next_event()
    }

    fn handle(&mut self, event: Event) {
        // A remark that changes anything is logged, and that counts.
        self.revision +=
            u64::from(!matches!(event, Event::Note(Note::Outcome(Topic::Watchdog, _))));
        self.policy.handle(event, self.reactor.now());
    }

    fn store_record(&mut self, id: JobId) -> Result<(), Infallible> {
        self.run_state.store_record(&mut self.reactor, id, self.policy.jobs().job(id));
        Ok(())
    }

    fn send_census(&mut self) -> bool {
        self.ask_census();
        self.reactor.has_events()
    }
}

impl Runtime {
    pub(super) fn settle(&mut self) {
        let Ok(()) = self.come_to_rest();
    }

    fn perform(&mut self, action: Action) {
        let (reactor, jobs, current) =
            (&mut self.reactor, self.policy.jobs(), self.policy.current());
        match action {
            Action::Spawn(id, task) => self.spawn(id, task),
            Action::Signal(role, target, signal) => self.processes.signal(role, target, signal),
            Action::Follow(id, main) => {
                if let Some(exit) = self.processes.follow(reactor, id, main) {
                    reactor.tell_job(id, JobEvent::Exited(Role::Main, exit));
                }
            }
            Action::Listen(id) => {
                jobs.job(id).into_iter().for_each(|job| self.sockets.listen_early(reactor, job));
                self.give_sockets_their_owners(id);
            }
            Action::Await(id) => {
                let result =
                    jobs.job(id).map_or(Ok(()), |job| self.sockets.await_client(reactor, job));
                reactor.tell_job(id, JobEvent::Awaiting(result.map_err(String::from)));
                self.give_sockets_their_owners(id);
            }
            Action::Unlisten(id) => {
                let listens = id.and_then(|id| jobs.job(id)).map(|job| &job.spec.listen);
                let is_spared = |address: &str| {
                    listens.is_some_and(|own| own.iter().all(|listen| listen.address != address))
                };
                self.sockets.retain(reactor, &is_spared);
            }
            Action::Inspect(id) => {
                let Some(spec) = jobs.job(id).map(|job| &job.spec) else { return };
                let occupant = spec.pid_files.iter().find_map(pid_files::occupant);
                reactor
                    .tell_job(id, JobEvent::Inspected { unmet: unmet(&spec.wait_for), occupant });
            }
            Action::Check(conditions) => reactor.tell(Event::Checked(unmet(&conditions))),
            Action::Census(query) => self.census.ask(query),
            Action::Measure { job, check, missed } => {
                let main = jobs.job(job).and_then(|job| job.process(Role::Main));
                let io = main.map_or(0, |main| process::io_counter(main.pid));
                reactor.tell_job(job, JobEvent::Measured { check, missed, io });
            }
            Action::Mark(id) => {
                // At once, so that it is in the record that is stored before the attempt runs.
                let mark = self.outputs.mark(reactor, id);
                self.policy.handle(Event::Job(id, JobEvent::Marked(mark)), reactor.now());
            }
            Action::Read(id) => reactor.tell_job(
                id,
                JobEvent::Read(jobs.job(id).map(|job| self.outputs.read(job)).unwrap_or_default()),
            ),
            Action::Quote(id) => {
                let lines = self.last_lines(id, None);
                self.reactor.tell(Event::Quoted(lines));
            }
            Action::Remember(Memory { kind, job, attempt, cause, output }) => {
                let lines = job.zip(output).map(|(id, from)| self.last_lines(id, Some(from)));
                let (jobs, current) = (self.policy.jobs(), self.policy.current());
                let entry = ExitEntry {
                    job: job.and_then(|id| jobs.job(id)).map_or("", Job::name).into(),
                    kind,
                    attempt,
                    cause: current.mask(&cause),
                    lines: lines.unwrap_or_default(),
                    ..ExitEntry::default()
                };
                self.diary.remember(&mut self.reactor, entry);
            }
            Action::Repaired(loss) => {
                reactor
                    .tell(Event::Repaired(loss.map(|loss| Loss { time: clock::date(), ..loss })));
            }
            Action::Forget(id, name) => {
                self.outputs.close(reactor, id, &name);
                if syslog::socket(current).is_some() {
                    self.syslog.keep_log(&self.dir, &name, &mut self.helpers);
                }
                self.outputs.remove_folder(&name);
                self.host.cgroups().inspect(|tree| tree.remove(&name));
                self.processes.forget(id);
                self.run_state.store_record(reactor, id, jobs.job(id));
            }
            Action::StorePlan => self.run_state.store_plan(reactor, &self.policy),
            Action::StoreBacklog(id, events) => {
                let step = jobs.job(id).filter(|_| cfg!(feature = "triggers"));
                // A full runtime folder is reported with the run records.
                let _ = step.map(|step| backlog::write(&self.dir, step.name(), &events));
            }
            Action::StoreRecord(id) => {
                self.run_state.store_record(reactor, id, jobs.job(id));
            }
            Action::StoreMemo => {
                self.run_state.store_header(reactor, &self.policy);
            }
            Action::Configured => self.configure(),
            Action::Errand(work) => self.send(&work),
            Action::Cancel(errand) => self.helpers.cancel(Chore::Errand(errand)),
            Action::Reply(client, answer) => self.control.reply(reactor, client, answer),
            Action::Progress(client, text) => self.control.show_progress(reactor, client, text),
            Action::Exec(client) => {
                let cause = self.exec_new_binary(client);
                self.reactor.tell(Event::ExecFailed(client, cause));
            }
            Action::Log { job, event, message } => {
                let entry = self.diary.log(job, event, current.mask(&message));
                if self.policy.has_triggers() {
                    // It has heard nothing while it was stopped or switched off.
                    let is_back = matches!(event, "released" | "switched");
                    if let Some(step) = entry.job.as_ref().and_then(|name| jobs.find(name))
                        && is_back
                    {
                        self.paths.look_for(reactor, step.spec.triggers());
                    }
                    reactor.tell(Event::Happened(Box::new(entry)));
                }
            }
        }
    }

    /// Of the attempt that began at `from`, or of the latest.
    pub(super) fn last_lines(&self, id: JobId, from: Option<LogPosition>) -> Vec<String> {
        let (current, Some(job)) = (self.policy.current(), self.policy.jobs().job(id)) else {
            return Vec::new();
        };
        let secrets = current.layers.secrets(&current.plan.schema);
        self.outputs.last_lines(job.name(), from.unwrap_or(job.attempts.telling_output()), &secrets)
    }

    pub(super) fn configure(&mut self) {
        self.host.configure(&mut self.reactor, &self.policy.current().plan);
        self.feed_watchdog();
        self.syslog.renew(&mut self.helpers);
        self.admit_readers();
        let (reactor, current) = (&mut self.reactor, self.policy.current());
        if cfg!(feature = "triggers") {
            self.paths.configure(reactor, &current.plan);
        }
        if current.gate == Gate::Open {
            let listens: Vec<&Listen> =
                current.plan.jobs.iter().flat_map(|job| &job.listen).collect();
            self.sockets
                .retain(reactor, &|address| listens.iter().any(|listen| listen.address == address));
        }
        // For adopted services, as soon as their definitions say which sockets they have.
        for job in self.policy.jobs().iter().filter(|job| !job.revisions.has_new_keys()) {
            job.process(Role::Main)
                .into_iter()
                .for_each(|main| self.sockets.recover(reactor, job, main));
        }
    }

    pub(super) fn admit_readers(&mut self) {
        let group = self.policy.current().plan.supervisor.read_group.as_deref();
        if cfg!(feature = "inspect") {
            self.readers.admit(group);
            self.control.set_has_readers(group.is_some());
            readers::open_socket(&mut self.reactor, &mut self.helpers, &self.dir, group);
        }
    }

    /// For sockets that are bound before their service starts, which does it again and reports.
    fn give_sockets_their_owners(&mut self, id: JobId) {
        let jobs = self.policy.jobs();
        if jobs.job(id).is_some_and(|job| job.spec.listen.iter().any(Listen::has_owner)) {
            let _ = self.helpers.start(&self.reactor, Chore::Owners, &|| {
                let bound = jobs.iter().filter(|job| !self.sockets.of(job).is_empty());
                bound.flat_map(|job| &job.spec.listen).for_each(|listen| drop(owners::set(listen)));
                Ok(().into())
            });
        }
    }

    /// Frees what a fork may have failed for want of: pids, descriptors and memory.
    fn make_room(&mut self) {
        self.host.cgroups().into_iter().for_each(cgroup::Tree::lift_own_caps);
        self.control.make_room();
    }

    fn send(&mut self, work: &Work) {
        let (dir, source, current) = (&self.dir, self.run_state.source(), self.policy.current());
        let (is_init, end_of_boot) = (process::own_pid() == 1, self.policy.end_of_boot());
        let (program, images) = (self.policy.program(), self.policy.images());
        let scene = errands::Scene { dir, source, current, program, is_init, end_of_boot, images };
        if let Err(cause) =
            self.helpers.start(&self.reactor, Chore::Errand(work.errand()), &|| scene.work(work))
        {
            if cause.is_shortage() {
                self.make_room();
            }
            self.reactor.tell(Event::Errand(work.errand(), Err(ErrandError::Failed(cause.text))));
        }
    }

    fn spawn(&mut self, id: JobId, task: Task) {
        // Also if the fork fails: the sweep that follows must not go by an old number.
        if matches!(task, Task::Main | Task::Test | Task::PreStart(_)) {
            self.processes.forget_session(id);
        }
        let mut forked = self.fork(id, task);
        if forked.as_ref().is_err_and(|cause| cause.is_shortage()) {
            self.make_room();
            forked = self.fork(id, task);
        }
        let (role, is_forked) = (task.role(), forked.is_ok());
        self.policy.handle(
            Event::Job(id, JobEvent::Spawned(role, forked.map_err(String::from))),
            self.reactor.now(),
        );
        if is_forked {
            self.run_state.store_record(&mut self.reactor, id, self.policy.jobs().job(id));
            self.processes.release(id, role);
        }
    }

    fn fork(&mut self, id: JobId, task: Task) -> Result<Process> {
        let (reactor, current) = (&mut self.reactor, self.policy.current());
        let job = self.policy.jobs().job(id).ok_or("the job is gone")?;
        self.outputs.open(reactor, job);
        if let Task::Probe(index) = task
            && job
                .spec
                .health
                .get(index)
                .is_some_and(|check| matches!(check.probe, Probe::Command(_)))
        {
            self.outputs.expect_probe(reactor, job);
        }
        if task == Task::Main {
            // Without it the job might never be ready.
            if job.spec.uses_notify() {
                self.outputs.open_notify(reactor, job, &mut |_| None)?;
            }
            reactor.note(Note::Renewed(Topic::Launch(id)));
            self.sockets.listen(reactor, job)?;
            if let Some(records) = self.run_state.records().filter(|_| job.spec.step.is_some()) {
                // If this fails, no earlier result can be there either.
                let _ = records.clear_result(id);
            }
        }
        let sockets =
            if task == Task::Main { self.sockets.take_for_start(job) } else { Vec::new() };
        self.processes.fork(reactor, id, task.role(), &|child, channel| {
            let launch = Launch {
                job,
                task,
                plan: &current.plan,
                layers: &current.layers,
                state_known: current.state_known,
                state_dir: current.state_dir(),
                is_shutdown: self.policy.jobs().shutdown().is_some(),
                is_repair: self.policy.jobs().is_repair(id),
                event: self.policy.event_for(id),
                dir: &self.dir,
                records: self.run_state.records(),
                cgroups: self.host.cgroups(),
                oom_protected: self.host.is_oom_protected(),
                has_pipe: self.outputs.has_pipe(id),
                notify_name: self.outputs.notify_name(id),
                sockets: &sockets,
                child,
                channel,
            };
            launch.run()
        })
    }
}
