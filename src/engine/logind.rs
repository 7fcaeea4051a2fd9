//! As much of D-Bus and logind as the kubelet uses, on a socket of its own.
//!
//! The kubelet takes an inhibitor lock, which is the end of a pipe. At the signal `PrepareForShutdown`
//! it stops its pods, each with its hook and its grace, and then closes that.

use crate::base::error::{Explain, Result};
use crate::sys::{files, notify, sockets, spawn};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use std::io::{self, IoSlice, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};

/// A client of D-Bus begins with a zero, and `announce_shutdown` with this.
const SHUTDOWN: u8 = b'S';
/// In microseconds. With less than it needs, the kubelet would rewrite logind's configuration.
const LONGEST_DELAY: u64 = 3_600_000_000;
const MAX_MESSAGE: usize = 64 << 10;

/// Types of messages.
const REPLY: u8 = 2;
const SIGNAL: u8 = 4;
/// Fields of a header: the code, and the type of the value.
const PATH: [u8; 2] = [1, b'o'];
const INTERFACE: [u8; 2] = [2, b's'];
const MEMBER: [u8; 2] = [3, b's'];
const REPLY_SERIAL: [u8; 2] = [5, b'u'];
const SIGNATURE: [u8; 2] = [8, b'g'];
const UNIX_FDS: [u8; 2] = [9, b'u'];

fn number(value: usize) -> [u8; 4] {
    u32::try_from(value).unwrap_or_default().to_le_bytes()
}

fn string(text: &str) -> Vec<u8> {
    [&number(text.len()), text.as_bytes(), &[0]].concat()
}

/// A little-endian message. Each field begins at a multiple of eight, and so does the body.
fn message(kind: u8, fields: &[([u8; 2], &[u8])], body: &[u8]) -> Vec<u8> {
    let mut header = Vec::new();
    for ([code, kind], value) in fields {
        header.resize(header.len().next_multiple_of(8), 0);
        header.extend([*code, 1, *kind, 0]);
        header.extend(*value);
    }
    let mut bytes =
        [&[b'l', kind, 0, 1], &number(body.len()), &number(1), &number(header.len()), &header[..]]
            .concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    [&bytes, body].concat()
}

struct Kubelet {
    stream: UnixStream,
    lock: Option<PipeReader>,
}

impl Kubelet {
    /// Only root can reach the socket, so whoever does is let in.
    fn greet(mut stream: UnixStream) -> io::Result<Self> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while line.len() < MAX_MESSAGE {
            stream.read_exact(&mut byte)?;
            line.extend(byte);
            let answer = match &line[..] {
                [.., last] if *last != b'\n' => continue,
                b"BEGIN\r\n" => break,
                b"AUTH\r\n" => "REJECTED EXTERNAL\r\n",
                b"NEGOTIATE_UNIX_FD\r\n" => "AGREE_UNIX_FD\r\n",
                _ => "OK 00000000000000000000000000000001\r\n",
            };
            stream.write_all(answer.as_bytes())?;
            line.clear();
        }
        Ok(Self { stream, lock: None })
    }

    fn send(&self, message: &[u8], descriptors: &[RawFd]) -> io::Result<()> {
        let control = [ControlMessage::ScmRights(descriptors)];
        sendmsg::<()>(
            self.stream.as_raw_fd(),
            &[IoSlice::new(message)],
            &control[..descriptors.len()],
            MsgFlags::empty(),
            None,
        )?;
        Ok(())
    }

    fn answer_call(&mut self) -> io::Result<()> {
        let mut head = [0; 16];
        self.stream.read_exact(&mut head)?;
        let length = |at: usize| {
            (u32::from_le_bytes([head[at], head[at + 1], head[at + 2], head[at + 3]]) as usize)
                .min(MAX_MESSAGE)
        };
        let mut rest = vec![0; length(12).next_multiple_of(8) + length(4)];
        self.stream.read_exact(&mut rest)?;
        let is = |member| rest.windows(string(member).len()).any(|part| part == string(member));
        let serial = (REPLY_SERIAL, &head[8..12]);
        if is("Inhibit") {
            let (lock, held) = io::pipe()?;
            self.lock = Some(lock);
            let fields = [serial, (SIGNATURE, b"\x01h\0"), (UNIX_FDS, &number(1))];
            return self.send(&message(REPLY, &fields, &number(0)), &[held.as_raw_fd()]);
        }
        let reply = if is("Hello") {
            message(REPLY, &[serial, (SIGNATURE, b"\x01s\0")], &string(":1.1"))
        } else if is("InhibitDelayMaxUSec") {
            let variant = [*b"\x01t\0\0\0\0\0\0", LONGEST_DELAY.to_le_bytes()];
            message(REPLY, &[serial, (SIGNATURE, b"\x01v\0")], variant.as_flattened())
        } else {
            message(REPLY, &[serial], &[])
        };
        self.send(&reply, &[])
    }

    /// Returns once the pods have stopped.
    fn shut_down(&mut self) -> Option<()> {
        let mut lock = self.lock.take()?;
        let fields = [
            (PATH, &string("/org/freedesktop/login1")[..]),
            (INTERFACE, &string("org.freedesktop.login1.Manager")),
            (MEMBER, &string("PrepareForShutdown")),
            (SIGNATURE, b"\x01b\0"),
        ];
        self.send(&message(SIGNAL, &fields, &number(1)), &[])
            .and_then(|()| lock.read(&mut [0]))
            .ok()
            .map(drop)
    }
}

/// Returns only if it cannot begin.
pub fn serve(path: &str, notify_socket: &str) -> Result<()> {
    spawn::ignore_broken_pipe();
    files::remove(path);
    let (listener, mut kubelet) = (UnixListener::from(sockets::listen(path)?), None::<Kubelet>);
    let _ = notify::send(notify_socket, "READY=1");
    loop {
        let all = [Some(listener.as_fd()), kubelet.as_ref().map(|it| it.stream.as_fd())];
        let mut all: Vec<_> =
            all.into_iter().flatten().map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        let _ = poll(&mut all, PollTimeout::NONE);
        if all[0].any() != Some(true) {
            kubelet.take_if(|kubelet| kubelet.answer_call().is_err());
            continue;
        }
        let (mut client, mut first) = (listener.accept().cannot("listen on", path)?.0, [0]);
        match client.read(&mut first).map(|size| &first[..size]) {
            Ok([0]) => kubelet = Kubelet::greet(client).ok(),
            Ok([SHUTDOWN]) => {
                let _ =
                    kubelet.as_mut().and_then(Kubelet::shut_down).map(|()| client.write(&first));
            }
            Ok(_) | Err(_) => {}
        }
    }
}

/// Returns once the kubelet has stopped its pods.
pub fn announce_shutdown(path: &str) -> Result<()> {
    let mut stream = UnixStream::connect(path).cannot("connect to", path)?;
    let stopped = stream.write_all(&[SHUTDOWN]).and_then(|()| stream.read_exact(&mut [0]));
    stopped.map_err(|_| "the kubelet has not asked to be told of a shutdown".into())
}
