//! Standard output and standard error. All text leaves through here, so that it is masked and cannot
//! move a terminal's cursor. The standard library's macros would also panic if a write failed.

use crate::base::error::Explain;
use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

type Mask = Box<dyn Fn(&str) -> String>;

thread_local!(static MASK: RefCell<Option<Mask>> = const { RefCell::new(None) });

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    pub fn name(self) -> &'static str {
        match self {
            Self::Output => "stdout",
            Self::Error => "stderr",
        }
    }
}

thread_local!(static IS_RELAYED: Cell<bool> = const { Cell::new(false) });

/// From now on both streams go to standard output, as lines of the control socket's protocol.
#[cfg(feature = "inspect")]
pub fn relay() {
    IS_RELAYED.set(true);
}

fn is_relayed() -> bool {
    cfg!(feature = "inspect") && IS_RELAYED.get()
}

fn send(stream: Stream, text: String) {
    let line = format!("{{\"{}\":{}}}\n", stream.name(), serde_json::Value::from(text));
    if io::stdout().write_all(line.as_bytes()).is_err() {
        std::process::exit(1);
    }
}

fn mask(text: &str) -> Option<String> {
    MASK.with_borrow(|mask| mask.as_ref().map(|mask| mask(text)))
}

/// For a line of a job's log. That is all that a relayed command has to mask, and a short secret
/// must not be found in the numbers and the JSON around it.
pub fn masked(line: Vec<u8>) -> Vec<u8> {
    let masked = is_relayed().then(|| mask(&String::from_utf8_lossy(&line))).flatten();
    masked.map_or(line, String::into_bytes)
}

/// All text passes through `mask` from now on. The supervisor masks its own answers, so this is for
/// a command that also prints what it reads from files.
#[cfg(feature = "inspect")]
pub fn mask_with(mask: impl Fn(&str) -> String + 'static) {
    MASK.set(Some(Box::new(mask)));
}

/// Control characters are spelt as JSON and TOML spell them, so that both stay valid.
fn shown(text: &str) -> String {
    let masked = if is_relayed() { None } else { mask(text) };
    let mut shown = String::new();
    for letter in masked.as_deref().unwrap_or(text).chars() {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            let _ = write!(shown, "\\u{:04x}", u32::from(letter));
        } else {
            shown.push(letter);
        }
    }
    shown
}

pub fn out(text: &str) {
    if is_relayed() { send(Stream::Output, shown(text)) } else { write_out(shown(text).as_bytes()) }
}

/// A job's output. A pipe or a file gets the very bytes, and a terminal gets text.
pub fn log(bytes: &[u8]) {
    if is_relayed() || io::stdout().is_terminal() {
        out(&String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
    } else {
        write_out(bytes);
    }
}

/// Output that is lost must not pass for a success, so that ends the command.
fn write_out(bytes: &[u8]) {
    let mut stdout = io::stdout();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    if let Err(cause) = written.cannot("write to", "standard output") {
        error(&format!("stoker: {cause}"));
        std::process::exit(1);
    }
}

/// A line for standard error, in one write. If that fails, there is nowhere to say so.
pub fn error(line: &str) {
    if is_relayed() {
        return send(Stream::Error, shown(line));
    }
    let _ = io::stderr().write_all((shown(line) + "\n").as_bytes());
}

/// A line for standard output.
macro_rules! say {
    ($($line:tt)*) => {
        $crate::base::print::out(&format!("{}\n", format_args!($($line)*)))
    };
}

/// A line for standard error. A console that has hung up does not end a wait for the shutdown.
macro_rules! remark {
    ($($line:tt)*) => {
        $crate::base::print::error(&format!($($line)*))
    };
}

pub(crate) use {remark, say};
