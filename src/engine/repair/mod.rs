//! Carries out remedies. Each records its loss before it changes anything, and can be cut short at
//! any point: what it leaves is found again by the next check.

mod bridges;
mod databases;
mod discard;
pub mod eviction;
mod plan;
mod records;
mod rewrite;

pub use plan::{Remedy, plan};

use super::layout::DataRoot;
use crate::base::error::{Explain, Result};
use crate::base::text::one_line;
use crate::store::losses::KEPT_FOLDER;
use crate::sys::files;
use discard::Victims;

/// The longest text of a loss, and the most things that it lists by name.
const MAX_LOSS: usize = 600;
const MOST_NAMED: usize = 12;

pub struct Mender<'a> {
    pub root: &'a DataRoot,
    /// Only Docker uses this containerd, and it makes its containers there again by itself.
    pub serves_only_docker: bool,
    /// The data root of that Docker, if it is up. It checks nothing until it next starts.
    pub running_docker: Option<&'a str>,
    /// Takes what is lost, and the folder that holds what is left of it.
    pub on_loss: &'a dyn Fn(&str, Option<&str>),
    /// Takes a line for the log.
    pub on_change: &'a dyn Fn(&str),
}

impl Mender<'_> {
    /// Returns false if it has turned out that the remedy cannot be had.
    pub fn apply(&self, remedy: &Remedy) -> Result<bool> {
        match remedy {
            Remedy::Restore { name, spare } => self.restore(name, *spare)?,
            Remedy::RollBack { spare } => return self.roll_back(*spare),
            Remedy::SetAside { name } => self.set_aside(name)?,
            Remedy::DisableVolume { name } => self.disable_volume(name)?,
            Remedy::DropDatabases { name } => self.drop_databases(name)?,
            Remedy::DropStrayBridges => return self.drop_stray_bridges(),
            Remedy::Rebuild { name } => self.rebuild(name)?,
            Remedy::Discard { names } => self.discard(&Victims::of(self.root, names))?,
            Remedy::DiscardIfUnused { names } => match Victims::of(self.root, names) {
                victims if victims.has_containers() => return Ok(false),
                victims => self.discard(&victims)?,
            },
            Remedy::Rewrite { .. } | Remedy::Evict | Remedy::Report { .. }
                if !cfg!(feature = "layers") =>
            {
                return Ok(false);
            }
            Remedy::Rewrite { folder, archive } => self.rewrite(folder, archive)?,
            Remedy::Evict => self.evict()?,
            Remedy::Report { image, archive } => {
                self.lose(&format!("the archive of a layer of the image {image}, whose files may be damaged too; remove the image, and pull it again"), None);
                (self.on_change)(&format!("{archive} is left as it is"));
                // Or it would be found again at every boot.
                super::ledger::write(self.root, super::ledger::all_layers(self.root));
            }
        }
        Ok(true)
    }

    fn lose(&self, what: &str, kept: Option<&str>) {
        (self.on_loss)(&one_line(what, MAX_LOSS), kept);
    }

    /// A folder for what is taken from the engine. It is the same if the repair runs again.
    fn kept_folder(&self, what: &str) -> String {
        let digest = crate::base::fingerprint::of(what.as_bytes());
        format!("{}{KEPT_FOLDER}{digest:016x}", self.root.folder)
    }

    /// Moves `path` into `folder`, if it exists.
    fn keep(&self, path: &str, folder: &str, name: &str) -> Result<()> {
        if super::verify::is_absent(path) {
            return Ok(());
        }
        files::make_folders(folder, 0o700)?;
        let place = free_name(&format!("{folder}/{name}"));
        std::fs::rename(path, &place).cannot("set aside", path)?;
        (self.on_change)(&format!("{path} is kept as {place}"));
        Ok(())
    }
}

/// `path`, or else `path.2`, and so on.
fn free_name(path: &str) -> String {
    let names =
        (1..).map(|number| if number == 1 { path.into() } else { format!("{path}.{number}") });
    names
        .into_iter()
        .find(|name: &String| std::fs::symlink_metadata(name).is_err())
        .unwrap_or_default()
}

/// "the images a, b and 3 more", after what `text` already says.
fn list(text: &mut String, kind: &str, names: &[String]) {
    if names.is_empty() {
        return;
    }
    let (before, plural) =
        (if text.is_empty() { "" } else { "; " }, if names.len() > 1 { "s" } else { "" });
    *text +=
        &format!("{before}the {kind}{plural} {}", names[..names.len().min(MOST_NAMED)].join(", "));
    if names.len() > MOST_NAMED {
        *text += &format!(" and {} more", names.len() - MOST_NAMED);
    }
}
