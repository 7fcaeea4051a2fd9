//! Runs a command that belongs to no job, from a helper: `verify`, those of `[boot]`, and `reboot`.

use super::SETUP_FAILED;
use super::environment::{DIR_VARIABLE, STATE_VARIABLE};
use super::turns::Turn;
use crate::base::error::{Explain, Result};
use crate::base::process::Exit;
use crate::base::text::{expand, one_line};
use crate::base::time::Span;
use crate::config::builtin;
use crate::plan::DEFAULT_PATH_VARIABLE;
use crate::policy::Ran;
use crate::sys::{clock, files, limits, process, spawn};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::Signal;
use std::io::Read;
use std::os::fd::AsFd;

/// What it leaves running may keep its output open, so its end is looked for this often, in ms.
const LOOK_PAUSE: u16 = 20;
const KEPT_OUTPUT: usize = 4096;
const MAX_LAST_WORDS: usize = 200;

pub struct Errand<'a> {
    pub command: &'a [String],
    pub env: &'a [(String, String)],
    pub runtime_dir: &'a str,
    pub state_dir: &'a str,
    pub timeout: Span,
    /// It ends when the helper does. One that writes to the boot loader had better finish.
    pub is_tied: bool,
    /// It starts only when the last such command has ended, whoever started that.
    pub takes_turns: bool,
    pub mask: &'a dyn Fn(&[u8]) -> String,
}

impl Errand<'_> {
    pub fn run(&self) -> Result<Ran> {
        let turn_file = format!("{}/boot-command", self.runtime_dir);
        // With no room for the file, it is better to run than not.
        let turn = self.takes_turns.then(|| Turn::take(&turn_file).ok()).flatten();
        let (mut reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
        let (helper, deadline) = (process::own_pid(), clock::now() + self.timeout);
        let pid = spawn::fork(&mut |child| {
            let _ = nix::unistd::setsid();
            let null = files::open("/dev/null", libc::O_RDONLY);
            let _ = null.map(|null| child.place(&null, 0));
            // It holds the reading end too, so that it meets no SIGPIPE when the helper has gone.
            crate::sys::descriptors::keep_across_exec(&reader, !self.is_tied);
            if (!self.is_tied || spawn::die_with(helper))
                && child.place(&writer, 1).and(child.place(&writer, 2)).is_ok()
            {
                crate::base::print::error(&self.exec());
            }
            SETUP_FAILED
        })?;
        turn.iter().for_each(|turn| turn.sign(pid, deadline));
        let (mut output, mut exit) = (Vec::new(), None);
        loop {
            let pause = if exit.is_some() { 0 } else { LOOK_PAUSE };
            let has_more =
                poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], pause) == Ok(1);
            let mut bytes = [0; KEPT_OUTPUT];
            let size = if has_more { reader.read(&mut bytes).unwrap_or(0) } else { 0 };
            output.drain(..output.len().saturating_sub(KEPT_OUTPUT));
            output.extend(&bytes[..size]);
            if (exit.is_some() && size < KEPT_OUTPUT) || clock::now() >= deadline {
                break;
            }
            exit = exit.or_else(|| Some(process::reap()?.1));
        }
        if exit.is_none() {
            process::signal_pid(-pid, Signal::SIGKILL);
        }
        let end =
            exit.map_or(format!("gave no answer in {}", self.timeout), |exit| exit.to_string());
        let output = (self.mask)(&output);
        let last_line = one_line(output.trim_end().lines().last().unwrap_or(""), MAX_LAST_WORDS);
        let colon = if last_line.is_empty() { "" } else { ": " };
        Ok(Ran {
            code: if let Some(Exit::Code(code)) = exit { Some(code) } else { None },
            killed: [Signal::SIGTERM, Signal::SIGKILL]
                .iter()
                .any(|signal| exit == Some(Exit::Signal(*signal as i32))),
            summary: format!("{} {end}{colon}{last_line}", self.command[0]),
            last_line,
        })
    }

    /// Returns only to say why it failed.
    fn exec(&self) -> String {
        let _ = limits::set_oom_score(0);
        let _ = nix::unistd::chdir("/");
        let own = [
            ("PATH", DEFAULT_PATH_VARIABLE),
            (DIR_VARIABLE, self.runtime_dir),
            (STATE_VARIABLE, self.state_dir),
        ];
        let mut env: Vec<(String, String)> =
            own.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        env.extend_from_slice(self.env);
        let words = builtin::words(expand::command(self.command, &env));
        match process::find_program(&words[0], DEFAULT_PATH_VARIABLE) {
            Some(program) => spawn::exec(&program, &words, &env),
            None => format!("cannot exec {}: no such program", words[0]),
        }
    }
}
