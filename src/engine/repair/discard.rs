//! Takes unusable layers, images and containers from Docker's own store. A pull brings a layer
//! back, so its folder is freed. Nothing brings back what a container has written, so that is kept.

use super::{Mender, free_name, list};
use crate::base::error::{Explain, Result};
use crate::engine::layers::{self, IMAGES, LAYERS, Layer, MOUNTS};
use crate::engine::layout::{DataRoot, expand};
use crate::engine::verify::{self, is_absent, json};
use crate::engine::{containers, copies};
use crate::sys::{files, mounts};
use std::fs;

#[derive(Default)]
pub struct Victims {
    /// Each after the layer below it.
    layers: Vec<Layer>,
    images: Vec<String>,
    containers: Vec<String>,
}

impl Victims {
    pub fn of(root: &DataRoot, names: &[String]) -> Self {
        let mut this = Self::default();
        let mut rest = layers::all(root);
        while let Some(index) = rest.iter().position(|layer| {
            names.contains(&layer.records()) || this.holds_parent_of(root, &layer.records())
        }) {
            this.layers.push(rest.swap_remove(index));
        }
        for id in expand(&root.path(IMAGES), "#") {
            let name = format!("{IMAGES}/{id}");
            let chains =
                layers::chains(&json::decode(&verify::read(&root.path(&name)).unwrap_or_default()));
            if names.contains(&name) || chains.iter().any(|chain| this.holds(chain)) {
                this.images.push(id);
            }
        }
        for id in containers::ids(root) {
            if names.contains(&format!("containers/{id}"))
                || this.holds_parent_of(root, &format!("{MOUNTS}/{id}"))
            {
                this.containers.push(id);
            }
        }
        this
    }

    pub fn has_containers(&self) -> bool {
        !self.containers.is_empty()
    }

    fn holds(&self, chain: &str) -> bool {
        self.layers.iter().any(|layer| layer.chain == chain)
    }

    fn holds_parent_of(&self, root: &DataRoot, records: &str) -> bool {
        !self.layers.is_empty()
            && layers::parent(root, records).is_some_and(|chain| self.holds(&chain))
    }
}

/// The engine writes a container's record last, and the copies have it within seconds.
fn is_half_made(root: &DataRoot, id: &str) -> bool {
    let (copies, name) =
        (copies::Generation::newest(root), format!("containers/{id}/config.v2.json"));
    let has_record =
        !is_absent(&root.path(&name)) && verify::read(&root.path(&name)) != Ok(Vec::new());
    !has_record && copies.entry(&name).is_none() && copies.names().next().is_some()
}

/// Whether somebody has asked for its removal.
fn is_given_up(root: &DataRoot, id: &str) -> bool {
    let config = containers::config(root, id);
    containers::is_being_removed(&config)
        || (cfg!(feature = "layers") && containers::has_draft_of_removal(root, id, &config))
}

impl Mender<'_> {
    pub(super) fn discard(&self, victims: &Victims) -> Result<()> {
        let (root, mut what) = (self.root, String::new());
        let labels = |ids: &[String], label: fn(&DataRoot, &str) -> String| -> Vec<String> {
            ids.iter().map(|id| label(root, id)).collect()
        };
        list(&mut what, "image", &labels(&victims.images, layers::image_label));
        let mut wanted = victims.containers.clone();
        wanted.retain(|id| !is_given_up(root, id) && !is_half_made(root, id));
        list(&mut what, "container", &labels(&wanted, containers::label));
        let kept = self.kept_folder(&what);
        // A layer of a pull that never finished is part of no image.
        if !what.is_empty() {
            self.lose(&what, (!wanted.is_empty()).then_some(&kept));
        }
        copies::forget(root, &|name| {
            let is_in = |id: &String| name.contains(id.as_str());
            victims.containers.iter().chain(&victims.images).any(is_in)
                || victims
                    .layers
                    .iter()
                    .any(|layer| is_in(&layer.chain) || layer.folder.iter().any(is_in))
        })?;
        for id in &victims.containers {
            self.discard_container(id, wanted.contains(id).then_some(&kept))?;
        }
        for id in &victims.images {
            self.remove(&format!("{IMAGES}/{id}"))?;
            self.remove(&format!("image/overlay2/imagedb/metadata/sha256/{id}"))?;
        }
        for layer in victims.layers.iter().rev() {
            self.free(layer.folder.as_deref())?;
            self.remove(&format!("{LAYERS}/{}", layer.chain))?;
        }
        files::flush_file_system(&root.folder)
    }

    /// Its own folder goes last: while that is there, the next check finds what is left to do.
    fn discard_container(&self, id: &str, kept: Option<&str>) -> Result<()> {
        let (root, records) = (self.root, format!("{MOUNTS}/{id}"));
        let take = |name: &str, kept_name| match kept {
            Some(kept) => self.keep(&root.path(name), &format!("{kept}/{id}"), kept_name),
            None => self.remove(name),
        };
        let [own, init] =
            ["mount-id", "init-id"].map(|it| layers::folder_in(root, &format!("{records}/{it}")));
        if let Some(own) = &own {
            take(&format!("overlay2/{own}/diff"), "files")?;
        }
        self.free(own.as_deref())?;
        self.free(init.or(own.map(|own| own + "-init")).as_deref())?;
        self.remove(&records)?;
        take(&format!("containers/{id}"), "records")
    }

    /// Removes a folder of `overlay2`, unless a container that still runs may be using it.
    fn free(&self, folder: Option<&str>) -> Result<()> {
        let Some(folder) = folder else { return Ok(()) };
        let (link, folder) = (layers::link_of(self.root, folder), format!("overlay2/{folder}"));
        let is_in = |options: &str| {
            options.contains(&folder)
                || link.iter().any(|link| options.contains(&link["overlay2/".len()..]))
        };
        if mounts::table().iter().any(|mount| is_in(&mount.options)) {
            return Ok(());
        }
        link.iter().chain([&folder]).try_for_each(|name| self.remove(name))
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.root.path(name);
        if !is_absent(&path) {
            // Under this name the engine takes no notice of what a bad sector keeps from going.
            let doomed = free_name(&format!("{path}-removing"));
            fs::rename(&path, &doomed).cannot("remove", &path)?;
            let _ = fs::remove_file(&doomed).or_else(|_| fs::remove_dir_all(&doomed));
            (self.on_change)(&format!("{path} is removed"));
        }
        Ok(())
    }
}
