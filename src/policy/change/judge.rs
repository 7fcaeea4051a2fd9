//! The end of a trial: by the subscribers, then by `verify`; and keeping the values or going back.

use super::trial::{self, Trial, Verdict};
use super::{Changer, Stage, Transaction};
use crate::plan::settings::as_text;
use crate::policy::{Action, Core, Errand, Gate, Job, Ran, Reply, Topic, Work};
use crate::protocol::{Changes, JobState};

impl Changer {
    pub fn advance(&mut self, core: &mut Core, loading: bool) {
        if core.jobs.shutdown().is_none() && self.resumed_at != core.current.surveys {
            self.resumed_at = core.current.surveys;
            self.resume(core);
        }
        self.advance_transaction(core, loading);
        // Also for a successor, which has no transaction to go by.
        if core.current.is_rolling_back {
            Trial::abandon_starts(core);
            let is_behind = |job: &Job| job.is_coming_up() && job.has_other_settings();
            core.current.is_rolling_back =
                self.transaction.is_some() || core.jobs.iter().any(is_behind);
        }
        if core.jobs.shutdown().is_none() && !loading {
            self.save_again(core);
        }
    }

    fn advance_transaction(&mut self, core: &mut Core, loading: bool) {
        let is_storing = core.is_running(Errand::Settings);
        let Some(mut transaction) = self.transaction.take_if(|_| !is_storing) else { return };
        if core.jobs.shutdown().is_some() {
            let message = "the system is shutting down; the values are stored, and are tried at the next boot";
            core.cancel(Errand::Verify);
            // Or at once, should the shutdown be called off.
            self.resumed_at = self.resumed_at.wrapping_sub(1);
            transaction.answer = transaction.answer.and(Err(message.into()));
            return transaction.end(core);
        }
        // Its subscribers, or its `verify`, may be in the very file that is invalid.
        if core.current.gate != Gate::Open {
            let is_tried = !core.current.layers.on_trial(&core.current.plan.schema).is_empty();
            if let Some(answer) = transaction.answer.as_mut().ok().filter(|_| is_tried) {
                answer.waiting = Some("on trial until the gate has opened".into());
            }
            return transaction.end(core);
        }
        if transaction.judge(core, loading) {
            transaction.end(core);
            // Going back may have left older values that are still unproven.
            self.resume(core);
        } else {
            self.transaction = Some(transaction);
        }
    }

    pub fn verified(&mut self, core: &Core, ran: Ran) {
        let Some(transaction) = &mut self.transaction else { return };
        let section = core.current.plan.schema.sections.get(transaction.verified);
        transaction.verified += 1;
        transaction.stage = match section.filter(|_| ran.code != Some(0)) {
            Some(section) => Stage::Refuted(format!(
                "settings.{}.verify failed on the new settings ({})",
                section.name, ran.summary
            )),
            None => Stage::OnTrial,
        };
    }

    /// The last lines of the job that failed.
    pub fn quoted(&mut self, lines: &[String]) {
        if let Some(transaction) = &mut self.transaction {
            transaction.quote = format!("\nits last lines:\n  {}", lines.join("\n  "));
        }
    }
}

impl Transaction {
    /// Says whether it is over.
    fn judge(&mut self, core: &mut Core, loading: bool) -> bool {
        match (self.trial.verdict(core), &self.stage) {
            (_, Stage::Verifying) => {}
            // The survey's result would overwrite ours. Its end brings us back here.
            (_, Stage::Refuted(_)) if loading => {}
            (_, Stage::Refuted(cause)) => self.go_back(core, &cause.clone()),
            (Verdict::Pending { job, is_settling }, _) => self.wait_for(core, &job, is_settling),
            (Verdict::Failed { job, cause, .. }, Stage::Recovering) => {
                return self.recovered(core, &format!("stored again, but {job} fails ({cause})"));
            }
            (_, Stage::Recovering) if self.is_partial => {
                return self.recovered(core, "back, for each subscriber from its next start");
            }
            (_, Stage::Recovering) => return self.recovered(core, "back"),
            (Verdict::Adjourned { job }, _) => self.adjourn(core, &job),
            _ if loading => {}
            (Verdict::Passed, _) => {
                if self.verify_next(core) {
                    return false;
                }
                let confirmed = core.current.layers.confirmed(&core.current.plan.schema);
                if confirmed == core.current.layers {
                    return true;
                }
                self.store(core, confirmed, Stage::Confirming);
            }
            (Verdict::Failed { job, cause, is_overdue }, _) => {
                if let Some(id) = core.jobs.find(&job).map(|job| job.id) {
                    core.act(Action::Quote(id));
                }
                self.go_back(core, &format!("{job} failed on the new settings ({cause})"));
                // Nothing else would bring it the old values of a `reboot` section.
                if self.is_partial && is_overdue {
                    trial::restart(core, &job);
                }
            }
        }
        false
    }

    /// Starts the next `verify`, if one is left.
    fn verify_next(&mut self, core: &mut Core) -> bool {
        let (plan, layers) = (core.current.plan.clone(), &core.current.layers);
        let on_trial = layers.on_trial(&plan.schema);
        for section in plan.schema.sections.iter().skip(self.verified) {
            let is_on_trial = on_trial.iter().any(|key| key.section() == section.name);
            if let Some((command, timeout)) = section.verify.clone().filter(|_| is_on_trial) {
                let sections = [section.name.clone()];
                let mut env = layers.environment(&plan.schema, &sections);
                for key in plan.schema.keys_of(&sections) {
                    let name = format!(
                        "STOKER_VALUE_{}",
                        key.short_name().to_ascii_uppercase().replace('-', "_")
                    );
                    env.extend(layers.in_force(key).map(|value| (name, as_text(value))));
                }
                self.stage = Stage::Verifying;
                self.show(core, format!("verifying {}", section.name));
                core.send(Work::Run { errand: Errand::Verify, command, env, timeout });
                return true;
            }
            self.verified += 1;
        }
        false
    }

    fn go_back(&mut self, core: &mut Core, cause: &str) {
        let restored = core.current.layers.rolled_back(&core.current.plan.schema);
        self.cause = core.current.mask(cause);
        let summary = format!("{}; they are withdrawn", self.cause);
        core.log("rollback", &summary);
        self.answer = Err(summary.into());
        self.is_partial = core.current.layers.boot != restored.boot;
        // The plan goes first. Once the stored values are the old ones, nothing would tell a
        // successor that those which this boot began with have failed.
        core.current.layers.boot.clone_from(&restored.boot);
        core.act(Action::StorePlan);
        self.store(core, restored, Stage::Restoring);
    }

    /// Always true: the transaction is over.
    fn recovered(&mut self, core: &mut Core, state: &str) -> bool {
        let summary = core.current.mask(&format!("{}; the old values are {state}", self.cause));
        core.warn(Topic::Settings, &summary);
        core.log("rollback", &summary);
        self.answer = Err((summary + &self.quote).into());
        true
    }

    fn wait_for(&mut self, core: &mut Core, name: &str, is_settling: bool) {
        let state = core.jobs.find(name).map(|job| core.jobs.state_of(job)).unwrap_or_default();
        let has_settings =
            core.jobs.find(name).is_some_and(|job| job.record.revision == job.revision);
        let progress = match self.stage {
            Stage::Recovering => format!("going back to the old values: {name} is {state}"),
            _ if is_settling => format!("{name} is ready; waiting to see that it stays up"),
            _ if state == JobState::Ready && has_settings => {
                format!("{name} is ready; waiting for its health checks")
            }
            _ if state == JobState::Ready => {
                format!("waiting for {name} to take up the change, after what it depends on")
            }
            _ => format!("waiting for {name}: {state}"),
        };
        self.show(core, progress);
    }

    fn show(&mut self, core: &mut Core, progress: String) {
        if let Some(client) = self.client.filter(|_| progress != self.progress) {
            core.act(Action::Progress(client, progress.clone()));
            self.progress = progress;
        }
    }

    /// Lets the client go. The trial goes on without it.
    fn adjourn(&mut self, core: &mut Core, name: &str) {
        if let Some((client, answer)) = self.client.take().zip(self.answer.as_ref().ok()) {
            let waiting = Some(format!("on trial until {name} has started"));
            core.reply(client, Ok(Reply::Changes(Box::new(Changes { waiting, ..answer.clone() }))));
        }
    }
}
