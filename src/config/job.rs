//! The `[service.NAME]` and `[step.NAME]` tables.

#[cfg(feature = "apps")]
pub mod app;
#[cfg(feature = "confine")]
mod confine;
mod context;
mod health;
mod on;
pub mod triggers;

use super::field::{Field, Table};
use crate::base::names::is_job_name;
use crate::base::process::Exit;
use crate::base::suggest::near_miss;
use crate::base::time::Span;
use crate::base::{duration, fingerprint, signal};
use crate::plan::settings::Schema;
use crate::plan::*;

const MAX_SOCKETS: usize = 64;
/// Somebody asked for it, and can ask again.
const ON_DEMAND_ATTEMPTS: u32 = 3;

/// A job whose references to other jobs have not been checked yet.
pub struct Draft<'a> {
    pub job: Job,
    pub needed_by: Vec<String>,
    pub before: Vec<String>,
    pub field: Field<'a>,
    pub valid: bool,
}

pub fn decode<'a>(name: &str, field: Field<'a>, is_step: bool, schema: &Schema) -> Draft<'a> {
    draft(name, field, &|table, job| {
        process_keys(table, job, is_step);
        shared_keys(table, job, schema);
        common_keys(table, job);
        if is_step { step_keys(table, job) } else { service_keys(table, job) }
    })
}

fn draft<'a>(name: &str, field: Field<'a>, keys: &dyn Fn(&Table<'a>, &mut Job)) -> Draft<'a> {
    let errors_before = field.report.error_count();
    let mut job = Job::named(name);
    let (mut needed_by, mut before) = (Vec::new(), Vec::new());
    if !is_job_name(name) {
        field.error(
            "a name is a letter or digit, then letters, digits and _.@:-, at most 64 in all",
        );
    }
    if let Some(table) = field.table() {
        keys(&table, &mut job);
        (needed_by, before) = (table.texts("needed_by"), table.texts("before"));
        job.digest = table.fingerprint();
        table.finish();
    }
    Draft { job, needed_by, before, valid: field.report.error_count() == errors_before, field }
}

/// The keys that a running process cannot take up a change to. The job's fingerprint covers whatever
/// is read here, in this order. Run records hold it, so a new key goes last.
fn process_keys(table: &Table<'_>, job: &mut Job, is_step: bool) {
    job.command = table.require("command").and_then(|field| field.command()).unwrap_or_default();
    context::identity_keys(table, &mut job.context);
    if !is_step {
        job.listen = table.list("listen", triggers::listen);
        let ready =
            table.read("ready", |field| field.choice(&["exec", "notify", "health", "fork"]));
        job.ready = [Ready::Exec, Ready::Notify, Ready::Health, Ready::Fork][ready.unwrap_or(0)];
    }
    job.notify_from = table
        .read("notify_from", |field| field.choice(&["main", "any", "job"]))
        .map(|index| [NotifyFrom::Main, NotifyFrom::Any, NotifyFrom::Job][index]);
    if !is_step {
        job.pre_start = table.list("pre_start", hook);
        job.post_start = table.list("post_start", hook);
    }
    context::surroundings_keys(table, &mut job.context);
    job.fingerprint = table.fingerprint();
}

/// The keys of services and steps alike.
fn common_keys(table: &Table<'_>, job: &mut Job) {
    job.post_stop = table.list("post_stop", hook);
    job.on_shutdown = table.read("on_shutdown", Field::optional_command);
    job.reload = table.read("reload", control);
    job.always_stop = table.flag_or("always_stop", false);
    job.stuck_after = table.span_or("stuck_after", Span::NEVER);
    if let Some(success) = table.read("success", exits) {
        job.success = success;
    }
    job.rescue = table.read("rescue", Field::flag).unwrap_or(job.rescue);
    job.kill_all = table.read("kill", |field| field.choice(&["main", "all"])) == Some(1);
    if let Some(stop) = table.read("stop", control) {
        job.stop = stop;
    }
    if let Some(backoff) = table.get("backoff").and_then(|field| field.table()) {
        decode_backoff(&backoff, &mut job.backoff);
    }
}

/// The keys that an app has too.
fn shared_keys(table: &Table<'_>, job: &mut Job, schema: &Schema) {
    job.needs = table.texts("needs");
    job.after = table.texts("after");
    job.description = table.read("description", Field::text);
    job.wait_for = table.list("wait_for", triggers::condition);
    job.only_if = table.list("only_if", triggers::test);
    job.stop_last = table.flag_or("stop_last", false);
    job.slow_after = table.read("slow_after", Field::span).unwrap_or(job.slow_after);
    job.stop_timeout = table.read("stop_timeout", Field::span).unwrap_or(job.stop_timeout);
    job.max_stop = table.read("max_stop", Field::nonzero_span).unwrap_or(job.max_stop);
    job.log_size = table.read("log_size", log_size).unwrap_or(job.log_size);
    for item in table.get("settings").map(|field| field.items()).unwrap_or_default() {
        let Some(name) = item.text() else { continue };
        if schema.section(&name).is_none() {
            let known: Vec<&str> = schema.sections.iter().map(|section| &*section.name).collect();
            item.error(&format!("no [settings.{name}] is defined{}", near_miss(&name, &known)));
        }
        job.settings.push(name);
    }
}

fn step_keys(table: &Table<'_>, job: &mut Job) {
    let schedule = table.read("schedule", |field| Table::within(field, triggers::schedule));
    let on = on::decode(table);
    let is_triggered = schedule.is_some() || !on.is_empty();
    let run = table.read("run", |field| field.choice(&["once", "boot", "on-demand"]));
    let run = [Run::Once, Run::Boot, Run::OnDemand][run.unwrap_or(2 * usize::from(is_triggered))];
    job.pre_start = table.list("pre_run", hook);
    job.post_start = table.list("post_run", hook);
    let by_itself = run != Run::OnDemand || is_triggered;
    job.autostart = table.flag_or("autostart", true) && by_itself;
    let refuse = |key, cause| table.field.at(key).inspect(|field| field.error(cause)).is_some();
    // Its runner must see the stop, or it would take a cut-short step for a finished one.
    if let Control::Command(_) = job.stop {
        refuse("stop", "a step is stopped by a signal, not by a command; see on_stop");
    }
    if let Some(Control::Signal(_)) = job.reload {
        refuse("reload", "a step is reloaded by a command, since it has no process by then");
    }
    if schedule.is_some() && run != Run::OnDemand {
        refuse("run", "a step with a schedule runs at its times; leave run out");
    }
    if !on.is_empty() && run == Run::Once {
        refuse("run", "a step with the key on runs each time; leave run out, or make it \"boot\"");
    }
    let attempts = match run {
        Run::OnDemand if schedule.is_some() => 1,
        Run::OnDemand => ON_DEMAND_ATTEMPTS,
        Run::Once | Run::Boot => u32::MAX,
    };
    job.step = Some(Step {
        run,
        version: table.read("version", |field| field.count(0)).unwrap_or(1),
        stamp: table.read("stamp", Field::path),
        schedule,
        on,
        attempts: table.read("attempts", |field| field.count(1)).unwrap_or(attempts),
        timeout: table.span_or("timeout", Span::NEVER),
        irreversible: table.flag_or("irreversible", false),
        on_stop: table.read("on_stop", Field::optional_command),
    });
}

fn service_keys(table: &Table<'_>, job: &mut Job) {
    match table.get("autostart") {
        Some(field) if field.value == "on-connection" => {
            job.on_connection = true;
            field.expect(table.field.at("listen"), "a listen key beside it");
        }
        Some(field) => {
            let what = "true or false, without quotes, or \"on-connection\"";
            job.autostart = field.expect(field.value.as_bool(), what).unwrap_or(true);
        }
        None => {}
    }
    if let Some(field) = table.get("main_pid_file") {
        let what = "ready = \"fork\" beside it";
        job.main_pid_file =
            field.expect((job.ready == Ready::Fork).then(|| field.path()), what).flatten();
    }
    let restart = table.read("restart", |field| field.choice(&["always", "on-failure", "never"]));
    job.restart = [Restart::Always, Restart::OnFailure, Restart::Never][restart.unwrap_or(0)];
    job.judges_image = table.flag_or("judges_image", job.restart == Restart::Always);
    job.give_up_on = table.read("give_up_on", exits).unwrap_or_default();
    job.pid_files = table.list("pid_files", pid_file);
    job.health = health::decode(table, job.ready);
    job.reboot_after = table.span_or("reboot_after", Span::NEVER);
    let disks = table.get("disks").map(|field| field.items()).unwrap_or_default();
    job.disks = disks.iter().filter_map(Field::path).collect();
    // It is read with the other repairs, once every job is known.
    table.get("recover");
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

fn exits(field: &Field<'_>) -> Option<Vec<Exit>> {
    Some(field.items().iter().filter_map(exit).collect())
}

fn exit(field: &Field<'_>) -> Option<Exit> {
    let Some(name) = field.value.as_str() else { return field.integer(0, 255).map(Exit::Code) };
    let signal =
        signal::parse(name).filter(|_| !name.starts_with(|first: char| first.is_ascii_digit()));
    let what = "an exit status without quotes, or a signal such as \"SIGTERM\"";
    field.expect(signal.map(|signal| Exit::Signal(signal as i32)), what)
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
