//! The socket units of a service, as its `listen` entries.

use super::Imported;
use super::index::Index;
use super::job::{Job, accepts_in, quote, table};
use super::loaded::{Directive, Unit};
use crate::tools::unit::values::boolean;

pub const NO_ACCEPT: &str = "stoker starts no process for each connection: use inetd or socat";

/// A directive, and its keys in `listen`: for a path, and for a port.
const KINDS: [(&str, &str, &str); 3] = [
    ("ListenStream", "path", "tcp"),
    ("ListenDatagram", "datagram", "udp"),
    ("ListenFIFO", "fifo", "fifo"),
];

pub fn note_missing(this: &Imported) {
    let mut found = Index::default();
    this.triggers.iter().for_each(|unit| unit.enter_names(&mut found, 0));
    for (directive, name) in this.service.names("Sockets") {
        if !found.has(&name) {
            directive.lose_on(&name, "was not found: put it beside the service, or add `listen`");
        }
    }
}

/// For a service that opens this socket itself when it is given none, as udevd does.
pub fn leave_to_service(socket: &Unit, job: &mut Job) {
    socket.directives.iter().for_each(Directive::handle);
    job.comments.push(format!("It opens {} itself", socket.name));
}

/// Returns the addresses that the job now holds.
pub fn translate(socket: &Unit, job: &mut Job) -> Vec<String> {
    let mut held = Vec::new();
    if let Some(directive) = socket.enabled("Accept") {
        directive.lose(NO_ACCEPT);
        return held;
    }
    socket.list("Service");
    let text = |key: &str| socket.text(key).map(|(_, text)| quote(&text));
    let mode = quote(&socket.mode("SocketMode").unwrap_or("0666".into()));
    let (user, group) =
        (text("SocketUser").unwrap_or_default(), text("SocketGroup").unwrap_or_default());
    let name = text("FileDescriptorName").unwrap_or(quote(&socket.name));
    let only = socket.list("BindIPv6Only").pop();
    let is_v6_only =
        only.is_some_and(|only| only.value == "ipv6-only" || boolean(&only.value) == Some(true));
    for directive in socket.list("ListenStream ListenDatagram ListenFIFO") {
        let Some(address) = socket.expand(directive, &directive.value) else { continue };
        let Some((_, for_path, for_port)) = KINDS.iter().find(|row| row.0 == directive.key) else {
            continue;
        };
        let place = quote(&address);
        let entry = if address.starts_with('/') {
            table(&[
                (for_path, &place),
                ("mode", &mode),
                ("user", &user),
                ("group", &group),
                ("name", &name),
            ])
        } else {
            let v6only = if is_v6_only && !address.contains('.') { "true" } else { "" };
            let entry = table(&[(for_port, &place), ("v6only", v6only), ("name", &name)]);
            if !accepts_in("service", "listen", &format!("[{entry}]")) {
                directive.lose_on(
                    &address,
                    "is no path or port that stoker can hold: have the service listen there itself",
                );
                continue;
            }
            entry
        };
        job.push("listen", entry);
        held.push(address);
    }
    held
}
