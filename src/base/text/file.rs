//! Plain text. Files read as Windows and macOS editors save them: a BOM, CRLF and UTF-16 change nothing.

use super::LineError;
use crate::base::error::cause;
use crate::base::read;
use file_content::{TextData, TextDataError};
use std::fs::File;
use std::io::ErrorKind;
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
    match opened.and_then(|mut file| read::append(&mut file, MAX_FILE_SIZE + 1, &mut bytes)) {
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
    let text = TextData::try_from(bytes).map_err(|error| match error {
        TextDataError::FromUtf8(error) => {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            LineError::at(line, "not UTF-8 text; save the file as UTF-8")
        }
        TextDataError::Binary => not_text(bytes),
        _ => whole_file("broken UTF-16; save the file as UTF-8"),
    })?;
    if text.data.contains('\0') {
        return Err(not_text(text.data.as_bytes()));
    }
    let mut plain = String::with_capacity(text.data.len() + 1);
    for line in text.data.replace("\r\n", "\n").split_terminator(['\n', '\r']) {
        // Joining files leaves a BOM at the start of a later line.
        plain += line.trim_start_matches('\u{feff}');
        plain.push('\n');
    }
    Ok(plain)
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes[..offset].split(|byte| *byte == b'\n').count()
}

/// For bytes among which there is a zero.
fn not_text(bytes: &[u8]) -> LineError {
    let first = bytes.iter().position(|byte| *byte == 0).unwrap_or(0);
    let cause = match bytes {
        _ if has_hole(bytes) => "binary data, not text: zeros, as a power cut leaves them",
        [1..=127, 0, ..] | [0, 1..=127, ..] => {
            "binary data, or UTF-16 with no byte order mark; save the file as UTF-8"
        }
        _ => "binary data, not text",
    };
    LineError::at(line_at(bytes, first), cause)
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
