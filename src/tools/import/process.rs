//! What services and steps share: identity, environment, limits and folders.

use super::index::Index;
use super::job::{Job, quote, strings, table};
use super::loaded::{COMMENT, Directive, Unit};
use super::{folders, note::Note};
use crate::base::pattern;
use crate::base::text::env_file::is_name;
use crate::tools::sysroot::Sysroot;
use crate::tools::unit::placeholder_at;
use crate::tools::unit::values::{self, INFINITY, SECOND, among};
use std::ops::Range;

const LIMITS: &str = "NOFILE NPROC CORE MEMLOCK STACK AS DATA FSIZE CPU RSS LOCKS SIGPENDING MSGQUEUE NICE RTPRIO RTTIME";
const LIMITS_IN_BYTES: &str = "CORE MEMLOCK STACK AS DATA FSIZE RSS MSGQUEUE";

/// systemd's range for the users that it makes up.
const DYNAMIC_USERS: Range<u32> = 61_184..65_520;

/// What the rest of the translation needs to know about the process.
#[derive(Default)]
pub struct Process<'a> {
    /// It has a user or is confined, so a command that needs root must say so.
    pub is_restricted: bool,
    /// `PermissionsStartOnly=`
    pub hooks_are_root: bool,
    /// The unit's own folders.
    pub folders: Vec<String>,
    /// Names and values, in rising precedence.
    pub variables: Vec<(&'a Directive, String, String)>,
    /// Each file once.
    pub env_files: Vec<String>,
}

impl Process<'_> {
    /// A hook that is stoker's own work, and no command of the unit.
    pub fn root_hook(&self, command: &[String]) -> String {
        table(&[
            ("command", &strings(command)),
            ("privileged", if self.is_restricted { "true" } else { "" }),
        ])
    }
}

/// With `as_root`, the unit's user owns its folders and no more.
pub fn translate<'a>(
    unit: &'a Unit,
    root: &Sysroot,
    as_root: bool,
    job: &mut Job,
) -> Result<Process<'a>, Note> {
    let (mut user, mut group) = (account(unit, "User")?, account(unit, "Group")?);
    if let Some(directive) = unit.enabled("DynamicUser") {
        let name = user.take().unwrap_or(unit.name().prefix.into());
        user = Some(if home(root, &name).is_some() {
            name
        } else {
            let hash = name
                .bytes()
                .fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
            let number = DYNAMIC_USERS.start + hash % (DYNAMIC_USERS.end - DYNAMIC_USERS.start);
            directive.note(&format!("became the user {number}, which has no name: add {name} to the image if it needs one"));
            let groups = root.read("/etc/group").unwrap_or_default();
            group = group
                .filter(|group| groups.lines().any(|line| line.split(':').next() == Some(group)));
            number.to_string()
        });
    }
    for (key, name) in [("user", &user), ("group", &group)] {
        if let Some(name) = name.as_ref().filter(|_| !as_root) {
            job.set_text(key, name);
        }
    }
    for directive in unit.list("SupplementaryGroups") {
        for name in unit.words(directive) {
            job.add("groups", quote(&name));
        }
    }
    directory(unit, root, user.as_deref().unwrap_or("root"), job);
    if let Some(mask) = unit.mode("UMask") {
        job.set_text("umask", &mask);
    }
    for (directive, key, range) in
        [("Nice", "nice", -20..=19), ("OOMScoreAdjust", "oom_score_adj", -1000..=1000)]
    {
        let number = |value: &str| value.parse::<i64>().ok().filter(|n| range.contains(n));
        let directive = unit.last(directive, &|value| number(value).is_some());
        if let Some(number) = directive.and_then(|directive| number(&directive.value)) {
            job.set(key, number.to_string());
        }
    }
    limits(unit, job);
    if unit.flag("IgnoreSIGPIPE") != Some(false) {
        job.set("ignore_sigpipe", "true".into());
    }
    let mut process = Process {
        hooks_are_root: unit.enabled("PermissionsStartOnly").is_some(),
        folders: folders::translate(
            unit,
            &user.unwrap_or_default(),
            &group.unwrap_or_default(),
            job,
        ),
        ..Process::default()
    };
    environment(unit, job, &mut process);
    env_files(unit, root, job, &mut process);
    Ok(process)
}

/// A user or a group. systemd refuses a unit with one that can be no name.
fn account(unit: &Unit, key: &str) -> Result<Option<String>, Note> {
    let Some((directive, name)) = unit.text(key) else { return Ok(None) };
    if name.contains([' ', '\t', ':', '/', '"', '\'', '#', ';']) {
        let hint =
            if name.contains(['#', ';']) { COMMENT } else { ": write one name, without quotes" };
        return Err(directive.fault(&format!("\"{name}\" is no name{hint}")));
    }
    Ok(Some(name))
}

/// The user's home folder, by the image's /etc/passwd.
fn home(root: &Sysroot, user: &str) -> Option<String> {
    root.read("/etc/passwd")?.lines().find_map(|line| {
        let field = |index| line.split(':').nth(index);
        (field(0)? == user || field(2)? == user).then_some(field(5)?.into())
    })
}

/// `path`, if it is absolute or stands for an absolute one.
pub fn absolute(directive: &Directive, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return Some(path.into());
    }
    if placeholder_at(path).is_some() {
        return Some(format!("/{path}"));
    }
    directive.note_on(path, "is skipped: write an absolute path, without quotes");
    None
}

fn directory(unit: &Unit, root: &Sysroot, user: &str, job: &mut Job) {
    let Some((directive, text)) = unit.text("WorkingDirectory") else { return };
    let path = text.strip_prefix('-').inspect(|path| {
        let is_absent = !root.locate(path).is_dir();
        directive.remark("the - prefix is dropped: make sure that the folder exists", is_absent);
    });
    let path = path.unwrap_or(&text);
    let home = if path == "~" { home(root, user) } else { None };
    if let Some(path) = home.or_else(|| absolute(directive, path)) {
        job.set_text("directory", &path);
    }
}

fn limits(unit: &Unit, job: &mut Job) {
    for name in LIMITS.split(' ') {
        let valid = |value: &str| limit(name, value).is_some();
        let Some(directive) = unit.last(&format!("Limit{name}"), &valid) else { continue };
        let Some((soft, hard)) = limit(name, &directive.value) else { continue };
        let show = |n: u64| if n == INFINITY { "max".into() } else { n.to_string() };
        let value = match (soft == hard, i64::try_from(soft).is_ok()) {
            (true, true) => show(soft),
            (true, false) => quote(&show(soft)),
            (false, _) => quote(&[show(soft), show(hard)].join(":")),
        };
        job.set(&format!("limits.{}", name.to_ascii_lowercase()), value);
        if name == "CORE" && soft == INFINITY {
            directive.note(
                "unlimited core dumps, which containers inherit, can fill the disk: set `limits.core = 0`",
            );
        }
    }
}

/// The soft and the hard limit.
fn limit(name: &str, value: &str) -> Option<(u64, u64)> {
    let one = |text: &str| match name {
        _ if text == "infinity" => Some(INFINITY),
        "CPU" => Some(values::span(text, SECOND)?.div_ceil(SECOND)),
        "RTTIME" => values::span(text, 1),
        // With a sign it is a nice level; the kernel counts down from 20.
        "NICE" if text.starts_with(['+', '-']) => {
            let level = text.parse::<i64>().ok().filter(|level| (-20..20).contains(level))?;
            u64::try_from(20 - level).ok()
        }
        _ if among(name, LIMITS_IN_BYTES) => values::size(text),
        _ => values::count(text),
    };
    let (soft, hard) = value.split_once(':').unwrap_or((value, value));
    Some((one(soft)?, one(hard)?)).filter(|(soft, hard)| soft <= hard)
}

fn environment<'a>(unit: &'a Unit, job: &mut Job, process: &mut Process<'a>) {
    for directive in unit.list("Environment") {
        for word in unit.words(directive) {
            match word.split_once('=') {
                Some((name, value)) if is_name(name) => {
                    job.set_text(&format!("env.{name}"), value);
                    process.variables.push((directive, name.into(), value.into()));
                }
                // The word is not shown: it may be the second half of a password.
                _ => directive.note(
                    "a word that is no NAME=value is skipped, as by systemd: \
                     put straight quotes around a value with spaces",
                ),
            }
        }
    }
}

fn env_files(unit: &Unit, root: &Sysroot, job: &mut Job, process: &mut Process) {
    let mut seen = Index::default();
    for directive in unit.list("EnvironmentFile") {
        let Some(text) = unit.expand(directive, &directive.value) else { continue };
        let (dash, path) = text.split_at(usize::from(text.starts_with('-')));
        let Some(path) = absolute(directive, path) else { continue };
        let mut paths = vec![path.clone()];
        if pattern::is_pattern(&path) {
            directive.note(
                "`env_files` takes no pattern: it lists today's matches of a single *; check them",
            );
            paths = matches(root, &path);
        }
        for path in paths {
            job.push("env_files", quote(&[dash, &path].concat()));
            if seen.add(&path) {
                process.env_files.push(path);
            }
        }
    }
}

/// The files that match a pattern in the last part of a path.
fn matches(root: &Sysroot, pattern: &str) -> Vec<String> {
    let (folder, file) = pattern.rsplit_once('/').unwrap_or_default();
    let names = root.list(folder).into_iter().filter(|name| pattern::matches(file, name));
    names.map(|name| format!("{folder}/{name}")).collect()
}
