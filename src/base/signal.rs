//! The names of signals.

use nix::sys::signal::Signal;

/// "SIGTERM", "TERM" or "15".
pub fn parse(text: &str) -> Option<Signal> {
    let name = text.strip_prefix("SIG").unwrap_or(text);
    Signal::iterator()
        .find(|signal| signal.as_str()[3..] == *name || text.parse() == Ok(*signal as i32))
}

pub fn name(number: i32) -> String {
    Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.as_str().into())
}
