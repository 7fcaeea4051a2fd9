//! What a test asks of its keeper.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// While a file of this name is in the sandbox, a faulty kernel finishes no flush.
/// It adds a line to the file for each one that it holds up.
pub const STALL_FLUSHES: &str = "stall-flushes";
/// While a file of this name is in the sandbox, a faulty kernel fails every fork.
pub const FAIL_FORKS: &str = "fail-forks";

/// How the kernel behaves toward a program and all that it starts.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Kernel {
    #[default]
    Current,
    /// Like Linux 4.x: no pidfd calls and no `close_range`.
    Old,
    /// Obeys [`STALL_FLUSHES`] and [`FAIL_FORKS`].
    Faulty,
}

#[derive(Deserialize, Serialize)]
pub struct Request {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// A file in the sandbox's top folder, for both output streams. The exit status goes beside it.
    pub output: PathBuf,
    pub kernel: Kernel,
    /// The pid that the program must get.
    pub pid: Option<i32>,
}
