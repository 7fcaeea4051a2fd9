//! D-Bus. Under systemd the bus asks systemd to start a service, and a service that has lost its
//! name is over. Here the bus has a helper write to a FIFO of the service, which stoker holds.

use super::Imported;
use super::exec::Exec;
use super::find::Finder;
use super::job::{Job, quote, strings, table};
use super::loaded::Unit;
use crate::base::text::compact::include_compact;
use crate::base::text::expand::literal;

const SERVICES: &str = "/usr/share/dbus-1/system-services";
const ACTIVATION: &str = "--systemd-activation";

/// One of the bus's own service files.
pub struct Activation {
    pub name: String,
    /// What the bus would have systemd start.
    pub unit: String,
}

pub fn activations(finder: &Finder) -> Vec<Activation> {
    let read = |file: &String| {
        let text = finder.root.read(&format!("{SERVICES}/{file}"))?;
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        Some(Activation { name: value("Name=")?.into(), unit: value("SystemdService=")?.into() })
    };
    finder.root.list(SERVICES).iter().filter(|_| finder.is_tree()).filter_map(read).collect()
}

pub fn is_bus(unit: &Unit) -> bool {
    unit.list("ExecStart").iter().any(|line| line.value.contains(ACTIVATION))
}

fn fifo_of(name: &str) -> String {
    format!("/run/dbus-call.{name}")
}

/// A hook that runs one of the scripts beside this file.
fn hook(script: &str, arguments: &[String]) -> String {
    let mut words = vec!["/bin/sh".into(), "-c".into(), literal(script.trim_start()), "sh".into()];
    words.extend_from_slice(arguments);
    table(&[("command", &strings(&words)), ("privileged", "true")])
}

/// The command, with the configuration that the bus's `pre_start` writes.
pub fn command(start: &Exec) -> Vec<String> {
    let mut command = start.argv();
    if let Some(at) = command.iter().position(|word| word == ACTIVATION) {
        command.remove(at);
        match command.iter_mut().find(|word| *word == "--system") {
            Some(word) => *word = "--config-file=/run/dbus-stoker.conf".into(),
            None => start.from.lose("without --system, no call on the bus starts a job"),
        }
    }
    command
}

/// The service is ready once it has `name`, if it has one, and a call to its names starts it.
pub fn serve(this: &Imported, name: Option<String>, job: &mut Job) {
    let unlisted = name.iter().filter(|name| !this.bus_names.contains(name));
    for name in this.bus_names.iter().chain(unlisted) {
        // Anybody may call a name that the bus lists.
        let mode = quote(if this.bus_names.contains(name) { "0622" } else { "0600" });
        let fifo = quote(&fifo_of(name));
        job.push("listen", table(&[("fifo", &fifo), ("mode", &mode), ("wake_only", "true")]));
        job.bus_service = true;
    }
    if let Some(name) = name {
        let fifo = if this.at_boot { fifo_of(&name) } else { String::new() };
        job.push("post_start", hook(include_compact!("bus/await-name.sh"), &[name, fifo]));
    }
}

/// With `is_whole`, what is not imported must not run.
pub fn translate(imported: &[Imported], jobs: &mut [Job], is_whole: bool) {
    for (bus, job) in imported.iter().zip(jobs).filter(|(this, _)| is_bus(&this.service)) {
        let is_job = |name: &String| imported.iter().any(|this| this.bus_names.contains(name));
        let names = activations(&bus.finder).into_iter().map(|activation| activation.name);
        let names: Vec<String> = names.filter(|name| is_whole || is_job(name)).collect();
        job.push("pre_start", hook(include_compact!("bus/prepare.sh"), &names));
        job.push("post_stop", hook(include_compact!("bus/end-owners.sh"), &[]));
    }
}

/// `busctl call` comes with systemd, and `dbus-send` with the bus. `None` for any other command.
pub fn without_busctl(words: &[String]) -> Option<Vec<String>> {
    let [program, verb, name, path, interface, method, rest @ ..] = words else { return None };
    let (signature, values) = rest.split_first().map_or(("", rest), |(it, rest)| (it, rest));
    if !program.ends_with("busctl") || verb != "call" || signature.len() != values.len() {
        return None;
    }
    let mut command = Vec::from(["dbus-send", "--system", "--print-reply"].map(String::from));
    command.extend([format!("--dest={name}"), path.clone(), format!("{interface}.{method}")]);
    for (letter, value) in signature.chars().zip(values) {
        let kind = ["string", "uint32", "int32"].get("sui".find(letter)?)?;
        command.push(format!("{kind}:{value}"));
    }
    Some(command)
}
