//! The overlay2 driver's layers, and the images and containers that are made of them.

use super::containers;
use super::layout::{DataRoot, Format, expand};
use super::verify::{self, Fault, Verdict, is_absent, json, layer};
use crate::protocol::texts;
use crate::sys::files;
use std::io::{BufReader, Read};

pub const LAYERS: &str = "image/overlay2/layerdb/sha256";
pub const MOUNTS: &str = "image/overlay2/layerdb/mounts";
pub const IMAGES: &str = "image/overlay2/imagedb/content/sha256";

pub struct Layer {
    /// The digest of this layer and all below it, which names its records.
    pub chain: String,
    /// Its name in `overlay2`.
    pub folder: Option<String>,
}

/// Whether the layers are there to be judged. While balenaEngine moves them from aufs, they are
/// half made.
pub fn are_in_use(root: &DataRoot) -> bool {
    has_folders(root) && !files::exists(&root.path("aufs"))
}

fn has_folders(root: &DataRoot) -> bool {
    files::list(&root.path("overlay2")).iter().any(|name| name != "l")
}

pub fn are_all_gone(root: &DataRoot) -> bool {
    !has_folders(root)
        && !files::exists(&root.path("aufs"))
        && !expand(&root.path(LAYERS), "#").is_empty()
}

/// The folder in `overlay2` that a record names. Never a path.
pub fn folder_in(root: &DataRoot, record: &str) -> Option<String> {
    let name = verify::text(&root.path(record), Format::Word).ok()?;
    let is_name = name.len() > 1 && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    is_name.then_some(name)
}

/// The chain of the layer below a layer's or a container's.
pub fn parent(root: &DataRoot, records: &str) -> Option<String> {
    let digest = verify::text(&root.path(&format!("{records}/parent")), Format::Digest).ok()?;
    Some(digest.trim().strip_prefix("sha256:")?.into())
}

pub fn all(root: &DataRoot) -> Vec<Layer> {
    let layer = |chain: String| Layer {
        folder: folder_in(root, &format!("{LAYERS}/{chain}/cache-id")),
        chain,
    };
    expand(&root.path(LAYERS), "#").into_iter().map(layer).collect()
}

/// The chain of each layer of an image, from the lowest, by its configuration's `diff_ids`.
pub fn chains(config: &serde_json::Value) -> Vec<String> {
    let mut chains: Vec<String> = Vec::new();
    for diff in texts(&config["rootfs"]["diff_ids"]) {
        chains.push(match chains.last() {
            Some(below) => verify::sha256(format!("sha256:{below} {diff}").as_bytes()),
            None => diff.trim_start_matches("sha256:").into(),
        });
    }
    chains
}

/// The tags of an image, or the short form of its ID.
pub fn image_label(root: &DataRoot, id: &str) -> String {
    let tags = tags(root, id);
    if tags.is_empty() { id.get(..12).unwrap_or(id).into() } else { tags.join(" ") }
}

pub fn tags(root: &DataRoot, id: &str) -> Vec<String> {
    let names = verify::read(&root.path("image/overlay2/repositories.json")).unwrap_or_default();
    let (names, mut tags) = (json::decode(&names), Vec::new());
    for (_, repository) in names["Repositories"].as_object().into_iter().flatten() {
        for (tag, image) in repository.as_object().into_iter().flatten() {
            if image.as_str().is_some_and(|image| image.ends_with(id)) {
                tags.push(tag.clone());
            }
        }
    }
    tags
}

fn lacks_parent(root: &DataRoot, records: &str) -> bool {
    parent(root, records).is_some_and(|chain| is_absent(&root.path(&format!("{LAYERS}/{chain}"))))
}

/// Whether the records at `records`, the folder that one of them names, and the parent are there.
fn is_complete(root: &DataRoot, records: &str, naming: &str, others: &[&str]) -> Verdict {
    let lacks = |name: String| is_absent(&root.path(&name));
    let record = |name: &str| format!("{records}/{name}");
    let lacks_record = lacks(record(naming)) || others.iter().any(|name| lacks(record(name)));
    verify::require(!lacks_record, "one of its records is missing")?;
    if let Some(folder) = folder_in(root, &record(naming)) {
        let lacks_folder =
            ["link", "diff"].iter().any(|name| lacks(format!("overlay2/{folder}/{name}")));
        verify::require(!lacks_folder, "its folder is missing")?;
    }
    verify::require(!lacks_parent(root, records), "the layer below it is missing")
}

impl Layer {
    pub fn records(&self) -> String {
        format!("{LAYERS}/{}", self.chain)
    }

    pub fn check_structure(&self, root: &DataRoot) -> Verdict {
        is_complete(root, &self.records(), "cache-id", &["diff", "size"])
    }

    /// The folder of its files. A layer that BuildKit made was never unpacked, and its records need
    /// not describe that folder.
    fn unpacked(&self, root: &DataRoot) -> Verdict<String> {
        let folder = self.folder.as_ref().filter(|folder| verify::is_id(folder.as_bytes()));
        Ok(root.path(&format!(
            "overlay2/{}/diff",
            folder.ok_or(Fault::NotChecked("it was built here"))?
        )))
    }

    pub fn check_content(&self, root: &DataRoot) -> Verdict {
        if cfg!(feature = "layers") {
            layer::verdict(&self.differences(root)?)
        } else {
            self.check_size(root)
        }
    }

    /// Whether it holds as many bytes as Docker has counted.
    pub fn check_size(&self, root: &DataRoot) -> Verdict {
        let counted = verify::text(&root.path(&format!("{}/size", self.records())), Format::Word)?;
        let is_whole =
            layer::bytes_below(self.unpacked(root)?.as_ref())? >= counted.parse().unwrap_or(0);
        verify::require(is_whole, "it is short of bytes")
    }

    pub fn differences(&self, root: &DataRoot) -> Verdict<layer::Differences> {
        let files = self.unpacked(root)?;
        let list = root.path(&format!("{}/tar-split.json.gz", self.records()));
        let mut list = match verify::open(&list, u64::MAX) {
            Err(Fault::Missing) => return Err(Fault::NotChecked("it has no list of its files")),
            opened => opened?,
        };
        layer::against_tar_split(&files, &mut BufReader::new(&mut list as &mut dyn Read))
    }
}

/// Whether a container has its own layer, and that one's parent. The engine passes over one that
/// has not, and takes it up again as soon as a pull brings a layer of the same name.
pub fn check_container(root: &DataRoot, id: &str) -> Verdict {
    let records = format!("{MOUNTS}/{id}");
    is_complete(root, &records, "mount-id", &[]).or_else(|fault| {
        if containers::config(root, id)["Driver"] == "overlay2" { Err(fault) } else { Ok(()) }
    })
}

/// Whether each layer that a container's mount names is there. One that was pulled again has the
/// same chain, and another link.
pub fn check_lower_layers(root: &DataRoot, id: &str) -> Verdict {
    let own = folder_in(root, &format!("{MOUNTS}/{id}/mount-id")).unwrap_or_default();
    let lower = verify::text(&root.path(&format!("overlay2/{own}/lower")), Format::Links);
    let is_gone = |link: &str| is_absent(&root.path(&format!("overlay2/{link}")));
    let lacks_one = lower.is_ok_and(|lower| lower.trim().split(':').any(is_gone));
    verify::require(!lacks_one, "a layer below it is gone")
}

/// What cannot be used without a damaged record: a layer's records, a container's folder or an
/// image's file. Nothing, if the engine has no use for the record.
pub fn owner(root: &DataRoot, name: &str) -> Option<String> {
    let container =
        |id: &str| Some(format!("containers/{id}")).filter(|it| files::exists(&root.path(it)));
    let folder = files::parent(name);
    if name.starts_with(IMAGES) {
        return Some(name.into());
    }
    if name.starts_with(LAYERS) {
        return Some(folder.into());
    }
    if name.starts_with(MOUNTS) {
        return container(folder.rsplit('/').next()?);
    }
    let folder = Some(folder.strip_prefix("overlay2/")?.trim_end_matches("-init"));
    if let Some(layer) = all(root).iter().find(|layer| layer.folder.as_deref() == folder) {
        return Some(layer.records());
    }
    let is_owner =
        |id: &&String| folder_in(root, &format!("{MOUNTS}/{id}/mount-id")).as_deref() == folder;
    container(containers::ids(root).iter().find(is_owner)?)
}

/// The short name by which mounts refer to a folder of `overlay2`, as a name below the data root.
pub fn link_of(root: &DataRoot, folder: &str) -> Option<String> {
    let link = verify::text(&root.path(&format!("overlay2/{folder}/link")), Format::Links).ok()?;
    (!link.contains('/')).then(|| format!("overlay2/l/{link}"))
}

/// What a mount needs of a folder of `overlay2`, and holds no data: its link, and these folders.
pub fn lacks_scaffolding(root: &DataRoot, folder: &str, empty_folders: &[&str]) -> bool {
    let folders = empty_folders.iter().map(|name| format!("overlay2/{folder}/{name}"));
    link_of(root, folder).is_some_and(|link| {
        folders.chain([link]).any(|name| is_absent(&root.path(&name)))
            || obstacle(root, folder).is_some()
    })
}

/// A file where a mount needs an empty folder, as fsck can leave.
pub fn obstacle(root: &DataRoot, folder: &str) -> Option<String> {
    let path = |name: &&str| root.path(&format!("overlay2/{folder}/{name}"));
    let is_file = |path: &String| std::fs::metadata(path).is_ok_and(|it| !it.is_dir());
    ["merged", "work"].iter().map(path).find(is_file)
}
