//! `RuntimeDirectory=` and its like.

use super::job::{Job, quote, strings, table};
use super::loaded::Unit;
use crate::base::text::expand::literal;

/// The key less `Directory`, and where its folders go.
const FOLDERS: [(&str, &str); 5] = [
    ("Runtime", "/run/"),
    ("State", "/var/lib/"),
    ("Cache", "/var/cache/"),
    ("Logs", "/var/log/"),
    ("Configuration", "/etc/"),
];

/// Returns the paths of the folders.
pub fn translate(unit: &Unit, user: &str, group: &str, job: &mut Job) -> Vec<String> {
    let mut all = Vec::new();
    // They are named only where they are not the job's own, as under the `+` prefix.
    let owner =
        |key, name: &str| if job.has(key) || name.is_empty() { String::new() } else { quote(name) };
    let (user, group) = (owner("user", user), owner("group", group));
    for (kind, parent) in FOLDERS {
        let mode = unit.mode(&format!("{kind}DirectoryMode")).unwrap_or("0755".into());
        let first = all.len();
        for directive in unit.list(&format!("{kind}Directory")) {
            for word in unit.words(directive) {
                let (name, link) = word.split_once(':').unwrap_or((&word, ""));
                if !link.is_empty() {
                    directive.lose_on(link, "is not linked to the folder: add a hook that does");
                }
                if name.starts_with('/') || name.split('/').any(|part| part == "..") {
                    directive.note_on(name, "is skipped, as by systemd: write a relative path");
                } else {
                    all.push([parent, name.trim_end_matches('/')].concat());
                }
            }
        }
        let paths = &all[first..];
        if paths.is_empty() {
            continue;
        }
        job.set_text(&format!("env.{}_DIRECTORY", kind.to_ascii_uppercase()), &paths.join(":"));
        if kind == "Configuration" {
            // One that exists keeps its owner and its mode.
            let mut command = Vec::from(["mkdir", "-p", "-m", &mode].map(String::from));
            command.extend(paths.iter().map(|path| literal(path)));
            job.push(
                "pre_start",
                table(&[("command", &strings(&command)), ("privileged", "true")]),
            );
            continue;
        }
        for path in paths {
            job.add_directory(path, &quote(&mode), &user, &group);
        }
    }
    all
}
