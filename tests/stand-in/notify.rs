//! Messages to `$NOTIFY_SOCKET`. Their results are ignored, as the real engines do.

use std::env;
use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::OnceLock;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

static KEPT: OnceLock<UnixDatagram> = OnceLock::new();

fn open() -> Option<UnixDatagram> {
    let name = env::var("NOTIFY_SOCKET").ok()?;
    let address = match name.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    };
    let socket = UnixDatagram::unbound().ok()?;
    socket.connect_addr(&address.ok()?).ok().map(|()| socket)
}

/// From a fresh socket, unless one is kept.
pub fn notify(text: &str) {
    let send = |socket: &UnixDatagram| drop(socket.send(text.as_bytes()));
    match KEPT.get() {
        Some(socket) => send(socket),
        None => open().iter().for_each(send),
    }
}

pub fn connect() {
    KEPT.get_or_init(|| open().expect("a notify socket"));
}

pub fn with_descriptors() {
    let socket = open().expect("a notify socket");
    let rights = [ControlMessage::ScmRights(&[0; 253])];
    let text = [IoSlice::new(b"FDSTORE=1")];
    sendmsg::<()>(socket.as_raw_fd(), &text, &rights, MsgFlags::empty(), None).expect("send");
}
