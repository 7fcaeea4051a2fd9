//! Findings about whole layers, snapshots and containers.

use super::{Finding, Inspection, Subject, empty_folder, unusable};
use crate::engine::image_store::Store;
use crate::engine::layout::{DataRoot, Repair};
use crate::engine::verify::{self, Fault, Verdict, bolt, is_absent, json, layer};
use crate::engine::{containers, layers};

impl Inspection {
    /// Notes a layer as whole unless `check` finds a fault. `known` is the ledger, at a first start.
    fn check_if_new(
        &mut self,
        id: &str,
        known: Option<&[String]>,
        check: &dyn Fn() -> Verdict,
    ) -> Verdict {
        let (Some(known), Some(whole)) = (known, &mut self.whole_layers) else { return Ok(()) };
        if whole.iter().any(|other| other == id) {
            return Ok(());
        }
        if !known.iter().any(|other| other == id) {
            check().or_else(|fault| {
                if matches!(fault, Fault::NotChecked(_)) { Ok(()) } else { Err(fault) }
            })?;
        }
        whole.push(id.into());
        Ok(())
    }

    pub(super) fn overlay2(&mut self, root: &DataRoot, known: Option<&[String]>) {
        for layer in layers::all(root) {
            // balenaEngine flushes each layer before it lists it.
            let check = || {
                if root.engine == "balena-engine" { Ok(()) } else { layer.check_content(root) }
            };
            let id = layer.folder.as_deref().unwrap_or_default();
            if let Err(fault) =
                layer.check_structure(root).and_then(|()| self.check_if_new(id, known, &check))
            {
                self.findings.push(unusable(layer.records(), fault));
            } else {
                self.scaffolding(root, id, &[]);
            }
        }
        for id in containers::ids(root) {
            // The engine would list it as dead for ever, and let it keep its name.
            let is_dead =
                known.is_some() && containers::is_being_removed(&containers::config(root, &id));
            let is_whole = verify::require(!is_dead, "its removal was cut short");
            if let Err(fault) = is_whole.and_then(|()| layers::check_container(root, &id)) {
                self.findings.push(unusable(format!("containers/{id}"), fault));
            } else if let Some(own) =
                layers::folder_in(root, &format!("{}/{id}/mount-id", layers::MOUNTS))
            {
                self.scaffolding(root, &own, &["work"]);
                self.scaffolding(root, &format!("{own}-init"), &["diff"]);
            }
        }
    }

    /// A link that can be made again is a finding by now, and comes first.
    pub(super) fn containers_without_layers(&mut self, root: &DataRoot) {
        for id in containers::ids(root) {
            if let Err(fault) = layers::check_lower_layers(root, &id) {
                self.findings.push(unusable(format!("containers/{id}"), fault));
            }
        }
    }

    fn scaffolding(&mut self, root: &DataRoot, folder: &str, empty_folders: &[&str]) {
        if layers::lacks_scaffolding(root, folder, empty_folders) {
            let (name, fault) =
                (format!("overlay2/{folder}"), Fault::Damaged("it cannot be mounted"));
            self.findings.push(Finding {
                name,
                subject: Subject::Scaffolding,
                fault,
                repair: Repair::Layers,
            });
        }
    }

    pub(super) fn image_store(&mut self, root: &DataRoot, store: &Store, known: Option<&[String]>) {
        let finding =
            |name, subject, fault| Finding { name, subject, fault, repair: Repair::Layers };
        self.findings.extend(store.empty_folders().into_iter().map(empty_folder));
        let missing = store.missing_snapshots();
        if !(missing.is_empty()
            && store.missing_blobs().is_empty()
            && store.stray_folders().is_empty())
        {
            let fault = Fault::Damaged("its databases and its folders disagree");
            self.findings.push(finding(root.containerd_folder(), Subject::Listing, fault));
        }
        let Some(known) = known else { return };
        // The manifests are read only if there is a new layer to find in them.
        let (old, new): (Vec<String>, Vec<String>) =
            store.layer_ids().into_iter().partition(|id| known.contains(id));
        self.whole_layers.get_or_insert_default().extend(old);
        let has_new = !new.is_empty() && store.empty_folders().is_empty();
        for image in store.images().filter(|_| has_new) {
            for layer in
                store.unpacked_layers(image).iter().filter(|it| !missing.contains(&it.snapshot))
            {
                let Some(folder) = store.folder_of(layer.snapshot).map(|it| it + "/fs") else {
                    continue;
                };
                let archive = store.blob(&layer.archive);
                if self.findings.iter().any(|known| known.name == folder || known.name == archive) {
                    continue;
                }
                let check = || match layer::against_archive(&folder, &archive) {
                    Err(Fault::Missing) => Err(Fault::NotChecked("its archive was not kept")),
                    compared => layer::verdict(&compared?),
                };
                let Err(fault) = self.check_if_new(&layer.snapshot.id, Some(known), &check) else {
                    continue;
                };
                self.findings.push(match verify::sha256_of_file(&archive) {
                    Ok(digest) if archive.ends_with(&digest) => {
                        finding(folder, Subject::Snapshot { archive }, fault)
                    }
                    Ok(_) => {
                        let subject = Subject::Archive { image: image.name.clone() };
                        finding(archive, subject, Fault::Damaged("its digest is wrong"))
                    }
                    Err(fault) => finding(folder, Subject::Snapshot { archive }, fault),
                });
            }
        }
    }

    /// Docker would forget such a volume, and make an empty one for the next container that names it.
    pub(super) fn vanished_volumes(&mut self, root: &DataRoot) {
        let _ = bolt::walk_file(&root.path("volumes/metadata.db"), &mut |_, value| {
            let volume = json::decode(value);
            let has_options = volume["Options"].as_object().is_some_and(|it| !it.is_empty());
            // The engine leaves the name empty in a record that it has made up for a folder.
            let name = volume["Name"].as_str().filter(|name| !name.is_empty());
            if let Some(name) = name.map(|name| format!("volumes/{name}"))
                && volume["Driver"] == "local"
                && !has_options
                && is_absent(&root.path(&format!("{name}/_data")))
            {
                let (subject, repair) = (Subject::Volume, Repair::VolumeIndex);
                self.findings.push(Finding { name, subject, fault: Fault::Missing, repair });
            }
        });
    }
}

/// Docker 28 passes over such a container, and other versions let it keep its name.
pub fn containers_without_snapshots(root: &DataRoot, containerd: &str) -> Vec<Finding> {
    let (mut store, mut findings) = (None, Vec::new());
    for id in containers::ids(root) {
        if is_absent(&root.path(&format!("{}/{id}", layers::MOUNTS)))
            && let Some(store) = store.get_or_insert_with(|| Store::read(containerd))
            && store.snapshots().iter().all(|snapshot| snapshot.key.name != id)
            && let config = containers::config(root, &id)
            && config["Driver"] == "overlayfs"
            && !containers::is_being_removed(&config)
        {
            let fault = Fault::Damaged("containerd no longer has its files");
            findings.push(unusable(format!("containers/{id}"), fault));
        }
    }
    findings
}
