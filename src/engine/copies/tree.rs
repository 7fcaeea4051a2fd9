//! Version 1 of the copies: a plain file for each record, at `copies` and the record's absolute
//! path. It is read as a generation, and removed once a newer one is on the disk.

use super::{Entry, Generation};
use crate::engine::layout::DataRoot;
use crate::engine::verify::{self, Content};
use crate::plan::settings::Values;
use crate::sys::files;

pub fn read(root: &DataRoot) -> Option<Generation> {
    let copies = root.own("copies");
    let tree = format!("{copies}{}", root.folder);
    let mut entries = Values::new();
    for name in files::exists(&tree).then(|| root.names_in(&tree))? {
        let file = root.path(&name);
        let path = format!("{copies}{file}");
        let (Some(record), Ok(metadata)) = (root.record(&name), std::fs::metadata(&path)) else {
            continue;
        };
        match verify::record(&path, record.format) {
            Ok(Content::Text(text)) => entries.insert(name, Entry::of_text(&metadata, text)),
            Ok(Content::Database(summary)) => {
                entries.insert(name, Entry::of_database(&metadata, &file[1..], summary))
            }
            Err(_) => None,
        };
    }
    Some(Generation { entries, changed: None })
}
