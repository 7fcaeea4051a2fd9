//! Looks at a data root, and changes nothing.

use super::copies::{Entry, Generation};
use super::image_store::Store;
use super::layout::{DataRoot, Format, Record, Repair};
use super::verify::{self, Content, Fault, Verdict, bolt, is_absent, layer};
use super::{containers, layers, ledger, repair};
use crate::sys::files;
use nix::errno::Errno;

/// What a copy of a record is worth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spare {
    None,
    /// It has all that the engine wrote.
    Current,
    /// The newest generation has it, and the engine may have written since.
    Behind,
    /// Only the generation before has it.
    Older,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// A row of the layout.
    Record(Spare),
    /// An overlay2 layer's records, an image's file or a container's folder, which the engine cannot use.
    Unusable,
    /// containerd lists snapshots or blobs that are not there, or has folders that it does not list.
    Listing,
    /// A folder is empty in which the engine lists files. Its disk may not be mounted, so nothing is done.
    EmptyFolder,
    /// The files of a snapshot differ from this archive, which is sound.
    Snapshot { archive: String },
    /// The archive of a new layer is damaged, so nothing says whether its snapshot is whole.
    Archive { image: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Below the data root, or absolute.
    pub name: String,
    pub subject: Subject,
    pub fault: Fault,
    /// The repair that makes do without a copy.
    pub repair: Repair,
}

/// What is known beyond the data root.
#[derive(Default)]
pub struct Circumstances {
    /// No start has passed its check in this boot, so a power cut and fsck may have been at work.
    pub is_first_start: bool,
    /// A repair of the user's own has run last, and may have removed a file on purpose.
    pub follows_own_repair: bool,
    /// containerd's configuration puts its snapshots in another place.
    pub has_moved_snapshots: bool,
    /// For Docker: the root of the containerd that it uses, unless it runs its own.
    pub containerd: Option<String>,
}

#[derive(Default)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// At a first start: the layers that need not be looked at again.
    pub whole_layers: Option<Vec<String>>,
}

/// Verifies a record by itself, and then against its copy.
pub fn examine(path: &str, record: &Record, copy: Option<Entry<'_>>) -> Verdict<Content> {
    let content = verify::record(path, record.format)?;
    match (&content, copy) {
        (Content::Database(found), Some(copy)) => {
            let has_changed = copy.has_header(found.header) && !copy.has_digest(found.digest);
            verify::require(!has_changed, "its data has changed with no transaction")?;
            let is_back = copy.transaction() > Some(found.header.transaction);
            verify::require(!(is_back && found.header.is_alone), "its newest header is gone")?;
        }
        (Content::Text(text), Some(copy))
            if record.is_written_once() || record.format == Format::Word =>
        {
            let whole = copy.text().unwrap_or_default();
            verify::require(whole == text || !whole.starts_with(text), "it is cut short")?;
        }
        _ => {}
    }
    Ok(content)
}

/// Whether a record that is absent leaves a gap. The engine removes a whole folder, and an image's
/// file only after its tags.
pub fn is_missed(root: &DataRoot, name: &str) -> bool {
    let folder = files::parent(name);
    if let Some(id) = name.strip_prefix(layers::IMAGES) {
        !layers::tags(root, &id[1..]).is_empty()
    } else {
        // Leaving a swarm empties that folder.
        !is_absent(&root.path(folder)) && folder != "swarm"
    }
}

fn spare(root: &DataRoot, name: &str, record: &Record, copies: &Generation) -> Spare {
    let Some(copy) = copies.entry(name).filter(|copy| copy.is_sound(root)) else {
        let is_there = |older: Generation| older.entry(name).is_some_and(|it| it.is_sound(root));
        let has_older =
            copies.entry(name).is_some() && Generation::older(root).is_some_and(is_there);
        return if has_older { Spare::Older } else { Spare::None };
    };
    let header = (record.format == Format::Bolt).then(|| bolt::header_of(&root.path(name)).ok());
    let is_current = match header.flatten().filter(|header| !header.is_alone) {
        Some(header) => copy.has_header(header),
        None => {
            record.is_written_once() || record.repair == Repair::Identity || !copies.is_behind(name)
        }
    };
    if is_current { Spare::Current } else { Spare::Behind }
}

/// The engine removes the files of a layer or a container first, and the records of it last.
fn is_half_removed(root: &DataRoot, name: &str, copies: &Generation) -> bool {
    let folder = files::parent(name);
    let records = match folder.strip_prefix("containers/") {
        Some(id) => format!("{}/{id}", layers::MOUNTS),
        None => folder.into(),
    };
    let naming =
        ["mount-id", "cache-id"].iter().find_map(|it| copies.entry(&format!("{records}/{it}")));
    let files = match naming.and_then(Entry::text) {
        Some(id) if records.starts_with("image/overlay2/") => format!("overlay2/{id}/diff"),
        None if folder.starts_with("overlay2/") => format!("{folder}/diff"),
        Some(_) | None => return false,
    };
    is_absent(&root.path(&files))
}

/// The records that have a copy, and are gone without the engine having removed them.
fn missing_records(root: &DataRoot, copies: &Generation, is_first_start: bool) -> Vec<String> {
    let has_folder =
        |name: &&String| name.contains('/') && files::exists(&root.path(files::parent(name)));
    // Somebody has emptied the data root.
    if !copies.names().filter(|name| !name.starts_with('/')).any(|name| has_folder(&name))
        && !Store::has_data(&root.containerd_folder())
    {
        return Vec::new();
    }
    let is_missing = |name: &&String| {
        // fsck can remove a whole folder.
        let may_be_fsck = is_first_start && !copies.is_behind(name);
        is_absent(&root.path(name))
            && (may_be_fsck || is_missed(root, name))
            && !is_half_removed(root, name, copies)
    };
    copies.names().filter(is_missing).cloned().collect()
}

fn records(root: &DataRoot, copies: &Generation, circumstances: &Circumstances) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |name: String, record: &Record, fault| {
        let subject = Subject::Record(spare(root, &name, record, copies));
        findings.push(Finding { name, subject, fault, repair: record.repair });
    };
    for name in root.names_in(&root.folder) {
        let Some(record) = root.record(&name) else { continue };
        match examine(&root.path(&name), record, copies.entry(&name)) {
            // A file such as volumes/metadata.db is no folder, and so holds no record.
            Ok(_)
            | Err(Fault::Missing | Fault::NotChecked(_) | Fault::Unreadable(Errno::ENOTDIR)) => {}
            Err(fault) => add(name, record, fault),
        }
    }
    let missing = missing_records(root, copies, circumstances.is_first_start);
    for name in missing.into_iter().filter(|_| !circumstances.follows_own_repair) {
        root.record(&name).into_iter().for_each(|record| add(name.clone(), record, Fault::Missing));
    }
    findings
}

fn unusable(name: String, fault: Fault) -> Finding {
    let repair = if name.starts_with("containers/") { Repair::Containers } else { Repair::Layers };
    Finding { name, subject: Subject::Unusable, fault, repair }
}

fn empty_folder(name: String) -> Finding {
    let fault = Fault::Damaged("it is empty, and the engine lists files in it");
    Finding { name, subject: Subject::EmptyFolder, fault, repair: Repair::Layers }
}

impl Inspection {
    pub fn of(root: &DataRoot, circumstances: &Circumstances) -> Self {
        let copies = Generation::newest(root);
        let mut this = Self::default();
        let has_layers = layers::are_in_use(root);
        for finding in records(root, &copies, circumstances) {
            let has_no_copy = finding.subject == Subject::Record(Spare::None);
            let is_beyond_mending = has_no_copy && finding.fault.is_proven();
            // The copies could be read, so the error is this record's, and not the whole disk's.
            let is_bad_sector = has_no_copy
                && copies.names().next().is_some()
                && !finding.name.contains("/mounts/");
            let owner = match finding.repair {
                Repair::Containers if is_beyond_mending => {
                    Some(files::parent(&finding.name).into())
                }
                Repair::Layers if is_beyond_mending || is_bad_sector => {
                    layers::owner(root, &finding.name).filter(|_| has_layers)
                }
                _ => {
                    this.findings.push(finding);
                    continue;
                }
            };
            this.findings.extend(owner.map(|owner| unusable(owner, finding.fault)));
        }
        // What refers to a record is judged only once that record is as good as it will get.
        let is_pending = |it: &Finding| {
            it.subject != Subject::Unusable
                && (it.repair == Repair::Database || it.subject != Subject::Record(Spare::None))
        };
        if this.findings.iter().any(is_pending) {
            return this;
        }
        let known = circumstances.is_first_start.then(|| ledger::read(root, &copies));
        this.whole_layers = known.as_ref().map(|_| Vec::new());
        if has_layers {
            this.overlay2(root, known.as_deref());
        } else if layers::are_all_gone(root) {
            this.findings.push(empty_folder("overlay2".into()));
        }
        if !circumstances.has_moved_snapshots && !repair::eviction::is_pending(root) {
            Store::read(&root.containerd_folder())
                .inspect(|store| this.image_store(root, store, known.as_deref()));
        }
        if let Some(containerd) = &circumstances.containerd {
            this.containers_without_snapshots(root, containerd);
        }
        this
    }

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

    fn overlay2(&mut self, root: &DataRoot, known: Option<&[String]>) {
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
            }
        }
        for id in containers::ids(root) {
            if let Err(fault) = layers::check_container(root, &id) {
                self.findings.push(unusable(format!("containers/{id}"), fault));
            }
        }
    }

    fn image_store(&mut self, root: &DataRoot, store: &Store, known: Option<&[String]>) {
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

    /// Docker 28 passes over such a container, and other versions let it keep its name.
    fn containers_without_snapshots(&mut self, root: &DataRoot, containerd: &str) {
        let mut store = None;
        for id in containers::ids(root) {
            if !is_absent(&root.path(&format!("{}/{id}", layers::MOUNTS))) {
                continue;
            }
            let config = containers::config(root, &id);
            if config["Driver"] == "overlayfs"
                && !containers::is_being_removed(&config)
                && let Some(store) = store.get_or_insert_with(|| Store::read(containerd))
                && store.snapshots().iter().all(|snapshot| snapshot.key.name != id)
            {
                let fault = Fault::Damaged("containerd no longer has its files");
                self.findings.push(unusable(format!("containers/{id}"), fault));
            }
        }
    }
}
