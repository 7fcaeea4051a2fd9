//! `stoker run`

use super::{Args, Outcome};

pub fn run(args: &Args) -> Outcome {
    Ok(crate::runtime::run(args.runtime_dir(), args.source(), None)?)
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
