//! Unix sockets.

use super::{descriptors, network, pidfd, process};
use crate::base::error::{Explain, Result};
use crate::base::process::Process;
use nix::sys::socket::{
    self, AddressFamily, Backlog, MsgFlags, SockFlag, SockType, UnixAddr, UnixCredentials, sockopt,
};
use nix::sys::stat::{Mode, umask};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// The longest path that a socket can have.
pub const MAX_PATH: usize = 107;

/// A path, or an abstract name after "@".
pub(super) fn address(name: &str) -> nix::Result<UnixAddr> {
    name.strip_prefix('@')
        .map_or_else(|| UnixAddr::new(name), |name| UnixAddr::new_abstract(name.as_bytes()))
}

pub(super) fn new(kind: SockType, flags: SockFlag) -> nix::Result<OwnedFd> {
    socket::socket(AddressFamily::Unix, kind, flags | SockFlag::SOCK_CLOEXEC, None)
}

pub(super) fn bind(socket: &OwnedFd, name: &str, mode: u32) -> nix::Result<()> {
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

/// The same, for datagrams.
pub fn bind_datagram(path: &str) -> Result<OwnedFd> {
    let socket = new(SockType::Datagram, SockFlag::empty()).cannot("listen on", path)?;
    bind(&socket, path, 0o600).cannot("listen on", path)?;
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

/// The name that a listening or datagram socket is bound to: a path, or as in `tcp 127.0.0.1:80`.
pub fn bound_name(socket: &OwnedFd) -> Option<String> {
    let listens = socket::getsockopt(socket, sockopt::AcceptConn).ok()?;
    if !listens && socket::getsockopt(socket, sockopt::SockType).ok()? != SockType::Datagram {
        return None;
    }
    if let Some(address) = network::local_address(socket) {
        return Some(format!("{} {address}", if listens { "tcp" } else { "udp" }));
    }
    unix_name(socket::getsockname(socket.as_raw_fd()).ok()?)
}

pub(super) fn unix_name(address: UnixAddr) -> Option<String> {
    match address.as_abstract() {
        Some(name) => Some(format!("@{}", String::from_utf8_lossy(name))),
        None => address.path()?.to_str().map(String::from),
    }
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
    let mut bytes = [0; 2048];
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

/// Hands `each` a copy of every socket that the process has, and returns the inodes of those that
/// could not be copied.
pub fn copy_sockets(owner: Process, each: &mut dyn FnMut(OwnedFd)) -> Vec<String> {
    let handle = pidfd::open(owner.pid).ok().filter(|_| process::stat_of(owner).is_some());
    let mut missed = Vec::new();
    for number in descriptors::open_numbers(&owner.pid.to_string()) {
        let link =
            std::fs::read_link(format!("/proc/{}/fd/{number}", owner.pid)).unwrap_or_default();
        let Some(inode) = link.to_str().and_then(|link| link.strip_prefix("socket:[")) else {
            continue;
        };
        match handle.as_ref().and_then(|handle| pidfd::copy_descriptor(handle, number).ok()) {
            Some(socket) => each(socket),
            None => missed.push(inode.trim_end_matches(']').into()),
        }
    }
    missed
}
