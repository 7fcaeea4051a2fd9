//! `stoker notify`, for jobs that are shell scripts.

use super::{Args, Outcome};
use crate::base::error::Explain;
use crate::protocol::Failure;
use crate::protocol::notify::MAX_MESSAGE;
use crate::sys::{notify, process};
use std::time::Duration;

pub fn run(args: &Args) -> Outcome {
    if !args.words.iter().all(|word| word.contains('=')) {
        return Err(Failure::invalid("expected KEY=VALUE, as in \"STATUS=copying\" or READY=1"));
    }
    let message = args.words.join("\n");
    if message.len() > MAX_MESSAGE {
        return Err(Failure::invalid("the message is too long: the limit is 4096 bytes"));
    }
    let socket = std::env::var("NOTIFY_SOCKET")
        .map_err(|_| "NOTIFY_SOCKET is not set: this is for use within a job")?;
    let refusals = notify::open(&notify::refusals(process::own_pid())).ok();
    // The socket's queue is short, and a script may be quicker than the supervisor.
    let mut pauses = (0..11).map(|doublings| Duration::from_millis(1 << doublings));
    loop {
        match (notify::send(&socket, &message), pauses.next()) {
            (Err(nix::Error::EAGAIN), Some(pause)) => std::thread::sleep(pause),
            // The supervisor is away. A step that runs under `set -e` must not fail for that.
            (Err(nix::Error::ECONNREFUSED | nix::Error::EAGAIN), _) => return Ok(()),
            (result, _) => break result.cannot("send to", &socket)?,
        }
    }
    // The message has gone either way.
    let _ = notify::wait_until_heard(&socket);
    match refusals.and_then(|refusals| notify::receive(&refusals, MAX_MESSAGE)) {
        Some((cause, Some(sender))) if sender.is_trusted() => {
            Err(String::from_utf8_lossy(&cause).as_ref().into())
        }
        _ => Ok(()),
    }
}
