//! `stoker run`

use super::{Args, Outcome};

pub fn run(args: &Args) -> Outcome {
    Ok(crate::runtime::run(args.runtime_dir(), args.source(), None)?)
}
