//! The page that `stoker status NAME` adds.

use super::{Args, Outcome};
use crate::base::calendar::date;
use crate::base::print;
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::client::known::{self, Known};
use crate::client::{Client, usage};
use crate::config;
use crate::plan::{self, Probe};
use crate::protocol::{JobState, JobStatus, Kind, Places, ReasonCode, Request, Status, date_of};
use crate::store::history::{History, typed};
use crate::store::{lines, paths::RuntimeDir};
use crate::sys::process::Stat;
use crate::sys::{clock, files};

const LAST_LINES: usize = 10;
const LAST_ENTRIES: usize = 5;
const MAX_PROCESSES: usize = 30;
const MAX_COMMAND: usize = 200;

pub fn print(args: &Args, status: &mut Status) -> Outcome {
    let (dir, count) = (args.runtime_dir(), args.lines(LAST_LINES)?);
    let places: Places = Client::new(dir.clone()).ask(&Request::Logs(args.name()))?;
    let (known, processes) = (known::read(&dir, &places), usage::measure(status, &dir));
    let Some(job) = status.jobs.first() else { return Ok(()) };
    let description =
        job.description.as_ref().map(|text| format!(": {}", one_line(text, MAX_COMMAND)));
    let mut page = format!("\n{}{}\n", job.name, description.unwrap_or_default());
    for (label, values) in facts(job, &known, &processes) {
        for (index, value) in values.iter().enumerate() {
            page += &format!(
                "  {:<11} {}\n",
                if index == 0 { label } else { "" },
                one_line(value, usize::MAX)
            );
        }
    }
    let parts = [
        ("history", history(job, &places.state_dir, &dir)),
        ("last lines", last_lines(job, &dir, &known, count)),
    ];
    for (title, lines) in parts.iter().filter(|(_, lines)| !lines.is_empty()) {
        page += &format!("\n{title}:\n  {}\n", lines.join("\n  "));
    }
    print::out(&page);
    Ok(())
}

fn facts(
    job: &JobStatus,
    known: &Known,
    processes: &[(usize, Stat)],
) -> [(&'static str, Vec<String>); 10] {
    let spec = known.plan.jobs.iter().find(|spec| spec.name == job.name);
    let now = clock::date_ms();
    let since = format!(
        "{} for {}, since {}",
        job.state,
        Span(job.for_ms),
        date(now.saturating_sub(job.for_ms) / 1000)
    );
    let table = match spec {
        _ if job.is_step => "step",
        Some(spec) if spec.is_app() => "app",
        _ => "service",
    };
    let next = job.next_run_in_ms.map(|ms| {
        format!("in {}, at {}", Span(ms), date(now.saturating_add(ms).saturating_add(500) / 1000))
    });
    let usage = job.memory_bytes.zip(job.cpu_ms).zip(job.tasks).map(|((bytes, cpu), tasks)| {
        let tenths = (bytes * 10) >> 20;
        format!("memory {}.{} MiB, CPU {}, tasks {tasks}", tenths / 10, tenths % 10, Span(cpu))
    });
    let mut listed: Vec<_> =
        processes.iter().take(MAX_PROCESSES).map(|(_, stat)| process(stat, known)).collect();
    listed.extend(
        (processes.len() > MAX_PROCESSES)
            .then(|| format!("and {} more", processes.len() - MAX_PROCESSES)),
    );
    [
        ("state:", vec![since]),
        ("why:", Vec::from_iter(job.reason.clone())),
        (
            "failed:",
            Vec::from_iter(job.last_failure.as_ref().map(|cause| {
                format!("{} of {} starts; the last: {cause}", job.failed, job.starts)
            })),
        ),
        ("command:", Vec::from_iter(spec.map(|spec| known.secrets.mask(&words(&spec.command))))),
        ("defined in:", config::files_with(&known.source, table, &job.name)),
        ("at boot:", vec![job.enabled.to_string()]),
        ("next run:", Vec::from_iter(next)),
        ("health:", spec.map(|spec| health(job, spec, known)).unwrap_or_default()),
        ("usage:", Vec::from_iter(usage)),
        ("processes:", listed),
    ]
}

/// As a shell would take them.
fn words(command: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "/._-=:,@%+".contains(letter))
    };
    let quoted = command.iter().map(|word| {
        if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', "'\\''")) }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

fn process(stat: &Stat, known: &Known) -> String {
    let command =
        files::read(&format!("/proc/{}/cmdline", stat.process.pid), 64 << 10).unwrap_or_default();
    let command = one_line(&known.secrets.mask_excerpt(&command, 0), MAX_COMMAND);
    format!(
        "{} {}",
        stat.process.pid,
        if command.is_empty() { &stat.comm } else { command.trim_end() }
    )
}

fn health(job: &JobStatus, spec: &plan::Job, known: &Known) -> Vec<String> {
    let verdict = match (job.state, job.reason_code) {
        (_, Some(ReasonCode::Health)) => "failing",
        (JobState::Ready, _) => "no check has failed",
        _ => "not checked now",
    };
    let checks = spec.health.iter().map(|check| {
        let what = match &check.probe {
            Probe::Http { socket, path } => format!("GET {path} at {socket}"),
            Probe::Tcp { address, path: Some(path) } => format!("GET {path} at {address}"),
            Probe::Tcp { address, path: None } => format!("a connection to {address}"),
            Probe::Command(command) => known.secrets.mask(&words(command)),
            Probe::Watchdog => "WATCHDOG=1".into(),
        };
        format!("every {}: {what}", check.interval)
    });
    (!spec.health.is_empty()).then(|| verdict.into()).into_iter().chain(checks).collect()
}

/// The job's latest entries and the ends of boots among them, with the lines of its last failure.
fn history(job: &JobStatus, state_dir: &str, dir: &RuntimeDir) -> Vec<String> {
    let mut entries: Vec<_> = History::read(state_dir, dir).0.exits.iter().map(typed).collect();
    entries.retain(|entry| entry.job == job.name || entry.kind == Kind::Boot);
    let own: Vec<usize> =
        (0..entries.len()).filter(|index| entries[*index].job == job.name).collect();
    let first =
        own.get(own.len().saturating_sub(LAST_ENTRIES)).map_or(entries.len(), |first| *first);
    let quoted = entries.iter().rposition(|entry| !entry.lines.is_empty());
    let mut lines = Vec::new();
    for (index, entry) in entries.iter().enumerate().skip(first) {
        lines.push(format!("{} {}", date(entry.time), entry.cause));
        lines.extend(
            entry.lines.iter().filter(|_| quoted == Some(index)).map(|line| format!("    {line}")),
        );
    }
    lines
}

fn last_lines(job: &JobStatus, dir: &RuntimeDir, known: &Known, count: usize) -> Vec<String> {
    let (lines, boot_date) = (lines::last(dir.job(&job.name), count), clock::boot_date());
    let shown = lines.iter().map(|line| {
        let time = line.time.map_or("-".into(), |time| date(date_of(time.0, boot_date)));
        format!("{time} {}", line.masked(&known.secrets))
    });
    shown.collect()
}
