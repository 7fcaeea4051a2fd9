//! Follows the status until something holds.

use super::{Client, job_in, text};
use crate::base::time::Span;
use crate::protocol::{Failure, Request, texts};
use crate::sys::clock;
use serde_json::Value;

/// Init starts a supervisor that has died again within this.
const RESTART_GRACE: Span = Span::seconds(15);
const PAUSE: Span = Span(10);

pub fn is_up(job: &Value) -> bool {
    matches!(text(&job["state"]), "ready" | "done") && job["pending"] != true
}

/// Follows the status of a job, or of all, until `done` holds for it; and returns that status.
/// It outlasts a restart of the supervisor, but not a shutdown.
pub fn until(
    client: &mut Client,
    name: Option<&str>,
    done: &dyn Fn(&Value) -> bool,
) -> Result<Value, Failure> {
    let mut seen = None;
    loop {
        let status = client.ask(&Request::Status { name: name.map(String::from), seen })?;
        if done(&status) {
            return Ok(status);
        }
        if status["state"] == "stopped" {
            return Err("the system has shut down".into());
        }
        client.show(awaited(&status, name));
        if clock::now() >= client.deadline {
            return Err(client.timed_out());
        }
        (seen, client.grace) = (status["revision"].as_u64(), RESTART_GRACE);
        std::thread::sleep(PAUSE.duration());
    }
}

fn awaited(status: &Value, name: Option<&str>) -> String {
    let stopping = status["state"] == "stopping";
    let outstanding = |name: &&str| match text(&job_in(status, name)["state"]) {
        "stopping" => true,
        "starting" | "running" | "backoff" => !stopping,
        _ => false,
    };
    let names = texts(&status["order"]);
    let Some(name) = name.or_else(|| names.iter().map(String::as_str).find(outstanding)) else {
        let reason = status["reasons"][0].as_str().filter(|_| !stopping);
        return format!("waiting for the system: {}", reason.unwrap_or(text(&status["state"])));
    };
    let job = job_in(status, name);
    let reason = job["reason"].as_str().map(|reason| format!(" ({reason})"));
    format!("waiting for {name}: {}{}", text(&job["state"]), reason.unwrap_or_default())
}
