//! What each request does, and when it is refused.

use super::core::Core;
use super::job::Prompt;
use super::{
    Action, ClientId, Ending, Errand, Gate, Hold, Job, Memory, Order, Policy, Reply, Role, Topic,
};
use crate::base::suggest::near_miss;
use crate::base::time::Span;
use crate::plan::Run;
use crate::protocol::{Failure, JobStatus, Kind, Request, Setting, StopFor, Switch};
use nix::sys::signal::Signal;

/// The others are of use while a configuration is slow to read.
fn needs_plan(request: &Request) -> bool {
    match request {
        Request::Start(_)
        | Request::Restart(_)
        | Request::Again(_)
        | Request::Reload(_)
        | Request::Stop(..)
        | Request::Switch { .. }
        | Request::Logs(None)
        | Request::Get(_)
        | Request::Change { .. }
        | Request::End { .. }
        | Request::Acknowledge
        | Request::Confirm
        | Request::Reject => true,
        Request::Status { .. }
        | Request::StatusBeside { .. }
        | Request::Kill(..)
        | Request::Logs(Some(_))
        | Request::Read(_)
        | Request::ReloadConfig
        | Request::Reexec
        | Request::Shutdown => false,
    }
}

impl Policy {
    /// Whether this is a time for such a request.
    pub fn admit(&self, request: &Request) -> Result<(), Failure> {
        let ends = request.is_ending();
        if !request.is_question() && !ends && self.core.jobs.shutdown().is_some() {
            return Err("the system is shutting down, or has stopped".into());
        }
        if needs_plan(request) { self.has_plan() } else { Ok(()) }
    }

    /// Until the first reading ends the plan is blank, and an answer from it would be wrong.
    fn has_plan(&self) -> Result<(), Failure> {
        match (self.core.current.gate, self.core.jobs.shutdown()) {
            (Gate::Reading, None) => Err(Failure::busy("the configuration is being read")),
            (Gate::Reading, Some(_)) => {
                Err("the system was shut down before its configuration was read".into())
            }
            (Gate::Closed | Gate::Open, _) => Ok(()),
        }
    }

    /// The one, or all.
    pub fn jobs_named(&self, name: Option<&str>) -> Result<Vec<&Job>, Failure> {
        name.map_or_else(
            || Ok(self.core.jobs.iter().collect()),
            |name| Ok(vec![self.job_named(name)?]),
        )
    }

    fn job_named(&self, name: &str) -> Result<&Job, Failure> {
        self.core.jobs.find(name).ok_or_else(|| {
            if let Err(failure) = self.has_plan() {
                return failure;
            }
            let known: Vec<&str> = self.core.jobs.iter().map(Job::name).collect();
            let error = self.core.current.errors.first();
            let error = error.map(|error| format!("\nthe configuration is invalid: {error}"));
            let hint = near_miss(name, &known) + &error.unwrap_or_default();
            Failure::invalid(format!("unknown job \"{name}\"{hint}"))
        })
    }

    pub(super) fn request(&mut self, client: ClientId, request: Request, caller: &str) {
        if matches!(request, Request::Start(_) | Request::Restart(_) | Request::Reload(_)) {
            self.loader.copies.outdated();
        }
        let outcome = self.admit(&request).and_then(|()| self.carry_out(client, request, caller));
        if let Some(answer) = outcome.transpose() {
            self.core.out.reply(client, answer);
        }
    }

    /// `None` means that the answer is sent some other way.
    fn carry_out(
        &mut self,
        client: ClientId,
        request: Request,
        caller: &str,
    ) -> Result<Option<Reply>, Failure> {
        if let Some((name, order)) = self.order_in(&request)? {
            return self.order(client, name, order, caller).map(|()| None);
        }
        let loading = self.loader.is_busy();
        let Core { current, jobs, out } = &mut self.core;
        let news = (!request.is_question()).then(|| format!("{} by {caller}", request.verb()));
        let is_retried = matches!(request, Request::Change { .. } | Request::Reexec);
        // One that is told to try again would otherwise fill the log.
        if let Some(news) = news.filter(|_| !is_retried || !(loading || self.changer.is_busy(out)))
        {
            out.log("request", &news);
        }
        match request {
            Request::ReloadConfig => self.loader.load(&mut self.core, Some(client)),
            Request::Change { edits, how } => {
                self.changer.change(&mut self.core, client, &edits, how, loading)?
            }
            Request::Get(key) => return self.get(key.as_deref()).map(Some),
            Request::Reexec => {
                self.obstacle_to_upgrade()?;
                self.system.upgrade.begin(client, &mut self.core.out)?;
            }
            Request::Shutdown => {
                self.system.shut_down(None, jobs, out);
                return Ok(Some(Reply::Done));
            }
            Request::End { power, reason, by, argument } => {
                let reason =
                    if reason.is_empty() { format!("asked for by {caller}") } else { reason };
                let mut ending = Ending { by, argument, ..Ending::new(power, &reason, current) };
                ending.command.take_if(|_| ending.argument.is_some());
                self.system.shut_down(Some(ending), jobs, out);
                return Ok(Some(Reply::Done));
            }
            Request::Acknowledge => self.losses.acknowledge(client, current, out.now)?,
            Request::Confirm => return self.system.boot.order(client, true, current, out),
            Request::Reject => return self.system.boot.order(client, false, current, out),
            _ => return Err("the loop answers that".into()),
        }
        Ok(None)
    }

    /// The job and the order, if the request is one.
    fn order_in<'a>(&self, request: &'a Request) -> Result<Option<(&'a str, Order)>, Failure> {
        Ok(Some(match request {
            Request::Start(name) => (name, Order::Start),
            Request::Restart(name) => (name, Order::Restart),
            Request::Again(name) => (name, Order::Again),
            Request::Reload(name) => (name, Order::Reload),
            Request::Switch { name, to, now } => (name, Order::Switch { to: *to, now: *now }),
            Request::Kill(name, number) => {
                let signal =
                    Signal::try_from(*number).map_err(|_| Failure::invalid("unknown signal"))?;
                (name, Order::Kill(signal))
            }
            Request::Stop(name, how_long) => {
                let span = match how_long {
                    StopFor::Usual => self.job_named(name)?.spec.max_stop,
                    StopFor::Span(span) => *span,
                    StopFor::Forever => Span::NEVER,
                };
                (
                    name,
                    Order::Stop(Hold {
                        until: self.core.out.now + span,
                        forever: *how_long == StopFor::Forever,
                    }),
                )
            }
            _ => return Ok(None),
        }))
    }

    fn refusal(&self, job: &Job, order: Order) -> Option<String> {
        let (current, is_masked) = (&self.core.current, job.intent.is_masked());
        let starts = matches!(order, Order::Start | Order::Restart | Order::Again);
        let enables = matches!(order, Order::Switch { to: Switch::Enabled, .. });
        Some(match order {
            _ if starts && !job.intent.is_configured() => "has no valid configuration".into(),
            _ if (starts || enables) && is_masked => "is masked; see stoker unmask".into(),
            _ if starts && !job.spec.rescue && current.gate != Gate::Open => {
                format!(
                    "cannot start while the configuration is invalid: {}",
                    current.errors.first()?
                )
            }
            _ if enables && job.spec.runs(Run::OnDemand) && !job.spec.has_trigger() => {
                "runs on demand only".into()
            }
            Order::Reload if job.is_at_rest() && !job.phase().is_done() => "is not running".into(),
            Order::Kill(_) if job.process(Role::Main).is_none() => "is not running".into(),
            _ => return None,
        })
    }

    fn order(
        &mut self,
        client: ClientId,
        name: &str,
        mut order: Order,
        caller: &str,
    ) -> Result<(), Failure> {
        let job = self.job_named(name)?;
        if order == Order::Reload && job.spec.reload.is_none() {
            return Err(Failure::unsupported(format!(
                "{name} has no reload key in its configuration"
            )));
        }
        if let Some(cause) = self.refusal(job, order) {
            return Err(format!("{name} {cause}").into());
        }
        // Only `unmask` ends a mask, and it ends nothing else.
        if let Order::Switch { to, .. } = &mut order {
            match (*to, job.intent.switch().unwrap_or_default()) {
                (Switch::Disabled, Switch::Masked) => *to = Switch::Masked,
                (Switch::AsConfigured, old @ (Switch::Enabled | Switch::Disabled)) => *to = old,
                _ => {}
            }
        }
        let (id, failed_before) = (job.id, Some(job.attempts.failed()));
        // A job that has never started is not restarted by this.
        let is_restart =
            matches!(order, Order::Restart | Order::Again) && job.attempts.starts() > 0;
        let Core { jobs, out, .. } = &mut self.core;
        let message = format!("{} by {caller}", order.verb());
        out.act(Action::Log { job: Some(name.into()), event: "request", message: message.clone() });
        if is_restart {
            let (kind, job) = (Kind::Restart, Some(id));
            out.act(Action::Remember(Memory { kind, job, cause: message, ..Memory::default() }));
        }
        jobs.prompt(id, Prompt::Order(order), out);
        let status = self.core.jobs.job(id).map(|job| self.describe(job, self.core.out.now));
        let answer = Box::new(JobStatus { failed_before, ..status.unwrap_or_default() });
        let Core { current, jobs, out } = &mut self.core;
        self.holds.reply_when_stored(client, answer, jobs.job(id), current, out);
        Ok(())
    }

    /// `wanted` is a key, a whole section, or nothing for all.
    fn get(&self, wanted: Option<&str>) -> Result<Reply, Failure> {
        let current = &self.core.current;
        let (schema, layers) = (&current.plan.schema, &current.layers);
        if let Some(name) = wanted.filter(|name| schema.section(name).is_none()) {
            schema.key(name).map_err(Failure::invalid)?;
        }
        if !current.state_known {
            return Err("the settings are not known yet; see stoker status".into());
        }
        let keys = schema
            .keys
            .iter()
            .filter(|key| wanted.is_none_or(|name| name == key.name || name == key.section()));
        let settings = keys.map(|key| {
            let setting = Setting {
                value: key.shown(layers.wanted(key)),
                source: layers.wanted_from(key).map(|(_, layer)| layer.into()),
                in_force: key.shown(layers.in_force(key)),
                pending: layers.wanted(key) != layers.in_force(key),
            };
            (key.name.clone(), setting)
        });
        Ok(Reply::Settings(settings.collect()))
    }

    pub(super) fn obstacle_to_upgrade(&self) -> Result<(), Failure> {
        let core = &self.core;
        // A load that waits for a mount or a slow disk may never end, and the successor takes it up.
        let loading = self.loader.is_busy() && core.current.waiting.is_none();
        let is_writing = [Errand::Holds, Errand::Reboots, Errand::Boot, Errand::Images]
            .iter()
            .any(|errand| core.out.is_running(*errand));
        if core.jobs.shutdown().is_some() {
            Err("the system is shutting down".into())
        } else if loading
            || is_writing
            || self.losses.is_busy(&core.out)
            || self.changer.is_busy(&core.out)
        {
            Err(Failure::busy("a change is under way"))
        } else if core.out.problems.has(Topic::Records) || core.out.problems.has(Topic::Plan) {
            Err("the run state cannot be handed over: it could not be written to the runtime folder".into())
        } else {
            Ok(())
        }
    }
}

impl Order {
    fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Restart | Self::Again => "restart",
            Self::Stop(_) => "stop",
            Self::Reload => "reload",
            Self::Kill(_) => "kill",
            Self::Switch { to: Switch::AsConfigured, .. } => "unmask",
            Self::Switch { to: Switch::Enabled, .. } => "enable",
            Self::Switch { to: Switch::Disabled, .. } => "disable",
            Self::Switch { to: Switch::Masked, .. } => "mask",
        }
    }
}
