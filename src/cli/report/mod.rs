//! `stoker report`: what the other commands print, in one text with the secrets masked.

mod guess;

use super::{Args, COMMANDS, Outcome};
use crate::base::calendar::date;
use crate::base::error::{Explain, Result};
use crate::base::print::{self, remark, say};
use crate::base::read;
use crate::base::time::Span;
use crate::client::{Client, configured_places, give_up_on_supervisor, known};
use crate::config::{self, Plain, Reader};
use crate::protocol::{Failure, NOT_RUNNING, Request, date_of};
use crate::store::{accepted, lines, versioned};
use crate::sys::{clock, files, process, spawn};
use serde_json::Value;
use std::collections::BTreeSet;
use std::rc::Rc;

const LINES: usize = 200;
/// Seconds for each part, so that a stuck disk or supervisor costs that part and not the report.
const PATIENCE: u32 = 20;
/// A supervisor that has not answered by then is asked nothing more.
const FIRST_ANSWER: Span = Span::seconds(5);

/// The title, the command, and its options beside `--lines`.
type Part = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const FIRST_PARTS: [Part; 3] =
    [("status", "status", &[]), ("doctor", "doctor", &[]), ("check", "check", &[])];
const MIDDLE_PARTS: [Part; 3] =
    [("settings", "get", &[]), ("history", "history", &[]), ("events", "events", &[])];
const LAST_PARTS: [Part; 2] = [
    ("events of the boot before", "events", &[("boot", "-1")]),
    ("logs of the boot before", "logs", &[("boot", "-1"), ("timestamps", "")]),
];

pub fn run(args: &Args) -> Outcome {
    if args.flag("json") {
        return Err(Failure::invalid("report has no JSON form; see: stoker status --json"));
    }
    let (dir, count) = (args.runtime_dir(), args.lines(LINES)?);
    let mut client = Client::new(dir.clone());
    client.deadline = clock::now() + FIRST_ANSWER;
    let status = client.status(None);
    if status.as_ref().is_err_and(|failure| failure.exit != NOT_RUNNING) {
        give_up_on_supervisor();
    }
    // This also brings the logs up to date.
    client.deadline = clock::now() + FIRST_ANSWER;
    let places =
        client.ask(&Request::Logs(None)).unwrap_or_else(|_| configured_places(args.source()));
    let known::Known { source, mut secrets, plan } = known::read(&dir, &places);
    let mut loaded = config::load(&source);
    for key in loaded.plan.schema.keys.iter().filter(|key| key.secret && key.default.is_some()) {
        let default =
            &mut loaded.tree["settings"][key.section()]["keys"][key.short_name()]["default"];
        guess::hide(default, &mut secrets);
    }
    guess::hide_in_tree(&mut loaded.tree, false, &mut secrets);
    let jobs = plan.jobs.iter().chain(&loaded.plan.jobs);
    let env_files = jobs.flat_map(|job| &job.context.env_files).collect::<BTreeSet<_>>();
    let in_files = env_files
        .into_iter()
        .map(|entry| <dyn Reader>::variables(&Plain, entry, &mut Vec::new()).unwrap_or_default());
    // The files may have been edited, or broken, since the jobs started.
    let pids = status.iter().flat_map(|status| &status.jobs).filter_map(|job| job.pid);
    for variables in in_files.chain(pids.map(process::environment)) {
        let variables = variables.into_iter().map(|(name, value)| (name, value.into()));
        guess::hide_in_tree(&mut Value::Object(variables.collect()), true, &mut secrets);
    }
    let accepted = files::read(&accepted::path(&dir), versioned::MAX_SIZE).unwrap_or_default();
    let in_force = accepted::decode(&accepted).and_then(|it| serde_json::from_str(&it.tree).ok());
    guess::hide_in_tree(&mut in_force.unwrap_or_default(), false, &mut secrets);
    let secrets = Rc::new(secrets);
    let known = secrets.clone();
    print::mask_with(move |text| guess::without_passwords(&known.mask(text)));
    let kernel = files::read_line("/proc/version").unwrap_or_default();
    say!(
        "stoker {} at {}, {} after the boot\n{kernel}",
        env!("CARGO_PKG_VERSION"),
        date(clock::date()),
        Span(clock::uptime().0)
    );
    let mut common = vec![
        ("runtime-dir", dir.0.clone()),
        ("config", source.path.clone()),
        ("lines", count.to_string()),
    ];
    common.extend(source.preset.map(|preset| ("preset", preset)));
    let print_parts = |parts: &[Part]| {
        parts.iter().try_for_each(|(title, name, own)| {
            let own = own.iter().map(|(name, value)| (*name, (*value).into()));
            let options = common.iter().cloned().chain(own).collect();
            let text = capture(name, &Args { words: Vec::new(), options })?;
            section(title, String::from_utf8_lossy(&text).lines().map(String::from));
            Outcome::Ok(())
        })
    };
    print_parts(&FIRST_PARTS)?;
    section("configuration", format!("{:#}", loaded.tree).lines().map(String::from));
    print_parts(&MIDDLE_PARTS)?;
    let mut names = places.jobs;
    if names.is_empty() {
        names.extend(plan.jobs.iter().map(|job| job.name.clone()));
    }
    // A job at a time, so that a talkative one does not push out the others.
    let boot_date = clock::boot_date();
    for job in names {
        let lines = lines::last(dir.job(&job), count).into_iter().map(|line| {
            let time = line.time.map_or("-".into(), |time| date(date_of(time.0, boot_date)));
            format!("{time:<20} {}", guess::without_named_values(&line.masked(&secrets)))
        });
        section(&format!("logs of {job}"), lines);
    }
    print_parts(&LAST_PARTS)
}

fn section(title: &str, lines: impl Iterator<Item = String>) {
    let text: String = lines.map(|line| line + "\n").collect();
    print::out(&format!("\n===== {title} =====\n{text}"));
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
    read::append_all(&mut reader, &mut text).cannot("read", "a pipe")?;
    if process::wait_for(pid) != crate::base::process::Exit::SUCCESS {
        text.extend(b"(this part did not finish)");
    }
    Ok(text)
}
