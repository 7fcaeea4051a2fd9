//! One `set`: validate, store, render, let the subscribers take it up, and keep it or go back.
//!
//! The new values are stored together with the last proven ones. So whatever interrupts a change,
//! the next supervisor finds all the old values or all the new, and finishes the trial.

mod transaction;
mod trial;

use super::core::Core;
use super::job::{Flow, Prompt};
use super::outbox::Outbox;
use super::{Action, ClientId, Errand, Gate, Job, Ran, Reply, Topic};
use crate::base::time::{Span, Time};
use crate::plan::settings::Key;
use crate::protocol::{Changes, Changing, Failure};
use transaction::{Stage, Transaction, announce};
use trial::Trial;

const RETRY: Span = Span::seconds(30);
const NOT_KEPT: &str =
    "the supervisor has restarted, and the values are not kept; see stoker status";

#[derive(Default)]
pub struct Changer {
    transaction: Option<Box<Transaction>>,
    /// The survey after which unproven values were last looked for.
    resumed_at: u32,
    /// When to store the values in force, since the state folder may have others.
    unsaved: Option<Time>,
}

fn sections_of(keys: &[&Key]) -> Vec<String> {
    keys.iter().map(|key| key.section().into()).collect()
}

fn names_of(keys: &[&Key]) -> Vec<String> {
    keys.iter().map(|key| key.name.clone()).collect()
}

impl Changer {
    /// Returns true if somebody is waiting for a change to end. A trial that nobody waits for gives
    /// way to the next change, which may be its cure.
    pub fn is_busy(&self, out: &Outbox) -> bool {
        out.is_running(Errand::Settings)
            || self.transaction.as_ref().is_some_and(|transaction| transaction.client.is_some())
    }

    pub fn forget(&mut self, client: ClientId) {
        if let Some(transaction) = &mut self.transaction {
            transaction.client.take_if(|own| *own == client);
        }
    }

    pub fn verified(&mut self, ran: &Ran) {
        self.transaction.iter_mut().for_each(|transaction| transaction.verified(ran));
    }

    pub fn quoted(&mut self, lines: &[String]) {
        self.transaction.iter_mut().for_each(|transaction| transaction.quoted(lines));
    }

    pub fn change(
        &mut self,
        core: &mut Core,
        client: ClientId,
        edits: &[String],
        how: Changing,
        is_loading: bool,
    ) -> Result<(), Failure> {
        let (current, dry_run) = (&core.current, how == Changing::Preview);
        let (schema, layers) = (&current.plan.schema, &current.layers);
        let values = schema.edited(&layers.stored.values, edits).map_err(Failure::invalid)?;
        let proposed = layers.proposed(schema, values);
        if !current.state_known {
            let reason =
                current.waiting.as_ref().or(current.errors.first()).map_or("", String::as_str);
            return Err(format!("the stored settings are not known yet: {reason}").into());
        }
        if !dry_run && (is_loading || self.is_busy(&core.out)) {
            return Err(Failure::busy("another change is under way"));
        }
        let preview = |job: &Job| {
            Some((job.name().into(), job.preview(current.revision(&job.spec, &proposed))?))
        };
        let mut changed: Vec<_> =
            schema.keys.iter().filter(|key| layers.wanted(key) != proposed.wanted(key)).collect();
        let answer = Changes {
            changed: Some(names_of(&changed)),
            reboot_required: proposed.reboot_required(schema),
            dry_run: Some(dry_run),
            ..core.describe_changes(&core.jobs.iter().filter_map(preview).collect::<Vec<_>>())
        };
        if dry_run || proposed.stored.values == layers.stored.values {
            let mut unproven = layers.on_trial(schema);
            unproven.retain(|key| edits.iter().any(|it| it.split('=').next() == Some(&key.name)));
            match self.transaction.as_mut().filter(|_| !dry_run && !unproven.is_empty()) {
                // It asks again for what is on trial, as after a restart of the supervisor.
                Some(transaction) => {
                    transaction.client = Some(client);
                    transaction.answer =
                        Ok(Changes { changed: Some(names_of(&unproven)), ..answer });
                }
                None => core.out.reply(client, Ok(Reply::Changes(Box::new(answer)))),
            }
            return Ok(());
        }
        // Values that have failed or been replaced in the meantime must not come back.
        if how == Changing::Await || (how == Changing::Repeat && layers.stored.rolled_back) {
            let rollback = self.transaction.as_mut().filter(|it| it.answer.is_err());
            rollback.ok_or(NOT_KEPT)?.client = Some(client);
            return Ok(());
        }
        changed.retain(|key| layers.in_force(key) != proposed.in_force(key));
        changed.extend(proposed.on_trial(schema));
        let transaction =
            Transaction::new(Some(client), sections_of(&changed), Trial::default(), answer);
        core.out.cancel(Errand::Verify);
        self.transaction.insert(transaction).store(
            proposed,
            Stage::Storing,
            current,
            &mut core.out,
        );
        Ok(())
    }

    pub fn advance(&mut self, core: &mut Core, is_loading: bool) {
        let is_shutdown = core.jobs.shutdown().is_some();
        if !is_shutdown && self.resumed_at != core.current.surveys {
            self.resumed_at = core.current.surveys;
            self.resume(core);
        }
        self.advance_transaction(core, is_loading);
        let Core { current, jobs, out } = core;
        // This is also for a successor, which has no transaction to go by.
        if current.is_rolling_back {
            trial::abandon_starts(&current.plan, jobs, out);
            let is_behind = |job: &Job| job.phase().is_coming_up() && job.has_other_settings();
            current.set_rolling_back(self.transaction.is_some() || jobs.iter().any(is_behind));
        }
        let is_free = !is_shutdown && !is_loading && self.transaction.is_none();
        if is_free && self.unsaved.is_some_and(|due| out.is_due(due)) {
            let transaction = Transaction::new(None, vec![], Trial::default(), Changes::default());
            let layers = current.layers.clone();
            self.transaction.insert(transaction).store(layers, Stage::Confirming, current, out);
        }
    }

    fn advance_transaction(&mut self, core: &mut Core, is_loading: bool) {
        let is_storing = core.out.is_running(Errand::Settings);
        let Some(mut transaction) = self.transaction.take_if(|_| !is_storing) else { return };
        if core.jobs.shutdown().is_some() {
            let message = "the system is shutting down; the values are stored, and are tried at the next boot";
            core.out.cancel(Errand::Verify);
            // They are tried at once, should the shutdown be called off.
            self.resumed_at = self.resumed_at.wrapping_sub(1);
            transaction.answer = transaction.answer.and(Err(message.into()));
            return transaction.end(&mut core.out);
        }
        // Its subscribers, or its `verify`, may be in the very file that is invalid.
        if core.current.gate != Gate::Open {
            let is_tried = !core.current.layers.on_trial(&core.current.plan.schema).is_empty();
            if let Some(answer) = transaction.answer.as_mut().ok().filter(|_| is_tried) {
                answer.waiting = Some("on trial until the gate has opened".into());
            }
            return transaction.end(&mut core.out);
        }
        match transaction.judge(core, is_loading) {
            Flow::Wait => self.transaction = Some(transaction),
            Flow::Continue => {
                transaction.end(&mut core.out);
                // Going back may have left older values that are still unproven.
                self.resume(core);
            }
        }
    }

    /// Tries the values that an earlier supervisor, or an earlier boot, left unproven.
    fn resume(&mut self, core: &mut Core) {
        let sections = sections_of(&core.current.layers.on_trial(&core.current.plan.schema));
        if self.transaction.is_none() && core.current.gate == Gate::Open && !sections.is_empty() {
            let trial = Trial::resume(&core.jobs, &sections);
            self.transaction = Some(Transaction::new(None, sections, trial, Changes::default()));
            core.out.request_round();
        }
    }

    /// A helper that fails takes its write back, unless it `has_died`.
    pub fn stored(&mut self, core: &mut Core, failure: Option<String>, has_died: bool) {
        let Some(mut transaction) = self.transaction.take() else { return };
        let Core { current, jobs, out } = core;
        let stage = std::mem::replace(&mut transaction.stage, Stage::OnTrial);
        if let (Stage::Storing(_), Some(cause)) = (&stage, &failure) {
            out.warn(Topic::Settings, cause);
            self.unsaved = self.unsaved.or(has_died.then_some(out.now));
            transaction.answer = Err(format!("{cause}\nnothing was changed").into());
            transaction.end(out);
            // This change may have taken the place of a trial.
            return self.resume(core);
        }
        self.unsaved = failure.is_some().then_some(out.now + RETRY);
        out.report(Topic::Settings, failure);
        let mut fallen = Vec::new();
        match stage {
            Stage::Storing(layers) => {
                out.warnings.clear(Topic::Settings);
                let answer = transaction.answer.as_ref().ok();
                let changed =
                    answer.and_then(|answer| answer.changed.as_deref()).unwrap_or_default();
                announce("settings", &format!("changed {}", changed.join(", ")), out);
                let still_unproven = layers.on_trial(&current.plan.schema);
                let mut unproven = current.layers.on_trial(&current.plan.schema);
                unproven.retain(|key| still_unproven.iter().any(|other| other.name == key.name));
                transaction.trial =
                    Trial::begin(jobs, &transaction.sections, &sections_of(&unproven));
                current.set_layers(layers);
                current.set_rolling_back(false);
            }
            Stage::Restoring(layers) => {
                fallen = transaction.trial.fallen(jobs);
                transaction.trial = transaction.trial.again(jobs);
                transaction.stage = Stage::Recovering;
                current.set_layers(layers);
                current.set_rolling_back(true);
            }
            Stage::Confirming(layers) => {
                current.set_layers(layers);
                out.act(Action::StorePlan);
                transaction.end(out);
                return self.resume(core);
            }
            Stage::OnTrial | Stage::Verifying(_) | Stage::Refuted(_) | Stage::Recovering => {}
        }
        self.transaction = Some(transaction);
        core.apply();
        fallen.into_iter().for_each(|id| core.jobs.prompt(id, Prompt::Revive, &mut core.out));
    }
}
