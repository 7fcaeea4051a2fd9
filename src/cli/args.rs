//! Options and operands. An option may stand before or after the command.

use crate::base::duration;
use crate::base::suggest::near_miss;
use crate::base::text::has_word;
use crate::base::time::Span;
use crate::client::{runtime_dir, source};
use crate::config::Source;
use crate::protocol::Failure;
use crate::store::paths::RuntimeDir;
use lexopt::Arg;
use std::ffi::OsString;
use std::path::Path;

pub struct Spec {
    pub long: &'static str,
    pub short: Option<char>,
    /// What its value is called. Empty for a flag.
    pub value: &'static str,
    pub help: &'static str,
}

const fn option(
    long: &'static str,
    short: Option<char>,
    value: &'static str,
    help: &'static str,
) -> Spec {
    Spec { long, short, value, help }
}

/// Every command takes these.
pub const COMMON: &str = "config preset runtime-dir json help version";

#[rustfmt::skip]
pub const OPTIONS: &[Spec] = &[
    option("for", None, "DURATION|forever", "How long it stays stopped; only forever outlasts a reboot"),
    option("no-wait", None, "", "Do not wait for the result"),
    option("again", None, "", "Run a step that runs once anew, although it is done"),
    option("now", None, "", "Also start or stop it at once"),
    option("reason", None, "TEXT", "Why, for the record"),
    option("argument", None, "TEXT", "Pass this to the kernel's reboot call, as a Raspberry Pi's \"0 tryboot\""),
    option("image", None, "sound|confirmed", "Wait for this verdict on the image instead"),
    option("timeout", None, "DURATION", "Give up after this long, with exit status 1"),
    option("signal", Some('s'), "SIGNAL", "The signal to send (default: SIGTERM)"),
    option("follow", Some('f'), "", "Go on printing as more arrives"),
    option("lines", Some('n'), "N", "Start with the last N lines only"),
    option("timestamps", Some('t'), "", "Show each line's time, and merge the jobs by it"),
    option("since", None, "WHEN", "Leave out what is older: 10m, today, 14:30, \"2026-01-31 14:30\""),
    option("boot", Some('b'), "N", "-1 for what was kept of the boot before; 0 for this one"),
    #[cfg(feature = "apps")]
    option("compose", None, "FILE", "The compose file of the new version"),
    #[cfg(feature = "apps")]
    option("images", None, "FILE", "An archive of its images, from docker save; may be repeated"),
    option("dry-run", None, "", "Only print what would be done"),
    option("enabled", None, "", "Import all that the image starts at boot"),
    option("root", None, "DIR", "Look in this image's tree instead of /"),
    option("config", Some('c'), "PATH", "A TOML file, or a folder of them ($STOKER_CONFIG; default: /etc/stoker)"),
    option("preset", None, "NAME", "Begin with a built-in configuration: docker, balena-engine, containerd, podman or kubelet"),
    option("runtime-dir", None, "DIR", "The folder on tmpfs ($STOKER_RUNTIME_DIR; default: /run/stoker)"),
    option("json", None, "", "Print JSON"),
    option("help", Some('h'), "", "Print help"),
    option("version", Some('V'), "", "Print the version"),
];

pub struct Args {
    /// The operands; the command's name too, until it has been looked up.
    pub words: Vec<String>,
    pub(super) options: Vec<(&'static str, String)>,
}

impl Args {
    /// `words` is without the name of the program.
    pub(super) fn parse(words: Vec<OsString>) -> Result<Self, Failure> {
        let text = |word: OsString| {
            word.into_string().map_err(|_| Failure::invalid("an argument is not UTF-8 text"))
        };
        let mut args = Self { words: Vec::new(), options: Vec::new() };
        let mut parser = lexopt::Parser::from_args(words);
        while let Some(arg) = parser
            .next()
            .map_err(|_| Failure::invalid("an option that takes no value was given one"))?
        {
            let spec = match arg {
                Arg::Value(word) => {
                    args.words.push(text(word)?);
                    continue;
                }
                Arg::Short(letter) => OPTIONS
                    .iter()
                    .find(|spec| spec.short == Some(letter))
                    .ok_or_else(|| format!("unknown option -{letter}")),
                Arg::Long(name) => OPTIONS.iter().find(|spec| spec.long == name).ok_or_else(|| {
                    let known: Vec<&str> = OPTIONS.iter().map(|spec| spec.long).collect();
                    format!("unknown option --{name}{}", near_miss(name, &known))
                }),
            };
            let spec = spec.map_err(|cause| Failure::invalid(cause + "\nsee: stoker --help"))?;
            let value = match spec.value {
                "" => String::new(),
                what => text(parser.value().map_err(|_| {
                    Failure::invalid(format!("--{} needs a value: {what}", spec.long))
                })?)?,
            };
            args.options.push((spec.long, value));
        }
        Ok(args)
    }

    pub(super) fn stray_option(&self, own: &str) -> Option<&str> {
        self.options
            .iter()
            .map(|(name, _)| *name)
            .find(|name| !has_word(own, name) && !has_word(COMMON, name))
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.options.iter().rev().find(|(name, _)| *name == option).map(|(_, value)| value.as_str())
    }

    #[cfg(feature = "apps")]
    pub fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.options
            .iter()
            .filter(move |(name, _)| *name == option)
            .map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, option: &str) -> bool {
        self.value(option).is_some()
    }

    pub fn name(&self) -> Option<String> {
        self.words.first().cloned()
    }

    pub fn span(&self, option: &str) -> Result<Option<Span>, Failure> {
        let invalid = |text| {
            Failure::invalid(format!(
                "--{option} {text}: expected a duration, such as 90s or \"1m 30s\""
            ))
        };
        self.value(option)
            .map(|text| duration::parse(text).ok_or_else(|| invalid(text)))
            .transpose()
    }

    pub fn lines(&self, default: usize) -> Result<usize, Failure> {
        let count = self.value("lines").map_or(Ok(default), str::parse);
        count.map_err(|_| Failure::invalid("--lines: expected a number of lines"))
    }

    pub fn source(&self) -> Source {
        source(self.value("config"), self.value("preset"))
    }

    pub fn root(&self) -> Result<Option<&Path>, Failure> {
        match self.value("root") {
            Some(root) if !Path::new(root).is_dir() => {
                Err(Failure::invalid(format!("--root {root}: no such folder")))
            }
            root => Ok(root.map(Path::new)),
        }
    }

    pub fn runtime_dir(&self) -> RuntimeDir {
        runtime_dir(self.value("runtime-dir"))
    }
}
