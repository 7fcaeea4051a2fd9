//! A copy of a real device's data roots, and the steps that a preset takes on them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use stokerd::internals::engine::findings::{Circumstances, Finding, Inspection};
use stokerd::internals::engine::layout::{DataRoot, Repair, expand};
use stokerd::internals::engine::repair::{Mender, Remedy, plan};
use stokerd::internals::engine::{copies, ledger};
use tempfile::TempDir;

/// As the presets order them.
const REPAIRS: [Repair; 11] = {
    use Repair::*;
    [
        Copy,
        Caches,
        Identity,
        Database,
        VolumeIndex,
        VolumeOptions,
        ImageNames,
        Networks,
        Swarm,
        Layers,
        Containers,
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Overlay2,
    Containerd,
}

/// Every file outside stoker's own folders.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub struct Device {
    pub docker: DataRoot,
    pub containerd: DataRoot,
    pub is_docker_up: bool,
    pub losses: RefCell<Vec<String>>,
    folder: TempDir,
}

impl Device {
    /// With the copies that release 0.1.0 made.
    pub fn as_upgraded(store: Store) -> Self {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let name = if store == Store::Overlay2 { "overlay2" } else { "image-store" };
        let mut tar = Command::new("tar");
        tar.args([
            "-xzf",
            &format!("tests/engine/roots/{name}.tar.gz"),
            "--exclude=backingFsBlockDev",
            "--exclude=work/work",
            "-C",
        ]);
        assert!(tar.arg(folder.path()).status().unwrap().success());
        let root = |engine: &str, name| {
            let root = DataRoot {
                engine: engine.into(),
                folder: format!("{}/{name}", folder.path().display()),
            };
            let tree = root.own("copies") + &root.folder;
            fs::create_dir_all(Path::new(&tree).parent().unwrap()).unwrap();
            fs::rename(root.own(&format!("copies/var/lib/{name}")), tree).unwrap();
            root
        };
        // Under its own name, the engine would have a key in this machine's /etc.
        let (docker, containerd) = (root("stand-in", "docker"), root("containerd", "containerd"));
        Self { docker, containerd, is_docker_up: false, losses: RefCell::default(), folder }
    }

    /// With no copies, and with layers that are all new.
    pub fn bare(store: Store) -> Self {
        let device = Self::as_upgraded(store);
        for root in device.roots() {
            fs::remove_dir_all(root.own("copies")).unwrap();
            ledger::write(root, Vec::new());
        }
        device
    }

    pub fn with_copies(store: Store) -> Self {
        let device = Self::bare(store);
        device.roots().into_iter().for_each(|root| take(root).unwrap());
        device
    }

    pub fn roots(&self) -> [&DataRoot; 2] {
        [&self.containerd, &self.docker]
    }

    pub fn findings(&self, root: &DataRoot) -> Vec<Finding> {
        let containerd = (!root.is_containerd()).then(|| self.containerd.folder.clone());
        Inspection::of(
            root,
            &Circumstances {
                is_first_start: true,
                follows_power_cut: true,
                containerd,
                ..Default::default()
            },
        )
        .findings
    }

    pub fn apply(&self, root: &DataRoot, remedy: &Remedy) -> bool {
        let mender = Mender {
            root,
            serves_only_docker: true,
            running_docker: self.is_docker_up.then_some(&self.docker.folder),
            on_loss: &|what, _| self.losses.borrow_mut().push(what.into()),
            on_change: &|_| {},
        };
        mender.apply(remedy).unwrap()
    }

    pub fn repair(&self, root: &DataRoot, repair: Repair, has_lasted: bool) -> bool {
        let remedies = plan(&self.findings(root), repair, has_lasted);
        remedies.iter().filter(|remedy| self.apply(root, remedy)).count() > 0
    }

    /// Runs the first repair that has something to do, until none has. Returns those that ran.
    pub fn boot(&self) -> Vec<Repair> {
        let mut made = Vec::new();
        for root in self.roots() {
            while let Some(repair) = (!self.findings(root).is_empty())
                .then(|| REPAIRS.into_iter().find(|repair| self.repair(root, *repair, false)))
                .flatten()
            {
                made.push(repair);
                assert!(made.len() < 20, "the repairs never end: {made:?}");
            }
        }
        made
    }

    pub fn lost(&self) -> String {
        self.losses.borrow().join("\n")
    }

    pub fn files(&self) -> Files {
        let (mut folders, mut files) = (vec![self.folder.path().to_owned()], Files::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let kind = entry.file_type().unwrap();
                if kind.is_dir() && entry.file_name() != "stoker" {
                    folders.push(entry.path());
                } else if kind.is_file() {
                    files.insert(entry.path(), fs::read(entry.path()).unwrap());
                }
            }
        }
        files
    }

    /// The folder of the container with this name.
    pub fn container(&self, name: &str) -> String {
        let mut folders =
            expand(&self.docker.folder, "containers/#").into_iter().map(|it| self.docker.path(&it));
        let has_name = |folder: &String| {
            fs::read_to_string(format!("{folder}/config.v2.json"))
                .is_ok_and(|it| it.contains(&format!("\"/{name}\"")))
        };
        folders.find(has_name).unwrap_or_default()
    }
}

/// The first path that a pattern stands for, and that exists.
#[track_caller]
pub fn find(root: &DataRoot, pattern: &str) -> String {
    let mut paths = expand(&root.folder, pattern).into_iter().map(|name| root.path(&name));
    paths.find(|path| Path::new(path).exists()).expect(pattern)
}

pub fn take(root: &DataRoot) -> Result<(), String> {
    copies::take(root, &|| true).map(|()| copies::mark_current(root)).map_err(String::from)
}

pub fn zero(path: &str) {
    fs::write(path, vec![0; fs::read(path).unwrap().len()]).unwrap();
}

/// Has the database's newest header say that one more transaction has been made.
pub fn commit_transaction(path: &str) {
    let mut bytes = fs::read(path).unwrap();
    let transaction = |at: usize| u64::from_ne_bytes(bytes[at + 64..at + 72].try_into().unwrap());
    let (newer, older) = if transaction(0) > transaction(4096) { (0, 4096) } else { (4096, 0) };
    let next = transaction(newer) + 1;
    bytes.copy_within(newer + 16..newer + 64, older + 16);
    bytes[older + 64..older + 72].copy_from_slice(&next.to_ne_bytes());
    let checksum = stokerd::internals::base::fingerprint::of(&bytes[older + 16..older + 72]);
    bytes[older + 72..older + 80].copy_from_slice(&checksum.to_ne_bytes());
    fs::write(path, bytes).unwrap();
}
