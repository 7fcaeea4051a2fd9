//! Interfaces, routes, and TCP and UDP sockets.

use super::files;
use nix::errno::Errno;
use nix::sys::socket::{
    self, AddressFamily, Backlog, SockFlag, SockType, SockaddrIn, SockaddrIn6, sockopt,
};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

pub fn has_interface(name: &str) -> bool {
    nix::net::if_::if_nametoindex(name).is_ok()
}

pub fn has_default_route() -> bool {
    let table = |path| files::read_line(path).unwrap_or_default();
    names_default_route(&table("/proc/net/route"), &table("/proc/net/ipv6_route"))
}

/// A route that only refuses, as the kernel keeps one for IPv6, does not count.
fn names_default_route(v4: &str, v6: &str) -> bool {
    let has = |table: &str, mask: usize, flags: usize, interface: usize| {
        table.lines().any(|line| {
            let field = |index| line.split_ascii_whitespace().nth(index);
            field(mask).is_some_and(|mask| mask.bytes().all(|digit| digit == b'0'))
                && field(flags)
                    .and_then(|flags| u32::from_str_radix(flags, 16).ok())
                    .is_some_and(|flags| flags & u32::from(libc::RTF_REJECT) == 0)
                && !matches!(field(interface), Some("lo" | "*"))
        })
    };
    has(v4, 7, 3, 0) || has(v6, 1, 8, 9)
}

/// A blocking socket. On a kernel without IPv6, every address means every IPv4 address.
pub fn bind(address: SocketAddr, is_stream: bool, v6only: bool) -> nix::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let kind = if is_stream { SockType::Stream } else { SockType::Datagram };
    let socket = match socket::socket(family, kind, SockFlag::SOCK_CLOEXEC, None) {
        Err(Errno::EAFNOSUPPORT) if address.is_ipv6() && address.ip().is_unspecified() => {
            return bind((Ipv4Addr::UNSPECIFIED, address.port()).into(), is_stream, false);
        }
        other => other?,
    };
    // For UDP it would let a second socket have the same port.
    socket::setsockopt(&socket, sockopt::ReuseAddr, &is_stream)?;
    match address {
        SocketAddr::V4(address) => socket::bind(socket.as_raw_fd(), &SockaddrIn::from(address))?,
        SocketAddr::V6(address) => {
            socket::setsockopt(&socket, sockopt::Ipv6V6Only, &v6only)?;
            socket::bind(socket.as_raw_fd(), &SockaddrIn6::from(address))?;
        }
    }
    if is_stream {
        socket::listen(&socket, Backlog::MAXALLOWABLE)?;
    }
    Ok(socket)
}

/// Of any TCP or UDP socket.
pub fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    UdpSocket::from(socket.try_clone().ok()?).local_addr().ok()
}

#[cfg(test)]
mod tests {
    const HEAD: &str = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n";

    #[rstest::rstest]
    #[case::local_only("eth0 0002000A 00000000 0001 0 0 0 00FFFFFF", "", false)]
    #[case::gateway("eth0 00000000 0202000A 0003 0 0 0 00000000", "", true)]
    #[case::refusing_v6("", "0000 00 0000 00 0000 ffffffff 00000001 00000000 00200200 lo", false)]
    #[case::v6("", "0000 00 0000 00 fe80 00000400 00000001 00000000 00450003 wlan0", true)]
    fn a_default_route_leads_to_an_interface(
        #[case] v4: &str,
        #[case] v6: &str,
        #[case] found: bool,
    ) {
        assert_eq!(super::names_default_route(&format!("{HEAD}{v4}"), v6), found);
    }
}
