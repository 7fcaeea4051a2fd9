//! A long-running unit, as a service: its readiness, and when it restarts.

use super::advice::START_TIMEOUT;
use super::exec::{self, Exec};
use super::job::{Job, array, duration, quote, quote_all, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::Process;
use super::{Imported, bus, ending};

use crate::sys::process::comm_of;
use crate::tools::unit::values::{INFINITY, SECOND};

pub fn translate(
    this: &Imported,
    kind: Option<&Directive>,
    start: &Exec,
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    let unit = &this.service;
    job.set("command", array(&quote_all(&bus::command(start))));
    start.keep_root(job);
    let bus_name = unit.text("BusName");
    let kind = kind.map_or(if bus_name.is_some() { "dbus" } else { "simple" }, |kind| &kind.value);
    readiness(unit, kind, job);
    if let Some((from, _)) = bus_name.as_ref().filter(|_| kind != "dbus") {
        job.imply(from);
    }
    bus::serve(this, bus_name.filter(|_| kind == "dbus").map(|(_, name)| name), job);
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
    let restart = restart(unit, start, job);
    // Debian's ssh and NetworkManager are of this kind, and a device is lost without them.
    if restart == "on-failure" && this.at_boot {
        job.set("judges_image", "true".into());
    }
    start_timeout(unit, restart != "never", job);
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

/// Returns the value of the key `restart`.
fn restart(unit: &Unit, start: &Exec, job: &mut Job) -> &'static str {
    let given =
        unit.choice("Restart", "no always on-success on-failure on-abnormal on-watchdog on-abort");
    let (from, value) = given.map_or((start.from, "no"), |given| (given, given.value.as_str()));
    if job.is_engine {
        match value {
            "always" => job.imply(from),
            _ => from.note("an engine is restarted after any exit, as with Restart=always"),
        }
        return "always";
    }
    // With the `-` prefix, no exit is a failure.
    if start.command.optional {
        let is_handled = !unit.list("OnFailure").is_empty();
        start.from.remark("an exit that `success` does not list is still a failure", is_handled);
    }
    let is_final = value == "no" || (start.command.optional && value == "on-failure");
    let restart = match value {
        "always" => {
            job.imply(from);
            "always"
        }
        "on-success" => {
            from.note("became \"always\": the service is restarted after a failure too");
            "always"
        }
        _ if is_final && job.has("listen") => {
            from.note("systemd would start it again at its next client, so it is restarted after a failure");
            "on-failure"
        }
        _ if is_final => "never",
        "on-failure" => "on-failure",
        _ => {
            from.note("became \"on-failure\": the service is restarted after any failure");
            "on-failure"
        }
    };
    ending::exits(unit, "RestartPreventExitStatus", "give_up_on", job);
    if restart == "always" {
        unit.list("RestartForceExitStatus").into_iter().for_each(|force| job.imply(force));
    } else {
        job.set_text("restart", restart);
    }
    if restart != "always" || job.has("give_up_on") {
        ending::exits(unit, "SuccessExitStatus", "success", job);
    }
    restart
}

/// systemd's own default is kept only where it leads to another try.
fn start_timeout(unit: &Unit, restarts: bool, job: &mut Job) {
    if job.is_engine {
        return unit.list("TimeoutSec").pop().into_iter().for_each(|both| both.note(START_TIMEOUT));
    }
    let can_hang = ["ready", "pre_start", "post_start"].iter().any(|key| job.has(key));
    let usual = (restarts && can_hang).then_some(90 * SECOND);
    let limit = unit.span("TimeoutStartSec TimeoutSec").or(usual);
    if let Some(limit) = limit.filter(|&limit| limit != 0 && limit != INFINITY) {
        job.set("stuck_after", duration(limit));
    }
}
