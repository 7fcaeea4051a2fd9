//! Carries out a repair. It only ever renames, and can be run again from any point.

use super::{Launch, Report, say};
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::base::text::expand;
use crate::plan::{Remedy, Repair};
use crate::policy::{NOT_APPLICABLE, loss_of};
use crate::protocol::Loss;
use crate::store::losses;
use crate::sys::{clock, files};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

/// A copy is held in memory on its way, and takes room on the flash for good.
const MAX_COPY: u64 = 16 << 20;
const MAX_LINKS: usize = 40;

/// Says whether there was anything there.
fn move_aside(path: &str) -> Result<bool> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(false);
    }
    say(&format!("{path} is set aside as {}", files::set_aside(path, "damaged")?));
    files::flush(files::parent(path))?;
    Ok(true)
}

/// The owner and the mode, if they differ. FAT has neither to set.
fn copy_access(from: &str, to: &str) {
    let access = |path| fs::metadata(path).ok().map(|file| (file.uid(), file.gid(), file.mode()));
    if let Some((user, group, mode)) = access(from).filter(|wanted| access(to) != Some(*wanted)) {
        let _ = std::os::unix::fs::chown(to, Some(user), Some(group));
        let _ = fs::set_permissions(to, fs::Permissions::from_mode(mode));
    }
}

/// The file that a link stands for. As with the kernel's `protected_symlinks`, a link that a user has
/// made is followed only to what is that user's own, or it could have root overwrite any file.
fn behind_links(path: &str) -> String {
    let mut path = PathBuf::from(path);
    for _ in 0..MAX_LINKS {
        let (Ok(link), Ok(target)) = (fs::symlink_metadata(&path), fs::read_link(&path)) else {
            break;
        };
        let target = path.with_file_name("").join(target);
        let folder = target.parent().and_then(|folder| fs::metadata(folder).ok());
        if link.uid() != 0 && folder.is_none_or(|folder| folder.uid() != link.uid()) {
            break;
        }
        path = target;
    }
    path.to_string_lossy().into()
}

impl Launch<'_> {
    pub(super) fn repair(self, repair: &Repair) -> Result<i32> {
        let mut found = false;
        match &repair.remedy {
            Remedy::Command(command) => return self.exec(command, true, &[]),
            Remedy::MoveAside(paths) => {
                for path in self.resolve(paths)? {
                    if fs::symlink_metadata(&path).is_ok() {
                        self.record_loss_of(repair);
                    }
                    found |= move_aside(&path)?;
                }
            }
            Remedy::Restore(paths) => {
                for path in self.resolve(paths)? {
                    found |= self.restore(repair, &path)?;
                }
            }
            Remedy::Step(_) | Remedy::Restart(_) => {}
        }
        Ok(if found { 0 } else { NOT_APPLICABLE })
    }

    fn record_loss_of(self, repair: &Repair) {
        loss_of(repair, &self.job.spec.name).into_iter().for_each(|loss| self.record_loss(loss));
    }

    /// Call it before the act, so that no power cut can hide the loss. The supervisor stores one
    /// later that the state folder does not take now.
    pub(super) fn record_loss(self, loss: Loss) {
        let loss = Loss { time: clock::date(), ..loss };
        if self.state_known {
            let _ = losses::record(self.state_dir, &loss);
        }
        Report::Lost(loss).send(self.channel);
    }

    /// A variable that is not set must not make a path into another.
    fn resolve(self, paths: &[String]) -> Result<Vec<String>> {
        let env = self.environment(None, &[])?;
        let resolve = |path: &String| {
            let is_set = |name| expand::lookup(&env, name).is_some_and(|value| !value.is_empty());
            let whole =
                expand::command(&[String::new(), path.clone()], &env).pop().unwrap_or_default();
            let whole = whole.trim_end_matches('/');
            if expand::pieces(path).iter().all(|(_, name)| name.is_none_or(is_set))
                && whole.starts_with('/')
            {
                return Ok(whole.into());
            }
            Err(format!("{path} is no absolute path with the service's variables").into())
        };
        paths.iter().map(resolve).collect()
    }

    fn copy_of(self, path: &str) -> String {
        let name = path.rsplit('/').next().unwrap_or_default();
        format!("{}/restore/{:016x}-{name}", self.state_dir, fingerprint::of(path.as_bytes()))
    }

    /// After a good start. Nothing here is worth keeping the service from being ready.
    pub(super) fn keep_copies(self) -> Result<i32> {
        for repair in self.job.spec.repairs.iter().filter(|_| self.state_known) {
            if let Remedy::Restore(paths) = &repair.remedy
                && let Err(cause) = self
                    .resolve(paths)
                    .and_then(|paths| paths.iter().try_for_each(|path| self.keep(path)))
            {
                say(&format!("no copy is kept for the repair {}: {cause}", repair.name));
            }
        }
        Ok(0)
    }

    fn keep(self, path: &str) -> Result<()> {
        if !files::exists(path) {
            return Ok(());
        }
        let (bytes, copy) =
            (files::read(path, MAX_COPY + 1).cannot("read", path)?, self.copy_of(path));
        if bytes.len() as u64 > MAX_COPY {
            return Err(format!("{path} is too large: the limit is 16 MiB").into());
        }
        if !files::read(&copy, MAX_COPY).is_ok_and(|kept| kept == bytes) {
            // The file may owe its privacy to the folder that it is in.
            files::make_folders(self.state_dir, 0o755)?;
            files::make_folders(files::parent(&copy), 0o700)?;
            files::replace_durably(&copy, &bytes)?;
        }
        copy_access(path, &copy);
        Ok(())
    }

    /// The good copy is on the disk before the damaged file is moved.
    fn restore(self, repair: &Repair, path: &str) -> Result<bool> {
        let (copy, path) = (self.copy_of(path), &behind_links(path));
        let Ok(good) = files::read(&copy, MAX_COPY) else { return Ok(false) };
        if files::read(path, MAX_COPY + 1).is_ok_and(|present| present == good) {
            return Ok(false);
        }
        let draft = format!("{path}.restored");
        files::replace_durably(&draft, &good)?;
        copy_access(&copy, &draft);
        self.record_loss_of(repair);
        move_aside(path)?;
        fs::rename(&draft, path).cannot("restore", path)?;
        say(&format!("{path} is restored from the last good start"));
        Ok(true)
    }
}
