//! Bounded logs: the two newest of the numbered files `log.N` in a folder.
//!
//! Output moves from a job's pipe to its file by `splice`, in one step that a SIGKILL cannot
//! split. So no byte is lost or doubled, and none passes through the supervisor's memory.

use super::times::{self, Stamper};
use crate::base::error::Explain;
use crate::base::time::{Span, Time};
use crate::protocol::LogPosition;
use crate::sys::{clock, files};
use nix::fcntl::{SpliceFFlags, splice};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

/// The most that one call moves, so that a flood does not hold up the loop.
const BATCH: u64 = 64 << 10;
/// The least that a file takes on tmpfs.
const PAGE: u64 = 4096;

pub struct Log {
    folder: String,
    /// Opened at the first write.
    file: Option<File>,
    at: LogPosition,
    /// Both files together stay within this.
    pub limit: u64,
    /// Bytes lost since the last write that worked, and why.
    dropped: u64,
    pub failure: Option<String>,
    stamper: Stamper,
    /// When the output that waits in the pipe came, if that was not just now.
    came: Option<Time>,
}

#[derive(Default)]
pub struct Batch {
    pub size: usize,
    /// It was all that one call may move, so the pipe may hold more.
    pub is_full: bool,
}

/// Padded, so that `cat log.*` reads from old to new.
fn path(folder: &str, generation: u64) -> String {
    format!("{folder}/log.{generation:012}")
}

/// The oldest and the newest file.
fn generations(folder: &str) -> Option<(u64, u64)> {
    let names = files::list(folder);
    let numbers = names.iter().filter_map(|name| name.strip_prefix("log.")?.parse().ok());
    numbers.clone().min().zip(numbers.max())
}

impl Log {
    pub fn new(folder: String, limit: u64) -> Self {
        let (at, stamper) = Default::default();
        Self { folder, file: None, at, limit, dropped: 0, failure: None, stamper, came: None }
    }

    /// What the pipe holds came while no supervisor ran. Only the time of the last write is known.
    pub fn backdate(&mut self, pipe: &File) {
        let age =
            pipe.metadata().and_then(|pipe| pipe.modified()).ok().and_then(|at| at.elapsed().ok());
        let age = age.and_then(|age| age.as_millis().try_into().ok()).map(Span);
        self.came = age.and_then(|age| clock::uptime().0.checked_sub(age.0)).map(Time);
    }

    /// From here on, output is moved as it comes.
    pub fn caught_up(&mut self) {
        self.came = None;
    }

    fn stamp(&mut self) {
        self.stamper.stamp(&self.folder, self.at, self.came.unwrap_or_else(clock::uptime));
    }

    /// Where the next byte will go.
    pub fn end(&self) -> LogPosition {
        if self.file.is_some() { self.at } else { tail(&self.folder, 0).1 }
    }

    /// The current file, which has room for at least one byte, and how much room that is.
    fn room(&mut self) -> io::Result<(&File, u64)> {
        let half = self.limit / 2;
        loop {
            let file = match self.file.take() {
                Some(file) => file,
                None => {
                    let newest = generations(&self.folder).map_or(0, |(_, newest)| newest);
                    self.open(newest)?
                }
            };
            // A trickle of very short lines would have more stamps than text.
            if self.at.offset < half && self.stamper.size(self.at.generation) < PAGE.max(half / 2) {
                return Ok((self.file.insert(file), half - self.at.offset));
            }
            drop(file);
            self.remove_older();
            self.file = Some(self.open(self.at.generation + 1)?);
        }
    }

    fn open(&mut self, generation: u64) -> io::Result<File> {
        let file = files::open(&path(&self.folder, generation), libc::O_WRONLY | libc::O_CREAT)?;
        self.at = LogPosition { generation, offset: file.metadata()?.len() };
        Ok(file)
    }

    fn remove_older(&self) {
        if let Some(older) = self.at.generation.checked_sub(1) {
            files::remove(&path(&self.folder, older));
            files::remove(&times::path(&self.folder, older));
        }
    }

    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let room = self.room()?.1;
            let (part, offset) = (&bytes[..clamp(room).min(bytes.len())], self.at.offset);
            self.stamp();
            self.file.as_ref().map_or(Ok(()), |file| file.write_all_at(part, offset))?;
            self.at.offset += part.len() as u64;
            bytes = &bytes[part.len()..];
        }
        Ok(())
    }

    /// What cannot be written is counted, and the count is written once that works again.
    pub fn append(&mut self, bytes: &[u8]) {
        let notice = match self.dropped {
            0 => String::new(),
            count => format!("\n[stoker: {count} bytes of output were dropped]\n"),
        };
        let written = self.write(notice.as_bytes()).and_then(|()| {
            self.dropped = 0;
            self.write(bytes)
        });
        self.failure = written.cannot("write the log in", &self.folder).err().map(String::from);
        if self.failure.is_some() {
            self.dropped += bytes.len() as u64;
        }
    }

    /// Moves a batch from the non-blocking `pipe`; its size is 0 once the pipe is empty.
    /// The pipe is emptied even if nothing can be stored, so that its writer never waits.
    pub fn drain(&mut self, mut pipe: &File) -> Batch {
        if self.failure.is_none()
            && let Ok((_, room)) = self.room()
        {
            self.stamp();
            let mut offset = i64::try_from(self.at.offset).unwrap_or_default();
            let moved = self.file.as_ref().ok_or(nix::Error::EIO).and_then(|file| {
                let most = clamp(room.min(BATCH));
                splice(pipe, None, file, Some(&mut offset), most, SpliceFFlags::SPLICE_F_NONBLOCK)
                    .map(|size| Batch { size, is_full: size == most })
            });
            match moved {
                Ok(batch) => {
                    self.at.offset += batch.size as u64;
                    return batch;
                }
                Err(nix::Error::EAGAIN) => return Batch::default(),
                Err(nix::Error::ENOSPC) => self.remove_older(),
                Err(_) => {}
            }
        }
        let mut buffer = vec![0; 16 << 10];
        let size = pipe.read(&mut buffer).unwrap_or(0);
        if size > 0 {
            self.append(&buffer[..size]);
        }
        Batch { size, is_full: size == buffer.len() }
    }
}

fn clamp(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

fn read_file(folder: &str, generation: u64, from: u64, most: usize) -> Option<(Vec<u8>, u64)> {
    let file = files::open(&path(folder, generation), libc::O_RDONLY).ok()?;
    let end = file.metadata().ok()?.len().max(from);
    let mut bytes = vec![0; clamp(end - from).min(most)];
    let start = end - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start).ok()?;
    Some((bytes, start))
}

/// At most the last `most` bytes, from the start of a line on; and where they end.
pub fn tail(folder: &str, most: usize) -> (Vec<u8>, LogPosition) {
    let Some((_, newest)) = generations(folder) else { return Default::default() };
    let (mut bytes, offset) = read_file(folder, newest, 0, most).unwrap_or_default();
    let end = LogPosition { generation: newest, offset: offset + bytes.len() as u64 };
    let mut start = LogPosition { generation: newest, offset };
    if let Some(generation) = newest.checked_sub(1).filter(|_| offset == 0)
        && let Some((older, offset)) = read_file(folder, generation, 0, most - bytes.len())
    {
        bytes = [older, bytes].concat();
        start = LogPosition { generation, offset };
    }
    // The first line has lost its start, unless it is all that there is.
    let first_end =
        bytes.iter().position(|byte| *byte == b'\n').filter(|end| end + 1 < bytes.len());
    if let Some(first_end) = first_end.filter(|_| start != LogPosition::default()) {
        bytes.drain(..=first_end);
    }
    (bytes, end)
}

/// Where the last `count` lines begin, or the log does if it has no more than that.
pub fn start_of_last(folder: &str, count: usize) -> LogPosition {
    let (oldest, newest) = generations(folder).unwrap_or_default();
    let (mut found, mut is_last_byte) = (0, true);
    let mut chunk = vec![0; 16 << 10];
    for generation in (oldest..=newest).rev().filter(|_| count != usize::MAX) {
        let Ok(file) = files::open(&path(folder, generation), libc::O_RDONLY) else { break };
        let mut end = file.metadata().map_or(0, |file| file.len());
        while end > 0 {
            let start = end.saturating_sub(chunk.len() as u64);
            let bytes = &mut chunk[..clamp(end - start)];
            if file.read_exact_at(bytes, start).is_err() {
                break;
            }
            for (index, byte) in bytes.iter().enumerate().rev() {
                // The last byte ends a line, whatever it is.
                found += usize::from(std::mem::take(&mut is_last_byte) || *byte == b'\n');
                if found > count {
                    return LogPosition { generation, offset: start + index as u64 + 1 };
                }
            }
            end = start;
        }
    }
    LogPosition::default()
}

/// How many bytes lie between two positions. It is without bound if some have been rotated away.
pub fn distance(folder: &str, from: LogPosition, to: LogPosition) -> usize {
    let older = || std::fs::metadata(path(folder, from.generation)).ok().map(|file| file.len());
    let end = match to.generation.checked_sub(from.generation) {
        Some(0) => Some(to.offset),
        Some(1) => older().map(|size| size + to.offset),
        _ => None,
    };
    end.and_then(|end| end.checked_sub(from.offset)).map_or(usize::MAX, clamp)
}

/// The first position from `at` on that is still there, and how many bytes lay before it. Each file
/// that is gone is taken to have been as large as the oldest that is left.
pub fn skip_lost(folder: &str, at: LogPosition) -> (LogPosition, u64) {
    let oldest =
        generations(folder).map(|(oldest, _)| oldest).filter(|oldest| *oldest > at.generation);
    let size = oldest.and_then(|oldest| std::fs::metadata(path(folder, oldest)).ok());
    oldest.zip(size).map_or((at, 0), |(generation, file)| {
        let lost =
            (generation - at.generation).saturating_mul(file.len()).saturating_sub(at.offset);
        (LogPosition { generation, offset: 0 }, lost)
    })
}

/// What has been written since `at`, which moves on: a part from each file, and where it begins.
/// Also says whether some was rotated away unread.
pub fn parts(folder: &str, at: &mut LogPosition) -> (Vec<(LogPosition, Vec<u8>)>, bool) {
    let Some((oldest, newest)) = generations(folder) else { return (Vec::new(), false) };
    let mut skipped = at.generation < oldest;
    if !(oldest..=newest).contains(&at.generation) {
        *at = LogPosition { generation: oldest, offset: 0 };
    }
    let mut parts = Vec::new();
    for generation in at.generation..=newest {
        let offset = if generation == at.generation { at.offset } else { 0 };
        let part = read_file(folder, generation, offset, usize::MAX).map(|(part, _)| part);
        skipped |= part.is_none();
        let part = part.unwrap_or_default();
        *at = LogPosition { generation, offset: offset + part.len() as u64 };
        parts.extend((!part.is_empty()).then_some((LogPosition { generation, offset }, part)));
    }
    (parts, skipped)
}
