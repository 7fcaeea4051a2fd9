//! Unix sockets.

use super::files;
use crate::base::error::Explain;
use crate::base::error::Result;
use nix::sys::socket::{
    self, AddressFamily, Backlog, ControlMessageOwned, MsgFlags, SockFlag, SockType, UnixAddr,
    UnixCredentials, sockopt,
};
use nix::sys::stat::{Mode, umask};
use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

/// The longest path that a socket can have.
pub const MAX_PATH: usize = 107;
/// The most descriptors that one message can carry.
const MAX_RIGHTS: usize = 253;

/// A path, or an abstract name after "@".
fn address(name: &str) -> nix::Result<UnixAddr> {
    name.strip_prefix('@')
        .map_or_else(|| UnixAddr::new(name), |name| UnixAddr::new_abstract(name.as_bytes()))
}

fn new(kind: SockType, flags: SockFlag) -> nix::Result<OwnedFd> {
    socket::socket(AddressFamily::Unix, kind, flags | SockFlag::SOCK_CLOEXEC, None)
}

fn bind(socket: &OwnedFd, name: &str, mode: u32) -> nix::Result<()> {
    let usual = umask(Mode::from_bits_truncate(!mode));
    let bound = address(name).and_then(|address| socket::bind(socket.as_raw_fd(), &address));
    umask(usual);
    bound
}

/// A blocking, listening stream socket that only its owner can reach so far.
pub fn listen(path: &str) -> Result<OwnedFd> {
    let socket = new(SockType::Stream, SockFlag::empty()).cannot("listen on", path)?;
    bind(&socket, path, 0o600)
        .and_then(|()| socket::listen(&socket, Backlog::MAXALLOWABLE))
        .cannot("listen on", path)?;
    Ok(socket)
}

/// Who is behind the socket at `path`: `None` if it is dead, else the pid that made it listen,
/// or 0 if that cannot be told.
pub fn listener_at(path: &str) -> Result<Option<i32>> {
    let probe = new(SockType::Stream, SockFlag::SOCK_NONBLOCK).cannot("examine", path)?;
    match address(path).and_then(|address| socket::connect(probe.as_raw_fd(), &address)) {
        Ok(()) => Ok(Some(peer(&probe).map_or(0, |peer| peer.pid()))),
        Err(nix::Error::ECONNREFUSED | nix::Error::ENOENT) => Ok(None),
        Err(_) => Ok(Some(0)),
    }
}

pub fn peer(socket: &dyn AsFd) -> Option<UnixCredentials> {
    socket::getsockopt(&socket.as_fd(), sockopt::PeerCredentials).ok()
}

/// The name that a listening or datagram socket is bound to.
pub fn bound_name(socket: &OwnedFd) -> Option<String> {
    let listens = socket::getsockopt(socket, sockopt::AcceptConn).ok()?;
    if !listens && socket::getsockopt(socket, sockopt::SockType).ok()? != SockType::Datagram {
        return None;
    }
    let address: UnixAddr = socket::getsockname(socket.as_raw_fd()).ok()?;
    match address.as_abstract() {
        Some(name) => Some(format!("@{}", String::from_utf8_lossy(name))),
        None => address.path()?.to_str().map(String::from),
    }
}

/// A datagram socket that anyone may write to, and that tells who did.
pub fn notify_socket(name: &str) -> Result<OwnedFd> {
    if name.starts_with('/') {
        files::remove(name);
    }
    let socket = new(SockType::Datagram, SockFlag::SOCK_NONBLOCK).cannot("bind", name)?;
    socket::setsockopt(&socket, sockopt::PassCred, &true)
        .and_then(|()| bind(&socket, name, 0o666))
        .cannot("bind", name)?;
    Ok(socket)
}

/// The next datagram and its sender. One that is too long comes back empty. Any descriptors
/// in it are closed, which also answers `BARRIER=1`.
pub fn receive_notice(
    socket: &OwnedFd,
    limit: usize,
) -> Option<(Vec<u8>, Option<UnixCredentials>)> {
    let mut bytes = vec![0; limit];
    let mut control = nix::cmsg_space!(UnixCredentials, [i32; MAX_RIGHTS]);
    let mut buffers = [IoSliceMut::new(&mut bytes)];
    let message = socket::recvmsg::<()>(
        socket.as_raw_fd(),
        &mut buffers,
        Some(&mut control),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )
    .ok()?;
    let mut sender = None;
    for item in message.cmsgs().into_iter().flatten() {
        match item {
            ControlMessageOwned::ScmCredentials(credentials) => sender = Some(credentials),
            ControlMessageOwned::ScmRights(numbers) => {
                // SAFETY: the kernel has just made these descriptors for us.
                numbers
                    .into_iter()
                    .for_each(|number| drop(unsafe { OwnedFd::from_raw_fd(number) }));
            }
            _ => {}
        }
    }
    let length = if message.flags.contains(MsgFlags::MSG_TRUNC) { 0 } else { message.bytes };
    bytes.truncate(length);
    Some((bytes, sender))
}

/// Never waits: a message for a supervisor that is away or busy is lost.
pub fn send_notice(name: &str, message: &str) -> nix::Result<()> {
    let socket = new(SockType::Datagram, SockFlag::SOCK_NONBLOCK)?;
    socket::sendto(socket.as_raw_fd(), message.as_bytes(), &address(name)?, MsgFlags::empty())
        .map(drop)
}

/// Two connected ends that keep messages apart.
pub fn pair() -> Result<(OwnedFd, OwnedFd)> {
    socket::socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)
        .cannot("make", "a socket pair")
}

/// Raises no SIGPIPE. False if the other end has gone.
pub fn send(socket: &OwnedFd, message: &[u8]) -> bool {
    socket::send(socket.as_raw_fd(), message, MsgFlags::MSG_NOSIGNAL).is_ok()
}

/// The next message: empty once the other end has gone, `None` if there is none yet.
pub fn receive(socket: &OwnedFd, wait: bool) -> Option<String> {
    let mut bytes = [0; 512];
    let flags = if wait { MsgFlags::empty() } else { MsgFlags::MSG_DONTWAIT };
    loop {
        match socket::recv(socket.as_raw_fd(), &mut bytes, flags) {
            Ok(length) => return Some(String::from_utf8_lossy(&bytes[..length]).into_owned()),
            Err(nix::Error::EAGAIN) => return None,
            // A reset means that it left without reading; what it had sent is still there.
            Err(nix::Error::EINTR | nix::Error::ECONNRESET) => {}
            Err(_) => return Some(String::new()),
        }
    }
}
