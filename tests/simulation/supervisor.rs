//! Stands in for the runtime: it carries out actions in the same order, and may die between any two.

use crate::base::process::{Exit, Process};
use crate::base::time::{Span, Time};
use crate::census::Census;
use crate::errands::Helper;
use crate::machine::{Happening, Machine};
use crate::plan::{self, Ready};
use crate::policy::{
    Accepted, Action, ClientId, Driver, Event, Gate, Inheritance, JobEvent, JobId, Note, Policy,
    Role, Task, Topic, Transcript, saved,
};
use crate::processes::{Proc, has_probe};
use crate::protocol::{EventEntry, Kind, LogPosition};
use crate::store::records::{Record, Records, migrate};
use crate::users::Client;
use crate::{config, design};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[derive(Default)]
pub struct Supervisor {
    pub policy: Policy,
    pub since: Time,
    pub events: VecDeque<Event>,
    /// By start time.
    pub watched: BTreeMap<u64, (JobId, Role)>,
    pub helpers: Vec<Helper>,
    pub census: Census,
    pub clients: BTreeMap<ClientId, Client>,
    /// The jobs whose first client is awaited.
    pub awaited: BTreeSet<String>,
    /// The jobs whose heir has died while the census that found it was on its way.
    pub dead_heirs: BTreeSet<JobId>,
    /// Taken in this turn of the loop.
    steps: u32,
}

/// How a supervisor's turn ends early.
pub enum Gone {
    Killed,
    Replaced(ClientId),
}

impl Driver for Machine {
    type Interruption = Gone;

    fn policy_mut(&mut self) -> &mut Policy {
        let supervisor = self.supervisor();
        supervisor.steps += 1;
        assert!(supervisor.steps < 20_000, "the policy never comes to rest");
        &mut supervisor.policy
    }

    fn carry_out(&mut self, action: Action) -> Result<(), Gone> {
        self.perform_action(action)
    }

    fn next_event(&mut self) -> Option<Event> {
        self.supervisor().events.pop_front()
    }

    fn handle(&mut self, event: Event) {
        self.hear(event);
    }

    fn store_record(&mut self, id: JobId) -> Result<(), Gone> {
        self.store(id)
    }

    fn send_census(&mut self) -> bool {
        self.ask_census();
        false
    }
}

impl Machine {
    pub fn supervisor(&mut self) -> &mut Supervisor {
        self.ram.supervisor.as_mut().unwrap()
    }

    /// With a `client` it is a re-exec, which keeps its children and misses no message.
    pub fn start_supervisor(&mut self, client: Option<ClientId>) {
        self.note(&("supervisor starts", client));
        let missed_notify = client.is_none();
        let mut supervisor = Supervisor { since: self.now, ..Supervisor::default() };
        let accepted = self.ram.accepted.as_ref().map(|it| Accepted {
            plan: config::decode(&serde_json::from_str(&it.tree).unwrap()).0,
            tree: it.tree.clone(),
            layers: it.layers.clone(),
            state_known: it.state_known,
            marks: it.marks.clone(),
            done: it.done.clone(),
            losses: it.losses.clone(),
        });
        let memo = serde_json::from_value(serde_json::to_value(&self.ram.memo).unwrap()).unwrap();
        let reread = accepted.is_none();
        let backlogs = self.ram.backlogs.clone().into_iter().collect();
        let mut inheritance =
            Inheritance { missed_notify, backlogs, memo, accepted, reread, ..Default::default() };
        for (id, job) in self.inherited_jobs(inheritance.accepted.as_ref()) {
            for role in Role::ALL {
                let Some(process) = job.processes.running[role] else { continue };
                if self.find(process).is_some() {
                    supervisor.watched.insert(process.start, (id, role));
                    continue;
                }
                let result = self.ram.results.get(&id).filter(|result| result.0 == process);
                let exit = result.map_or(Exit::Unknown, |it| it.1);
                // Its exit status has gone with the supervisor that reaped it, so it is as if adopted.
                let life = self.life(&job.name);
                life.has_finished |= role == Role::Main && life.has_left;
                let events = self.events_at_exit(process, role, exit);
                inheritance.missed.extend(events.map(|event| (id, event)));
            }
            inheritance.jobs.push((id, job));
        }
        for proc in self.ram.procs.values_mut() {
            // As documented: with no probe to ask, an adopted service counts as ready.
            proc.seems_up |= match proc.spec.ready {
                Ready::Exec => true,
                Ready::Fork => false,
                Ready::Notify | Ready::Health => {
                    missed_notify && (proc.up || !has_probe(&proc.spec))
                }
            };
        }
        supervisor.policy = Policy::new("stoker".into(), "/state".into(), self.random.u64(..));
        supervisor.policy.start(inheritance, self.now);
        supervisor
            .events
            .extend(self.ram.has_history.then_some(Event::HistoryAppended(Kind::Failure)));
        self.ram.supervisor = Some(supervisor);
        self.settle();
    }

    /// By way of the stored format. A main process whose record was never written is found by its
    /// environment.
    fn inherited_jobs(&self, accepted: Option<&Accepted>) -> BTreeMap<JobId, saved::Job> {
        let mut jobs = BTreeMap::new();
        for proc in self.ram.procs.values().filter(|proc| proc.task == Some(Task::Main)) {
            let (name, is_step) = (proc.spec.name.clone(), proc.spec.step.is_some());
            jobs.insert(proc.job, saved::Job::found(name, is_step, proc.id, self.now));
        }
        for (id, job) in &self.ram.records {
            let text = Records::encode(job.clone().into());
            let mut record: Record = serde_json::from_str(&text).unwrap();
            migrate::record(&mut record, accepted);
            jobs.insert(*id, record.into());
        }
        jobs
    }

    pub fn events_at_exit(
        &self,
        process: Process,
        role: Role,
        exit: Exit,
    ) -> impl Iterator<Item = JobEvent> + use<> {
        let has_group = self.ram.procs.values().any(|proc| proc.group == Some(process.pid));
        let left = (role == Role::Main && has_group).then_some(JobEvent::LeftBehind(process.pid));
        left.into_iter().chain([JobEvent::Exited(role, exit)])
    }

    /// The runtime catches up within a second.
    pub fn empty_runtime_folder(&mut self) {
        self.ram.is_runtime_folder_full = false;
        if let Some(supervisor) = &self.ram.supervisor {
            let jobs = supervisor.policy.jobs().iter();
            self.ram.records = jobs.map(|job| (job.id, job.save())).collect();
        }
        self.tell(Event::Note(Note::Outcome(Topic::Records, None)));
    }

    pub fn kill_supervisor(&mut self) {
        self.note(&"supervisor dies");
        self.fuse = None;
        let Some(supervisor) = self.ram.supervisor.take() else { return };
        self.tally.deaths += 1;
        self.ram.evidence.knows_state_since.take_if(|since| *since == self.now);
        self.orphan_helpers(supervisor.helpers);
        for proc in self.ram.procs.values_mut() {
            (proc.is_child, proc.reloading_until) = (false, Time(0));
        }
        self.ram.lives.values_mut().for_each(|life| life.has_client = false);
        let pause = if self.mishap(8) { self.some_time() } else { Span(self.random.u64(1..1000)) };
        self.schedule(pause, Happening::Respawn);
    }

    pub fn tell(&mut self, event: Event) {
        if let Some(supervisor) = &mut self.ram.supervisor {
            supervisor.events.push_back(event);
            self.settle();
        }
    }

    fn hear(&mut self, event: Event) {
        self.note(&event);
        // Polling would soon make up any total, so it does not count.
        let is_polling = matches!(
            event,
            Event::Tick
                | Event::Counted(..)
                | Event::Checked(..)
                | Event::Job(
                    _,
                    JobEvent::Spawned(Role::Probe, _)
                        | JobEvent::Exited(Role::Probe, _)
                        | JobEvent::Measured { .. }
                        | JobEvent::Inspected { .. }
                )
        );
        if let Event::Job(id, JobEvent::Exited(Role::Main, _)) = event {
            self.supervisor().dead_heirs.remove(&id);
        }
        self.ram.evidence.init_has_stopped |= matches!(event, Event::Shutdown);
        self.tally.events += u64::from(!is_polling);
        let now = self.now;
        self.supervisor().policy.handle(event, now);
    }

    pub fn settle(&mut self) {
        if self.fuse.is_none() && !self.ram.is_runtime_folder_full && self.is_unlucky(80) {
            self.fuse = Some(self.random.u32(..8));
        }
        self.supervisor().steps = 0;
        match self.come_to_rest() {
            Ok(()) => self.check_at_rest(),
            Err(Gone::Killed) => self.kill_supervisor(),
            Err(Gone::Replaced(client)) => self.start_supervisor(Some(client)),
        }
    }

    fn system_call(&mut self) -> Result<(), Gone> {
        self.fuse = self.fuse.map(|left| left.checked_sub(1).ok_or(Gone::Killed)).transpose()?;
        Ok(())
    }

    fn store(&mut self, id: JobId) -> Result<(), Gone> {
        let record = self.policy().jobs().job(id).map(|job| job.save());
        if record.as_ref() != self.ram.records.get(&id) {
            self.system_call()?;
            match record {
                _ if self.ram.is_runtime_folder_full => {
                    let note = Note::Problem(Topic::Records, "no space left".into());
                    self.supervisor().events.push_back(Event::Note(note));
                    None
                }
                Some(record) => {
                    self.check_record(&record);
                    self.ram.records.insert(id, record)
                }
                None => self.ram.records.remove(&id),
            };
        }
        Ok(())
    }

    fn name_of(&self, id: JobId) -> String {
        self.policy().jobs().job(id).unwrap().name().into()
    }

    fn tell_job(&mut self, id: JobId, event: JobEvent) {
        self.supervisor().events.push_back(Event::Job(id, event));
    }

    fn perform_action(&mut self, action: Action) -> Result<(), Gone> {
        self.system_call()?;
        self.note(&action);
        match action {
            Action::Spawn(id, task) => self.spawn(id, task)?,
            Action::Signal(_, process, signal) => {
                self.check_signal(process, signal);
                self.deliver(process, signal);
            }
            Action::Follow(id, main) => self.follow(id, main),
            Action::Await(id) => {
                let name = self.name_of(id);
                if self.mishap(10) {
                    self.tell_job(id, JobEvent::Awaiting(Err("address in use".into())));
                } else if self.life(&name).has_client {
                    self.tell_job(id, JobEvent::Awaiting(Ok(())));
                    self.tell_job(id, JobEvent::Connected);
                } else {
                    self.supervisor().awaited.insert(name);
                    self.tell_job(id, JobEvent::Awaiting(Ok(())));
                }
            }
            Action::Unlisten(id) => {
                let name = id.map(|id| self.name_of(id));
                self.supervisor().awaited.retain(|it| name.as_ref().is_some_and(|name| it != name));
            }
            Action::Inspect(id) => {
                let unmet = if self.path_exists { vec![] } else { vec![0] };
                self.tell_job(id, JobEvent::Inspected { unmet, occupant: None });
            }
            Action::Check(_) => {
                let unmet = if self.now >= self.ram.mounted_at { vec![] } else { vec![0] };
                self.supervisor().events.push_back(Event::Checked(unmet));
            }
            Action::Census(query) => self.supervisor().census.ask(query),
            Action::Measure { job, check, missed } => {
                let io = if self.mishap(2) { self.now.0 } else { 0 };
                self.tell_job(job, JobEvent::Measured { check, missed, io });
            }
            Action::Mark(id) => {
                let position = LogPosition { generation: 1, offset: self.now.0 };
                self.handle(Event::Job(id, JobEvent::Marked(position)));
            }
            Action::Read(id) => {
                let (is_full, is_whole) = (self.mishap(3), !self.mishap(6));
                let text = if is_full && is_whole { "the disk is full" } else { "there is damage" };
                let name = self.name_of(id);
                self.life(&name).has_said_full = is_full;
                self.tell_job(id, JobEvent::Read(Transcript { text: text.into(), is_whole }));
            }
            Action::Quote(_) => {
                self.supervisor().events.push_back(Event::Quoted(vec!["oh".into()]))
            }
            Action::Remember(memory) => {
                self.ram.has_history = true;
                self.supervisor().events.push_back(Event::HistoryAppended(memory.kind));
            }
            Action::Repaired(loss) => self.supervisor().events.push_back(Event::Repaired(loss)),
            Action::Forget(id, name) => {
                self.store(id)?;
                self.supervisor().awaited.remove(&name);
                self.witness_removal(&name);
            }
            Action::StoreBacklog(id, backlog) => drop(self.ram.backlogs.insert(id, *backlog)),
            Action::StorePlan if self.policy().current().gate == Gate::Open => {
                let it = self.policy().current();
                self.ram.accepted = Some(Accepted {
                    plan: plan::Plan::default(),
                    tree: it.tree.to_string(),
                    layers: it.layers.clone(),
                    state_known: it.state_known,
                    marks: it.marks.clone(),
                    done: it.done.clone(),
                    losses: self.policy().losses().to_vec(),
                });
                self.witness_change();
            }
            Action::StoreRecord(id) => self.store(id)?,
            Action::StoreMemo => {
                let memo = self.policy().memo();
                self.check_memo(&memo);
                self.ram.memo = memo;
            }
            Action::Errand(work) => self.send(*work),
            Action::Cancel(errand) => self.cancel(errand),
            Action::Reply(client, answer) => self.hear_reply(client, answer),
            Action::Exec(client) if self.mishap(4) => {
                self.cut_errands_short();
                self.supervisor().events.push_back(Event::ExecFailed(client, "no memory".into()));
            }
            Action::Exec(client) => {
                self.cut_errands_short();
                self.check_exec(client);
                return Err(Gone::Replaced(client));
            }
            Action::Log { job, event, message } if self.policy().has_triggers() => {
                self.now = self.now + self.log_time;
                let (uptime_ms, event) = (self.now.0, event.into());
                let entry = EventEntry { time: self.next_serial(), uptime_ms, job, event, message };
                self.supervisor().events.push_back(Event::Happened(Box::new(entry)));
            }
            Action::StorePlan
            | Action::Configured
            | Action::Listen(_)
            | Action::Progress(..)
            | Action::Log { .. } => {}
        }
        Ok(())
    }

    fn follow(&mut self, id: JobId, main: Process) {
        self.supervisor().watched.retain(|_, owner| *owner != (id, Role::Main));
        if self.find(main).is_some() {
            self.supervisor().watched.insert(main.start, (id, Role::Main));
        } else {
            self.supervisor().dead_heirs.insert(id);
            self.tell_job(id, JobEvent::Exited(Role::Main, Exit::Unknown));
        }
    }

    /// What a process of this job would be given now, in the order of [`design::SECTIONS`].
    pub fn values_for(&self, spec: &plan::Job) -> Vec<String> {
        let current = self.policy().current();
        let value = |section| {
            let key = current.plan.schema.keys.iter().find(|key| key.section() == section)?;
            Some(current.layers.in_force(key)?.as_str()?.to_owned())
        };
        let sections = design::SECTIONS.into_iter().take(spec.settings.len());
        sections.map(|section| value(section).unwrap_or_default()).collect()
    }

    fn spawn(&mut self, id: JobId, task: Task) -> Result<(), Gone> {
        let job = self.policy().jobs().job(id).unwrap();
        let (spec, attempt) = (job.spec.clone(), (job.attempts.starts(), job.attempts.ended()));
        self.check_spawn(&spec, task, attempt);
        if self.mishap(40) {
            self.life(&spec.name).fail();
            self.handle(Event::Job(id, JobEvent::Spawned(task.role(), Err("no memory".into()))));
            return Ok(());
        }
        let process = self.new_process();
        self.handle(Event::Job(id, JobEvent::Spawned(task.role(), Ok(process))));
        self.store(id)?;
        self.witness_attempt(&spec, task, attempt);
        // A child that is not released exits by itself.
        self.system_call().inspect_err(|_| self.life(&spec.name).fail())?;
        self.supervisor().watched.insert(process.start, (id, task.role()));
        self.witness_start(&spec, task);
        self.witness_event(id, &spec, task);
        self.release(Proc {
            id: process,
            job: id,
            values: self.values_for(&spec),
            spec,
            task: Some(task),
            born: self.now,
            busy_until: self.now,
            is_heir: false,
            is_child: true,
            up: false,
            seems_up: false,
            hung: false,
            stopping: false,
            has_said_stopping: false,
            group: None,
            reloading_until: Time(0),
            extended_until: Time(0),
        });
        Ok(())
    }
}
