//! Chooses a repair for a failed attempt by what it printed, and sees it through.
//!
//! A run is counted before it begins, so no death of the supervisor can get around `max`.

use super::Job;
use crate::base::fingerprint;
use crate::base::process::Exit;
use crate::plan::{Ready, Remedy, Repair};
use crate::policy::jobs::Around;
use crate::policy::{Action, NOT_APPLICABLE, Phase, Reloading, Role, Task, Turn};
use crate::protocol::{Kind, Loss};

/// How many of its repairs a job's record lists.
const MAX_LISTED: usize = 12;

/// What a record knows a repair by.
fn key(repair: &Repair) -> u32 {
    u32::try_from(fingerprint::of(repair.name.as_bytes()) % 10_000_000).unwrap_or_default()
}

/// What the repair of `job` loses whenever it runs.
pub fn loss_of(repair: &Repair, job: &str) -> Option<Loss> {
    let what = repair.loses.clone()?;
    Some(Loss { job: job.into(), repair: repair.name.clone(), what, ..Loss::default() })
}

impl Job {
    fn repair_with(&self, wanted: u32) -> Option<(usize, &Repair)> {
        self.spec.repairs.iter().enumerate().find(|(_, repair)| key(repair) == wanted)
    }

    pub fn repair_under_way(&self) -> Option<(usize, &Repair)> {
        self.repair_with(self.record.repairing?)
    }

    /// The step that it waits for, or is about to. An older release knew only that of `recover`.
    pub(in crate::policy) fn repair_step(&self) -> Option<&str> {
        let recover = || self.spec.repairs.last().filter(|_| self.record.recovering.is_some());
        self.repair_under_way().map(|(_, repair)| repair).or_else(recover)?.step()
    }

    /// The latest repairs, each with its second of this boot.
    pub fn repairs_made(&self) -> impl Iterator<Item = (&Repair, u32)> {
        self.record.repaired.iter().filter_map(|[key, at]| Some((self.repair_with(*key)?.1, *at)))
    }

    pub(super) fn restores(&self) -> bool {
        self.spec.repairs.iter().any(|repair| matches!(repair.remedy, Remedy::Restore(_)))
    }

    /// A service that is ready as soon as it runs has started well only once it has stayed up.
    /// Says whether it has asked a question.
    pub(super) fn keep_copies(&mut self, turn: &mut Turn<'_>) -> bool {
        let due = self.spec.ready == Ready::Exec
            && self.record.index == 0
            && self.restores()
            && !self.is_reloading()
            && self.is_due(self.record.since + self.spec.backoff.reset, turn);
        if due {
            self.record.index = 1;
            self.set_deadline(self.spec.stop_timeout, turn);
            self.spawn(Task::Keep, turn);
        }
        due
    }

    /// The hook of a ready service is either that, or a reload.
    pub(super) fn is_keeping_copies(&self) -> bool {
        let record = &self.record;
        record.phase == Phase::Ready && record.index > 0 && record.reloading == Reloading::No
    }

    /// Its key, its matching failures in a row, and its runs.
    fn tally(&mut self, repair: &Repair) -> &mut [u32; 3] {
        let (key, tallies) = (key(repair), &mut self.record.tallies);
        let index = tallies.iter().position(|tally| tally[0] == key).unwrap_or_else(|| {
            let runs = if repair.name == Repair::RECOVER { self.record.recoveries } else { 0 };
            tallies.push([key, 0, runs]);
            tallies.len() - 1
        });
        &mut tallies[index]
    }

    pub(super) fn diagnose(&mut self, output: &str) {
        self.record.diagnosed = true;
        let has_any = |texts: &[String]| texts.iter().any(|text| output.contains(text.as_str()));
        let spec = self.spec.clone();
        for repair in &spec.repairs {
            // The end of a good run is no sign of damage, unless it says so.
            let shows = if repair.output.is_empty() {
                self.record.failures > 0
            } else {
                has_any(&repair.output)
            };
            let tally = self.tally(repair);
            tally[1] =
                if shows && !has_any(&repair.unless) { tally[1].saturating_add(1) } else { 0 };
        }
        let is_known = |wanted| spec.repairs.iter().any(|repair| key(repair) == wanted);
        self.record
            .tallies
            .retain(|[key, streak, runs]| is_known(*key) && (*streak, *runs) != (0, 0));
        self.choose_repair();
    }

    fn choose_repair(&mut self) {
        let is_due = |repair: &&Repair| {
            let tally = self.record.tallies.iter().find(|tally| tally[0] == key(repair));
            tally.is_some_and(|[_, streak, runs]| *streak >= repair.failures && *runs < repair.max)
        };
        let chosen = self.spec.repairs.iter().find(is_due).cloned();
        (self.record.repairing, self.record.repeated) = (chosen.as_ref().map(key), false);
        if let Some(repair) = chosen {
            let tally = self.tally(&repair);
            (tally[1], tally[2]) = (0, tally[2] + 1);
        }
    }

    /// After a failed attempt. Says whether there is nothing more to wait for.
    pub(super) fn mend(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        if !self.record.diagnosed {
            self.remember(Kind::Failure, self.record.failure.clone(), turn);
            let reads = |repair: &Repair| !repair.output.is_empty() || !repair.unless.is_empty();
            if !around.wanted {
                self.record.diagnosed = true;
            } else if self.spec.repairs.iter().any(reads) {
                return self.ask(Action::Read(self.id), turn);
            } else {
                self.diagnose("");
            }
            // The step is known only now, so look around again.
            if self.repair_step().is_some() {
                self.wake = turn.now;
                return false;
            }
        }
        let spec = self.spec.clone();
        let Some((index, _)) = self.repair_under_way() else { return true };
        let repair = &spec.repairs[index];
        match &repair.remedy {
            _ if around.shutdown.is_some() => self.record.repairing = None,
            Remedy::Step(step) if around.repair_step_ended.is_none() => {
                self.record.repairing = None;
                self.log(turn, "warning", format!("no repair: {step} is stopped or masked"));
            }
            Remedy::Step(step) => {
                let message =
                    format!("failed {} times in a row; running {step}", self.record.failures);
                self.log(turn, "recover", message);
                self.record.recoveries += u32::from(repair.name == Repair::RECOVER);
                self.record.recovering = around.repair_step_ended;
                self.repaired(repair, &format!("ran {step}"), turn);
                self.record.repairing = Some(key(repair));
                turn.actions.push_back(Action::StoreRecord(self.id));
            }
            Remedy::Restart(other) => {
                self.restart_other = Some(other.clone());
                self.repaired(repair, &format!("restarted {other}"), turn);
                turn.actions.push_back(Action::StoreRecord(self.id));
            }
            Remedy::MoveAside(_) | Remedy::Restore(_) | Remedy::Command(_) => {
                // One that hangs must not keep the service down.
                self.set_deadline(spec.slow_after, turn);
                turn.actions.push_back(Action::Mark(self.id));
                return self.spawn(Task::Repair(index), turn);
            }
        }
        true
    }

    pub(super) fn repair_ended(
        &mut self,
        exit: Exit,
        failure: Option<String>,
        turn: &mut Turn<'_>,
    ) {
        let Some(repair) = self.repair_under_way().map(|(_, repair)| repair.clone()) else {
            return;
        };
        let found_nothing = exit == Exit::Code(NOT_APPLICABLE);
        if exit != Exit::SUCCESS && !found_nothing {
            // It may have got as far as recording a loss.
            turn.actions.push_back(Action::Repaired(None));
        }
        if exit == Exit::Unknown && !self.record.repeated {
            self.record.repeated = true;
        } else if found_nothing && !self.record.repeated {
            let tally = self.tally(&repair);
            tally[2] = tally[2].saturating_sub(1);
            self.choose_repair();
        } else if let Some(cause) = failure.filter(|_| !found_nothing) {
            self.record.repairing = None;
            let message = format!("the repair {} failed: {cause}", repair.label());
            self.log(turn, "warning", message.clone());
            self.remember(Kind::Repair, message, turn);
        } else {
            let what = match &repair.remedy {
                Remedy::MoveAside(paths) => format!("moved {} aside", paths.join(", ")),
                Remedy::Restore(paths) => format!("restored {}", paths.join(", ")),
                Remedy::Command(_) | Remedy::Step(_) | Remedy::Restart(_) => {
                    self.complaints[Role::Hook as usize].take().unwrap_or("done".into())
                }
            };
            self.repaired(&repair, &what, turn);
        }
    }

    fn repaired(&mut self, repair: &Repair, what: &str, turn: &mut Turn<'_>) {
        let record = &mut self.record;
        if record.repaired.len() == MAX_LISTED {
            record.repaired.remove(0);
        }
        record.repaired.push([key(repair), u32::try_from(turn.now.0 / 1000).unwrap_or(u32::MAX)]);
        (record.repairing, record.failures) = (None, 0);
        turn.actions.push_back(Action::Repaired(loss_of(repair, &record.name)));
        // It has an event of its own.
        if repair.name != Repair::RECOVER {
            let lost = repair.loses.as_ref().map(|lost| format!("; lost: {lost}"));
            let message = format!("repair {}: {what}{}", repair.name, lost.unwrap_or_default());
            self.log(turn, "repair", message.clone());
            self.remember(Kind::Repair, message, turn);
        }
    }

    fn remember(&self, kind: Kind, cause: String, turn: &mut Turn<'_>) {
        let (attempt, from) = (self.record.ended.wrapping_add(1), self.record.mark);
        turn.actions.push_back(Action::Remember { job: self.id, kind, attempt, cause, from });
    }
}
