//! Writes the damaged files of a snapshot again, from the layer's archive. That loses nothing.

use super::Mender;
use crate::base::error::Result;
use crate::engine::verify::{self, layer, tar};
use crate::sys::{access, files};
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::time::{Duration, UNIX_EPOCH};

/// In place, so that the file's other names and its attributes stay.
fn write(path: &str, entry: &tar::Entry, data: &mut dyn Read) -> io::Result<()> {
    let is_new = verify::is_absent(path);
    fs::create_dir_all(files::parent(path))?;
    let mut file =
        files::open(path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_NOFOLLOW)?;
    verify::each_chunk(data, &mut |chunk| file.write_all(chunk))?;
    if is_new {
        fchown(&file, Some(entry.user), Some(entry.group))?;
    }
    file.set_permissions(Permissions::from_mode(entry.mode))?;
    if let Some(capability) = &entry.capability {
        access::set_attribute(&file, c"security.capability", capability)?;
    }
    file.set_modified(
        UNIX_EPOCH.checked_add(Duration::from_secs(entry.modified)).unwrap_or(UNIX_EPOCH),
    )
}

impl Mender<'_> {
    pub(super) fn rewrite(&self, folder: &str, archive: &str) -> Result<()> {
        let rewritten = layer::against_archive(folder, archive).and_then(|damaged| {
            layer::read_archive(
                archive,
                &mut |entry, data| match layer::place(folder, &entry.name)? {
                    Some(path) if entry.is_plain_file && damaged.contains_key(&path) => {
                        Ok(write(&path, entry, data)?)
                    }
                    _ => Ok(()),
                },
            )?;
            Ok(damaged.len())
        });
        let count = rewritten.map_err(|fault| format!("cannot mend {folder}: {fault}"))?;
        (self.on_change)(&format!("{count} of the files in {folder} are unpacked again"));
        files::flush_file_system(folder)
    }
}
