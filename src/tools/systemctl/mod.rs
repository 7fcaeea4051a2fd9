//! Called as `systemctl`, stoker answers the verbs that device scripts use, with the output and the
//! exit statuses of systemd 252.

mod install;
mod lists;
mod options;
mod orders;
mod power;
mod system;
#[cfg(feature = "import")]
mod units;
mod view;

use crate::base::pattern;
use crate::base::print::{self, remark, say};
use crate::base::text::among;
use crate::client::{Client, known, runtime_dir};
use crate::protocol::{FAILURE, Failure, NOT_RUNNING, Outcome, Places, Request, Status};
use crate::store::lines;
use options::Options;
use std::io::IsTerminal;
use view::View;

/// The verbs that take units.
const FOR_UNITS: &str = "start stop restart try-restart reload reload-or-restart try-reload-or-restart \
                         is-active is-failed is-enabled status show cat kill reset-failed \
                         enable disable mask unmask preset";
const FOR_SYSTEM: &str = "is-system-running daemon-reload daemon-reexec reboot poweroff";
const LISTS: &str = "list-units list-unit-files list-timers";
/// These work from the files when no supervisor is running, as when an image is being built.
const OFFLINE: &str = "enable disable mask unmask is-enabled cat list-unit-files";
const SYNONYMS: [(&str, &str); 5] = [
    ("condrestart", "try-restart"),
    ("force-reload", "try-reload-or-restart"),
    ("reload-or-try-restart", "try-reload-or-restart"),
    ("reenable", "enable"),
    ("halt", "poweroff"),
];

/// systemctl's exit statuses, beside 0 and 1.
const NOT_ACTIVE: u8 = 3;
const NOT_APPLICABLE: u8 = 3;
const STATUS_UNKNOWN: u8 = 4;
const NOT_INSTALLED: u8 = 5;

const STATUS_LINES: usize = 10;

/// On Debian, all but the first are links to the first.
const NAMES: [&str; 5] = ["systemctl", "reboot", "poweroff", "halt", "shutdown"];

fn own_name() -> Option<&'static str> {
    let program = std::env::args_os().next()?;
    NAMES.into_iter().find(|name| std::path::Path::new(&program).ends_with(name))
}

pub fn is_called() -> bool {
    own_name().is_some()
}

/// Returns the exit status.
pub fn main() -> u8 {
    let outcome = match own_name() {
        Some("systemctl") | None => options::parse().map_err(Failure::from).and_then(run),
        Some(name) => power::run_as(name),
    };
    outcome.map_or_else(report, |()| 0)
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
    let verbs = [FOR_UNITS, LISTS, FOR_SYSTEM].join(" ");
    let usage = format!("This is stoker, not systemd. As systemctl, stoker answers: {verbs}");
    if options.help || options.version {
        say!("{usage}");
        return Ok(());
    }
    let (verb, units) = options
        .words
        .split_first()
        .map_or(("list-units", &[][..]), |(verb, units)| (verb.as_str(), units));
    let verb = SYNONYMS.iter().find(|row| row.0 == verb).map_or(verb, |row| row.1);
    if !among(verb, &verbs) {
        return fail(FAILURE, &format!("Unknown command verb {verb}. {usage}"));
    }
    if verb != "preset" && (options.root.is_some() || options.is_global) {
        return fail(FAILURE, "stoker takes --root and --global only with preset.");
    }
    let client = Client::new(runtime_dir(None));
    let mut session =
        Session { client, options: &options, verb, status: Status::default(), is_offline: false };
    if options.quiet || !std::io::stderr().is_terminal() {
        session.client.keep_quiet();
    }
    match (verb, units) {
        (_, []) if among(verb, FOR_SYSTEM) => session.system(),
        _ if among(verb, FOR_SYSTEM) => fail(FAILURE, "Too many arguments."),
        _ if among(verb, LISTS) => session.look().and_then(|()| session.list(units)),
        ("reset-failed", []) => Ok(()),
        ("status" | "show", []) => fail(FAILURE, "Name a unit, or see: stoker status"),
        (_, []) => fail(FAILURE, "Too few arguments."),
        #[cfg(feature = "import")]
        ("preset", _) => session.preset(units),
        #[cfg(not(feature = "import"))]
        ("preset", _) => fail(FAILURE, "This stoker was built without the feature import."),
        _ => session.look().and_then(|()| session.each(units)),
    }
}

struct Session<'a> {
    client: Client,
    options: &'a Options,
    verb: &'a str,
    /// As it was when the command began.
    status: Status,
    is_offline: bool,
}

impl Session<'_> {
    fn look(&mut self) -> Outcome {
        self.status = match self.client.status(None) {
            Err(failure) if failure.exit == NOT_RUNNING && among(self.verb, OFFLINE) => {
                self.is_offline = true;
                install::offline_status()?
            }
            answer => answer.map_err(plain)?,
        };
        Ok(())
    }

    /// A question succeeds if it does for any unit; all else, if it does for every one.
    fn each(&mut self, words: &[String]) -> Outcome {
        let mut views = Vec::new();
        for word in words {
            if pattern::is_pattern(word) {
                let all = View::all(&self.status).into_iter();
                views.extend(all.filter(|view| view.is_loaded() && view.matches(word)));
            } else {
                #[cfg(feature = "import")]
                if self.verb == "enable" {
                    self.install(word)?;
                }
                views.push(View::of(word, &self.status));
            }
        }
        let is_question = self.verb.starts_with("is-");
        let none = if self.verb == "is-active" { NOT_ACTIVE } else { FAILURE };
        let (mut first_failure, mut any_success) = (None, false);
        for (index, view) in views.iter().enumerate() {
            if index > 0 && among(self.verb, "show status cat") {
                say!("");
            }
            match self.answer(view) {
                Ok(()) => any_success = true,
                Err(failure) => first_failure = first_failure.or(Some(report(failure))),
            }
        }
        match first_failure.or(is_question.then_some(none)) {
            Some(exit) if !(any_success && is_question) => fail(exit, ""),
            _ => Ok(()),
        }
    }

    fn answer(&mut self, view: &View) -> Outcome {
        let (active, _) = view.states;
        match self.verb {
            "is-active" => self.tell(active, active == "active", NOT_ACTIVE),
            "is-failed" => self.tell(active, active == "failed", FAILURE),
            "show" => {
                self.show(view);
                Ok(())
            }
            verb if !view.exists() => not_found(verb, &view.unit),
            "is-enabled" => {
                self.tell(view.file_state(), among(view.file_state(), "enabled static"), FAILURE)
            }
            "status" => self.status(view),
            "reset-failed" => Ok(()),
            "start" if view.job.is_none() => Ok(()),
            verb if view.job.is_none() => {
                fail(FAILURE, &format!("Failed to {verb} {}: stoker only runs jobs.", view.unit))
            }
            "cat" => self.cat(view),
            "enable" | "disable" | "mask" | "unmask" => self.switch(view),
            _ => self.act(view),
        }
    }

    fn tell(&self, state: &str, holds: bool, otherwise: u8) -> Outcome {
        if !self.options.quiet {
            say!("{state}");
        }
        if holds { Ok(()) } else { fail(otherwise, "") }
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
        print::out(&view.summary());
        if view.job.is_some() {
            let places: Places =
                self.client.ask(&Request::Logs(Some(view.name.clone()))).map_err(plain)?;
            let (dir, count) = (&self.client.dir, self.options.lines.unwrap_or(STATUS_LINES));
            let secrets = known::read(dir, &places).secrets;
            for (index, line) in lines::last(dir.job(&view.name), count).iter().enumerate() {
                say!("{}{}", if index == 0 { "\n" } else { "" }, line.masked(&secrets));
            }
        }
        if view.states.0 == "active" { Ok(()) } else { fail(NOT_ACTIVE, "") }
    }
}

fn not_found(verb: &str, unit: &str) -> Outcome {
    let (exit, message) = match verb {
        "status" => (STATUS_UNKNOWN, "Unit @ could not be found."),
        "is-enabled" => (FAILURE, "Failed to get unit file state for @: No such file or directory"),
        "enable" | "disable" => (FAILURE, "Failed to # unit: Unit file @ does not exist."),
        // What is no job cannot start, masked or not.
        "mask" | "unmask" => (0, "Unit @ does not exist, proceeding anyway."),
        "cat" => (FAILURE, "No files found for @."),
        "kill" => (FAILURE, "Failed to kill unit @: Unit @ not loaded."),
        "reset-failed" => (FAILURE, "Failed to reset failed state of unit @: Unit @ not loaded."),
        "stop" => (NOT_INSTALLED, "Failed to stop @: Unit @ not loaded."),
        _ => (NOT_INSTALLED, "Failed to # @: Unit @ not found."),
    };
    let message = message.replace('#', verb).replace('@', unit);
    if exit == 0 {
        remark!("{message}");
        return Ok(());
    }
    fail(exit, &message)
}
