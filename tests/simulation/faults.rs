//! What goes wrong, and what users do.

use super::machine::{Happening, Machine};
use stokerd::internals::base::process::Exit;
use stokerd::internals::base::time::{Span, Time};
use stokerd::internals::policy::{Event, Hold, JobEvent, Order, Task};

impl Machine {
    pub fn inject_fault(&mut self) {
        if self.policy.is_none() && self.random.u8(..4) > 0 {
            self.start_supervisor(true);
        }
        // Waiting is polled, which would fill the run with nothing else.
        self.path_exists = true;
        match self.random.u8(..100) {
            0..25 => self.crash_something(),
            25..32 => self.hang_something(),
            32..55 => self.give_order(),
            55..65 => self.edit_configuration(),
            65..72 => self.change_settings(),
            72..76 => self.kill_supervisor(),
            76..88 => self.fuse = Some(self.random.u32(..12)),
            88..92 if self.policy.is_some() => self.start_supervisor(false),
            88..95 => {
                self.path_exists = false;
                self.crash_something();
                self.run_for(Span::seconds(8));
                self.path_exists = true;
            }
            95..98 => self.lose_power(),
            98.. => {
                self.shut_down();
                self.lose_power();
            }
        }
    }

    fn crash_something(&mut self) {
        let exit = [Exit::Code(0), Exit::Code(1), Exit::Signal(9)][self.random.usize(..3)];
        let victims: Vec<_> = self
            .procs
            .values()
            .filter(|proc| {
                exit != Exit::SUCCESS || (proc.task == Some(Task::Main) && proc.spec.step.is_none())
            })
            .map(|proc| proc.id)
            .collect();
        if let Some(victim) = self.random.choice(victims) {
            self.schedule(Span::ZERO, victim, Happening::End(exit));
        }
    }

    /// Only a service with a check can be found out, and only once it is ready.
    fn hang_something(&mut self) {
        let is_ready = |id| {
            self.policy.as_ref().and_then(|policy| Some(policy.state_of(policy.job(id)?).word()))
                == Some("ready")
        };
        let checked = self.procs.values().filter(|proc| {
            proc.task == Some(Task::Main) && !proc.spec.health.is_empty() && is_ready(proc.job)
        });
        let victims: Vec<_> = checked.map(|proc| proc.id).collect();
        if let Some(victim) = self.random.choice(victims) {
            self.find(victim).unwrap().hung = true;
        }
    }

    pub fn order(&mut self, name: &str, order: Order) {
        let Some(id) = self.policy.as_ref().and_then(|policy| policy.find(name)).map(|job| job.id)
        else {
            return;
        };
        if matches!(order, Order::Stop(_) | Order::Restart) {
            self.asked.insert(name.into());
        }
        self.tell(Event::Job(id, JobEvent::Ordered(order)));
    }

    fn give_order(&mut self) {
        let spec = self.plan.jobs[self.random.usize(..self.plan.jobs.len())].clone();
        let until =
            if self.random.u8(..5) == 0 { Time::NEVER } else { self.now + self.some_time() };
        let order = match self.random.u8(..8) {
            0..2 => Order::Stop(Hold { until, forever: false }),
            2..4 => Order::Restart,
            4 if spec.reload.is_some() => Order::Reload,
            _ => Order::Start,
        };
        self.order(&spec.name, order);
    }

    fn edit_configuration(&mut self) {
        let index = self.random.usize(..self.design.jobs.len());
        let toggle = self.random.bool();
        let entry = &mut self.design.jobs[index];
        if entry.optional && toggle {
            entry.present = !entry.present;
        } else {
            entry.edition += 1;
        }
        // A step is never interrupted by a reload, so that is not asking.
        if !entry.is_step {
            self.asked.insert(entry.name.clone());
        }
        self.plan = self.design.plan();
        self.reconfigure();
    }

    fn change_settings(&mut self) {
        self.design.settings[self.random.usize(..2)] += 1;
        // Only a start that is itself taking up a change may be cut short for the next one.
        let renewing = self.records.values().filter(|record| record.renewing);
        self.asked.extend(renewing.map(|record| record.name.clone()));
        self.reconfigure();
    }

    pub fn stop_faults(&mut self) {
        self.note(&"faults stop");
        (self.faulty, self.fuse) = (false, None);
        if self.policy.is_none() {
            self.start_supervisor(true);
        }
        // A stop that has no end is the one thing that only a user undoes.
        let endless = self
            .policy
            .as_ref()
            .unwrap()
            .iter()
            .filter(|job| job.record.hold.is_some_and(|hold| hold.until == Time::NEVER));
        for name in endless.map(|job| job.record.name.clone()).collect::<Vec<_>>() {
            self.order(&name, Order::Start);
        }
    }

    pub fn shut_down(&mut self) {
        let timeout = self.plan.supervisor.shutdown_timeout;
        let is_over = |machine: &Self| {
            machine.policy.as_ref().is_some_and(|policy| policy.shutdown().unwrap().is_over())
        };
        if self.policy.is_none() {
            self.fuse = None;
            self.start_supervisor(true);
        }
        // A moment later, to tell its stops from those that were under way.
        self.now = self.now + Span(1);
        let began = self.now;
        self.shutdown = Some(began);
        self.tell(Event::Shutdown);
        while !is_over(self) && self.now < began + timeout {
            if self.policy.is_none() {
                self.start_supervisor(true);
            }
            self.run_until(began + timeout - self.now, |machine| {
                machine.policy.is_none() || is_over(machine)
            });
        }
        assert!(is_over(self), "the shutdown has outrun its timeout");
        assert!(self.procs.is_empty(), "the shutdown has left a process");
    }
}
