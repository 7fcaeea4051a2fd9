//! `systemctl reboot` and `poweroff`, and the programs that are links to `systemctl`.

use super::plain;
use crate::base::text::among;
use crate::client::{Client, end, own_job, runtime_dir, source};
use crate::protocol::{NOT_RUNNING, Outcome, Power, Request, SystemState, reboot_argument};
use crate::sys::power;
use lexopt::{Arg, Parser};

pub struct Order {
    pub power: Power,
    pub reason: String,
    pub argument: Option<String>,
    /// It goes to the kernel if no supervisor has jobs to stop.
    pub is_forced: bool,
}

impl Order {
    pub fn carry_out(self, client: &mut Client) -> Outcome {
        let Self { power, reason, argument, is_forced } = self;
        let argument = argument.filter(|text| power == Power::Reboot && !text.is_empty());
        let argument = argument.as_deref().map(reboot_argument).transpose()?;
        // As stoker's own `reboot_command`, asking stoker would go round in a circle.
        let is_last_step = is_forced || std::env::var_os("STOKER_REASON").is_some();
        let has_stopped = is_last_step
            && match client.status(None) {
                Ok(status) => status.state == SystemState::Stopped,
                Err(failure) => failure.exit == NOT_RUNNING && is_forced,
            };
        if has_stopped {
            let outcome = match power {
                Power::Reboot => power::restart(argument.as_deref()),
                Power::Off => power::power_off(),
            };
            return outcome.map_err(|cause| cause.text.into());
        }
        let request = Request::End { power, reason, by: own_job(&client.dir), argument };
        end(client, source(None, None), &request, false).map(drop).map_err(plain)
    }
}

/// `name` is reboot, poweroff, halt or shutdown.
pub fn run_as(name: &str) -> Outcome {
    let power = if name == "reboot" { Power::Reboot } else { Power::Off };
    let mut order = Order { power, reason: String::new(), argument: None, is_forced: false };
    let (mut parser, mut words) = (Parser::from_env(), Vec::new());
    while let Some(arg) = parser.next().map_err(|_| "no option takes a value")? {
        let option = match arg {
            Arg::Value(word) => {
                words.push(word.to_string_lossy().into_owned());
                continue;
            }
            Arg::Short(letter) => letter.to_string(),
            Arg::Long(long) => long.into(),
        };
        match option.as_str() {
            "f" | "force" => order.is_forced = name != "shutdown",
            "r" | "reboot" => order.power = Power::Reboot,
            "p" | "P" | "poweroff" if name != "reboot" => order.power = Power::Off,
            other if among(other, "d h H i n halt no-sync no-wall no-wtmp") => {}
            other => return Err(format!("{name}: stoker does not know the option {other}").into()),
        }
    }
    match (name, &words[..]) {
        ("shutdown", [when, message @ ..]) if among(when, "now +0 0") => {
            order.reason = message.join(" ");
        }
        ("shutdown", _) => return Err("shutdown: stoker knows no time but now".into()),
        ("reboot", [argument]) => order.argument = Some(argument.clone()),
        (_, []) => {}
        _ => return Err("Too many arguments.".into()),
    }
    order.carry_out(&mut Client::new(runtime_dir(None)))
}
