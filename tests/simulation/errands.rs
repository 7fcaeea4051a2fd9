//! Stands in for the helpers, the state folder and the boot loader. A helper may be slow, may fail
//! before its work, and may die after it.

use crate::base::calendar::Zone;
use crate::base::time::Span;
use crate::config;
use crate::machine::{DAY, Happening, Machine};
use crate::plan::Plan;
use crate::plan::settings::{Layers, Stored};
use crate::policy::{
    Almanac, Answer, Errand, Event, HELPER_DIED, Marks, PLAUSIBLE_DATE, Ran, Reading, Reckoning,
    Scope, Survey, Work,
};
use crate::processes::Fate;
use crate::protocol::Loss;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Flash {
    pub is_read_only: bool,
    pub journal: BTreeMap<String, u32>,
    pub settings: Stored,
    pub marks: Marks,
    /// For `reboot_after`, and after a reject.
    pub reboots: [u32; 2],
    pub losses: Vec<Loss>,
    last_runs: BTreeMap<String, u64>,
}

/// The image that runs. The old one, which a reject leads back to, is good.
#[derive(Default)]
pub struct Image {
    pub on_trial: bool,
    pub rejected: bool,
    /// What it makes of each start of the engine.
    pub engine: Option<Fate>,
    pub confirms: u32,
    pub rejects: u32,
}

impl Image {
    pub fn boot(&mut self) {
        if std::mem::take(&mut self.rejected) {
            (self.on_trial, self.engine) = (false, None);
        }
    }
}

pub struct Helper {
    number: u64,
    work: Work,
    /// As they were when it was forked.
    layers: Layers,
    answer: Option<Result<Answer, String>>,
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
                .push_back(Event::Errand(errand, Err("no fork".into())));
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

    /// Its helper is stuck for good.
    pub fn stall(&mut self, errand: Errand) {
        assert!(self.supervisor().helpers.iter().any(|helper| helper.work.errand() == errand));
        self.cancel(errand);
    }

    pub fn cut_errands_short(&mut self) {
        for helper in std::mem::take(&mut self.supervisor().helpers) {
            let event = Event::Errand(helper.work.errand(), Err("cut short".into()));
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
        let mut answer =
            if self.mishap(20) { Err("no memory".into()) } else { self.do_work(&helper) };
        if errand != Errand::Power && self.mishap(20) {
            answer = Err(HELPER_DIED.into());
        }
        self.note(&("worked", errand));
        helper.answer = Some(answer);
        self.supervisor().helpers.push(helper);
        // The date in an answer is taken for the present.
        let delay = if errand == Errand::Reckon { Span(1) } else { self.helper_delay() };
        self.schedule(delay, Happening::Answer(errand, number));
    }

    pub fn answer(&mut self, errand: Errand, number: u64) {
        if let Some(answer) = self.take_helper(number).and_then(|helper| helper.answer) {
            self.witness_answer(&answer);
            self.tell(Event::Errand(errand, answer));
        }
    }

    fn write(&mut self) -> Result<&mut Flash, String> {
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
                if marks.holds != before.holds {
                    self.write()?.marks.holds.clone_from(&marks.holds);
                }
                if marks.switches != before.switches {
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
            Work::CountReboot { rejected, max } => {
                let kind = usize::from(*rejected);
                let allowed = self.flash.reboots[kind] < (*max).max((*rejected).into());
                if allowed {
                    self.write()?.reboots[kind] += 1;
                    self.ram.evidence.counted_reboots += 1;
                }
                return Ok(Answer::Counted(allowed));
            }
            Work::ClearRejects => {
                if self.flash.reboots[1] > 0 {
                    self.write()?.reboots[1] = 0;
                }
                return Ok(Answer::Counted(false));
            }
            Work::ClearReboots => drop(self.write().map(|flash| flash.reboots = [0; 2])),
            Work::Run { command, env, .. } => {
                let code = Some(self.run_command(&command[0], env));
                return Ok(Answer::Ran(Ran { code, killed: false, summary: "it ended".into() }));
            }
            Work::Reckon(almanacs) => {
                return Ok(Answer::Reckoned(almanacs.iter().map(|it| self.reckon(it)).collect()));
            }
        }
        Ok(Answer::Done)
    }

    fn run_command(&mut self, program: &str, env: &[(String, String)]) -> i32 {
        match program {
            _ if self.mishap(6) => return 75,
            "verify" => return env.iter().any(|(_, value)| value.starts_with("dead")).into(),
            "on_trial" => return (!self.image.on_trial).into(),
            "confirm" => {
                self.image.confirms += u32::from(self.image.on_trial);
                (self.image.on_trial, self.image.rejected) = (false, false);
            }
            "reject" if self.image.on_trial => {
                self.image.rejects += u32::from(!self.image.rejected);
                self.image.rejected = true;
            }
            "reject" => {}
            _ => {
                self.witness_power_command();
                self.schedule(Span::seconds(6), Happening::Reset);
            }
        }
        0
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
            survey.losses.clone_from(&flash.losses);
            survey.rebooted = flash.reboots != [0; 2];
        }
        let done = flash.journal.iter().filter(|it| plan.jobs.iter().any(|job| job.name == *it.0));
        survey.done = done.map(|(name, it)| (name.clone(), (*it).into())).collect();
        if scope.render && survey.errors.is_empty() {
            survey.layers.pin(&plan.schema);
        }
        survey
    }

    fn reckon(&mut self, almanac: &Almanac) -> Reckoning {
        let (date_ms, date) = (self.date_ms(), self.date_ms() / 1000);
        let next_after = |time: u64| {
            let next = almanac.calendar[0].next_after(time.try_into().ok()?, &Zone::default());
            u64::try_from(next?).ok()
        };
        let believable = |time: &u64| *time < date + DAY;
        let (mut last, mut missed) = (Some(almanac.fired).filter(believable).unwrap_or(0), false);
        if almanac.catch_up && date >= PLAUSIBLE_DATE {
            let stored = self.flash.last_runs.get(&almanac.job).copied().unwrap_or(0);
            let known = [stored, last].into_iter().filter(believable).max();
            last = known.filter(|time| *time >= PLAUSIBLE_DATE).unwrap_or(date);
            missed = next_after(last).is_some_and(|next| next <= date);
            if last != stored {
                drop(self.write().map(|flash| flash.last_runs.insert(almanac.job.clone(), last)));
            }
        }
        Reckoning { job: almanac.job.clone(), date_ms, next: next_after(date.max(last)), missed }
    }
}
