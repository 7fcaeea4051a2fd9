//! The layers that are known to be whole on the disk. Any other is *new*: it may have been
//! unpacked just before a power cut, so the first start of a boot compares it with its record.

use super::copies::Generation;
use super::layout::DataRoot;
use super::{image_store, layers};
use crate::protocol::{object, texts};
use crate::store::versioned;
use crate::sys::files;

const VERSION: u64 = 1;
const FILE: &str = "layers.json";

/// The IDs of all layers that the engine has now.
pub fn all_layers(root: &DataRoot) -> Vec<String> {
    let mut ids: Vec<String> =
        layers::all(root).into_iter().filter_map(|layer| layer.folder).collect();
    ids.extend(
        image_store::Store::read(&root.containerd_folder())
            .iter()
            .flat_map(|store| store.layer_ids()),
    );
    ids
}

pub fn exists(root: &DataRoot) -> bool {
    files::exists(&root.own(FILE))
}

/// With no ledger, the layers that are new are those that the copies do not know. With no copies
/// either, the data root came with the device's image, and no layer is new.
pub fn read(root: &DataRoot, copies: &Generation) -> Vec<String> {
    if exists(root) {
        let bytes = versioned::read_bytes(&root.own(FILE)).ok().flatten().unwrap_or_default();
        return versioned::envelope(&bytes)
            .map(|(_, ledger)| texts(&ledger["whole"]))
            .unwrap_or_default();
    }
    if root.is_containerd() || copies.names().next().is_none() {
        return all_layers(root);
    }
    let names = copies.names().filter(|name| name.ends_with("/cache-id"));
    names.filter_map(|name| Some(copies.entry(name)?.text()?.into())).collect()
}

/// If this fails, the layers are only checked again.
pub fn write(root: &DataRoot, whole: Vec<String>) {
    let text = versioned::encode(VERSION, &object(&mut [("whole", whole.into())]));
    let path = root.own(FILE);
    let is_stored =
        versioned::read_bytes(&path).is_ok_and(|old| old.as_deref() == Some(text.as_bytes()));
    if !is_stored && files::exists(&root.folder) {
        let _ = files::replace_durably(&path, text.as_bytes());
    }
}
