//! From a compose file to a version that is whole on the disk. No container is touched.

use super::compose::Compose;
use super::processor::Processor;
use super::services::{self, Service};
use super::{Site, images, logs};
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::base::text as plain;
use crate::engine::tending::describe::text;
use crate::policy::apps::{Record, Source, Stamp, Version};
use crate::protocol::texts;
use crate::store::apps::{Bundle, Pin};
use crate::sys::files;
use serde_json::Value;
use std::os::unix::fs::FileExt;

/// An archive ends with its list of images, or with a checksum if it is compressed.
const ARCHIVE_TAIL: u64 = 64 << 10;

fn read_files(compose: &str, archives: &[String]) -> Result<Bundle> {
    let read = |path: &str| plain::read(path).map_err(|error| error.in_file(path));
    let folder = files::parent(compose).to_owned();
    Ok(Bundle {
        compose: read(compose)?.ok_or_else(|| format!("{compose}: no such file"))?,
        dotenv: read(&format!("{folder}/.env"))?.unwrap_or_default(),
        folder,
        archives: archives.into(),
        ..Bundle::default()
    })
}

fn add_tail(digest: u64, archive: &str) -> Option<u64> {
    let file = files::open(archive, libc::O_RDONLY | libc::O_NONBLOCK).ok()?;
    let length = file.metadata().ok()?.len();
    let mut tail = vec![0; length.min(ARCHIVE_TAIL).try_into().ok()?];
    file.read_exact_at(&mut tail, length.saturating_sub(ARCHIVE_TAIL)).ok()?;
    Some(fingerprint::extend(digest ^ length, &tail))
}

/// A path that is relative to the compose file moves with it. It would leave its data behind, or be
/// gone after a reboot.
fn check_paths(new: &Bundle, old: &Bundle) -> Result<()> {
    let is_passing = (new.folder.clone() + "/").starts_with("/tmp/")
        || files::open(&new.folder, libc::O_RDONLY).is_ok_and(|it| files::is_in_ram(&it));
    let folder = format!(" {}/", new.folder);
    let mounts = new.resolved.lines().filter(|line| !line.contains(" context: "));
    for rest in mounts.filter_map(|line| line.split_once(&folder)?.1.split(':').next()) {
        let (path, was) = (format!("{}/{rest}", new.folder), format!("{}/{rest}", old.folder));
        let fault = if new.folder == old.folder || !new.compose.contains(&format!("./{rest}")) {
            continue;
        } else if !files::exists(&path) && files::exists(&was) && old.resolved.contains(&was) {
            format!("has been {was}, and would become the empty folder {path}")
        } else if is_passing && !old.folder.is_empty() {
            format!("is {path}, which would be gone after a reboot")
        } else {
            continue;
        };
        return Err(format!("./{rest} {fault}; give a whole path that lasts").into());
    }
    Ok(())
}

struct Fetch<'a> {
    site: &'a Site,
    compose: Compose<'a>,
    source: &'a Source,
    bundle: Bundle,
    /// The version that it follows, or is made again from.
    base: Bundle,
    /// The images that the engine had before, and the names that have been loaded or pulled since.
    known: Vec<String>,
    loaded: Vec<String>,
    pulled: Vec<String>,
}

impl Site {
    pub(super) fn stamp(&self) -> Stamp {
        let Bundle { compose, dotenv, .. } =
            read_files(&self.plan.compose, &[]).unwrap_or_default();
        Stamp {
            compose: fingerprint::of((compose + &dotenv).as_bytes()),
            archives: self
                .plan
                .images
                .iter()
                .map(String::as_str)
                .try_fold(fingerprint::EMPTY, add_tail)
                .unwrap_or(0),
        }
    }

    pub(super) fn fetch(&self, source: &Source, record: &Record) -> Result<Version> {
        let current =
            record.current.and_then(|it| self.shelf.read_bundle(it.key).ok()).unwrap_or_default();
        let (mut bundle, shown) = match source {
            Source::Configured => {
                (read_files(&self.plan.compose, &self.plan.images)?, self.plan.compose.as_str())
            }
            Source::Files { compose, images } => {
                images
                    .iter()
                    .try_for_each(|it| std::fs::metadata(it).map(drop).cannot("read", it))?;
                (read_files(compose, images)?, compose.as_str())
            }
            Source::Again(version) => (self.shelf.read_bundle(version.key)?, "its compose file"),
        };
        let (compose, variables) = (Compose::new(self, "fetch"), self.digest_of_variables());
        let base = if let Source::Again(_) = source { bundle.clone() } else { current.clone() };
        let names = match source {
            // Its folder may be gone, with the files that it names.
            Source::Again(version) if version.variables == variables => {
                base.pins.iter().map(|pin| pin.service.clone()).collect()
            }
            _ => compose.resolve(&mut bundle, shown)?,
        };
        if names.is_empty() {
            return Err(format!("{shown} has no service").into());
        }
        check_paths(&bundle, &base)?;

        let _lock = self.lock_images();
        let known = self.call("GET", "/images/json")?;
        let known =
            known.as_array().into_iter().flatten().map(|image| text(&image["Id"]).into()).collect();
        let mut fetch = Fetch {
            site: self,
            compose,
            source,
            bundle,
            base,
            known,
            loaded: Vec::new(),
            pulled: Vec::new(),
        };
        let key = fetch.pin_all(&names).and_then(|()| fetch.store());
        let key = key.inspect_err(|_| fetch.take_back(&current))?;
        let Bundle { resolved, pins, .. } = &fetch.bundle;
        let effect = pins.iter().fold(fingerprint::of(resolved.as_bytes()), |sum, pin| {
            fingerprint::extend(sum, pin.id.as_bytes())
        });
        Ok(Version { key, effect, variables, ..Version::default() })
    }
}

impl Fetch<'_> {
    fn pin_all(&mut self, names: &[String]) -> Result<()> {
        let resolved = self.bundle.resolved.clone();
        let mut services = services::of(&resolved);
        services.retain(|service| names.iter().any(|name| name == service.name));
        if let Some(service) = services.iter().find(|service| !images::is_name(service.image)) {
            return Err(format!(
                "the service {} names no valid image, and stoker builds none",
                service.name
            )
            .into());
        }
        if !matches!(self.source, Source::Again(_)) {
            for archive in self.bundle.archives.iter().filter(|it| files::exists(it)) {
                self.site.load(archive, &mut self.loaded)?;
            }
        }
        // A later load may move the tags of those that are here.
        let found: Vec<Value> = services.iter().map(|it| self.find(it)).collect::<Result<_>>()?;
        let info = self.site.call("GET", "/info")?;
        let (machine, mut pins) = (text(&info["Architecture"]), Vec::new());
        for (service, image) in services.iter().zip(found) {
            let image = if image.is_null() { self.obtain(service)? } else { image };
            let is_foreign = |it: &Processor<'_>| !service.has("platform") && !it.runs_on(machine);
            if let Some(Processor { architecture, variant }) =
                Processor::of(&image).filter(is_foreign)
            {
                return Err(format!(
                    "the image {} is for another processor: {architecture}{variant}, and not {machine}",
                    service.image
                )
                .into());
            }
            pins.push(self.pin(service, &image));
        }
        self.bundle.pins = pins;
        Ok(())
    }

    fn earlier(&self, service: &Service<'_>) -> Option<Pin> {
        self.base.pins.iter().find(|pin| pin.name == service.image).cloned()
    }

    /// The image of a service, or null if this device has never had it.
    fn find(&mut self, service: &Service<'_>) -> Result<Value> {
        let (site, name) = (self.site, service.image);
        let image = site.image(name)?;
        let Some(earlier) = self.earlier(service) else { return Ok(image) };
        match self.source {
            Source::Again(_) => site.bring_back(&earlier, &self.base, &self.compose)?,
            _ if image.is_null() => {}
            // With no archive given, its registry may have a newer image under the same tag.
            Source::Files { images, .. }
                if images.is_empty() && earlier.origin.is_some() && image["Id"] == earlier.id =>
            {
                match self.pull(service) {
                    Err(cause) if self.bundle.resolved == self.base.resolved => return Err(cause),
                    Err(cause) => {
                        logs::say("stoker", &format!("{cause}; the image that is here stays"))
                    }
                    Ok(()) => {}
                }
                return site.image(name);
            }
            Source::Files { .. } | Source::Configured => return Ok(image),
        }
        site.image(&earlier.id)
    }

    fn pull(&mut self, service: &Service<'_>) -> Result<()> {
        if !self.pulled.iter().any(|name| name == service.image) {
            self.compose.pull(&self.bundle, service.name, service.image)?;
            self.pulled.push(service.image.into());
        }
        Ok(())
    }

    fn obtain(&mut self, service: &Service<'_>) -> Result<Value> {
        let (site, name) = (self.site, service.image);
        let mut unloaded = String::new();
        for archive in &site.plan.images {
            let is_loaded = *self.source == Source::Configured && files::exists(archive);
            if !is_loaded
                && !site.has_image(name)?
                && let Err(cause) = site.load(archive, &mut self.loaded)
            {
                unloaded = format!("{cause}; ");
            }
        }
        if !site.has_image(name)? {
            self.pull(service).map_err(|cause| unloaded + &cause)?;
        }
        Some(site.image(name)?).filter(|image| !image.is_null()).ok_or_else(|| {
            format!("the image {name} is absent, and Compose has not pulled it").into()
        })
    }

    fn pin(&self, service: &Service<'_>, image: &Value) -> Pin {
        let (name, id) = (service.image, text(&image["Id"]));
        // containerd's store makes up a digest for an image that no registry has.
        let names_registry =
            name.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']));
        let is_pulled = self.pulled.iter().any(|it| it == name)
            || (names_registry && !self.loaded.iter().any(|it| it.starts_with(name)));
        let origin = match self.earlier(service).filter(|earlier| earlier.id == id) {
            Some(earlier) => earlier.origin,
            None => texts(&image["RepoDigests"])
                .into_iter()
                .find(|it| is_pulled && !it.starts_with(images::KEPT)),
        };
        Pin { service: service.name.into(), name: name.into(), id: id.into(), origin }
    }

    /// The bundle goes first, since it is how a prune knows of the images.
    fn store(&self) -> Result<u64> {
        let key = self.site.shelf.write_bundle(&self.bundle)?;
        self.bundle.pins.iter().try_for_each(|pin| self.site.keep_image(pin))?;
        self.site.flush().map(|()| key)
    }

    /// Leaves the engine's images as they were.
    fn take_back(&self, current: &Bundle) {
        for name in self.loaded.iter().chain(&self.pulled).filter(|name| images::is_name(name)) {
            let id = self.site.image(name).unwrap_or_default()["Id"].take();
            if !self.known.iter().any(|known| id == *known) {
                self.site.remove_image(name);
            }
        }
        if !(self.loaded.is_empty() && self.pulled.is_empty()) {
            self.site.restore_names(current);
        }
    }
}
