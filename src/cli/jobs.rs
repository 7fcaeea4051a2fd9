//! The commands that give jobs an order, and wait for its result.

use super::{Args, Outcome};
use crate::base::print::{remark, say};
use crate::base::signal;
use crate::client::{Client, await_result, order};
use crate::protocol::{
    Failure, JobState, JobStatus, ReasonCode, Request, StopFor, Switch, to_json,
};

pub fn start(args: &Args) -> Outcome {
    run(args, &Request::Start)
}

pub fn restart(args: &Args) -> Outcome {
    run(args, if args.flag("again") { &Request::Again } else { &Request::Restart })
}

pub fn reload(args: &Args) -> Outcome {
    run(args, &Request::Reload)
}

pub fn stop(args: &Args) -> Outcome {
    let how_long = match args.value("for") {
        Some("forever") => StopFor::Forever,
        _ => args.span("for")?.map_or(StopFor::Usual, StopFor::Span),
    };
    run(args, &|name| Request::Stop(name, how_long))
}

pub fn kill(args: &Args) -> Outcome {
    let name = args.value("signal").unwrap_or("SIGTERM");
    let signal = signal::parse(name)
        .ok_or_else(|| Failure::invalid(format!("unknown signal \"{name}\"")))?;
    run(args, &|name| Request::Kill(name, signal as i32))
}

pub fn switch(args: &Args, to: Switch) -> Outcome {
    run(args, &|name| Request::Switch { name, to, now: args.flag("now") })
}

/// Every order is given before any is waited for, since one job may need another.
fn run(args: &Args, request_for: &dyn Fn(String) -> Request) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    if args.words.len() > 1 {
        // So that a mistyped name changes nothing.
        args.words.iter().try_for_each(|name| client.status(Some(name)).map(drop))?;
    }
    let mut orders = Vec::new();
    for name in &args.words {
        let request = request_for(name.clone());
        orders.push((order(&mut client, name, &request, false), request));
    }
    let mut outcome = Ok(());
    for (ordered, request) in orders {
        let is_idle = |job: &JobStatus| job.state == JobState::Done && !job.pending;
        if matches!(request, Request::Restart(_)) && ordered.as_ref().is_ok_and(is_idle) {
            remark!("a step that runs once stays done; to run it anew, add --again");
        }
        let result = if args.flag("no-wait") {
            ordered
        } else {
            ordered.and_then(|job| await_result(&mut client, &request, job))
        };
        match result {
            Ok(job) => report(args, &request, &job),
            Err(failure) => std::mem::replace(&mut outcome, Err(failure))
                .unwrap_or_else(|earlier| remark!("stoker: {}", earlier.message)),
        }
    }
    outcome
}

fn report(args: &Args, request: &Request, job: &JobStatus) {
    let name = &job.name;
    match (request, job.hold) {
        _ if args.flag("json") => say!("{}", to_json(job)),
        (Request::Switch { now: false, .. }, _) => {
            say!("{name}: {}; {} for now", job.enabled, job.state)
        }
        (Request::Switch { .. }, _) => say!("{name}: {}; {}", job.enabled, job.state),
        (_, Some(hold)) => say!("{name}: {}", hold.describe()),
        (Request::Kill(..), None) => {}
        _ if job.reason_code == Some(ReasonCode::Skipped) => {
            say!("{name}: {}", job.reason.as_deref().unwrap_or_default())
        }
        (_, None) => say!("{name}: {}", job.state),
    }
}
