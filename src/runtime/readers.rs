//! `read_group`. The logs hold secrets and are root's, so a member's command runs in a child of
//! ours, which masks what it prints. The mode of the control socket says who is a member.

use super::helpers::{HELPER_NAME, Helpers};
use super::reactor::Reactor;
use super::token::Chore;
use crate::base::error::Explain;
use crate::policy::{ErrandError, Note, Topic};
use crate::protocol::Failure;
use crate::store::paths::RuntimeDir;
use crate::sys::{accounts, limits, process, spawn};
use nix::sys::signal::Signal;
use std::fs::{self, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

const MAX_READERS: usize = 16;

/// Runs a command, and answers on standard output as the control socket would.
pub type Relay = fn(&RuntimeDir, &[String]);

#[derive(Default)]
pub struct Readers {
    relay: Option<Relay>,
    group: Option<String>,
    children: Vec<i32>,
}

impl Readers {
    pub fn new(relay: Option<Relay>) -> Self {
        Self { relay, ..Self::default() }
    }

    pub fn serve(
        &mut self,
        client: &UnixStream,
        dir: &RuntimeDir,
        words: &[String],
    ) -> Result<(), Failure> {
        let relay = self.relay.ok_or("the system is shutting down")?;
        if self.children.len() == MAX_READERS {
            return Err("too many commands of read_group are running: the limit is 16".into());
        }
        self.children.push(spawn::fork(&mut |child| {
            let _ = nix::unistd::setsid();
            spawn::rename(HELPER_NAME);
            let _ = limits::set_oom_score(0);
            child.close_all_but(&[client.as_raw_fd()]);
            if client.set_nonblocking(false).is_ok() && child.place(client, 1).is_ok() {
                relay(dir, words);
            }
            0
        })?);
        Ok(())
    }

    /// Ends the commands of a group that may no longer read.
    pub fn admit(&mut self, group: Option<&str>) {
        if self.group.as_deref() != group {
            self.group = group.map(Into::into);
            for pid in &self.children {
                process::signal_pid(*pid, Signal::SIGKILL);
            }
        }
    }

    pub fn reaped(&mut self, pid: i32) {
        self.children.retain(|child| *child != pid);
    }
}

/// Has a helper give the control socket to the group, since that takes the user database.
pub fn open_socket(
    reactor: &mut Reactor,
    helpers: &mut Helpers,
    dir: &RuntimeDir,
    group: Option<&str>,
) {
    let Some(group) = group else { return reactor.note(Note::Renewed(Topic::Readers)) };
    let started = helpers.start(reactor, Chore::Readers, &|| {
        let path = dir.file("control");
        let owned = accounts::group(group).and_then(|gid| {
            nix::unistd::chown(path.as_str(), None, Some(gid)).cannot("change the group of", &path)
        });
        let mode = Permissions::from_mode(if owned.is_ok() { 0o660 } else { 0o600 });
        fs::set_permissions(&path, mode).cannot("set the mode of", &path)?;
        Ok(owned?.into())
    });
    if let Err(cause) = started {
        socket_opened(reactor, Some(ErrandError::Failed(cause.text)));
    }
}

pub fn socket_opened(reactor: &mut Reactor, failure: Option<ErrandError>) {
    reactor.note(Note::Renewed(Topic::Readers));
    if let Some(cause) = failure {
        reactor.warn(Topic::Readers, format!("read_group: {}", String::from(cause)));
    }
}
