//! What each request does.

use super::Runtime;
use super::control::ClientId;
use crate::base::suggest::near_miss;
use crate::base::time::Span;
use crate::policy::{Gate, Hold, Job, JobEvent, Order, Role};
use crate::protocol::{Failure, NO_RELOAD, Request, StopFor, object};
use crate::store::paths;
use nix::sys::signal::Signal;
use serde_json::Value;

/// The others are of use while a configuration is slow to read.
fn needs_plan(request: &Request) -> bool {
    match request {
        Request::Start(_)
        | Request::Restart(_)
        | Request::Reload(_)
        | Request::Stop(..)
        | Request::Logs(None)
        | Request::Get(_)
        | Request::Change { .. } => true,
        Request::Status { .. }
        | Request::Kill(..)
        | Request::Logs(Some(_))
        | Request::ReloadConfig
        | Request::Reexec
        | Request::Shutdown => false,
    }
}

impl Runtime {
    /// `None` means that the answer is sent some other way.
    pub(super) fn carry_out(
        &mut self,
        client: ClientId,
        request: Request,
    ) -> Result<Option<Value>, Failure> {
        if !request.is_question() && request != Request::Shutdown {
            if self.policy.shutdown().is_some() {
                return Err("the system is shutting down, or has stopped".into());
            }
            self.control.has_room_to_wait()?;
        }
        if needs_plan(&request) {
            self.has_plan()?;
        }
        match request {
            Request::Status { name, seen } => self.send_status(client, name, seen),
            Request::Start(name) => self.order(client, &name, Order::Start)?,
            Request::Restart(name) => self.order(client, &name, Order::Restart)?,
            Request::Reload(name) => self.order(client, &name, Order::Reload)?,
            Request::Stop(name, how_long) => {
                let span = match how_long {
                    StopFor::Usual => self.job_named(&name)?.spec.max_stop,
                    StopFor::Span(span) => span,
                    StopFor::Forever => Span::NEVER,
                };
                self.order(
                    client,
                    &name,
                    Order::Stop(Hold {
                        until: self.now + span,
                        forever: how_long == StopFor::Forever,
                    }),
                )?;
            }
            Request::Kill(name, number) => {
                let signal =
                    Signal::try_from(number).map_err(|_| Failure::invalid("unknown signal"))?;
                self.order(client, &name, Order::Kill(signal))?;
            }
            Request::Logs(name) => return self.logs(name.as_deref()).map(Some),
            Request::ReloadConfig => self.load(Some(client)),
            Request::Reexec => self.begin_upgrade(client)?,
            Request::Shutdown => {
                self.begin_shutdown();
                return Ok(Some(object(&mut [])));
            }
            Request::Get(key) => return self.get(key.as_deref()).map(Some),
            Request::Change { edits, dry_run } => {
                return self.change_settings(client, &edits, dry_run);
            }
        }
        Ok(None)
    }

    /// Until the first reading ends the plan is blank, and an answer from it would be wrong.
    fn has_plan(&self) -> Result<(), Failure> {
        match (self.current.gate, self.policy.shutdown()) {
            (Gate::Reading, None) => Err(Failure::busy("the configuration is being read")),
            (Gate::Reading, Some(_)) => {
                Err("the system was shut down before its configuration was read".into())
            }
            (Gate::Closed | Gate::Open, _) => Ok(()),
        }
    }

    pub(super) fn job_named(&self, name: &str) -> Result<&Job, Failure> {
        self.policy.find(name).ok_or_else(|| {
            if let Err(failure) = self.has_plan() {
                return failure;
            }
            let known: Vec<&str> = self.policy.jobs().map(|job| job.record.name.as_str()).collect();
            let error = self
                .current
                .errors
                .first()
                .map(|error| format!("\nthe configuration is invalid: {error}"));
            Failure::invalid(format!(
                "unknown job \"{name}\"{}{}",
                near_miss(name, &known),
                error.unwrap_or_default()
            ))
        })
    }

    fn order(&mut self, client: ClientId, name: &str, order: Order) -> Result<(), Failure> {
        let job = self.job_named(name)?;
        let refusal = match order {
            Order::Start | Order::Restart if job.retired => {
                Some("has no valid configuration".into())
            }
            Order::Start | Order::Restart if !job.spec.rescue => {
                self.current.errors.first().filter(|_| self.current.gate != Gate::Open).map(
                    |error| format!("cannot start while the configuration is invalid: {error}"),
                )
            }
            Order::Reload if job.spec.reload.is_none() => Some(NO_RELOAD.into()),
            Order::Reload if job.is_at_rest() => Some("is not running".into()),
            Order::Kill(_) if job.process(Role::Main).is_none() => Some("is not running".into()),
            Order::Start | Order::Restart | Order::Reload | Order::Stop(_) | Order::Kill(_) => None,
        };
        if let Some(cause) = refusal {
            return Err(format!("{name} {cause}").into());
        }
        let (id, failed) = (job.id, job.record.failed);
        self.tell_job(id, JobEvent::Ordered(order));
        let mut answer = self.policy.job(id).map_or(object(&mut []), |job| self.describe(job));
        answer["failed_before"] = failed.into();
        self.reply_when_hold_is_stored(client, name, answer);
        Ok(())
    }

    fn logs(&mut self, name: Option<&str>) -> Result<Value, Failure> {
        let jobs: Vec<&Job> = match name {
            Some(name) => vec![self.job_named(name)?],
            None => self.policy.jobs().collect(),
        };
        let names = jobs.iter().map(|job| job.record.name.as_str()).collect();
        for id in jobs.iter().map(|job| job.id).collect::<Vec<_>>() {
            self.flush_output(id);
        }
        let last_lines = name.map(|name| self.last_lines(name));
        Ok(object(&mut [
            ("jobs", names),
            ("last_lines", last_lines.into()),
            ("state_dir", self.current.state_dir().into()),
            ("state_doubt", self.doubt_of_state_dir().into()),
            ("config", self.source.path.as_str().into()),
            ("preset", self.source.preset.as_deref().into()),
        ]))
    }

    /// Why the state folder may not be the true one.
    fn doubt_of_state_dir(&self) -> Option<String> {
        let current = &self.current;
        let waiting = self.loader.waiting.as_ref().filter(|_| !current.state_known);
        let cause =
            waiting.or(paths::doubt_of_state_dir(&current.plan.supervisor, &current.errors));
        cause.map(|cause| current.mask(cause))
    }

    /// `wanted` is a key, a whole section, or nothing for all.
    fn get(&self, wanted: Option<&str>) -> Result<Value, Failure> {
        let (schema, layers) = (&self.current.plan.schema, &self.current.layers);
        if let Some(name) = wanted.filter(|name| schema.section(name).is_none()) {
            schema.key(name).map_err(Failure::invalid)?;
        }
        if !self.current.state_known {
            return Err("the settings are not known yet; see stoker status".into());
        }
        let mut settings = object(&mut []);
        for key in schema
            .keys
            .iter()
            .filter(|key| wanted.is_none_or(|name| name == key.name || name == key.section()))
        {
            settings[&key.name] = object(&mut [
                ("value", key.shown(layers.wanted(key))),
                ("source", layers.wanted_from(key).map(|(_, layer)| layer).into()),
                ("in_force", key.shown(layers.in_force(key))),
                ("pending", (layers.wanted(key) != layers.in_force(key)).into()),
            ]);
        }
        Ok(settings)
    }
}
