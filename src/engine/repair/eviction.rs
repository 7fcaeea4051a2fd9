//! Has containerd forget the snapshots and blobs that it lists and does not have. While it lists
//! them, no pull or load brings them back.
//!
//! Only containerd writes to its databases. So the repair leaves a list of calls in the data root,
//! and they are made as soon as containerd is ready.

use super::{Mender, list};
use crate::base::error::Result;
use crate::engine::api;
use crate::engine::image_store::{Name, Snapshot, Store};
use crate::engine::layout::DataRoot;
use crate::engine::verify::is_id;
use crate::protocol::object;
use crate::store::versioned;
use crate::sys::files;
use serde_json::Value;

const VERSION: u64 = 1;
const FILE: &str = "evictions.json";

pub fn is_pending(root: &DataRoot) -> bool {
    cfg!(feature = "layers") && files::exists(&root.own(FILE))
}

/// What containerd refuses is found again at its next start.
pub fn carry_out(root: &DataRoot, socket: &str, log: &dyn Fn(&str)) {
    let Ok(Some(bytes)) = versioned::read_bytes(&root.own(FILE)) else { return };
    let (_, stored) = versioned::envelope(&bytes).unwrap_or_default();
    for item in stored["items"].as_array().into_iter().flatten() {
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|key| item[key].as_str().unwrap_or_default());
        let (method, fields) = match kind {
            "image" => ("images.v1.Images/Delete", vec![name]),
            "blob" => ("content.v1.Content/Delete", vec![name]),
            "snapshot" => ("snapshots.v1.Snapshots/Remove", vec!["overlayfs", name]),
            _ => continue,
        };
        match api::grpc(socket, method, namespace, &fields) {
            Ok(()) => log(&format!("containerd has forgotten the {kind} {name}")),
            Err(cause) => log(&format!("the {kind} {name} is still listed: {cause}")),
        }
    }
    files::remove(&root.own(FILE));
}

/// The snapshot and all above it, each before its parent, as containerd wants them removed.
fn add_with_children<'a>(store: &'a Store, snapshot: &'a Snapshot, all: &mut Vec<&'a Snapshot>) {
    let mut found = vec![snapshot];
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|parent| &parent.key) {
        let is_child =
            |it: &&Snapshot| it.parent == parent.name && it.key.namespace == parent.namespace;
        let children: Vec<&Snapshot> =
            store.snapshots().iter().filter(is_child).filter(|it| !found.contains(it)).collect();
        found.extend(children);
        next += 1;
    }
    for snapshot in found.into_iter().rev() {
        if !all.contains(&snapshot) {
            all.push(snapshot);
        }
    }
}

impl Mender<'_> {
    /// Docker makes a container's snapshot before its records, so a cut can leave one that never was
    /// a container. A Docker that has yet to start names by itself what its records lack.
    fn names_container(&self, key: &Name) -> bool {
        let is_dockers = self.serves_only_docker && key.namespace == "moby";
        let records = self.running_docker.unwrap_or(&self.root.folder);
        is_id(key.name.as_bytes())
            && (!is_dockers || files::exists(&format!("{records}/containers/{}", key.name)))
    }

    pub(super) fn evict(&self) -> Result<()> {
        let Some(store) = Store::read(&self.root.containerd_folder()) else { return Ok(()) };
        let (blobs, mut snapshots) = (store.missing_blobs(), Vec::new());
        for snapshot in store.missing_snapshots() {
            add_with_children(&store, snapshot, &mut snapshots);
        }
        // An image whose archives are all there is unpacked again when it is next used.
        let lacks = |digest: &String| blobs.iter().any(|blob| blob.name == *digest);
        let is_broken = |image: &&Name| {
            store.descriptions(image).iter().any(lacks)
                || store.unpacked_layers(image).iter().any(|it| {
                    snapshots.contains(&it.snapshot) && !files::exists(&store.blob(&it.archive))
                })
        };
        let images: Vec<&Name> = store.images().filter(is_broken).collect();
        let is_writable = |it: &&&Snapshot| {
            !it.key.name.starts_with("sha256:") && !it.key.name.ends_with("-init")
        };
        let mut folders: Vec<String> =
            snapshots.iter().filter(is_writable).filter_map(|it| store.folder_of(it)).collect();
        folders.retain(|folder| files::exists(folder));
        folders.extend(store.stray_folders());
        let holds_files = |folder: &String| !files::list(&format!("{folder}/fs")).is_empty();

        let mut what = String::new();
        list(
            &mut what,
            "image",
            &images.iter().map(|image| image.name.clone()).collect::<Vec<_>>(),
        );
        let keys = snapshots.iter().map(|it| &it.key).filter(|key| self.names_container(key));
        list(&mut what, "container", &keys.map(|it| it.name[..12].into()).collect::<Vec<_>>());
        let numbers =
            folders.iter().filter(|it| holds_files(it)).filter_map(|it| it.rsplit('/').next());
        let numbers: Vec<String> = numbers.map(String::from).collect();
        list(&mut what, "files of containerd's snapshot", &numbers);
        let kept = self.kept_folder(&what);
        if !what.is_empty() {
            self.lose(&what, (!numbers.is_empty()).then_some(&kept));
        }
        for folder in &folders {
            match holds_files(folder) {
                true => self.keep(folder, &kept, folder.rsplit('/').next().unwrap_or_default())?,
                false => drop(std::fs::remove_dir_all(folder)),
            }
        }

        let item = |kind: &str, it: &Name| {
            let (namespace, name) = (it.namespace.as_str().into(), it.name.as_str().into());
            object(&mut [("kind", kind.into()), ("namespace", namespace), ("name", name)])
        };
        let mut items: Vec<Value> = snapshots.iter().map(|it| item("snapshot", &it.key)).collect();
        items.extend(
            blobs
                .iter()
                .map(|it| item("blob", it))
                .chain(images.iter().map(|it| item("image", it))),
        );
        (self.on_change)(&format!(
            "containerd is to forget what it does not have, {} in all",
            items.len()
        ));
        let text = versioned::encode(VERSION, &object(&mut [("items", items.into())]));
        files::replace_durably(&self.root.own(FILE), text.as_bytes())
    }
}
