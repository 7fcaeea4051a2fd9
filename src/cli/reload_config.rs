//! `stoker reload-config`

use super::{Args, Outcome};
use crate::base::print::say;
use crate::client::Client;
use crate::protocol::{Request, texts};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    report(args, &Client::new(args.runtime_dir()).ask(&Request::ReloadConfig)?);
    Ok(())
}

/// Says what a change did, or would do.
pub fn report(args: &Args, answer: &Value) {
    const LINES: [(&str, &str, &str); 7] = [
        ("changed", "changed", "would change"),
        ("stopped", "stopped", "would stop"),
        ("started", "started", "would start"),
        ("restarted", "restarted", "would restart"),
        ("reloaded", "reloaded", "would reload"),
        ("updated", "updated in place", "would update"),
        ("reboot_required", "waiting for a reboot", "would wait for a reboot"),
    ];
    if args.flag("json") {
        return say!("{answer}");
    }
    if LINES[..LINES.len() - 1].iter().all(|(key, ..)| texts(&answer[key]).is_empty()) {
        say!("nothing changed");
    }
    for (key, did, would) in LINES {
        let names = texts(&answer[key]);
        if !names.is_empty() {
            say!("{}: {}", if answer["dry_run"] == true { would } else { did }, names.join(", "));
        }
    }
    answer["waiting"].as_str().inspect(|reason| say!("still {reason}"));
}
