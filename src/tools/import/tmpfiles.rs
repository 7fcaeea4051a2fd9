//! The entries of tmpfiles.d that a service relies on, as its `directories` and hooks.

use super::Imported;
use super::exec::shell_quote;
use super::index::{Groups, Index};
use super::job::{Job, quote, strings, table};
use super::note::Note;
use crate::base::text::expand::literal;
use crate::tools::sysroot::Sysroot;
use crate::tools::unit::name::Name;
use crate::tools::unit::values::{self, fits};
use crate::tools::unit::words::{self, Unknown};

/// In falling precedence.
const FOLDERS: &str =
    "/etc/tmpfiles.d /run/tmpfiles.d /usr/local/lib/tmpfiles.d /usr/lib/tmpfiles.d /lib/tmpfiles.d";
/// systemd's own files, which make the folders that every image has.
const OF_SYSTEMD: &str = "systemd* journal* credstore.* debian.* etc.* home.* legacy.* provision.* \
                          static-nodes* tmp.* var.* x11.* portables.*";
/// Types of entry, and a line of shell for them: `$1` is the path, `$2` the argument.
const COMMANDS: [(&str, &str); 4] = [
    ("f", "test -e \"$1\" || printf %s \"$2\" >\"$1\""),
    ("L", "test -e \"$1\" || test -L \"$1\" || ln -s \"$2\" \"$1\""),
    ("p", "test -p \"$1\" || mkfifo \"$1\""),
    ("z", "test -e \"$1\" || exit 0"),
];

struct Entry {
    file: String,
    line: usize,
    /// Type, path, mode, user, group, age and argument. Empty where it has `-`.
    fields: [String; 7],
    is_claimed: bool,
}

pub fn translate(imported: &[Imported], jobs: &mut [Job], is_whole: bool, notes: &mut Vec<Note>) {
    let Some(first) = imported.iter().find(|this| this.finder.is_tree()) else { return };
    // A file is found by its name, by a user that it names, and by a path that it makes.
    let (mut files, mut by_key) = (read(&first.finder.root), Groups::default());
    for (at, (name, entries)) in files.iter().enumerate() {
        by_key.add(name.split('.').next().unwrap_or_default(), at.to_string());
        for Entry { fields: [_, path, _, user, ..], .. } in entries {
            by_key.add(&format!("user {user}"), at.to_string());
            if path.matches('/').count() > 1 + usize::from(path.starts_with("/var/")) {
                by_key.add(path, at.to_string());
            }
        }
    }
    for (this, job) in imported.iter().zip(jobs).filter(|(this, _)| this.finder.is_tree()) {
        let mut taken = Index::default();
        for key in keys_of(this) {
            let is_new = taken.add(&key);
            for at in
                by_key.get(&key).iter().filter(|at| is_new && taken.add(&format!("file {at}")))
            {
                let Some((_, entries)) = at.parse().ok().and_then(|at: usize| files.get_mut(at))
                else {
                    continue;
                };
                job.comments.extend(entries.first().map(|entry| format!("From {}", entry.file)));
                entries.iter_mut().for_each(|entry| apply(entry, job, notes));
            }
        }
    }
    for entry in files.iter().filter(|_| is_whole).filter_map(|(_, entries)| entries.first()) {
        if !entry.is_claimed {
            let cause =
                "left out: no imported unit seems to rely on it; if one does, add `directories`";
            notes.push(Note::at(&entry.file, 0, cause));
        }
    }
}

fn keys_of(this: &Imported) -> Vec<String> {
    let unit = &this.service;
    let prefix = unit.name().prefix;
    let mut keys = vec![prefix.into()];
    keys.extend(prefix.match_indices(['-', '_']).map(|(at, _)| prefix[..at].into()));
    keys.extend(unit.aliases.iter().map(|alias| Name::new(alias).prefix.into()));
    keys.extend(
        unit.text("User")
            .filter(|(_, user)| user != "root")
            .map(|(_, user)| format!("user {user}")),
    );
    for directive in this.units().flat_map(|unit| &unit.directives) {
        let text = unit.name().expand(&directive.value).0;
        for path in text.split([' ', '=', '"', '\'', ':']).filter(|word| word.starts_with('/')) {
            let path =
                path.strip_prefix("/var").filter(|rest| rest.starts_with("/run/")).unwrap_or(path);
            keys.extend(path.match_indices('/').skip(2).take(4).map(|(at, _)| path[..at].into()));
            keys.push(path.into());
        }
    }
    keys
}

/// Each file's name, and its entries that make something.
fn read(root: &Sysroot) -> Vec<(String, Vec<Entry>)> {
    let (mut files, mut seen) = (Vec::new(), Index::default());
    for folder in FOLDERS.split(' ') {
        for name in root.list(folder) {
            if !name.ends_with(".conf") || !seen.add(&name) || fits(&name, OF_SYSTEMD) {
                continue;
            }
            let path = format!("{folder}/{name}");
            let (file, mut entries) = (root.place(&path), Vec::new());
            for (index, line) in root.read(&path).unwrap_or_default().lines().enumerate() {
                let text = Name::new("").expand(line).0;
                let (mut rest, mut fields) = (text.as_str(), <[String; 7]>::default());
                for field in &mut fields[..6] {
                    *field =
                        words::next(&mut rest, Unknown::Keep).ok().flatten().unwrap_or_default();
                }
                fields[6] = rest.into();
                fields.iter_mut().filter(|field| *field == "-").for_each(String::clear);
                // The others only clean up.
                if fields[1].starts_with('/')
                    && !fields[0].starts_with(['#', 'x', 'X', 'r', 'R', 'e'])
                {
                    entries.push(Entry {
                        file: file.clone(),
                        line: index + 1,
                        fields,
                        is_claimed: false,
                    });
                }
            }
            files.push((name, entries));
        }
    }
    files
}

fn apply(entry: &mut Entry, job: &mut Job, notes: &mut Vec<Note>) {
    let [kind, path, mode, user, group, age, argument] = &entry.fields;
    let mut lose =
        |cause| notes.extend((!entry.is_claimed).then(|| Note::at(&entry.file, entry.line, cause)));
    let kind = kind.trim_end_matches(['!', '-', '=']);
    let mode = values::mode(mode.trim_start_matches(['~', ':'])).map(|mode| format!("{mode:04o}"));
    let [user, group] = [user, group]
        .map(|name| if name.is_empty() { "root" } else { name.trim_start_matches(':') });
    let command = COMMANDS.iter().find(|row| row.0 == kind).filter(|_| !path.contains(['*', '?']));
    if values::among(kind, "d D v q Q") {
        job.add_directory(
            path,
            &quote(mode.as_deref().unwrap_or("0755")),
            &quote(user),
            &quote(group),
        );
        if !age.is_empty() {
            lose("the folder is made, and its old files are not removed: add a scheduled step");
        }
    } else if let Some((_, line)) = command {
        let mut script = format!("mkdir -p \"${{1%/*}}/\"; {line}");
        script.extend(mode.filter(|_| kind != "L").map(|mode| format!("; chmod {mode} \"$1\"")));
        for (program, name, given) in [("chown", user, 3), ("chgrp", group, 4)] {
            if kind != "L" && !entry.fields[given].is_empty() {
                script += &format!("; {program} {} \"$1\"", shell_quote(name));
            }
        }
        let words = ["/bin/sh", "-ec", &script, "sh", path, argument].map(literal);
        job.add_first("pre_start", table(&[("command", &strings(&words)), ("privileged", "true")]));
    } else {
        lose("this kind of entry is dropped: do its work in a hook");
    }
    entry.is_claimed = true;
}
