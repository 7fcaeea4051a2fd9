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
        show_awaited(client, &status, subject);
        if clock::now() >= client.deadline {
            return Err(client.timed_out());
        }
        (seen, client.grace) = (Some(status.revision), RESTART_GRACE);
        std::thread::sleep(PAUSE.duration());
    }
}

fn show_awaited(client: &mut Client, status: &Status, subject: Subject<'_>) {
    if let (Subject::Image, Some(boot)) = (subject, &status.boot) {
        return client.show(format!(
            "waiting for the image: {}",
            boot.reason.as_deref().unwrap_or_default()
        ));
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
        return client.show(format!(
            "waiting for the system: {}",
            reason.map_or(status.state.word(), String::as_str)
        ));
    };
    let text = |reason: Option<&String>| {
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("waiting for {}: {}{reason}", job.name, job.state)
    };
    // The reason of a backoff has a countdown.
    let gist = if job.state == JobState::Backoff { &job.last_failure } else { &job.reason };
    client.show_with_detail(text(gist.as_ref()), text(job.reason.as_ref()));
}
