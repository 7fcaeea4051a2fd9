//! The errands for an engine's containers.

use crate::base::error::Result;
use crate::engine::tending::Engine;
use crate::policy::{Current, Look, Sight, Tend};
use crate::store::roster;

fn engine(current: &Current) -> Result<Engine<'_>> {
    let plan = current.plan.containers.as_ref().ok_or("no engine is configured")?;
    Ok(Engine { socket: &plan.socket, root: plan.root.as_deref() })
}

pub fn look(look: &Look, current: &Current) -> Result<Sight> {
    let mut sight = engine(current)?.look(look)?;
    if look.wants_roster {
        // Containers are watched all the same if it cannot be read.
        let (roster, is_of_this_boot) = roster::read(current.state_dir()).unwrap_or_default();
        sight.roster = Some(roster);
        sight.is_roster_of_this_boot = is_of_this_boot;
    }
    Ok(sight)
}

/// Returns false if a cure was not begun.
pub fn tend(tend: &Tend, current: &Current) -> Result<bool> {
    match tend {
        Tend::Container(cure, container) => return engine(current)?.cure(*cure, container),
        Tend::TrimLogs => engine(current)?.trim_logs(),
        Tend::Store(all) => roster::write(current.state_dir(), all)?,
    }
    Ok(true)
}
