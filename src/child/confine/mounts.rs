//! A job's own view of the file systems.
//!
//! First each path that a rule names becomes a mount point. Then each mount takes the flags of
//! the nearest rule above it. That needs nothing newer than bind mounts.

use super::Whose;
use crate::base::error::{Explain, Result};
use crate::plan::confine::{Confine, PathRule, View};
use crate::sys::confine::mount;
use crate::sys::{files, mounts};
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::mount::MsFlags;
use nix::sched::{CloneFlags, unshare};
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

/// A rule for `/` does not make these read-only.
const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];

/// A file or folder that stays within reach when something is mounted over it.
pub struct Source(File);

impl Source {
    pub fn open(path: &str) -> Result<Self> {
        // With musl, the standard library would drop this flag.
        let opened = open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, nix::sys::stat::Mode::empty());
        Ok(Self(opened.cannot("open", path)?.into()))
    }

    pub fn show_at(&self, path: &str, flags: MsFlags) -> Result<()> {
        if !files::exists(path) {
            let is_folder = self.0.metadata().is_ok_and(|source| source.is_dir());
            files::make_folders(if is_folder { path } else { files::parent(path) }, 0o755)?;
            if !is_folder {
                files::open(path, libc::O_WRONLY | libc::O_CREAT).cannot("create", path)?;
            }
        }
        bind(&format!("/proc/self/fd/{}", self.0.as_raw_fd()), path, flags)
    }
}

fn bind(source: &str, path: &str, flags: MsFlags) -> Result<()> {
    mount(source, path, "", MsFlags::MS_BIND | flags, "").cannot("mount", path)
}

pub fn cover(path: &str, flags: MsFlags, options: &str) -> Result<()> {
    mount("tmpfs", path, "tmpfs", flags | MsFlags::MS_NOSUID, options)
        .cannot("mount a tmpfs on", path)
}

/// Adds `flags` to those of the mount at `path`.
pub fn restrict(path: &str, flags: MsFlags) -> nix::Result<()> {
    // These four have the same bits in both calls.
    let kept = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    let present = MsFlags::from_bits_truncate(nix::sys::statvfs::statvfs(path)?.flags().bits());
    mount("", path, "", MsFlags::MS_REMOUNT | MsFlags::MS_BIND | flags | present & kept, "")
}

fn is_within(path: &str, folder: &str) -> bool {
    folder == "/"
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The innermost of the rules with one of `views` that covers `path`.
fn nearest<'a>(rules: &'a [PathRule], path: &str, views: &[View]) -> Option<&'a PathRule> {
    rules.iter().rfind(|rule| views.contains(&rule.view) && is_within(path, &rule.path))
}

fn real_path(path: &str) -> std::io::Result<String> {
    Ok(fs::canonicalize(path)?.to_string_lossy().into_owned())
}

/// `make_devices` makes a private /dev.
pub fn apply(confine: &Confine, whose: &Whose<'_>, make_devices: fn() -> Result<()>) -> Result<()> {
    let own_proc = confine.hide_processes || confine.proc_pids_only;
    if confine.paths.is_empty() && !confine.private_tmp && !confine.private_devices && !own_proc {
        return Ok(());
    }
    unshare(CloneFlags::CLONE_NEWNS).cannot("make", "a mount namespace")?;
    // The host's later mounts arrive here, and ours never leave.
    mount("", "/", "", MsFlags::MS_REC | MsFlags::MS_SLAVE, "").cannot("detach", "the mounts")?;
    let rules = resolve(confine)?;
    if confine.private_devices {
        make_devices()?;
    }
    if own_proc {
        // Before Linux 5.8 the options would change the host's /proc; it refuses these words.
        let hide = if confine.hide_processes { "invisible" } else { "off" };
        let options =
            format!("hidepid={hide}{}", if confine.proc_pids_only { ",subset=pid" } else { "" });
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
        mount("proc", "/proc", "proc", flags, &options)
            .cannot("mount a private /proc,", "which takes Linux 5.8")?;
    }
    make_mount_points(confine, &rules, whose)?;
    restrict_all(&rules)
}

/// The rules for what exists, with links followed, and outer paths first.
fn resolve(confine: &Confine) -> Result<Vec<PathRule>> {
    let temporary = ["/tmp", "/var/tmp"].into_iter().filter(|_| confine.private_tmp);
    let temporary =
        temporary.map(|path| PathRule { path: path.into(), view: View::Empty, optional: true });
    let mut rules: Vec<PathRule> = Vec::new();
    for mut rule in confine.paths.iter().cloned().chain(temporary) {
        rule.path = match real_path(&rule.path) {
            Err(error) if rule.optional && error.kind() == ErrorKind::NotFound => continue,
            other => other.cannot("confine", &rule.path)?,
        };
        let place =
            rules.partition_point(|other| (&other.path, other.view) < (&rule.path, rule.view));
        if rules.get(place).is_none_or(|next| (&next.path, next.view) != (&rule.path, rule.view)) {
            rules.insert(place, rule);
        }
    }
    Ok(rules)
}

fn make_mount_points(confine: &Confine, rules: &[PathRule], whose: &Whose<'_>) -> Result<()> {
    let is_temporary = |path: &str| {
        confine.private_tmp
            && ["/tmp", "/var/tmp"]
                .iter()
                .any(|name| real_path(name).is_ok_and(|real| real == path))
    };
    let shared = confine.private_tmp.then(|| shared_temporary_folder(whose)).flatten();
    let mut sources = Vec::new();
    for rule in rules {
        sources.push(match (rule.view, &shared) {
            (View::Empty, Some(folder)) if is_temporary(&rule.path) => {
                let own = format!("{folder}/{}", rule.path.replace('/', "-"));
                files::make_folders(&own, 0o700)?;
                fs::set_permissions(&own, Permissions::from_mode(0o1777))
                    .cannot("open up", &own)?;
                Some(Source::open(&own)?)
            }
            (View::Writable | View::ReadOnly, _) => Source::open(&rule.path).ok(),
            _ => None,
        });
    }
    let notify = whose
        .notify
        .and_then(|path| Some((real_path(path).ok()?, Source::open(files::parent(path)).ok()?)));
    for (index, (PathRule { path, view, .. }, source)) in rules.iter().zip(sources).enumerate() {
        let earlier = &rules[..index];
        if path == "/" || nearest(earlier, path, &[View::Hidden]).is_some() {
            continue;
        }
        let shows_through =
            nearest(earlier, path, &[View::Empty]).is_some_and(|empty| empty.path != *path);
        match (view, source, fs::metadata(path)) {
            (View::Empty, Some(source), _) => source.show_at(path, MsFlags::empty())?,
            (View::Empty, None, _) => {
                files::make_folders(path, 0o755)?;
                cover(
                    path,
                    MsFlags::MS_NODEV,
                    if is_temporary(path) { "mode=1777" } else { whose.owner },
                )?;
            }
            (_, Some(source), _) if shows_through => source.show_at(path, MsFlags::MS_REC)?,
            // Something that was mounted further up has taken it away.
            (_, _, Err(_)) => {}
            (View::Hidden, _, Ok(entry)) if entry.is_dir() => {
                cover(path, MsFlags::MS_RDONLY, "mode=0")?
            }
            // A device that nobody can open.
            (View::Hidden, ..) => {
                bind("/dev/null", path, MsFlags::empty())?;
                restrict(path, MsFlags::MS_RDONLY | MsFlags::MS_NODEV).cannot("hide", path)?;
            }
            _ => bind(path, path, MsFlags::MS_REC)?,
        }
    }
    match notify.filter(|(path, _)| !files::exists(path)) {
        Some((path, _)) if nearest(rules, &path, &[View::Hidden]).is_some() => {
            Err(format!("confine.hidden covers the job's notify socket, {path}").into())
        }
        Some((path, folder)) => folder.show_at(files::parent(&path), MsFlags::empty()),
        None => Ok(()),
    }
}

/// Where a job's hooks and main process keep their private /tmp. Each start begins with it empty.
/// If the real /tmp has no safe place for it, each process gets a tmpfs of its own.
fn shared_temporary_folder(whose: &Whose<'_>) -> Option<String> {
    let folder = format!("/tmp/stoker-private-{}", whose.id);
    if whose.begins {
        // What stays is still the job's own.
        let _ = fs::remove_dir_all(&folder);
    }
    files::make_folders(&folder, 0o700).ok()?;
    let entry = fs::symlink_metadata(&folder).ok()?;
    let is_ours = entry.is_dir() && entry.uid() == nix::unistd::geteuid().as_raw();
    (is_ours && entry.mode() & 0o777 == 0o700).then_some(folder)
}

fn restrict_all(rules: &[PathRule]) -> Result<()> {
    let table = mounts::table();
    if table.is_empty() {
        return Err("cannot confine paths: /proc is not mounted".into());
    }
    for point in table.iter().map(|mount| mount.point.as_str()) {
        let is_kernels = KERNEL.iter().any(|folder| is_within(point, folder));
        let writing = nearest(rules, point, &[View::Empty, View::Writable, View::ReadOnly]);
        let running = nearest(rules, point, &[View::Exec, View::NoExec]);
        let mut flags = MsFlags::empty();
        let writing = writing.filter(|rule| !is_kernels || rule.path != "/");
        flags.set(MsFlags::MS_RDONLY, writing.is_some_and(|rule| rule.view == View::ReadOnly));
        flags.set(MsFlags::MS_NOEXEC, running.is_some_and(|rule| rule.view == View::NoExec));
        if flags.is_empty() {
            continue;
        }
        match restrict(point, flags) {
            // Another mount lies over it.
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EINVAL)
                if !rules.iter().any(|rule| rule.path == point) => {}
            Err(Errno::ENOENT) => {}
            other => other.cannot("restrict the mount", point)?,
        }
    }
    Ok(())
}
