//! `stoker wait`, and the waiting that other commands do.

use super::client::{Client, job_in, text};
use super::print::say;
use super::{Args, Outcome};
use crate::protocol::{Failure, Request, texts};
use crate::sys::clock;
use crate::time::Span;
use serde_json::Value;

/// Init starts a supervisor that has died again within this.
const RESTART_GRACE: Span = Span::seconds(15);
/// For `stoker run & stoker wait`.
const START_GRACE: Span = Span::seconds(1);
const PAUSE: Span = Span(10);

pub fn run(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    let timeout = args.span("timeout")?.unwrap_or(Span::NEVER);
    client.deadline = clock::now() + timeout;
    client.grace = START_GRACE.min(Span(timeout.0 / 2));
    let status = match args.name() {
        Some(name) => until(&mut client, Some(&name), &|status| is_up(job_in(status, &name)))?,
        None => until(&mut client, None, &|status| status["state"] == "ok")?,
    };
    if args.flag("json") {
        say!("{status}");
    }
    Ok(())
}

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
