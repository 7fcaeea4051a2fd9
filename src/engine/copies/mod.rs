//! Verified copies of an engine's records, in two generations.
//!
//! A generation is one file that holds all the small records and names a copy of each database, so
//! one rename replaces the copies of all stores together. Beside them, the file `changed` names the
//! records that the engine has written or removed since. A copy that it does not name is current.

mod take;
mod tree;

pub use take::take;

use super::layout::{DataRoot, Format};
use super::verify::{self, Content, bolt};
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::plan::settings::Values;
use crate::protocol::object;
use crate::store::versioned;
use crate::sys::files;
use serde_json::Value;
use std::fs::Metadata;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

/// Version 1 is the [`tree`].
const VERSION: u64 = 2;
const CURRENT: &str = "copies/current";
const PREVIOUS: &str = "copies/previous";
const CHANGED: &str = "copies/changed";
/// In that file, it comes before the name of what the engine has removed.
const REMOVED: char = '-';
const MAX_GENERATION: u64 = 32 << 20;

/// The copy of one record.
#[derive(Clone, Copy)]
pub struct Entry<'a>(&'a Value);

impl<'a> Entry<'a> {
    fn encode(original: &Metadata, content: &mut [(&str, Value)]) -> Value {
        let mut entry = object(content);
        entry["mode"] = (original.mode() & 0o7777).into();
        entry["user"] = original.uid().into();
        entry["group"] = original.gid().into();
        entry
    }

    fn of_text(original: &Metadata, text: String) -> Value {
        Self::encode(original, &mut [("text", text.into())])
    }

    /// `file` is below the folder of copies.
    fn of_database(original: &Metadata, file: &str, summary: bolt::Summary) -> Value {
        let content = &mut [
            ("file", file.into()),
            ("transaction", summary.header.transaction.into()),
            ("header", summary.header.checksum.into()),
            ("digest", summary.digest.into()),
        ];
        Self::encode(original, content)
    }

    pub fn text(self) -> Option<&'a str> {
        self.0["text"].as_str()
    }

    /// The path of a database's copy.
    pub fn file(self, root: &DataRoot) -> Option<String> {
        Some(root.own(&format!("copies/{}", self.0["file"].as_str()?)))
    }

    /// `mode`, `user` or `group`.
    pub fn access(self, key: &str) -> Option<u32> {
        self.0[key].as_u64()?.try_into().ok()
    }

    pub fn transaction(self) -> Option<u64> {
        self.0["transaction"].as_u64()
    }

    pub fn has_header(self, header: bolt::Header) -> bool {
        self.0["header"].as_u64() == Some(header.checksum)
    }

    pub fn has_digest(self, digest: u64) -> bool {
        self.0["digest"].as_u64() == Some(digest)
    }

    /// A database's copy may have been damaged since it was made.
    pub fn is_sound(self, root: &DataRoot) -> bool {
        self.file(root).is_none_or(|file| {
            matches!(verify::record(&file, Format::Bolt), Ok(Content::Database(it)) if self.has_digest(it.digest))
        })
    }
}

#[derive(Default)]
pub struct Generation {
    /// By the record's name.
    entries: Values,
    /// The names, or folders, that have changed since. `None` if any may have.
    changed: Option<Vec<String>>,
}

impl Generation {
    /// A line that has the version and the digest of the rest, and then the entries.
    fn encode(entries: &Values) -> String {
        let body = Value::Object(entries.clone()).to_string();
        let head = object(&mut [("digest", fingerprint::of(body.as_bytes()).into())]);
        versioned::encode(VERSION, &head) + &body
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (head, body) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        let (_, head) = versioned::envelope(head)?;
        match serde_json::from_slice(body).ok()? {
            Value::Object(entries) if head["digest"].as_u64() == Some(fingerprint::of(body)) => {
                Some(Self { entries, changed: None })
            }
            _ => None,
        }
    }

    fn read(root: &DataRoot, name: &str) -> Option<Self> {
        Self::decode(&files::read(&root.own(name), MAX_GENERATION).ok()?)
    }

    pub fn newest(root: &DataRoot) -> Self {
        let changed = changed(root);
        let current = Self::read(root, CURRENT).map(|it| Self { changed: changed.clone(), ..it });
        let mut newest = current.or_else(|| Self::older(root)).unwrap_or_default();
        // Something new may have the same name, and must not get the old one's records.
        for removed in changed.iter().flatten().filter_map(|line| line.strip_prefix(REMOVED)) {
            newest.entries.retain(|name, _| !covers(removed, name));
        }
        newest
    }

    /// For when the newest has no sound copy of a record.
    pub fn older(root: &DataRoot) -> Option<Self> {
        Self::read(root, PREVIOUS).or_else(|| tree::read(root))
    }

    pub fn entry(&self, name: &str) -> Option<Entry<'_>> {
        self.entries.get(name).map(Entry)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    /// Whether the engine may have written or removed the record since its copy was made.
    pub fn is_behind(&self, name: &str) -> bool {
        self.changed.as_ref().is_none_or(|changed| changed.iter().any(|it| covers(it, name)))
    }
}

/// Whether `name` is `place`, or is in that folder.
fn covers(place: &str, name: &str) -> bool {
    place.is_empty()
        || name.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn changed(root: &DataRoot) -> Option<Vec<String>> {
    match verify::read(&root.own(CHANGED)) {
        Err(verify::Fault::Missing) => Some(Vec::new()),
        Ok(bytes) if bytes.ends_with(b"\n") && !bytes.contains(&0) => {
            Some(str::from_utf8(&bytes).ok()?.lines().map(String::from).collect())
        }
        Ok(_) | Err(_) => None,
    }
}

/// Notes on the disk that a record, or all in a folder, differs from its copy. An empty name is all.
pub fn mark_changed(root: &DataRoot, name: &str) -> Result<()> {
    let path = root.own(CHANGED);
    let is_new = changed(root).is_some_and(|names| !names.iter().any(|known| known == name));
    if !is_new || !files::exists(files::parent(&path)) {
        return Ok(());
    }
    let file = files::open(&path, libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND);
    file.and_then(|mut file| file.write_all(format!("{name}\n").as_bytes()))
        .cannot("write", &path)?;
    files::flush(&path)
}

pub fn mark_removed(root: &DataRoot, name: &str) -> Result<()> {
    mark_changed(root, &format!("{REMOVED}{name}"))
}

/// For when a generation has been taken, and nothing has changed since it was begun.
pub fn mark_current(root: &DataRoot) {
    if std::fs::remove_file(root.own(CHANGED)).is_ok() {
        let _ = files::flush(&root.own("copies"));
    }
}

/// Whether the current generation, or a copy of a database in it, is damaged or gone.
pub fn has_gap(root: &DataRoot) -> bool {
    let is_whole = |it: Generation| it.entries.values().all(|entry| Entry(entry).is_sound(root));
    files::exists(&root.own(PREVIOUS)) && !Generation::read(root, CURRENT).is_some_and(is_whole)
}

/// Drops the copies of records that are gone for good, so that none comes back in a later boot.
pub fn forget(root: &DataRoot, is_gone: &dyn Fn(&str) -> bool) -> Result<()> {
    let mut newest = Generation::newest(root);
    let count = newest.entries.len();
    newest.entries.retain(|name, _| !is_gone(name));
    if newest.entries.len() == count {
        return Ok(());
    }
    if newest.changed.is_none() {
        mark_changed(root, "")?;
    }
    files::replace_durably(&root.own(CURRENT), Generation::encode(&newest.entries).as_bytes())
}
