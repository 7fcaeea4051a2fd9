//! What services and steps share: identity, environment, limits and folders.

use super::index::Index;
use super::job::{Job, quote};
use super::loaded::{Directive, Unit};
use crate::base::text::env_file::is_name;
use crate::tools::sysroot::Sysroot;
use crate::tools::unit::placeholder_at;
use crate::tools::unit::values::{self, INFINITY, SECOND, among};

const LIMITS: &str = "NOFILE NPROC CORE MEMLOCK STACK AS DATA FSIZE CPU RSS LOCKS SIGPENDING MSGQUEUE NICE RTPRIO RTTIME";
const LIMITS_IN_BYTES: &str = "CORE MEMLOCK STACK AS DATA FSIZE RSS MSGQUEUE";

/// The key less `Directory`, and where its folders go.
const FOLDERS: [(&str, &str); 5] = [
    ("Runtime", "/run/"),
    ("State", "/var/lib/"),
    ("Cache", "/var/cache/"),
    ("Logs", "/var/log/"),
    ("Configuration", "/etc/"),
];

/// What the rest of the translation needs to know about the process.
#[derive(Default)]
pub struct Process<'a> {
    pub has_user: bool,
    /// Commands for root, which make the unit's folders.
    pub setup: Vec<(&'a Directive, Vec<String>)>,
    /// Names and values, in rising precedence.
    pub variables: Vec<(&'a Directive, String, String)>,
    /// Each file once.
    pub env_files: Vec<String>,
}

pub fn translate<'a>(unit: &'a Unit, root: &Sysroot, job: &mut Job) -> Process<'a> {
    let user = unit.text("User").map(|(_, name)| name);
    let group = unit.text("Group").map(|(_, name)| name);
    for (key, name) in [("user", &user), ("group", &group)] {
        if let Some(name) = name {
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
    let mut process = Process { has_user: user.is_some() || group.is_some(), ..Process::default() };
    // For chown, `user:` means the user's own group.
    let owner = [user.unwrap_or_default(), group.unwrap_or_default()].join(":");
    folders(unit, &owner, job, &mut process);
    environment(unit, job, &mut process);
    env_files(unit, root, job, &mut process);
    process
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
    let path = text.strip_prefix('-').inspect(|_| {
        directive.note("the - prefix is dropped: make sure that the folder exists");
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

fn folders<'a>(unit: &'a Unit, owner: &str, job: &mut Job, process: &mut Process<'a>) {
    for (kind, parent) in FOLDERS {
        let directives = unit.list(&format!("{kind}Directory"));
        let Some(&last) = directives.last() else { continue };
        let mode = unit.mode(&format!("{kind}DirectoryMode")).unwrap_or("0755".into());
        let mut paths = Vec::new();
        for directive in directives {
            for word in unit.words(directive) {
                let (name, link) = word.split_once(':').unwrap_or((&word, ""));
                if !link.is_empty() {
                    directive.note_on(link, "is not linked to the folder: add a `pre_start` hook");
                }
                paths.push([parent, name].concat());
            }
        }
        if paths.is_empty() {
            continue;
        }
        if kind == "Runtime" {
            last.note(
                "the folder is made, and outlasts a stop: remove it in `post_stop` if it must not",
            );
        }
        let variable = format!("env.{}_DIRECTORY", kind.to_ascii_uppercase());
        job.set_text(&variable, &paths.join(":"));
        let mut run = |words: &[&str]| {
            let mut command: Vec<String> = words.iter().map(|word| (*word).into()).collect();
            command.extend_from_slice(&paths);
            process.setup.push((last, command));
        };
        run(&["mkdir", "-p", "-m", &mode]);
        if owner != ":" && kind != "Configuration" {
            run(&["chown", owner]);
        }
    }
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
        if path.contains(['*', '?', '[']) {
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

/// The files that match a pattern with one `*`, in its last part.
fn matches(root: &Sysroot, pattern: &str) -> Vec<String> {
    let (folder, file) = pattern.rsplit_once('/').unwrap_or_default();
    let Some((start, end)) = file.split_once('*') else { return Vec::new() };
    let mut paths = Vec::new();
    for name in root.list(folder) {
        if name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)) {
            paths.push(format!("{folder}/{name}"));
        }
    }
    paths
}
