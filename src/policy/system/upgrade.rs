//! `reexec`: the new binary must first show that it runs and can read the state.

use crate::base::time::{Span, Time};
use crate::policy::{Action, ClientId, Core, Errand, Work};
use crate::protocol::Failure;

const CHECK_TIMEOUT: Span = Span::seconds(20);

/// Who has asked, and when the new binary must have answered.
#[derive(Default)]
pub struct Upgrade(Option<(ClientId, Time)>);

impl Upgrade {
    pub fn begin(&mut self, core: &mut Core, client: ClientId) -> Result<(), Failure> {
        if self.0.is_some() {
            return Err(Failure::busy("another reexec is under way"));
        }
        self.0 = Some((client, core.now + CHECK_TIMEOUT));
        core.send(Work::Upgrade);
        Ok(())
    }

    pub(super) fn advance(&mut self, core: &mut Core) {
        if let Some((client, _)) = self.0.take_if(|(_, deadline)| core.is_due(*deadline)) {
            core.cancel(Errand::Upgrade);
            refuse(core, client, "it gave no answer in time");
        }
    }

    pub fn checked(
        &mut self,
        core: &mut Core,
        failure: Option<String>,
        obstacle: Result<(), Failure>,
    ) {
        let Some((client, _)) = self.0.take() else { return };
        match (obstacle, failure) {
            (Err(failure), _) => core.reply(client, Err(failure)),
            (Ok(()), Some(cause)) => refuse(core, client, &cause),
            (Ok(()), None) => core.act(Action::Exec(client)),
        }
    }
}

pub fn refuse(core: &mut Core, client: ClientId, cause: &str) {
    let message = format!(
        "cannot re-exec {}: {cause}; the running supervisor carries on",
        core.current.program
    );
    core.log("warning", &message);
    core.reply(client, Err(message.into()));
}
