//! Takes a new generation of copies, while the engine runs or after it has stopped cleanly.

use super::{CURRENT, Entry, Generation, MAX_GENERATION, PREVIOUS};
use crate::base::error::{Explain, Result};
use crate::engine::findings::{examine, is_missed};
use crate::engine::layout::{DataRoot, Repair};
use crate::engine::verify::{self, Content, Fault, bolt};
use crate::plan::settings::Values;
use crate::store::generations::has_settled;
use crate::sys::files;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const PAGE: usize = 4096;

/// Writes nothing if nothing has changed. `may_commit` has the last word before the rename.
pub fn take(root: &DataRoot, may_commit: &dyn Fn() -> bool) -> Result<()> {
    let (old, mut entries) = (Generation::newest(root), Values::new());
    let mut databases = Vec::new();
    let mut names = root.names_in(&root.folder);
    names.extend(old.names().filter(|name| !files::exists(&root.path(name))).cloned());
    for name in names {
        let Some(record) = root.record(&name).filter(|record| record.is_copied()) else { continue };
        let (path, earlier) = (root.path(&name), old.entry(&name));
        let entry = match (examine(&path, record, earlier), fs::metadata(&path)) {
            (Ok(Content::Text(text)), Ok(original)) => Some(Entry::of_text(&original, text)),
            (Ok(Content::Database(summary)), Ok(original)) => {
                let file = format!("{:016x}.db", summary.header.checksum ^ summary.digest);
                let entry = Entry::of_database(&original, &file, summary);
                databases.push((name.clone(), summary));
                Some(entry)
            }
            (Err(Fault::Missing), _) if earlier.is_none() || !is_missed(root, &name) => None,
            // A copy that falls further and further behind is worse than none.
            (Err(Fault::NotChecked(verify::TOO_LARGE)), _) => None,
            // containerd's databases refer to each other, so a copy of one alone is of no use.
            (Err(fault), _) if record.repair == Repair::Database => {
                return Err(format!("{path}: {fault}").into());
            }
            (Err(Fault::NotChecked(bolt::BEING_WRITTEN)), _) => return Err(busy(&path)),
            _ => earlier.map(|earlier| earlier.0.clone()),
        };
        entry.map(|entry| entries.insert(name, entry));
    }
    let mut has_copied = false;
    for (name, summary) in &databases {
        let entry = Entry(&entries[name]);
        if !entry.is_sound(root) {
            copy_database(root, &root.path(name), entry, *summary)?;
            has_copied = true;
        }
    }
    // If none has changed by now, there was an instant at which all were as they are copied.
    for (name, summary) in &databases {
        if bolt::header_of(&root.path(name)) != Ok(summary.header) {
            return Err(busy(&root.path(name)));
        }
    }
    if !has_copied
        && Generation::read(root, CURRENT).is_some_and(|stored| stored.entries == entries)
    {
        return Ok(());
    }
    commit(root, &entries, may_commit)
}

fn busy(path: &str) -> crate::base::error::Error {
    let text = format!("{path} is being written");
    crate::base::error::Error { errno: Some(nix::Error::EBUSY), text }
}

/// Copies hold the containers' variables, and so their secrets.
fn make_folder(root: &DataRoot) -> Result<()> {
    files::make_folders(&root.own("copies"), 0o700)
}

/// A bad sector in a free page harms no database, and must not end all copies. So it becomes zeros,
/// and the walk of the copy shows whether it was free.
fn copy_pages(
    read_at: &dyn Fn(&mut [u8], u64) -> io::Result<usize>,
    length: u64,
    copy: &mut dyn Write,
) -> io::Result<()> {
    (0..length).step_by(PAGE).try_for_each(|at| {
        let mut page = [0; PAGE];
        let size = read_at(&mut page, at).unwrap_or(PAGE);
        copy.write_all(&page[..size])
    })
}

fn copy_database(root: &DataRoot, path: &str, entry: Entry<'_>, of: bolt::Summary) -> Result<()> {
    make_folder(root)?;
    let draft = root.own("copies/database.new");
    let copied = files::open(path, libc::O_RDONLY).and_then(|original| {
        let mut copy = files::open(&draft, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)?;
        copy_pages(&|page, at| original.read_at(page, at), original.metadata()?.len(), &mut copy)?;
        copy.sync_all()
    });
    let outcome = copied.cannot("copy", path).and_then(|()| {
        if bolt::walk_file(&draft, &mut |_, _| {}) != Ok(of) {
            return Err(busy(path));
        }
        fs::rename(&draft, entry.file(root).unwrap_or_default()).cannot("copy", path)
    });
    outcome.inspect_err(|_| files::remove(&draft))
}

fn commit(root: &DataRoot, entries: &Values, may_commit: &dyn Fn() -> bool) -> Result<()> {
    make_folder(root)?;
    let (current, previous, text) =
        (root.own(CURRENT), root.own(PREVIOUS), Generation::encode(entries));
    if text.len() as u64 > MAX_GENERATION {
        return Err("its records are too large to keep a copy of: the limit is 32 MiB".into());
    }
    // The engines do not flush a new layer. This does, within seconds of its pull.
    files::flush_file_system(&root.folder)?;
    if !may_commit() {
        return Err("the engine has ended".into());
    }
    if has_settled(&current) && Generation::read(root, CURRENT).is_some() {
        files::remove(&previous);
        fs::hard_link(&current, &previous).cannot("keep", &previous)?;
    }
    files::replace_durably(&current, text.as_bytes())?;
    if !files::exists(&previous) {
        files::replace_durably(&previous, text.as_bytes())?;
    }
    remove_unused(root, entries);
    Ok(())
}

fn remove_unused(root: &DataRoot, entries: &Values) {
    let previous = Generation::read(root, PREVIOUS).unwrap_or_default();
    let all = entries.values().chain(previous.entries.values());
    let used: Vec<String> = all.filter_map(|entry| Entry(entry).file(root)).collect();
    for name in files::list(&root.own("copies")) {
        let path = root.own(&format!("copies/{name}"));
        if !used.iter().any(|file| file.starts_with(&path)) {
            match name.ends_with(".db") {
                true => files::remove(&path),
                // Only a folder goes: it is of version 1.
                false if fs::metadata(&path).is_ok_and(|it| it.is_dir()) => {
                    drop(fs::remove_dir_all(&path))
                }
                false => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_cannot_be_read_is_copied_as_zeros() {
        let read_at = |page: &mut [u8], at| match at {
            0 => Err(nix::Error::EIO.into()),
            _ => (&mut page[..]).write(b"end"),
        };
        let mut copy = Vec::new();
        copy_pages(&read_at, PAGE as u64 + 3, &mut copy).unwrap();
        assert_eq!(copy, [&[0; PAGE][..], b"end"].concat());
    }
}
