//! Notify sockets, from both ends.

use super::files;
use super::sockets::{address, bind, new, unix_name};
use crate::base::error::{Explain, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{self, ControlMessage, MsgFlags, SockFlag, SockType, UnixAddr, sockopt};
use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// How long a sender waits to be heard, in milliseconds.
const BARRIER_TIMEOUT: u16 = 1000;

#[derive(Clone, Copy)]
pub struct Sender {
    pub pid: i32,
    pub uid: u32,
}

impl Sender {
    /// Returns true if it is root, or our own user.
    pub fn is_trusted(self) -> bool {
        [0, nix::unistd::geteuid().as_raw()].contains(&self.uid)
    }
}

/// A datagram socket that anyone may write to, and that tells who did.
pub fn open(name: &str) -> Result<OwnedFd> {
    if name.starts_with('/') {
        files::remove(name);
    }
    let socket = new(SockType::Datagram, SockFlag::SOCK_NONBLOCK).cannot("bind", name)?;
    socket::setsockopt(&socket, sockopt::PassCred, &true)
        .and_then(|()| bind(&socket, name, 0o666))
        .cannot("bind", name)?;
    Ok(socket)
}

/// The next datagram and its sender. One that is longer than `limit` comes back empty.
///
/// There is room for the credentials, which come first, and for nothing else. So the kernel itself
/// closes any descriptors in the message, which also answers `BARRIER=1`.
pub fn receive(socket: &OwnedFd, limit: usize) -> Option<(Vec<u8>, Option<Sender>)> {
    #[repr(C)]
    struct Control(libc::cmsghdr, libc::ucred);
    let mut bytes = vec![0_u8; limit];
    let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: limit };
    // SAFETY: both are plain data, for which all zeroes mean "nothing".
    let (mut header, mut control): (libc::msghdr, Control) = unsafe { std::mem::zeroed() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut buffer, 1);
    header.msg_control = (&raw mut control).cast();
    header.msg_controllen = u8::try_from(size_of::<Control>()).ok()?.into();
    // SAFETY: the header points at buffers of the sizes that it gives, which outlive the call.
    let length =
        usize::try_from(unsafe { libc::recvmsg(socket.as_raw_fd(), &raw mut header, 0) }).ok()?;
    bytes.truncate(if header.msg_flags & libc::MSG_TRUNC == 0 { length } else { 0 });
    let Control(kind, sender) = control;
    let is_known = (kind.cmsg_level, kind.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_CREDENTIALS);
    Some((bytes, is_known.then_some(Sender { pid: sender.pid, uid: sender.uid })))
}

/// Never waits: a message for a supervisor that is away or busy is lost.
pub fn send(name: &str, message: &str) -> nix::Result<()> {
    send_with(name, message, &[])
}

fn send_with(name: &str, message: &str, control: &[ControlMessage<'_>]) -> nix::Result<()> {
    let socket = new(SockType::Datagram, SockFlag::SOCK_NONBLOCK)?;
    let parts = [IoSlice::new(message.as_bytes())];
    socket::sendmsg(socket.as_raw_fd(), &parts, control, MsgFlags::empty(), Some(&address(name)?))
        .map(drop)
}

/// Where `stoker notify` with this pid hears why its message is dropped.
pub fn refusals(pid: i32) -> String {
    format!("@stoker-notify-{pid}")
}

/// Waits a moment for what was sent to be taken up, since a sender that has gone cannot be placed.
pub fn wait_until_heard(name: &str) -> nix::Result<()> {
    let (reader, writer) = nix::unistd::pipe()?;
    send_with(name, "BARRIER=1", &[ControlMessage::ScmRights(&[writer.as_raw_fd()])])?;
    drop(writer);
    poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], BARRIER_TIMEOUT).map(drop)
}

/// Points a service's socket at `name` again, if it was connected to the one that died with the last
/// supervisor. Once a send has failed, all that shows of that is that it has no name and no peer.
pub fn reconnect(socket: &OwnedFd, name: &str) {
    let number = socket.as_raw_fd();
    let is_datagram = socket::getsockopt(socket, sockopt::SockType) == Ok(SockType::Datagram);
    let was_ours = match socket::getpeername::<UnixAddr>(number) {
        Ok(peer) => unix_name(peer).is_some_and(|peer| peer == name),
        Err(_) => socket::getsockname::<UnixAddr>(number).is_ok_and(|own| unix_name(own).is_none()),
    };
    if is_datagram && was_ours {
        // If it fails, the service is no worse off.
        let _ = address(name).and_then(|address| socket::connect(number, &address));
    }
}

/// Whether one of these sockets, by inode, is a Unix datagram socket without a name.
pub fn any_could_send(inodes: &[String]) -> bool {
    files::read_line("/proc/net/unix").unwrap_or_default().lines().any(|line| {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        matches!(fields[..], [_, _, _, _, "0002", _, inode] if inodes.iter().any(|own| own == inode))
    })
}
