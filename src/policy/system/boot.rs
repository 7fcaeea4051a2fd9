//! An image on trial: it is confirmed once what it requires has stayed ready, and rejected otherwise.

use crate::base::time::{Span, Time};
use crate::plan;
use crate::policy::clock::{Clock, Effort};
use crate::policy::{ClientId, Core, Errand, Gate, Job, Ran, Reply, Topic, Work};
use crate::protocol::{BootState, BootStatus, Failure};
use serde::{Deserialize, Serialize};

/// The pause before a command that has failed is tried again doubles from the first to the second.
const RETRY: (Span, Span) = (Span(500), Span::seconds(60));
/// By these `on_trial` says that it cannot tell: try again, cannot run, and not found.
const CANNOT_TELL: [i32; 3] = [75, 126, 127];

/// What is known of this boot's image. It is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Image {
    stage: Stage,
    clock: Clock,
    /// It was `stoker reject` that decided.
    on_request: bool,
}

/// Three of these wait for their command to succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Asking,
    Trial,
    Confirming,
    Confirmed,
    Rejecting,
    Rejected,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rejection {
    Automatic,
    OnRequest,
}

#[derive(Default)]
pub struct Boot {
    pub(super) image: Image,
    /// Of the command that is due.
    failures: u32,
    retry_at: Time,
    /// Those who wait for a `confirm` or a `reject`.
    clients: Vec<ClientId>,
}

/// When the last of the required jobs came up, and which that is.
fn last_up<'a>(core: &Core, boot: &'a plan::Boot) -> (Time, &'a str) {
    let since = |name: &'a String| {
        (core.jobs.find(name).map_or(Time::NEVER, Job::sound_since), name.as_str())
    };
    let last = boot.requires.iter().map(since).max().unwrap_or_default();
    if core.current.gate == Gate::Open { last } else { (Time::NEVER, "the configuration") }
}

impl Boot {
    pub fn status(&self, core: &Core, now: Time) -> Option<BootStatus> {
        let boot = core.current.plan.boot.as_ref()?;
        let (state, reason) = match (self.image.stage, last_up(core, boot)) {
            (Stage::Asking, _) => {
                (BootState::Trial, Some("asking whether this image is on trial".into()))
            }
            (Stage::Trial, (Time::NEVER, name)) => {
                let left = self.image.clock.due(boot.deadline) - now;
                let end = if left.0 > boot.deadline.0 {
                    String::new()
                } else {
                    format!("; rejected in {left}")
                };
                (BootState::Trial, Some(format!("waiting for {name}{end}")))
            }
            (Stage::Trial, (since, _)) => {
                (BootState::Trial, Some(format!("confirmed in {}", since + boot.settle - now)))
            }
            (Stage::Confirming, _) => (BootState::Trial, Some("confirming it".into())),
            (Stage::Rejecting, _) => (BootState::Trial, Some("rejecting it".into())),
            (Stage::Confirmed, _) => (BootState::Confirmed, None),
            (Stage::Rejected, _) => (BootState::Rejected, None),
        };
        Some(BootStatus { state, reason })
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.image.stage == Stage::Confirmed
    }

    pub(super) fn rejection(&self) -> Option<Rejection> {
        let kind = if self.image.on_request { Rejection::OnRequest } else { Rejection::Automatic };
        (self.image.stage == Stage::Rejected).then_some(kind)
    }

    pub fn order(
        &mut self,
        core: &mut Core,
        client: ClientId,
        confirm: bool,
    ) -> Result<Option<Reply>, Failure> {
        if core.current.plan.boot.is_none() {
            return Err("there is no [boot] in the configuration".into());
        }
        let wanted = if confirm { Stage::Confirming } else { Stage::Rejecting };
        match self.image.stage {
            Stage::Confirmed if confirm => return Ok(Some(Reply::Done)),
            Stage::Confirmed => return Err("this image is not on trial".into()),
            Stage::Rejected if confirm => return Err("this image has been rejected".into()),
            Stage::Rejected => self.image.on_request = true,
            stage if stage != wanted && core.is_running(Errand::Boot) => {
                return Err(Failure::busy("a boot command is running"));
            }
            Stage::Asking if self.failures == 0 => {
                return Err(Failure::busy("a boot command is running"));
            }
            Stage::Asking | Stage::Trial | Stage::Confirming | Stage::Rejecting => {
                self.enter(core, wanted, "on request");
                self.image.on_request = !confirm;
                self.clients.push(client);
                return Ok(None);
            }
        }
        Ok(Some(Reply::Done))
    }

    fn enter(&mut self, core: &mut Core, stage: Stage, why: &str) {
        (self.image.stage, self.failures, self.retry_at) = (stage, 0, core.now);
        let news = match stage {
            Stage::Asking | Stage::Trial => "this image is on trial",
            Stage::Confirming => "confirming this image: ",
            Stage::Confirmed => "this image is confirmed",
            Stage::Rejecting => "rejecting this image: ",
            Stage::Rejected => "this image is rejected",
        };
        core.log("boot", &format!("{news}{why}"));
    }

    pub(super) fn advance(&mut self, core: &mut Core) {
        let plan = core.current.plan.clone();
        // Without a valid configuration, there is no telling that it has no [boot].
        let is_safe = self.image.stage == Stage::Confirmed
            || (plan.boot.is_none() && core.current.gate == Gate::Open);
        let (jobs, mut turn) = core.jobs_and_turn();
        jobs.set_image_confirmed(is_safe, &mut turn);
        let Some(boot) = &plan.boot else {
            return self.dismiss(core, "there is no [boot] any more");
        };
        if self.image.stage == Stage::Trial {
            self.judge(core, boot);
        }
        let command = match self.image.stage {
            Stage::Asking => &boot.on_trial,
            Stage::Confirming => &boot.confirm,
            Stage::Rejecting => &boot.reject,
            Stage::Trial | Stage::Confirmed | Stage::Rejected => return,
        };
        if !core.is_running(Errand::Boot) && core.is_due(self.retry_at) {
            core.send(Work::Run {
                errand: Errand::Boot,
                command: command.clone(),
                env: Vec::new(),
                timeout: boot.timeout,
            });
        }
    }

    fn judge(&mut self, core: &mut Core, boot: &plan::Boot) {
        let required = boot.requires.iter().filter_map(|name| core.jobs.find(name));
        let effort = required.map(Job::effort).fold(Effort::default(), Effort::join);
        self.image.clock.follow(effort, core.now);
        let (since, name) = last_up(core, boot);
        let asker = core.jobs.notable().find(|job| job.awaits_confirmation());
        if let Some(why) = asker.map(|job| format!("{} cannot be undone", job.record.name)) {
            self.enter(core, Stage::Confirming, &why);
        } else if since != Time::NEVER {
            // While all is up it gets its chance, whatever the clock says.
            if core.is_due(since + boot.settle) {
                self.enter(
                    core,
                    Stage::Confirming,
                    &format!("all that it requires has been ready for {}", boot.settle),
                );
            }
        } else if core.is_due(self.image.clock.due(boot.deadline))
            && self.image.clock.has_run_out(boot.deadline, effort, core.now)
        {
            self.enter(
                core,
                Stage::Rejecting,
                &format!("{name} has not stayed ready within {}", boot.deadline),
            );
        }
    }

    pub fn ran(&mut self, core: &mut Core, ran: Ran) {
        let (key, next) = match (self.image.stage, ran.code) {
            (Stage::Asking, Some(0)) => ("on_trial", Some(Stage::Trial)),
            (Stage::Asking, code) => (
                "on_trial",
                code.filter(|code| !CANNOT_TELL.contains(code)).map(|_| Stage::Confirmed),
            ),
            (Stage::Confirming, code) => ("confirm", (code == Some(0)).then_some(Stage::Confirmed)),
            (Stage::Rejecting, code) => ("reject", (code == Some(0)).then_some(Stage::Rejected)),
            (Stage::Trial | Stage::Confirmed | Stage::Rejected, _) => return,
        };
        let Some(next) = next else {
            let cause = format!("boot.{key} failed, and is tried again: {}", ran.summary);
            self.retry_at = core.now + RETRY.0.doubled(self.failures).min(RETRY.1);
            self.failures = self.failures.saturating_add(1);
            self.dismiss(core, &cause);
            return core.report(Topic::Boot, Some(cause));
        };
        core.report(Topic::Boot, None);
        self.enter(core, next, "");
        self.clients.drain(..).for_each(|client| core.reply(client, Ok(Reply::Done)));
    }

    pub(super) fn dismiss(&mut self, core: &mut Core, cause: &str) {
        self.clients.drain(..).for_each(|client| core.reply(client, Err(cause.into())));
    }
}
