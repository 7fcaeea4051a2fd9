//! `stoker run`

use super::{Args, Outcome};
use crate::client::own_runtime_dir;

pub fn run(args: &Args) -> Outcome {
    #[cfg(feature = "inspect")]
    let relay = Some(super::relay::serve as _);
    #[cfg(not(feature = "inspect"))]
    let relay = None;
    let dir = own_runtime_dir(args.value("runtime-dir"));
    Ok(crate::runtime::run(dir, args.source(), None, relay)?)
}

/// What `builtin:engine-watch` leaves running beside an engine.
pub fn watch_engine(args: &Args) -> Outcome {
    Ok(crate::engine::hooks::watch_in_foreground(
        &args.runtime_dir(),
        &args.words[0],
        &args.words[1],
    )?)
}

/// The process of an app's job.
#[cfg(feature = "apps")]
pub fn keep_app(args: &Args) -> Outcome {
    Ok(crate::engine::apps::run(args.runtime_dir(), &args.words[0])?)
}
