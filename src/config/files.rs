//! Which files make up the configuration, and in which order.

use super::Reader;
use super::builtin::{PRESETS, SCHEMES, Shelf};
use super::document::Document;
use crate::base::error::cause;
use crate::base::suggest::near_miss;
use crate::base::text::MAX_FILE_SIZE;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;

pub const DEFAULT_PATH: &str = "/etc/stoker";
const MAX_FILES: usize = 8192;
/// Of all files together, and of the tree that they make. The accepted plan must stay within 16 MiB.
pub const MAX_SIZE: usize = 8 << 20;
pub const TOO_LARGE: &str = "the configuration is too large: the limit is 8 MiB in all";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A file, or a folder of them.
    pub path: String,
    /// From the command line; it wins over a `preset` key.
    pub preset: Option<String>,
}

/// The documents that parse, the built-in ones first.
pub fn read(
    source: &Source,
    reader: &dyn Reader,
    errors: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Vec<Document> {
    let may_be_absent = source.preset.is_some() && source.path == DEFAULT_PATH;
    let mut documents = Vec::new();
    match list(&source.path, reader, warnings) {
        Ok(paths) if paths.is_empty() && source.preset.is_none() => {
            errors.push(format!("{}: the folder holds no *.toml file", source.path));
        }
        Ok(paths) if paths.len() > MAX_FILES => {
            errors.push(format!("{}: too many *.toml files: the limit is 8192", source.path));
        }
        Ok(paths) => {
            let mut size = 0;
            for path in paths {
                size +=
                    fs::metadata(reader.place(&path)).map_or(0, |it| it.len().min(MAX_FILE_SIZE));
                if size > MAX_SIZE as u64 {
                    errors.push(format!("{path}: {TOO_LARGE}"));
                    break;
                }
                match Document::read(&path, reader, warnings) {
                    Ok(Some(document)) => documents.push(document),
                    Ok(None) => errors.push(format!("{path}: a link to a file that is missing")),
                    Err(error) => errors.push(error),
                }
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound && may_be_absent => {}
        Err(error) => errors.push(format!(
            "{}: {}; write the configuration there, or give --config or --preset",
            source.path,
            cause(&error)
        )),
    }
    let preset = source.preset.as_deref().map(|name| (name, "--preset".into()));
    let preset = preset.or_else(|| last_choice(&documents, &["preset"]));
    let scheme = last_choice(&documents, &["boot", "scheme"]);
    let chosen = [built_in("scheme", &SCHEMES, scheme), built_in("preset", &PRESETS, preset)];
    for document in chosen.into_iter().flatten() {
        match document {
            Ok(document) => documents.insert(0, document),
            Err(error) => errors.push(error),
        }
    }
    // A preset may build on another.
    let first = documents
        .get(..1)
        .filter(|it| cfg!(feature = "kubelet") && it[0].name.starts_with("preset "));
    let base = built_in("preset", &PRESETS, first.and_then(|it| last_choice(it, &["preset"])));
    base.into_iter().flatten().for_each(|base| documents.insert(0, base));
    documents
}

fn list(
    path: &str,
    reader: &dyn Reader,
    warnings: &mut Vec<String>,
) -> std::io::Result<Vec<String>> {
    if !fs::metadata(reader.place(path))?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(reader.place(path))? {
        if paths.len() > MAX_FILES {
            break;
        }
        let name = entry?.file_name().to_string_lossy().into_owned();
        let file = format!("{}/{name}", path.trim_end_matches('/'));
        if counts(&name) && !fs::metadata(reader.place(&file)).is_ok_and(|file| file.is_dir()) {
            paths.insert(paths.partition_point(|earlier| *earlier < file), file);
        } else if let Some(meant) =
            name.rsplit_once('.').filter(|(meant, added)| counts(meant) && is_added(added))
        {
            warnings.push(format!("{file} is not read; rename it to {}", meant.0));
        }
    }
    Ok(paths)
}

/// Windows and macOS hide a name's ending, and their editors add one of these.
fn is_added(ending: &str) -> bool {
    ending.eq_ignore_ascii_case("txt") || ending.eq_ignore_ascii_case("rtf")
}

/// Leaves out hidden files, editors' lock files, and the copies that file managers make.
fn counts(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(".toml") && !name.starts_with(['.', '~', '#']) && !name.contains(" copy")
}

/// The text that the last file gives for a key, and its place.
fn last_choice<'a>(documents: &'a [Document], key: &[&str]) -> Option<(&'a str, String)> {
    documents.iter().rev().find_map(|file| {
        let name = key.iter().fold(&file.tree, |tree, part| &tree[part]).as_str()?;
        Some((name, format!("{}:{}: {}", file.name, file.line_of(key).unwrap_or(1), key.join("."))))
    })
}

fn built_in(
    kind: &str,
    known: &Shelf,
    choice: Option<(&str, String)>,
) -> Option<Result<Document, String>> {
    let (name, place) = choice?;
    if let Some(text) = known.text(name) {
        return Some(Document::parse(&format!("{kind} {name}"), text));
    }
    let names = known.names();
    let hint = near_miss(name, &names);
    Some(Err(format!("{place}: unknown {kind} \"{name}\" (there are {}){hint}", names.join(", "))))
}
