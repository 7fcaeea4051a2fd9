//! The health probes that use a socket. One may block: the supervisor kills it at its deadline.

use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::read;
use crate::base::text::one_line;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const MAX_RESPONSE: u64 = 64 << 10;
/// A server gets this long to finish, so that it logs no broken pipe at every check.
const LINGER: Option<Duration> = Some(Duration::from_millis(20));

pub fn get(socket: &str, path: &str) -> Result<()> {
    let stream = UnixStream::connect(socket).cannot("connect to", socket)?;
    ask(&stream, socket, path, &|| drop(stream.set_read_timeout(LINGER)))
}

/// With no path, a connection is enough.
pub fn reach(address: SocketAddr, path: Option<&str>) -> Result<()> {
    let peer = address.to_string();
    let stream = TcpStream::connect(address).cannot("connect to", &peer)?;
    path.map_or(Ok(()), |path| ask(&stream, &peer, path, &|| drop(stream.set_read_timeout(LINGER))))
}

/// Succeeds on a 2xx status. `hurry` shortens the wait for what follows that.
fn ask(mut stream: impl Read + Write, peer: &str, path: &str, hurry: &dyn Fn()) -> Result<()> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).cannot("write to", peer)?;
    let mut response = BufReader::new(stream.take(MAX_RESPONSE));
    let mut line = Vec::new();
    response.read_until(b'\n', &mut line).cannot("read from", peer)?;
    hurry();
    let _ = read::append_all(&mut response, &mut Vec::new());
    let line = String::from_utf8_lossy(&line);
    match line.trim_end().split_once(' ') {
        Some((version, status)) if version.starts_with("HTTP/") && status.starts_with('2') => {
            Ok(())
        }
        Some((version, status)) if version.starts_with("HTTP/") => {
            Err(format!("{path} answered {}", one_line(status, 60)).into())
        }
        _ => Err(format!("{path} gave no HTTP answer").into()),
    }
}
