//! One `set`: validate, store, render, let the subscribers take it up, and keep it or go back.
//!
//! The new values are stored together with the last proven ones. So whatever interrupts a change,
//! the next supervisor finds all the old values or all the new, and finishes the trial.

use super::Runtime;
use super::control::ClientId;
use super::notes::Topic;
use super::token::Timer;
use super::worker::Errand;
use crate::base::error::Result;
use crate::base::time::Time;
use crate::config::render;
use crate::plan::settings::Layers;
use crate::policy::{Change, Gate, Job, Trial, Verdict};
use crate::protocol::{Failure, texts};
use crate::store::device;
use serde_json::Value;

pub struct Transaction {
    client: Option<ClientId>,
    /// The sections whose values in force change.
    sections: Vec<String>,
    trial: Trial,
    stage: Stage,
    /// What the client is told at the end.
    answer: Result<Value, Failure>,
    progress: String,
}

impl Transaction {
    fn new(client: Option<ClientId>, sections: Vec<String>, trial: Trial, answer: Value) -> Self {
        let (stage, progress) = (Stage::OnTrial, String::new());
        Self { client, sections, trial, stage, answer: Ok(answer), progress }
    }
}

/// Each that holds layers waits for a helper to store them.
enum Stage {
    Storing(Layers),
    OnTrial,
    Confirming(Layers),
    Restoring(Layers),
    Recovering,
}

impl Runtime {
    /// Whether somebody is waiting for a change to end. A trial that nobody waits for gives way to
    /// the next change, which may be its cure.
    pub(super) fn is_changing_settings(&self) -> bool {
        let client = self.transaction.as_ref().and_then(|transaction| transaction.client);
        self.workers.is_running(Errand::Settings)
            || client.is_some_and(|client| self.control.is_connected(client))
    }

    pub(super) fn change_settings(
        &mut self,
        client: ClientId,
        edits: &[String],
        dry_run: bool,
    ) -> Result<Option<Value>, Failure> {
        let (schema, layers) = (&self.current.plan.schema, &self.current.layers);
        let proposed = layers.proposed(
            schema,
            schema.edited(&layers.stored.values, edits).map_err(Failure::invalid)?,
        );
        if !self.current.state_known {
            let reason = self
                .loader
                .waiting
                .as_ref()
                .or(self.current.errors.first())
                .map_or("", String::as_str);
            return Err(format!("the stored settings are not known yet: {reason}").into());
        }
        if !dry_run && (self.loader.is_busy() || self.is_changing_settings()) {
            return Err(Failure::busy("another change is under way"));
        }
        let changed: Vec<_> =
            schema.keys.iter().filter(|key| layers.wanted(key) != proposed.wanted(key)).collect();
        let mut answer = self.describe_changes(&self.preview(&proposed));
        answer["changed"] = changed.iter().map(|key| key.name.as_str()).collect();
        answer["reboot_required"] = proposed.reboot_required(schema).into();
        answer["dry_run"] = dry_run.into();
        if dry_run || proposed.stored.values == layers.stored.values {
            return Ok(Some(answer));
        }
        let in_force =
            changed.into_iter().filter(|key| layers.in_force(key) != proposed.in_force(key));
        let sections =
            in_force.chain(proposed.on_trial(schema)).map(|key| key.section().into()).collect();
        self.transaction = Some(Transaction::new(Some(client), sections, Trial::default(), answer));
        self.store_settings(proposed, Stage::Storing);
        Ok(None)
    }

    /// The running services that `layers` would disturb, in dependency order.
    fn preview(&self, layers: &Layers) -> Vec<(String, Change)> {
        let change = |job: &Job| {
            Some((job.record.name.clone(), job.preview(self.current.revision(&job.spec, layers))?))
        };
        self.policy.jobs().filter_map(change).collect()
    }

    /// Tries the values that an earlier supervisor, or an earlier boot, left unproven.
    pub(super) fn resume_trial(&mut self) {
        let (schema, layers) = (&self.current.plan.schema, &self.current.layers);
        let sections: Vec<String> =
            layers.on_trial(schema).iter().map(|key| key.section().into()).collect();
        if self.transaction.is_none() && self.current.gate == Gate::Open && !sections.is_empty() {
            let trial = Trial::begin(&self.policy, &[], &sections);
            self.transaction = Some(Transaction::new(None, sections, trial, Value::Null));
        }
    }

    fn store_settings(&mut self, layers: Layers, stage: fn(Layers) -> Stage) {
        let Some(transaction) = &mut self.transaction else { return };
        transaction.stage = stage(layers.clone());
        let is_new = matches!(transaction.stage, Stage::Storing(_));
        self.start_worker(Errand::Settings, &|runtime| {
            let current = &runtime.current;
            if !runtime.loader.has_stored {
                device::ensure_known(
                    device::read_settings(&current.state_dir())?,
                    &current.layers.stored,
                )?;
            }
            let store = |layers: &Layers| {
                device::write_settings(&current.state_dir(), &layers.stored)?;
                match current.gate {
                    Gate::Open => render::write_all(&current.plan.schema, layers, true),
                    Gate::Reading | Gate::Closed => Ok(()),
                }
            };
            let stored = store(&layers);
            if stored.is_err() && is_new {
                // It is the first error that says what is wrong.
                let _ = store(&current.layers);
            }
            stored.map(|()| Value::Null)
        });
    }

    pub(super) fn settings_stored(&mut self, result: Result<()>) {
        let Some(mut transaction) = self.transaction.take() else { return };
        let stage = std::mem::replace(&mut transaction.stage, Stage::OnTrial);
        if let (Stage::Storing(_), Err(cause)) = (&stage, &result) {
            self.warn(Topic::Settings, cause);
            transaction.answer = Err(format!("{cause}\nnothing was changed").into());
            self.end(transaction);
            // This change may have taken the place of a trial.
            return self.resume_trial();
        }
        self.report(Topic::Settings, result);
        match stage {
            Stage::Storing(layers) => {
                self.warnings.clear(Topic::Settings);
                let changed = transaction.answer.as_ref().map(|answer| texts(&answer["changed"]));
                self.log(
                    None,
                    "settings",
                    &format!("changed {}", changed.unwrap_or_default().join(", ")),
                );
                let schema = &self.current.plan.schema;
                let mut unproven = self.current.layers.on_trial(schema);
                unproven.retain(|key| {
                    layers.on_trial(schema).iter().any(|other| other.name == key.name)
                });
                let unproven: Vec<String> =
                    unproven.iter().map(|key| key.section().into()).collect();
                transaction.trial = Trial::begin(&self.policy, &transaction.sections, &unproven);
                self.current.layers = layers;
            }
            Stage::Restoring(layers) => {
                transaction.trial = transaction.trial.again(&self.policy);
                transaction.stage = Stage::Recovering;
                self.current.layers = layers;
            }
            Stage::Confirming(layers) => {
                self.current.layers = layers;
                self.store_plan();
                return self.end(transaction);
            }
            Stage::OnTrial | Stage::Recovering => {}
        }
        self.transaction = Some(transaction);
        self.apply();
    }

    pub(super) fn judge_trial(&mut self) {
        let Some(transaction) = self
            .transaction
            .take_if(|transaction| matches!(transaction.stage, Stage::OnTrial | Stage::Recovering))
        else {
            return;
        };
        self.cancel(Timer::Trial);
        if self.policy.shutdown().is_some() {
            let message = "the system is shutting down; the values are stored, and are tried at the next boot";
            return self.end(Transaction {
                answer: transaction.answer.and(Err(message.into())),
                ..transaction
            });
        }
        let verdict = transaction.trial.verdict(&self.policy, self.now);
        let (schema, layers) = (&self.current.plan.schema, &self.current.layers);
        match (verdict, &transaction.stage) {
            (Verdict::Pending { job, wake }, _) => self.wait_for(transaction, &job, wake),
            (_, Stage::Recovering) => self.end(transaction),
            (Verdict::Adjourned { job }, _) => self.adjourn(transaction, &job),
            // The survey's result would overwrite ours. Its end brings us back here.
            _ if self.loader.is_busy() => self.transaction = Some(transaction),
            (Verdict::Passed, _) => {
                let confirmed = layers.confirmed(schema);
                if confirmed == *layers {
                    return self.end(transaction);
                }
                self.transaction = Some(transaction);
                self.store_settings(confirmed, Stage::Confirming);
            }
            (Verdict::Failed { job, cause }, _) => {
                let restored = layers.rolled_back(schema);
                let summary = self.current.mask(&format!(
                    "{job} failed on the new settings ({cause}); the old values are back"
                ));
                let message =
                    format!("{summary}\nits last lines:\n  {}", self.last_lines(&job).join("\n  "));
                self.warn(Topic::Settings, &summary);
                self.transaction = Some(Transaction { answer: Err(message.into()), ..transaction });
                // The plan goes first. Once the stored values are the old ones, nothing would tell
                // a successor that those which this boot began with have failed.
                self.current.layers.boot.clone_from(&restored.boot);
                self.store_plan();
                self.store_settings(restored, Stage::Restoring);
            }
        }
    }

    fn wait_for(&mut self, mut transaction: Transaction, name: &str, wake: Time) {
        self.timers[Timer::Trial as usize] = wake;
        let state = self.policy.find(name).map_or("", |job| self.policy.state_of(job));
        let progress = match transaction.stage {
            Stage::Recovering => format!("going back to the old values: {name} is {state}"),
            _ if wake != Time::NEVER => format!("{name} is ready; waiting to see that it stays up"),
            _ if state == "ready" => {
                format!("waiting for {name} to take up the change, after what it depends on")
            }
            _ => format!("waiting for {name}: {state}"),
        };
        if let Some(client) = transaction.client.filter(|_| progress != transaction.progress) {
            self.show_progress(client, &progress);
            transaction.progress = progress;
        }
        self.transaction = Some(transaction);
    }

    /// Lets the client go. The trial goes on without it.
    fn adjourn(&mut self, mut transaction: Transaction, name: &str) {
        if let Some((client, answer)) =
            transaction.client.take().zip(transaction.answer.as_ref().ok())
        {
            let mut answer = answer.clone();
            answer["waiting"] = format!("on trial until {name} has started").into();
            self.reply(client, Ok(answer));
        }
        self.transaction = Some(transaction);
    }

    fn end(&mut self, transaction: Transaction) {
        if let Some(client) = transaction.client {
            self.reply(client, transaction.answer);
        }
    }
}
