//! Stands in for the runtime: it carries out actions in the same order, and may die between any two.

use super::machine::{Machine, Proc, has_probe};
use nix::sys::signal::Signal;
use stokerd::internals::base::process::Exit;
use stokerd::internals::plan::Ready;
use stokerd::internals::policy::{
    Action, Count, Event, Gate, JobEvent, JobId, Jobs, Query, Record, Revision, Role, Setup, Task,
    Turn, Wanted,
};
use stokerd::internals::store::records::Records;

/// The supervisor has just been killed.
struct Killed;

impl Machine {
    pub fn revision(&self, spec: &stokerd::internals::plan::Job) -> Revision {
        let [restart, reload] =
            if spec.settings.is_empty() { [0, 0] } else { self.design.settings };
        Revision { keys: spec.fingerprint, restart, reload, routes: [1, 1] }
    }

    fn setup(&self) -> Setup {
        let wanted = |spec: &std::rc::Rc<stokerd::internals::plan::Job>| Wanted {
            spec: spec.clone(),
            revision: self.revision(spec),
            recorded: self.journal.get(&spec.name).copied(),
            held: false,
            switch: None,
            deadline: None,
        };
        let jobs = self.plan.jobs.iter().map(wanted).collect();
        Setup {
            jobs,
            gate: Gate::Open,
            state_known: true,
            seed: 0,
            shutdown_timeout: self.plan.supervisor.shutdown_timeout,
        }
    }

    /// Without `deaf` it is a re-exec, which keeps its children and misses no message.
    pub fn start_supervisor(&mut self, deaf: bool) {
        self.note(&("supervisor starts", deaf));
        let mut policy = Jobs::default();
        let mut departed = Vec::new();
        for (id, record) in self.records.clone() {
            let record: Record = serde_json::from_str(&Records::encode(&record)).unwrap();
            for role in Role::ALL {
                if let Some(process) =
                    record.process(role).filter(|process| self.find(*process).is_none())
                {
                    let result = self.results.get(&id).filter(|(runner, _)| *runner == process);
                    departed.push((id, role, result.map_or(Exit::Unknown, |(_, exit)| *exit)));
                }
            }
            policy.adopt(id, record, deaf);
        }
        for proc in self.procs.values_mut() {
            // As documented: with no probe to ask, an adopted service counts as ready.

            proc.seems_up |=
                proc.spec.ready == Ready::Exec || (deaf && (proc.up || !has_probe(&proc.spec)));
        }
        if let Some(began) = self.shutdown {
            policy.resume_shutdown(began, self.plan.supervisor.shutdown_timeout, None);
        }
        policy.resume(
            self.setup(),
            &departed,
            &mut Turn { now: self.now, actions: &mut self.actions },
        );
        self.policy = Some(policy);
        self.act();
    }

    pub fn kill_supervisor(&mut self) {
        self.note(&"supervisor dies");
        (self.policy, self.fuse) = (None, None);
        self.actions.clear();
        self.procs.values_mut().for_each(|proc| proc.is_child = false);
    }

    pub fn reconfigure(&mut self) {
        let setup = self.setup();
        if let Some(policy) = &mut self.policy {
            policy.configure(setup, &mut Turn { now: self.now, actions: &mut self.actions });
            self.events += 1;
            self.act();
        }
    }

    pub fn tell(&mut self, event: Event) {
        if self.policy.is_some() {
            self.handle(event);
            self.act();
        }
    }

    fn handle(&mut self, event: Event) {
        self.note(&event);
        // Polling would soon make up any total, so it does not count.
        let is_polling = matches!(
            event,
            Event::Tick
                | Event::Counted(..)
                | Event::Job(
                    _,
                    JobEvent::Spawned(Role::Probe, _)
                        | JobEvent::Exited(Role::Probe, _)
                        | JobEvent::Measured { .. }
                        | JobEvent::Inspected { .. }
                )
        );
        self.events += u64::from(!is_polling);
        let (jobs, turn) = (
            self.policy.as_mut().unwrap(),
            &mut Turn { now: self.now, actions: &mut self.actions },
        );
        match event {
            Event::Tick => jobs.tick(turn),
            Event::Job(id, event) => jobs.handle(id, event, turn),
            Event::Counted(query, count) => jobs.counted(query, &count, turn),
            Event::Shutdown => jobs.begin_shutdown(None, turn),
            other => unreachable!("{other:?} is not for the jobs"),
        }
    }

    fn act(&mut self) {
        match self.act_until_killed() {
            Ok(()) => self.check_at_rest(),
            Err(Killed) => self.kill_supervisor(),
        }
    }

    fn system_call(&mut self) -> Result<(), Killed> {
        self.fuse = self.fuse.map(|left| left.checked_sub(1).ok_or(Killed)).transpose()?;
        Ok(())
    }

    fn act_until_killed(&mut self) -> Result<(), Killed> {
        let mut count = 0;
        while let Some(action) = self.actions.pop_front() {
            count += 1;
            assert!(count < 10_000, "the policy never comes to rest");
            self.note(&action);
            self.system_call()?;
            self.carry_out(action)?;
        }
        while let Some(id) = self.policy.as_mut().unwrap().next_touched() {
            self.store(id)?;
        }
        Ok(())
    }

    fn store(&mut self, id: JobId) -> Result<(), Killed> {
        self.system_call()?;
        match self.policy.as_ref().unwrap().job(id) {
            Some(job) => self.records.insert(id, job.record.clone()),
            None => self.records.remove(&id),
        };
        Ok(())
    }

    fn carry_out(&mut self, action: Action) -> Result<(), Killed> {
        match action {
            Action::Spawn(id, task) => self.spawn(id, task)?,
            Action::Signal(_, process, signal) => {
                self.check_signal(process, signal);
                self.deliver(process, signal);
            }
            Action::Inspect(id) => {
                let unmet = if self.path_exists { vec![] } else { vec![0] };
                self.handle(Event::Job(id, JobEvent::Inspected { unmet, occupant: None }));
            }
            Action::Census(query @ Query::Sweep(id, signal)) => {
                let name = self.policy.as_ref().unwrap().job(id).unwrap().record.name.clone();
                let left = self.sweep(|proc| proc.task.is_none() && proc.spec.name == name, signal);
                self.handle(Event::Counted(query, Count { left, ..Count::default() }));
            }
            Action::Census(query @ Query::SweepAll(signal)) => {
                let left = self.sweep(|_| true, signal);
                self.handle(Event::Counted(query, Count { left, ..Count::default() }));
            }
            Action::Measure { job, check, missed } => {
                let io = if self.mishap(2) { self.now.0 } else { 0 };
                self.handle(Event::Job(job, JobEvent::Measured { check, missed, io }));
            }
            Action::Forget(id, _) => self.store(id)?,
            Action::Listen(_) | Action::Mark(_) | Action::Remember { .. } | Action::Log { .. } => {}
            other => unreachable!("no design calls for {other:?}"),
        }
        Ok(())
    }

    fn sweep(&mut self, belongs: impl Fn(&Proc) -> bool, signal: Option<Signal>) -> bool {
        let found: Vec<_> =
            self.procs.values().filter(|proc| belongs(proc)).map(|proc| proc.id).collect();
        for (process, signal) in found.iter().filter_map(|process| Some((*process, signal?))) {
            self.deliver(process, signal);
        }
        !found.is_empty()
    }

    fn spawn(&mut self, id: JobId, task: Task) -> Result<(), Killed> {
        let job = self.policy.as_ref().unwrap().job(id).unwrap();
        let (spec, starts) = (job.spec.clone(), job.record.starts);
        self.check_spawn(&spec, task, starts);
        if self.mishap(40) {
            self.handle(Event::Job(id, JobEvent::Spawned(task.role(), Err("no memory".into()))));
            return Ok(());
        }
        let process = self.new_process();
        self.handle(Event::Job(id, JobEvent::Spawned(task.role(), Ok(process))));
        self.store(id)?;
        // A child that is not released exits by itself.
        self.system_call()?;
        let revision = self.revision(&spec);
        if task == Task::Reload
            && let Some(main) = self.main_of(&spec.name).map(|main| main.id)
        {
            self.find(main).unwrap().revision.reload = revision.reload;
        }
        self.release(Proc {
            id: process,
            job: id,
            spec,
            task: Some(task),
            revision,
            is_child: true,
            up: false,
            seems_up: false,
            hung: false,
            stopping: false,
        });
        Ok(())
    }
}
