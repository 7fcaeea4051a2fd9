//! Sockets of the other kinds, a start at the first client, and waiting for the network.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;

use rstest::rstest;

use crate::fixtures::*;

const LAZY: &str = "autostart = 'on-connection'";

/// On a loopback address that no other test has.
fn own_address() -> SocketAddr {
    let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap()
}

struct Door {
    kind: &'static str,
    address: SocketAddr,
}

impl Door {
    fn new(kind: &'static str) -> Self {
        Self { kind, address: own_address() }
    }

    fn key(&self) -> String {
        let is_ip = matches!(self.kind, "tcp" | "udp");
        let place = if is_ip { self.address.to_string() } else { "~/door".into() };
        format!("listen = [{{ {} = '{place}' }}]", self.kind)
    }

    /// Sends something now, and gives a way to wait for the process that takes it.
    fn knock<'a>(&self, s: &'a Sandbox, text: &'a str) -> Box<dyn FnOnce() -> Pid + 'a> {
        let (bytes, path) = (text.as_bytes(), s.path("door"));
        match self.kind {
            "path" | "tcp" => {
                let ping =
                    if self.kind == "tcp" { ping(self.address) } else { s.send_ping("door") };
                return Box::new(|| ping.answered_by());
            }
            "udp" => UdpSocket::bind("127.0.0.1:0").unwrap().send_to(bytes, self.address),
            "datagram" => UnixDatagram::unbound().unwrap().send_to(bytes, path),
            _ => (std::fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path))
                .and_then(|mut fifo| fifo.write(bytes)),
        }
        .expect("somebody to hold the other end");
        Box::new(move || s.wait_trace("a", &format!("got {text}"), 1))
    }
}

fn ping(address: SocketAddr) -> Ping {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    Ping::send(stream)
}

#[rstest]
fn what_comes_while_the_service_is_down_waits_for_it(
    #[values("tcp", "udp", "datagram", "fifo")] kind: &'static str,
    #[values(Death, Reexec)] succession: Succession,
) {
    let (succeed, door) = (or_skip!(succession.possible()), Door::new(kind));
    let s = start(&[&service("a", "serve ready", &[&door.key(), NO_RETRY])]);
    let first = s.ready("a");
    succeed(&s);
    assert_eq!(door.knock(&s, "one")(), first);
    s.ok("reload-config");
    skip_if!(
        s.status()["warnings"].to_string().contains("taken back") && programs::is_emulated(),
        "no pidfd_getfd"
    );
    signal(first, SIGKILL);
    s.wait_state("a", "backoff");
    let taker = door.knock(&s, "two");
    if succession == Reexec {
        succeed(&s);
    }
    s.ok("start a");
    assert_eq!(taker(), s.pid("a"));
}

#[rstest]
fn the_first_client_starts_the_service(
    #[values("path", "tcp", "udp", "datagram", "fifo")] kind: &'static str,
    #[values(Death, Reexec)] succession: Succession,
) {
    let (succeed, door) = (or_skip!(succession.possible()), Door::new(kind));
    let s = start(&[
        &service("a", "serve ready", &[&door.key(), LAZY]),
        &service("b", "", &["needs = ['a']"]),
    ]);
    s.ready("b");
    succeed(&s);
    s.ok("wait");
    assert_eq!(let_pass(&s, "a", "stopped", 50)["reason_code"], "on-connection");
    assert_eq!(s.count("a", "start"), 0);
    assert_eq!(door.knock(&s, "hello")(), s.ready("a"));
}

#[test]
fn one_that_leaves_when_idle_is_started_by_the_next_client() {
    let s = start(&[&service("a", "serve ready", &[LISTEN, LAZY, "restart = 'on-failure'"])]);
    for starts in 1..=3 {
        s.wait_reason_code("a", "on-connection");
        s.ok("wait");
        let pid = s.send_ping("api.sock").answered_by();
        assert_eq!(s.count("a", "start"), starts);
        signal(pid, SIGTERM);
        s.wait_gone(pid);
    }
}

#[test]
fn a_client_does_not_end_a_stop() {
    let s = start(&[&service("a", "serve ready", &[LISTEN, LAZY])]);
    s.ok("wait");
    s.ok("stop a");
    let ping = s.send_ping("api.sock");
    let_pass(&s, "a", "stopped", 200);
    assert_eq!(s.count("a", "start"), 0);
    s.ok("start a");
    assert_eq!(ping.answered_by(), s.ready("a"));
}

#[rstest]
fn a_port_that_is_taken_is_named_and_tried_again(#[values("", LAZY)] autostart: &str) {
    let door = Door::new("tcp");
    let s = sandbox(&[&service("a", "serve ready", &[&door.key(), autostart, QUICK])]);
    let squatter = TcpListener::bind(door.address).unwrap();
    s.run();
    s.wait_complaint(&door.address.to_string());
    drop(squatter);
    s.ok("wait");
    assert_eq!(door.knock(&s, "")(), s.ready("a"));
}

#[test]
fn a_port_is_let_go_when_it_changes_and_at_shutdown() {
    let [old, new] = ["tcp"; 2].map(Door::new);
    let s = start(&[&service("a", "serve ready", &[&old.key()])]);
    let pid = s.ready("a");
    s.configure(&service("a", "serve ready", &[&new.key()]));
    s.ok("reload-config");
    let pid = s.ready_after("a", pid);
    assert_eq!(new.knock(&s, "")(), pid);
    s.ok("shutdown");
    until("both to close", || {
        [&old, &new].iter().all(|door| TcpStream::connect(door.address).is_err())
    });
}

#[test]
fn with_an_old_kernel_a_port_is_bound_anew_after_stokers_death() {
    let door = Door::new("tcp");
    let s = start_on(Kernel::Old, &[&service("a", "serve ready", &[&door.key()])]);
    assert_eq!(s.ready("a"), door.knock(&s, "")());
    s.crash_and_respawn();
    assert_eq!(kill_and_await(&s, "a"), door.knock(&s, "")());
}

fn ip(s: &Sandbox, line: &str) {
    s.execute(&["sh", "-c", &format!("PATH=$PATH:/sbin ip {line}")]).exits(0);
}

/// A sandbox with a network of its own, in which even `lo` is down.
fn offline(parts: &[&str]) -> Result<Sandbox, &'static str> {
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNET)
        .map_err(|_| "a network namespace needs CAP_SYS_ADMIN")?;
    let s = sandbox(parts);
    let has_ip = s.execute(&["sh", "-c", "PATH=$PATH:/sbin command -v ip"]).code == Some(0);
    has_ip.then_some(s).ok_or("iproute2 is not installed")
}

#[test]
fn a_port_alone_is_on_every_address() {
    let s = or_skip!(offline(&[&service("a", "serve ready", &["listen = [{ tcp = '80' }]"])]));
    ip(&s, "link set lo up");
    s.run();
    let pid = s.ready("a");
    assert_eq!(ping((Ipv4Addr::LOCALHOST, 80).into()).answered_by(), pid);
    if TcpListener::bind("[::1]:0").is_ok() {
        assert_eq!(ping("[::1]:80".parse().unwrap()).answered_by(), pid);
    }
}

#[rstest]
#[case("interface = 'wan0'", "wan0", "link set lo name wan0")]
#[case("route = 'default'", "route", "route add default dev wan0")]
fn a_job_waits_for(#[case] condition: &str, #[case] name: &str, #[case] change: &str) {
    let s = or_skip!(offline(&[&service("a", "", &[&format!("wait_for = [{{ {condition} }}]")])]));
    if change.starts_with("route") {
        ip(&s, "link set lo name wan0 up");
        ip(&s, "route add 192.0.2.0/24 dev wan0");
    }
    s.run();
    assert_has(s.wait_age("a", "waiting", 500)["reason"].to_string(), name);
    ip(&s, change);
    s.ready("a");
}

#[test]
fn it_starts_without_the_network_after_a_timeout() {
    let key = "wait_for = [{ route = 'default', timeout = '100ms' }]";
    let s = or_skip!(offline(&[&service("a", "", &[key])]));
    s.run();
    s.ready("a");
}
