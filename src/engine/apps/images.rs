//! An app's images: loading them, keeping them by a name of stoker's own, and pruning them.

use super::Site;
use super::compose::Compose;
use crate::base::error::{Explain, Result};
use crate::engine::tending::describe::text;
use crate::engine::{api, reserve};
use crate::policy::apps::Record;
use crate::protocol::texts;
use crate::store::apps::{Bundle, Pin};
use crate::sys::files;
use serde_json::Value;
use std::fs::File;

/// No registry is ever asked for a name that begins so.
pub const KEPT: &str = "localhost/stoker/";
const MIB: u64 = 1 << 20;

pub fn is_name(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._/:@-".contains(&byte))
}

/// The repository and the tag. A name with a digest, or an ID, cannot be given to another image.
fn split(name: &str) -> Option<(&str, &str)> {
    let parts = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    Some(parts.unwrap_or((name, "latest"))).filter(|_| !name.contains("sha256:"))
}

impl Site {
    /// Tags are shared by all apps, so one at a time moves them.
    pub(super) fn lock_images(&self) -> Option<File> {
        files::open(&self.dir.file("images.lock"), libc::O_RDONLY | libc::O_CREAT)
            .ok()
            .inspect(files::lock)
    }

    /// Null if there is none.
    pub(super) fn image(&self, name: &str) -> Result<Value> {
        self.call("GET", &format!("/images/{name}/json?manifests=1"))
    }

    pub(super) fn has_image(&self, name: &str) -> Result<bool> {
        Ok(!self.image(name)?.is_null())
    }

    /// The name by which a service's container knows its image, whatever becomes of other tags.
    pub(super) fn kept_name(&self, pin: &Pin) -> String {
        let digits = pin.id.trim_start_matches("sha256:").get(..12).unwrap_or_default();
        format!("{KEPT}{}:{}-{digits}", self.plan.name, pin.service.trim_start_matches(['.', '-']))
    }

    fn tag(&self, id: &str, name: &str) -> Result<()> {
        let Some((repository, tag)) = split(name) else { return Ok(()) };
        if self.image(name)?["Id"] != id {
            self.call("POST", &format!("/images/{id}/tag?repo={repository}&tag={tag}"))?;
        }
        Ok(())
    }

    pub(super) fn keep_image(&self, pin: &Pin) -> Result<()> {
        self.tag(&pin.id, &self.kept_name(pin))
    }

    /// Points the compose file's own names at a version's images again.
    pub(super) fn restore_names(&self, bundle: &Bundle) {
        bundle.pins.iter().for_each(|pin| drop(self.tag(&pin.id, &pin.name)));
    }

    /// Returns false if there is none, or if the engine refuses since a container has it.
    pub(super) fn remove_image(&self, name: &str) -> bool {
        self.call("DELETE", &format!("/images/{name}")).is_ok_and(|answer| !answer.is_null())
    }

    /// Adds the names that it has given to `names`, also if it fails after that.
    pub(super) fn load(&self, archive: &str, names: &mut Vec<String>) -> Result<()> {
        // The engine unpacks the whole archive before it unpacks the layers.
        let needed =
            2 * std::fs::metadata(archive).cannot("read", archive)?.len() + reserve::NEEDED;
        if let Some(free) = self.root().map(reserve::free_bytes).filter(|free| *free < needed) {
            let (needed, free) = (needed.div_ceil(MIB), free / MIB);
            return Err(format!(
                "no room on the engine's disk: {archive} needs {needed} MiB, and {free} are free"
            )
            .into());
        }
        let mut failure = Some("it has no image");
        let answer = api::upload(&self.plan.socket, "/images/load?quiet=1", archive)?;
        for line in &answer {
            let stream = text(&line["stream"]);
            for loaded in stream.lines().filter(|it| it.starts_with("Loaded image")) {
                names.extend(loaded.rsplit(' ').next().map(String::from));
                failure = None;
            }
            // containerd's store keeps such an image, which would then pass for a whole one.
            if stream.starts_with("Error unpacking") {
                if let Some(name) = names.last() {
                    self.remove_image(name);
                }
                failure = Some(stream.trim_end());
                break;
            }
            if let Some(cause) = line["error"].as_str().or(line["message"].as_str()) {
                failure = Some(cause);
                break;
            }
        }
        match failure {
            Some(cause) => {
                Err(format!("cannot load {archive}, which may be cut short or damaged: {cause}")
                    .into())
            }
            None => self.flush(),
        }
    }

    /// The engine does not flush the files of a new layer.
    pub(super) fn flush(&self) -> Result<()> {
        self.root().map_or(Ok(()), files::flush_file_system)
    }

    fn root(&self) -> Option<&str> {
        self.plan.root.as_deref().filter(|root| files::exists(root))
    }

    /// Gets a version's very image again, from wherever it may have come.
    pub(super) fn bring_back(
        &self,
        pin: &Pin,
        bundle: &Bundle,
        compose: &Compose<'_>,
    ) -> Result<()> {
        let mut cause = "no archive has it".into();
        let others = self.plan.images.iter().filter(|archive| !bundle.archives.contains(archive));
        for archive in bundle.archives.iter().chain(others) {
            if !self.has_image(&pin.id)? {
                cause = self.load(archive, &mut Vec::new()).err().unwrap_or(cause);
            }
        }
        if let (Some(origin), false) = (&pin.origin, self.has_image(&pin.id)?) {
            cause = compose.pull(bundle, &pin.service, origin).err().unwrap_or(cause);
        }
        if self.has_image(&pin.id)? {
            Ok(())
        } else {
            Err(format!("the image {} is gone: {cause}", pin.name).into())
        }
    }

    pub(super) fn prune(&self, record: &Record) -> Result<()> {
        let _lock = self.lock_images();
        let mut kept = Vec::new();
        for version in record.versions() {
            kept.extend(self.shelf.read_bundle(version.key)?.pins);
        }
        for key in self.shelf.litter(record) {
            for pin in self.shelf.read_bundle(key).unwrap_or_default().pins {
                if kept.iter().all(|other| self.kept_name(other) != self.kept_name(&pin)) {
                    self.release(&pin)?;
                }
            }
            self.shelf.remove_bundle(key);
        }
        record.current.map_or(Ok(()), |version| {
            self.shelf.read_bundle(version.key).map(|it| self.restore_names(&it))
        })
    }

    /// The image goes with its last tag, so one that a user or another app has tagged stays.
    fn release(&self, pin: &Pin) -> Result<()> {
        let tags = || self.image(&pin.id).map(|image| texts(&image["RepoTags"]));
        self.remove_image(&self.kept_name(pin));
        // For podman, one short name may stand for several tags.
        while !tags()?.iter().any(|tag| tag.starts_with(KEPT))
            && self.image(&pin.name)?["Id"] == pin.id
            && self.remove_image(&pin.name)
        {}
        if tags()?.is_empty() {
            self.remove_image(&pin.id);
        }
        Ok(())
    }
}
