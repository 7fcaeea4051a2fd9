//! The few calls that stoker makes to an engine. They may block, each until its timeout.

use crate::base::error::{Explain, Result};
use crate::base::read;
use crate::base::text::one_line;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER: u64 = 16 << 20;

/// Of HTTP/2: its frames' types and flags.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GO_AWAY: u8 = 7;
const END_STREAM: u8 = 1;
const ACKNOWLEDGE: u8 = 1;
const END_HEADERS: u8 = 4;

fn send(socket: &str, request: &[u8]) -> Result<UnixStream> {
    let mut stream = UnixStream::connect(socket).cannot("connect to", socket)?;
    stream
        .set_read_timeout(Some(TIMEOUT))
        .and_then(|()| stream.write_all(request))
        .cannot("write to", socket)?;
    Ok(stream)
}

/// The answer to a GET of dockerd's, as it comes.
pub fn stream(socket: &str, path: &str) -> Result<UnixStream> {
    send(socket, format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())
}

/// For a value in a query.
pub fn escape(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

fn request(
    socket: &str,
    method: &str,
    path: &str,
    timeout: Duration,
) -> Result<(u16, BufReader<UnixStream>)> {
    receive(socket, send_head(socket, method, path, 0)?, timeout)
}

/// HTTP/1.0 spares us the chunks of an answer.
fn send_head(socket: &str, method: &str, path: &str, length: u64) -> Result<UnixStream> {
    let head = format!(
        "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    );
    send(socket, head.as_bytes())
}

/// The status of the answer, and its body as it comes.
fn receive(
    socket: &str,
    stream: UnixStream,
    timeout: Duration,
) -> Result<(u16, BufReader<UnixStream>)> {
    stream.set_read_timeout(Some(timeout)).cannot("read from", socket)?;
    let (mut answer, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if answer.read_line(&mut head).cannot("get an answer from", socket)? == 0 {
            break;
        }
    }
    let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
    Ok((status.ok_or_else(|| format!("{socket} gave no HTTP answer"))?, answer))
}

/// Posts JSON. Whether that has worked shows in what the engine does next.
#[cfg(feature = "apps")]
pub fn post(socket: &str, path: &str, body: &Value) -> Result<()> {
    let body = body.to_string();
    let mut stream = send_head(socket, "POST", path, body.len() as u64)?;
    stream.write_all(body.as_bytes()).cannot("write to", socket)?;
    receive(socket, stream, TIMEOUT).map(drop)
}

/// Posts a file, and returns each line of the answer. It takes as long as the engine needs.
#[cfg(feature = "apps")]
pub fn upload(socket: &str, path: &str, file: &str) -> Result<Vec<Value>> {
    let mut source = crate::sys::files::open(file, libc::O_RDONLY).cannot("read", file)?;
    let length = source.metadata().cannot("read", file)?.len();
    let mut stream = send_head(socket, "POST", path, length)?;
    // An engine that stops reading says why.
    let mut is_heard = true;
    let read = super::verify::each_chunk(&mut source, &mut |chunk| {
        stream.write_all(chunk).inspect_err(|_| is_heard = false)
    });
    if is_heard {
        read.cannot("read", file)?;
    }
    let (_, answer) = receive(socket, stream, Duration::from_secs(u32::MAX.into()))?;
    Ok(answer
        .split(b'\n')
        .map_while(|line| Some(super::verify::json::decode(&line.ok()?)))
        .collect())
}

/// The answer's JSON, or `None` if the engine has no such thing.
pub fn call(socket: &str, method: &str, path: &str, timeout: Duration) -> Result<Option<Value>> {
    let ((status, mut answer), mut body) = (request(socket, method, path, timeout)?, Vec::new());
    read::append(&mut answer, MAX_ANSWER, &mut body).cannot("get an answer from", socket)?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    match (status, body["message"].as_str()) {
        (200, _) if body.is_null() => Err(format!("{socket} gave no JSON for {path}").into()),
        (..400, _) => Ok(Some(body)),
        (404, _) => Ok(None),
        (_, Some(message)) => Err(one_line(message, 300).into()),
        (_, None) => Err(format!("{socket} answered {status}").into()),
    }
}

/// The body of an answer that goes on.
pub fn follow(socket: &str, path: &str) -> Result<BufReader<UnixStream>> {
    match request(socket, "GET", path, TIMEOUT)? {
        (200, body) => Ok(body),
        (status, _) => Err(format!("{socket} answered {status} when asked for its events").into()),
    }
}

/// Succeeds if the engine comes to the end of an answer, whatever that says.
pub fn await_answer(socket: &str, path: &str, timeout: Duration) -> Result<()> {
    let (_, mut answer) = request(socket, "GET", path, timeout)?;
    let read = read::append(&mut answer, MAX_ANSWER, &mut Vec::new());
    read.map(drop).cannot("get an answer from", socket)
}

fn length(bytes: &[u8]) -> [u8; 4] {
    u32::try_from(bytes.len()).unwrap_or_default().to_be_bytes()
}

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    [&length(payload)[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
}

/// A text after its length, in seven bits a byte: as protobuf has it, and HPACK up to 126 bytes.
fn push_text(bytes: &mut Vec<u8>, text: &str) {
    let mut rest = text.len();
    while rest >= 0x80 {
        bytes.push(rest.to_le_bytes()[0] | 0x80);
        rest >>= 7;
    }
    bytes.push(rest.to_le_bytes()[0]);
    bytes.extend(text.as_bytes());
}

/// Calls a method of containerd's, whose request has these texts as its first fields. The answer is
/// not decoded: gRPC sends a message only if the call has succeeded.
pub fn grpc(socket: &str, method: &str, namespace: &str, fields: &[&str]) -> Result<()> {
    let path = format!("/containerd.services.{method}");
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", &path),
        (":authority", "localhost"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
        ("containerd-namespace", namespace),
    ] {
        headers.push(0);
        push_text(&mut headers, name);
        push_text(&mut headers, value);
    }
    let mut message = Vec::new();
    for (text, number) in fields.iter().zip(1_u8..) {
        message.push(number << 3 | 2);
        push_text(&mut message, text);
    }
    let request = [
        PREFACE,
        &frame(SETTINGS, 0, 0, &[]),
        &frame(HEADERS, END_HEADERS, 1, &headers),
        &frame(DATA, END_STREAM, 1, &[&[0][..], &length(&message), &message].concat()),
    ];
    let mut stream = send(socket, &request.concat())?;
    loop {
        let mut head = [0; 9];
        stream.read_exact(&mut head).cannot("get an answer from", socket)?;
        let [high, middle, low, kind, flags, ..] = head;
        match kind {
            DATA => return Ok(()),
            SETTINGS if flags & ACKNOWLEDGE == 0 => {
                stream
                    .write_all(&frame(SETTINGS, ACKNOWLEDGE, 0, &[]))
                    .cannot("write to", socket)?;
            }
            HEADERS if flags & END_STREAM == 0 => {}
            HEADERS | RESET_STREAM | GO_AWAY => {
                return Err(format!("containerd refused {method}").into());
            }
            _ => {}
        }
        let size = u32::from_be_bytes([0, high, middle, low]) as usize;
        stream.read_exact(&mut vec![0; size]).cannot("get an answer from", socket)?;
    }
}
