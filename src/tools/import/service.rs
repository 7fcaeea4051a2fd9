//! A long-running unit, as a service: its readiness, hooks, stop and reload.

use super::advice;
use super::conditions::conditions;
use super::exec::{self, Exec, literal};
use super::job::{Job, array, duration, quote, quote_all, strings, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::Process;
use crate::sys::process::comm_of;
use crate::tools::unit::values::{INFINITY, SECOND, among};

pub fn translate(
    unit: &Unit,
    kind: Option<&Directive>,
    start: &Exec,
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    job.set("command", array(&quote_all(&start.argv())));
    if start.command.privileged && process.has_user {
        start.from.note("the + or ! prefix is dropped: remove `user` and `group` to run as root");
    }
    readiness(unit, kind, job);
    hooks(unit, process, job)?;
    reload(unit, kind, job)?;
    if let Some((_, path)) = unit.text("PIDFile") {
        let path = if path.starts_with('/') { path } else { format!("/run/{path}") };
        let program = start.command.words[0].rsplit('/').next().unwrap_or_default();
        let comm = quote(comm_of(program));
        job.push("pid_files", table(&[("path", &quote(&path)), ("comm", &comm)]));
    }
    let restarts = "no always on-success on-failure on-abnormal on-watchdog on-abort";
    match unit.choice("Restart", restarts) {
        Some(directive) if directive.value == "always" => job.implied.push("Restart=always".into()),
        directive => directive.unwrap_or(start.from).note(
            "stoker restarts a service on any exit, as with Restart=always: \
             make a step of what exits on purpose",
        ),
    }
    Ok(())
}

fn readiness(unit: &Unit, kind: Option<&Directive>, job: &mut Job) {
    match kind.map(|directive| (directive, directive.value.as_str())) {
        Some((_, "notify" | "notify-reload")) => job.set_text("ready", "notify"),
        Some((directive, "forking")) => {
            job.set("autostart", "false".into());
            directive.note(
                "a forking service would be restarted each time it detaches: add its option to stay \
                 in the foreground (such as -f, -n or --no-daemon), then remove `autostart = false`",
            );
        }
        Some((directive, "dbus")) => directive.note(
            "the service counts as ready once it runs: for more, set `ready = \"health\"` and a check",
        ),
        _ => {}
    }
    match unit
        .choice("NotifyAccess", "none main exec all")
        .map(|directive| directive.value.as_str())
    {
        Some("main") => job.set_text("notify_from", "main"),
        Some("exec" | "all") => job.set_text("notify_from", "any"),
        _ => {}
    }
    if let Some(period) =
        unit.span("WatchdogSec").filter(|&period| period != 0 && period != INFINITY)
    {
        job.push("health", table(&[("watchdog", &duration(period))]));
    }
}

fn hooks(unit: &Unit, process: &Process, job: &mut Job) -> Result<(), Note> {
    let as_root = if process.has_user { "true" } else { "" };
    for condition in conditions(unit) {
        if !condition.negated {
            job.add("wait_for", table(&[("path", &quote(&condition.path))]));
        }
        if condition.negated || condition.operator != "-e" {
            job.push("pre_start", hook(&condition.test(), as_root));
        }
        condition.from.note("the service waits until this holds, where systemd gives up: remove the test if it never will");
    }
    for (_, command) in &process.setup {
        job.push("pre_start", hook(command, as_root));
    }
    let all_as_root = unit.enabled("PermissionsStartOnly").is_some();
    for (directive, key) in [
        ("ExecCondition", "pre_start"),
        ("ExecStartPre", "pre_start"),
        ("ExecStartPost", "post_start"),
        ("ExecStopPost", "post_stop"),
    ] {
        for exec in exec::commands(unit, directive)? {
            if directive == "ExecCondition" {
                exec.from.note("became a `pre_start` hook: while it fails, stoker tries again");
            }
            job.push(
                key,
                table(&[
                    ("command", &strings(&exec.argv())),
                    ("optional", if exec.command.optional { "true" } else { "" }),
                    (
                        "privileged",
                        if exec.command.privileged || all_as_root { as_root } else { "" },
                    ),
                ]),
            );
        }
    }
    for key in ["ExecStop", "ExecReload"] {
        for exec in exec::commands(unit, key)? {
            if process.has_user && (exec.command.privileged || all_as_root) {
                exec.from.note("runs as the service's `user`: use a signal if it needs root");
            }
        }
    }
    Ok(())
}

fn hook(words: &[String], privileged: &str) -> String {
    let words: Vec<String> = words.iter().map(|word| literal(word)).collect();
    table(&[("command", &strings(&words)), ("privileged", privileged)])
}

/// How a job is stopped, and how soon it starts again. Steps take these keys too.
pub fn ending(unit: &Unit, job: &mut Job) -> Result<(), Note> {
    backoff(unit, job);
    let mode = unit.choice("KillMode", "control-group mixed process none");
    match mode.map(|directive| (directive, directive.value.as_str())) {
        Some((_, "process")) => job.set_text("kill", "main"),
        Some((directive, "none")) => {
            job.set_text("kill", "main");
            directive.note("stoker always ends the main process: have `stop` end it first");
        }
        Some((directive, "mixed")) => {
            job.set_text("kill", "all");
            directive
                .note("became `kill = \"all\"`: set \"main\" if the children must get no signal");
        }
        // What such a unit leaves in the background goes on running.
        _ if job.is_step && unit.enabled("RemainAfterExit").is_some() => {
            job.set_text("kill", "main")
        }
        _ => job.set_text("kill", "all"),
    }
    // A one-shot unit's ExecStop= undoes its work, long after the command has ended.
    let commands = if job.is_step { Vec::new() } else { exec::commands(unit, "ExecStop")? };
    let named = unit.last("KillSignal", &|value| signal(value).is_some());
    if !commands.is_empty() {
        job.set("stop", strings(&exec::sequence(&commands)));
        if let Some(directive) = named {
            directive
                .note("SIGTERM follows the `stop` command: send any other signal in that command");
        }
    } else if let Some(name) = named.and_then(|directive| signal(&directive.value)) {
        job.set_text("stop", name);
    }
    if let Some(both) = unit.list("TimeoutSec").pop() {
        both.note(advice::START_TIMEOUT);
    }
    if let Some(timeout) = unit.span("TimeoutStopSec TimeoutSec") {
        job.set("stop_timeout", duration(if timeout == 0 { INFINITY } else { timeout }));
    }
    Ok(())
}

fn reload(unit: &Unit, kind: Option<&Directive>, job: &mut Job) -> Result<(), Note> {
    let commands = exec::commands(unit, "ExecReload")?;
    if let Some(name) = sends(&commands) {
        job.set_text("reload", name);
    } else if !commands.is_empty() {
        job.set("reload", strings(&exec::sequence(&commands)));
    } else if kind.is_some_and(|directive| directive.value == "notify-reload") {
        let named = unit.last("ReloadSignal", &|value| signal(value).is_some());
        job.set_text(
            "reload",
            named.and_then(|directive| signal(&directive.value)).unwrap_or("SIGHUP"),
        );
    }
    Ok(())
}

/// The signal of a plain `kill -HUP $MAINPID`, which then needs no /bin/kill in the image.
fn sends(commands: &[Exec]) -> Option<&'static str> {
    let [Exec { command, .. }] = commands else { return None };
    let (program, name, pid) = match &command.words[..] {
        [program, flag, name, pid] if flag == "-s" => (program, name.as_str(), pid),
        [program, flag, pid] => (program, flag.strip_prefix('-')?, pid),
        _ => return None,
    };
    let plain = among(program, "kill /bin/kill /usr/bin/kill") && among(pid, "$MAINPID ${MAINPID}");
    signal(name).filter(|_| plain)
}

fn signal(text: &str) -> Option<&'static str> {
    crate::base::signal::parse(text).map(nix::sys::signal::Signal::as_str)
}

fn backoff(unit: &Unit, job: &mut Job) {
    let finite = |span: &u64| *span != INFINITY;
    // Without any pause, a crash loop would take the whole processor.
    let min = unit.span("RestartSec").filter(finite).map(|min| min.max(1_000));
    let max = unit.span("RestartMaxDelaySec").filter(finite);
    if min.is_some() || max.is_some() {
        let min = min.unwrap_or(SECOND / 10);
        let max = max.unwrap_or(30 * SECOND).max(min);
        job.set("backoff", table(&[("min", &duration(min)), ("max", &duration(max))]));
    }
}
