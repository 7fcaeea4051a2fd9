//! One supervisor with a number of stand-in engines, each of which has a bounded log on tmpfs.

use crate::{Lab, procfs};
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{self, ControlMessageOwned, MsgFlags, UnixCredentials, sockopt};
use nix::unistd::Pid;
use std::io::IoSliceMut;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

/// A quiet engine: it logs ten lines, and says that it runs.
pub const QUIET: &str = "flood=1000 ready";
/// Half of stoker's default bound, which is also kept in two files.
const LOG_FILE_SIZE: u32 = 128 << 10;
/// runit and s6 restart at once what has run for a second.
pub const LIKE_THE_PEERS: &str = "backoff.reset = '1s'";

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Stoker,
    Runit,
    S6,
}

impl Contender {
    pub const ALL: [Self; 3] = [Self::Stoker, Self::Runit, Self::S6];

    pub fn name(self) -> &'static str {
        ["stoker", "runit", "s6"][self as usize]
    }
}

pub struct Rig<'a> {
    lab: &'a Lab,
    contender: Contender,
    runtime: PathBuf,
    /// Holds the configuration, and stoker's state folder.
    pub disk: PathBuf,
    /// Each engine reports here by itself, so that no supervisor's word is taken for it.
    reports: UnixDatagram,
    root: Option<Pid>,
    count: usize,
    engines: Vec<Pid>,
}

impl<'a> Rig<'a> {
    /// `actions` are the engine's arguments, and `keys` are more lines for each of stoker's services.
    pub fn new(
        lab: &'a Lab,
        contender: Contender,
        count: usize,
        actions: &str,
        keys: &str,
    ) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = NEXT.fetch_add(1, Ordering::Relaxed).to_string();
        let (runtime, disk) = (lab.tmpfs.join(&name), lab.disk.join(&name));
        for folder in [&runtime, &disk.join("config"), &disk.join("state")] {
            fs::create_dir_all(folder).expect("a scratch folder");
        }
        let reports = UnixDatagram::bind(runtime.with_extension("sock")).expect("a socket");
        socket::setsockopt(&reports, sockopt::PassCred, &true).expect("ask for credentials");
        reports.set_read_timeout(Some(Duration::from_secs(120))).expect("set a timeout");
        let rig =
            Self { lab, contender, runtime, disk, reports, root: None, count, engines: Vec::new() };
        match contender {
            Contender::Stoker => rig.write_configuration(actions, keys),
            Contender::Runit => rig.write_service_folders(actions, "svlogd -t ."),
            Contender::S6 => {
                rig.write_service_folders(actions, &format!("s6-log n1 s{LOG_FILE_SIZE} t ."));
            }
        }
        rig
    }

    /// Started, and at rest.
    pub fn running(lab: &'a Lab, contender: Contender, count: usize, keys: &str) -> Self {
        let mut rig = Self::new(lab, contender, count, QUIET, keys);
        rig.start();
        settle();
        rig
    }

    fn write_configuration(&self, actions: &str, keys: &str) {
        let (engine, socket) = (&self.lab.engine, self.runtime.with_extension("sock"));
        let actions: Vec<&str> = actions.split(' ').collect();
        let actions = actions.join("', '");
        let mut text =
            format!("[supervisor]\ncgroup = 'off'\nstate_dir = {:?}\n", self.disk.join("state"));
        for index in 0..self.count {
            text += &format!("[service.s{index}]\ncommand = [{engine:?}, '{actions}']\n");
            text += &format!("env.NOTIFY_SOCKET = {socket:?}\n{keys}\n");
        }
        self.configure("10-services", &text);
    }

    pub fn configure(&self, name: &str, text: &str) {
        fs::write(self.disk.join(format!("config/{name}.toml")), text).expect("write a file");
    }

    /// The definitions are links to the disk, so that tmpfs holds only what the supervisor writes.
    fn write_service_folders(&self, actions: &str, logger: &str) {
        // s6 restarts at once only what has said that it is ready.
        let ready = if self.contender == Contender::S6 { "echo >&3\n" } else { "" };
        let files = [
            ("run", format!("#!/bin/sh\n{ready}exec {:?} {actions} 2>&1\n", self.lab.engine)),
            ("notification-fd", "3\n".into()),
            ("log/run", format!("#!/bin/sh\nexec {logger}\n")),
            ("log/config", format!("s{LOG_FILE_SIZE}\nn1\n")),
        ];
        for (name, text) in files {
            let file = self.disk.join(name.replace('/', "-"));
            fs::write(&file, text).expect("write a file");
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).expect("set a mode");
            for index in 0..self.count {
                let service = self.runtime.join(format!("s{index}"));
                fs::create_dir_all(service.join("log")).expect("a service folder");
                symlink(&file, service.join(name)).expect("a link");
            }
        }
        // runsvdir sleeps for a second before it scans a folder that has only just changed.
        let earlier = SystemTime::now() - Duration::from_secs(60);
        let folder = fs::File::open(&self.runtime).expect("open a folder");
        folder.set_modified(earlier).expect("set a time");
    }

    pub fn stoker(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.lab.stoker);
        command.args(words).arg("--runtime-dir").arg(&self.runtime);
        command.arg("--config").arg(self.disk.join("config")).env_clear().stdout(Stdio::null());
        command
    }

    fn peer(&self, program: &str) -> Command {
        let programs = self.lab.peers.join("usr/bin");
        let mut command = Command::new(programs.join(program));
        command.arg(&self.runtime).env_clear().env("PATH", programs);
        command.env("NOTIFY_SOCKET", self.runtime.with_extension("sock"));
        if self.contender == Contender::S6 {
            let folders =
                ["lib", "usr/lib"].map(|lib| self.lab.peers.join(lib).join("x86_64-linux-gnu"));
            let folders = folders.iter().filter(|folder| folder.exists());
            command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).expect("a path"));
        }
        command
    }

    /// Returns the milliseconds until every engine has reported.
    #[expect(clippy::zombie_processes, reason = "`drop` reaps it with its family")]
    pub fn start(&mut self) -> f64 {
        let mut command = match self.contender {
            Contender::Stoker => self.stoker(&["run"]),
            Contender::Runit => self.peer("runsvdir"),
            Contender::S6 => self.peer("s6-svscan"),
        };
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let began = Instant::now();
        let child = command.spawn().expect("start the supervisor");
        self.root = Some(Pid::from_raw(child.id().cast_signed()));
        self.engines = (0..self.count).map(|_| self.next_report()).collect();
        milliseconds_since(began)
    }

    pub fn next_report(&self) -> Pid {
        let (mut text, mut control) = ([0; 16], nix::cmsg_space!(UnixCredentials));
        let (socket, mut buffers) = (self.reports.as_raw_fd(), [IoSliceMut::new(&mut text)]);
        let message =
            socket::recvmsg::<()>(socket, &mut buffers, Some(&mut control), MsgFlags::empty());
        let message = message.unwrap_or_else(|cause| {
            panic!("no engine reported under {}: {cause}", self.contender.name())
        });
        match message.cmsgs().expect("credentials").next() {
            Some(ControlMessageOwned::ScmCredentials(sender)) => Pid::from_raw(sender.pid()),
            _ => panic!("a report has no sender"),
        }
    }

    /// Kills the oldest engine, and returns the milliseconds until its successor has reported.
    pub fn kill_oldest(&mut self) -> f64 {
        let oldest = self.engines.remove(0);
        let began = Instant::now();
        kill(oldest, Signal::SIGKILL).expect("kill an engine");
        self.engines.push(self.next_report());
        milliseconds_since(began)
    }

    pub fn root(&self) -> Pid {
        self.root.expect("a started rig")
    }

    /// The supervisor's own processes, loggers included.
    pub fn processes(&self) -> Vec<Pid> {
        let mut family = procfs::family(self.root());
        family.retain(|pid| procfs::name(*pid) != procfs::ENGINE);
        family
    }

    pub fn tmpfs_kib(&self) -> f64 {
        blocks(&self.runtime) as f64 / 2.0
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        if let Some(root) = self.root {
            procfs::kill_all(&procfs::family(root));
        }
        for folder in [&self.runtime, &self.disk] {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn blocks(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| blocks(&entry.path()))
            .sum(),
        Ok(found) if found.is_file() => found.blocks(),
        _ => 0,
    }
}

/// Long enough for what follows a start or an exit to be over, and for a restart to be immediate.
pub fn settle() {
    thread::sleep(Duration::from_millis(1500));
}

pub fn milliseconds_since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1e3
}
