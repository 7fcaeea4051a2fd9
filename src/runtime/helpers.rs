//! Forked helpers, for work that may block or leave a large heap behind. Each answers with one
//! JSON value.

use super::reactor::Reactor;
use super::token::{Chore, Token};
use crate::base::error::{Explain, Result};
use crate::base::read;
use crate::policy::{Errand, ErrandError};
use crate::sys::{process, spawn};
use nix::sys::signal::Signal;
use serde_json::Value;
use std::ffi::CStr;
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

pub const HELPER_NAME: &CStr = c"helper";
/// The first byte of an answer. After any other comes the text of a failure.
const SUCCESS: u8 = b'+';

struct Helper {
    chore: Chore,
    /// `None` once it has been reaped.
    pid: Option<i32>,
    stream: UnixStream,
    answer: Vec<u8>,
}

#[derive(Default)]
pub struct Helpers(Vec<Helper>);

impl Helpers {
    pub fn is_running(&self, chore: Chore) -> bool {
        self.0.iter().any(|helper| helper.chore == chore)
    }

    pub fn reaped(&mut self, pid: i32) {
        self.0.iter_mut().for_each(|helper| helper.pid = helper.pid.filter(|own| *own != pid));
    }

    fn take(&mut self, chore: Chore) -> Option<Helper> {
        Some(self.0.swap_remove(self.0.iter().position(|helper| helper.chore == chore)?))
    }

    /// It goes on, and its answer is not waited for.
    pub fn let_go(&mut self, chore: Chore) {
        self.take(chore);
    }

    pub fn cancel(&mut self, chore: Chore) {
        if let Some(pid) = self.take(chore).and_then(|helper| helper.pid) {
            process::signal_pid(pid, Signal::SIGKILL);
        }
    }

    /// Runs `work` in a helper, in place of one that has the same chore.
    pub fn start(
        &mut self,
        reactor: &Reactor,
        chore: Chore,
        work: &dyn Fn() -> Result<Value>,
    ) -> Result<()> {
        self.cancel(chore);
        let (stream, mut theirs) = UnixStream::pair().cannot("make", "a socket pair")?;
        stream.set_nonblocking(true).cannot("make", "a socket pair")?;
        reactor.watch(&stream, Token::Helper(chore))?;
        let supervisor = process::own_pid();
        let pid = spawn::fork(&mut |child| {
            // The last lines before an exit are worth finishing, and a boot command keeps its timeout.
            // All else a successor does again.
            let goes_on =
                matches!(chore, Chore::Console | Chore::LastSyslog | Chore::Errand(Errand::Boot));
            if !goes_on && !spawn::die_with(supervisor) {
                return 1;
            }
            // A Ctrl-C at the terminal is for the supervisor alone.
            let _ = nix::unistd::setsid();
            spawn::rename(HELPER_NAME);
            child.close_all_but(&[theirs.as_raw_fd()]);
            let answer = work().map_or_else(
                |cause| format!("-{cause}"),
                |value| format!("{}{value}", char::from(SUCCESS)),
            );
            i32::from(theirs.write_all(answer.as_bytes()).is_err())
        })?;
        self.0.push(Helper { chore, pid: Some(pid), stream, answer: Vec::new() });
        Ok(())
    }

    /// Its answer, once that is whole.
    pub fn hear(&mut self, chore: Chore) -> Option<Result<Value, ErrandError>> {
        let helper = self.0.iter_mut().find(|helper| helper.chore == chore)?;
        if read::append_all(&mut helper.stream, &mut helper.answer)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            return None;
        }
        Some(match self.take(chore)?.answer.split_first() {
            Some((&SUCCESS, value)) => {
                serde_json::from_slice(value).map_err(|_| ErrandError::HelperDied)
            }
            Some((_, cause)) => Err(ErrandError::Failed(String::from_utf8_lossy(cause).into())),
            None => Err(ErrandError::HelperDied),
        })
    }
}
