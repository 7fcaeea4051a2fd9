//! Both sides of the question whether another binary could take over.

use crate::base::error::{Explain, Result};
use crate::base::read;
use crate::base::text::one_line;
use crate::store::paths::RuntimeDir;
use crate::store::{accepted, records, versioned};
use crate::sys::{process, spawn};

/// What `stoker check-state` prints. Succeeding is not enough: /bin/true does that.
pub const STATE_IS_READABLE: &str = "the run state is readable";

/// Whether this binary could take over from the supervisor of `dir`. Changes nothing.
pub fn check_state(dir: &RuntimeDir) -> Result<()> {
    let unreadable = |path: String| {
        Err(format!("{path} is damaged, or in a format that this release does not know").into())
    };
    if let Some(bytes) = versioned::read_bytes(&records::path(dir))?
        && records::decode(&bytes).damaged
    {
        return unreadable(records::path(dir));
    }
    match versioned::read_bytes(&accepted::path(dir))? {
        Some(bytes) if accepted::decode(&bytes).is_none() => unreadable(accepted::path(dir)),
        _ => Ok(()),
    }
}

pub fn own_variables() -> Vec<(String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect()
}

pub fn try_new_binary(program: &str, dir: &RuntimeDir) -> Result<()> {
    let (reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
    let worker = process::own_pid();
    spawn::fork(&mut |child| {
        let words = [program, "check-state", "--runtime-dir", &dir.0].map(String::from);
        if spawn::die_with(worker) && child.place(&writer, 1).and(child.place(&writer, 2)).is_ok() {
            crate::base::print::error(&spawn::exec(program, &words, &own_variables()));
        }
        1
    })?;
    drop(writer);
    let mut output = Vec::new();
    read::append(&mut &reader, 4096, &mut output).cannot("read from", program)?;
    match String::from_utf8_lossy(&output).trim() {
        STATE_IS_READABLE => Ok(()),
        "" => Err("it did not answer as stoker does".into()),
        other => Err(one_line(other, 300).into()),
    }
}
