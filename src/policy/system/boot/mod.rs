//! This boot's image. A new one is confirmed once what it requires has been sound, and is rejected
//! otherwise. Any other is kept, whatever happens.

mod answer;
mod record;
mod status;
mod verdict;

use crate::base::decode::{is_blank, with_defaults};
use crate::base::time::{Span, Time};
use crate::policy::clock::Clock;
use crate::policy::images::{Identity, OtherSlot};
use crate::policy::outbox::Outbox;
use crate::policy::{ClientId, Current, Errand, Gate, Jobs, Ran, Reply, Topic, Work};
use crate::protocol::{Failure, NO_FALLBACK};
use serde::{Deserialize, Serialize};

/// The pause before a failed command is tried again is a quarter of the time for which it has
/// failed, within these bounds. So an updater that is slow to start is asked soon after.
const SHORTEST_PAUSE: Span = Span(500);
const LONGEST_PAUSE: Span = Span::seconds(60);
/// After so many runs of `reject` with no answer, the reboot goes ahead without it.
const UNANSWERED_REJECTS: u32 = 8;
/// A boot loader that has not been told is taken to give an image at most so many attempts.
const MOST_ATTEMPTS: u32 = 10;

with_defaults! {
    /// What is known of this boot's image. It is stored.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Image {
        stage: Stage,
        clock: Clock,
        /// It was `stoker reject` that decided.
        on_request: bool,
        /// `on_trial` has answered.
        #[serde(skip_serializing_if = "is_blank")]
        answered: bool,
        /// What it said, if it named the image and left the rest to us.
        #[serde(skip_serializing_if = "is_blank")]
        named: Option<Identity>,
        #[serde(skip_serializing_if = "is_blank")]
        other: OtherSlot,
        /// It has been found to be new.
        #[serde(skip_serializing_if = "is_blank")]
        is_new: bool,
        /// It is to be confirmed, however its jobs fare from now on.
        #[serde(skip_serializing_if = "is_blank")]
        is_kept: bool,
        /// The verdict's command has failed, so the verdict may still change.
        #[serde(skip_serializing_if = "is_blank")]
        is_open: bool,
        /// Nobody has seen how a `reject` ended, so it may have worked.
        #[serde(skip_serializing_if = "is_blank")]
        may_be_told: bool,
        /// It is rejected, and the boot loader has not been told. Each reboot costs it one attempt.
        #[serde(skip_serializing_if = "is_blank")]
        is_untold: bool,
        /// The state folder has it as confirmed.
        #[serde(skip_serializing_if = "is_blank")]
        is_on_record: bool,
        /// When it was first found sound.
        #[serde(skip_serializing_if = "is_blank")]
        sound_at: Option<Time>,
        /// Why the device could not fall back.
        #[serde(skip_serializing_if = "is_blank")]
        problem: Option<String>,
    }
}

impl Image {
    /// Leaves out the one long text, for a memo that needs its room for a reboot's command.
    pub(super) fn shorten(&mut self) {
        self.problem.iter_mut().for_each(String::clear);
    }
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
    /// The updater has never said that the image is on trial, so only the count bounds the reboots.
    Unanswered,
    OnRequest,
}

/// The last command has failed.
#[derive(Clone, Copy)]
struct Retry {
    stage: Stage,
    failing_since: Time,
    due: Time,
}

#[derive(Default)]
pub struct Boot {
    pub containers: Option<crate::policy::containers::Witness>,
    pub(super) image: Image,
    retry: Option<Retry>,
    unanswered_rejects: u32,
    /// `on_trial` has been run for an image that was confirmed without its answer.
    has_asked_late: bool,
    /// The reason for the verdict, and what `confirm` has said that it waits for.
    why: String,
    awaited: Option<String>,
    recorder: record::Recorder,
    /// Those who wait for a `confirm` or a `reject`.
    clients: Vec<ClientId>,
}

impl Boot {
    pub(super) fn resume(&mut self, mut image: Image, out: &mut Outbox) {
        image.is_open |= !image.answered && !image.on_request && image.stage == Stage::Rejecting;
        image.may_be_told |= image.stage == Stage::Rejecting && !image.is_open;
        self.image = image;
        self.report_problem(out);
    }

    pub fn is_confirmed(&self) -> bool {
        self.image.stage == Stage::Confirmed
    }

    /// Whether a reboot would cost an attempt of an image that may have no other to fall back to.
    pub(super) fn forbids_reboots(&self, current: &Current) -> bool {
        current.plan.boot.as_ref().is_some_and(|boot| boot.counts_every_boot)
            && !self.is_confirmed()
            && !self.image.is_new
    }

    /// The updater may take an empty slot for good, and nothing shows yet that this image is new.
    fn may_be_alone(&self, current: &Current) -> bool {
        (self.forbids_reboots(current) || self.image.named.is_some())
            && self.image.other != OtherSlot::Good
            && self.is_on_trial(current) != Some(true)
    }

    pub(super) fn rejection(&self) -> Option<Rejection> {
        let kind = match (self.image.on_request, self.image.answered) {
            (true, _) => Rejection::OnRequest,
            (false, true) => Rejection::Automatic,
            (false, false) => Rejection::Unanswered,
        };
        (self.image.stage == Stage::Rejected).then_some(kind)
    }

    pub fn order(
        &mut self,
        client: ClientId,
        confirm: bool,
        current: &Current,
        out: &mut Outbox,
    ) -> Result<Option<Reply>, Failure> {
        if current.plan.boot.is_none() {
            return Err("there is no [boot] in the configuration".into());
        }
        let wanted = if confirm { Stage::Confirming } else { Stage::Rejecting };
        let is_old = self.image.answered && !self.image.is_new;
        match self.image.stage {
            Stage::Confirmed if confirm => {}
            Stage::Confirmed => return Err("this image is not on trial".into()),
            Stage::Confirming if is_old && !confirm => {
                return Err("this image is not on trial".into());
            }
            Stage::Rejecting if confirm && self.image.may_be_told => {
                return Err("the boot loader may have been told to leave this image".into());
            }
            Stage::Rejected if confirm => return Err("this image has been rejected".into()),
            Stage::Rejected => {
                self.image.on_request = true;
                return Ok(Some(Reply::Done));
            }
            stage if stage != wanted && out.is_running(Errand::Boot) => {
                return Err(Failure::busy("a boot command is running"));
            }
            Stage::Asking if self.retry.is_none() => {
                return Err(Failure::busy("a boot command is running"));
            }
            Stage::Trial if self.awaits_images(current) => {
                return Err(Failure::busy("the state folder is being read"));
            }
            Stage::Asking | Stage::Trial if !confirm && self.may_be_alone(current) => {
                return Err("no other slot is known to boot".into());
            }
            Stage::Asking | Stage::Trial | Stage::Confirming | Stage::Rejecting => {
                self.enter(wanted, "on request", out);
                self.retry = None;
                self.image.on_request = !confirm;
                self.image.is_kept = confirm;
            }
        }
        self.clients.push(client);
        Ok(None)
    }

    fn enter(&mut self, stage: Stage, why: &str, out: &mut Outbox) {
        if std::mem::replace(&mut self.image.stage, stage) == stage {
            return;
        }
        self.awaited = None;
        self.recorder.look_again();
        // An updater that is asked anew has not got better by that.
        if stage != Stage::Asking {
            out.report(Topic::Boot, None);
        }
        let news = match stage {
            Stage::Asking | Stage::Trial if why.is_empty() => return,
            Stage::Asking | Stage::Trial => "this image is on trial: ",
            Stage::Confirming => "confirming this image: ",
            Stage::Confirmed if self.image.problem.is_some() => "this image is kept",
            Stage::Confirmed => "this image is confirmed",
            Stage::Rejecting => "rejecting this image: ",
            Stage::Rejected => "this image is rejected",
        };
        if !why.is_empty() {
            self.why = why.into();
        }
        out.log("boot", &format!("{news}{why}"));
    }

    pub(super) fn advance(&mut self, current: &Current, jobs: &mut Jobs, out: &mut Outbox) {
        let plan = &current.plan;
        if let Some(boot) = plan.boot.as_ref().filter(|_| !out.is_running(Errand::Boot)) {
            self.judge(boot, current, jobs, out);
        }
        self.record(current, out);
        // Without a valid configuration, there is no telling that it has no [boot].
        let is_safe = (self.is_confirmed() && self.is_recorded())
            || (plan.boot.is_none() && current.gate == Gate::Open);
        jobs.set_image_confirmed(is_safe, out);
        let Some(boot) = &plan.boot else {
            return self.dismiss("there is no [boot] any more", out);
        };
        let command = match self.image.stage {
            Stage::Asking => &boot.on_trial,
            Stage::Confirming => &boot.confirm,
            Stage::Rejecting => &boot.reject,
            // The record needs its name.
            Stage::Confirmed if !self.image.answered && !self.has_asked_late => &boot.on_trial,
            Stage::Confirmed if !self.is_being_recorded(out) => return self.answer_clients(out),
            Stage::Trial | Stage::Confirmed | Stage::Rejected => return,
        };
        let due = self.retry.map(|retry| retry.due);
        if !out.is_running(Errand::Boot) && out.is_due(due.unwrap_or_default()) {
            self.image.is_open = false;
            out.send(Work::Run {
                errand: Errand::Boot,
                command: command.clone(),
                env: Vec::new(),
                timeout: boot.timeout,
            });
        }
    }

    pub fn ran(&mut self, ran: &Ran, out: &mut Outbox) {
        let has_succeeded = ran.code == Some(0);
        match self.image.stage {
            Stage::Asking if ran.has_no_answer() => self.failed("on_trial", ran, out),
            Stage::Asking => {
                self.retry = None;
                self.image.is_new = false;
                self.take_answer(ran);
                self.take_problem(ran, out);
                self.enter(if has_succeeded { Stage::Trial } else { Stage::Confirmed }, "", out);
            }
            Stage::Confirming if has_succeeded => {
                self.retry = None;
                self.enter(Stage::Confirmed, "", out);
            }
            Stage::Confirming => self.failed("confirm", ran, out),
            Stage::Rejecting if has_succeeded => {
                self.enter(Stage::Rejected, "", out);
                self.answer_clients(out);
            }
            Stage::Rejecting => self.reject_failed(ran, out),
            Stage::Confirmed => {
                self.has_asked_late = true;
                if !ran.has_no_answer() {
                    self.take_answer(ran);
                }
            }
            Stage::Trial | Stage::Rejected => {}
        }
    }

    fn take_answer(&mut self, ran: &Ran) {
        let (named, other) = ran.image().unzip();
        self.image.answered = true;
        self.image.named = named;
        self.image.other = other.unwrap_or_default();
        self.recorder.look_again();
    }

    fn take_problem(&mut self, ran: &Ran, out: &mut Outbox) {
        self.image.problem = ran.problem().map(Into::into);
        self.report_problem(out);
    }

    fn report_problem(&self, out: &mut Outbox) {
        let text = |problem| format!("{NO_FALLBACK}{problem}");
        out.report(Topic::Fallback, self.image.problem.as_ref().map(text));
    }

    fn reject_failed(&mut self, ran: &Ran, out: &mut Outbox) {
        if let Some(problem) = ran.problem() {
            self.take_problem(ran, out);
            self.dismiss(problem, out);
            return self.enter(Stage::Confirmed, "", out);
        }
        self.unanswered_rejects = if ran.has_no_answer() { self.unanswered_rejects + 1 } else { 0 };
        let most = if self.image.answered { UNANSWERED_REJECTS } else { 1 };
        self.image.may_be_told =
            ran.code.is_none() || (self.image.may_be_told && ran.has_no_answer());
        // The user is told that it failed, and must not be surprised by it later.
        if !self.image.may_be_told && std::mem::take(&mut self.image.on_request) {
            self.dismiss(&format!("boot.reject failed: {}", ran.summary), out);
            self.reopen("its reject has failed", out);
        } else if self.unanswered_rejects >= most && self.image.is_new {
            self.leave_untold(&ran.summary, out);
        } else {
            // If it is sound, a refusal gives `confirm` another `deadline`.
            self.image.sound_at.take_if(|_| !ran.has_no_answer());
            self.failed("reject", ran, out);
        }
    }

    fn leave_untold(&mut self, cause: &str, out: &mut Outbox) {
        out.log("boot", &format!("leaving it to the boot loader's count: {cause}"));
        self.image.is_untold = true;
        self.enter(Stage::Rejected, "", out);
    }

    /// How many reboots in a row may follow a reject. Even where no other is allowed, a rejected
    /// image has to be left.
    pub(super) fn most_reboots(&self, max: u32) -> u32 {
        max.max(if self.image.is_untold { MOST_ATTEMPTS } else { 1 })
    }

    /// Takes back a verdict whose command has failed.
    fn reopen(&mut self, why: &str, out: &mut Outbox) {
        self.enter(if self.image.answered { Stage::Trial } else { Stage::Asking }, why, out);
    }

    fn failed(&mut self, key: &str, ran: &Ran, out: &mut Outbox) {
        let stage = self.image.stage;
        let failing_since = self.retry.map_or(out.now, |retry| retry.failing_since);
        let pause = Span((out.now - failing_since).0 / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.retry = Some(Retry { stage, failing_since, due: out.now + pause });
        self.image.is_open = !(stage == Stage::Rejecting && self.image.may_be_told);
        self.awaited = ran.awaited().map(|what| format!("waiting {what}"));
        let cause = format!("boot.{key} failed, and is tried again: {}", ran.summary);
        self.dismiss(&self.awaited.clone().unwrap_or(cause.clone()), out);
        out.report(Topic::Boot, self.awaited.is_none().then_some(cause));
    }

    fn answer_clients(&mut self, out: &mut Outbox) {
        match self.image.problem.clone().filter(|_| self.is_confirmed()) {
            Some(problem) => self.dismiss(&format!("no image is confirmed here: {problem}"), out),
            None => self.clients.drain(..).for_each(|client| out.reply(client, Ok(Reply::Done))),
        }
    }

    pub(super) fn dismiss(&mut self, cause: &str, out: &mut Outbox) {
        self.clients.drain(..).for_each(|client| out.reply(client, Err(cause.into())));
    }
}
