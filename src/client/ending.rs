//! Asks for a shutdown or a reboot, even while the supervisor is down.

use super::Client;
use crate::base::print::remark;
use crate::base::process::Exit;
use crate::config::Source;
use crate::protocol::{Done, FAILURE, Failure, NOT_RUNNING, Request};
use crate::runtime;
use crate::store::records;
use crate::sys::{files, process, spawn};

/// Says whether it is over already. That is so if there was no supervisor: a child of this process
/// has then taken over from the last one, and was waited for if `wait`.
pub fn end(
    client: &mut Client,
    source: Source,
    request: &Request,
    wait: bool,
) -> Result<bool, Failure> {
    match client.ask::<Done>(request) {
        Err(failure)
            if failure.exit == NOT_RUNNING && files::exists(&records::path(&client.dir)) => {}
        other => return other.map(|_| false),
    }
    let pid = spawn::fork(&mut |_| {
        // Out of reach of what stops the job that this may be part of.
        let _ = nix::unistd::setsid();
        let outcome = runtime::run(client.dir.clone(), source.clone(), Some(request.clone()), None);
        outcome.map_or_else(
            |cause| {
                remark!("stoker: {cause}");
                FAILURE.into()
            },
            |()| 0,
        )
    })?;
    if !wait || process::wait_for(pid) == Exit::SUCCESS {
        return Ok(true);
    }
    // Init may have been quicker to start a supervisor.
    client.ask::<Done>(request).map(|_| false)
}
