//! Called as `systemctl`, stoker answers the verbs that device scripts use, with the output and the
//! exit statuses of systemd 252.

mod options;
mod view;

use crate::base::print::{self, remark, say};
use crate::base::signal;
use crate::base::text::among;
use crate::client::{Client, order, runtime_dir, source};
use crate::config;
use crate::protocol::{
    Changes, FAILURE, Failure, INVALID, JobStatus, NO_RELOAD, NOT_RUNNING, Outcome, Places,
    Request, StopFor, Switch,
};
use crate::store::log;
use options::Options;
use std::io::IsTerminal;
use view::View;

const VERBS: &str = "start stop restart try-restart reload is-active is-failed is-enabled status show \
                     kill daemon-reload reset-failed enable";

/// systemctl's exit statuses, beside 0 and 1.
const NOT_ACTIVE: u8 = 3;
const NOT_APPLICABLE: u8 = 3;
const STATUS_UNKNOWN: u8 = 4;
const NOT_INSTALLED: u8 = 5;

const STATUS_LINES: usize = 10;

pub fn is_called() -> bool {
    std::env::args_os()
        .next()
        .is_some_and(|program| std::path::Path::new(&program).ends_with("systemctl"))
}

/// Returns the exit status.
pub fn main() -> u8 {
    options::parse().map_err(Failure::from).and_then(run).map_or_else(report, |()| 0)
}

fn report(failure: Failure) -> u8 {
    if !failure.message.is_empty() {
        remark!("{}", failure.message);
    }
    failure.exit
}

fn fail(exit: u8, message: &str) -> Outcome {
    Err(Failure::new(exit, message))
}

/// stoker's own exit statuses mean other things here.
fn plain(failure: Failure) -> Failure {
    failure.message.into()
}

fn run(options: Options) -> Outcome {
    let usage = format!("This is stoker, not systemd. As systemctl, stoker answers: {VERBS}");
    if options.help || options.version {
        say!("{usage}");
        return Ok(());
    }
    let Some((verb, units)) = options.words.split_first() else { return Err(usage.into()) };
    if !among(verb, VERBS) {
        return fail(FAILURE, &format!("Unknown command verb {verb}. {usage}"));
    }
    let mut session = Session { client: Client::new(runtime_dir(None)), options: &options, verb };
    if options.quiet || !std::io::stderr().is_terminal() {
        session.client.keep_quiet();
    }
    match (verb.as_str(), units) {
        ("daemon-reload", []) => {
            session.client.ask::<Changes>(&Request::ReloadConfig).map(drop).map_err(plain)
        }
        ("daemon-reload", _) => fail(FAILURE, "Too many arguments."),
        ("reset-failed", []) => Ok(()),
        ("status" | "show", []) => fail(FAILURE, "Name a unit, or see: stoker status"),
        (_, []) => fail(FAILURE, "Too few arguments."),
        _ => session.each(units),
    }
}

struct Session<'a> {
    client: Client,
    options: &'a Options,
    verb: &'a str,
}

impl Session<'_> {
    /// A question succeeds if it does for any unit; all else, if it does for every one.
    fn each(&mut self, units: &[String]) -> Outcome {
        let (mut first_failure, mut any_success) = (None, false);
        for (index, unit) in units.iter().enumerate() {
            let view = self.look(unit)?;
            if index > 0 && among(self.verb, "show status") {
                say!("");
            }
            match self.answer(&view) {
                Ok(()) => any_success = true,
                Err(failure) => first_failure = first_failure.or(Some(report(failure))),
            }
        }
        match first_failure {
            Some(exit) if !(any_success && self.verb.starts_with("is-")) => fail(exit, ""),
            _ => Ok(()),
        }
    }

    fn look(&mut self, unit: &str) -> Result<View, Failure> {
        let name = unit.strip_suffix(".service").or(unit.strip_suffix(".socket")).unwrap_or(unit);
        let mut view = View {
            name: name.into(),
            unit: format!("{name}.service"),
            job: JobStatus::default(),
            exists: false,
        };
        match self.client.status(Some(name)) {
            Ok(mut status) => {
                (view.job, view.exists) = (status.jobs.pop().unwrap_or_default(), true)
            }
            Err(failure) if failure.exit == INVALID => {}
            // As when an image is being built.
            Err(failure)
                if failure.exit == NOT_RUNNING && among(self.verb, "enable is-enabled") =>
            {
                let mut loaded = config::load(&source(None, None));
                if !loaded.errors.is_empty() {
                    return Err(loaded.errors.swap_remove(0).into());
                }
                if let Some(job) = loaded.plan.jobs.iter().find(|job| job.name == name) {
                    view.job.enabled =
                        if job.autostart { Switch::Enabled } else { Switch::Disabled };
                    view.exists = true;
                }
            }
            Err(failure) => return Err(plain(failure)),
        }
        Ok(view)
    }

    fn answer(&mut self, view: &View) -> Outcome {
        let (active, _) = view.states();
        let (name, unit) = (view.name.clone(), view.unit.as_str());
        match self.verb {
            "is-active" => self.tell(active, "active", NOT_ACTIVE),
            "is-failed" => self.tell(active, "failed", FAILURE),
            "show" => {
                self.show(view);
                Ok(())
            }
            verb if !view.exists() => not_found(verb, unit),
            "is-enabled" => self.tell(view.file_state(), "enabled", FAILURE),
            "status" => self.status(view),
            "kill" => self.kill(view),
            "enable" if view.file_state() != "enabled" => fail(
                FAILURE,
                &format!(
                    "Failed to enable unit: {unit} does not start at boot. Set autostart in stoker's \
                     configuration, or end a `stoker stop --for forever` with `stoker start`."
                ),
            ),
            "enable" if self.options.now => self.order(view, &Request::Start(name)),
            "start" => self.order(view, &Request::Start(name)),
            "stop" => self.order(view, &Request::Stop(name, StopFor::Usual)),
            "try-restart" if among(active, "inactive failed deactivating") => Ok(()),
            "restart" | "try-restart" => self.order(view, &Request::Restart(name)),
            "reload" => self.reload(view),
            // What is left, `enable` and `reset-failed`, has nothing to change.
            _ => Ok(()),
        }
    }

    fn tell(&self, state: &str, wanted: &str, otherwise: u8) -> Outcome {
        if !self.options.quiet {
            say!("{state}");
        }
        if state == wanted { Ok(()) } else { fail(otherwise, "") }
    }

    fn show(&self, view: &View) {
        let asked = &self.options.properties;
        for (name, value) in view.properties() {
            if asked.is_empty() || asked.iter().any(|asked| asked == name) {
                say!("{}", if self.options.value { value } else { format!("{name}={value}") });
            }
        }
    }

    fn status(&mut self, view: &View) -> Outcome {
        print::out(view.summary().as_bytes());
        self.client.ask::<Places>(&Request::Logs(Some(view.name.clone()))).map_err(plain)?;
        let (bytes, _) = log::tail(&self.client.dir.job(&view.name), usize::MAX);
        let output = String::from_utf8_lossy(&bytes);
        let skipped =
            output.lines().count().saturating_sub(self.options.lines.unwrap_or(STATUS_LINES));
        for (index, line) in output.lines().skip(skipped).enumerate() {
            say!("{}{line}", if index == 0 { "\n" } else { "" });
        }
        if view.states().0 == "active" { Ok(()) } else { fail(NOT_ACTIVE, "") }
    }

    fn kill(&mut self, view: &View) -> Outcome {
        let name = self.options.signal.as_deref().unwrap_or("SIGTERM");
        let Some(signal) = signal::parse(name) else {
            return fail(FAILURE, &format!("Failed to parse signal string \"{name}\"."));
        };
        match view.job.pid {
            None if self.options.main_only => fail(
                FAILURE,
                &format!("Failed to kill unit {}: No main process to kill", view.unit),
            ),
            None => Ok(()),
            _ => self.order(view, &Request::Kill(view.name.clone(), signal as i32)),
        }
    }

    fn reload(&mut self, view: &View) -> Outcome {
        let unit = view.unit.as_str();
        match self.order(view, &Request::Reload(view.name.clone())) {
            Err(failure) if failure.message.contains(NO_RELOAD) => fail(
                NOT_APPLICABLE,
                &format!(
                    "Failed to reload {unit}: Job type reload is not applicable for unit {unit}."
                ),
            ),
            Err(_) if view.states().0 == "inactive" => {
                fail(FAILURE, &format!("{unit} is not active, cannot reload."))
            }
            outcome => outcome,
        }
    }

    fn order(&mut self, view: &View, request: &Request) -> Outcome {
        let name = view.name.as_str();
        let Err(failure) = order(&mut self.client, name, request, !self.options.no_block) else {
            return Ok(());
        };
        let cause = failure.message.lines().next().unwrap_or_default();
        fail(
            FAILURE,
            &format!(
                "Job for {} failed because {cause}.\nSee \"stoker status {name}\" and \"stoker logs {name}\" for details.",
                view.unit
            ),
        )
    }
}

fn not_found(verb: &str, unit: &str) -> Outcome {
    let (exit, message) = match verb {
        "status" => (STATUS_UNKNOWN, "Unit @ could not be found."),
        "is-enabled" => (FAILURE, "Failed to get unit file state for @: No such file or directory"),
        "enable" => (FAILURE, "Failed to enable unit: Unit file @ does not exist."),
        "kill" => (FAILURE, "Failed to kill unit @: Unit @ not loaded."),
        "reset-failed" => (FAILURE, "Failed to reset failed state of unit @: Unit @ not loaded."),
        "stop" => (NOT_INSTALLED, "Failed to stop @: Unit @ not loaded."),
        _ => {
            return fail(
                NOT_INSTALLED,
                &format!("Failed to {verb} {unit}: Unit {unit} not found."),
            );
        }
    };
    Err(Failure::new(exit, message.replace('@', unit)))
}
