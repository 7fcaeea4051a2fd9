//! The init of one sandbox. It starts programs on request, inherits and reaps their orphans, and
//! kills them all when its standard input closes, which happens however the test ends.
//!
//! A request is one line of JSON, and the answer is a line with the pid.

#![allow(unsafe_code)]

mod kernel;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../procfs.rs"]
mod procfs;
mod request;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, wait, waitid};
use nix::unistd::Pid;

use request::Request;

/// Where to write the exit status of each program that was asked for.
static EXIT_FILES: Mutex<BTreeMap<Pid, PathBuf>> = Mutex::new(BTreeMap::new());

const PAUSE: Duration = Duration::from_millis(2);

fn main() {
    nix::sys::prctl::set_child_subreaper(true).expect("become a subreaper");
    thread::spawn(reap);
    for line in io::stdin().lines().map_while(Result::ok) {
        let request: Request = serde_json::from_str(&line).expect("a request");
        let exit_file = request.output.with_extension("exit");
        let mut exit_files = EXIT_FILES.lock().expect("the lock");
        // A seccomp filter binds the thread that installs it, so each start has its own.
        match thread::spawn(move || start(&request)).join() {
            Ok(Ok(pid)) => {
                exit_files.insert(pid, exit_file);
                println!("{pid}");
            }
            failure => println!("{failure:?}"),
        }
    }
    kill_everything();
}

fn start(request: &Request) -> io::Result<Pid> {
    let output = File::options().append(true).open(&request.output)?;
    // `env` searches PATH. `Command` would fork to do so, and a trapped fork holds the lock of the
    // allocator, which the thread that decides on it needs.
    let mut command = Command::new("/usr/bin/env");
    command
        .arg("--default-signal")
        .args(&request.argv)
        .env_clear()
        .envs(&request.env)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    if let Some(pid) = request.pid {
        return kernel::spawn_with_pid(command, pid);
    }
    kernel::imitate(request.kernel, request.output.with_file_name(""))?;
    Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
}

fn reap() {
    loop {
        let (pid, code) = match wait() {
            Ok(WaitStatus::Exited(pid, code)) => (pid, code),
            Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, 128 + signal as i32),
            _ => {
                thread::sleep(PAUSE);
                continue;
            }
        };
        if let Some(file) = EXIT_FILES.lock().expect("the lock").remove(&pid) {
            let _ = fs::write(file, format!("{code}\n"));
        }
    }
}

/// Kills one generation at a time. As in a power cut, no process lives to see another die.
fn kill_everything() {
    // The kernel says when none is left. A walk through /proc can miss an orphan on its way here.
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    while waitid(Id::All, peek) != Err(Errno::ECHILD) {
        let children = procfs::children(Pid::this());
        // An adopted service is of the same generation as the supervisor that would restart it.
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            for child in &children {
                let _ = kill(child.pid, signal);
            }
        }
        thread::sleep(PAUSE);
    }
}
