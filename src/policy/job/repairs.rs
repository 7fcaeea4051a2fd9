//! Chooses a repair for a failed attempt by what it printed, and sees it through.
//!
//! A run is counted before it begins, so no death of the supervisor can get around `max`.

use super::around::Around;
use super::attempts::Attempts;
use super::context::Context;
use super::saved::{self, RepairMade, RepairTally};
use crate::base::process::Exit;
use crate::plan::{self, Remedy, Repair};
use crate::policy::{Action, NOT_APPLICABLE, Transcript};
use crate::protocol::{Kind, Loss};

/// How many of its repairs a job's record lists.
const MAX_LISTED: usize = 12;

pub struct Repairs {
    saved: saved::Repairs,
}

/// What the repair of `job` loses whenever it runs.
pub fn loss_of(repair: &Repair, job: &str) -> Option<Loss> {
    let what = repair.loses.clone()?;
    Some(Loss { job: job.into(), repair: repair.name.clone(), what, ..Loss::default() })
}

fn find(spec: &plan::Job, id: u32) -> Option<&Repair> {
    spec.repairs.iter().find(|repair| repair.id == id)
}

impl Repairs {
    pub(super) fn restore(saved: saved::Repairs) -> Self {
        Self { saved }
    }

    pub(super) fn save(&self) -> saved::Repairs {
        self.saved.clone()
    }

    pub fn under_way<'a>(&self, spec: &'a plan::Job) -> Option<&'a Repair> {
        find(spec, self.saved.under_way?)
    }

    /// If the service waits for the step of a repair: how many attempts that step had ended before.
    pub fn awaited_step(&self) -> Option<u32> {
        self.saved.awaited_step
    }

    /// The latest repairs, each with its second of this boot.
    pub fn latest<'a>(&self, spec: &'a plan::Job) -> impl Iterator<Item = (&'a Repair, u32)> {
        self.saved.latest.iter().filter_map(|made| Some((find(spec, made.id)?, made.at)))
    }

    /// How many have run in this boot.
    pub fn total(&self) -> u32 {
        self.saved.total
    }

    pub(super) fn forgive(&mut self) {
        self.saved.tallies.iter_mut().for_each(|tally| tally.streak = 0);
    }

    /// No repair is under way or awaited any more.
    pub(super) fn close(&mut self) {
        self.saved.under_way = None;
        self.saved.awaited_step = None;
    }

    fn tally(&mut self, id: u32) -> &mut RepairTally {
        let tallies = &mut self.saved.tallies;
        let index = tallies.iter().position(|tally| tally.id == id).unwrap_or_else(|| {
            tallies.push(RepairTally { id, streak: 0, runs: 0 });
            tallies.len() - 1
        });
        &mut tallies[index]
    }

    /// Holds a failed attempt against each repair, and chooses the first that is due.
    pub(super) fn diagnose(
        &mut self,
        output: &Transcript,
        attempts: &Attempts,
        cx: &mut Context<'_>,
    ) {
        let spec = cx.spec;
        let has_any =
            |texts: &[String]| texts.iter().any(|text| output.text.contains(text.as_str()));
        let is_whole = output.is_whole && !attempts.has_lost_output();
        for repair in &spec.repairs {
            // The end of a good run is no sign of damage, unless its output says so.
            let is_shown = match repair.output[..] {
                [] => attempts.failures_in_a_row() > 0,
                _ => has_any(&repair.output),
            };
            let is_match = is_shown && !has_any(&repair.unless);
            // What would rule the repair out may be in the part that is missing.
            let is_in_doubt = is_match && !is_whole && !repair.unless.is_empty();
            if is_in_doubt {
                let name = &repair.name;
                cx.log("warning", &format!("no repair {name}: some of the output was not kept"));
            }
            let tally = self.tally(repair.id);
            tally.streak =
                if is_match && !is_in_doubt { tally.streak.saturating_add(1) } else { 0 };
        }
        let counts = |tally: &RepairTally| tally.streak > 0 || tally.runs > 0;
        self.saved.tallies.retain(|tally| counts(tally) && find(spec, tally.id).is_some());
        self.choose(spec);
    }

    fn choose(&mut self, spec: &plan::Job) {
        let is_due = |repair: &&Repair| {
            let tally = self.saved.tallies.iter().find(|tally| tally.id == repair.id);
            tally.is_some_and(|tally| tally.streak >= repair.failures && tally.runs < repair.max)
        };
        self.saved.under_way = spec.repairs.iter().find(is_due).map(|repair| repair.id);
        self.saved.is_repeated = false;
        if let Some(id) = self.saved.under_way {
            let tally = self.tally(id);
            tally.streak = 0;
            tally.runs += 1;
        }
    }

    /// Applies the chosen repair. If that takes a process, returns the repair's place in the list.
    pub(super) fn apply(
        &mut self,
        around: &Around,
        attempts: &mut Attempts,
        cx: &mut Context<'_>,
    ) -> Option<usize> {
        let repair = self.under_way(cx.spec)?;
        match (&repair.remedy, around.repair_target) {
            _ if around.shutdown.is_some() => self.close(),
            (Remedy::Step(other) | Remedy::Restart(other), None) => {
                self.close();
                cx.log("warning", &format!("no repair: {other} is stopped or masked"));
            }
            (Remedy::Step(step), Some(target)) => {
                let failures = attempts.failures_in_a_row();
                cx.log("recover", &format!("failed {failures} times in a row; running {step}"));
                self.count(repair, &format!("ran {step}"), attempts, cx);
                self.saved.under_way = Some(repair.id);
                self.saved.awaited_step = Some(target.ended);
                cx.act(Action::StoreRecord(cx.id));
            }
            (Remedy::Restart(other), Some(target)) => {
                cx.restart_other(other);
                let what = if target.is_live { "restarted" } else { "asked for a start of" };
                self.count(repair, &format!("{what} {other}"), attempts, cx);
                cx.act(Action::StoreRecord(cx.id));
            }
            (Remedy::MoveAside(_) | Remedy::Restore(_) | Remedy::Command(_), _) => {
                return cx.spec.repairs.iter().position(|other| other.id == repair.id);
            }
        }
        None
    }

    /// The repair's process has ended. Its last words say why it failed, or what it did.
    pub(super) fn ended(
        &mut self,
        exit: Exit,
        last_words: Option<String>,
        attempts: &mut Attempts,
        cx: &mut Context<'_>,
    ) {
        let Some(repair) = self.under_way(cx.spec) else { return };
        let found_nothing = exit == Exit::Code(NOT_APPLICABLE);
        if exit != Exit::SUCCESS && !found_nothing {
            // It may have got as far as recording a loss.
            cx.act(Action::Repaired(None));
        }
        if exit == Exit::Unknown && !self.saved.is_repeated {
            self.saved.is_repeated = true;
        } else if found_nothing && !self.saved.is_repeated {
            let tally = self.tally(repair.id);
            tally.runs = tally.runs.saturating_sub(1);
            self.choose(cx.spec);
        } else if ![Exit::SUCCESS, Exit::Unknown].contains(&exit) && !found_nothing {
            self.close();
            let cause = last_words.unwrap_or(exit.to_string());
            let message = format!("the repair {} failed: {cause}", repair.name);
            cx.log("warning", &message);
            attempts.remember(Kind::Repair, &message, cx);
        } else {
            let what = match &repair.remedy {
                Remedy::MoveAside(paths) => format!("moved {} aside", paths.join(", ")),
                Remedy::Restore(paths) => format!("restored {}", paths.join(", ")),
                Remedy::Command(_) | Remedy::Step(_) | Remedy::Restart(_) => {
                    last_words.unwrap_or("done".into())
                }
            };
            self.count(repair, &what, attempts, cx);
        }
    }

    fn count(
        &mut self,
        repair: &Repair,
        what: &str,
        attempts: &mut Attempts,
        cx: &mut Context<'_>,
    ) {
        if self.saved.latest.len() == MAX_LISTED {
            self.saved.latest.remove(0);
        }
        let at = u32::try_from(cx.now.0 / 1000).unwrap_or(u32::MAX);
        self.saved.latest.push(RepairMade { id: repair.id, at });
        self.saved.total = self.saved.total.saturating_add(1);
        self.saved.under_way = None;
        attempts.forgive();
        cx.act(Action::Repaired(loss_of(repair, &cx.spec.name)));
        let lost = repair.loses.as_ref().map(|lost| format!("; lost: {lost}"));
        let message = format!("repair {}: {what}{}", repair.name, lost.unwrap_or_default());
        cx.log("repair", &message);
        attempts.remember(Kind::Repair, &message, cx);
    }
}
