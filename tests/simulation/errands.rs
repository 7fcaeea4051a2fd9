//! Stands in for the helpers, the state folder and the boot loader. A helper may be slow, may fail
//! before its work, and may die after it.

use crate::base::calendar::Zone;
use crate::base::time::{Span, Time};
use crate::config;
use crate::containers::STOP_TIME;
use crate::machine::{Happening, Machine};
use crate::plan::Plan;
use crate::plan::settings::{Layers, Stored};
use crate::policy::{
    Answer, Cure, Errand, ErrandError, Event, Found, Images, Marks, NextRun, Ran, Reading,
    ScheduleQuery, Scope, Survey, Tend, Work,
};
use crate::protocol::Loss;
use crate::store::reboots::Reboots;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Flash {
    pub is_read_only: bool,
    pub journal: BTreeMap<String, u32>,
    pub settings: Stored,
    pub marks: Marks,
    pub reboots: Reboots,
    pub images: Images,
    pub losses: Vec<Loss>,
    last_runs: BTreeMap<String, u64>,
}

/// The ways in which a reboot's command leaves the device up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadReboot {
    Fails,
    IsKilled,
    DoesNothing,
}

pub const BAD_REBOOTS: [BadReboot; 3] =
    [BadReboot::Fails, BadReboot::IsKilled, BadReboot::DoesNothing];

pub struct Helper {
    number: u64,
    work: Work,
    /// As they were when it was forked.
    layers: Layers,
    answer: Option<Result<Answer, ErrandError>>,
}

impl Helper {
    fn is_restart(&self) -> bool {
        matches!(&self.work, Work::Tend(tend) if matches!(**tend, Tend::Container(Cure::Restart, _)))
    }
}

fn failure(cause: &str) -> ErrandError {
    ErrandError::Failed(cause.into())
}

impl Machine {
    pub fn send(&mut self, work: Work) {
        self.check_errand(&work);
        let (errand, number) = (work.errand(), self.next_serial());
        self.cancel(errand);
        if self.mishap(30) {
            return self
                .supervisor()
                .events
                .push_back(Event::Errand(errand, Err(failure("no fork"))));
        }
        let layers = self.policy().current().layers.clone();
        self.supervisor().helpers.push(Helper { number, work, layers, answer: None });
        let delay = self.helper_delay();
        self.schedule(delay, Happening::Work(errand, number));
    }

    fn helper_delay(&mut self) -> Span {
        let longest = if self.is_unlucky(6) { 5000 } else { 20 };
        Span(self.random.u64(1..longest))
    }

    pub fn cancel(&mut self, errand: Errand) {
        self.supervisor().helpers.retain(|helper| helper.work.errand() != errand);
    }

    pub fn has_helper(&self, errand: Errand) -> bool {
        let helpers = &self.ram.supervisor.as_ref().unwrap().helpers;
        helpers.iter().any(|helper| helper.work.errand() == errand)
    }

    /// Its helper is stuck for good.
    pub fn stall(&mut self, errand: Errand) {
        assert!(self.has_helper(errand));
        self.cancel(errand);
    }

    pub fn cut_errands_short(&mut self) {
        for helper in std::mem::take(&mut self.supervisor().helpers) {
            let event = Event::Errand(helper.work.errand(), Err(failure("cut short")));
            self.supervisor().events.push_back(event);
        }
    }

    /// The commands that talk to init or the boot loader outlive the supervisor.
    pub fn orphan_helpers(&mut self, helpers: Vec<Helper>) {
        for helper in helpers.into_iter().filter(|helper| helper.answer.is_none()) {
            if let Work::Run { errand: Errand::Boot | Errand::Power, command, .. } = &helper.work {
                self.run_command(&command[0], &[]);
            }
        }
    }

    fn take_helper(&mut self, number: u64) -> Option<Helper> {
        let helpers = &mut self.ram.supervisor.as_mut()?.helpers;
        Some(helpers.swap_remove(helpers.iter().position(|helper| helper.number == number)?))
    }

    pub fn work(&mut self, errand: Errand, number: u64) {
        let Some(mut helper) = self.take_helper(number) else { return };
        if let Work::Look(look) = &helper.work
            && (helper.answer.is_some() || self.must_wait(look))
        {
            if look.until != Time::NEVER && helper.answer.is_none() {
                self.schedule(look.until - self.now, Happening::Work(errand, number));
            }
            return self.supervisor().helpers.push(helper);
        }
        let is_restart = helper.is_restart();
        let mut answer = if self.mishap(20) {
            Err(self.random.choice([failure("no memory"), ErrandError::HelperDied]).unwrap())
        } else {
            self.do_work(&helper).map_err(ErrandError::Failed)
        };
        if self.mishap(20) {
            answer = Err(ErrandError::HelperDied);
        }
        self.note(&("worked", errand));
        helper.answer = Some(answer);
        self.supervisor().helpers.push(helper);
        // The date in an answer is taken for the present.
        let delay = if errand == Errand::Schedules { Span(1) } else { self.helper_delay() };
        let delay = if is_restart { Span(delay.0 + STOP_TIME.0) } else { delay };
        self.schedule(delay, Happening::Answer(errand, number));
    }

    pub fn is_restart_under_way(&self) -> bool {
        self.ram.supervisor.iter().flat_map(|it| &it.helpers).any(Helper::is_restart)
    }

    /// The look at the containers answers before any other helper does its work.
    pub fn hear_containers_first(&mut self) {
        let number = self.looking_helper().unwrap();
        self.work(Errand::Look, number);
        self.answer(Errand::Look, number);
    }

    fn looking_helper(&self) -> Option<u64> {
        let mut helpers = self.ram.supervisor.iter().flat_map(|supervisor| &supervisor.helpers);
        helpers.find(|it| it.work.errand() == Errand::Look).map(|it| it.number)
    }

    /// Something has changed that a look at the containers waits for.
    pub fn wake_look(&mut self) {
        if let Some(number) = self.looking_helper() {
            self.schedule(Span(100), Happening::Work(Errand::Look, number));
        }
    }

    pub fn answer(&mut self, errand: Errand, number: u64) {
        if let Some(answer) = self.take_helper(number).and_then(|helper| helper.answer) {
            self.witness_answer(&answer);
            self.tell(Event::Errand(errand, answer));
        }
    }

    pub fn write(&mut self) -> Result<&mut Flash, String> {
        assert!(self.now >= self.ram.mounted_at, "a write to the state folder before its mount");
        if self.flash.is_read_only {
            return Err("read-only file system".into());
        }
        self.tally.flash_writes += 1;
        Ok(&mut self.flash)
    }

    fn do_work(&mut self, helper: &Helper) -> Result<Answer, String> {
        let unknown = || Err("the state folder holds values that could not be read before".into());
        match &helper.work {
            Work::Config => {
                // With no word of the mount, the default state folder is used, which is always there.
                if self.design.flaw == Some(crate::design::Flaw::Syntax) {
                    self.ram.mounted_at = self.now;
                    // The schedules begin anew, too.
                    self.ram.evidence.clock_jumps += 1;
                }
                let (plan, tree) =
                    (config::decode(&self.files.tree).0, self.files.tree.to_string());
                let errors = self.files.errors.clone();
                return Ok(Answer::Config(Box::new(Reading {
                    plan,
                    tree,
                    errors,
                    ..Reading::default()
                })));
            }
            Work::Survey(plan, scope) => {
                return Ok(Answer::Survey(Box::new(self.survey(plan, &helper.layers, *scope))));
            }
            Work::Settings { known: Some(known), .. } if *known != self.flash.settings => {
                return unknown();
            }
            Work::Settings { layers, .. } => self.write()?.settings = layers.stored.clone(),
            Work::Holds { before, unread: true, .. } if *before != self.flash.marks => {
                return unknown();
            }
            Work::Holds { marks, before, .. } => {
                if marks.holds != before.holds || marks.holds != self.flash.marks.holds {
                    self.write()?.marks.holds.clone_from(&marks.holds);
                }
                if marks.switches != before.switches || marks.switches != self.flash.marks.switches
                {
                    self.write()?.marks.switches.clone_from(&marks.switches);
                }
            }
            Work::History => {
                self.write()?;
                self.ram.has_history = false;
                return Ok(Answer::Flushed(Vec::new()));
            }
            Work::Copies => drop(self.write()?),
            Work::Losses { keep, remove } => {
                let mut losses = self.flash.losses.clone();
                losses.extend(keep.iter().filter(|it| !self.flash.losses.contains(it)).cloned());
                losses.retain(|it| !remove.contains(it));
                if losses != self.flash.losses {
                    self.write()?.losses.clone_from(&losses);
                }
                return Ok(Answer::Losses(losses));
            }
            Work::Upgrade => {}
            Work::CountReboot { rejected, max } => return self.count_reboot(*rejected, *max),
            Work::RecountReboot { rejected } => return self.count_reboot(*rejected, u32::MAX),
            Work::UncountReboot { rejected } => {
                self.ram.counted.remove(rejected);
                return self.lower_count(*rejected, 1);
            }
            Work::ClearRejects => return self.lower_count(true, u32::MAX),
            Work::ClearReboots => {
                self.ram.counted.clear();
                drop(self.write().map(|flash| flash.reboots = Reboots::default()));
                return Ok(Answer::CountCleared);
            }
            Work::Images(images) => self.write()?.images = (**images).clone(),
            Work::Flush => {}
            Work::Look(look) => return self.look(look).map(|sight| Answer::Sight(sight.into())),
            Work::Tend(tend) => return self.tend(tend),
            Work::Restart(_) => return Ok(Answer::Ran(self.run_command("reboot", &[]))),
            Work::Run { command, env, .. } => {
                return Ok(Answer::Ran(self.run_command(&command[0], env)));
            }
            Work::Schedules(queries) => {
                return Ok(Answer::NextRuns(queries.iter().map(|it| self.next_run(it)).collect()));
            }
        }
        Ok(Answer::Done)
    }

    fn count_reboot(&mut self, rejected: bool, max: u32) -> Result<Answer, String> {
        let mut reboots = self.flash.reboots;
        if !self.ram.counted.contains(&rejected) && reboots.add(rejected, max) {
            self.write()?.reboots = reboots;
            self.ram.counted.insert(rejected);
        }
        let is_counted = self.ram.counted.contains(&rejected);
        Ok(if is_counted { Answer::Counted } else { Answer::CountIsSpent })
    }

    fn lower_count(&mut self, rejected: bool, by: u32) -> Result<Answer, String> {
        let mut reboots = self.flash.reboots;
        if reboots.lower(rejected, by) {
            self.write()?.reboots = reboots;
        }
        Ok(Answer::Done)
    }

    fn run_command(&mut self, program: &str, env: &[(String, String)]) -> Ran {
        let exited = |code| Ran { code: Some(code), summary: "it ended".into(), ..Ran::default() };
        if self.mishap(6) {
            return exited(75);
        }
        if program == "verify" {
            return exited(env.iter().any(|(_, value)| value.starts_with("dead")).into());
        }
        if let Some(ran) = self.run_boot_command(program) {
            return ran;
        }
        let by_chance = self.mishap(6).then(|| self.random.choice(BAD_REBOOTS).unwrap());
        match self.bad_reboot.or(by_chance) {
            Some(BadReboot::Fails) => return exited(1),
            Some(BadReboot::IsKilled) => return Ran { killed: true, ..Ran::default() },
            Some(BadReboot::DoesNothing) => {}
            None => {
                self.witness_power_command();
                self.schedule(Span::seconds(1), Happening::InitStops);
                self.schedule(Span::seconds(6), Happening::Reset);
            }
        }
        exited(0)
    }

    fn survey(&mut self, plan: &Plan, layers: &Layers, scope: Scope) -> Survey {
        let mut survey = Survey { layers: layers.clone(), ..Survey::default() };
        if scope.user_data && plan.supervisor.user_data.is_some() && !self.user_data_is_valid {
            survey.errors.push("/user.toml:1: invalid".into());
        }
        // Below the mount there is an empty folder.
        let blank = Flash::default();
        let flash = if self.now >= self.ram.mounted_at { &self.flash } else { &blank };
        if scope.stored {
            (survey.layers.stored, survey.marks) = (flash.settings.clone(), flash.marks.clone());
            survey.found = Found {
                losses: flash.losses.clone(),
                rebooted: flash.reboots != Reboots::default(),
                images: Some(flash.images.clone()),
                root: self.loader.root(),
            };
        }
        let done = flash.journal.iter().filter(|it| plan.jobs.iter().any(|job| job.name == *it.0));
        survey.done = done.map(|(name, it)| (name.clone(), (*it).into())).collect();
        if scope.render && survey.errors.is_empty() {
            survey.layers.pin(&plan.schema);
        }
        survey
    }

    fn next_run(&mut self, query: &ScheduleQuery) -> NextRun {
        let stored = self.flash.last_runs.get(&query.job).copied().unwrap_or(0);
        let (next_run, to_store) = query.answer(self.date_ms(), &Zone::default(), Some(stored));
        if let Some(time) = to_store {
            drop(self.write().map(|flash| flash.last_runs.insert(query.job.clone(), time)));
        }
        next_run
    }
}
