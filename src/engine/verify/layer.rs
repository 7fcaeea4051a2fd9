//! Compares an unpacked layer with the engine's own record of it: Docker's tar-split file, which
//! has a CRC for each file, or containerd's copy of the layer's archive.

use super::{Fault, Verdict, each_chunk, gzip, json, open, require, tar};
use crc::{CRC_64_GO_ISO, Crc};

use nix::errno::Errno;
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read};

static CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_GO_ISO);
const MAX_LINE: u64 = 4 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const UNUSUAL: Fault = Fault::NotChecked("one of its files is written through a link");

#[derive(Clone, Copy, PartialEq)]
struct Sum {
    size: u64,
    crc: u64,
}

fn sum_of(source: &mut dyn Read) -> Verdict<Sum> {
    let mut digest = CRC.digest();
    let size = each_chunk(source, &mut |chunk| {
        digest.update(chunk);
        Ok(())
    })?;
    Ok(Sum { size, crc: digest.finalize() })
}

/// Where an entry's bytes belong. `None` for a whiteout, and for a name that is not UTF-8. The
/// path has no link in it, so it cannot lead out of the layer.
pub fn place(folder: &str, name: &[u8]) -> Verdict<Option<String>> {
    let Ok(name) = str::from_utf8(name) else { return Ok(None) };
    let mut path = String::from(folder);
    for part in name.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part.starts_with(".wh.") {
            return Ok(None);
        }
        match fs::symlink_metadata(&path) {
            Ok(parent) if part == ".." || !parent.is_dir() => return Err(UNUSUAL),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            Err(_) if part == ".." => return Err(UNUSUAL),
            Ok(_) | Err(_) => path = format!("{path}/{part}"),
        }
    }
    Ok(Some(path))
}

/// The paths of the files that are not as their records say. The value is true if one could not be read.
pub type Differences = serde_json::Map<String, serde_json::Value>;

pub fn verdict(differences: &Differences) -> Verdict {
    require(
        differences.values().all(|is_unreadable| is_unreadable == true),
        "a file lacks its data",
    )?;
    if differences.is_empty() { Ok(()) } else { Err(Fault::Unreadable(Errno::EIO)) }
}

/// A later entry of the same name replaces an earlier one, so only the last counts.
fn compare(found: &mut Differences, folder: &str, name: &[u8], sum: Option<Sum>) -> Verdict {
    let Some(path) = place(folder, name)? else { return Ok(()) };
    found.remove(&path);
    let Some(expected) = sum.filter(|sum| sum.size > 0) else { return Ok(()) };
    let sum = match fs::symlink_metadata(&path) {
        // No power cut makes a file into something else.
        Ok(file) if !file.is_file() => return Ok(()),
        Ok(file) if file.len() != expected.size => Err(Fault::Damaged("its size is wrong")),
        Ok(_) => open(&path, u64::MAX).and_then(|mut file| sum_of(&mut file)),
        Err(error) => Err(error.into()),
    };
    match sum {
        Ok(sum) if sum == expected => {}
        Err(Fault::Unreadable(Errno::EIO)) => drop(found.insert(path, true.into())),
        Err(fault) if !fault.is_proven() => return Err(fault),
        Ok(_) | Err(_) => drop(found.insert(path, false.into())),
    }
    Ok(())
}

/// Eight bytes in base64.
fn decode_crc(text: &str) -> Option<u64> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits = text.strip_suffix('=').filter(|digits| digits.len() == 11)?;
    let bits = digits
        .chars()
        .try_fold(0, |bits: u128, digit| Some(bits << 6 | DIGITS.find(digit)? as u128));
    u64::try_from(bits? >> 2).ok()
}

/// `records` is a `tar-split.json.gz`: a line of JSON for each header and each file of the archive.
pub fn against_tar_split(folder: &str, records: &mut dyn BufRead) -> Verdict<Differences> {
    const FILE: u64 = 1;
    let (mut found, mut line) = (Differences::new(), Vec::new());
    let mut unpacked = gzip::Reader::new(records)?;
    let mut lines = BufReader::new(&mut unpacked as &mut dyn Read);
    while (&mut lines).take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_LINE {
            return Err(Fault::NotChecked("one of its records is too large"));
        }
        let record = json::decode(&std::mem::take(&mut line));
        require(record.is_object(), "its list of files is garbled")?;
        if let Some(name) =
            record["name"].as_str().filter(|_| record["type"].as_u64() == Some(FILE))
        {
            // A link may have a size too, and then has the CRC of no bytes.
            let crc = record["payload"].as_str().and_then(decode_crc).filter(|crc| *crc != 0);
            let sum = record["size"].as_u64().zip(crc).map(|(size, crc)| Sum { size, crc });
            compare(&mut found, folder, name.as_bytes(), sum)?;
        }
    }
    Ok(found)
}

/// Hands `each` the entries of a layer's archive, which may be compressed with gzip.
pub fn read_archive(
    path: &str,
    each: &mut dyn FnMut(&tar::Entry, &mut dyn Read) -> Verdict,
) -> Verdict {
    let mut file = open(path, u64::MAX)?;
    let mut source = BufReader::new(&mut file as &mut dyn Read);
    match source.fill_buf()? {
        start if start.starts_with(&ZSTD_MAGIC) => Err(Fault::NotChecked("it is packed with zstd")),
        start if start.starts_with(&gzip::MAGIC) => {
            tar::entries(&mut gzip::Reader::new(&mut source)?, each)
        }
        _ => tar::entries(&mut source, each),
    }
}

pub fn against_archive(folder: &str, archive: &str) -> Verdict<Differences> {
    let mut found = Differences::new();
    read_archive(archive, &mut |entry, data| {
        let sum = entry.is_plain_file.then(|| sum_of(data)).transpose()?;
        compare(&mut found, folder, &entry.name, sum)
    })?;
    Ok(found)
}

pub fn bytes_below(folder: &std::path::Path) -> Verdict<u64> {
    let mut total = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let file = fs::symlink_metadata(&path)?;
        total += if file.is_dir() { bytes_below(&path)? } else { file.len() };
    }
    Ok(total)
}
