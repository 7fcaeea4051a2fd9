//! The `[containers]` table.

use super::field::Field;
use super::job::Draft;
use super::mending::find;
use crate::plan::{Containers, Probe, Socket};

pub struct Engine {
    pub containers: Containers,
    /// Apps need the engine even where its containers are not watched.
    pub is_watched: bool,
}

pub fn decode(field: &Field<'_>, drafts: &[Draft<'_>]) -> Option<Engine> {
    let table = field.table()?;
    let engine = table.require("service").and_then(|field| find(&field, drafts));
    let restart_unhealthy = table.flag_or("restart_unhealthy", true);
    let is_watched = table.flag_or("enabled", true);
    table.finish();
    let engine = &drafts[engine?].job;
    let probed = engine.health.iter().find_map(|check| match &check.probe {
        Probe::Http { socket, .. } => Some(socket),
        Probe::Tcp { .. } | Probe::Command(_) | Probe::Watchdog => None,
    });
    let held = engine.listen.iter().find(|listen| listen.kind == Socket::Stream);
    let Some(socket) = probed.or(held.map(|listen| &listen.address)) else {
        let name = &engine.name;
        if is_watched {
            field.warn(&format!(
                "they are not watched, since {name} names no socket in health or listen"
            ));
        }
        return None;
    };
    let containers = Containers {
        service: engine.name.clone(),
        socket: socket.clone(),
        root: engine.disks.first().cloned(),
        restart_unhealthy,
    };
    Some(Engine { containers, is_watched })
}
