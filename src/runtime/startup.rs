//! All that can fail for good, which happens before the loop; and leaving it.

use super::notes::Topic;
use super::reexec::Handover;
use super::token::{Timer, Token, Watcher};
use super::{Runtime, events::Events, exits::Exits};
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::time::Time;
use crate::config::Source;
use crate::protocol::object;
use crate::store::paths::RuntimeDir;
use crate::sys::watchdog::Watchdog;
use crate::sys::{clock, files, limits, process, sockets, spawn};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// Last in line for the OOM killer: killing us would free next to nothing.
const OWN_OOM_SCORE: i32 = -1000;

/// Supervises until a signal says to exit.
pub fn run(dir: RuntimeDir, source: Source) -> Result<()> {
    spawn::block_signals(true);
    spawn::reset_signals();
    // A job with a user of its own must get through our folders to its sockets and files.
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    let mut handover = Handover::take();
    let is_reexec = handover.lock.is_some();
    let lock = handover.lock.take().map_or_else(|| lock(&dir), Ok)?;
    let mut runtime = Runtime::new(dir, source, lock)?;
    spawn::block_signals(false);
    // qemu-user refuses; orphans then go to init, which reaps them as well.
    let _ = nix::sys::prctl::set_child_subreaper(true);
    limits::lift_own().iter().for_each(|text| runtime.warn(Topic::Limits, text));
    runtime.listeners.inherited = handover.sockets;
    runtime.watchdog = handover.watchdog.map(|device| Watchdog::from_open(device, None));
    runtime.bind_control();
    runtime.take_over(!is_reexec);
    if let Some(client) = handover.client.and_then(|client| runtime.admit(client.into(), false)) {
        runtime.log(None, "reexec", concat!("now running release ", env!("CARGO_PKG_VERSION")));
        runtime.reply(client, Ok(object(&mut [("release", env!("CARGO_PKG_VERSION").into())])));
    }
    runtime.accept_clients();
    runtime.serve();
    if runtime.has_stopped() {
        runtime.discard_run_state();
    }
    files::remove(&runtime.dir.file("control"));
    if let Some(watchdog) = runtime.watchdog {
        watchdog.disarm();
    }
    Ok(())
}

fn lock(dir: &RuntimeDir) -> Result<File> {
    if dir.file("control").len() > sockets::MAX_PATH {
        return Err(format!(
            "{}: the runtime folder's path is too long for a socket: the limit is 99 bytes",
            dir.0
        )
        .into());
    }
    files::make_folders(&dir.0, 0o755)?;
    // Whoever owns the folder could plant a plan in it.
    let owner = std::fs::metadata(&dir.0).cannot("examine", &dir.0)?.uid();
    if ![0, nix::unistd::geteuid().as_raw()].contains(&owner) {
        return Err(format!("{}: the runtime folder belongs to another user", dir.0).into());
    }
    let path = dir.file("lock");
    let file = files::open(&path, libc::O_RDWR | libc::O_CREAT).cannot("open", &path)?;
    // A supervisor that has just been killed takes a moment to let go.
    let mut pauses = (0..9).map(|doublings| Duration::from_millis(1 << doublings));
    while let Some(holder) = files::try_lock(&file).cannot("lock", &path)? {
        std::thread::sleep(pauses.next().ok_or_else(|| {
            format!("another stoker is already running in {}, with pid {holder}", dir.0)
        })?);
    }
    Ok(file)
}

/// The path that we were started by. It is not resolved: an upgrade may swap a link.
fn own_program() -> String {
    let name = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let found = process::find_program(&name, &std::env::var("PATH").unwrap_or_default());
    let path = found
        .and_then(|path| std::path::absolute(path).ok())
        .or_else(|| std::env::current_exe().ok());
    path.map_or(name, |path| path.to_string_lossy().into_owned())
}

impl Runtime {
    fn new(dir: RuntimeDir, source: Source, lock: File) -> Result<Self> {
        let watcher = Watcher(mio::Poll::new().cannot("create", "the event loop")?);
        let mut signals =
            signal_hook_mio::v1_0::Signals::new(spawn::HANDLED.map(|signal| signal as i32))
                .cannot("handle", "signals")?;
        watcher
            .0
            .registry()
            .register(&mut signals, Token::Signals.to_mio(), mio::Interest::READABLE)
            .cannot("handle", "signals")?;
        let now = clock::now();
        Ok(Self {
            events: Events::new(&dir),
            exits: Exits::new(&dir),
            dir,
            source,
            boot_id: clock::boot_id(),
            program: own_program(),
            lock,
            now,
            watcher,
            signals,
            timers: [Time::NEVER; Timer::ALL.len()],
            backlog: Vec::new(),
            // So that a client's revision from the last supervisor is not taken for ours.
            revision: now.0 << 10,
            exit: None,
            policy: Default::default(),
            current: Default::default(),
            outputs: Vec::new(),
            muted_outputs: Vec::new(),
            processes: Default::default(),
            listeners: Default::default(),
            control: Default::default(),
            workers: Default::default(),
            loader: Default::default(),
            transaction: None,
            records: None,
            hold_writer: Default::default(),
            upgrade: None,
            problems: Default::default(),
            warnings: Default::default(),
            cgroups: None,
            watchdog: None,
            oom_protected: limits::set_oom_score(OWN_OOM_SCORE).is_ok(),
        })
    }
}
