//! `start`, `stop`, `restart`, `reload` and `kill`: give an order, and wait for its result.

use super::{Args, Outcome};
use crate::base::print::say;
use crate::base::signal;
use crate::base::time::Time;
use crate::client::{Client, order, text};
use crate::policy::Hold;
use crate::protocol::{Failure, Request, StopFor};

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
