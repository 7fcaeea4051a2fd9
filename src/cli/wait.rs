//! `stoker wait`

use super::{Args, Outcome};
use crate::base::print::say;
use crate::base::time::Span;
use crate::client::{Client, Subject, own_job, until};
use crate::protocol::{BootState, Failure, JobStatus, ReasonCode, Status, SystemState};
use crate::sys::clock;

/// For `stoker run & stoker wait`.
const START_GRACE: Span = Span::seconds(1);

pub fn run(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    let timeout = args.span("timeout")?.unwrap_or(Span::NEVER);
    client.deadline = clock::now() + timeout;
    client.grace = START_GRACE.min(Span(timeout.0 / 2));
    let own = own_job(&client.dir);
    let status = if let Some(verdict) = args.value("image") {
        wait_for_image(&mut client, args, verdict)?
    } else if let Some(name) = args.name() {
        // A step is done only when it has ended; a service may well be ready while it waits.
        let is_vain = |job: &JobStatus| {
            job.reason_code == Some(ReasonCode::GaveUp)
                || (job.is_step && own.as_ref() == Some(&name))
        };
        let is_over = |job: &JobStatus| {
            job.is_up() || job.reason_code == Some(ReasonCode::OnConnection) || is_vain(job)
        };
        let status =
            until(&mut client, Subject::Job(&name), &|status| status.jobs.iter().all(is_over))?;
        match status.jobs.iter().find(|job| !job.is_up() && is_vain(job)) {
            Some(job) if job.pid.is_some() => {
                return Err(Failure::invalid(format!("{name} would wait for itself")));
            }
            Some(job) => {
                return Err(format!("{name} {}", job.reason.as_deref().unwrap_or_default()).into());
            }
            None => status,
        }
    } else {
        let subject = own.as_deref().map_or(Subject::System, Subject::Beside);
        until(&mut client, subject, &|status| {
            (status.settled || status.state == SystemState::Ok) && !status.saving
        })?
    };
    if args.flag("json") {
        say!("{}", status.encode());
    }
    Ok(())
}

/// Where there is no trial, there is nothing to wait for.
fn wait_for_image(client: &mut Client, args: &Args, verdict: &str) -> Result<Status, Failure> {
    if !matches!(verdict, "sound" | "confirmed") || args.name().is_some() {
        return Err(Failure::invalid("--image takes sound or confirmed, and no job's name"));
    }
    let state_of = |status: &Status| status.boot.as_ref().map(|boot| boot.state);
    let status = until(client, Subject::Image, &|status| match state_of(status) {
        None => status.configured,
        Some(BootState::Trial) => false,
        Some(BootState::Sound) => verdict == "sound",
        Some(BootState::Confirmed | BootState::Unprotected | BootState::Rejected) => true,
    })?;
    if state_of(&status) == Some(BootState::Rejected) {
        return Err("this image is rejected".into());
    }
    Ok(status)
}
