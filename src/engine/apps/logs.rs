//! Copies the output of an app's containers into the app's own log, each line after its container's name.

use crate::engine::api;
use crate::policy::Container;
use crate::sys::clock;
use nix::poll::{PollFd, PollFlags, poll};
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

/// A pipe that has room at all takes this much at once.
const PIPE_BUF: usize = 4096;
/// How long the supervisor gets to make room, in milliseconds. The engine still has what is dropped.
const PATIENCE: u16 = 100;

fn write(bytes: &[u8]) {
    let log = std::io::stdout();
    for part in bytes.chunks(PIPE_BUF) {
        if poll(&mut [PollFd::new(log.as_fd(), PollFlags::POLLOUT)], PATIENCE) != Ok(1) {
            return;
        }
        let _ = nix::unistd::write(&log, part);
    }
}

pub fn say(name: &str, line: &str) {
    write(format!("{name} | {line}\n").as_bytes());
}

/// Where in the engine's answer the next byte is.
#[derive(Clone, Copy)]
enum Place {
    /// With how many of the bytes that end the head have just come.
    Head(usize),
    /// A frame has its kind, three zeros and its length, of which `seen` bytes have come.
    Between {
        seen: u8,
        length: u32,
    },
    Frame {
        left: u32,
    },
    /// A container with a terminal has no frames.
    Raw,
}

pub struct Decoder {
    name: String,
    place: Place,
    is_within_line: bool,
}

impl Decoder {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), place: Place::Head(0), is_within_line: false }
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Vec<u8> {
        const BETWEEN: Place = Place::Between { seen: 0, length: 0 };
        let mut lines = Vec::new();
        for &byte in bytes {
            let (place, is_output) = match self.place {
                Place::Head(3) if byte == b'\n' => (BETWEEN, false),
                Place::Head(seen) => {
                    (Place::Head(if byte == b"\r\n\r\n"[seen] { seen + 1 } else { 0 }), false)
                }
                Place::Between { seen: 0, .. } if byte > 3 => (Place::Raw, true),
                Place::Between { seen, length } => match (seen, length << 8 | u32::from(byte)) {
                    (7, 0) => (BETWEEN, false),
                    (7, left) => (Place::Frame { left }, false),
                    (_, length) => (Place::Between { seen: seen + 1, length }, false),
                },
                Place::Frame { left: 1 } => (BETWEEN, true),
                Place::Frame { left } => (Place::Frame { left: left - 1 }, true),
                Place::Raw => (Place::Raw, true),
            };
            self.place = place;
            if is_output {
                if !std::mem::replace(&mut self.is_within_line, byte != b'\n') {
                    lines.extend(self.name.bytes().chain(*b" | "));
                }
                lines.push(byte);
            }
        }
        lines
    }
}

struct Follower {
    id: String,
    /// The run that is followed, or has been to its end.
    started_at: String,
    /// In milliseconds since 1970: where to go on.
    since: u64,
    stream: Option<(UnixStream, Decoder)>,
}

pub struct Logs {
    began: u64,
    followers: Vec<Follower>,
    /// The one whose line has not ended yet.
    open_line: Option<String>,
}

impl Logs {
    pub fn new() -> Self {
        Self { began: clock::date_ms(), followers: Vec::new(), open_line: None }
    }

    /// The engine has restarted, so a run that was followed may go on.
    pub fn forget_runs(&mut self) {
        self.followers.iter_mut().for_each(|follower| follower.started_at.clear());
    }

    pub fn follow(&mut self, socket: &str, all: &[Container]) {
        self.followers
            .retain(|it| it.stream.is_some() || all.iter().any(|container| container.id == it.id));
        for Container { id, name, started_at, .. } in all {
            if self.followers.iter().all(|follower| follower.id != *id) {
                self.followers.push(Follower {
                    id: id.clone(),
                    started_at: String::new(),
                    since: self.began,
                    stream: None,
                });
            }
            let is_behind = |it: &&mut Follower| {
                it.id == *id && it.stream.is_none() && it.started_at != *started_at
            };
            let Some(follower) = self.followers.iter_mut().find(is_behind) else { continue };
            let (seconds, rest) = (follower.since / 1000, follower.since % 1000);
            let path = format!(
                "/containers/{id}/logs?follow=1&stdout=1&stderr=1&since={seconds}.{rest:03}000000"
            );
            follower.stream =
                api::stream(socket, &path).ok().map(|stream| (stream, Decoder::new(name)));
            follower.started_at.clone_from(started_at);
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.followers.iter().filter_map(|it| Some(it.stream.as_ref()?.0.as_fd()))
    }

    /// Returns true if the output of a run has ended.
    pub fn copy(&mut self) -> bool {
        let (mut bytes, mut has_ended) = ([0; PIPE_BUF], false);
        for follower in &mut self.followers {
            let is_readable = |it: &&mut (UnixStream, Decoder)| super::keeper::is_readable(&it.0);
            let Some((stream, decoder)) = follower.stream.as_mut().filter(is_readable) else {
                continue;
            };
            let Ok(size @ 1..) = stream.read(&mut bytes) else {
                follower.stream = None;
                follower.since = clock::date_ms();
                has_ended = true;
                continue;
            };
            match self.open_line.take() {
                Some(id) if id == follower.id => {}
                other => {
                    other.inspect(|_| write(b"\n"));
                    decoder.is_within_line = false;
                }
            }
            write(&decoder.decode(&bytes[..size]));
            self.open_line = decoder.is_within_line.then(|| follower.id.clone());
        }
        has_ended
    }
}

#[cfg(test)]
mod tests {
    use super::Decoder;

    #[test]
    fn output_reads_the_same_in_frames_or_from_a_terminal_however_it_is_cut() {
        let framed = b"\x01\0\0\0\0\0\0\x03a\nb\x02\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\x02\x01\n";
        for body in [&framed[..], b"a\nb\x01\n"] {
            let answer = [b"HTTP/1.0 200 OK\r\nA: b\r\n\r\n", body].concat();
            for size in 1..answer.len() {
                let mut decoder = Decoder::new("web");
                let lines: Vec<u8> =
                    answer.chunks(size).flat_map(|it| decoder.decode(it)).collect();
                assert_eq!(lines, b"web | a\nweb | b\x01\n");
            }
        }
    }
}
