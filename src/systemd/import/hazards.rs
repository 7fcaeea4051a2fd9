//! What imports cleanly, and then breaks without systemd or breaks live-restore.

use super::exec::Exec;
use super::loaded::Unit;
use super::process::Process;
use crate::engines::{DRIVERS, Invocation};
use crate::formats::{expand, json::read_object};
use crate::sysroot::Sysroot;
use crate::systemd::unit::placeholder;

/// Programs that come with systemd, and what to do about a call to them.
const TOOLS: [(&str, &str); 5] = [
    ("systemctl", "calls systemctl: link that name to stoker, which answers the common verbs"),
    ("systemd-notify", "calls systemd-notify: use `stoker notify`"),
    ("journalctl", "calls journalctl: use `stoker logs`"),
    ("systemd-", "calls one of systemd's programs: replace it"),
    ("healthdog", "healthdog stops for good after one lost message: use a `health` command"),
];

/// The variables of a unit, and where each was set.
#[derive(Default)]
struct Environment {
    values: Vec<(String, String)>,
    places: Vec<String>,
}

impl Environment {
    fn new(process: &Process, root: &Sysroot) -> Self {
        let mut env = Self::default();
        for (from, name, value) in &process.variables {
            env.values.push((name.clone(), value.clone()));
            env.places.push(format!("{}:{}", from.file, from.line));
        }
        for path in &process.env_files {
            for assignment in root.env_file(path) {
                env.values.push(assignment);
                env.places.push(root.place(path));
            }
        }
        env
    }

    /// Notes `message` if the expanded command `has` something, with the variable that hides it.
    fn flag(&self, exec: &Exec, has: &dyn Fn(&str) -> bool, message: &str) {
        let words = exec.argv();
        let written = words.join(" ");
        let hidden = self.values.iter().zip(&self.places).rfind(|((name, value), _)| {
            let is_used =
                ["$", "${"].iter().any(|open| written.contains(&[open, name.as_str()].concat()));
            is_used && has(value) && expand::lookup(&self.values, name) == Some(value)
        });
        if let Some(((name, _), place)) = hidden {
            exec.from.note(&format!("{message} (it is in ${name}, from {place})"));
        } else if has(&expand::command(&words, &self.values).join(" ")) {
            exec.from.note(message);
        }
    }
}

pub fn flag(unit: &Unit, start: &[Exec], process: &Process, root: &Sysroot, holds_socket: bool) {
    let env = Environment::new(process, root);
    for exec in start {
        for driver in &DRIVERS {
            env.flag(
                exec,
                &|text| driver.is_in(text),
                &format!("{}: {}", driver.problem, driver.fix),
            );
        }
        if !holds_socket {
            let message = "fd:// needs a socket, and none was imported: \
                           put the .socket unit beside this one, or add `listen`";
            env.flag(exec, &|text| text.contains("fd://"), message);
        }
        if let Some(invocation) = Invocation::of(&expand::command(&exec.argv(), &env.values)) {
            engine(unit, exec, &invocation, root);
        }
    }
}

/// Flags build placeholders, and commands that call one of systemd's own programs.
pub fn flag_words(unit: &Unit) {
    for directive in &unit.directives {
        if unit.is_reset(directive, &|key| key == directive.key) {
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
                || !word.contains(['/', '.']);
            let calls = |(tool, _): &&(&str, _)| {
                runs && !word.starts_with("--") && program.starts_with(tool)
            };
            if let Some((_, advice)) = TOOLS.iter().find(calls) {
                directive.note(advice);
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
            exec.from.note(&format!("{problem}: {fix} (it is in {place}:{line})"));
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
