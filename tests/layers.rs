//! The shape of src/: each folder imports only from those before it, and the loop stays small.

use std::fs;
use std::path::Path;

const LAYERS: [&str; 13] = [
    "base", "sys", "plan", "protocol", "config", "policy", "store", "engine", "child", "runtime",
    "client", "tools", "cli",
];

/// Each Rust file below `folder`, with its text.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).expect("a folder") {
        let path = entry.expect("an entry").path();
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.display().to_string(), fs::read_to_string(&path).expect("text")));
        }
    }
    found
}

fn layer(name: &str) -> Vec<(String, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

/// The word after each `crate::`. It is empty for `crate::{`, which would hide what it imports.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let is_end = |letter: char| !letter.is_alphanumeric();
    text.split("crate::").skip(1).filter_map(move |rest| rest.split(is_end).next())
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    for (index, name) in LAYERS.iter().enumerate() {
        for (path, text) in layer(name) {
            for import in imports(&text) {
                assert!(LAYERS[..=index].contains(&import), "{path} imports crate::{import}");
            }
            assert!(!text.contains("#[path"), "{path} takes in a file by its path");
        }
    }
}

#[test]
fn all_code_is_in_a_layer() {
    for (path, _) in layer("") {
        let top = path.rsplit_once("/src/").and_then(|(_, below)| below.split('/').next());
        let top = top.expect("a name");
        assert!(LAYERS.contains(&top) || ["lib.rs", "main.rs"].contains(&top), "{path} lies loose");
    }
}

#[test]
fn the_policy_does_no_io_and_reads_no_clock() {
    for (path, text) in layer("policy") {
        for banned in ["crate::sys", "crate::config", "std::fs", "std::io", "std::time", "unistd"] {
            assert!(!text.contains(banned), "{path} uses {banned}");
        }
    }
}

/// The name after each `keyword` that begins a line, with the text that follows it.
fn items<'a>(text: &'a str, keyword: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let starts = text.match_indices(keyword).filter(|(at, _)| {
        let line = text[..*at].rsplit('\n').next().unwrap_or_default().trim();
        line.is_empty() || (line.starts_with("pub") && !line.contains(['{', ':']))
    });
    starts.filter_map(|(at, _)| {
        let rest = &text[at + keyword.len()..];
        Some(rest.split_at(rest.find(|letter: char| !letter.is_alphanumeric())?))
    })
}

#[test]
fn no_type_of_the_policy_grows_too_large() {
    let mut files_by_type = std::collections::BTreeMap::new();
    let files = layer("policy");
    for (path, text) in &files {
        for (name, rest) in items(text, "struct ") {
            let body = rest.lines().skip(1).map(str::trim).take_while(|line| *line != "}");
            let fields = body.filter(|line| line.ends_with(',') && !line.starts_with("//")).count();
            let has_body = rest.lines().next().is_some_and(|line| line.ends_with('{'));
            assert!(!has_body || fields <= 20, "{name} in {path} has {fields} fields");
        }
        // `saved::Job` is not `Job`.
        for (name, _) in items(text, "impl ").filter(|_| !path.ends_with("/saved.rs")) {
            files_by_type.entry(name).or_insert_with(std::collections::BTreeSet::new).insert(path);
        }
    }
    assert!(files_by_type.contains_key("Job"));
    for (name, files) in files_by_type {
        assert!(files.len() <= 8, "{name} has methods in {files:?}");
    }
}

/// `on` takes only the names in that list.
#[test]
fn every_event_is_listed() {
    let listed: Vec<&str> = stokerd::internals::protocol::EVENT_NAMES.split(' ').collect();
    let mut count = 0;
    for (path, text) in layer("") {
        for call in [".log(\"", "announce(\"", " tell(\"", "event: \""] {
            for name in text.split(call).skip(1).filter_map(|rest| rest.split('"').next()) {
                assert!(listed.contains(&name), "{path} logs {name}, which EVENT_NAMES lacks");
                count += 1;
            }
        }
    }
    assert!(count >= listed.len());
}
