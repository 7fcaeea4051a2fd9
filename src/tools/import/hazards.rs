//! What imports cleanly, and then breaks without systemd or breaks live-restore.

use super::exec::Exec;
use super::index::Index;
use super::loaded::Unit;
use super::process::Process;
use crate::base::text::{env_file::is_name, expand, json::read_object};
use crate::engine::options::Invocation;
use crate::tools::drivers::DRIVERS;
use crate::tools::sysroot::Sysroot;
use crate::tools::unit::{
    placeholder,
    values::{among, fits},
};

/// Programs that come with systemd, and what to do about a call to them.
const TOOLS: [(&str, &str); 5] = [
    ("systemctl", "calls systemctl: link that name to stoker, which answers the common verbs"),
    ("systemd-notify", "calls systemd-notify: use `stoker notify`"),
    ("journalctl", "calls journalctl: use `stoker logs`"),
    ("systemd-", "calls one of systemd's programs: replace it"),
    ("healthdog", "healthdog stops for good after one lost message: use a `health` command"),
];

/// What follows `systemd-` in the names of its programs, which may stand without a folder.
const PROGRAMS: &str = "analyze ask-password cat cg* creds delta detect-virt dissect escape firstboot hwdb \
    id128 inhibit machine-id-setup *mount nspawn path repart resolve run socket-activate sys* tmpfiles";

/// The variables of a unit: each one's last value, and where that was set.
#[derive(Default)]
struct Environment {
    names: Index,
    values: Vec<(String, String)>,
    /// Those that have been expanded. Doing so again could show nothing new, only more of it.
    used: Index,
}

/// A command line with its variables replaced.
#[derive(Default)]
struct Expanded {
    line: String,
    /// The values that went into it, each with a remark on where it is from.
    values: Vec<(String, String)>,
}

impl Environment {
    fn new(process: &Process, root: &Sysroot) -> Self {
        let mut env = Self::default();
        for (from, name, value) in &process.variables {
            env.set(name, value.clone(), format!("{}:{}", from.file, from.line));
        }
        for path in &process.env_files {
            let place = root.place(path);
            for (name, value) in root.env_file(path) {
                env.set(&name, value, place.clone());
            }
        }
        env
    }

    fn set(&mut self, name: &str, value: String, place: String) {
        if let Some(at) = self.names.find(name) {
            self.values[at] = (value, place);
        } else {
            self.names.add(name);
            self.values.push((value, place));
        }
    }

    fn expand(&mut self, exec: &Exec) -> Expanded {
        let mut out = Expanded::default();
        for word in exec.argv() {
            let whole = word.strip_prefix('$').filter(|name| is_name(name));
            let pieces = whole.map(|name| vec![(String::new(), Some(name))]);
            for (text, name) in pieces.unwrap_or_else(|| expand::pieces(&word)) {
                out.line += &text;
                let Some(name) = name.filter(|name| self.used.add(name)) else { continue };
                let Some((value, place)) = self.names.find(name).map(|at| &self.values[at]) else {
                    continue;
                };
                out.line += value;
                out.values.push((value.clone(), format!(" (it is in ${name}, from {place})")));
            }
            out.line.push(' ');
        }
        out
    }
}

impl Expanded {
    /// Notes `message` if the command `has` something, with the variable that hides it.
    fn flag(&self, exec: &Exec, has: &dyn Fn(&str) -> bool, message: &str) {
        if let Some((_, remark)) = self.values.iter().rfind(|(value, _)| has(value)) {
            exec.from.lose(&[message, remark].concat());
        } else if has(&self.line) {
            exec.from.lose(message);
        }
    }
}

/// Returns whether the unit runs an engine.
pub fn flag(
    unit: &Unit,
    start: &[Exec],
    process: &Process,
    root: &Sysroot,
    held: &[String],
) -> bool {
    let mut env = Environment::new(process, root);
    let mut is_engine = false;
    for exec in start {
        let command = env.expand(exec);
        for driver in &DRIVERS {
            let message = format!("{}: {}", driver.problem, driver.fix);
            command.flag(exec, &|text| driver.is_in(text), &message);
        }
        if held.is_empty() {
            let message = "fd:// needs a socket, and none was imported: \
                           put the .socket unit beside this one, or add `listen`";
            command.flag(exec, &|text| text.contains("fd://"), message);
        }
        let invocation = Invocation::of(std::slice::from_ref(&command.line));
        for path in held.iter().filter(|_| invocation.is_some()).take(64) {
            let message = format!(
                "unix://{path} makes the engine replace the socket that stoker holds, so clients \
                 fail while it restarts: use fd:// alone"
            );
            command.flag(exec, &|text| binds(text, path), &message);
        }
        if let Some(invocation) = invocation.filter(|_| !is_engine) {
            is_engine = true;
            engine(unit, exec, &invocation, root);
        }
    }
    is_engine
}

/// Whether `text` has the socket `path` as an address to listen on.
fn binds(text: &str, path: &str) -> bool {
    let hosts = text.split([' ', '"', '\'']).filter_map(|word| word.split_once("unix://"));
    let short = |path: &str| path.strip_prefix("/var").unwrap_or(path).to_owned();
    hosts
        .into_iter()
        .any(|(flag, host)| among(flag, " -H -H= --host=") && short(host) == short(path))
}

/// Flags build placeholders, and commands that call one of systemd's own programs.
pub fn flag_words(unit: &Unit) {
    for directive in &unit.directives {
        if directive.is_reset {
            continue;
        }
        if let Some(placeholder) = placeholder(&directive.value) {
            directive.note_on(placeholder, "looks like a build placeholder: fill it in");
        }
        if !directive.key.starts_with("Exec") {
            continue;
        }
        for word in directive.value.split([' ', '\t', '"', '\'', ';']) {
            let program =
                word.rsplit('/').next().unwrap_or_default().trim_start_matches(['-', '+']);
            let runs = word.contains("bin/")
                || word.contains("lib/systemd/")
                || (!word.contains(['/', '.'])
                    && program.strip_prefix("systemd-").is_none_or(|rest| fits(rest, PROGRAMS)));
            let calls = |(tool, _): &&(&str, _)| {
                runs && !word.starts_with("--")
                    && program.starts_with(tool)
                    && program != "systemd-udevd"
            };
            if let Some((tool, advice)) = TOOLS.iter().find(calls) {
                directive.remark(advice, *tool != "systemctl");
            }
        }
    }
}

fn engine(unit: &Unit, exec: &Exec, invocation: &Invocation, root: &Sysroot) {
    let mode = unit.list("KillMode").pop();
    if mode.is_none_or(|mode| mode.value != "process" && mode.value != "none") {
        mode.unwrap_or(exec.from).note(
            "an engine without KillMode=process kills its containers when it restarts, \
             which breaks live-restore: set `kill = \"main\"`",
        );
    }
    let file = invocation.config_file();
    let text = root.read(file).unwrap_or_default();
    for driver in &DRIVERS {
        if let Some(line) = driver.line_in(&text) {
            let (problem, fix, place) = (driver.problem, driver.fix, root.place(file));
            exec.from.lose(&format!("{problem}: {fix} (it is in {place}:{line})"));
        }
    }
    if invocation.lacks_live_restore(&read_object(&root.place(file)).unwrap_or_default()) {
        exec.from
            .note_on(file, "should set \"live-restore\": true, or a restart stops the containers");
    }
    let preset = invocation.engine.preset;
    exec.from
        .note(&format!("an engine: `preset = \"{preset}\"` runs it too, and adds health checks"));
}
