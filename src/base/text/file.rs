//! Plain text. Files read as Windows and macOS editors save them: a BOM, CRLF and UTF-16 change nothing.

use super::{LineError, line_of};
use crate::base::error::cause;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub const MAX_FILE_SIZE: u64 = 1 << 20;
pub const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];

/// The file's text with `\n` line ends, or `None` if there is no such file.
pub fn read(path: impl AsRef<Path>) -> Result<Option<String>, LineError> {
    let whole_file = |cause| LineError { line: None, cause };
    let mut bytes = Vec::new();
    // Non-blocking, so that a FIFO or a terminal in a file's place cannot hang the reader.
    let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path.as_ref());
    match opened.and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(whole_file(format!("cannot read: {}", cause(&error)))),
        Ok(size) if size as u64 > MAX_FILE_SIZE => {
            Err(whole_file("the file is too large: the limit is 1 MiB".into()))
        }
        Ok(_) => decode(&bytes).map(Some),
    }
}

pub fn decode(bytes: &[u8]) -> Result<String, LineError> {
    let converted = match bytes {
        [0xff, 0xfe, rest @ ..] => Some(utf16(rest, u16::from_le_bytes)?),
        [0xfe, 0xff, rest @ ..] => Some(utf16(rest, u16::from_be_bytes)?),
        [1..=127, 0, ..] => Some(utf16(bytes, u16::from_le_bytes)?),
        [0, 1..=127, ..] => Some(utf16(bytes, u16::from_be_bytes)?),
        _ => None,
    };
    let mut rest = converted.as_ref().map_or(bytes, String::as_bytes);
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

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, LineError> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::new();
    let mut whole = odd.is_empty();
    for decoded in char::decode_utf16(pairs.iter().map(|pair| unit(*pair))) {
        let Ok(letter) = decoded else {
            whole = false;
            break;
        };
        text.push(letter);
    }
    if whole {
        Ok(text)
    } else {
        Err(LineError::at(line_of(&text, text.len()), "broken UTF-16; save the file as UTF-8"))
    }
}
