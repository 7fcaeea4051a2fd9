//! Standard output and standard error. The standard library's macros panic if a write fails.

use crate::base::error::Explain;
use std::io::{self, Write};

/// Output that is lost must not pass for a success, so that ends the command.
pub fn out(bytes: &[u8]) {
    let mut stdout = io::stdout();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    if let Err(cause) = written.cannot("write to", "standard output") {
        error(&format!("stoker: {cause}"));
        std::process::exit(1);
    }
}

/// A line for standard error, in one write. If that fails, there is nowhere to say so.
pub fn error(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A line for standard output.
macro_rules! say {
    ($($line:tt)*) => {
        $crate::base::print::out(format!("{}\n", format_args!($($line)*)).as_bytes())
    };
}

/// A line for standard error. A console that has hung up does not end a wait for the shutdown.
macro_rules! remark {
    ($($line:tt)*) => {
        $crate::base::print::error(&format!($($line)*))
    };
}

pub(crate) use {remark, say};
