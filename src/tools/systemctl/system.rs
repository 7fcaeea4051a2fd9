//! The verbs that name no unit.

use super::power::Order;
use super::{Session, plain};
use crate::client::{Subject, until};
use crate::protocol::{Done, FAILURE, NOT_RUNNING, Outcome, Power, Request, SystemState};

impl Session<'_> {
    pub(super) fn system(&mut self) -> Outcome {
        let power = match self.verb {
            #[cfg(feature = "import")]
            "daemon-reload" => return self.reload_units(),
            #[cfg(not(feature = "import"))]
            "daemon-reload" => return self.ask(&Request::ReloadConfig),
            "daemon-reexec" => return self.ask(&Request::Reexec),
            "reboot" => Power::Reboot,
            "poweroff" => Power::Off,
            _ => return self.is_running(),
        };
        let (reason, argument) = (self.options.message.clone(), self.options.argument.clone());
        let order = Order { power, reason: reason.unwrap_or_default(), argument, is_forced: false };
        order.carry_out(&mut self.client)
    }

    fn ask(&mut self, request: &Request) -> Outcome {
        self.client.ask::<Done>(request).map(drop).map_err(plain)
    }

    fn is_running(&mut self) -> Outcome {
        let waits = self.options.wait;
        let answer = match waits {
            true => until(&mut self.client, Subject::System, &|status| {
                status.state != SystemState::Starting
            }),
            false => self.client.status(None),
        };
        let word = match answer {
            Err(failure) if failure.exit == NOT_RUNNING => "offline",
            Err(failure) => return Err(plain(failure)),
            Ok(status) => match status.state {
                SystemState::Ok => "running",
                SystemState::Stopped => "stopping",
                other => other.word(),
            },
        };
        self.tell(word, word == "running", FAILURE)
    }
}
