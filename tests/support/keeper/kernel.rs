//! Makes the kernel look old or faulty to one family of processes, with seccomp.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::{io, mem, thread};

use libc::{c_int, c_long, c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter};
use nix::errno::Errno;
use nix::unistd::Pid;

use crate::PAUSE;
use crate::request::{FAIL_FORKS, Kernel, STALL_FLUSHES};

const RECENT: [c_long; 4] = [
    libc::SYS_pidfd_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_pidfd_send_signal,
    libc::SYS_close_range,
];
const FLUSHES: [c_long; 4] =
    [libc::SYS_sync, libc::SYS_syncfs, libc::SYS_fsync, libc::SYS_fdatasync];
const FORKS: &[c_long] = &[
    libc::SYS_clone,
    libc::SYS_clone3,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_fork,
];

/// Binds this thread and what it starts. A faulty kernel looks for its switches in `folder`.
pub fn imitate(kernel: Kernel, folder: PathBuf) -> io::Result<()> {
    match kernel {
        Kernel::Current => {}
        Kernel::Old => {
            let no_such_call = libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned();
            filter(&RECENT, no_such_call, 0)?;
        }
        Kernel::Faulty => {
            // Started first, to stay outside the filter.
            let (send, receive) = mpsc::channel();
            thread::spawn(move || receive.recv().map(|listener| judge(listener, &folder)));
            let calls = [&FLUSHES, FORKS].concat();
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            let listener = filter(&calls, libc::SECCOMP_RET_USER_NOTIF, flags)?;
            send.send(listener).map_err(io::Error::other)?;
        }
    }
    Ok(())
}

/// Gives `verdict` for `calls` and allows the rest.
fn filter(calls: &[c_long], verdict: u32, flags: c_ulong) -> io::Result<c_int> {
    let instruction = |code: u32, k, skip_if_false| sock_filter {
        code: code.try_into().expect("an opcode"),
        jt: 0,
        jf: skip_if_false,
        k,
    };
    // The call's number is the first word of the data.
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        let call = call.try_into().expect("a call's number");
        program.push(instruction(libc::BPF_JMP | libc::BPF_JEQ, call, 1));
        program.push(instruction(libc::BPF_RET, verdict, 0));
    }
    program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog {
        len: program.len().try_into().expect("a short program"),
        filter: program.as_mut_ptr(),
    };
    nix::sys::prctl::set_no_new_privs()?;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `program` points to `len` instructions, which outlive the call.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
    Errno::result(result)?.try_into().map_err(io::Error::other)
}

/// Decides each trapped call, until no process is left under the filter.
fn judge(listener: c_int, folder: &Path) {
    loop {
        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request fills in one `seccomp_notif`.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } < 0 {
            thread::sleep(PAUSE);
        } else if FLUSHES.contains(&call.data.nr.into()) {
            let switch = folder.join(STALL_FLUSHES);
            thread::spawn(move || {
                if let Ok(mut file) = File::options().append(true).open(&switch) {
                    let _ = writeln!(file, "stalled");
                }
                while switch.exists() {
                    thread::sleep(PAUSE);
                }
                answer(listener, call.id, None);
            });
        } else {
            let fails = folder.join(FAIL_FORKS).exists();
            answer(listener, call.id, fork_error(&call).filter(|_| fails));
        }
    }
}

/// Threads are let through, since qemu-user cannot start without one. The flags of `clone3` are out
/// of sight in the caller's memory, so the C library is sent back to `clone`.
fn fork_error(call: &seccomp_notif) -> Option<c_int> {
    let is_thread = call.data.args[0] & u64::from(libc::CLONE_THREAD.cast_unsigned()) != 0;
    match call.data.nr.into() {
        libc::SYS_clone3 => Some(libc::ENOSYS),
        libc::SYS_clone if is_thread => None,
        _ => Some(libc::EAGAIN),
    }
}

fn answer(listener: c_int, id: u64, error: Option<c_int>) {
    let carry_on = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE.try_into();
    let response = seccomp_notif_resp {
        id,
        val: 0,
        error: -error.unwrap_or(0),
        flags: error.map_or(carry_on.expect("a flag"), |_| 0),
    };
    // SAFETY: this request reads one `seccomp_notif_resp`. It fails if the caller has died.
    unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
}

/// Starts `command` under a pid that is free, as if the numbers had wrapped around. Needs root.
pub fn spawn_with_pid(mut command: Command, pid: i32) -> io::Result<Pid> {
    // struct clone_args: exit_signal is the fifth field, set_tid and its length the ninth and tenth.
    let mut arguments = [0_u64; 10];
    arguments[4] = libc::SIGCHLD.cast_unsigned().into();
    arguments[8] = (&raw const pid).expose_provenance() as u64;
    arguments[9] = 1;
    // SAFETY: the arguments are valid and ask for a plain fork. The other threads are waiting, for
    // a child or for this one, so they hold no lock that the child needs before it execs.
    let result =
        unsafe { libc::syscall(libc::SYS_clone3, &raw mut arguments, size_of_val(&arguments)) };
    if Errno::result(result)? == 0 {
        let _ = command.exec();
        // SAFETY: ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(127) };
    }
    Ok(Pid::from_raw(pid))
}
