//! `stoker doctor`

use super::{Args, Outcome};
use crate::base::print::say;
use crate::base::time::Span;
use crate::client::Client;
use crate::config::{self, DEFAULT_PATH, Loaded, Source};
use crate::protocol::{FAILURE, Failure, Places, Request, object};
use crate::sys::{clock, files};
use crate::tools::doctor::{Finding, Level, examine};
use crate::tools::sysroot::Sysroot;
use serde_json::Value;

/// A supervisor that is stuck must not hold up the diagnosis.
const PATIENCE: Span = Span::seconds(5);

pub fn run(args: &Args) -> Outcome {
    let root = Sysroot::new(args.root()?.unwrap_or("/".as_ref()));
    let (supervisor, given) = if args.flag("root") { (None, None) } else { ask_supervisor(args) };
    let loaded = load(args.source(), given, &root);
    let findings = examine(&root, &loaded, &args.runtime_dir().0, supervisor);
    let is_ok = findings.iter().all(|finding| finding.level != Level::Problem);
    let mut list = Vec::new();
    for Finding { check, level, message, fix } in findings {
        if args.flag("json") {
            list.push(object(&mut [
                ("check", check.into()),
                ("level", level.name().into()),
                ("message", message.into()),
                ("fix", if fix.is_empty() { Value::Null } else { fix.into() }),
            ]));
        } else {
            let lead = if fix.is_empty() { "" } else { "\n         fix: " };
            say!("{:<8} {check}: {message}{lead}{fix}", level.name());
        }
    }
    if args.flag("json") {
        say!("{}", object(&mut [("ok", is_ok.into()), ("findings", Value::Array(list))]));
    }
    if is_ok { Ok(()) } else { Err(Failure::new(FAILURE, "")) }
}

/// Its pid, and the configuration that it was given.
fn ask_supervisor(args: &Args) -> (Option<u64>, Option<Source>) {
    let mut client = Client::new(args.runtime_dir());
    client.deadline = clock::now() + PATIENCE;
    let pid = client.status(None).ok().and_then(|status| u64::try_from(status.pid).ok());
    let places = client.ask::<Places>(&Request::Logs(None)).ok();
    (pid, places.map(|places| Source { path: places.config, preset: places.preset }))
}

/// The configuration that was named, or else the one that the supervisor was given.
fn load(named: Source, given: Option<Source>, root: &Sysroot) -> Loaded {
    let mut source =
        given.filter(|_| named.path == DEFAULT_PATH && named.preset.is_none()).unwrap_or(named);
    if source.path != DEFAULT_PATH {
        return config::load(&source);
    }
    source.path = root.place(DEFAULT_PATH);
    // A board can be examined before it has any configuration.
    if !files::exists(&source.path) {
        source.path = "/dev/null".into();
    }
    config::load(&source)
}
