//! Gives an order for a job, and waits for its result.

use super::{Client, is_up, job_in, text, until};
use crate::protocol::{Failure, Request, texts};
use serde_json::Value;

/// Gives an order for the job `name`, and returns the job's part of the status.
pub fn order(
    client: &mut Client,
    name: &str,
    request: &Request,
    wait: bool,
) -> Result<Value, Failure> {
    let ordered = client.ask(request)?;
    if !wait || matches!(request, Request::Kill(..)) {
        return Ok(ordered);
    }
    let is_stop = matches!(request, Request::Stop(..));
    let has_failed = |job: &Value| job["failed"] != ordered["failed_before"];
    let is_over = |status: &Value| {
        let job = job_in(status, name);
        let at_rest = matches!(text(&job["state"]), "stopped" | "waiting" | "done");
        // Somebody else's order, or the end of a short stop, may overtake ours.
        if is_stop {
            at_rest || job["hold"].is_null()
        } else {
            is_up(job) || has_failed(job) || (at_rest && !job["hold"].is_null())
        }
    };
    let job = job_in(&until(client, Some(name), &is_over)?, name).clone();
    if is_stop {
        Ok(job)
    } else if has_failed(&job) {
        let lines =
            client.ask(&Request::Logs(Some(name.into()))).map(|logs| texts(&logs["last_lines"]));
        let lines: String =
            lines.unwrap_or_default().iter().map(|line| format!("\n  {line}")).collect();
        Err(format!("{name} failed: {}; stoker keeps trying{lines}", text(&job["last_failure"]))
            .into())
    } else if !is_up(&job) {
        Err(format!("{name} was stopped meanwhile").into())
    } else if matches!(request, Request::Reload(_)) && job["reload_failure"].is_string() {
        Err(format!("{name} was not reloaded: {}", text(&job["reload_failure"])).into())
    } else {
        Ok(job)
    }
}
