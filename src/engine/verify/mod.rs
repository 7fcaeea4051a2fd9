//! Verdicts on single files. Nothing here writes, and only a file's own bytes can condemn it.

pub mod bolt;
pub mod gzip;
pub mod json;
pub mod layer;
pub mod tar;

use crate::base::read;
use crate::sys::files;
use nix::errno::Errno;
use std::fs::File;
use std::{fmt, io};

/// The largest JSON file or other small record that is checked.
pub const MAX_RECORD: u64 = 4 << 20;
pub const TOO_LARGE: &str = "it is too large";
/// What the keys in Docker's database of networks begin with.
pub const NETWORK_KEYS: &[u8] = b"docker/network/v1.0/";
/// Each of its values begins with a counter of this many bytes.
pub const NETWORK_COUNTER: u8 = 8;

/// Why a file is not known to be sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Damaged(&'static str),
    Missing,
    /// This says nothing of the file's content.
    Unreadable(Errno),
    NotChecked(&'static str),
}

/// `Ok` is a sound file, with what was learnt of it.
pub type Verdict<T = ()> = Result<T, Fault>;

impl Fault {
    /// Whether the file is proven to be of no use.
    pub fn is_proven(self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Missing)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOENT) => Self::Missing,
            Some(errno) => Self::Unreadable(errno),
            // No system call has failed, so the bytes have run out, or a decoder has refused them.
            None if error.kind() == io::ErrorKind::OutOfMemory => Self::Unreadable(Errno::ENOMEM),
            None => Self::Damaged("it is cut short or garbled"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(why) => f.write_str(why),
            Self::Missing => f.write_str("it is missing"),
            Self::Unreadable(errno) => {
                write!(f, "it cannot be read: {}", crate::base::error::cause(&(*errno).into()))
            }
            Self::NotChecked(why) => write!(f, "it is not checked: {why}"),
        }
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(Fault::Damaged(otherwise)) }
}

/// What a sound record holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Database(bolt::Summary),
}

/// Opens a regular file of at most `limit` bytes.
pub fn open(path: &str, limit: u64) -> Verdict<File> {
    let file = files::open(path, libc::O_RDONLY | libc::O_NONBLOCK)?;
    let metadata = file.metadata()?;
    // A damaged folder can name an inode that has been given to something else since.
    require(!metadata.is_dir(), "it is a folder")?;
    if !metadata.is_file() {
        return Err(Fault::NotChecked("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(Fault::NotChecked(TOO_LARGE));
    }
    Ok(file)
}

pub fn read(path: &str) -> Verdict<Vec<u8>> {
    let mut bytes = Vec::new();
    read::append_all(&mut open(path, MAX_RECORD)?, &mut bytes)?;
    Ok(bytes)
}

/// True only if the kernel says that there is no such file, and not if it cannot tell.
pub fn is_absent(path: &str) -> bool {
    std::fs::symlink_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

pub fn record(path: &str, format: Format) -> Verdict<Content> {
    match format {
        Format::Bolt => database(path).map(Content::Database),
        _ => text(path, format).map(Content::Text),
    }
}

/// A page that is torn can have its tree whole, and the middle of a value from an older page.
fn database(path: &str) -> Verdict<bolt::Summary> {
    let mut are_sound = true;
    let summary = bolt::walk_file(path, &mut |keys, value| {
        are_sound &= keys.last().is_none_or(|key| is_sound_for_networks(key, value));
    })?;
    require(are_sound, "one of its values is garbled").map(|()| summary)
}

/// Docker does not start if it cannot decode what it has stored of a network. The value of a key
/// which only stands above others has nothing but the counter.
fn is_sound_for_networks(key: &[u8], value: &[u8]) -> bool {
    let kinds = ["network/", "endpoint", "bridge", "sandbox/"];
    let name = key.strip_prefix(NETWORK_KEYS).unwrap_or_default();
    let is_json = kinds.iter().any(|kind| name.starts_with(kind.as_bytes()));
    value
        .get(usize::from(NETWORK_COUNTER)..)
        .is_none_or(|text| !is_json || text.is_empty() || json::whole(text).is_ok())
}

/// A record that is no database.
pub fn text(path: &str, format: Format) -> Verdict<String> {
    let bytes = read(path)?;
    let word = bytes.trim_ascii();
    require(!word.is_empty(), "it is empty")?;
    match format {
        Format::Json | Format::Bolt => json::first_value(&bytes)?,
        Format::StrictJson => json::whole(&bytes)?,
        Format::NamedByDigest => require(path.ends_with(&sha256(&bytes)), "its digest is wrong")?,
        Format::Digest => {
            let hex = word.strip_prefix(b"sha256:");
            require(hex.is_some_and(is_id), "it holds no digest")?;
        }
        Format::Links => {
            let mut links = word.split(|byte| *byte == b':');
            let is_link = |link: &[u8]| link.len() >= 26 && link.iter().all(u8::is_ascii_graphic);
            require(links.all(is_link), "it holds no name of a layer")?;
        }
        Format::Word => require(word.iter().all(u8::is_ascii_graphic), "it is not text")?,
    }
    String::from_utf8(bytes).map_err(|_| Fault::NotChecked("it is not UTF-8"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Bolt,
    /// The engine reads the first value, and nothing after it.
    Json,
    StrictJson,
    /// The file's name is the SHA-256 of its bytes.
    NamedByDigest,
    /// `sha256:` and 64 digits.
    Digest,
    /// The short names of overlay2's layers, with colons between.
    Links,
    Word,
}

/// The 64 hexadecimal digits by which engines name things.
pub fn is_id(name: &[u8]) -> bool {
    name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(hmac_sha256::Hash::hash(bytes))
}

pub fn sha256_of_file(path: &str) -> Verdict<String> {
    let mut hash = hmac_sha256::Hash::new();
    each_chunk(&mut open(path, u64::MAX)?, &mut |chunk| {
        hash.update(chunk);
        Ok(())
    })?;
    Ok(hex(hash.finalize()))
}

fn hex(digest: [u8; 32]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads to the end in constant memory, and returns the number of bytes.
pub fn each_chunk(
    source: &mut dyn io::Read,
    take: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<u64> {
    let (mut buffer, mut total) = ([0; 16 << 10], 0);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(total),
            size => {
                take(&buffer[..size])?;
                total += size as u64;
            }
        }
    }
}
