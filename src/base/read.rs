//! Reading to the end, through one function: the binary would have a copy for each kind of reader.

use std::io::{self, Read};

/// Any reader. `dyn Read` would keep each kind's own `read_to_end` and `read_to_string`, unused.
struct Source<'a>(&'a mut dyn FnMut(&mut [u8]) -> io::Result<usize>);

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}

/// Appends at most `limit` bytes, and returns how many. What was read before an error is kept.
pub fn append(source: &mut impl Read, limit: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
    Source(&mut |buffer| source.read(buffer)).take(limit).read_to_end(bytes)
}

pub fn append_all(source: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<usize> {
    append(source, u64::MAX, bytes)
}
