//! One service and its triggers, as a job.

use super::job::Job;
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::{Imported, conditions, confine, ending, exec, hazards, process};
use super::{resources, service, sockets, step, timers, triggers};

pub fn job_of(this: &Imported) -> Result<Job, Note> {
    let (unit, root) = (&this.service, &this.finder.root);
    let mut job = Job::new(unit.name().stem);
    let kind = unit.choice("Type", "simple exec notify notify-reload oneshot forking dbus idle");
    let start = exec::commands(unit, "ExecStart")?;
    job.is_step = is_step(this, kind, start.len());
    match &start[..] {
        [] if !job.is_step || unit.list("ExecStop").is_empty() => {
            let cause = "no ExecStart= in a [Service] section: there is nothing to run";
            let skipped = unit.remarks.first().cloned();
            return Err(skipped.unwrap_or(Note::at(&unit.files[0], 0, cause)));
        }
        [_, second, ..] if kind.is_none_or(|kind| kind.value != "oneshot") => {
            let cause =
                "only Type=oneshot takes several commands: put an empty ExecStart= before this one";
            return Err(second.from.fault(cause));
        }
        _ => {}
    }
    describe(this, &mut job);
    // The `+` prefix frees a command of the unit's user and of its confinement.
    let is_free = !start.is_empty() && start.iter().all(|exec| exec.command.unconfined);
    let mut process = process::translate(unit, root, is_free, &mut job)?;
    let mut held = Vec::new();
    for socket in this.triggers("socket").into_iter().filter(|_| !job.is_step).collect::<Vec<_>>() {
        match job.name.as_str() {
            "systemd-udevd" => sockets::leave_to_service(socket, &mut job),
            _ => held.extend(sockets::translate(socket, &mut job)),
        }
    }
    sockets::note_missing(this);
    job.is_engine = hazards::flag(unit, &start, &process, root, &held) && !job.is_step;
    if is_free {
        confine::waive(unit, &mut job);
    } else if !job.is_engine {
        confine::translate(unit, &process, &mut job);
    }
    process.is_restricted = job.has("user") || job.has("group") || job.is_confined;
    resources::translate(unit, &mut job);
    for unit in this.units() {
        conditions::translate(unit, &process, &mut job)?;
    }
    if let Some(first) =
        start.first().filter(|_| this.at_boot && !this.is_enabled && !unit.is_installed())
    {
        let off = if job.is_step { "`run = \"on-demand\"`" } else { "`autostart = false`" };
        first.from.note(&format!(
            "the job starts at boot, though the unit has no WantedBy=: set {off} if it should not"
        ));
    }
    if job.is_step {
        step::translate(this, &start, &process, &mut job)?;
    } else {
        service::translate(this, kind, &start[0], &process, &mut job)?;
        if !this.at_boot {
            job.set(
                "autostart",
                if job.has("listen") { "\"on-connection\"" } else { "false" }.into(),
            );
        }
    }
    timers::translate(this, &mut job);
    triggers::paths(this, &mut job);
    triggers::reopen_after_rotation(this, &mut job);
    ending::translate(unit, &process, &mut job)?;
    Ok(job)
}

/// Whether the unit is meant to finish. Many say so by other means than their type.
fn is_step(this: &Imported, kind: Option<&Directive>, commands: usize) -> bool {
    let unit = &this.service;
    let has = |key| !unit.list(key).is_empty();
    let remains = unit.enabled("RemainAfterExit").is_some();
    let restarts = unit.list("Restart").pop().is_some_and(|restart| restart.value != "no");
    // Only a service can wait for a client.
    let has_clients = !this.triggers("socket").is_empty() || !this.bus_names.is_empty();
    let is_called = has_clients && !this.at_boot;
    match kind.map_or("simple", |kind| &kind.value) {
        "oneshot" => !is_called || remains || commands != 1,
        _ if restarts || has("BusName") => false,
        "simple" | "exec" | "idle" if remains => has("ExecStop") || commands == 0,
        "simple" | "exec" | "idle" => !this.at_boot && !this.triggers("timer").is_empty(),
        "forking" => remains && !has("PIDFile"),
        _ => false,
    }
}

/// The description, and the comments above the job.
fn describe(this: &Imported, job: &mut Job) {
    let text = |unit: &Unit, directive: &Directive| unit.name().expand(&directive.value).0;
    if let Some(directive) = this.service.list("Description").pop() {
        job.set_text("description", &text(&this.service, directive));
    }
    for unit in this.units() {
        unit.list("Description");
        for directive in unit.list("Documentation") {
            job.comments.push(text(unit, directive));
        }
        for file in &unit.files {
            job.comments.push(format!("From {file}"));
        }
        for (directive, alias) in unit.names("Alias") {
            directive.note_on(&alias, "is dropped: a job has one name; use it in your scripts");
        }
    }
}
