//! `start`, `stop`, `restart`, `reload` and `kill`: give an order, and wait for its result.

use super::client::{Client, job_in, text};
use super::print::say;
use super::wait::{is_up, until};
use super::{Args, Outcome};
use crate::formats::signal;
use crate::policy::Hold;
use crate::protocol::{Failure, Request, StopFor, texts};
use crate::time::Time;
use serde_json::Value;

pub fn start(args: &Args) -> Outcome {
    run(args, &Request::Start(args.words[0].clone()))
}

pub fn restart(args: &Args) -> Outcome {
    run(args, &Request::Restart(args.words[0].clone()))
}

pub fn reload(args: &Args) -> Outcome {
    run(args, &Request::Reload(args.words[0].clone()))
}

pub fn stop(args: &Args) -> Outcome {
    let how_long = match args.value("for") {
        Some("forever") => StopFor::Forever,
        _ => args.span("for")?.map_or(StopFor::Usual, StopFor::Span),
    };
    run(args, &Request::Stop(args.words[0].clone(), how_long))
}

pub fn kill(args: &Args) -> Outcome {
    let name = args.value("signal").unwrap_or("SIGTERM");
    let signal = signal::parse(name)
        .ok_or_else(|| Failure::invalid(format!("unknown signal \"{name}\"")))?;
    run(args, &Request::Kill(args.words[0].clone(), signal as i32))
}

fn run(args: &Args, request: &Request) -> Outcome {
    let name = &args.words[0];
    let job = order(&mut Client::new(args.runtime_dir()), name, request, !args.flag("no-wait"))?;
    if args.flag("json") {
        say!("{job}");
    } else if let Some(hold) = job.get("hold").filter(|hold| !hold.is_null()) {
        let until = hold["ends_in_ms"].as_u64().map_or(Time::NEVER, Time);
        say!("{name}: {}", Hold { until, forever: hold["forever"] == true }.describe(Time(0)));
    } else if !matches!(request, Request::Kill(..)) {
        say!("{name}: {}", text(&job["state"]));
    }
    Ok(())
}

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
