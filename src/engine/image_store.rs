//! containerd's images and snapshots, as its two databases list them. Docker keeps its images here
//! too, when it uses containerd's image store.

use super::layers::chains;
use super::layout::META_DB;
use super::verify::{self, bolt, is_absent, json};
use crate::plan::settings::Values;
use crate::protocol::texts;
use crate::sys::files;
use serde_json::Value;

const SNAPSHOTTER: &str = "io.containerd.snapshotter.v1.overlayfs";
const BLOBS: &str = "io.containerd.content.v1.content/blobs/sha256";
/// An index may list indexes, but no image needs more levels than this.
const MAX_NESTING: usize = 3;

/// A name that is unique within one of containerd's namespaces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// For a layer, `sha256:` and its chain. For a container of Docker's, its ID.
    pub key: Name,
    pub parent: String,
    /// Its name in the snapshotter's own database, which is never used twice.
    pub id: String,
}

#[derive(Default)]
pub struct Store {
    folder: String,
    /// Each with the digest of its manifest or index.
    images: Vec<(Name, String)>,
    blobs: Vec<Name>,
    /// Those of the overlayfs snapshotter.
    snapshots: Vec<Snapshot>,
    /// The number of each snapshot's folder, by its ID; and the last number that was given out.
    numbers: Values,
    last_number: Option<u64>,
}

/// One layer of an image that is unpacked.
pub struct Unpacked<'a> {
    pub snapshot: &'a Snapshot,
    pub archive: String,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Go's unsigned varint.
fn varint(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
}

impl Store {
    /// `None` unless `meta.db` is sound. `folder` is containerd's root.
    pub fn read(folder: &str) -> Option<Self> {
        if cfg!(feature = "layers") { Self::read_databases(folder) } else { None }
    }

    fn read_databases(folder: &str) -> Option<Self> {
        let mut store = Self { folder: folder.into(), ..Self::default() };
        let mut walk = |database: &str, add: fn(&mut Self, &[&str], &[u8])| {
            bolt::walk_file(&format!("{folder}/{database}"), &mut |path, value| {
                let path: Vec<&str> =
                    path.iter().map(|key| str::from_utf8(key).unwrap_or("")).collect();
                add(&mut store, &path, value);
            })
        };
        walk(META_DB, Self::add_metadata).ok()?;
        if walk(&format!("{SNAPSHOTTER}/metadata.db"), Self::add_number).is_err() {
            store.last_number = None;
        }
        Some(store)
    }

    fn add_metadata(&mut self, path: &[&str], value: &[u8]) {
        let ["v1", namespace, rest @ ..] = path else { return };
        let name = |name: &str| Name { namespace: (*namespace).into(), name: name.into() };
        match (rest, self.snapshots.last_mut()) {
            (["images", image, "target", "digest"], _) => {
                self.images.push((name(image), text(value)))
            }
            (["content", "blob", digest], _) => self.blobs.push(name(digest)),
            (["snapshots", "overlayfs", key], _) => {
                self.snapshots.push(Snapshot { key: name(key), ..Snapshot::default() });
            }
            (["snapshots", "overlayfs", _, "name"], Some(snapshot)) => snapshot.id = text(value),
            (["snapshots", "overlayfs", _, "parent"], Some(snapshot)) => {
                snapshot.parent = text(value)
            }
            _ => {}
        }
    }

    fn add_number(&mut self, path: &[&str], value: &[u8]) {
        match path {
            ["v1", "snapshots"] => self.last_number = bolt::sequence(value),
            ["v1", "snapshots", id, "id"] => {
                drop(self.numbers.insert((*id).into(), varint(value).into()))
            }
            _ => {}
        }
    }

    /// Whether containerd's root holds any image or snapshot, whatever its databases say.
    pub fn has_data(folder: &str) -> bool {
        let folders = super::layout::expand(folder, "io.containerd.snapshotter.*/snapshots/*");
        !folders.is_empty() || !files::list(&format!("{folder}/{BLOBS}")).is_empty()
    }

    pub fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    pub fn layer_ids(&self) -> Vec<String> {
        let layers = self.snapshots.iter().filter(|it| it.key.name.starts_with("sha256:"));
        layers.map(|snapshot| snapshot.id.clone()).collect()
    }

    fn snapshots_folder(&self) -> String {
        format!("{}/{SNAPSHOTTER}/snapshots", self.folder)
    }

    pub fn folder_of(&self, snapshot: &Snapshot) -> Option<String> {
        Some(format!("{}/{}", self.snapshots_folder(), self.numbers.get(&snapshot.id)?))
    }

    pub fn blob(&self, digest: &str) -> String {
        let hex = digest.strip_prefix("sha256:").filter(|hex| verify::is_id(hex.as_bytes()));
        format!("{}/{BLOBS}/{}", self.folder, hex.unwrap_or_default())
    }

    pub fn empty_folders(&self) -> Vec<String> {
        let lists_snapshots = self.last_number.is_some() && !self.snapshots.is_empty();
        let snapshots = lists_snapshots.then(|| self.snapshots_folder());
        let blobs = (!self.blobs.is_empty()).then(|| format!("{}/{BLOBS}", self.folder));
        snapshots.into_iter().chain(blobs).filter(|folder| files::list(folder).is_empty()).collect()
    }

    /// Snapshots that are listed and not there. An empty folder may be a disk that is not mounted.
    pub fn missing_snapshots(&self) -> Vec<&Snapshot> {
        let is_there =
            self.last_number.is_some() && !files::list(&self.snapshots_folder()).is_empty();
        let is_missing = |snapshot: &&Snapshot| {
            self.folder_of(snapshot).is_none_or(|folder| is_absent(&format!("{folder}/fs")))
        };
        self.snapshots.iter().filter(|_| is_there).filter(is_missing).collect()
    }

    pub fn missing_blobs(&self) -> Vec<&Name> {
        let is_there = !files::list(&format!("{}/{BLOBS}", self.folder)).is_empty();
        self.blobs.iter().filter(|blob| is_there && is_absent(&self.blob(&blob.name))).collect()
    }

    /// Folders with numbers that the snapshotter has yet to give out. Each would fail one snapshot.
    pub fn stray_folders(&self) -> Vec<String> {
        let is_stray = |name: &String| {
            self.last_number.is_some_and(|last| name.parse().is_ok_and(|it: u64| it > last))
        };
        let names = files::list(&self.snapshots_folder()).into_iter().filter(is_stray);
        names.map(|name| format!("{}/{name}", self.snapshots_folder())).collect()
    }

    fn json(&self, digest: &str) -> Value {
        json::decode(&verify::read(&self.blob(digest)).unwrap_or_default())
    }

    /// Hands `each` the digest and the text of a manifest or index, and of all that it lists.
    fn manifests(&self, digest: &str, depth: usize, each: &mut dyn FnMut(&str, &Value)) {
        let manifest = self.json(digest);
        each(digest, &manifest);
        if depth < MAX_NESTING {
            digests(&manifest["manifests"])
                .iter()
                .for_each(|it| self.manifests(it, depth + 1, each));
        }
    }

    pub fn images(&self) -> impl Iterator<Item = &Name> {
        self.images.iter().map(|(name, _)| name)
    }

    fn manifests_of(&self, image: &Name, each: &mut dyn FnMut(&str, &Value)) {
        for (_, target) in self.images.iter().filter(|(name, _)| name == image) {
            self.manifests(target, 0, each);
        }
    }

    /// The digests of the blobs that describe the image, and without which it cannot be used.
    pub fn descriptions(&self, image: &Name) -> Vec<String> {
        let mut found = Vec::new();
        self.manifests_of(image, &mut |digest, manifest| {
            found.push(digest.into());
            found.extend(manifest["config"]["digest"].as_str().map(String::from));
        });
        found
    }

    pub fn unpacked_layers(&self, image: &Name) -> Vec<Unpacked<'_>> {
        let mut found = Vec::new();
        self.manifests_of(image, &mut |_, manifest| {
            let config = self.json(manifest["config"]["digest"].as_str().unwrap_or_default());
            for (chain, archive) in chains(&config).iter().zip(digests(&manifest["layers"])) {
                let key =
                    Name { namespace: image.namespace.clone(), name: format!("sha256:{chain}") };
                let snapshot = self.snapshots.iter().find(|snapshot| snapshot.key == key);
                found.extend(snapshot.map(|snapshot| Unpacked { snapshot, archive }));
            }
        });
        found
    }
}

fn digests(descriptors: &Value) -> Vec<String> {
    let each = descriptors.as_array().into_iter().flatten().map(|it| it["digest"].clone());
    texts(&Value::Array(each.collect()))
}
