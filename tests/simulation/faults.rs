//! What goes wrong in a storm, what users do in it, and what they put right afterwards.

use crate::base::process::Exit;
use crate::base::time::Span;
use crate::design::{Flaw, SECTIONS};
use crate::loader::Image;
use crate::machine::{DAY, HOUR, MINUTE, Machine, Weather};
use crate::policy::{Event, Task};
use crate::processes::{Deed, Fate};
use crate::protocol::{JobState, Power, Request, StopFor, Switch};
use crate::users::set;

impl Machine {
    pub fn inject_fault(&mut self) {
        match self.random.u8(..100) {
            0..12 => self.crash_something(),
            12..14 => self.have_something_leave(),
            14..16 => self.fill_runtime_folder(),
            16..20 => self.hang_something(),
            20..42 => self.give_order(),
            42..50 => self.edit_configuration(),
            50..62 => self.change_settings(),
            62..65 => self.kill_supervisor(),
            65..69 => drop(self.request(Request::Reexec)),
            69..71 => {
                // Waiting is polled, which would fill the run with nothing else.
                self.path_exists = false;
                self.crash_something();
                self.run_for(Span::seconds(8));
                self.path_exists = true;
            }
            71..75 => self.power_cycle(),
            75..78 => self.end_the_system(),
            78..80 => self.flash.is_read_only = self.random.u8(..3) == 0,
            80..82 => self.user_data_is_valid = self.random.bool(),
            82..84 => self.condition_holds = self.random.bool(),
            84..86 => self.hang_up(),
            86..89 => {
                let name = self.some_job();
                self.connect(&name);
            }
            89..92 => self.jump_the_clock(),
            92..95 => self.install_image(),
            95..97 => {
                let request = if self.random.bool() { Request::Confirm } else { Request::Reject };
                self.request(request);
            }
            97.. => self.plague_the_engine(),
        }
    }

    fn some_job(&mut self) -> String {
        let jobs = self.design.jobs.iter().filter(|job| !job.name.starts_with("fix-"));
        self.random.choice(jobs.collect::<Vec<_>>()).unwrap().name.clone()
    }

    pub fn crash_something(&mut self) {
        let exit = [Exit::Code(0), Exit::Code(1), Exit::Signal(9)][self.random.usize(..3)];
        let victims = self.ram.procs.values().filter(|proc| {
            exit != Exit::SUCCESS || (proc.task == Some(Task::Main) && proc.spec.step.is_none())
        });
        if let Some(victim) = self.random.choice(victims.map(|it| it.id).collect::<Vec<_>>()) {
            self.plan_deed(Span::ZERO, victim, Deed::End(exit));
        }
    }

    /// Only a service with a check can be found out, and only once it is ready.
    fn hang_something(&mut self) {
        let checked = self.ram.procs.values().filter(|proc| {
            let is_ready = self.state_of(&proc.spec.name) == Some(JobState::Ready);
            proc.task == Some(Task::Main) && !proc.spec.health.is_empty() && is_ready
        });
        let victims: Vec<_> = checked.map(|proc| proc.id).collect();
        if let Some(victim) = self.random.choice(victims) {
            self.find(victim).unwrap().hung = true;
        }
    }

    fn have_something_leave(&mut self) {
        let serving = self.ram.procs.values().filter(|proc| {
            proc.task == Some(Task::Main) && proc.spec.uses_notify() && proc.up && !proc.stopping
        });
        if let Some(victim) = self.random.choice(serving.map(|it| it.id).collect::<Vec<_>>()) {
            self.plan_deed(Span::ZERO, victim, Deed::Leave);
        }
    }

    /// The supervisor lives through it, since a record that is behind promises nothing.
    fn fill_runtime_folder(&mut self) {
        (self.ram.is_runtime_folder_full, self.fuse) = (self.ram.supervisor.is_some(), None);
        self.crash_something();
        self.run_for(Span::seconds(2));
        if self.ram.supervisor.is_some() && self.random.bool() {
            self.request(Request::Reexec);
        }
        self.run_for(Span::seconds(3));
        self.empty_runtime_folder();
    }

    fn give_order(&mut self) {
        let name = self.some_job();
        let switches = [Switch::AsConfigured, Switch::Enabled, Switch::Disabled, Switch::Masked];
        let request = match self.random.u8(..20) {
            0..3 => Request::Stop(name, StopFor::Span(self.some_time())),
            3 => Request::Stop(name, StopFor::Usual),
            4..6 => Request::Stop(name, StopFor::Forever),
            6..9 => Request::Restart(name),
            9 => Request::Again(name),
            10..12 => Request::Reload(name),
            12..15 => Request::Switch {
                name,
                to: switches[self.random.usize(..4)],
                now: self.random.bool(),
            },
            15.. => Request::Start(name),
        };
        self.request(request);
    }

    fn edit_configuration(&mut self) {
        let (name, toggle) = (self.some_job(), self.random.bool());
        let flaw = [Flaw::Key, Flaw::Syntax].get(self.random.usize(..8)).copied();
        self.edit(|design| {
            design.flaw = flaw;
            let entry = design.entry(&name);
            if entry.optional && toggle {
                entry.present = !entry.present;
            } else {
                entry.edition += 1;
            }
        });
        match self.random.u8(..5) {
            0 => self.power_cycle(),
            1 => self.tell(Event::ReloadConfig),
            _ => drop(self.request(Request::ReloadConfig)),
        }
    }

    fn change_settings(&mut self) {
        let section = SECTIONS[self.random.usize(..SECTIONS.len())];
        let bad = if section == "verified" { "dead" } else { "fatal" };
        let kind = if self.random.u8(..4) == 0 { bad } else { "good" };
        let request = set(section, &format!("{kind}{}", self.next_serial()));
        self.request(request);
    }

    fn end_the_system(&mut self) {
        if self.random.u8(..3) > 0 {
            let by = self.random.bool().then(|| self.some_job());
            let argument = self.mishap(4).then(|| "0 tryboot".into());
            self.request(Request::End {
                power: Power::Reboot,
                reason: String::new(),
                by,
                argument,
            });
        } else {
            self.tell(Event::Shutdown);
            self.run_for(Span::seconds(3 * MINUTE));
            self.power_cycle();
        }
    }

    fn jump_the_clock(&mut self) {
        let jump = self.random.u64(..3 * DAY * 1000);
        let dates = [0, self.date_ms().saturating_sub(jump), self.date_ms() + jump, 1 << 41];
        let date = dates[self.random.usize(..4)];
        self.set_date(date);
    }

    fn install_image(&mut self) {
        if self.design.rest.contains(crate::design::BOOT) {
            let fates = [Fate::Fails(Span(50)), Fate::Flaps(Span::seconds(MINUTE))];
            let engine = fates.get(self.random.usize(..4)).copied();
            let image = Image { engine, lacks_updater: self.mishap(6), ..Image::default() };
            if self.loader.image().lacks_updater || self.loader.has_update_waiting() {
                return self.power_cycle();
            }
            if self.loader.can_write_slowly() && self.random.bool() {
                let (boots, pause) = (self.tally.boots, self.some_time());
                self.loader.begin_install();
                self.run_for(pause);
                if self.tally.boots > boots || self.mishap(4) {
                    return self.power_cycle();
                }
            }
            self.loader.install(image);
            if !self.mishap(4) {
                self.power_cycle();
            }
        }
    }

    /// For long enough to climb the ladder.
    fn plague_the_engine(&mut self) {
        let fate = if self.random.bool() { Fate::Fails(Span(50)) } else { Fate::Flaps(Span(3000)) };
        self.nature.insert("engine".into(), fate);
        self.request(Request::Restart("engine".into()));
        let minutes = self.random.u64(..50);
        self.run_for(Span::seconds(minutes * MINUTE));
        self.nature.clear();
    }

    /// Undoes all that only a user can undo, and nothing else.
    pub fn end_the_storm(&mut self) {
        self.note(&"the storm ends");
        (self.weather, self.fuse) = (Weather::Calm, None);
        self.loader.mend();
        if self.loader.has_update_waiting() {
            self.power_cycle();
        }
        (self.flash.is_read_only, self.user_data_is_valid) = (false, true);
        self.edit(|design| design.flaw = None);
        // Any reboot that is on its way comes first.
        self.run_for(Span::seconds(HOUR));
        self.ask(Request::ReloadConfig).unwrap();
        for name in self.files.plan.jobs.iter().map(|job| job.name.clone()).collect::<Vec<_>>() {
            let Some(wishes) = self.wishes.get(&name) else { continue };
            let (held, switched) = (wishes.may_be_held, wishes.may_be_switched);
            for to in [Switch::AsConfigured, Switch::Enabled].into_iter().filter(|_| switched) {
                self.ask(Request::Switch { name: name.clone(), to, now: true }).unwrap();
            }
            if held {
                self.ask(Request::Start(name)).unwrap();
            }
        }
        self.withdraw_fatal_values();
        for name in self.jobs_that_gave_up() {
            self.ask(Request::Start(name)).unwrap();
        }
    }

    /// A fatal value is rightly kept if no sound subscriber was there to try it.
    fn withdraw_fatal_values(&mut self) {
        // Its confirmation may still be on its way to the flash.
        self.run_for(Span::seconds(10));
        let stored = self.flash.settings.clone();
        let proven = stored.previous.as_ref().unwrap_or(&stored.values);
        let is_fatal = |value: &serde_json::Value| value.as_str().unwrap().starts_with("fatal");
        if proven.values().any(is_fatal) {
            self.flash.settings = Default::default();
            self.power_cycle();
        } else if stored.values.get("reboot.value").is_some_and(is_fatal) {
            self.power_cycle();
        }
    }
}
