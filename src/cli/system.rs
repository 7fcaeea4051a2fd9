//! `reexec` and `shutdown`: orders for the supervisor itself.

use super::{Args, Outcome};
use crate::base::print::say;
use crate::client::{Client, text, until};
use crate::protocol::Request;
use crate::runtime;

pub fn reexec(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    client.show("waiting for the new binary".into());
    let answer = client.ask(&Request::Reexec)?;
    if args.flag("json") {
        say!("{answer}")
    } else {
        say!("now running stoker {}", text(&answer["release"]))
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
    let mut client = Client::new(args.runtime_dir());
    client.ask(&Request::Shutdown)?;
    let status =
        until(&mut client, None, &|status| args.flag("no-wait") || status["state"] == "stopped")?;
    if args.flag("json") {
        say!("{status}")
    } else {
        say!("{}", text(&status["state"]))
    }
    Ok(())
}
