//! systemctl's command line.

use crate::base::text::among;
use lexopt::{Arg, Parser};

/// Flags that change nothing here.
const IGNORED: &str =
    "no-pager no-ask-password no-reload no-warn no-wall system full plain force l f";
const SHORT: [(&str, &str); 6] = [
    ("q", "quiet"),
    ("p", "property"),
    ("s", "signal"),
    ("n", "lines"),
    ("t", "type"),
    ("a", "all"),
];

#[derive(Default)]
pub struct Options {
    /// The verb, then the units.
    pub words: Vec<String>,
    pub quiet: bool,
    pub no_block: bool,
    pub now: bool,
    pub value: bool,
    pub all: bool,
    pub wait: bool,
    pub no_legend: bool,
    pub types: Vec<String>,
    pub states: Vec<String>,
    /// The reason for a reboot.
    pub message: Option<String>,
    /// For the kernel's reboot call.
    pub argument: Option<String>,
    pub help: bool,
    pub version: bool,
    /// `kill` must find a main process.
    pub main_only: bool,
    pub properties: Vec<String>,
    pub signal: Option<String>,
    pub lines: Option<usize>,
    /// These three are for `preset`.
    pub root: Option<String>,
    pub is_global: bool,
    pub only_enables: bool,
}

pub fn parse() -> Result<Options, String> {
    let mut options = Options::default();
    let mut parser = Parser::from_env();
    while let Some(arg) =
        parser.next().map_err(|_| "an option that takes no value was given one")?
    {
        let (dashes, given) = match arg {
            Arg::Value(word) => {
                options.words.push(word.to_string_lossy().into_owned());
                continue;
            }
            Arg::Short(letter) => ("-", letter.to_string()),
            Arg::Long(name) => ("--", name.into()),
        };
        let name = SHORT
            .iter()
            .find(|(short, _)| *short == given)
            .map_or(given.as_str(), |(_, long)| long);
        let mut value = || match parser.value() {
            Ok(value) => Ok(value.to_string_lossy().into_owned()),
            Err(_) => Err(format!("systemctl: option '{dashes}{given}' requires an argument")),
        };
        match name {
            "quiet" => options.quiet = true,
            "no-block" => options.no_block = true,
            "all" => options.all = true,
            "wait" => options.wait = true,
            "no-legend" => options.no_legend = true,
            "failed" => options.states.push("failed".into()),
            "state" => options.states.extend(value()?.split(',').map(String::from)),
            "type" => options.types.extend(value()?.split(',').map(String::from)),
            "message" => options.message = Some(value()?),
            "reboot-argument" => options.argument = Some(value()?),
            "root" => options.root = Some(value()?),
            "global" => options.is_global = true,
            "preset-mode" => match value()?.as_str() {
                mode @ ("full" | "enable-only") => options.only_enables = mode != "full",
                _ => return Err("stoker's preset modes are full and enable-only.".into()),
            },
            "job-mode" => drop(value()?),
            "now" => options.now = true,
            "value" => options.value = true,
            "help" | "h" => options.help = true,
            "version" => options.version = true,
            "signal" => options.signal = Some(value()?),
            "lines" => {
                options.lines = Some(value()?.parse().map_err(|_| "Failed to parse lines.")?)
            }
            "property" | "P" => {
                options.value |= name == "P";
                options.properties.extend(value()?.split(',').map(String::from));
            }
            "kill-whom" | "kill-who" => match value()?.as_str() {
                whom @ ("main" | "all") => options.main_only = whom == "main",
                _ => return Err("stoker signals only a job's main process.".into()),
            },
            _ if among(name, IGNORED) => {}
            _ => return Err(format!("systemctl: unrecognized option '{dashes}{given}'")),
        }
    }
    Ok(options)
}
