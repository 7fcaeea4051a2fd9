//! The socket units of a service, as its `listen` entries.

use super::find::Finder;
use super::index::Index;
use super::job::{Job, quote, table};
use super::loaded::Unit;
use super::note::Note;
use crate::tools::unit::name::Name;

/// The service that a socket unit starts.
pub fn service_of(socket: &Unit) -> String {
    socket
        .text("Service")
        .map_or_else(|| format!("{}.service", socket.name().stem), |(_, name)| name)
}

/// The units that may be the service's sockets: by its names, and by its dependencies.
pub fn named_by(service: &Unit) -> Vec<String> {
    let mut named = vec![format!("{}.socket", service.name().stem)];
    for alias in &service.aliases {
        named.push(format!("{}.socket", Name::new(alias).stem));
    }
    for (_, name) in service.names("Sockets Requires BindsTo Wants Also") {
        named.push(name);
    }
    named
}

/// Loads the sockets that belong to `service`.
pub fn find(finder: &Finder, service: &Unit) -> Result<Vec<Unit>, Note> {
    let (named, mut listed, mut tried) = (named_by(service), Index::default(), Index::default());
    for (_, name) in service.names("Sockets") {
        listed.add(&name);
    }
    let mut sockets: Vec<Unit> = Vec::new();
    for (at, name) in named.iter().chain(&finder.units("socket")).enumerate() {
        let parts = Name::new(name);
        let is_socket = parts.kind == "socket" && parts.instance != Some("");
        if !is_socket || !tried.add(name) || !finder.has(name) {
            continue;
        }
        let is_named = at < named.len();
        let socket = match finder.load(name) {
            Ok(socket) => socket,
            Err(fault) if is_named && !finder.is_masked(name) => return Err(fault),
            Err(_) => continue,
        };
        let starts = service_of(&socket);
        // `Requires=dbus.socket` names another service's socket.
        let is_orphan = socket.list("Service").is_empty() && !finder.has(&starts);
        let belongs = service.is_called(&starts) || listed.has(name) || (is_named && is_orphan);
        if belongs && !sockets.iter().any(|known| known.name == socket.name) {
            sockets.push(socket);
        }
    }
    Ok(sockets)
}

pub fn note_missing(service: &Unit, sockets: &[Unit]) {
    for (directive, name) in service.names("Sockets") {
        if !sockets.iter().any(|socket| socket.is_called(&name)) {
            directive.note_on(&name, "was not found: put it beside the service, or add `listen`");
        }
    }
}

/// Returns the addresses that the job now holds.
pub fn translate(socket: &Unit, job: &mut Job) -> Vec<String> {
    if let Some(directive) = socket.enabled("Accept") {
        directive.note("stoker starts no process for each connection: use inetd or socat");
        return Vec::new();
    }
    let text = |key: &str| socket.text(key).map(|(_, text)| quote(&text));
    let mode = quote(&socket.mode("SocketMode").unwrap_or("0666".into()));
    let (user, group) =
        (text("SocketUser").unwrap_or_default(), text("SocketGroup").unwrap_or_default());
    let name = text("FileDescriptorName").unwrap_or(quote(&socket.name));
    let mut holds = Vec::new();
    for directive in socket.list("ListenStream") {
        let Some(path) = socket.expand(directive, &directive.value) else { continue };
        if !path.starts_with('/') {
            directive.note_on(&path, "is dropped: stoker holds only sockets with a path; have the service listen there itself");
            continue;
        }
        holds.push(path.clone());
        let path = quote(&path);
        job.push(
            "listen",
            table(&[
                ("path", &path),
                ("mode", &mode),
                ("user", &user),
                ("group", &group),
                ("name", &name),
            ]),
        );
    }
    holds
}
