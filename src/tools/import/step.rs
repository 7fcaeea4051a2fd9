//! A unit that is meant to finish, as a step. A step has one command, so several become a script.

use super::exec::{self, Exec};
use super::job::{Job, array, duration, quote_all, strings};
use super::loaded::Unit;
use super::note::Note;
use super::process::Process;
use super::{Imported, ending, triggers};
use crate::tools::unit::values::INFINITY;

pub fn translate(
    this: &Imported,
    start: &[Exec],
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    let unit = &this.service;
    exec::hooks(unit, "ExecStartPre", "pre_start", process, job)?;
    // A script runs as one user, so the commands up to the last one for root are hooks.
    let for_root = start.iter().rposition(|exec| exec.command.privileged);
    let for_root = for_root.filter(|_| process.is_restricted && start.len() > 1);
    let (early, start) = start.split_at(for_root.map_or(0, |at| at + 1));
    early.iter().for_each(|exec| exec.add_hook("pre_start", process, job));
    let command = match start {
        [only] if !only.command.optional => only.argv(),
        _ => exec::script(start),
    };
    job.set("command", array(&quote_all(&command)));
    start.iter().for_each(|exec| exec.keep_root(job));
    let is_first_boot =
        unit.enabled("ConditionFirstBoot").is_some() && this.triggers("path").is_empty();
    job.set_text(
        "run",
        if !this.at_boot {
            "on-demand"
        } else if is_first_boot {
            "once"
        } else {
            "boot"
        },
    );
    exec::hooks(unit, "ExecStartPost", "post_start", process, job)?;
    if unit.enabled("RemainAfterExit").is_some() {
        let mut undo = exec::commands(unit, "ExecStop")?;
        undo.extend(exec::commands(unit, "ExecStopPost")?);
        if !undo.is_empty() {
            exec::note_privileges(&undo, process);
            job.set("on_stop", strings(&exec::sequence(&undo)));
        }
        ending::reload(unit, process, job)?;
    } else {
        // Such a unit stops as soon as it has finished.
        exec::hooks(unit, "ExecStop", "post_start", process, job)?;
        exec::hooks(unit, "ExecStopPost", "post_stop", process, job)?;
    }
    unit.list("NotifyAccess").into_iter().for_each(|directive| job.imply(directive));
    if unit.list("Restart").pop().is_none_or(|restart| restart.value == "no") {
        // systemd starts it again while the path is there, up to its start limit.
        let is_retried = |path: &&Unit| !path.list(triggers::WHILE_THERE).is_empty();
        let is_retried = this.triggers("path").iter().any(is_retried);
        job.set("attempts", if is_retried { triggers::START_LIMIT } else { 1 }.to_string());
    }
    note_activation(this);
    let kind = unit.list("Type").pop().map(|kind| kind.value.as_str());
    let is_oneshot = kind == Some("oneshot");
    let is_limit = |limit: &u64| *limit != 0 && *limit != INFINITY;
    let limit = unit.span(if is_oneshot { "TimeoutStartSec TimeoutSec" } else { "RuntimeMaxSec" });
    if let Some(limit) = limit.filter(is_limit) {
        job.set("timeout", duration(limit));
    }
    // A forking unit has started when this step ends.
    if let Some(limit) =
        unit.span("TimeoutStartSec").filter(|_| kind == Some("forking")).filter(is_limit)
    {
        job.set("stuck_after", duration(limit));
    }
    ending::exits(unit, "SuccessExitStatus", "success", job);
    Ok(())
}

fn note_activation(this: &Imported) {
    let has_clients = !this.triggers("socket").is_empty() || !this.bus_names.is_empty();
    if let Some(from) = this.service.list("ExecStart").pop().filter(|_| has_clients) {
        from.lose("no socket or D-Bus call starts a step: make it one command of Type=simple");
    }
    let is_repeated = !this.triggers("timer").is_empty() || !this.triggers("path").is_empty();
    if let Some(from) = this.service.enabled("RemainAfterExit").filter(|_| is_repeated) {
        from.lose("systemd would run it once, and the step runs at each of its times or changes");
    }
}
