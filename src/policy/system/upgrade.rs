//! `reexec`: the new binary must first show that it runs and can read the state.

use crate::base::time::{Span, Time};
use crate::policy::outbox::Outbox;
use crate::policy::{Action, ClientId, Errand, Work};
use crate::protocol::Failure;

const CHECK_TIMEOUT: Span = Span::seconds(20);

#[derive(Default)]
pub struct Upgrade {
    /// The path that `reexec` runs.
    pub program: String,
    /// Who has asked, and when the new binary must have answered.
    request: Option<(ClientId, Time)>,
}

impl Upgrade {
    pub fn begin(&mut self, client: ClientId, out: &mut Outbox) -> Result<(), Failure> {
        if self.request.is_some() {
            return Err(Failure::busy("another reexec is under way"));
        }
        self.request = Some((client, out.now + CHECK_TIMEOUT));
        out.send(Work::Upgrade);
        Ok(())
    }

    pub(super) fn advance(&mut self, out: &mut Outbox) {
        if let Some((client, _)) = self.request.take_if(|(_, deadline)| out.is_due(*deadline)) {
            out.cancel(Errand::Upgrade);
            self.refuse(client, "it gave no answer in time", out);
        }
    }

    pub fn checked(
        &mut self,
        failure: Option<String>,
        obstacle: Result<(), Failure>,
        out: &mut Outbox,
    ) {
        let Some((client, _)) = self.request.take() else { return };
        match (obstacle, failure) {
            (Err(failure), _) => out.reply(client, Err(failure)),
            (Ok(()), Some(cause)) => self.refuse(client, &cause, out),
            (Ok(()), None) => out.act(Action::Exec(client)),
        }
    }

    pub fn refuse(&self, client: ClientId, cause: &str, out: &mut Outbox) {
        let program = &self.program;
        let message =
            format!("cannot re-exec {program}: {cause}; the running supervisor carries on");
        out.log("warning", &message);
        out.reply(client, Err(message.into()));
    }
}
