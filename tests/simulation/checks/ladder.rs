//! The promises of the ladder: repairs and reboots.

use crate::base::time::{Span, Time};
use crate::census;
use crate::machine::{HOUR, Machine};
use crate::plan;
use crate::policy::{Errand, Task, Work};
use crate::processes::Proc;

/// A look for progress may be this old when it is acted on.
const BLIND: Span = Span(2 * census::PATIENCE.0 + 1);

impl Machine {
    /// It has served for long enough to pass any check.
    pub(super) fn is_steady(&self, proc: &Proc) -> bool {
        let watched_since = self.ram.supervisor.as_ref().map_or(Time::NEVER, |it| it.since);
        proc.up && !proc.hung && self.now - proc.born.max(watched_since) > Span::seconds(3 * HOUR)
    }

    fn writers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Proc> {
        self.procs_of(name)
            .filter(|proc| proc.busy_until > proc.born && self.now - proc.born > BLIND)
    }

    pub(super) fn last_progress(&self, name: &str) -> Time {
        let life = &self.ram.lives[name];
        let writes = self.writers(name).map(|proc| proc.busy_until.min(self.now));
        writes.fold(life.began.max(life.reported_at), Time::max)
    }

    /// It, or a step that it waits for, is writing in its first attempt.
    pub(super) fn is_at_work(&self, spec: &plan::Job) -> bool {
        let is_first = |name: &str| self.ram.lives.get(name).is_some_and(|it| !it.has_failed);
        let works = |name: &String| {
            let is_busy = |proc: &Proc| {
                proc.task == Some(Task::Main) && !proc.seems_up && proc.busy_until > self.now
            };
            is_first(name) && self.writers(name).any(is_busy)
        };
        works(&spec.name)
            || (self.ram.lives.get(&spec.name).is_none_or(|it| it.attempts == 0)
                && spec.needs.iter().any(works))
    }

    pub(super) fn is_surely_held(&self, name: &str) -> bool {
        self.wishes.get(name).is_some_and(|wishes| self.now < wishes.held_until)
    }

    pub(super) fn check_repair(&mut self, spec: &plan::Job, index: usize) {
        let (name, repair) = (&spec.name, &spec.repairs[index]);
        assert!(self.main_of(name).is_none(), "{name} is repaired while it runs");
        let life = self.life(name);
        let is_ruled_out = life.has_said_full && !repair.unless.is_empty();
        assert!(!is_ruled_out, "the repair {} runs in spite of its unless", repair.name);
        let runs = life.repairs.get(&index).into_iter().flatten();
        let earlier = runs.filter(|attempt| **attempt != life.attempt).count();
        assert!(
            earlier < repair.max as usize,
            "the repair {} runs more than max times",
            repair.name
        );
    }

    pub(super) fn check_ladder_at_start(&mut self, spec: &plan::Job) {
        let name = &spec.name;
        assert!(self.main_of(&format!("fix-{name}")).is_none(), "{name} starts during its repair");
        if let Some(patient) = name.strip_prefix("fix-") {
            assert!(self.main_of(patient).is_none(), "{patient} is repaired while it runs");
            let plan = self.plan();
            let patient = plan.jobs.iter().find(|job| job.name == patient).unwrap();
            let max = patient.repairs.last().unwrap().max;
            assert!(self.life(name).attempts < max, "{name} runs more than max times");
        }
    }

    pub fn check_errand(&mut self, work: &Work) {
        let plan = self.plan();
        let mut watched = plan.jobs.iter().filter(|job| job.reboot_after != Span::NEVER);
        match work {
            // Init has followed a command that seemed to fail, so it is counted after all.
            Work::RecountReboot { .. } => {
                assert!(self.ram.evidence.has_uncounted, "a reboot is counted twice");
                assert!(
                    self.ram.evidence.init_has_stopped,
                    "a reboot is counted that does not come"
                );
            }
            Work::UncountReboot { .. } => self.ram.evidence.has_uncounted = true,
            Work::CountReboot { rejected: false, max } => {
                assert_eq!(
                    *max, plan.supervisor.reboots.max,
                    "a reboot is counted against another max"
                );
                let spec = watched.next().expect("a reboot that nothing calls for");
                let down = if self.engine.surroundings.read_only.is_some() {
                    self.now - self.engine.read_only_since
                } else {
                    let main = self.main_of(&spec.name).filter(|main| self.is_steady(main));
                    assert!(main.is_none(), "a reboot although {} serves", spec.name);
                    self.now - self.life(&spec.name).good_until
                };
                assert!(down >= spec.reboot_after, "a reboot after only {down}");
                assert!(!self.is_at_work(spec), "a reboot during progress");
                self.check_slot_before_reboot();
                assert!(!self.is_surely_held(&spec.name), "a reboot during a stop on request");
            }
            Work::ClearReboots => {
                let reset = plan.supervisor.reboots.reset;
                assert!(self.now >= Time(0) + reset, "the count of reboots is cleared early");
                for spec in watched.filter(|spec| !self.wishes.contains_key(&spec.name)) {
                    let is_failing = self.nature.contains_key(&spec.name);
                    assert!(
                        !is_failing,
                        "the count of reboots is cleared while {} fails",
                        spec.name
                    );
                }
            }
            Work::Flush => {
                self.check_all_has_stopped();
                self.ram.evidence.has_flushed = true;
            }
            Work::Run { errand: Errand::Power, .. } | Work::Restart(_) => {
                let evidence = &mut self.ram.evidence;
                let has_cause = evidence.end_was_asked || evidence.is_leaving;
                assert!(has_cause || !self.ram.counted.is_empty(), "a reboot that was not counted");
                assert!(std::mem::take(&mut evidence.has_flushed), "a reboot with no flush");
                self.check_all_has_stopped();
                // Should it fail, the schedules begin anew.
                self.ram.evidence.clock_jumps += 1;
            }
            Work::Copies => {
                assert!(self.ram.evidence.has_valid_files, "files are kept that have never worked");
            }
            Work::Settings { layers, .. } => self.check_settings(&layers.stored),
            _ => {}
        }
    }

    pub fn witness_power_command(&mut self) {
        let evidence = &mut self.ram.evidence;
        let is_news = !std::mem::replace(&mut evidence.is_going_down, true);
        let is_automatic = !evidence.end_was_asked && !evidence.is_leaving;
        self.tally.automatic_reboots += u32::from(is_news && is_automatic);
    }
}
