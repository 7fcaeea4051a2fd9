//! Runs an engine's own command, or leaves a process behind.

use super::{Call, log};
use crate::base::error::{Explain, Result};
use crate::base::process::Exit;
use crate::base::read;
use crate::base::text::expand;
use crate::plan::DEFAULT_PATH_VARIABLE;
use crate::sys::{files, process, spawn};
use std::io::Read;

const CANNOT_RUN: i32 = 127;

impl Call<'_> {
    pub(super) fn find_program(&self, name: &str) -> Option<String> {
        process::find_program(
            name,
            expand::lookup(self.env, "PATH").unwrap_or(DEFAULT_PATH_VARIABLE),
        )
    }

    /// Returns only if it fails, which it logs.
    pub(super) fn exec(&self, words: &[&str]) {
        let words: Vec<String> = words.iter().map(|word| (*word).into()).collect();
        log(&match self.find_program(&words[0]) {
            Some(program) => spawn::exec(&program, &words, self.env),
            None => format!("cannot exec {}: no such program", words[0]),
        });
    }

    /// What the command prints, if it succeeds. Its errors go to the job's log.
    pub(super) fn output(&self, words: &[&str]) -> Result<String> {
        capture(words[0], &|| self.exec(words))
    }
}

/// What the program `name` prints, if it succeeds. `exec` runs it, in a child.
pub fn capture(name: &str, exec: &dyn Fn()) -> Result<String> {
    let (mut reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
    let pid = spawn::fork(&mut |child| {
        let _ = child.place(&writer, 1).map(|()| exec());
        CANNOT_RUN
    })?;
    drop(writer);
    let mut bytes = Vec::new();
    read::append_all(&mut reader, &mut bytes).cannot("read from", name)?;
    match process::wait_for(pid) {
        Exit::SUCCESS => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        exit => Err(format!("{name} {exit}").into()),
    }
}

/// Runs `body` in a child that outlasts the hook or health check, and returns its pid.
pub fn detach(body: &dyn Fn()) -> Result<i32> {
    let (mut reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
    let pid = spawn::fork(&mut |child| {
        let _ = nix::unistd::setsid();
        let _ = files::open("/dev/null", libc::O_WRONLY).map(|null| child.place(&null, 1));
        child.close_all_but(&[]);
        body();
        0
    })?;
    // The supervisor kills what a health check leaves in its group, so wait until it has left.
    drop(writer);
    let _ = reader.read(&mut [0]);
    Ok(pid)
}
