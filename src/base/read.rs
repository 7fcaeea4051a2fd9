//! Reading to the end, through one function: the binary would have a copy for each kind of reader.

use std::io::{self, Read};

/// Appends at most `limit` bytes, and returns how many. What was read before an error is kept.
pub fn append(source: &mut dyn Read, limit: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
    source.take(limit).read_to_end(bytes)
}

pub fn append_all(source: &mut dyn Read, bytes: &mut Vec<u8>) -> io::Result<usize> {
    append(source, u64::MAX, bytes)
}
