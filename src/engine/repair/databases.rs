//! Remedies for containerd's databases, which are mended together.

use super::{Mender, list};
use crate::base::error::Result;
use crate::engine::copies;
use crate::engine::findings::Spare;
use crate::engine::image_store::Store;
use crate::engine::layout::{META_DB, Repair, expand};
use crate::engine::verify::{self, bolt};
use crate::sys::{files, process};
use nix::sys::signal::Signal;

impl Mender<'_> {
    fn is_database(&self, name: &str) -> bool {
        self.root.record(name).is_some_and(|record| record.repair == Repair::Database)
    }

    /// With its own overlay2 store, Docker keeps nothing in containerd that it cannot make again.
    fn has_something_to_lose(&self) -> bool {
        !self.serves_only_docker || Store::has_data(&self.root.containerd_folder())
    }

    fn image_names(&self) -> Vec<String> {
        let store = Store::read(&self.root.containerd_folder());
        store.iter().flat_map(Store::images).map(|image| image.name.clone()).collect()
    }

    pub(super) fn roll_back(&self, spare: Spare) -> Result<bool> {
        let generation = self.generation(spare);
        let mut names = self.root.names_in(&self.root.folder);
        names.retain(|name| {
            generation.entry(name).is_none() && files::exists(&self.root.path(name))
        });
        names.extend(generation.names().cloned());
        names.retain(|name| self.is_database(name));
        if !names
            .iter()
            .filter_map(|name| generation.entry(name))
            .all(|copy| copy.is_sound(self.root))
        {
            return Ok(false);
        }
        if self.has_something_to_lose() {
            self.lose("any last changes to containerd's images and containers", None);
        }
        let summary = |name: &str| bolt::walk_file(&self.root.path(name), &mut |_, _| {});
        // The damaged ones go last, so that a power cut leaves a reason to do all this again.
        let (sound, damaged): (Vec<String>, Vec<String>) =
            names.into_iter().partition(|name| summary(name).is_ok());
        for name in sound.iter().chain(&damaged) {
            let path = self.root.path(name);
            match generation.entry(name) {
                Some(copy)
                    if summary(name).is_ok_and(|it| {
                        copy.has_header(it.header) && copy.has_digest(it.digest)
                    }) => {}
                Some(copy) => self.put_back(name, copy)?,
                None => self.keep(&path, files::parent(&path), "metadata.db.damaged")?,
            }
        }
        Ok(true)
    }

    /// containerd would delete the snapshots and blobs that a new database does not list, so they
    /// are kept with the old one.
    pub(super) fn drop_databases(&self, damaged: &str) -> Result<()> {
        let (root, damaged) = (self.root.containerd_folder(), self.root.path(damaged));
        let kept = self.kept_folder(META_DB);
        if self.has_something_to_lose() {
            let mut what =
                String::from("all of containerd's images, and the files of its containers");
            list(&mut what, "image", &self.image_names());
            self.lose(&what, Some(&kept));
        }
        end_shims(&root);
        let mut folders = expand(&root, "io.containerd.snapshotter.*");
        folders
            .extend(["io.containerd.content.v1.content", files::parent(META_DB)].map(String::from));
        let is_kept = self.has_something_to_lose();
        let holds_damage = |name: &String| damaged.starts_with(&format!("{root}/{name}/"));
        // The damaged one goes last, for the same reason.
        let (last, first): (Vec<String>, Vec<String>) = folders.into_iter().partition(holds_damage);
        for name in first.iter().chain(&last) {
            let path = format!("{root}/{name}");
            if is_kept {
                self.keep(&path, &kept, name)?;
            } else if holds_damage(name) || !verify::is_absent(&format!("{path}/metadata.db")) {
                self.keep(&path, &root, &format!("{name}.damaged"))?;
            }
        }
        copies::forget(self.root, &|name| self.is_database(name))?;
        files::flush(&root)
    }
}

/// A task that a new database does not list could be neither stopped nor started again. Once its
/// shim has ended, containerd clears it away. A shim sits in its bundle, which links to the root.
fn end_shims(root: &str) {
    let tasks = format!("{root}/io.containerd.runtime.");
    for shim in process::all_pids().into_iter().filter_map(process::stat) {
        let pid = shim.process.pid;
        let is_ours = std::fs::read_link(format!("/proc/{pid}/cwd/work"))
            .is_ok_and(|work| work.to_string_lossy().starts_with(&tasks));
        if is_ours
            && files::read_line(&format!("/proc/{pid}/cmdline"))
                .is_some_and(|it| it.contains("shim"))
        {
            process::signal(shim.process, Signal::SIGKILL);
        }
    }
}
