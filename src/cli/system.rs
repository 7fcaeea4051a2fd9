//! Orders for the supervisor itself, and for the device.

use super::{Args, Outcome};
use crate::base::print::say;
use crate::base::time::Span;
use crate::client::{Client, Subject, end, own_job, until};
use crate::protocol::{
    Done, Failure, NOT_RUNNING, Power, Release, Request, STATUS_VERSION, Status, SystemState,
    reboot_argument, to_json,
};
use crate::runtime;

pub fn reexec(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    client.show("waiting for the new binary".into());
    let answer: Release = client.ask(&Request::Reexec)?;
    if args.flag("json") {
        say!("{}", to_json(&answer))
    } else {
        say!("now running stoker {}", answer.release)
    }
    Ok(())
}

/// What a running supervisor asks of the binary that it is about to become.
pub fn check_state(args: &Args) -> Outcome {
    runtime::check_state(&args.runtime_dir())?;
    say!("{}", runtime::STATE_IS_READABLE);
    Ok(())
}

pub fn shutdown(args: &Args) -> Outcome {
    let (mut client, wait) = (Client::new(args.runtime_dir()), !args.flag("no-wait"));
    let is_over = |status: &Status| !wait || status.state == SystemState::Stopped;
    let status = loop {
        if end(&mut client, args.source(), &Request::Shutdown, wait)? {
            let state = if wait { SystemState::Stopped } else { SystemState::Stopping };
            break Status { version: STATUS_VERSION, state, ..Status::default() };
        }
        match until(&mut client, Subject::System, &is_over) {
            // An init that is going down starts no other supervisor.
            Err(failure) if failure.exit == NOT_RUNNING => client.grace = Span::ZERO,
            outcome => break outcome?,
        }
    };
    say!("{}", if args.flag("json") { status.encode() } else { status.state.to_string() });
    Ok(())
}

/// It does not wait, since whoever asks is about to be stopped too.
pub fn power(args: &Args, power: Power) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    let (reason, by) = (args.value("reason").unwrap_or_default().into(), own_job(&client.dir));
    let argument =
        args.value("argument").map(reboot_argument).transpose().map_err(Failure::invalid)?;
    end(&mut client, args.source(), &Request::End { power, reason, by, argument }, true)?;
    report(args, &format!("stopping everything, for a {power}"))
}

pub fn confirm(args: &Args) -> Outcome {
    Client::new(args.runtime_dir()).ask::<Done>(&Request::Confirm)?;
    report(args, "this image is confirmed")
}

pub fn reject(args: &Args) -> Outcome {
    Client::new(args.runtime_dir()).ask::<Done>(&Request::Reject)?;
    report(args, "this image is rejected; a reboot follows")
}

pub fn acknowledge(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    client.ask::<Done>(&Request::Acknowledge)?;
    match client.status(None)?.losses.len() {
        0 => report(args, "no loss is left to acknowledge"),
        _ => report(args, "there are further losses; see stoker status"),
    }
}

fn report(args: &Args, text: &str) -> Outcome {
    say!("{}", if args.flag("json") { "{}" } else { text });
    Ok(())
}
