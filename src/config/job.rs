//! The `[service.NAME]` and `[step.NAME]` tables.

#[cfg(feature = "confine")]
mod confine;
mod context;
mod health;

use super::field::{Field, Table};
use crate::base::names::is_job_name;
use crate::base::suggest::near_miss;
use crate::base::time::Span;
use crate::base::{duration, fingerprint, signal};
use crate::plan::settings::Schema;
use crate::plan::*;

/// A running process cannot take up a change to one of these.
const PROCESS_KEYS: [&str; 16] = [
    "command",
    "env",
    "env_files",
    "user",
    "group",
    "groups",
    "directory",
    "umask",
    "nice",
    "oom_score_adj",
    "limits",
    "listen",
    "ready",
    "notify_from",
    "pre_start",
    "post_start",
];
const MAX_SOCKETS: usize = 64;

/// A job whose references to other jobs have not been checked yet.
pub struct Draft<'a> {
    pub job: Job,
    pub needed_by: Vec<String>,
    pub field: Field<'a>,
    pub valid: bool,
}

pub fn decode<'a>(name: &str, field: Field<'a>, is_step: bool, schema: &Schema) -> Draft<'a> {
    let errors_before = field.report.error_count();
    let mut job = Job::named(name);
    let mut needed_by = Vec::new();
    if !is_job_name(name) {
        field.error(
            "a name is a letter or digit, then letters, digits and _.@:-, at most 64 in all",
        );
    }
    if let Some(table) = field.table() {
        common_keys(&table, &mut job, schema);
        needed_by = table.texts("needed_by");
        if is_step {
            step_keys(&table, &mut job)
        } else {
            service_keys(&table, &mut job)
        }
        table.finish();
    }
    Draft { job, needed_by, valid: field.report.error_count() == errors_before, field }
}

fn common_keys(table: &Table<'_>, job: &mut Job, schema: &Schema) {
    job.command = table.require("command").and_then(|field| field.command()).unwrap_or_default();
    job.context = context::decode(table);
    job.needs = table.texts("needs");
    job.after = table.texts("after");
    job.wait_for = table.list("wait_for", condition);
    job.rescue = table.read("rescue", Field::flag).unwrap_or(job.rescue);
    job.slow_after = table.read("slow_after", Field::span).unwrap_or(job.slow_after);
    job.stop_timeout = table.read("stop_timeout", Field::span).unwrap_or(job.stop_timeout);
    job.max_stop = table.read("max_stop", Field::nonzero_span).unwrap_or(job.max_stop);
    job.log_size = table.read("log_size", log_size).unwrap_or(job.log_size);
    job.kill_all = table.read("kill", |field| field.choice(&["main", "all"])) == Some(1);
    job.notify_from = table
        .read("notify_from", |field| field.choice(&["main", "any"]))
        .map(|index| [NotifyFrom::Main, NotifyFrom::Any][index]);
    if let Some(stop) = table.read("stop", control) {
        job.stop = stop;
    }
    if let Some(backoff) = table.get("backoff").and_then(|field| field.table()) {
        decode_backoff(&backoff, &mut job.backoff);
    }
    for item in table.get("settings").map(|field| field.items()).unwrap_or_default() {
        let Some(name) = item.text() else { continue };
        if schema.section(&name).is_none() {
            let known: Vec<&str> = schema.sections.iter().map(|section| &*section.name).collect();
            item.error(&format!("no [settings.{name}] is defined{}", near_miss(&name, &known)));
        }
        job.settings.push(name);
    }
    job.fingerprint = PROCESS_KEYS.iter().chain(&context::LATER_PROCESS_KEYS).fold(
        fingerprint::EMPTY,
        |digest, key| {
            table.field.value.get(key).map_or(digest, |value| fingerprint::add(digest, key, value))
        },
    );
}

fn step_keys(table: &Table<'_>, job: &mut Job) {
    let run = table.read("run", |field| field.choice(&["once", "boot", "on-demand"]));
    let run = [Run::Once, Run::Boot, Run::OnDemand][run.unwrap_or(0)];
    let version = table.read("version", |field| field.count(0)).unwrap_or(1);
    job.autostart = run != Run::OnDemand;
    // Its runner must see the stop, or it would take a cut-short step for a finished one.
    if let (Control::Command(_), Some(field)) = (&job.stop, table.field.at("stop")) {
        field.error("a step is stopped by a signal, not by a command");
    }
    job.step = Some(Step { run, version, stamp: table.read("stamp", Field::path) });
}

fn service_keys(table: &Table<'_>, job: &mut Job) {
    job.autostart = table.read("autostart", Field::flag).unwrap_or(job.autostart);
    let ready = table.read("ready", |field| field.choice(&["exec", "notify", "health"]));
    job.ready = [Ready::Exec, Ready::Notify, Ready::Health][ready.unwrap_or(0)];
    job.listen = table.list("listen", listen);
    job.pid_files = table.list("pid_files", pid_file);
    job.pre_start = table.list("pre_start", hook);
    job.post_start = table.list("post_start", hook);
    job.post_stop = table.list("post_stop", hook);
    // An empty list lets a later file switch off a preset's hook.
    job.on_shutdown = table.read("on_shutdown", |field| {
        field.value.as_array().is_none_or(|words| !words.is_empty()).then(|| field.command())?
    });
    job.reload = table.read("reload", control);
    job.health = health::decode(table, job.ready);
    job.recover = table.read("recover", |field| Table::within(field, recover));
    if job.listen.len() > MAX_SOCKETS {
        table.field.error("too many sockets: the limit is 64");
    }
    if let Some(watchdog) = job.watchdog() {
        job.fingerprint =
            fingerprint::add(job.fingerprint, "watchdog", &watchdog.interval.0.into());
    }
}

fn decode_backoff(table: &Table<'_>, backoff: &mut Backoff) {
    let min = table.read("min", Field::span);
    let max = table.read("max", Field::span);
    backoff.max = max.unwrap_or(backoff.max.max(min.unwrap_or_default()));
    backoff.min = min.unwrap_or(backoff.min.min(backoff.max));
    backoff.reset = table.read("reset", Field::span).unwrap_or(backoff.reset);
    if backoff.min > backoff.max {
        table.field.error("min is longer than max");
    } else if backoff.max == Span::NEVER {
        table.field.error("the wait cannot be \"never\": no failure is final");
    }
    table.finish();
}

fn log_size(field: &Field<'_>) -> Option<u64> {
    let size =
        duration::parse_size(&field.word()?).filter(|size| (1 << 10..=1 << 30).contains(size));
    field.expect(size, "a size from \"1K\" to \"1G\"")
}

fn control(field: &Field<'_>) -> Option<Control> {
    if field.value.is_array() {
        return field.command().map(Control::Command);
    }
    let signal = field.value.as_str().and_then(signal::parse).map(Control::Signal);
    field.expect(signal, "a signal, such as \"SIGTERM\", or a command as a list of words")
}

pub fn condition(table: &Table<'_>) -> Option<Condition> {
    let timeout = table.read("timeout", Field::span).unwrap_or(Span::NEVER);
    let (field, mount) = match (table.get("path"), table.get("mount")) {
        (Some(path), None) => (path, false),
        (None, Some(mount)) => (mount, true),
        _ => return table.field.expect(None, "either path or mount"),
    };
    Some(Condition { path: field.path()?, mount, timeout })
}

fn listen(table: &Table<'_>) -> Option<Listen> {
    Some(Listen {
        mode: table.read("mode", Field::mode).unwrap_or(0o660),
        user: table.read("user", Field::word),
        group: table.read("group", Field::word),
        name: table.read("name", Field::text),
        path: table.require("path")?.socket_path()?,
    })
}

fn pid_file(table: &Table<'_>) -> Option<PidFile> {
    let comm = table.require("comm").and_then(|field| field.text());
    Some(PidFile { path: table.require("path")?.path()?, comm: comm? })
}

fn hook(table: &Table<'_>) -> Option<Hook> {
    Some(Hook {
        optional: table.read("optional", Field::flag).unwrap_or(false),
        privileged: table.read("privileged", Field::flag).unwrap_or(false),
        command: table.require("command")?.command()?,
    })
}

fn recover(table: &Table<'_>) -> Option<Recover> {
    Some(Recover {
        failures: table.read("failures", |field| field.count(1)).unwrap_or(5),
        max: table.read("max", |field| field.count(0)).unwrap_or(1),
        step: table.require("step")?.text()?,
    })
}
