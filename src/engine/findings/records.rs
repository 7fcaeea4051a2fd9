//! Findings about single records, and what their copies are worth.

use super::{Circumstances, Finding, Spare, Subject};
use crate::engine::copies::{Entry, Generation};
use crate::engine::image_store::Store;
use crate::engine::layout::{DataRoot, Format, Record, Repair, expand};
use crate::engine::verify::{self, Content, Fault, Verdict, bolt, is_absent, json};
use crate::engine::{containers, layers};
use crate::sys::files;
use nix::errno::Errno;

/// Verifies a record by itself, and then against its copy.
pub fn examine(path: &str, record: &Record, copy: Option<Entry<'_>>) -> Verdict<Content> {
    let content = verify::record(path, record.format)?;
    if let (Content::Text(text), Some(folder)) = (&content, path.strip_suffix("/config.v2.json")) {
        let config = json::decode(text.as_bytes());
        let is_its_own = config["ID"].as_str().is_none_or(|id| folder.ends_with(id));
        verify::require(is_its_own, "it is another container's")?;
    }
    match (&content, copy) {
        (Content::Database(found), Some(copy)) => {
            let has_changed = copy.has_header(found.header) && !copy.has_digest(found.digest);
            verify::require(!has_changed, "its data has changed with no transaction")?;
            let is_back = copy.transaction() > Some(found.header.transaction);
            verify::require(!(is_back && found.header.is_alone), "its newest header is gone")?;
        }
        (Content::Text(text), Some(copy))
            if record.is_written_once() || record.format == Format::Word =>
        {
            let whole = copy.text().unwrap_or_default();
            verify::require(whole == text || !whole.starts_with(text), "it is cut short")?;
        }
        _ => {}
    }
    Ok(content)
}

/// Whether a record that is absent leaves a gap. The engine removes a whole folder, and an image's
/// file only after its tags.
pub fn is_missed(root: &DataRoot, name: &str) -> bool {
    let folder = files::parent(name);
    if let Some(id) = name.strip_prefix(layers::IMAGES) {
        !layers::tags(root, &id[1..]).is_empty()
    } else {
        // Leaving a swarm empties that folder.
        !is_absent(&root.path(folder)) && folder != "swarm"
    }
}

fn spare(root: &DataRoot, name: &str, record: &Record, copies: &Generation) -> Spare {
    let Some(copy) = copies.entry(name).filter(|copy| copy.is_sound(root)) else {
        let is_there = |older: Generation| older.entry(name).is_some_and(|it| it.is_sound(root));
        let has_older =
            copies.entry(name).is_some() && Generation::older(root).is_some_and(is_there);
        return if has_older { Spare::Older } else { Spare::None };
    };
    let header = (record.format == Format::Bolt).then(|| bolt::header_of(&root.path(name)).ok());
    let is_current = match header.flatten().filter(|header| !header.is_alone) {
        Some(header) => copy.has_header(header),
        None => {
            record.is_written_once() || record.repair == Repair::Identity || !copies.is_behind(name)
        }
    };
    if is_current { Spare::Current } else { Spare::Behind }
}

/// The engine removes the files of a layer or a container first, and the records of it last.
fn is_half_removed(root: &DataRoot, name: &str, copies: &Generation) -> bool {
    let folder = files::parent(name);
    let config = copies.entry(&format!("{folder}/config.v2.json")).and_then(Entry::text);
    let config = json::decode(config.unwrap_or_default().as_bytes());
    if containers::is_being_removed(&config) {
        return true;
    }
    let records = match folder.strip_prefix("containers/") {
        Some(id) => format!("{}/{id}", layers::MOUNTS),
        None => folder.into(),
    };
    let naming =
        ["mount-id", "cache-id"].iter().find_map(|it| copies.entry(&format!("{records}/{it}")));
    let files = match naming.and_then(Entry::text) {
        Some(id) if records.starts_with("image/overlay2/") => format!("overlay2/{id}/diff"),
        None if folder.starts_with("overlay2/") => format!("{folder}/diff"),
        // The removal of its layer's records has been marked already.
        None if config["Driver"] == "overlay2" => records,
        Some(_) | None => return false,
    };
    is_absent(&root.path(&files))
}

/// The records that have a copy, and are gone without the engine having removed them.
fn missing_records(root: &DataRoot, copies: &Generation, is_first_start: bool) -> Vec<String> {
    let has_folder =
        |name: &&String| name.contains('/') && files::exists(&root.path(files::parent(name)));
    // Somebody has emptied the data root.
    if !copies.names().filter(|name| !name.starts_with('/')).any(|name| has_folder(&name))
        && !Store::has_data(&root.containerd_folder())
    {
        return Vec::new();
    }
    let is_missing = |name: &&String| {
        // fsck can remove a whole folder.
        let may_be_fsck = is_first_start && !copies.is_behind(name);
        is_absent(&root.path(name))
            && (may_be_fsck || is_missed(root, name))
            && !is_half_removed(root, name, copies)
    };
    copies.names().filter(is_missing).cloned().collect()
}

pub fn of(root: &DataRoot, copies: &Generation, circumstances: &Circumstances) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |name: String, record: &Record, fault| {
        let subject = Subject::Record(spare(root, &name, record, copies));
        findings.push(Finding { name, subject, fault, repair: record.repair });
    };
    for name in root.names_in(&root.folder) {
        let Some(record) = root.record(&name) else { continue };
        match examine(&root.path(&name), record, copies.entry(&name)) {
            // A file such as volumes/metadata.db is no folder, and so holds no record.
            Ok(_)
            | Err(Fault::Missing | Fault::NotChecked(_) | Fault::Unreadable(Errno::ENOTDIR)) => {}
            Err(fault) => add(name, record, fault),
        }
    }
    let missing = missing_records(root, copies, circumstances.is_first_start);
    for name in missing.into_iter().filter(|_| !circumstances.follows_own_repair) {
        root.record(&name).into_iter().for_each(|record| add(name.clone(), record, Fault::Missing));
    }
    findings
}

/// A quick look at the records that the engine rewrites. False means only that a full one is due.
pub fn look_sound(root: &DataRoot) -> bool {
    root.table().iter().filter(|record| !record.is_written_once()).all(|record| {
        expand(&root.folder, record.pattern).iter().all(|name| {
            match verify::record(&root.path(name), record.format) {
                Err(Fault::Missing) => !matches!(
                    record.repair,
                    Repair::Containers | Repair::Networks | Repair::VolumeIndex
                ),
                Ok(_) | Err(Fault::NotChecked(_) | Fault::Unreadable(Errno::ENOTDIR)) => true,
                Err(Fault::Damaged(_) | Fault::Unreadable(_)) => false,
            }
        })
    })
}
