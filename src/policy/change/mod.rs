//! One `set`: validate, store, render, let the subscribers take it up, and keep it or go back.
//!
//! The new values are stored together with the last proven ones. So whatever interrupts a change,
//! the next supervisor finds all the old values or all the new, and finishes the trial.

mod judge;
mod trial;

pub(super) use trial::shortest_deadline;

use super::{Action, ClientId, Core, Errand, Gate, Job, Reply, Topic, Work};
use crate::base::time::{Span, Time};
use crate::plan::settings::{Key, Layers};
use crate::protocol::{Changes, Failure};
use trial::Trial;

const RETRY: Span = Span::seconds(30);

#[derive(Default)]
pub struct Changer {
    transaction: Option<Box<Transaction>>,
    /// The survey after which unproven values were last looked for.
    resumed_at: u32,
    /// When to try again to store the outcome of a trial.
    unsaved: Option<Time>,
}

struct Transaction {
    client: Option<ClientId>,
    /// The sections whose values in force change.
    sections: Vec<String>,
    trial: Trial,
    stage: Stage,
    /// How many sections of the schema have had their `verify`, if they need one.
    verified: usize,
    /// What the client is told at the end.
    answer: Result<Changes, Failure>,
    progress: String,
    /// Why the values are being withdrawn, and the last lines of the job that failed.
    cause: String,
    quote: String,
    /// Some of them are of a `reboot` section, for which no subscriber is restarted.
    is_partial: bool,
}

/// Each that holds layers waits for a helper to store them.
enum Stage {
    Storing(Layers),
    OnTrial,
    Verifying,
    /// A `verify` has failed, for this reason.
    Refuted(String),
    Confirming(Layers),
    Restoring(Layers),
    /// The subscribers are taking the old values up again.
    Recovering,
}

impl Transaction {
    fn new(
        client: Option<ClientId>,
        sections: Vec<String>,
        trial: Trial,
        answer: Changes,
    ) -> Box<Self> {
        Box::new(Self {
            client,
            sections,
            trial,
            stage: Stage::OnTrial,
            verified: 0,
            answer: Ok(answer),
            progress: String::new(),
            cause: String::new(),
            quote: String::new(),
            is_partial: false,
        })
    }

    fn store(&mut self, core: &mut Core, layers: Layers, stage: fn(Layers) -> Stage) {
        self.stage = stage(layers.clone());
        let current = &core.current;
        let undo =
            matches!(self.stage, Stage::Storing(_)).then(|| Box::new(current.layers.clone()));
        let known = (!current.has_stored).then(|| current.layers.stored.clone());
        core.send(Work::Settings {
            layers: Box::new(layers),
            undo,
            known,
            render: current.gate == Gate::Open,
        });
    }

    fn end(self, core: &mut Core) {
        if let Some(client) = self.client {
            core.reply(client, self.answer.map(|changes| Reply::Changes(Box::new(changes))));
        }
    }
}

fn sections_of(keys: &[&Key]) -> Vec<String> {
    keys.iter().map(|key| key.section().into()).collect()
}

impl Changer {
    /// Whether somebody is waiting for a change to end. A trial that nobody waits for gives way to
    /// the next change, which may be its cure.
    pub fn is_busy(&self, core: &Core) -> bool {
        core.is_running(Errand::Settings)
            || self.transaction.as_ref().is_some_and(|transaction| transaction.client.is_some())
    }

    pub fn forget(&mut self, client: ClientId) {
        if let Some(transaction) = &mut self.transaction {
            transaction.client.take_if(|own| *own == client);
        }
    }

    pub fn change(
        &mut self,
        core: &mut Core,
        client: ClientId,
        edits: &[String],
        dry_run: bool,
        loading: bool,
    ) -> Result<(), Failure> {
        let current = &core.current;
        let (schema, layers) = (&current.plan.schema, &current.layers);
        let values = schema.edited(&layers.stored.values, edits).map_err(Failure::invalid)?;
        let proposed = layers.proposed(schema, values);
        if !current.state_known {
            let reason =
                current.waiting.as_ref().or(current.errors.first()).map_or("", String::as_str);
            return Err(format!("the stored settings are not known yet: {reason}").into());
        }
        if !dry_run && (loading || self.is_busy(core)) {
            return Err(Failure::busy("another change is under way"));
        }
        let preview = |job: &Job| {
            Some((job.record.name.clone(), job.preview(current.revision(&job.spec, &proposed))?))
        };
        let mut changed: Vec<_> =
            schema.keys.iter().filter(|key| layers.wanted(key) != proposed.wanted(key)).collect();
        let answer = Changes {
            changed: Some(changed.iter().map(|key| key.name.clone()).collect()),
            reboot_required: proposed.reboot_required(schema),
            dry_run: Some(dry_run),
            ..core.describe_changes(&core.jobs.iter().filter_map(preview).collect::<Vec<_>>())
        };
        if dry_run || proposed.stored.values == layers.stored.values {
            core.reply(client, Ok(Reply::Changes(Box::new(answer))));
            return Ok(());
        }
        changed.retain(|key| layers.in_force(key) != proposed.in_force(key));
        changed.extend(proposed.on_trial(schema));
        let transaction =
            Transaction::new(Some(client), sections_of(&changed), Trial::default(), answer);
        core.cancel(Errand::Verify);
        self.transaction.insert(transaction).store(core, proposed, Stage::Storing);
        Ok(())
    }

    /// Tries the values that an earlier supervisor, or an earlier boot, left unproven.
    fn resume(&mut self, core: &mut Core) {
        let sections = sections_of(&core.current.layers.on_trial(&core.current.plan.schema));
        if self.transaction.is_none() && core.current.gate == Gate::Open && !sections.is_empty() {
            let trial = Trial::resume(&core.jobs, &sections);
            self.transaction = Some(Transaction::new(None, sections, trial, Changes::default()));
            core.look_again = true;
        }
    }

    fn save_again(&mut self, core: &mut Core) {
        if self.transaction.is_none() && self.unsaved.is_some_and(|due| core.is_due(due)) {
            let transaction = Transaction::new(None, vec![], Trial::default(), Changes::default());
            let layers = core.current.layers.clone();
            self.transaction.insert(transaction).store(core, layers, Stage::Confirming);
        }
    }

    pub fn stored(&mut self, core: &mut Core, failure: Option<String>) {
        let Some(mut transaction) = self.transaction.take() else { return };
        let stage = std::mem::replace(&mut transaction.stage, Stage::OnTrial);
        if let (Stage::Storing(_), Some(cause)) = (&stage, &failure) {
            core.warn(Topic::Settings, cause);
            transaction.answer = Err(format!("{cause}\nnothing was changed").into());
            transaction.end(core);
            // This change may have taken the place of a trial.
            return self.resume(core);
        }
        self.unsaved = failure.is_some().then_some(core.now + RETRY);
        core.report(Topic::Settings, failure);
        let mut fallen = Vec::new();
        match stage {
            Stage::Storing(layers) => {
                core.warnings.clear(Topic::Settings);
                let changed =
                    transaction.answer.as_ref().ok().and_then(|answer| answer.changed.as_deref());
                core.log(
                    "settings",
                    &format!("changed {}", changed.unwrap_or_default().join(", ")),
                );
                let schema = &core.current.plan.schema;
                let (mut unproven, still) =
                    (core.current.layers.on_trial(schema), layers.on_trial(schema));
                unproven.retain(|key| still.iter().any(|other| other.name == key.name));
                transaction.trial =
                    Trial::begin(&core.jobs, &transaction.sections, &sections_of(&unproven));
                core.current.layers = layers;
                core.current.is_rolling_back = false;
            }
            Stage::Restoring(layers) => {
                fallen = transaction.trial.fallen(&core.jobs);
                transaction.trial = transaction.trial.again(&core.jobs);
                transaction.stage = Stage::Recovering;
                core.current.is_rolling_back = true;
                core.current.layers = layers;
            }
            Stage::Confirming(layers) => {
                core.current.layers = layers;
                core.act(Action::StorePlan);
                transaction.end(core);
                return self.resume(core);
            }
            Stage::OnTrial | Stage::Verifying | Stage::Refuted(_) | Stage::Recovering => {}
        }
        self.transaction = Some(transaction);
        core.apply();
        fallen.into_iter().for_each(|id| trial::revive(core, id));
    }
}
