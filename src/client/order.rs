//! Gives an order for a job, and waits for its result.

use super::{Client, RESTART_GRACE, Subject, until};
use crate::protocol::{Failure, JobState, JobStatus, Places, ReasonCode, Request, Status, Switch};

/// Gives an order for the job `name`, and returns the job's part of the status.
pub fn order(
    client: &mut Client,
    name: &str,
    request: &Request,
    wait: bool,
) -> Result<JobStatus, Failure> {
    let ordered = JobStatus { name: name.into(), ..client.ask(request)? };
    if wait { await_result(client, request, ordered) } else { Ok(ordered) }
}

/// `ordered` is what [`order`] has returned without waiting.
pub fn await_result(
    client: &mut Client,
    request: &Request,
    ordered: JobStatus,
) -> Result<JobStatus, Failure> {
    let is_stop = match request {
        Request::Kill(..) | Request::Switch { now: false, .. } => return Ok(ordered),
        Request::Switch { .. } => ordered.enabled != Switch::Enabled,
        _ => matches!(request, Request::Stop(..)),
    };
    let name = &ordered.name;
    let has_failed = |job: &JobStatus| Some(job.failed) != ordered.failed_before;
    let is_triggered = |job: &JobStatus| {
        let waits = matches!(
            job.reason_code,
            Some(ReasonCode::OnConnection | ReasonCode::OnEvent | ReasonCode::Scheduled)
        );
        waits
            && !job.pending
            && (matches!(request, Request::Switch { .. })
                || job.starts > ordered.starts
                || !job.is_step)
    };
    let is_over = |status: &Status| {
        status.job(name).is_none_or(|job| {
            let at_rest =
                matches!(job.state, JobState::Stopped | JobState::Waiting | JobState::Done);
            let is_off = job.hold.is_some()
                || matches!(job.reason_code, Some(ReasonCode::Disabled | ReasonCode::Masked));
            // Somebody else's order, or the end of a short stop, may overtake ours.
            if is_stop {
                at_rest
                    || (job.hold.is_none() && job.enabled == Switch::Enabled)
                    || (job.hold.is_none() && ordered.hold.is_some())
            } else {
                job.is_up() || is_triggered(job) || has_failed(job) || (at_rest && is_off)
            }
        })
    };
    client.grace = RESTART_GRACE;
    let job = until(client, Subject::Job(name), &is_over)?.jobs.pop().unwrap_or_default();
    if is_stop {
        Ok(job)
    } else if has_failed(&job) {
        Err(failure_of(client, &job))
    } else if !job.is_up() && !is_triggered(&job) {
        Err(format!("{name} was stopped meanwhile").into())
    } else if let Some(cause) =
        job.reload_failure.as_ref().filter(|_| matches!(request, Request::Reload(_)))
    {
        Err(format!("{name} was not reloaded: {cause}").into())
    } else {
        Ok(job)
    }
}

fn failure_of(client: &mut Client, job: &JobStatus) -> Failure {
    let places: Places = client.ask(&Request::Logs(Some(job.name.clone()))).unwrap_or_default();
    let lines: String =
        places.last_lines.iter().flatten().map(|line| format!("\n  {line}")).collect();
    let is_final = matches!(job.reason_code, Some(ReasonCode::GaveUp | ReasonCode::Scheduled));
    let outlook = if is_final { "" } else { "; stoker keeps trying" };
    format!(
        "{} failed: {}{outlook}{lines}",
        job.name,
        job.last_failure.as_deref().unwrap_or_default()
    )
    .into()
}
