//! Reads old layers again after a power cut, since a card that loses power can ruin data that it
//! has held for months. Containers run on them meanwhile, so this only names the images.

use super::image_store::Store;
use super::layers::{self, IMAGES};
use super::layout::{DataRoot, expand};
use super::verify::layer::{self, Differences};
use super::verify::{self, Fault, Verdict, json};
use crate::base::time::Time;
use crate::sys::{clock, files};
use std::os::unix::fs::MetadataExt;

/// The engines give a file the whole second that its archive has. One with any other time has been
/// edited in place, and one that is gone may have been removed on purpose.
fn is_ruined(compared: Verdict<Differences>) -> bool {
    let is_unedited =
        |path: &String| std::fs::metadata(path).is_ok_and(|file| file.mtime_nsec() == 0);
    compared.is_ok_and(|differences| differences.keys().any(is_unedited))
}

/// From a different place for each `seed`, so that all have their turn over several boots.
fn rotated<T>(items: &[T], seed: usize) -> impl Iterator<Item = &T> {
    items.iter().cycle().skip(seed % items.len().max(1)).take(items.len())
}

/// Hands `found` the name of each image that has a ruined file. No layer is begun after `until`.
pub fn scrub(root: &DataRoot, seed: usize, until: Time, found: &mut dyn FnMut(&str)) {
    for layer in rotated(&layers::all(root), seed).take_while(|_| clock::now() < until) {
        if is_ruined(layer.differences(root)) && files::exists(&root.path(&layer.records())) {
            for id in expand(&root.path(IMAGES), "#") {
                let config =
                    verify::read(&root.path(&format!("{IMAGES}/{id}"))).unwrap_or_default();
                if layers::chains(&json::decode(&config)).contains(&layer.chain) {
                    found(&layers::image_label(root, &id));
                }
            }
        }
    }
    let Some(store) = Store::read(&root.containerd_folder()) else { return };
    for image in rotated(&store.images().collect::<Vec<_>>(), seed) {
        let mut layers =
            store.unpacked_layers(image).into_iter().take_while(|_| clock::now() < until);
        if layers.any(|it| {
            let (folder, archive) = (store.folder_of(it.snapshot), store.blob(&it.archive));
            is_ruined(
                folder.map_or(Err(Fault::Missing), |it| {
                    layer::against_archive(&(it + "/fs"), &archive)
                }),
            )
        }) {
            found(&image.name);
        }
    }
}
