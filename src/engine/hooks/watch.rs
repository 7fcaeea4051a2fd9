//! `engine-watch`, which looks after the copies and the containers once the engine is up, and the
//! probe of containerd.

use super::setup::Setup;
use super::{Call, Message, Notes, log, shutdown};
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::base::text::{has_word, one_line};
use crate::base::time::Span;
use crate::engine::layout::DataRoot;
use crate::engine::repair::eviction;
use crate::engine::scrub::scrub;
use crate::engine::{api, containers, copies, disk, ledger, reserve, watcher};
use crate::store::paths::RuntimeDir;
use crate::sys::{clock, files, process, spawn};
use nix::sys::signal::Signal;
use std::time::Duration;

/// The engine has become ready. It holds the pids of containers that were gone already then.
pub const READY: &str = "ready";
/// It was ready, and has ended without a clean stop.
pub const CRASHED: &str = "crashed";
/// The paths that the check has found fault with, and no repair has mended.
pub const UNMENDED: &str = "unmended";
/// That of containerd.
pub const SOCKET: &str = "socket";
const WATCHER: &str = "watcher";
/// The engine's process, for the watcher.
const ENGINE: &str = "engine";
/// It is there once the old layers have been looked at in this boot, and names the ruined images.
const SCRUBBED: &str = "scrubbed";
/// The containers start first. Then the layers are read for this long at most.
const SCRUB_DELAY: Span = Span::seconds(20);
const SCRUB_TIME: Span = Span::seconds(30);
/// How long the engine gets to notice by itself that a container has ended.
const GRACE: Duration = Duration::from_secs(5);

pub fn watch(call: &Call<'_>) -> Result<()> {
    let notes = call.notes();
    notes.remove(super::balena::MIGRATING);
    let (engine, stage) = (call.argument(0).into(), call.argument(1));
    // The configuration may have been edited since the engine read it.
    let noted = notes
        .root()
        .filter(|folder| files::exists(&format!("{folder}/stoker")) || stage != "started");
    let root = match noted {
        Some(folder) => DataRoot { engine, folder },
        None => Setup::of(call)?.data_root(),
    };
    match stage {
        "started" => started(call, &root),
        "stopped" => stopped(call, &root),
        _ if notes.get(READY).is_none() => Ok(()),
        _ => running(call, &root),
    }
}

fn started(call: &Call<'_>, root: &DataRoot) -> Result<()> {
    let notes = call.notes();
    if let Some(paths) = notes.get(UNMENDED).filter(|paths| !paths.is_empty()) {
        let what = format!("whatever needs {}, which no repair has mended", one_line(&paths, 500));
        (call.tell)(Message::Lost(&what, None));
    }
    notes.set_root(&root.folder);
    notes.set(READY, &containers::vanished(root).join(" "));
    if !files::exists(&root.folder) {
        return Ok(());
    }
    if eviction::is_pending(root) {
        eviction::carry_out(root, &containerd_socket(call)?, &log);
    }
    if !ledger::exists(root) {
        ledger::write(root, ledger::all_layers(root));
    }
    disk::remember(root, call.state_dir, &call.job.name);
    if cfg!(feature = "layers")
        && call.was_last_boot_unclean()
        && notes.get(SCRUBBED).is_none()
        && notes.set(SCRUBBED, "")
    {
        let _ = super::command::detach(&|| scrub_layers(root, &notes));
    }
    end_watcher(&notes);
    if call.main.is_some() && call.job.step.is_none() {
        start_watcher(call)
    } else {
        take_copies(call, root)
    }
}

fn scrub_layers(root: &DataRoot, notes: &Notes) {
    let _ = spawn::set_nice(19);
    std::thread::sleep(SCRUB_DELAY.duration());
    let (seed, mut images) = (fingerprint::of(clock::boot_id().as_bytes()) % 65_521, Vec::new());
    scrub(root, seed.try_into().unwrap_or(0), clock::now() + SCRUB_TIME, &mut |image| {
        images.extend((!images.iter().any(|known| known == image)).then(|| image.to_owned()));
    });
    notes.set(SCRUBBED, &images.join(", "));
}

fn take_copies(call: &Call<'_>, root: &DataRoot) -> Result<()> {
    let _lock = call.notes().lock();
    let _ = reserve::keep(root);
    copies::take(root, &|| true).map(|()| copies::mark_current(root))
}

/// After a crash the files are not known to be good, so the copies stay as they are.
fn stopped(call: &Call<'_>, root: &DataRoot) -> Result<()> {
    let notes = call.notes();
    let was_ready = notes.take(READY).is_some();
    if was_ready && !call.has_stopped_cleanly {
        notes.set(CRASHED, "");
    }
    end_watcher(&notes);
    let mut outcome = Ok(());
    if was_ready && call.has_stopped_cleanly {
        outcome = take_copies(call, root);
        // All that was unpacked in this boot is about to be whole on the disk.
        if call.is_shutdown
            && notes.get(UNMENDED).is_none_or(|it| it.is_empty())
            && files::flush_file_system(&root.folder).is_ok()
        {
            ledger::write(root, ledger::all_layers(root));
        }
    }
    if call.is_shutdown {
        shutdown::stop_containers(root);
    }
    outcome
}

/// dockerd misses the exit of a container while containerd is down, and looks again only when it
/// starts. That is all that can fail this check.
fn running(call: &Call<'_>, root: &DataRoot) -> Result<()> {
    let notes = call.notes();
    if notes.process(WATCHER).is_none_or(|watcher| process::exit_of(watcher).is_some()) {
        let _ = start_watcher(call);
    }
    let _ = reserve::keep(root);
    if let Some(images) = notes.get(SCRUBBED).filter(|images| !images.is_empty()) {
        let what =
            format!("files of the image {}; remove it, and pull it again", one_line(&images, 500));
        (call.tell)(Message::Lost(&what, None));
        notes.set(SCRUBBED, "");
    }
    let known = notes.get(READY).unwrap_or_default();
    let mut vanished = containers::vanished(root);
    vanished.retain(|pid| !has_word(&known, pid));
    if !vanished.is_empty() {
        std::thread::sleep(GRACE);
        if containers::vanished(root).iter().any(|pid| vanished.contains(pid)) {
            return Err(format!("{} has missed the exit of a container", root.engine).into());
        }
    }
    Ok(())
}

pub fn end_watcher(notes: &Notes) {
    notes.process(WATCHER).inspect(|watcher| process::signal(*watcher, Signal::SIGKILL));
    notes.remove(WATCHER);
}

/// It is a new run of this program, since a fork would keep all of the supervisor's memory.
fn start_watcher(call: &Call<'_>) -> Result<()> {
    let (notes, Some(engine)) = (call.notes(), call.main) else { return Ok(()) };
    if !notes.set_process(ENGINE, engine) {
        return Ok(());
    }
    let words =
        ["engine-watch", "watch-engine", &call.job.name, call.argument(0)].map(String::from);
    let pid = super::command::detach(&|| {
        let mut env = call.env.to_vec();
        env.retain(|(name, _)| name.starts_with("STOKER_"));
        log(&spawn::exec("/proc/self/exe", &words, &env));
    })?;
    if !process::stat(pid).is_some_and(|stat| notes.set_process(WATCHER, stat.process)) {
        process::signal_pid(pid, Signal::SIGKILL);
    }
    Ok(())
}

/// The process that [`start_watcher`] starts.
pub fn watch_in_foreground(dir: &RuntimeDir, job: &str, engine: &str) -> Result<()> {
    spawn::rename(c"engine-watch");
    let notes = Notes::of(dir, job);
    let (folder, main) =
        notes.root().zip(notes.process(ENGINE)).ok_or("that engine does not run")?;
    watcher::run(&DataRoot { engine: engine.into(), folder }, &notes, main)
}

fn containerd_socket(call: &Call<'_>) -> Result<String> {
    call.notes().get(SOCKET).map_or_else(|| Ok(Setup::of(call)?.containerd_socket(call)), Ok)
}

/// Listing the namespaces reads containerd's database, and needs no other file.
pub fn probe_containerd(call: &Call<'_>) -> Result<()> {
    api::grpc(&containerd_socket(call)?, "namespaces.v1.Namespaces/List", "default", &[])
}
