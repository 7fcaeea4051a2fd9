//! The listening sockets that we hold for services, so that they outlast each restart.

use super::Runtime;
use super::notes::Topic;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::process::Process;
use crate::plan::Listen;
use crate::policy::JobId;
use crate::sys::{accounts, descriptors, files, pidfd, process, sockets};
use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};

struct Held {
    path: String,
    socket: OwnedFd,
    /// Of the file at `path`, to notice when it is replaced or mounted over.
    inode: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Listeners {
    held: Vec<Held>,
    /// Sockets from before a re-exec, by name, until their jobs claim them.
    pub inherited: Vec<(String, OwnedFd)>,
}

fn inode(path: &str) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .filter(|file| file.file_type().is_socket())
        .map(|file| (file.dev(), file.ino()))
}

impl Listeners {
    pub fn get(&self, path: &str) -> Option<&OwnedFd> {
        self.held.iter().find(|held| held.path == path).map(|held| &held.socket)
    }

    pub fn all(&self) -> impl Iterator<Item = &OwnedFd> {
        self.held.iter().map(|held| &held.socket)
    }

    pub fn take_inherited(&mut self, name: &str) -> Option<OwnedFd> {
        let index = self.inherited.iter().position(|(other, _)| other == name)?;
        Some(self.inherited.swap_remove(index).1)
    }

    pub fn hold(&mut self, path: String, socket: OwnedFd) {
        if self.get(&path).is_none() {
            self.held.push(Held { inode: inode(&path), path, socket });
        }
    }

    /// Closes the others, and removes their files.
    pub fn retain(&mut self, wanted: &dyn Fn(&str) -> bool) {
        self.held.retain(|held| {
            if !wanted(&held.path) && inode(&held.path) == held.inode {
                files::remove(&held.path);
            }
            wanted(&held.path)
        });
    }
}

impl Runtime {
    /// A folder that is not there yet may be a mount to come, so this creates none. Whatever
    /// fails here is tried again, and reported, at the start.
    pub(super) fn listen_early(&mut self, id: JobId) {
        let Some(spec) = self.policy.job(id).map(|job| job.spec.clone()) else { return };
        for listen in spec.listen.iter().filter(|listen| files::exists(files::parent(&listen.path)))
        {
            let _ = self.listen(id, &spec.name, listen);
        }
    }

    pub(super) fn listen(&mut self, id: JobId, job: &str, listen: &Listen) -> Result<()> {
        let path = &listen.path;
        self.listeners.held.retain(|held| {
            held.path != *path || (held.inode.is_some() && held.inode == inode(path))
        });
        if self.listeners.get(path).is_none() {
            files::make_folders(files::parent(path), 0o755)?;
            self.clear_path(id, job, path)?;
            self.listeners.hold(path.clone(), sockets::listen(path)?);
            let _ = files::make_folders(&self.dir.job(job), 0o711);
            let _ =
                files::open(&self.mark_of(job, process::own_pid()), libc::O_WRONLY | libc::O_CREAT);
        }
        let owner = listen.user.as_deref().map(accounts::user).transpose();
        let group = listen.group.as_deref().map(accounts::group).transpose();
        let changed = nix::unistd::chown(
            path.as_str(),
            owner.as_ref().ok().and_then(|owner| Some(owner.as_ref()?.uid)),
            group.clone().ok().flatten(),
        );
        for cause in [owner.err(), group.err(), changed.cannot("change", "its owner").err()]
            .into_iter()
            .flatten()
        {
            self.warn(Topic::Launch(id), &format!("{job}: socket {path}: {cause}"));
        }
        fs::set_permissions(path, Permissions::from_mode(listen.mode))
            .cannot("set the mode of", path)
    }

    /// An empty file that says that the supervisor with this pid bound sockets for the job.
    fn mark_of(&self, job: &str, supervisor: i32) -> String {
        format!("{}/bound-by.{supervisor}", self.dir.job(job))
    }

    /// Removes what is dead at `path`, and nothing that is live or has content. A container
    /// that mounts the socket before it exists leaves an empty folder there.
    fn clear_path(&mut self, id: JobId, job: &str, path: &str) -> Result<()> {
        let Ok(entry) = fs::symlink_metadata(path) else { return Ok(()) };
        if inode(path).is_some() {
            // One that an earlier supervisor bound lives on only in what the service left behind.
            if sockets::listener_at(path)?
                .is_some_and(|binder| !files::exists(&self.mark_of(job, binder)))
            {
                return Err(
                    format!("cannot listen on {path}: another process is listening there").into()
                );
            }
        } else if fs::remove_dir(path).is_ok() {
            return Ok(());
        } else if !entry.is_symlink() && (entry.is_dir() || entry.len() > 0) {
            let name = files::set_aside(path, "displaced")?;
            self.warn(
                Topic::Launch(id),
                &format!("{job}: {path} was no socket; it is set aside as {name}"),
            );
            return Ok(());
        }
        fs::remove_file(path).cannot("remove", path)
    }

    /// Takes back the sockets of an adopted service from the service itself.
    pub(super) fn recover_listeners(&mut self, id: JobId, main: Process) {
        let Some(spec) = self.policy.job(id).map(|job| job.spec.clone()) else { return };
        let missing = |listeners: &Listeners| {
            spec.listen.iter().find(|listen| listeners.get(&listen.path).is_none())
        };
        if missing(&self.listeners).is_none() {
            return;
        }
        let handle = pidfd::open(main.pid).ok().filter(|_| process::stat_of(main).is_some());
        // The service may have moved them to other numbers.
        for number in descriptors::open_numbers(&main.pid.to_string()) {
            let link = fs::read_link(format!("/proc/{}/fd/{number}", main.pid)).unwrap_or_default();
            if link.as_os_str().as_encoded_bytes().starts_with(b"socket:")
                && let Some(socket) =
                    handle.as_ref().and_then(|handle| pidfd::copy_descriptor(handle, number).ok())
                && let Some(path) = sockets::bound_name(&socket)
                && spec.listen.iter().any(|listen| listen.path == path)
            {
                self.listeners.hold(path, socket);
            }
        }
        if let Some(listen) = missing(&self.listeners) {
            let text = format!(
                "{}: socket {} could not be taken back; it is bound anew at the next start",
                spec.name, listen.path
            );
            self.warn(Topic::Launch(id), &text);
        }
    }
}
