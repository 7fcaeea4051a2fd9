//! Walks the whole tree of a Bolt database, from the header that Bolt itself would choose.
//!
//! The file is an array of pages, of which the first two are headers. A transaction writes to
//! free pages only and then replaces the older header. So the pages that a header reaches never
//! change, and two files with the same header must have the same [`Summary::digest`].

use super::{Fault, Verdict, open, require};
use crate::base::fingerprint;
use std::os::unix::fs::FileExt;

pub const MAX_SIZE: u64 = 256 << 20;
pub const BEING_WRITTEN: &str = "it is being written";
const MAX_DEPTH: usize = 64;

const MAGIC: u32 = 0xED0C_DAED;
const VERSION: u32 = 2;
const NO_FREE_LIST: u64 = u64::MAX;
const PAGE_HEADER: usize = 16;
const ELEMENT: usize = 16;
const BUCKET_HEADER: usize = 16;
const BRANCH: u16 = 0x01;
const LEAF: u16 = 0x02;
const FREE_LIST: u16 = 0x10;
const OUT_OF_BOUNDS: Fault = Fault::Damaged("an entry lies outside its page");

/// Fills the buffer from an offset in the file.
pub type Source<'a> = &'a dyn Fn(&mut [u8], u64) -> std::io::Result<()>;
/// Takes the keys that lead to an entry, and its value. A bucket's value is its header.
pub type Visitor<'a> = &'a mut dyn FnMut(&[Vec<u8>], &[u8]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Header {
    pub transaction: u64,
    /// Tells this header from that of another database with as many transactions.
    pub checksum: u64,
    /// The other header is not valid, so this may not be the newest that was written.
    pub is_alone: bool,
    page_size: usize,
    root: u64,
    free_list: u64,
    pages: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub header: Header,
    /// Of all keys and values.
    pub digest: u64,
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Verdict<[u8; N]> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(OUT_OF_BOUNDS)
}

fn u16_at(bytes: &[u8], at: usize) -> Verdict<u16> {
    field(bytes, at).map(u16::from_ne_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Verdict<u32> {
    field(bytes, at).map(u32::from_ne_bytes)
}

fn u64_at(bytes: &[u8], at: usize) -> Verdict<u64> {
    field(bytes, at).map(u64::from_ne_bytes)
}

/// The counter that a bucket gives out numbers from.
pub fn sequence(bucket: &[u8]) -> Option<u64> {
    u64_at(bucket, 8).ok()
}

fn header_at(source: Source<'_>, offset: u64) -> Verdict<Header> {
    let mut page = [0; PAGE_HEADER + 64];
    source(&mut page, offset)?;
    let bytes = &page[PAGE_HEADER..];
    if u32_at(bytes, 0)? == MAGIC.swap_bytes() {
        return Err(Fault::NotChecked("it has the other byte order"));
    }
    let checksum = u64_at(bytes, 56)?;
    let is_valid = u32_at(bytes, 0)? == MAGIC && checksum == fingerprint::of(&bytes[..56]);
    require(is_valid, "neither header is valid")?;
    let page_size = u32_at(bytes, 8)? as usize;
    if u32_at(bytes, 4)? != VERSION || !(1 << 10..=1 << 24).contains(&page_size) {
        return Err(Fault::NotChecked("its format is unknown"));
    }
    Ok(Header {
        transaction: u64_at(bytes, 48)?,
        checksum,
        is_alone: true,
        page_size,
        root: u64_at(bytes, 16)?,
        free_list: u64_at(bytes, 32)?,
        pages: u64_at(bytes, 40)?,
    })
}

/// The newer of the valid headers.
fn header(source: Source<'_>) -> Verdict<Header> {
    let first = match header_at(source, 0) {
        Ok(first) => first,
        // Nothing says where the second is, so each size of page is tried.
        Err(damage @ Fault::Damaged(_)) => {
            let mut found = (10..=24).map(|shift| header_at(source, 1 << shift));
            return found.find(|it| !matches!(it, Err(Fault::Damaged(_)))).unwrap_or(Err(damage));
        }
        Err(other) => return Err(other),
    };
    match header_at(source, first.page_size as u64) {
        Ok(second) if second.transaction > first.transaction => {
            Ok(Header { is_alone: false, ..second })
        }
        Ok(_) => Ok(Header { is_alone: false, ..first }),
        Err(Fault::Damaged(_)) => Ok(first),
        Err(other) => Err(other),
    }
}

pub fn header_of(path: &str) -> Verdict<Header> {
    let file = open(path, MAX_SIZE)?;
    header(&|buffer, offset| file.read_exact_at(buffer, offset))
}

/// The engine may have the file open. If it writes meanwhile, nothing is known of the file.
pub fn walk_file(path: &str, visit: Visitor<'_>) -> Verdict<Summary> {
    let file = open(path, MAX_SIZE)?;
    let source: Source<'_> = &|buffer, offset| file.read_exact_at(buffer, offset);
    let before = header(source)?;
    let verdict = walk(source, visit);
    if header(source)? != before {
        return Err(Fault::NotChecked(BEING_WRITTEN));
    }
    verdict
}

pub fn walk(source: Source<'_>, visit: Visitor<'_>) -> Verdict<Summary> {
    let header = header(source)?;
    let pages = Some(header.pages).filter(|pages| *pages <= MAX_SIZE / header.page_size as u64);
    let pages = pages.and_then(|pages| usize::try_from(pages).ok());
    let is_taken = vec![false; pages.ok_or(Fault::NotChecked(super::TOO_LARGE))?];
    let mut walk = Walk { source, header, is_taken, path: Vec::new(), digest: 0, visit };
    walk.tree(header.root, &[], None, 0)?;
    if header.free_list != NO_FREE_LIST {
        walk.free_list()?;
    }
    Ok(Summary { header, digest: walk.digest })
}

struct Walk<'a, 'b> {
    source: Source<'a>,
    header: Header,
    /// By page number.
    is_taken: Vec<bool>,
    path: Vec<Vec<u8>>,
    digest: u64,
    visit: Visitor<'b>,
}

struct Element<'a> {
    key: &'a [u8],
    value: &'a [u8],
    is_bucket: bool,
    /// In a branch: the page that holds the keys from this one on.
    child: u64,
}

fn element(page: &[u8], index: usize, is_leaf: bool) -> Verdict<Element<'_>> {
    let bytes = page.get(PAGE_HEADER + index * ELEMENT..).ok_or(OUT_OF_BOUNDS)?;
    let size = |at| u32_at(bytes, at).map(|size| size as usize);
    let (offset, key_size, value_size) =
        if is_leaf { (size(4)?, size(8)?, size(12)?) } else { (size(0)?, size(4)?, 0) };
    let data = bytes.get(offset..).and_then(|data| data.split_at_checked(key_size));
    let (key, rest) = data.ok_or(OUT_OF_BOUNDS)?;
    Ok(Element {
        key,
        value: rest.get(..value_size).ok_or(OUT_OF_BOUNDS)?,
        is_bucket: is_leaf && u32_at(bytes, 0)? & 1 != 0,
        child: u64_at(bytes, 8)?,
    })
}

/// In the bytes of a whole database, cuts the values of `keys` to `length`. Nothing moves, so the tree
/// stays as it is. The entries' older versions, in free pages, are cut too.
pub fn shorten(database: &mut [u8], keys: &[Vec<u8>], length: u8) {
    for start in 0..database.len() {
        let is_longer = |it: Element<'_>| {
            it.value.len() > length.into() && !it.is_bucket && keys.iter().any(|key| key == it.key)
        };
        if element(&database[start..], 0, true).is_ok_and(is_longer) {
            let value_size = start + PAGE_HEADER + 12;
            database[value_size..][..4].copy_from_slice(&u32::from(length).to_ne_bytes());
        }
    }
}

impl Walk<'_, '_> {
    fn take(&mut self, number: u64) -> Verdict {
        let index = usize::try_from(number).ok().filter(|index| *index >= 2);
        let is_taken = index.and_then(|index| self.is_taken.get_mut(index));
        let is_taken = is_taken.ok_or(Fault::Damaged("a page's number is out of range"))?;
        require(!std::mem::replace(is_taken, true), "a page is used twice")
    }

    /// The page, with those that it overflows into.
    fn page(&mut self, number: u64) -> Verdict<Vec<u8>> {
        self.take(number)?;
        let size = self.header.page_size;
        let (mut page, offset) = (vec![0; size], number * size as u64);
        (self.source)(&mut page, offset)?;
        require(u64_at(&page, 0)? == number, "a page does not hold what was written to it")?;
        for more in 1..=u64::from(u32_at(&page, 12)?) {
            self.take(number + more)?;
            let end = page.len();
            page.resize(end + size, 0);
            (self.source)(&mut page[end..], offset + end as u64)?;
        }
        Ok(page)
    }

    /// All keys below the page must be `low` or above, and below `high`.
    fn tree(&mut self, number: u64, low: &[u8], high: Option<&[u8]>, depth: usize) -> Verdict {
        let page = self.page(number)?;
        self.node(&page, low, high, depth)
    }

    fn node(&mut self, page: &[u8], low: &[u8], high: Option<&[u8]>, depth: usize) -> Verdict {
        if depth > MAX_DEPTH {
            return Err(Fault::NotChecked("it is nested too deeply"));
        }
        let (kind, count) = (u16_at(page, 8)?, usize::from(u16_at(page, 10)?));
        require(kind == LEAF || (kind == BRANCH && count > 0), "a page is of the wrong kind")?;
        for index in 0..count {
            let this = element(page, index, kind == LEAF)?;
            let next = (index + 1 < count).then(|| element(page, index + 1, kind == LEAF));
            let limit = next.transpose()?.map(|next| next.key).or(high);
            let is_in_order = this.key >= low && limit.is_none_or(|limit| this.key < limit);
            require(is_in_order && !this.key.is_empty(), "its keys are out of order")?;
            if kind == LEAF {
                self.entry(&this, depth)?;
            } else {
                self.tree(this.child, this.key, limit, depth + 1)?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, entry: &Element<'_>, depth: usize) -> Verdict {
        let shown =
            if entry.is_bucket { entry.value.get(..BUCKET_HEADER) } else { Some(entry.value) };
        let shown = shown.ok_or(OUT_OF_BOUNDS)?;
        self.digest = fingerprint::extend(fingerprint::extend(self.digest, entry.key), shown);
        self.path.push(entry.key.into());
        (self.visit)(&self.path, shown);
        if entry.is_bucket {
            match u64_at(shown, 0)? {
                // A small bucket has its one leaf in its value.
                0 => self.node(&entry.value[BUCKET_HEADER..], &[], None, depth + 1)?,
                root => self.tree(root, &[], None, depth + 1)?,
            }
        }
        self.path.pop();
        Ok(())
    }

    /// Bolt would write over a page that is both in the tree and in this list.
    fn free_list(&mut self) -> Verdict {
        let page = self.page(self.header.free_list)?;
        require(u16_at(&page, 8)? == FREE_LIST, "the list of free pages is gone")?;
        let (count, mut at) = match u16_at(&page, 10)? {
            u16::MAX => (u64_at(&page, PAGE_HEADER)?, PAGE_HEADER + 8),
            count => (count.into(), PAGE_HEADER),
        };
        for _ in 0..count {
            self.take(u64_at(&page, at)?)?;
            at += 8;
        }
        Ok(())
    }
}
