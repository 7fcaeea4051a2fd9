//! One change of settings, from its trial to keeping the values or going back.

use super::trial::{Trial, Verdict};
use crate::base::time::Span;
use crate::plan::settings::{Layers, as_text};
use crate::policy::core::Core;
use crate::policy::job::{Flow, Prompt};
use crate::policy::outbox::Outbox;
use crate::policy::{
    Action, ClientId, Current, Errand, Gate, Job, JobId, Jobs, Ran, Reply, Topic, Work,
};
use crate::protocol::{Changes, Failure, JobState, Kind};

pub struct Transaction {
    pub client: Option<ClientId>,
    /// The sections whose values in force change.
    pub sections: Vec<String>,
    pub trial: Trial,
    pub stage: Stage,
    /// What the client is told at the end.
    pub answer: Result<Changes, Failure>,
    /// The sections whose `verify` has passed.
    verified: Vec<String>,
    progress: String,
    /// Why the values are being withdrawn, and the last lines of the job that failed.
    cause: String,
    quote: String,
    /// Some of them are of a `reboot` section, for which no subscriber is restarted.
    is_partial: bool,
}

/// Each that holds layers waits for a helper to store them.
pub enum Stage {
    Storing(Layers),
    OnTrial,
    /// The `verify` of this section is running.
    Verifying(String),
    /// A `verify` has failed, for this reason.
    Refuted(String),
    Confirming(Layers),
    Restoring(Layers),
    /// The subscribers are taking the old values up again.
    Recovering,
}

/// For the events and the history.
pub fn announce(event: &'static str, message: &str, out: &mut Outbox) {
    out.log(event, message);
    out.remember(Kind::Settings, format!("settings: {message}"));
}

impl Transaction {
    pub fn new(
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
            answer: Ok(answer),
            verified: Vec::new(),
            progress: String::new(),
            cause: String::new(),
            quote: String::new(),
            is_partial: false,
        })
    }

    pub fn store(
        &mut self,
        layers: Layers,
        stage: fn(Layers) -> Stage,
        current: &Current,
        out: &mut Outbox,
    ) {
        self.stage = stage(layers.clone());
        let undo =
            matches!(self.stage, Stage::Storing(_)).then(|| Box::new(current.layers.clone()));
        let known = (!current.has_stored).then(|| current.layers.stored.clone());
        let render = current.gate == Gate::Open;
        out.send(Work::Settings { layers: Box::new(layers), undo, known, render });
    }

    pub fn end(self, out: &mut Outbox) {
        if let Some(client) = self.client {
            out.reply(client, self.answer.map(|changes| Reply::Changes(Box::new(changes))));
        }
    }

    pub fn verified(&mut self, ran: &Ran) {
        let Stage::Verifying(section) = &self.stage else { return };
        self.stage = if ran.code == Some(0) {
            self.verified.push(section.clone());
            Stage::OnTrial
        } else {
            let end = &ran.summary;
            Stage::Refuted(format!("settings.{section}.verify failed on the new settings ({end})"))
        };
    }

    /// The last lines of the job that failed.
    pub fn quoted(&mut self, lines: &[String]) {
        self.quote = format!("\nits last lines:\n  {}", lines.join("\n  "));
    }

    /// `Flow::Continue` means that the transaction is over.
    pub fn judge(&mut self, core: &mut Core, is_loading: bool) -> Flow {
        let Core { current, jobs, out } = core;
        let verdict = self.trial.verdict(&current.plan, jobs, out);
        let name = |id| jobs.job(id).map_or("", Job::name);
        match (verdict, &self.stage) {
            (_, Stage::Verifying(_)) => {}
            // The survey's result would overwrite ours. Its end brings us back here.
            (_, Stage::Refuted(_)) if is_loading => {}
            (_, Stage::Refuted(cause)) => self.go_back(&cause.clone(), current, out),
            (Verdict::Pending { job, is_settling }, _) => {
                self.wait_for(job, is_settling, jobs, out)
            }
            (verdict, Stage::Recovering) => {
                let state = match verdict {
                    Verdict::Failed { job, cause, .. } => {
                        &format!("stored again, but {} fails ({cause})", name(job))
                    }
                    _ if self.is_partial => "back, for each subscriber from its next start",
                    _ => "back",
                };
                self.recovered(state, current, out);
                return Flow::Continue;
            }
            (Verdict::Adjourned { job }, _) => self.adjourn(name(job), out),
            _ if is_loading => {}
            (Verdict::Passed, _) => return self.confirm(current, out),
            (Verdict::Failed { job, cause, is_overdue }, _) => {
                out.act(Action::Quote(job));
                let cause = format!("{} failed on the new settings ({cause})", name(job));
                self.go_back(&cause, current, out);
                // Nothing else would bring it the old values of a `reboot` section.
                if self.is_partial && is_overdue {
                    jobs.prompt(job, Prompt::Renew, out);
                }
            }
        }
        Flow::Wait
    }

    /// Has each section verified that asks for it, and then stores the values as proven.
    fn confirm(&mut self, current: &Current, out: &mut Outbox) -> Flow {
        let (schema, layers) = (&current.plan.schema, &current.layers);
        for key in layers.on_trial(schema) {
            let verify = schema.section(key.section()).and_then(|section| section.verify.as_ref());
            let is_verified = self.verified.iter().any(|name| name == key.section());
            if let Some((command, timeout)) = verify.filter(|_| !is_verified) {
                self.verify(key.section(), command, *timeout, current, out);
                return Flow::Wait;
            }
        }
        let confirmed = layers.confirmed(schema);
        if confirmed == *layers {
            return Flow::Continue;
        }
        self.store(confirmed, Stage::Confirming, current, out);
        Flow::Wait
    }

    fn verify(
        &mut self,
        section: &str,
        command: &[String],
        timeout: Span,
        current: &Current,
        out: &mut Outbox,
    ) {
        let (schema, layers) = (&current.plan.schema, &current.layers);
        let sections = [section.to_owned()];
        let mut env = layers.environment(schema, &sections);
        for key in schema.keys_of(&sections) {
            let name = key.short_name().to_ascii_uppercase().replace('-', "_");
            env.extend(
                layers.in_force(key).map(|it| (format!("STOKER_VALUE_{name}"), as_text(it))),
            );
        }
        self.stage = Stage::Verifying(section.into());
        self.show(format!("verifying {section}"), out);
        out.send(Work::Run { errand: Errand::Verify, command: command.into(), env, timeout });
    }

    fn go_back(&mut self, cause: &str, current: &mut Current, out: &mut Outbox) {
        let restored = current.layers.rolled_back(&current.plan.schema);
        self.cause = current.mask(cause);
        let summary = format!("{}; they are withdrawn", self.cause);
        announce("rollback", &summary, out);
        self.answer = Err(summary.into());
        // The plan goes first. Once the stored values are the old ones, nothing would tell a
        // successor that those which this boot began with have failed.
        self.is_partial = current.set_boot_values(restored.boot.clone());
        out.act(Action::StorePlan);
        self.store(restored, Stage::Restoring, current, out);
    }

    fn recovered(&mut self, state: &str, current: &Current, out: &mut Outbox) {
        let summary = current.mask(&format!("{}; the old values are {state}", self.cause));
        out.warn(Topic::Settings, &summary);
        announce("rollback", &summary, out);
        self.answer = Err((summary + &self.quote).into());
    }

    fn wait_for(&mut self, id: JobId, is_settling: bool, jobs: &Jobs, out: &mut Outbox) {
        let Some(job) = jobs.job(id) else { return };
        let (name, state) = (job.name(), jobs.state_of(job));
        let progress = match self.stage {
            Stage::Recovering => format!("going back to the old values: {name} is {state}"),
            _ if is_settling => format!("{name} is ready; waiting to see that it stays up"),
            _ if state == JobState::Ready && job.revisions.is_current() => {
                format!("{name} is ready; waiting for its health checks")
            }
            _ if state == JobState::Ready => {
                format!("waiting for {name} to take up the change, after what it depends on")
            }
            _ => format!("waiting for {name}: {state}"),
        };
        self.show(progress, out);
    }

    fn show(&mut self, progress: String, out: &mut Outbox) {
        if let Some(client) = self.client.filter(|_| progress != self.progress) {
            out.act(Action::Progress(client, progress.clone()));
            self.progress = progress;
        }
    }

    /// Lets the client go. The trial goes on without it.
    fn adjourn(&mut self, name: &str, out: &mut Outbox) {
        if let Some((client, answer)) = self.client.take().zip(self.answer.as_ref().ok()) {
            let waiting = Some(format!("on trial until {name} has started"));
            out.reply(client, Ok(Reply::Changes(Box::new(Changes { waiting, ..answer.clone() }))));
        }
    }
}
