//! `stoker notify`, for jobs that are shell scripts.

use super::{Args, Outcome};
use crate::base::error::Explain;
use crate::protocol::Failure;
use crate::sys::notify;
use std::time::Duration;

pub fn run(args: &Args) -> Outcome {
    if !args.words.iter().all(|word| word.contains('=')) {
        return Err(Failure::invalid("expected KEY=VALUE, as in \"STATUS=copying\" or READY=1"));
    }
    let socket = std::env::var("NOTIFY_SOCKET")
        .map_err(|_| "NOTIFY_SOCKET is not set: this is for use within a job")?;
    // The socket's queue is short, and a script may be quicker than the supervisor.
    let mut pauses = (0..10).map(|doublings| Duration::from_millis(1 << doublings));
    loop {
        match (notify::send(&socket, &args.words.join("\n")), pauses.next()) {
            (Err(nix::Error::EAGAIN), Some(pause)) => std::thread::sleep(pause),
            // The supervisor is away. A step that runs under `set -e` must not fail for that.
            (Err(nix::Error::ECONNREFUSED | nix::Error::EAGAIN), _) => return Ok(()),
            (result, _) => {
                result.cannot("send to", &socket)?;
                // The message has gone either way.
                let _ = notify::wait_until_heard(&socket);
                return Ok(());
            }
        }
    }
}
