//! The engine's API: `GET /_ping` over Unix sockets.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, process, thread};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use crate::Engine;

/// Takes the sockets as `dockerd -H fd://` does, and is as strict about `LISTEN_PID`.
pub fn serve_inherited(engine: &'static Engine) {
    let number = |name| env::var(name).ok()?.parse::<i32>().ok();
    let count = number("LISTEN_FDS").unwrap_or(0);
    if count == 0 || number("LISTEN_PID") != i32::try_from(process::id()).ok() {
        eprintln!("no sockets found via socket activation");
        engine.exit(1);
    }
    for fd in 3..3 + count {
        // SAFETY: the protocol hands these descriptors to this process, and nothing else owns them.
        let listener = unsafe { UnixListener::from_raw_fd(fd) };
        fcntl(&listener, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).expect("an open descriptor");
        listener.set_nonblocking(false).expect("a socket");
        serve(engine, listener);
    }
}

pub fn bind(engine: &'static Engine, name: &str) {
    let path = engine.path(name);
    let _ = fs::remove_file(&path);
    serve(engine, UnixListener::bind(path).expect("bind the socket"));
}

fn serve(engine: &'static Engine, listener: UnixListener) {
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || answer(engine, &client));
        }
    });
}

fn answer(engine: &Engine, mut client: &UnixStream) {
    let mut lines = BufReader::new(client).lines().map_while(Result::ok);
    let Some(request) = lines.next() else { return };
    lines.find(String::is_empty);
    if engine.hung.load(Relaxed) {
        engine.trace("unanswered");
        lines.for_each(drop);
        engine.trace("abandoned");
        return;
    }
    let status =
        if request.starts_with("GET /_ping ") { "200 OK" } else { "500 Internal Server Error" };
    engine.trace("answered");
    let pid = process::id();
    let reply = format!("HTTP/1.0 {status}\r\nPid: {pid}\r\nContent-Length: 2\r\n\r\nOK");
    let _ = client.write_all(reply.as_bytes());
}
