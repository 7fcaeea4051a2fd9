//! `stoker reload-config`

use super::{Args, Outcome};
use crate::base::print::say;
use crate::client::Client;
use crate::protocol::{Changes, Request, to_json};

pub fn run(args: &Args) -> Outcome {
    let mut client = Client::new(args.runtime_dir());
    let changes = client.ask(&Request::ReloadConfig)?;
    #[cfg(feature = "apps")]
    super::apps::reread(&mut client)?;
    report(args, &changes);
    Ok(())
}

/// Says what a change did, or would do.
pub fn report(args: &Args, changes: &Changes) {
    if args.flag("json") {
        return say!("{}", to_json(changes));
    }
    let lines: [(&[String], _, _); 7] = [
        (changes.changed.as_deref().unwrap_or_default(), "changed", "would change"),
        (&changes.stopped, "stopped", "would stop"),
        (&changes.started, "started", "would start"),
        (&changes.restarted, "restarted", "would restart"),
        (&changes.reloaded, "reloaded", "would reload"),
        (&changes.updated, "updated in place", "would update"),
        (&changes.reboot_required, "waiting for a reboot", "would wait for a reboot"),
    ];
    if lines[..lines.len() - 1].iter().all(|(names, ..)| names.is_empty()) {
        say!("nothing changed");
    }
    for (names, did, would) in lines.iter().filter(|(names, ..)| !names.is_empty()) {
        say!("{}: {}", if changes.dry_run == Some(true) { would } else { did }, names.join(", "));
    }
    changes.waiting.as_ref().inspect(|reason| say!("still {reason}"));
}
