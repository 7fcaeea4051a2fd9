//! `--help`, made from the tables of commands and options.

use super::args::{COMMON, OPTIONS};
use super::{COMMANDS, Command};
use crate::base::text::has_word;

const EXIT_STATUS: &str = "\nExit status: 0 success, 1 failure, 2 wrong usage or invalid input,\n\
                           3 status of a system that is not ok, 4 no supervisor is running.\n";

pub fn overview() -> String {
    let mut text = String::from(
        "stoker keeps a container engine running.\n\nUsage: stoker COMMAND [OPTIONS]\n\nCommands:\n",
    );
    for command in COMMANDS.iter().filter(|command| !command.summary.is_empty()) {
        text += &row(&format!("{} {}", command.name, command.operands), command.summary);
    }
    text + &options("") + EXIT_STATUS + "\nFor one command's options: stoker COMMAND --help\n"
}

pub fn usage(command: &Command) -> String {
    let mut words =
        vec![format!("stoker {} {}", command.name, command.operands).trim_end().to_owned()];
    let own = OPTIONS.iter().filter(|spec| has_word(command.options, spec.long));
    words.extend(
        own.map(|spec| format!("[--{}]", format!("{} {}", spec.long, spec.value).trim_end())),
    );
    words.join(" ")
}

pub fn of(command: &Command) -> String {
    format!(
        "{}.\n\nUsage: {}\n{}{EXIT_STATUS}",
        command.summary,
        usage(command),
        options(command.options)
    )
}

fn options(own: &str) -> String {
    let mut text = String::from("\nOptions:\n");
    for spec in
        OPTIONS.iter().filter(|spec| has_word(own, spec.long) || has_word(COMMON, spec.long))
    {
        let short = spec.short.map_or("    ".into(), |letter| format!("-{letter}, "));
        text += &row(&format!("{short}--{} {}", spec.long, spec.value), spec.help);
    }
    text
}

fn row(left: &str, right: &str) -> String {
    format!("  {left:<27} {right}\n")
}
