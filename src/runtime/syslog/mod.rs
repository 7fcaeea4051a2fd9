//! Forwarding to syslog. A helper does it, from the logs, and only while there is something to send.

mod forward;

use super::helpers::Helpers;
use super::reactor::Reactor;
use super::token::Chore;
use crate::policy::{Current, Event};
use crate::protocol::SyslogStatus;
use crate::store::paths::RuntimeDir;
use crate::store::versioned;
use crate::sys::{clock, files};

const STATUS_FILE: &str = "syslog.json";
/// Holds the logs of removed jobs, each as `NAME~UPTIME`, until they have been sent.
const REMOVED: &str = "removed";

#[derive(Default)]
pub struct Syslog {
    /// Nothing has been logged since a helper was last started.
    is_tended: bool,
    /// Exits that wait for the last lines to be sent: by the helper that runs, and by the next.
    being_sent: Vec<Event>,
    unsent: Vec<Event>,
}

/// The receiver's socket.
pub fn socket(current: &Current) -> Option<&str> {
    current.plan.supervisor.syslog.as_deref().filter(|_| cfg!(feature = "inspect"))
}

fn start(
    chore: Chore,
    reactor: &Reactor,
    helpers: &mut Helpers,
    dir: &RuntimeDir,
    current: &Current,
) -> bool {
    let Some(path) = socket(current) else { return false };
    let work = || {
        let secrets = current.layers.secrets(&current.plan.schema);
        let forwarder = forward::Forwarder::new(dir, path, &secrets);
        if chore == Chore::LastSyslog {
            forwarder.finish()
        } else {
            forwarder.run()
        }
        Ok(().into())
    };
    helpers.start(reactor, chore, &work).is_ok()
}

impl Syslog {
    /// The helper knows the socket and the secrets as they were when it was started.
    pub fn renew(&mut self, helpers: &mut Helpers) {
        helpers.cancel(Chore::Syslog);
        self.is_tended = false;
    }

    pub fn tend(
        &mut self,
        reactor: &mut Reactor,
        helpers: &mut Helpers,
        dir: &RuntimeDir,
        current: &Current,
        has_news: bool,
    ) {
        self.is_tended &= !has_news;
        if helpers.is_running(Chore::LastSyslog) {
            return;
        }
        self.being_sent.drain(..).for_each(|exit| reactor.tell(exit));
        if !self.unsent.is_empty() {
            self.being_sent = std::mem::take(&mut self.unsent);
            if !self.finish(reactor, helpers, dir, current) {
                self.being_sent.drain(..).for_each(|exit| reactor.tell(exit));
            }
        } else if !self.is_tended && !helpers.is_running(Chore::Syslog) {
            self.is_tended = start(Chore::Syslog, reactor, helpers, dir, current);
        }
    }

    /// During a shutdown the receiver may be the next to stop. So an exit is told only when what was
    /// logged before it has been sent, or counted as dropped.
    pub fn tell_when_sent(&mut self, exit: Event) {
        self.unsent.push(exit);
    }

    /// Starts a helper that sends what there is now, and outlives the supervisor.
    pub fn finish(
        &mut self,
        reactor: &Reactor,
        helpers: &mut Helpers,
        dir: &RuntimeDir,
        current: &Current,
    ) -> bool {
        self.renew(helpers);
        start(Chore::LastSyslog, reactor, helpers, dir, current)
    }

    /// Moves the log of a job that is being removed to where the helper still finds it.
    pub fn keep_log(&mut self, dir: &RuntimeDir, job: &str, helpers: &mut Helpers) {
        self.renew(helpers);
        let (from, to) =
            (dir.job(job), format!("{}/{job}~{}", dir.file(REMOVED), clock::uptime().0));
        if files::make_folders(&to, 0o700).is_ok() {
            for name in files::list(&from) {
                let _ = std::fs::rename(format!("{from}/{name}"), format!("{to}/{name}"));
            }
        }
    }
}

/// As the helper has left it.
pub fn status(dir: &RuntimeDir) -> SyslogStatus {
    let bytes = versioned::read_bytes(&dir.file(STATUS_FILE)).ok().flatten();
    bytes.and_then(|bytes| versioned::decode(&bytes)).unwrap_or_default()
}
