//! How a job is stopped and reloaded, and how soon it starts again.

use super::exec::{self, Exec};
use super::job::{Job, duration, quote, strings, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::Process;
use crate::tools::unit::values::{self, INFINITY, SECOND, among};

/// The names of sysexits.h, from 64 on.
const EXITS: &str = "USAGE DATAERR NOINPUT NOUSER NOHOST UNAVAILABLE SOFTWARE OSERR OSFILE \
                     CANTCREAT IOERR TEMPFAIL PROTOCOL NOPERM CONFIG";
/// The names of the Linux Standard Base, from 0 on.
const LSB_EXITS: &str = "SUCCESS FAILURE INVALIDARGUMENT NOTIMPLEMENTED NOPERMISSION NOTINSTALLED NOTCONFIGURED NOTRUNNING";

pub fn translate(unit: &Unit, process: &Process, job: &mut Job) -> Result<(), Note> {
    backoff(unit, job);
    let mode = unit.choice("KillMode", "control-group mixed process none");
    let remains = unit.enabled("RemainAfterExit").is_some();
    unit.list("RemainAfterExit").into_iter().for_each(|directive| job.imply(directive));
    let kill = match mode.map(|directive| (directive, directive.value.as_str())) {
        Some((_, "process")) => "main",
        Some((directive, "none")) => {
            directive.note("stoker always ends the main process: have `stop` end it first");
            "main"
        }
        // What such a unit leaves in the background goes on running.
        _ if remains => "main",
        Some((directive, "mixed")) => {
            directive
                .note("became `kill = \"all\"`: set \"main\" if the children must get no signal");
            "all"
        }
        _ => "all",
    };
    job.set_text("kill", kill);
    let commands = if job.is_step { Vec::new() } else { exec::commands(unit, "ExecStop")? };
    let named = named_signal(unit, "KillSignal");
    if !commands.is_empty() {
        exec::note_privileges(&commands, process);
        job.set("stop", strings(&exec::sequence(&commands)));
        if let Some((directive, _)) = named.filter(|(_, name)| *name != "SIGTERM") {
            directive
                .lose("SIGTERM follows the `stop` command: send any other signal in that command");
        }
    } else if let Some((_, name)) = named {
        job.set_text("stop", name);
    }
    if !commands.is_empty() || !unit.list("ExecStopPost").is_empty() {
        job.set("always_stop", "true".into());
    }
    if let Some(timeout) = unit.span("TimeoutStopSec TimeoutSec") {
        job.set("stop_timeout", duration(if timeout == 0 { INFINITY } else { timeout }));
    }
    if unit.flag("SendSIGKILL") == Some(false) {
        job.set("stop_timeout", duration(INFINITY));
    }
    Ok(())
}

/// Returns whether the unit says how to reload it.
pub fn reload(unit: &Unit, process: &Process, job: &mut Job) -> Result<bool, Note> {
    let commands = exec::commands(unit, "ExecReload")?;
    if let Some(name) = sends(&commands).filter(|_| !job.is_step) {
        job.set_text("reload", name);
    } else if !commands.is_empty() {
        exec::note_privileges(&commands, process);
        job.set("reload", strings(&exec::sequence(&commands)));
    }
    Ok(!commands.is_empty())
}

/// Adds the exit statuses and signals of the directive `name` to the list `key`.
pub fn exits(unit: &Unit, name: &str, key: &str, job: &mut Job) {
    for directive in unit.list(name) {
        for word in directive.value.split_ascii_whitespace() {
            let position = |names: &str| names.split(' ').position(|name| name == word);
            let code =
                values::count(word).and_then(|code| u8::try_from(code).ok()).map(usize::from);
            let code = code.or(position(LSB_EXITS)).or(position(EXITS).map(|at| at + 64));
            match code.map(|code| code.to_string()).or(signal(word).map(quote)) {
                Some(item) => {
                    if key == "success" {
                        job.add(key, "0".into());
                    }
                    job.add(key, item);
                }
                None => directive.note_on(word, "is no exit status: skipped, as by systemd"),
            }
        }
    }
}

pub fn named_signal<'a>(unit: &'a Unit, key: &str) -> Option<(&'a Directive, &'static str)> {
    let directive = unit.last(key, &|value| signal(value).is_some())?;
    Some((directive, signal(&directive.value)?))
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
