//! `engine-check`, before each start, and `engine-repair`, after a start that has failed.
//!
//! An engine passes over some damage in silence, and comes up without a container. So a new finding
//! fails one attempt, which gives the repairs their turn. The same findings again let the engine try.

use super::setup::Setup;
use super::{Call, Message, Notes, log, watch};
use crate::base::error::Result;
use crate::base::text::among;
use crate::base::time::Span;
use crate::engine::findings::{
    Circumstances, Finding, Inspection, Subject, containers_without_snapshots, look_sound,
};
use crate::engine::layout::{DataRoot, Format, Repair};
use crate::engine::repair::{Mender, Remedy, plan};
use crate::engine::verify::{self, Fault};
use crate::engine::{copies, disk, ledger, reserve};
use crate::policy::NOT_APPLICABLE;
use crate::sys::{clock, files};
use std::cell::RefCell;

/// A start has passed its check in this boot.
const PASSED: &str = "passed";
/// The last check's findings, and the words of the repairs that they call for.
const FOUND: &str = "found";
const DUE: &str = "due";
/// When a file was first found unreadable, in this run of failures.
const UNREADABLE_SINCE: &str = "unreadable-since";
/// A read error counts as lasting after this long.
const PATIENCE: Span = Span::seconds(30);
const MOUNT_POLL: Span = Span(200);

fn wait_for_disk(call: &Call<'_>, root: &DataRoot) {
    let missing = || disk::missing_mount(root, call.state_dir, &call.job.name);
    let Some(point) = missing() else { return };
    let file = root.own(disk::START_HERE);
    (call.tell)(Message::Blocked(&format!(
        "waiting for the disk at {point}; if it is gone for good, make the file {file} to start with no data"
    )));
    while missing().is_some() {
        std::thread::sleep(MOUNT_POLL.duration());
    }
    (call.tell)(Message::Blocked(""));
}

/// The root of the containerd that this Docker uses, unless it runs its own.
fn containerd_root(call: &Call<'_>, setup: &Setup<'_>) -> Option<String> {
    let socket = Some(setup.containerd_socket(call));
    let needed = call.job.needs.iter().map(|job| Notes::of(call.dir, job));
    needed.filter(|it| it.get(watch::SOCKET) == socket).find_map(|it| it.root())
}

/// The part of an inspection that cannot wait. A crash harms nothing that the engine wrote once, but
/// containerd may have lost a snapshot while it ran.
fn may_resume(call: &Call<'_>, setup: &Setup<'_>, root: &DataRoot) -> bool {
    let has_snapshots = |it: String| containers_without_snapshots(root, &it).is_empty();
    !root.is_containerd()
        && look_sound(root)
        && (!cfg!(feature = "layers") || containerd_root(call, setup).is_none_or(has_snapshots))
}

fn inspect(call: &Call<'_>, setup: &Setup<'_>, root: &DataRoot) -> Inspection {
    let is_first_start = call.notes().get(PASSED).as_ref() != Some(&root.folder);
    let circumstances = Circumstances {
        is_first_start,
        follows_power_cut: is_first_start && call.was_last_boot_unclean(),
        follows_own_repair: call.follows_own_repair,
        has_moved_snapshots: setup.has_moved_snapshots(),
        containerd: containerd_root(call, setup),
    };
    Inspection::of(root, &circumstances)
}

fn describe(root: &DataRoot, finding: &Finding) -> String {
    let state = if finding.fault.is_proven() { "damaged" } else { "unreadable" };
    let kind = if finding.repair == Repair::Copy { "record" } else { finding.repair.word() };
    format!("{state} ({kind}): {}: {}", root.path(&finding.name), finding.fault)
}

fn has_lasted(notes: &Notes) -> bool {
    let since = notes.get(UNREADABLE_SINCE).and_then(|since| since.parse::<u64>().ok());
    since.is_some_and(|since| clock::now().0 >= since + PATIENCE.0)
}

/// containerd makes a new one, and nothing depends on it.
fn remove_damaged_uuid(root: &DataRoot) {
    let path = root.containerd_folder() + "/io.containerd.grpc.v1.introspection/uuid";
    let is_whole =
        verify::text(&path, Format::Word).and_then(|it| verify::require(it.len() >= 36, ""));
    if matches!(is_whole, Err(Fault::Damaged(_))) {
        let _ = files::set_aside(&path, "damaged");
    }
}

pub fn check(call: &Call<'_>) -> Result<()> {
    let notes = call.notes();
    watch::end_watcher(&notes);
    notes.remove(watch::READY);
    let has_crashed = notes.take(watch::CRASHED).is_some();
    let was_whole = notes.take(watch::UNMENDED).is_some_and(|paths| paths.is_empty());
    notes.set(DUE, "");
    // The engine will say what is wrong with its configuration.
    let Ok(setup) = Setup::of(call).inspect_err(|cause| log(cause)) else { return Ok(()) };
    wait_for_disk(call, &setup.data_root());
    let (root, _lock) = (setup.data_root(), notes.lock());
    log(&format!("checking the files in {}", root.folder));
    notes.set_root(&root.folder);
    notes.set(watch::SOCKET, &setup.containerd_socket(call));
    remove_damaged_uuid(&root);
    // An engine that was up a moment ago must be back soon.
    let is_known = was_whole && notes.get(PASSED).as_ref() == Some(&root.folder);
    if has_crashed && is_known && may_resume(call, &setup, &root) {
        notes.set(watch::UNMENDED, "");
        return Ok(());
    }

    let Inspection { findings, whole_layers } = inspect(call, &setup, &root);
    whole_layers.into_iter().for_each(|whole| ledger::write(&root, whole));
    let mut lines: Vec<String> = findings.iter().map(|finding| describe(&root, finding)).collect();
    if reserve::is_needed(&root, reserve::NEEDED) {
        lines.push(format!("cannot write in {}: No space left on device", root.folder));
    }
    lines.iter().for_each(|line| log(line));
    let due = findings.iter().flat_map(|finding| [Repair::Copy.word(), finding.repair.word()]);
    notes.set(DUE, &due.collect::<Vec<_>>().join(" "));

    let has_unreadable = findings.iter().any(|finding| !finding.fault.is_proven());
    if !has_unreadable {
        notes.remove(UNREADABLE_SINCE);
    } else if notes.get(UNREADABLE_SINCE).is_none() {
        notes.set(UNREADABLE_SINCE, &clock::now().0.to_string());
    }
    // Each failure of a read is news until it has lasted, and then once more for the repairs' sake.
    let is_waiting = has_unreadable && !has_lasted(&notes);
    let found = format!("{is_waiting} {}", crate::base::fingerprint::of(lines.concat().as_bytes()));
    let is_news = is_waiting || notes.get(FOUND).as_ref() != Some(&found);
    match lines.first() {
        Some(first) if is_news && notes.set(FOUND, &found) => return Err(first.as_str().into()),
        Some(_) => {}
        None => notes.remove(FOUND),
    }
    // The engine must never run on less than it had and call that ok.
    let unmended =
        findings.iter().filter(|it| it.repair != Repair::Caches && it.subject != Subject::Listing);
    notes.set(
        watch::UNMENDED,
        &unmended.map(|it| root.path(&it.name)).collect::<Vec<_>>().join(", "),
    );
    // A power cut can take a copy, and the next one its original before the engine is ready.
    let is_first_start = notes.get(PASSED).as_ref() != Some(&root.folder);
    if is_first_start && lines.is_empty() && call.was_last_boot_unclean() && copies::has_gap(&root)
    {
        let _ = copies::take(&root, &|| true);
    }
    notes.set(PASSED, &root.folder);
    let is_gone = |name: &str| {
        verify::is_absent(&root.path(name)) && findings.iter().all(|it| it.name != name)
    };
    // If this fails, so has the disk, and the engine will say so.
    let _ = copies::forget(&root, &is_gone);
    Ok(())
}

pub fn repair(call: &Call<'_>) -> Result<i32> {
    let (word, notes) = (call.argument(1), call.notes());
    let repair = Repair::parse(word).ok_or_else(|| format!("there is no repair \"{word}\""))?;
    // Without a check before it, each repair has to look for itself.
    let needs_no_finding = matches!(repair, Repair::Reserve | Repair::StrayBridges);
    let is_due = needs_no_finding || notes.get(DUE).is_none_or(|due| among(word, &due));
    let Some(setup) = is_due.then(|| Setup::of(call).ok()).flatten() else {
        return Ok(NOT_APPLICABLE);
    };
    let (root, _lock) = (setup.data_root(), notes.lock());
    if repair == Repair::Reserve {
        if !reserve::is_needed(&root, 4 * reserve::NEEDED) {
            return Ok(NOT_APPLICABLE);
        }
        reserve::release(&root)?;
        log(&format!("released the 16 MiB of {}", root.own("reserve")));
        return Ok(0);
    }
    let remedies = match repair {
        // They are no damage, and harmless until the engine itself complains of one.
        Repair::StrayBridges => vec![Remedy::DropStrayBridges],
        // It looks again, so that it acts only on what two readings have shown.
        _ => plan(&inspect(call, &setup, &root).findings, repair, has_lasted(&notes)),
    };
    // On a disk that takes no writes, the engine could not replace what is set aside.
    if remedies.is_empty() || reserve::try_room(&root, reserve::NEEDED).is_err() {
        return Ok(NOT_APPLICABLE);
    }
    let lost = RefCell::new(Vec::new());
    let is_docker = |job: &std::rc::Rc<crate::plan::Job>| {
        job.needs.contains(&call.job.name)
            && job.pre_start.iter().any(|hook| hook.command == ["builtin:engine-check", "docker"])
    };
    let docker = call.plan.jobs.iter().find(|job| is_docker(job));
    let running_docker = docker
        .filter(|_| cfg!(feature = "layers"))
        .map(|job| Notes::of(call.dir, &job.name))
        .filter(|notes| notes.get(watch::READY).is_some())
        .and_then(|notes| notes.root());
    let mender = Mender {
        root: &root,
        serves_only_docker: !root.is_containerd() || docker.is_some(),
        running_docker: running_docker.as_deref(),
        on_loss: &|what, kept| {
            (call.tell)(Message::Lost(what, kept));
            lost.borrow_mut().push(what.to_owned());
        },
        on_change: &log,
    };
    let mut count = 0;
    for remedy in &remedies {
        count += usize::from(mender.apply(remedy)?);
    }
    if count == 0 {
        return Ok(NOT_APPLICABLE);
    }
    // Should the same damage come again, it is news.
    notes.remove(FOUND);
    // The last line is the one that `events` shows.
    match lost.take() {
        lost if !lost.is_empty() => log(&format!("done; lost: {}", lost.join("; "))),
        _ if count > 1 => log(&format!("{count} files are mended, and nothing is lost")),
        _ => {}
    }
    Ok(0)
}
