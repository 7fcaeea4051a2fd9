//! The files that an engine cannot do without: where each is, its format, and which repair makes
//! do without it.

pub use super::verify::Format;
use super::verify::is_id;
use crate::base::names::words;
use crate::sys::files;

words! {
    /// The word by which a preset names a repair to `builtin:engine-repair`.
    pub enum Repair {
        /// Only a copy can mend such a file.
        #[default]
        Copy = "copy",
        Reserve = "reserve",
        Caches = "caches",
        Identity = "identity",
        Database = "database",
        Layers = "layers",
        Containers = "containers",
        VolumeIndex = "volume-index",
        VolumeOptions = "volume-options",
        ImageNames = "image-names",
        Networks = "networks",
        Swarm = "swarm",
        StrayBridges = "stray-bridges",
    }
}

#[derive(Debug, PartialEq)]
pub struct Record {
    /// Below the data root. In a name, `*` is any text. The name `#` is an ID of 64 digits.
    pub pattern: &'static str,
    pub format: Format,
    /// For when there is no copy.
    pub repair: Repair,
}

const fn record(pattern: &'static str, format: Format, repair: Repair) -> Record {
    Record { pattern, format, repair }
}

pub const META_DB: &str = "io.containerd.metadata.v1.bolt/meta.db";
pub const NETWORKS_DB: &str = "network/files/local-kv.db";
/// The root of a containerd that the engine runs itself, below the engine's own.
const OWN_CONTAINERD: &str = "containerd/daemon";

const CONTAINERD: &[Record] = &[
    record(META_DB, Format::Bolt, Repair::Database),
    record("io.containerd.snapshotter.*/metadata.db", Format::Bolt, Repair::Database),
];

#[rustfmt::skip]
const MOBY: &[Record] = &[
    record("containerd/daemon/io.containerd.metadata.v1.bolt/meta.db", Format::Bolt, Repair::Database),
    record("containerd/daemon/io.containerd.snapshotter.*/metadata.db", Format::Bolt, Repair::Database),
    record(NETWORKS_DB,                           Format::Bolt,          Repair::Networks),
    record("volumes/metadata.db",                 Format::Bolt,          Repair::VolumeIndex),
    record("volumes/*/opts.json",                 Format::StrictJson,    Repair::VolumeOptions),
    record("containers/#/config.v2.json",         Format::Json,          Repair::Containers),
    record("containers/#/hostconfig.json",        Format::Json,          Repair::Containers),
    record("plugins/#/config.json",               Format::Json,          Repair::Copy),
    record("swarm/docker-state.json",             Format::StrictJson,    Repair::Swarm),
    record("swarm/state.json",                    Format::StrictJson,    Repair::Copy),
    record("engine-id",                           Format::Word,          Repair::Identity),
    record("key.json",                            Format::StrictJson,    Repair::Identity),
    record("image/*/repositories.json",           Format::Json,          Repair::ImageNames),
    record("image/*/imagedb/content/sha256/#",    Format::NamedByDigest, Repair::Layers),
    record("image/*/layerdb/sha256/#/diff",       Format::Digest,        Repair::Layers),
    record("image/*/layerdb/sha256/#/parent",     Format::Digest,        Repair::Layers),
    record("image/*/layerdb/sha256/#/size",       Format::Word,          Repair::Layers),
    record("image/*/layerdb/sha256/#/cache-id",   Format::Word,          Repair::Layers),
    record("image/*/layerdb/mounts/#/parent",     Format::Digest,        Repair::Layers),
    record("image/*/layerdb/mounts/#/mount-id",   Format::Word,          Repair::Layers),
    record("image/*/layerdb/mounts/#/init-id",    Format::Word,          Repair::Layers),
    record("overlay2/*/link",                     Format::Links,         Repair::Layers),
    record("overlay2/*/lower",                    Format::Links,         Repair::Layers),
    record("buildkit/*.db",                       Format::Bolt,          Repair::Caches),
    record("buildkit/containerd-*/*.db",          Format::Bolt,          Repair::Caches),
    record("content/metadata.db",                 Format::Bolt,          Repair::Caches),
    record("swarm/worker/tasks.db",               Format::Bolt,          Repair::Caches),
];

/// Docker 20.10 keeps this beside its configuration.
const KEY: &Record = &record("key.json", Format::StrictJson, Repair::Identity);

impl Record {
    /// The engine makes its caches again.
    pub fn is_copied(&self) -> bool {
        self.repair != Repair::Caches
    }

    /// The engine writes it once, with its layer, image or container.
    pub fn is_written_once(&self) -> bool {
        self.repair == Repair::Layers
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None if pattern == "#" => is_id(name.as_bytes()),
        None => pattern == name,
        Some(("", "")) => true,
        // What a repair has set aside keeps the beginning of its name.
        Some((start, end)) => {
            name.starts_with(start) && name.ends_with(end) && !name.contains(".damaged")
        }
    }
}

/// The names below `folder` that a pattern stands for. Those of a plain last part may not exist.
pub fn expand(folder: &str, pattern: &str) -> Vec<String> {
    let mut found = vec![String::new()];
    for part in pattern.split('/') {
        let mut longer = Vec::new();
        for start in &found {
            let names = match part.contains(['*', '#']) {
                true => files::list(&format!("{folder}{start}")),
                false => vec![part.into()],
            };
            let fitting = names.iter().filter(|name| matches(part, name));
            longer.extend(fitting.map(|name| format!("{start}/{name}")));
        }
        found = longer;
    }
    found.iter().map(|name| name[1..].into()).collect()
}

/// An engine's data root. A *name* is a path below it, or the absolute path of the engine's key.
#[derive(Clone, Debug, Default)]
pub struct DataRoot {
    /// `docker`, `balena-engine` or `containerd`.
    pub engine: String,
    pub folder: String,
}

impl DataRoot {
    pub fn is_containerd(&self) -> bool {
        self.engine == "containerd"
    }

    pub fn path(&self, name: &str) -> String {
        if name.starts_with('/') { name.into() } else { format!("{}/{name}", self.folder) }
    }

    /// A path in the folder that stoker keeps there.
    pub fn own(&self, name: &str) -> String {
        format!("{}/stoker/{name}", self.folder)
    }

    pub fn containerd_folder(&self) -> String {
        if self.is_containerd() { self.folder.clone() } else { self.path(OWN_CONTAINERD) }
    }

    pub fn table(&self) -> &'static [Record] {
        if self.is_containerd() { CONTAINERD } else { MOBY }
    }

    fn key(&self) -> Option<String> {
        (!self.is_containerd()).then(|| format!("/etc/{}/key.json", self.engine))
    }

    /// Every name that may be a record, going by the folders that are in `folder`.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<String> = self.key().into_iter().collect();
        self.table().iter().for_each(|record| names.extend(expand(folder, record.pattern)));
        names
    }

    pub fn record(&self, name: &str) -> Option<&'static Record> {
        if name.starts_with('/') {
            return (self.key().as_deref() == Some(name)).then_some(KEY);
        }
        let depth = name.split('/').count();
        self.records_from(name).find(|record| record.pattern.split('/').count() == depth)
    }

    /// Those that `name` is, or is a folder of.
    pub fn records_from(&self, name: &str) -> impl Iterator<Item = &'static Record> {
        self.table().iter().filter(move |record| {
            let mut parts = record.pattern.split('/');
            name.split('/').all(|name| parts.next().is_some_and(|part| matches(part, name)))
        })
    }
}
