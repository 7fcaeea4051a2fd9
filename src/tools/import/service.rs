//! A long-running unit, as a service: its readiness, and when it restarts.

use super::ending;
use super::exec::{self, Exec, shell_quote};
use super::job::{Job, array, duration, quote, quote_all, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::Process;
use crate::base::text::expand::literal;
use crate::sys::process::comm_of;
use crate::tools::unit::values::{INFINITY, among};

pub fn translate(
    unit: &Unit,
    kind: Option<&Directive>,
    start: &Exec,
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    let mut command = start.argv();
    if let Some(at) = command.iter().position(|word| word == "--systemd-activation") {
        command.remove(at);
        start
            .from
            .note("--systemd-activation is left out: the bus starts a service by its Exec= line");
    }
    job.set("command", array(&quote_all(&command)));
    start.keep_root(job);
    let bus_name = unit.text("BusName");
    let kind = kind.map_or(if bus_name.is_some() { "dbus" } else { "simple" }, |kind| &kind.value);
    readiness(unit, kind, job);
    if let Some((from, name)) = bus_name {
        if kind == "dbus" { await_bus_name(from, &name, process, job) } else { job.imply(from) }
    }
    for (directive, key) in [
        ("ExecStartPre", "pre_start"),
        ("ExecStartPost", "post_start"),
        ("ExecStopPost", "post_stop"),
    ] {
        exec::hooks(unit, directive, key, process, job)?;
    }
    if !ending::reload(unit, process, job)? && kind == "notify-reload" {
        job.set_text(
            "reload",
            ending::named_signal(unit, "ReloadSignal").map_or("SIGHUP", |named| named.1),
        );
    }
    if let Some((_, path)) = unit.text("PIDFile") {
        let path = quote(&if path.starts_with('/') { path } else { format!("/run/{path}") });
        let program = start.command.words[0].rsplit('/').next().unwrap_or_default();
        job.push("pid_files", table(&[("path", &path), ("comm", &quote(comm_of(program)))]));
        if kind == "forking" {
            job.set("main_pid_file", path);
        }
    }
    restart(unit, start, kind == "dbus" && !unit.is_installed(), job);
    Ok(())
}

fn readiness(unit: &Unit, kind: &str, job: &mut Job) {
    match kind {
        "notify" | "notify-reload" => job.set_text("ready", "notify"),
        "forking" => job.set_text("ready", "fork"),
        _ => {}
    }
    match unit.choice("NotifyAccess", "none main exec all").map(|access| access.value.as_str()) {
        Some("main") => job.set_text("notify_from", "main"),
        Some("exec" | "all") => job.set_text("notify_from", "job"),
        _ => {}
    }
    if let Some(period) =
        unit.span("WatchdogSec").filter(|&period| period != 0 && period != INFINITY)
    {
        job.push("health", table(&[("watchdog", &duration(period))]));
    }
}

/// The service is ready once it has its name on the bus.
fn await_bus_name(from: &Directive, name: &str, process: &Process, job: &mut Job) {
    let script = format!(
        "command -v dbus-send >/dev/null || exit 0\n\
         until dbus-send --system --print-reply --dest=org.freedesktop.DBus / \\\n  \
         org.freedesktop.DBus.GetNameOwner {} >/dev/null 2>&1; do\n  \
         kill -0 $MAINPID || exit\n  sleep 1\ndone\n",
        shell_quote(&format!("string:{name}"))
    );
    job.push("post_start", process.root_hook(&["/bin/sh".into(), "-c".into(), literal(&script)]));
    job.bus_service = true;
    from.handle();
}

fn restart(unit: &Unit, start: &Exec, is_on_call: bool, job: &mut Job) {
    let given =
        unit.choice("Restart", "no always on-success on-failure on-abnormal on-watchdog on-abort");
    let (from, value) = given.map_or((start.from, "no"), |given| (given, given.value.as_str()));
    if value == "always" {
        return job.imply(from);
    }
    if job.is_engine || is_on_call || value == "on-success" {
        return from.note(match () {
            () if job.is_engine => "an engine is restarted after any exit, as with Restart=always",
            () if is_on_call => {
                "no call on the bus starts it, so it is kept running, as with Restart=always"
            }
            () => "became \"always\": the service is restarted after a failure too",
        });
    }
    // With the `-` prefix, no exit is a failure.
    let is_final = value == "no" || (start.command.optional && value == "on-failure");
    job.set_text("restart", if is_final { "never" } else { "on-failure" });
    if !among(value, "no on-failure") {
        from.note("became \"on-failure\": the service is restarted after any failure");
    }
    ending::success(unit, "SuccessExitStatus", job);
    ending::success(unit, "RestartPreventExitStatus", job);
}
