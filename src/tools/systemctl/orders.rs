//! The verbs that start, stop, reload or signal a job.

use super::view::View;
use super::{NOT_APPLICABLE, Session, fail};
use crate::base::signal;
use crate::base::text::among;
use crate::client::{Subject, order, until};
use crate::protocol::{FAILURE, JobState, JobStatus, Outcome, Request, Status, StopFor, Switch};

impl Session<'_> {
    pub(super) fn act(&mut self, view: &View) -> Outcome {
        let (name, unit, verb) = (view.name.clone(), &view.unit, self.verb);
        let is_down = among(view.states.0, "inactive failed deactivating");
        let is_held = view.job.as_ref().and_then(|job| job.hold).is_some_and(|hold| hold.forever);
        let is_trigger = unit.ends_with(".timer") || unit.ends_with(".path");
        match verb {
            "kill" => self.kill(view),
            "stop" => self.order(view, &Request::Stop(name, StopFor::Usual)),
            _ if verb.starts_with("try-") && is_down => Ok(()),
            _ if view.file_state() == "masked" && is_down => {
                fail(FAILURE, &format!("Failed to {verb} {unit}: Unit {unit} is masked."))
            }
            _ if verb.ends_with("restart") && is_held => fail(
                FAILURE,
                &format!(
                    "Failed to {verb} {unit}: it was stopped for ever, which only `start` ends."
                ),
            ),
            // To start a timer or a path is not to run its job.
            _ if is_trigger && !is_down => Ok(()),
            _ if is_trigger => self.turn(view, Switch::Enabled, true),
            "start" if view.states.1 == "listening" => Ok(()),
            "start" => self.order(view, &Request::Start(name)),
            "reload" => self.reload(view),
            _ if verb.contains("reload") && !is_down => match self.reload(view) {
                Err(failure) if failure.exit == NOT_APPLICABLE => {
                    self.order(view, &Request::Restart(name))
                }
                outcome => outcome,
            },
            _ => self.order(view, &Request::Restart(name)),
        }
    }

    fn kill(&mut self, view: &View) -> Outcome {
        let name = self.options.signal.as_deref().unwrap_or("SIGTERM");
        let Some(signal) = signal::parse(name) else {
            return fail(FAILURE, &format!("Failed to parse signal string \"{name}\"."));
        };
        match view.job.as_ref().and_then(|job| job.pid) {
            None if self.options.main_only => fail(
                FAILURE,
                &format!("Failed to kill unit {}: No main process to kill", view.unit),
            ),
            None => Ok(()),
            Some(_) => self.order(view, &Request::Kill(view.name.clone(), signal as i32)),
        }
    }

    fn reload(&mut self, view: &View) -> Outcome {
        let unit = view.unit.as_str();
        match self.order(view, &Request::Reload(view.name.clone())) {
            Err(failure) if failure.unsupported => fail(
                NOT_APPLICABLE,
                &format!(
                    "Failed to reload {unit}: Job type reload is not applicable for unit {unit}."
                ),
            ),
            Err(_) if view.states.0 == "inactive" => {
                fail(FAILURE, &format!("{unit} is not active, cannot reload."))
            }
            outcome => outcome,
        }
    }

    pub(super) fn order(&mut self, view: &View, request: &Request) -> Outcome {
        let name = view.name.as_str();
        let Err(failure) = order(&mut self.client, name, request, !self.options.no_block) else {
            return Ok(());
        };
        if failure.unsupported {
            return Err(failure);
        }
        if let (Request::Start(_) | Request::Restart(_), Ok(then)) =
            (request, self.client.status(Some(name)))
        {
            // What the attempt left is still being ended, and the next command may ask for the state.
            let starts = |status: &Status| status.job(name).map(|job| job.starts);
            let is_ending = |job: &JobStatus| {
                job.state == JobState::Stopping
                    || (job.state == JobState::Running && job.pid.is_none())
            };
            let is_over = |now: &Status| {
                starts(now) != starts(&then) || !now.job(name).is_some_and(is_ending)
            };
            let _ = until(&mut self.client, Subject::Job(name), &is_over);
        }
        let cause = failure.message.lines().next().unwrap_or_default();
        fail(
            FAILURE,
            &format!(
                "Job for {} failed because {cause}.\nSee \"stoker status {name}\" and \"stoker logs {name}\" for details.",
                view.unit
            ),
        )
    }
}
