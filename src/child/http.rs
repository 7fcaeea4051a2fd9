//! The HTTP health probe. It may block: the supervisor kills it at its deadline.

use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::text::one_line;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const MAX_RESPONSE: u64 = 64 << 10;

/// Succeeds on a 2xx status.
pub fn get(socket: &str, path: &str) -> Result<()> {
    let mut stream = UnixStream::connect(socket).cannot("connect to", socket)?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).cannot("write to", socket)?;
    let mut response = BufReader::new((&stream).take(MAX_RESPONSE));
    let mut line = Vec::new();
    response.read_until(b'\n', &mut line).cannot("read from", socket)?;
    // Let the server finish, so that it logs no broken pipe at every check.
    let _ = stream.set_read_timeout(Some(Duration::from_millis(20)));
    let _ = response.read_to_end(&mut Vec::new());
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
