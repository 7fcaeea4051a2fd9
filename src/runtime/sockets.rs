//! The listening sockets that we hold for services, so that they outlast each restart.

use super::reactor::Reactor;
use super::token::Token;
use crate::base::error::{Explain, Result};
use crate::base::process::Process;
use crate::plan::{Listen, Socket};
use crate::policy::{Job, JobEvent, Topic};
use crate::store::paths::RuntimeDir;
use crate::sys::{descriptors, files, network, process, sockets};
use nix::poll::PollFlags;
use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};

struct Held {
    address: String,
    socket: OwnedFd,
    /// Of its file, if it has one, to notice when that is replaced or mounted over.
    inode: Option<(u64, u64)>,
}

pub struct Sockets {
    dir: RuntimeDir,
    held: Vec<Held>,
}

fn inode(path: &str) -> Option<(u64, u64)> {
    let file = fs::metadata(path).ok().filter(|_| path.starts_with('/'))?;
    (file.file_type().is_socket() || file.file_type().is_fifo()).then(|| (file.dev(), file.ino()))
}

/// One read takes all that a pipe holds.
fn empty(fifo: &OwnedFd) {
    if descriptors::is_ready(fifo, PollFlags::POLLIN) {
        let _ = nix::unistd::read(fifo, &mut vec![0; 64 << 10]);
    }
}

/// Without IPv6, the socket for every address is bound to every IPv4 address.
fn is_named(listen: &Listen, name: &str) -> bool {
    listen.address == name
        || (listen.kind == Socket::Fifo
            && inode(name).is_some()
            && inode(name) == inode(&listen.address))
        || (!listen.v6only && listen.address.replace(" [::]:", " 0.0.0.0:") == name)
}

impl Sockets {
    pub fn new(dir: RuntimeDir) -> Self {
        Self { dir, held: Vec::new() }
    }

    fn get(&self, listen: &Listen) -> Option<&OwnedFd> {
        self.held.iter().find(|held| held.address == listen.address).map(|held| &held.socket)
    }

    pub fn of(&self, job: &Job) -> Vec<&OwnedFd> {
        job.spec.listen.iter().filter_map(|listen| self.get(listen)).collect()
    }

    /// The sockets that a new main process gets. The calls in its other FIFOs are answered by this start.
    pub fn take_for_start(&self, job: &Job) -> Vec<&OwnedFd> {
        let mut passed = Vec::new();
        for listen in &job.spec.listen {
            match self.get(listen) {
                Some(fifo) if listen.wake_only => empty(fifo),
                socket => passed.extend(socket),
            }
        }
        passed
    }

    pub fn all(&self) -> impl Iterator<Item = &OwnedFd> {
        self.held.iter().map(|held| &held.socket)
    }

    fn hold(&mut self, address: &str, socket: OwnedFd) {
        if self.held.iter().all(|held| held.address != address) {
            self.held.push(Held { inode: inode(address), address: address.into(), socket });
        }
    }

    /// For one that came across a re-exec, or back from its service.
    pub fn inherit(&mut self, listens: &[&Listen], name: &str, socket: OwnedFd) {
        let exact = listens.iter().find(|listen| listen.address == name);
        let listen = exact.or(listens.iter().find(|listen| is_named(listen, name)));
        self.hold(listen.map_or(name, |listen| &listen.address), socket);
    }

    /// Closes the others, and removes their files.
    pub fn retain(&mut self, reactor: &Reactor, wanted: &dyn Fn(&str) -> bool) {
        self.held.retain(|held| {
            let is_wanted = wanted(&held.address);
            if !is_wanted {
                reactor.unwatch(&held.socket);
            }
            if !is_wanted && held.inode.is_some() && inode(&held.address) == held.inode {
                files::remove(&held.address);
            }
            is_wanted
        });
    }

    /// A folder that is not there yet may be a mount to come, so this creates none. Whatever
    /// fails here is tried again, and reported, at the start.
    pub fn listen_early(&mut self, reactor: &mut Reactor, job: &Job) {
        for listen in &job.spec.listen {
            if listen.path().is_none_or(|path| files::exists(files::parent(path))) {
                let _ = self.listen_on(reactor, job, listen);
            }
        }
    }

    pub fn listen(&mut self, reactor: &mut Reactor, job: &Job) -> Result<()> {
        job.spec.listen.iter().try_for_each(|listen| self.listen_on(reactor, job, listen))
    }

    pub fn await_client(&mut self, reactor: &mut Reactor, job: &Job) -> Result<()> {
        self.listen(reactor, job)?;
        self.of(job).into_iter().try_for_each(|socket| {
            reactor.unwatch(socket);
            reactor.watch(socket, Token::Connection(job.id))
        })
    }

    /// After the first client, the others are the service's business.
    pub fn hear_connection(&self, reactor: &mut Reactor, job: &Job) {
        let sockets = self.of(job);
        if !job.is_at_rest()
            || sockets.iter().any(|socket| descriptors::is_ready(socket, PollFlags::POLLIN))
        {
            sockets.into_iter().for_each(|socket| reactor.unwatch(socket));
            reactor.tell_job(job.id, JobEvent::Connected);
        }
    }

    fn listen_on(&mut self, reactor: &mut Reactor, job: &Job, listen: &Listen) -> Result<()> {
        let (name, address) = (job.name(), &listen.address);
        let Some(path) = listen.path() else {
            if self.get(listen).is_none() {
                let parsed = address
                    .get(4..)
                    .and_then(|address| address.parse().ok())
                    .ok_or("no address")?;
                let socket = network::bind(parsed, listen.kind == Socket::Tcp, listen.v6only);
                self.hold(address, socket.cannot("listen on", address)?);
            }
            return Ok(());
        };
        self.held.retain(|held| {
            held.address != path || (held.inode.is_some() && held.inode == inode(path))
        });
        if self.get(listen).is_none() {
            files::make_folders(files::parent(path), 0o755)?;
            let socket = if listen.kind == Socket::Fifo {
                files::open_fifo(path, libc::O_RDWR)?.into()
            } else {
                self.clear_path(reactor, job, listen)?;
                if listen.kind == Socket::Stream {
                    sockets::listen(path)?
                } else {
                    sockets::bind_datagram(path)?
                }
            };
            self.hold(path, socket);
            let _ = files::make_folders(&self.dir.job(name), 0o711);
            let _ = files::open(
                &self.mark_of(name, process::own_pid()),
                libc::O_WRONLY | libc::O_CREAT,
            );
        }
        fs::set_permissions(path, Permissions::from_mode(listen.mode))
            .cannot("set the mode of", path)
    }

    /// An empty file that says that the supervisor with this pid bound sockets for the job.
    fn mark_of(&self, job: &str, supervisor: i32) -> String {
        format!("{}/bound-by.{supervisor}", self.dir.job(job))
    }

    /// Removes what is dead at the path, and nothing that is live or has content. A container
    /// that mounts the socket before it exists leaves an empty folder there.
    fn clear_path(&self, reactor: &mut Reactor, job: &Job, listen: &Listen) -> Result<()> {
        let (name, path) = (job.name(), &listen.address);
        let Ok(entry) = fs::symlink_metadata(path) else { return Ok(()) };
        if inode(path).is_some() {
            // One that an earlier supervisor bound lives on only in what the service left behind.
            if sockets::listener_at(path)?
                .is_some_and(|binder| !files::exists(&self.mark_of(name, binder)))
            {
                return Err(
                    format!("cannot listen on {path}: another process is listening there").into()
                );
            }
        } else if fs::remove_dir(path).is_ok() {
            return Ok(());
        } else if !entry.is_symlink() && (entry.is_dir() || entry.len() > 0) {
            let aside = files::set_aside(path, "displaced")?;
            reactor.warn(
                Topic::Launch(job.id),
                format!("{name}: {path} was no socket; it is set aside as {aside}"),
            );
            return Ok(());
        }
        fs::remove_file(path).cannot("remove", path)
    }

    /// Takes back the sockets of an adopted service from the service itself.
    pub fn recover(&mut self, reactor: &mut Reactor, job: &Job, main: Process) {
        let (fifos, listens): (Vec<&Listen>, Vec<_>) =
            job.spec.listen.iter().partition(|listen| listen.kind == Socket::Fifo);
        // Whatever fails here is tried again, and reported, at the next start.
        fifos.into_iter().for_each(|fifo| drop(self.listen_on(reactor, job, fifo)));
        if listens.iter().all(|listen| self.get(listen).is_some()) {
            return;
        }
        sockets::copy_sockets(main, &mut |socket| {
            if let Some(name) = sockets::bound_name(&socket)
                .filter(|name| listens.iter().any(|listen| is_named(listen, name)))
            {
                self.inherit(&listens, &name, socket);
            }
        });
        if let Some(listen) = listens.iter().find(|listen| self.get(listen).is_none()) {
            let (name, address) = (job.name(), &listen.address);
            let text = format!(
                "{name}: socket {address} could not be taken back; it is bound anew at the next start"
            );
            reactor.warn(Topic::Launch(job.id), text);
        }
    }
}
