//! Whether the disk of a data root is there. An engine that starts without it begins a second,
//! empty store on the disk below.

use super::layout::DataRoot;
use crate::base::text;
use crate::protocol::object;
use crate::store::versioned;
use crate::sys::mounts::{self, Mount};
use crate::sys::{clock, files};

const VERSION: u64 = 1;
/// In stoker's folder there: a text by which the data is known again, wherever it is mounted.
const IDENTITY: &str = "identity";
/// A user makes this file to have the engine start without its disk.
pub const START_HERE: &str = "start-here";
/// Says that `overlay2` was a plain folder on the root's own disk when the engine was last ready.
const LAYERS_HERE: &str = "layers-here";
const MAX_LINKS: usize = 40;

/// Follows links as far as they lead. The rest of the path may be on the disk that is missing.
fn resolve(path: &str) -> String {
    let mut pending: Vec<String> = path.rsplit('/').map(String::from).collect();
    let (mut found, mut links) = (String::new(), 0);
    while let Some(part) = pending.pop() {
        match (part.as_str(), std::fs::read_link(format!("{found}/{part}"))) {
            ("" | ".", _) => {}
            ("..", _) => found.truncate(found.rfind('/').unwrap_or(0)),
            (_, Ok(target)) if links < MAX_LINKS => {
                let target = target.to_string_lossy();
                if target.starts_with('/') {
                    found.clear();
                }
                pending.extend(target.rsplit('/').map(String::from));
                links += 1;
            }
            _ => found = format!("{found}/{part}"),
        }
    }
    found
}

fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The innermost mount that holds the path. dockerd binds its root onto itself, which is no disk.
fn holder<'a>(table: &'a [Mount], path: &str) -> Option<&'a str> {
    let is_bound_onto_itself = |mount: &Mount| {
        table.iter().any(|outer| {
            let rest = below(&mount.point, &outer.point).filter(|rest| rest.len() > 1);
            outer.device == mount.device
                && rest.is_some()
                && rest == below(&mount.root, &outer.root)
        })
    };
    let holders =
        table.iter().filter(|it| below(path, &it.point).is_some() && !is_bound_onto_itself(it));
    holders.map(|mount| mount.point.as_str()).max_by_key(|point| point.len())
}

fn memory(state_dir: &str, job: &str) -> String {
    format!("{state_dir}/engines/{job}.json")
}

/// The mount point that the root belongs on, if nothing is mounted there.
pub fn missing_mount(root: &DataRoot, state_dir: &str, job: &str) -> Option<String> {
    let (folder, table) = (resolve(&root.folder), mounts::table());
    if table.is_empty() || files::exists(&root.own(START_HERE)) {
        return None;
    }
    let fstab = text::read("/etc/fstab").ok().flatten().unwrap_or_default();
    let mut expected: Vec<String> =
        mounts::at_boot(&fstab).iter().map(|point| resolve(point)).collect();
    let stored = versioned::read_bytes(&memory(state_dir, job)).ok().flatten().unwrap_or_default();
    let (_, last) = versioned::envelope(&stored).unwrap_or_default();
    let is_same_data = files::read_line(&root.own(IDENTITY))
        .is_some_and(|it| last["identity"].as_str() == Some(&it));
    // A user who names another root may well want it on the disk below.
    if !is_same_data && last["root"].as_str() == Some(&folder) {
        expected.extend(last["mount"].as_str().map(String::from));
    }
    let holder = holder(&table, &folder).unwrap_or("/");
    // The volumes, say, may have a disk of their own.
    let is_inside = |point: &String| below(point, &folder).is_some_and(|rest| !rest.is_empty());
    expected.into_iter().find(|point| match is_inside(point) {
        true => table.iter().all(|mount| mount.point != *point),
        false => point.len() > holder.len() && below(&folder, point).is_some(),
    })
}

/// Whether an empty folder of layers cannot be the mount point of a disk that is late.
pub fn held_the_layers(root: &DataRoot) -> bool {
    files::exists(&root.own(LAYERS_HERE))
}

fn remember_layers(root: &DataRoot, folder: &str, table: &[Mount]) {
    let (layers, marker) = (format!("{folder}/overlay2"), root.own(LAYERS_HERE));
    let is_here = std::fs::symlink_metadata(&layers).is_ok_and(|it| it.is_dir())
        && holder(table, &layers) == holder(table, folder);
    if !is_here {
        files::remove(&marker);
    } else if !files::exists(&marker) {
        let _ = files::replace_durably(&marker, b"");
    }
}

/// For when the engine is ready. It writes only if something has changed.
pub fn remember(root: &DataRoot, state_dir: &str, job: &str) {
    let (folder, table, path) = (resolve(&root.folder), mounts::table(), memory(state_dir, job));
    remember_layers(root, &folder, &table);
    let Some(mount) = holder(&table, &folder).filter(|point| *point != "/") else {
        return files::remove(&path);
    };
    let identity = files::read_line(&root.own(IDENTITY)).unwrap_or_else(|| {
        let new = format!("{} {}", clock::boot_id(), clock::now().0);
        let _ = files::replace_durably(&root.own(IDENTITY), new.as_bytes());
        new
    });
    let fields = &mut [
        ("root", folder.as_str().into()),
        ("mount", mount.into()),
        ("identity", identity.into()),
    ];
    let text = versioned::encode(VERSION, &object(fields));
    if versioned::read_bytes(&path).ok().flatten().as_deref() != Some(text.as_bytes()) {
        // Without it, fstab is all there is to go by.
        let _ = files::replace_durably(&path, text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case::nothing("", "/")]
    #[case::a_disk("2 1 8:1 / /data rw - ext4 a rw", "/data")]
    #[case::a_name_that_begins_alike("2 1 8:1 / /dat rw - ext4 a rw", "/")]
    #[case::dockerd_s_own_bind("2 1 8:0 /data/docker /data/docker rw - ext4 a rw", "/")]
    #[case::a_bind_from_elsewhere("2 1 8:0 /srv /data/docker rw - ext4 a rw", "/data/docker")]
    #[case::the_same_path_of_another_disk(
        "2 1 8:1 /data/docker /data/docker rw - ext4 a rw",
        "/data/docker"
    )]
    fn the_holder_of_a_root_is_its_innermost_real_mount(#[case] more: &str, #[case] point: &str) {
        let table = mounts::parse(&format!("1 0 8:0 / / rw - ext4 a rw\n{more}"));
        assert_eq!(holder(&table, "/data/docker"), Some(point));
    }

    #[test]
    fn a_link_is_followed_onto_a_disk_that_is_not_there() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().canonicalize().unwrap().display().to_string();
        std::os::unix::fs::symlink("../usb/docker", format!("{folder}/root")).unwrap();
        assert_eq!(
            resolve(&format!("{folder}/root/")),
            format!("{}/usb/docker", files::parent(&folder))
        );
    }
}
