//! A service's `health` list.

use crate::base::time::Span;
use crate::config::field::{Field, Table};
use crate::plan::{Check, Probe, Ready};

const DEFAULT_PERIOD: Span = Span::seconds(60);

pub fn decode(service: &Table<'_>, ready: Ready) -> Vec<Check> {
    let checks = service.list("health", check);
    let watchdogs = checks.iter().filter(|check| check.probe == Probe::Watchdog).count();
    if let Some(field) = service.field.at("health").filter(|_| watchdogs > 1) {
        field.error("a service has one watchdog at most");
    }
    if let Some(field) = service.field.at("ready")
        && ready == Ready::Health
        && checks.len() == watchdogs
    {
        field.error("\"health\" takes a health entry with http, tcp or command");
    }
    checks
}

fn check(table: &Table<'_>) -> Option<Check> {
    let interval = table.read("interval", Field::nonzero_span);
    let timeout = table.read("timeout", Field::nonzero_span);
    let failures = table.read("failures", |field| field.count(1));
    let patience = table.read("patience", |field| field.count(0));
    let (probe, interval, usual_failures) =
        match (table.get("http"), table.get("tcp"), table.get("command"), table.get("watchdog")) {
            (Some(path), None, None, None) => (http(table, &path)?, interval, 3),
            (path, Some(address), None, None) => (tcp(&address, path.as_ref())?, interval, 3),
            (None, None, Some(command), None) => (Probe::Command(command.command()?), interval, 3),
            (None, None, None, Some(period)) => (Probe::Watchdog, Some(period.nonzero_span()?), 1),
            _ => {
                table.get("socket");
                return table
                    .field
                    .expect(None, "exactly one of http, command and watchdog, or tcp");
            }
        };
    let failures = failures.unwrap_or(usual_failures);
    Some(Check {
        probe,
        interval: interval.unwrap_or(DEFAULT_PERIOD),
        timeout: timeout.unwrap_or(DEFAULT_PERIOD),
        failures,
        patience: patience.unwrap_or(failures.saturating_mul(2)),
    })
}

fn http(table: &Table<'_>, path: &Field<'_>) -> Option<Probe> {
    let socket = table.require("socket")?.socket_path()?;
    Some(Probe::Http { socket, path: request_path(path)? })
}

fn tcp(address: &Field<'_>, path: Option<&Field<'_>>) -> Option<Probe> {
    if !cfg!(feature = "containers") {
        return address
            .expect(None, "no tcp: this stoker was built without the feature containers");
    }
    let what = "an address and a port, such as \"127.0.0.1:1883\"";
    let parsed = address.text()?.parse().ok().filter(|it: &std::net::SocketAddr| it.port() > 0);
    Some(Probe::Tcp { address: address.expect(parsed, what)?, path: path.and_then(request_path) })
}

fn request_path(path: &Field<'_>) -> Option<String> {
    let valid =
        |text: &String| text.starts_with('/') && text.bytes().all(|byte| byte.is_ascii_graphic());
    path.expect(Some(path.text()?).filter(valid), "a request path, such as \"/_ping\"")
}
