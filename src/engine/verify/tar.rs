//! The entries of a tar archive, with the long names of GNU tar and of pax.

use super::{Fault, Verdict, each_chunk, require};
use std::io::Read;

const BLOCK: u64 = 512;
/// The longest name, or set of pax records, that is read.
const MAX_EXTENSION: u64 = 1 << 20;
const GARBLED: Fault = Fault::Damaged("a tar header is garbled");

#[derive(Debug, Default, PartialEq)]
pub struct Entry {
    pub name: Vec<u8>,
    /// A regular file whose bytes follow as they are, which those of a sparse one do not.
    pub is_plain_file: bool,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub modified: u64,
    /// The attribute `security.capability`, which the kernel drops when a file is written.
    pub capability: Option<Vec<u8>>,
}

/// What the headers before an entry have said of it.
#[derive(Default)]
struct Extensions {
    name: Option<Vec<u8>>,
    size: Option<u64>,
    is_sparse: bool,
    capability: Option<Vec<u8>>,
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or_default()
}

fn parse(digits: &[u8], radix: u32) -> Verdict<u64> {
    digits.iter().try_fold(0_u64, |sum, digit| {
        let digit = char::from(*digit).to_digit(radix).ok_or(GARBLED)?;
        sum.checked_mul(radix.into()).and_then(|sum| sum.checked_add(digit.into())).ok_or(GARBLED)
    })
}

/// Octal, or binary after a first byte with its high bit set.
fn number(field: &[u8]) -> Verdict<u64> {
    match field {
        [0x80..=0xff, rest @ ..] => {
            Ok(rest.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
        }
        _ => parse(until_nul(field).trim_ascii(), 8),
    }
}

impl Extensions {
    /// Each record is `LENGTH KEY=VALUE` and a newline.
    fn add_pax(&mut self, mut records: &[u8]) -> Verdict {
        while let Some(space) = records.iter().position(|byte| *byte == b' ') {
            let length = usize::try_from(parse(&records[..space], 10)?).map_err(|_| GARBLED)?;
            let record = records.get(space + 1..length.saturating_sub(1)).ok_or(GARBLED)?;
            if let Some(name) = record.strip_prefix(b"path=") {
                self.name = Some(name.into());
            } else if let Some(size) = record.strip_prefix(b"size=") {
                self.size = Some(parse(size, 10)?);
            } else if let Some(value) = record.strip_prefix(b"SCHILY.xattr.security.capability=") {
                self.capability = Some(value.into());
            }
            self.is_sparse |= record.starts_with(b"GNU.sparse.");
            records = records.get(length..).ok_or(GARBLED)?;
        }
        Ok(())
    }

    fn entry(self, header: &[u8; 512]) -> Verdict<Entry> {
        let narrow = |field| number(field).map(|wide| u32::try_from(wide).unwrap_or_default());
        let prefix =
            if header[257..263] == *b"ustar\0" { until_nul(&header[345..500]) } else { &[] };
        let name = self.name.unwrap_or_else(|| [prefix, b"/", until_nul(&header[..100])].concat());
        Ok(Entry {
            is_plain_file: matches!(header[156], 0 | b'0')
                && !self.is_sparse
                && !name.ends_with(b"/"),
            name,
            mode: narrow(&header[100..108])?,
            user: narrow(&header[108..116])?,
            group: narrow(&header[116..124])?,
            modified: number(&header[136..148])?,
            capability: self.capability,
        })
    }
}

/// Hands `each` every entry and its bytes, which it need not read.
pub fn entries(
    archive: &mut dyn Read,
    each: &mut dyn FnMut(&Entry, &mut dyn Read) -> Verdict,
) -> Verdict {
    let mut extensions = Extensions::default();
    loop {
        let mut header = [0; 512];
        // Some programs leave out the zeros that end an archive, and the padding before them.
        if archive.read(&mut header[..1])? == 0 || header[0] == 0 {
            return Ok(());
        }
        archive.read_exact(&mut header[1..])?;
        let expected = number(&header[148..156])?;
        header[148..156].fill(b' ');
        let sum: u64 = header.iter().map(|byte| u64::from(*byte)).sum();
        require(sum == expected, "a tar header is garbled")?;
        let size = match header[156] {
            // Links, devices, folders and FIFOs have no bytes, whatever their header says.
            b'1'..=b'6' => 0,
            _ => extensions.size.take().map_or_else(|| number(&header[124..136]), Ok)?,
        };
        let mut data = archive.take(size);
        if let kind @ (b'L' | b'K' | b'x' | b'g') = header[156] {
            let mut bytes = Vec::new();
            if size > MAX_EXTENSION {
                return Err(Fault::NotChecked("a tar header is too large"));
            }
            each_chunk(&mut data, &mut |chunk| {
                bytes.extend(chunk);
                Ok(())
            })?;
            match kind {
                b'L' => extensions.name = Some(until_nul(&bytes).into()),
                b'x' => extensions.add_pax(&bytes)?,
                _ => {}
            }
        } else {
            each(&std::mem::take(&mut extensions).entry(&header)?, &mut data)?;
        }
        each_chunk(&mut data, &mut |_| Ok(()))?;
        require(data.limit() == 0, "the archive is cut short")?;
        each_chunk(&mut archive.take(size.wrapping_neg() % BLOCK), &mut |_| Ok(()))?;
    }
}
