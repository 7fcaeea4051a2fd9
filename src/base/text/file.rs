//! Plain text. Files read as Windows and macOS editors save them: a BOM, CRLF and UTF-16 change nothing.

use super::LineError;
use crate::base::error::cause;
use file_content::{TextData, TextDataError};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub const MAX_FILE_SIZE: u64 = 1 << 20;
pub const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];

/// The file's text with `\n` line ends, or `None` if there is no such file.
pub fn read(path: impl AsRef<Path>) -> Result<Option<String>, LineError> {
    read_bytes(path.as_ref())?.map(|bytes| decode(&bytes)).transpose()
}

pub fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, LineError> {
    let mut bytes = Vec::new();
    // Non-blocking, so that a FIFO or a terminal in a file's place cannot hang the reader.
    let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    match opened.and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(whole_file(&format!("cannot read: {}", cause(&error)))),
        Ok(size) if size as u64 > MAX_FILE_SIZE => {
            Err(whole_file("the file is too large: the limit is 1 MiB"))
        }
        Ok(_) => Ok(Some(bytes)),
    }
}

fn whole_file(cause: &str) -> LineError {
    LineError { line: None, cause: cause.into() }
}

pub fn decode(bytes: &[u8]) -> Result<String, LineError> {
    // The library knows UTF-16 only by its mark, and a file without one has always been read.
    let mark: &[u8] = match bytes {
        [1..=127, 0, ..] => b"\xff\xfe",
        [0, 1..=127, ..] => b"\xfe\xff",
        _ => b"",
    };
    match TextData::try_from(&[mark, bytes].concat()[..]) {
        Ok(text) => lines(text.data.as_bytes()),
        // It does not say in which line.
        Err(TextDataError::FromUtf8(_) | TextDataError::Binary) => lines(bytes),
        Err(_) => Err(whole_file("broken UTF-16; save the file as UTF-8")),
    }
}

fn lines(mut rest: &[u8]) -> Result<String, LineError> {
    let mut text = String::with_capacity(rest.len() + 1);
    let mut number = 0;
    while !rest.is_empty() {
        number += 1;
        let end = rest.iter().position(|byte| matches!(byte, b'\r' | b'\n')).unwrap_or(rest.len());
        let (line, tail) = rest.split_at(end);
        rest = tail.strip_prefix(b"\r\n").or(tail.get(1..)).unwrap_or_default();
        // Joining files leaves a BOM at the start of a later line.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        match str::from_utf8(line) {
            _ if has_hole(line) => {
                return Err(LineError::at(
                    number,
                    "binary data, not text: zeros, as a power cut leaves them",
                ));
            }
            _ if line.contains(&0) => return Err(LineError::at(number, "binary data, not text")),
            Ok(line) => text.push_str(line),
            // An accent in a comment, saved in a legacy code page, changes no meaning.
            Err(_) if line.trim_ascii_start().starts_with(b"#") => text.push('#'),
            Err(_) => {
                return Err(LineError::at(number, "not UTF-8 text; save the file as UTF-8"));
            }
        }
        text.push('\n');
    }
    Ok(text)
}

/// Whether it ends in zeros that no editor writes, as a file does whose size reached the disk
/// before its content.
pub fn has_hole(bytes: &[u8]) -> bool {
    bytes.ends_with(&[0; 4]) || !bytes.is_empty() && bytes.iter().all(|byte| *byte == 0)
}

/// What a line that does not parse has brought along from a web page or a word processor.
pub fn pasted(line: &str) -> Option<&'static str> {
    Some(if line.trim_start().starts_with("```") {
        "a Markdown fence (```); remove those lines"
    } else if line.starts_with("{\\rtf") {
        "this is rich text (RTF); save the file as plain text"
    } else if line.contains(CURLY_QUOTES) {
        "curly quotes; use straight ones (\")"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
        "a non-breaking or invisible space; type a plain space"
    } else {
        return None;
    })
}
