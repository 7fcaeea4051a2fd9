//! Looks at a data root, and changes nothing.

mod records;
mod stores;

pub use records::{examine, is_missed, look_sound};
pub use stores::containers_without_snapshots;

use super::copies::Generation;
use super::image_store::Store;
use super::layout::{DataRoot, Repair};
use super::verify::Fault;
use super::{disk, layers, ledger, repair};
use crate::sys::files;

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
    /// A folder of `overlay2` has its files, but not the link or an empty folder that a mount needs.
    Scaffolding,
    /// containerd lists snapshots or blobs that are not there, or has folders that it does not list.
    Listing,
    /// A folder is empty in which the engine lists files. Its disk may not be mounted, so nothing is done.
    EmptyFolder,
    /// The engine lists a volume whose folder is gone. Nothing can bring it back.
    Volume,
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
    /// It is the first start, and the last boot did not end with a shutdown.
    pub follows_power_cut: bool,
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
        let has_layers = layers::are_in_use(root)
            || (circumstances.follows_power_cut
                && layers::are_all_gone(root)
                && disk::held_the_layers(root));
        for finding in records::of(root, &copies, circumstances) {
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
            if circumstances.follows_power_cut && this.findings.is_empty() {
                this.containers_without_layers(root);
            }
        } else if layers::are_all_gone(root) {
            this.findings.push(empty_folder("overlay2".into()));
        }
        if !circumstances.has_moved_snapshots && !repair::eviction::is_pending(root) {
            Store::read(&root.containerd_folder())
                .inspect(|store| this.image_store(root, store, known.as_deref()));
        }
        if circumstances.follows_power_cut {
            this.vanished_volumes(root);
        }
        if let Some(containerd) = &circumstances.containerd {
            this.findings.append(&mut containers_without_snapshots(root, containerd));
        }
        this
    }
}
