//! Follows the status until something holds.

use super::{Client, RESTART_GRACE};
use crate::base::time::Span;
use crate::protocol::{Failure, JobState, JobStatus, Request, Status, SystemState};
use crate::sys::clock;

const PAUSE: Span = Span(10);

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    System,
    Image,
    Job(&'a str),
    /// The system, but for this job and those that wait for it.
    Beside(&'a str),
}

/// Returns the first status for which `done` holds. It outlasts a restart of the supervisor, but not
/// a shutdown.
pub fn until(
    client: &mut Client,
    subject: Subject<'_>,
    done: &dyn Fn(&Status) -> bool,
) -> Result<Status, Failure> {
    let mut seen = None;
    loop {
        let status = client.ask_for_status(&match subject {
            Subject::System | Subject::Image => Request::Status { name: None, seen },
            Subject::Job(name) => Request::Status { name: Some(name.into()), seen },
            Subject::Beside(job) => Request::StatusBeside { job: job.into(), seen },
        })?;
        if done(&status) {
            return Ok(status);
        }
        if status.state == SystemState::Stopped {
            return Err("the system has shut down".into());
        }
        client.show(awaited(&status, subject));
        if clock::now() >= client.deadline {
            return Err(client.timed_out());
        }
        (seen, client.grace) = (Some(status.revision), RESTART_GRACE);
        std::thread::sleep(PAUSE.duration());
    }
}

fn awaited(status: &Status, subject: Subject<'_>) -> String {
    if let (Subject::Image, Some(boot)) = (subject, &status.boot) {
        return format!("waiting for the image: {}", boot.reason.as_deref().unwrap_or_default());
    }
    let stopping = status.state == SystemState::Stopping;
    let is_outstanding = |job: &&JobStatus| match (subject, job.state) {
        (Subject::Job(_), _) => true,
        (Subject::Beside(own), _) if own == job.name => false,
        (_, JobState::Stopping) => true,
        (_, JobState::Starting | JobState::Running | JobState::Backoff) => !stopping,
        _ => false,
    };
    let Some(job) = status.jobs.iter().find(is_outstanding) else {
        let reason = status.reasons.first().filter(|_| !stopping);
        return format!(
            "waiting for the system: {}",
            reason.map_or(status.state.word(), String::as_str)
        );
    };
    let reason = job.reason.as_ref().map(|reason| format!(" ({reason})"));
    format!("waiting for {}: {}{}", job.name, job.state, reason.unwrap_or_default())
}
