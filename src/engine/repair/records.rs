//! Remedies for one record.

use super::{Mender, free_name};
use crate::base::error::{Explain, Result};
use crate::engine::copies::{self, Entry, Generation};
use crate::engine::findings::Spare;
use crate::engine::layout::Repair;
use crate::engine::verify;
use crate::engine::{containers, layers};
use crate::sys::files;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};

const UNMOUNTABLE: &str = r#"{"MountType":"damaged","MountDevice":"opts.json.damaged"}"#;

impl Mender<'_> {
    /// What a record holds, in a user's words. Nothing for a cache, which the engine makes again.
    fn content_of(&self, name: &str) -> Option<String> {
        let owner = files::parent(name).rsplit('/').next().unwrap_or_default();
        Some(match self.root.record(name)?.repair {
            Repair::Networks => "the networks".into(),
            Repair::VolumeIndex => "the labels of volumes".into(),
            Repair::VolumeOptions => format!("the options of the volume {owner}"),
            Repair::ImageNames => "the tags of images".into(),
            Repair::Containers => format!("the container {}", containers::label(self.root, owner)),
            Repair::Identity => "the engine's ID".into(),
            Repair::Swarm => "this node's place in its swarm".into(),
            Repair::Copy | Repair::Database | Repair::Layers => self.root.path(name),
            Repair::Caches | Repair::Reserve | Repair::StrayBridges => return None,
        })
    }

    pub(super) fn generation(&self, spare: Spare) -> Generation {
        match spare {
            Spare::Older => Generation::older(self.root).unwrap_or_default(),
            Spare::None | Spare::Current | Spare::Behind => Generation::newest(self.root),
        }
    }

    pub(super) fn restore(&self, name: &str, spare: Spare) -> Result<()> {
        let generation = self.generation(spare);
        let copy = generation.entry(name).ok_or_else(|| format!("the copy of {name} is gone"))?;
        if spare != Spare::Current {
            // A container's name is in the record that is damaged.
            let config = verify::json::decode(copy.text().unwrap_or_default().as_bytes());
            let named = config["Name"].as_str().filter(|_| name.starts_with("containers/"));
            let named = named.map(|name| format!("the container {}", name.trim_start_matches('/')));
            let what = named.or_else(|| self.content_of(name)).unwrap_or_default();
            self.lose(&format!("any last changes to {what}"), None);
        }
        self.put_back(name, copy)
    }

    pub(super) fn put_back(&self, name: &str, copy: Entry<'_>) -> Result<()> {
        self.replace(name, &|draft| {
            match copy.file(self.root) {
                Some(file) => {
                    verify::each_chunk(&mut files::open(&file, libc::O_RDONLY)?, &mut |it| {
                        draft.write_all(it)
                    })?;
                }
                None => draft.write_all(copy.text().unwrap_or_default().as_bytes())?,
            }
            fchown(&*draft, copy.access("user"), copy.access("group"))?;
            draft.set_permissions(Permissions::from_mode(copy.access("mode").unwrap_or(0o600)))
        })?;
        (self.on_change)(&format!("{} is restored from its copy", self.root.path(name)));
        Ok(())
    }

    /// There is no instant without a file, and the one that it replaces is kept.
    pub(super) fn replace(
        &self,
        name: &str,
        fill: &dyn Fn(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.root.path(name);
        let (folder, draft) = (files::parent(&path), format!("{path}.restored"));
        files::make_folders(folder, 0o710)?;
        if name.ends_with("/opts.json") {
            files::make_folders(&format!("{folder}/_data"), 0o755)?;
        }
        let file =
            files::open(&draft, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_NOFOLLOW);
        let written = file.and_then(|mut file| fill(&mut file).and_then(|()| file.sync_all()));
        written.inspect_err(|_| files::remove(&draft)).cannot("write", &draft)?;
        if !verify::is_absent(&path) {
            let aside = free_name(&format!("{path}.damaged"));
            // A folder can have no second name.
            let kept = fs::hard_link(&path, &aside).or_else(|_| fs::rename(&path, &aside));
            kept.cannot("set aside", &path)?;
            (self.on_change)(&format!("{path} is kept as {aside}"));
        }
        fs::rename(&draft, &path).cannot("replace", &path)?;
        files::flush(folder)
    }

    pub(super) fn rebuild(&self, name: &str) -> Result<()> {
        let (path, folder) = (self.root.path(name), name.trim_start_matches("overlay2/"));
        while let Some(file) = layers::obstacle(self.root, folder) {
            fs::remove_file(&file).cannot("remove", &file)?;
        }
        files::make_folders(&format!("{path}/diff"), 0o755)?;
        files::make_folders(&format!("{path}/work"), 0o700)?;
        let link = layers::link_of(self.root, folder).map(|link| self.root.path(&link));
        if let Some(link) = link.filter(|link| verify::is_absent(link)) {
            files::make_folders(files::parent(&link), 0o700)?;
            std::os::unix::fs::symlink(format!("../{folder}/diff"), &link)
                .cannot("create", &link)?;
        }
        (self.on_change)(&format!("{path} can be mounted again"));
        Ok(())
    }

    pub(super) fn set_aside(&self, name: &str) -> Result<()> {
        self.content_of(name).inspect(|what| self.lose(what, None));
        let path = self.root.path(name);
        let file_name = path.rsplit('/').next().unwrap_or_default();
        self.keep(&path, files::parent(&path), &format!("{file_name}.damaged"))?;
        copies::forget(self.root, &|other| other == name)
    }

    pub(super) fn disable_volume(&self, name: &str) -> Result<()> {
        let what = self.content_of(name).unwrap_or_default();
        self.lose(
            &format!("{what}, which cannot be mounted until its opts.json is written again"),
            None,
        );
        self.replace(name, &|draft| draft.write_all(UNMOUNTABLE.as_bytes()))
    }
}
