//! The engine's API: `GET /_ping` over stream sockets.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, process, thread};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::sys::socket::{MsgFlags, SockFlag, accept4, getsockopt, send, sockopt};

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
        let listener = unsafe { OwnedFd::from_raw_fd(fd) };
        fcntl(&listener, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).expect("an open descriptor");
        fcntl(&listener, FcntlArg::F_SETFL(OFlag::empty())).expect("an open descriptor");
        if getsockopt(&listener, sockopt::AcceptConn) == Ok(true) {
            serve(engine, listener);
        } else {
            receive(engine, listener.into());
        }
    }
}

pub fn bind(engine: &'static Engine, name: &str) {
    let path = engine.path(name);
    let _ = fs::remove_file(&path);
    serve(engine, UnixListener::bind(path).expect("bind the socket").into());
}

fn serve(engine: &'static Engine, listener: OwnedFd) {
    thread::spawn(move || {
        loop {
            if let Ok(client) = accept4(&listener, SockFlag::SOCK_CLOEXEC) {
                thread::spawn(move || answer(engine, &client.into()));
            }
        }
    });
}

fn receive(engine: &'static Engine, mut source: File) {
    thread::spawn(move || {
        let mut bytes = [0; 256];
        while let Ok(size @ 1..) = source.read(&mut bytes) {
            engine.trace(&format!("got {}", String::from_utf8_lossy(&bytes[..size])));
        }
    });
}

fn answer(engine: &Engine, client: &File) {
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
    // The client may have given up, and SIGPIPE is not ignored.
    let _ = send(client.as_raw_fd(), reply.as_bytes(), MsgFlags::MSG_NOSIGNAL);
}
