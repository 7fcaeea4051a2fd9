//! The standard output of a health check. It is only of interest if the check fails.

use crate::base::read;
use crate::runtime::reactor::Reactor;
use crate::runtime::token::Token;
use crate::sys::files;
use std::fs::File;

/// How much of its end is kept.
const KEPT: usize = 1024;
/// As much as the pipe holds.
const TURN: u64 = 64 << 10;

pub struct Probe {
    pipe: File,
    said: Vec<u8>,
}

impl Probe {
    pub fn open(path: &str, reactor: &Reactor, token: Token) -> Option<Self> {
        let pipe = files::open_fifo(path, libc::O_RDWR | libc::O_NONBLOCK).ok()?;
        reactor.watch(&pipe, token).ok()?;
        Some(Self { pipe, said: Vec::new() })
    }

    /// Says whether the pipe may hold more.
    pub fn hear(&mut self) -> bool {
        let is_full = read::append(&mut self.pipe, TURN, &mut self.said).is_ok();
        self.said.drain(..self.said.len().saturating_sub(KEPT));
        is_full
    }

    pub fn finish(mut self, reactor: &Reactor) -> Vec<u8> {
        self.hear();
        reactor.unwatch(&self.pipe);
        self.said
    }
}
