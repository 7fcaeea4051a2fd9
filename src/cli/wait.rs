//! `stoker wait`

use super::{Args, Outcome};
use crate::base::print::say;
use crate::base::time::Span;
use crate::client::{Client, is_up, job_in, until};
use crate::sys::clock;

/// For `stoker run & stoker wait`.
const START_GRACE: Span = Span::seconds(1);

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
