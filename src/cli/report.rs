//! `stoker report`: what the other commands print, in one text with the secrets masked.

use super::{Args, COMMANDS, Outcome};
use crate::base::calendar::date;
use crate::base::error::{Explain, Result};
use crate::base::print::{self, remark, say};
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::client::{Client, configured_places, known};
use crate::config::{self, Plain, Reader};
use crate::plan::settings::{MASK, Secrets};
use crate::protocol::{Failure, Request};
use crate::sys::{clock, files, process, spawn};
use serde_json::Value;
use std::io::Read;

const LINES: usize = 200;
/// Seconds for each part, so that a stuck disk or supervisor costs that part and not the report.
const PATIENCE: u32 = 20;
/// A variable or an option with one of these in its name is taken for a secret, declared or not.
const TELLTALES: [&str; 7] = ["PASS", "SECRET", "TOKEN", "CREDENTIAL", "_KEY", "-KEY", "APIKEY"];
/// A shorter value is masked in the configuration only: it would be found all over the logs.
const MIN_GUESSED: usize = 4;

/// The title, the command, and its options beside `--lines`.
type Part = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const PARTS: [Part; 9] = [
    ("status", "status", &[]),
    ("doctor", "doctor", &[]),
    ("check", "check", &[]),
    ("settings", "get", &[]),
    ("history", "history", &[]),
    ("events", "events", &[]),
    ("logs", "logs", &[("timestamps", "")]),
    ("events of the boot before", "events", &[("boot", "-1")]),
    ("logs of the boot before", "logs", &[("boot", "-1"), ("timestamps", "")]),
];

pub fn run(args: &Args) -> Outcome {
    if args.flag("json") {
        return Err(Failure::invalid("report has no JSON form; see: stoker status --json"));
    }
    let (dir, count) = (args.runtime_dir(), args.lines(LINES)?.to_string());
    let mut client = Client::new(dir.clone());
    client.deadline = clock::now() + Span::seconds(PATIENCE.into());
    let places =
        client.ask(&Request::Logs(None)).unwrap_or_else(|_| configured_places(args.source()));
    let known::Known { source, mut secrets, plan } = known::read(&dir, &places);
    let mut loaded = config::load(&source);
    for key in loaded.plan.schema.keys.iter().filter(|key| key.secret && key.default.is_some()) {
        hide(
            &mut loaded.tree["settings"][key.section()]["keys"][key.short_name()]["default"],
            &mut secrets,
        );
    }
    hide_guessed(&mut loaded.tree, &mut secrets);
    for entry in plan.jobs.iter().chain(&loaded.plan.jobs).flat_map(|job| &job.context.env_files) {
        let variables = <dyn Reader>::variables(&Plain, entry, &mut Vec::new()).unwrap_or_default();
        for (_, value) in variables.into_iter().filter(|(name, _)| is_telltale(name)) {
            hide(&mut value.into(), &mut secrets);
        }
    }
    let kernel = files::read_line("/proc/version").unwrap_or_default();
    say!(
        "stoker {} at {}, {} after the boot\n{kernel}",
        env!("CARGO_PKG_VERSION"),
        date(clock::date()),
        Span(clock::uptime().0)
    );
    let section = |title: &str, text: &[u8]| {
        let text = secrets.mask_excerpt(text, 0);
        let lines: String = text
            .lines()
            .map(|line| one_line(&without_passwords(line), usize::MAX) + "\n")
            .collect();
        print::out(format!("\n===== {title} =====\n{lines}").as_bytes());
    };
    let mut common =
        vec![("runtime-dir", dir.0.clone()), ("config", source.path.clone()), ("lines", count)];
    common.extend(source.preset.map(|preset| ("preset", preset)));
    let output = |name: &str, words: Vec<String>, own: &[(&'static str, &str)]| {
        let options =
            common.iter().cloned().chain(own.iter().map(|(name, value)| (*name, (*value).into())));
        capture(name, &Args { words, options: options.collect() })
    };
    for (title, name, own) in PARTS {
        if title == "logs" {
            // A job at a time, so that a talkative one does not push out the others.
            let names = if places.jobs.is_empty() {
                plan.jobs.iter().map(|job| job.name.clone()).collect()
            } else {
                places.jobs.clone()
            };
            for job in names {
                section(&format!("logs of {job}"), &output(name, vec![job], own)?);
            }
        } else {
            section(title, &output(name, Vec::new(), own)?);
        }
        if title == "check" {
            section("configuration", format!("{:#}", loaded.tree).as_bytes());
        }
    }
    Ok(())
}

/// What a command prints, on both streams.
fn capture(name: &str, args: &Args) -> Result<Vec<u8>> {
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        return Ok(b"not in this build".into());
    };
    let (mut reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
    let pid = spawn::fork(&mut |child| {
        nix::unistd::alarm::set(PATIENCE);
        if child.place(&writer, 1).and(child.place(&writer, 2)).is_ok()
            && let Err(failure) = (command.run)(args)
            && !failure.message.is_empty()
        {
            remark!("{}", failure.message);
        }
        0
    })?;
    drop(writer);
    let mut text = Vec::new();
    reader.read_to_end(&mut text).cannot("read", "a pipe")?;
    if process::wait_for(pid) != crate::base::process::Exit::SUCCESS {
        text.extend(b"(this part did not finish)");
    }
    Ok(text)
}

fn hide(value: &mut Value, secrets: &mut Secrets) {
    value
        .as_str()
        .filter(|text| text.len() >= MIN_GUESSED)
        .into_iter()
        .for_each(|text| secrets.add(text));
    *value = MASK.into();
}

fn is_telltale(name: &str) -> bool {
    TELLTALES.iter().any(|part| name.to_ascii_uppercase().contains(part))
}

/// In `env` tables, and in commands as `--password=X` or `--password X`.
fn hide_guessed(tree: &mut Value, secrets: &mut Secrets) {
    match tree {
        Value::Object(table) => {
            for (key, value) in table {
                for (name, value) in
                    value.as_object_mut().filter(|_| key == "env").into_iter().flatten()
                {
                    if is_telltale(name) && !value.is_object() {
                        hide(value, secrets);
                    }
                }
                hide_guessed(value, secrets);
            }
        }
        Value::Array(list) => {
            let mut follows_option = false;
            for item in list {
                let word = item.as_str().unwrap_or_default().to_owned();
                match word
                    .split_once('=')
                    .filter(|(name, _)| is_telltale(name) && !name.contains(' '))
                {
                    Some((name, value)) => {
                        hide(&mut value.into(), secrets);
                        *item = format!("{name}={MASK}").into();
                    }
                    None if follows_option && !word.starts_with('-') => hide(item, secrets),
                    None => hide_guessed(item, secrets),
                }
                follows_option = word.starts_with('-') && !word.contains('=') && is_telltale(&word);
            }
        }
        _ => {}
    }
}

/// Masks the password of every URL.
fn without_passwords(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(['/', ' ', '"']).next().filter(|_| index > 0);
        let credentials = authority.and_then(|authority| authority.rsplit_once('@'));
        match credentials
            .and_then(|(credentials, _)| Some((credentials.find(':')?, credentials.len())))
        {
            Some((colon, end)) => format!("{}:{MASK}{}", &part[..colon], &part[end..]),
            None => part.into(),
        }
    });
    parts.collect::<Vec<_>>().join("://")
}
