//! Forwarding to syslog. A helper does it, from the logs, and only while there is something to send.

#[cfg(feature = "inspect")]
mod forward;

use super::helpers::Helpers;
use super::reactor::Reactor;
use super::token::Chore;
use crate::policy::Current;
use crate::protocol::SyslogStatus;
use crate::store::paths::RuntimeDir;
use crate::store::versioned;

const STATUS_FILE: &str = "syslog.json";

#[derive(Default)]
pub struct Syslog {
    /// Nothing has been logged since a helper was last started.
    is_tended: bool,
}

impl Syslog {
    /// The helper knows the socket and the secrets as they were when it was started.
    pub fn renew(&mut self, helpers: &mut Helpers) {
        helpers.cancel(Chore::Syslog);
        self.is_tended = false;
    }

    pub fn tend(
        &mut self,
        reactor: &Reactor,
        helpers: &mut Helpers,
        dir: &RuntimeDir,
        current: &Current,
        has_news: bool,
    ) {
        self.is_tended &= !has_news;
        let Some(socket) = &current.plan.supervisor.syslog else { return };
        if !self.is_tended && !helpers.is_running(Chore::Syslog) {
            let work = || {
                #[cfg(feature = "inspect")]
                forward::run(dir, socket, &current.layers.secrets(&current.plan.schema));
                #[cfg(not(feature = "inspect"))]
                let _ = (dir, socket);
                Ok(().into())
            };
            self.is_tended = helpers.start(reactor, Chore::Syslog, &work).is_ok();
        }
    }
}

/// As the helper has left it.
pub fn status(dir: &RuntimeDir) -> SyslogStatus {
    let bytes = versioned::read_bytes(&dir.file(STATUS_FILE)).ok().flatten();
    bytes.and_then(|bytes| versioned::decode(&bytes)).unwrap_or_default()
}
