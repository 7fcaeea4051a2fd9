//! When a log's bytes arrived: `times.N`, beside `log.N`.
//!
//! A stamp says that the bytes from an offset on came at a time since boot. It is written before
//! those bytes, so a kill between the two leaves none of them with an older stamp. The date is
//! worked out by the reader, and so is right however the clock has been set meanwhile.

use crate::base::time::{Span, Time};
use crate::protocol::LogPosition;
use crate::sys::files;
use std::os::unix::fs::FileExt;

/// A file begins with this, which holds its version, and is as long as a stamp.
const HEADER: &[u8; STAMP] = b"stoker times 01\n";
/// Two little-endian numbers of 64 bits: the offset, and the milliseconds since boot.
const STAMP: usize = 16;
/// Output gets a new stamp after a silence of the first, and after the second in any case.
const SILENCE: Span = Span(50);
const LONGEST: Span = Span(500);

pub fn path(folder: &str, generation: u64) -> String {
    format!("{folder}/times.{generation:012}")
}

#[derive(Default)]
pub struct Stamper {
    /// Of the last stamp: the file's number, and the time.
    last: Option<(u64, Time)>,
    seen: Time,
    /// Of that file.
    size: u64,
}

impl Stamper {
    pub fn size(&self, generation: u64) -> u64 {
        if self.last.is_some_and(|(own, _)| own == generation) { self.size } else { 0 }
    }

    /// Output that came `now` is about to be stored `at`. The file is not kept open, since every
    /// descriptor slows every fork.
    pub fn stamp(&mut self, folder: &str, at: LogPosition, now: Time) {
        let was_silent = now - std::mem::replace(&mut self.seen, now) >= SILENCE;
        let holds = |(generation, time)| generation == at.generation && now - time < LONGEST;
        if !was_silent && self.last.is_some_and(holds) {
            return;
        }
        let path = path(folder, at.generation);
        let written = files::open(&path, libc::O_WRONLY | libc::O_CREAT).and_then(|file| {
            let size = file.metadata()?.len();
            let header = if size == 0 { &HEADER[..] } else { &[] };
            let bytes = [header, &at.offset.to_le_bytes(), &now.0.to_le_bytes()].concat();
            file.write_all_at(&bytes, size).map(|()| size + bytes.len() as u64)
        });
        // No time is better than a wrong one.
        self.size = written.inspect_err(|_| files::remove(&path)).unwrap_or(0);
        self.last = Some((at.generation, now));
    }
}

/// The offsets and times in a file; none if it is not understood.
pub fn decode(bytes: &[u8]) -> Vec<(u64, Time)> {
    let numbers = bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks::<8>().0;
    let stamp = |[offset, time]: &[[u8; 8]; 2]| {
        (u64::from_le_bytes(*offset), Time(u64::from_le_bytes(*time)))
    };
    numbers.as_chunks::<2>().0.iter().map(stamp).collect()
}

pub fn read(folder: &str, generation: u64) -> Vec<(u64, Time)> {
    decode(&files::read(&path(folder, generation), u64::MAX).unwrap_or_default())
}
