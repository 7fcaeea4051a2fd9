//! The command line. Most commands are clients of the control socket.

#[cfg(feature = "apps")]
mod apps;
pub mod args;
mod check;
#[cfg(feature = "import")]
mod doctor;
mod events;
pub mod help;
mod history;
#[cfg(feature = "import")]
mod import;
mod jobs;
mod logs;
#[cfg(feature = "inspect")]
mod metrics;
mod notify;
#[cfg(feature = "inspect")]
mod page;
#[cfg(feature = "inspect")]
mod relay;
mod reload_config;
#[cfg(feature = "inspect")]
mod report;
mod run;
mod settings;
mod status;
mod system;
mod wait;

use crate::base::print::{self, remark, say};
use crate::protocol::{FAILURE, Failure, Outcome, Power, Switch};
use crate::tools::systemctl;
use args::Args;
use std::ops::RangeInclusive;

pub struct Command {
    pub name: &'static str,
    /// Its operands, for the usage line, and how many it takes.
    pub operands: &'static str,
    pub count: RangeInclusive<usize>,
    /// Its own long options, beyond the common ones.
    pub options: &'static str,
    /// Empty for a command that is not for users.
    pub summary: &'static str,
    run: fn(&Args) -> Outcome,
}

const fn command(
    name: &'static str,
    operands: &'static str,
    count: RangeInclusive<usize>,
    options: &'static str,
    run: fn(&Args) -> Outcome,
    summary: &'static str,
) -> Command {
    Command { name, operands, count, options, summary, run }
}

const MANY: usize = usize::MAX;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    command("run", "", 0..=0, "", run::run, "Supervise, in the foreground"),
    command("check", "", 0..=0, "root", check::run, "Validate the configuration and the user data"),
    command("status", "[NAME]", 0..=1, "lines", status::run, "Show what runs, and why the rest does not"),
    command("start", "NAME...", 1..=MANY, "no-wait", jobs::start, "Start a service or a step"),
    command("stop", "NAME...", 1..=MANY, "for no-wait", jobs::stop, "Stop it, until max_stop runs out or the next boot"),
    command("restart", "NAME...", 1..=MANY, "again no-wait", jobs::restart, "Stop it and start it again"),
    command("reload", "NAME", 1..=1, "no-wait", jobs::reload, "Have a service read its configuration again"),
    command("kill", "NAME", 1..=1, "signal", jobs::kill, "Send a signal to its main process"),
    command("enable", "NAME...", 1..=MANY, "now no-wait", |args| jobs::switch(args, Switch::Enabled), "Have it start by itself, from the next boot on"),
    command("disable", "NAME...", 1..=MANY, "now no-wait", |args| jobs::switch(args, Switch::Disabled), "Have it start on request only, from the next boot on"),
    command("mask", "NAME...", 1..=MANY, "now no-wait", |args| jobs::switch(args, Switch::Masked), "Let nothing start it"),
    command("unmask", "NAME...", 1..=MANY, "now no-wait", |args| jobs::switch(args, Switch::AsConfigured), "End a mask"),
    command("wait", "[NAME]", 0..=1, "timeout image", wait::run, "Wait until it is ready or done, or the system is ok"),
    command("logs", "[NAME...]", 0..=MANY, "follow lines timestamps since boot", logs::run, "Print the output of a job, or of all"),
    command("events", "[NAME...]", 0..=MANY, "follow lines since boot", events::run, "Print the supervisor's decisions, with their reasons"),
    command("history", "[NAME]", 0..=1, "", history::run, "Print past failures, restarts, changes and reboots"),
    #[cfg(feature = "inspect")]
    command("metrics", "", 0..=0, "", metrics::run, "Print the status in Prometheus's text format"),
    #[cfg(feature = "inspect")]
    command("report", "", 0..=0, "lines", report::run, "Print all that a support case needs, with secrets masked"),
    #[cfg(feature = "apps")]
    command("update", "APP", 1..=1, "compose images", apps::update, "Try a new version of an app, and keep it or undo it"),
    #[cfg(feature = "apps")]
    command("rollback", "APP", 1..=1, "", apps::rollback, "Go back to the version of an app that ran before"),
    command("get", "[SECTION.KEY]", 0..=1, "", settings::get, "Print device settings"),
    command("set", "SECTION.KEY=VALUE...", 1..=MANY, "dry-run", settings::set, "Change device settings, all or none"),
    command("unset", "SECTION.KEY...", 1..=MANY, "dry-run", settings::unset, "Go back to the user data's value, or the default"),
    command("reload-config", "", 0..=0, "", reload_config::run, "Read the configuration and the user data again"),
    command("reexec", "", 0..=0, "", system::reexec, "Become the binary now on disk, disturbing nothing"),
    command("shutdown", "", 0..=0, "no-wait", system::shutdown, "Stop everything, containers too, then idle"),
    command("reboot", "", 0..=0, "reason argument", |args| system::power(args, Power::Reboot), "Stop everything, then reboot"),
    command("poweroff", "", 0..=0, "reason", |args| system::power(args, Power::Off), "Stop everything, then power off"),
    command("acknowledge", "", 0..=0, "", system::acknowledge, "Clear the losses that status shows"),
    command("confirm", "", 0..=0, "", system::confirm, "Keep the image that is on trial"),
    command("reject", "", 0..=0, "", system::reject, "Give the image on trial up, and reboot into the old one"),
    #[cfg(feature = "import")]
    command("import", "[UNIT...]", 0..=MANY, "root enabled", import::run, "Print systemd units as TOML, with notes on standard error"),
    #[cfg(feature = "import")]
    command("doctor", "", 0..=0, "root", doctor::run, "Say why the engine will not work on this board"),
    command("notify", "KEY=VALUE...", 1..=MANY, "", notify::run, "From within a job: send STATUS=, READY=1 or WATCHDOG=1"),
    command("watch-engine", "JOB ENGINE", 2..=2, "", run::watch_engine, ""),
    #[cfg(feature = "apps")]
    command("keep-app", "JSON", 1..=1, "", run::keep_app, ""),
    command("check-state", "", 0..=0, "", system::check_state, ""),
];

/// Returns the exit status.
pub fn main() -> u8 {
    crate::sys::spawn::die_on_broken_pipe();
    if systemctl::is_called() {
        if !cfg!(feature = "systemctl") {
            remark!("this stoker was built without the feature systemctl; see stoker --help");
            return FAILURE;
        }
        return systemctl::main();
    }
    #[cfg(feature = "inspect")]
    if crate::tools::journalctl::is_called() {
        return crate::tools::journalctl::main();
    }
    let Err(failure) = dispatch() else { return 0 };
    if !failure.message.is_empty() {
        remark!("stoker: {}", failure.message);
    }
    failure.exit
}

fn dispatch() -> Outcome {
    let mut args = Args::parse(std::env::args_os().skip(1).collect())?;
    if args.flag("version") {
        say!("stoker {}", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    let wants_help = args.words.first().is_some_and(|word| word == "help");
    if wants_help {
        args.words.remove(0);
    }
    let wants_help = wants_help || args.flag("help");
    if args.words.is_empty() {
        if !wants_help {
            return Err(Failure::invalid(format!(
                "no command given\n\n{}",
                help::overview().trim_end()
            )));
        }
        print::out(&help::overview());
        return Ok(());
    }
    let name = args.words.remove(0);
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        let known: Vec<&str> = COMMANDS.iter().map(|command| command.name).collect();
        let hint = crate::base::suggest::near_miss(&name, &known);
        return Err(Failure::invalid(format!(
            "unknown command \"{name}\"{hint}\nsee: stoker --help"
        )));
    };
    if wants_help {
        print::out(&help::of(command));
        return Ok(());
    }
    let misuse =
        |cause: &str| Failure::invalid(format!("{cause}\nusage: {}", help::usage(command)));
    if let Some(option) = args.stray_option(command.options) {
        return Err(misuse(&format!("{name} takes no --{option}")));
    }
    if !command.count.contains(&args.words.len()) {
        return Err(misuse(if args.words.len() < *command.count.start() {
            "an operand is missing"
        } else {
            "too many operands"
        }));
    }
    #[cfg(feature = "inspect")]
    if let Some(outcome) = relay::ask(command, &args) {
        return outcome;
    }
    (command.run)(&args)
}
