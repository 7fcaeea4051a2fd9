//! Forking, and a child's way to `exec`. stoker has one thread, so a child may do anything.

use super::descriptors::Child;
use crate::base::error::Explain;
use crate::base::error::Result;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::unistd::{self, ForkResult};
use std::ffi::CString;

/// The signals that would otherwise end or stop the supervisor for no good reason.
const IGNORED: [Signal; 5] =
    [Signal::SIGPIPE, Signal::SIGXFSZ, Signal::SIGTTOU, Signal::SIGUSR1, Signal::SIGUSR2];

/// Forks, and returns the child's pid. The child has default signal handling, runs `body`, and
/// exits with what that returns.
pub fn fork(body: &mut dyn FnMut(&Child) -> i32) -> Result<i32> {
    // Until the child has its defaults, a signal for it might be ignored.
    let mask =
        SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).cannot("block", "signals")?;
    // SAFETY: there is no other thread, so no lock or buffer is caught half-way.
    let forked = unsafe { unistd::fork() };
    if let Ok(ForkResult::Child) = forked {
        for signal in IGNORED {
            dispose(signal, SigHandler::SigDfl);
        }
        block_signals(false);
        // Where panics unwind, one must not reach the parent's frames.
        let body = std::panic::AssertUnwindSafe(|| body(&Child(())));
        let code = std::panic::catch_unwind(body).unwrap_or(101);
        // SAFETY: leaves at once, without running what the parent has registered.
        unsafe { libc::_exit(code) }
    }
    let _ = mask.thread_set_mask();
    match forked.cannot("fork", "a process")? {
        ForkResult::Parent { child } => Ok(child.as_raw()),
        ForkResult::Child => unreachable!("the child has exited"),
    }
}

fn dispose(signal: Signal, handler: SigHandler) {
    // SAFETY: only the default action or none is ever set, so no code runs in a handler.
    let _ = unsafe { signal::signal(signal, handler) };
}

/// The signals that the supervisor acts on.
pub fn handled() -> SigSet {
    Signal::SIGCHLD | Signal::SIGHUP | Signal::SIGINT | Signal::SIGTERM
}

/// Blocks the [`handled`] signals, which are then read from a descriptor. It also undoes what the
/// supervisor's own parent has ignored, so that no child inherits that.
pub fn take_signals() {
    block_signals(true);
    for number in 1..=libc::SIGRTMAX() {
        let ignored = IGNORED.iter().any(|signal| *signal as i32 == number);
        // SAFETY: as in `dispose`. Numbers that cannot be set are refused.
        unsafe { libc::signal(number, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
    }
    // That has discarded a pending SIGCHLD.
    let _ = signal::kill(unistd::getpid(), Signal::SIGCHLD);
    let _ = handled().thread_set_mask();
}

/// Lets a command end quietly when its reader, such as `head`, has had enough.
pub fn die_on_broken_pipe() {
    dispose(Signal::SIGPIPE, SigHandler::SigDfl);
}

pub fn ignore_broken_pipe() {
    dispose(Signal::SIGPIPE, SigHandler::SigIgn);
}

pub fn block_signals(all: bool) {
    // Setting a valid mask cannot fail.
    let _ = if all { SigSet::all() } else { SigSet::empty() }.thread_set_mask();
}

/// Has this process killed when `parent` dies. False if that has already happened.
pub fn die_with(parent: i32) -> bool {
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    unistd::getppid().as_raw() == parent
}

/// The name in `ps`. A helper is not called stoker, so that `killall stoker` passes it by.
pub fn rename(name: &std::ffi::CStr) {
    let _ = nix::sys::prctl::set_name(name);
}

pub fn set_nice(value: i32) -> nix::Result<()> {
    // SAFETY: the call takes no pointers.
    nix::errno::Errno::result(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, value) }).map(drop)
}

/// Returns only to say why it failed. Of two variables with one name, the later wins.
pub fn exec(program: &str, arguments: &[String], env: &[(String, String)]) -> String {
    let text = |text: &str| CString::new(text).unwrap_or_default();
    let arguments: Vec<CString> = arguments.iter().map(|word| text(word)).collect();
    let mut variables = Vec::new();
    for (index, (name, value)) in env.iter().enumerate() {
        if !env[index + 1..].iter().any(|(later, _)| later == name) {
            variables.push(text(&format!("{name}={value}")));
        }
    }
    let Err(cause) = unistd::execve(&text(program), &arguments, &variables).cannot("exec", program);
    cause.text
}
