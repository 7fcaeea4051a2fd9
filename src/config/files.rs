//! Which files make up the configuration, and in which order.

use super::document::Document;
use crate::base::error::cause;
use crate::base::suggest::near_miss;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;

pub const DEFAULT_PATH: &str = "/etc/stoker";

const PRESETS: [(&str, &str); 3] = [
    ("docker", include_str!("../../config/docker.toml")),
    ("balena-engine", include_str!("../../config/balena-engine.toml")),
    ("containerd", include_str!("../../config/containerd.toml")),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A file, or a folder of them.
    pub path: String,
    /// From the command line; it wins over a `preset` key.
    pub preset: Option<String>,
}

/// The documents that parse, the preset first.
pub fn read(source: &Source, errors: &mut Vec<String>) -> Vec<Document> {
    let may_be_absent = source.preset.is_some() && source.path == DEFAULT_PATH;
    let mut documents = Vec::new();
    match list(&source.path) {
        Ok(paths) if paths.is_empty() && source.preset.is_none() => {
            errors.push(format!("{}: the folder holds no *.toml file", source.path));
        }
        Ok(paths) => {
            for path in paths {
                match Document::read(&path) {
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
    match preset(source, &documents) {
        Some(Ok(preset)) => documents.insert(0, preset),
        Some(Err(error)) => errors.push(error),
        None => {}
    }
    documents
}

fn list(path: &str) -> std::io::Result<Vec<String>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let file = format!("{}/{name}", path.trim_end_matches('/'));
        if counts(&name) && !fs::metadata(&file).is_ok_and(|file| file.is_dir()) {
            paths.insert(paths.partition_point(|earlier| *earlier < file), file);
        }
    }
    Ok(paths)
}

/// Leaves out hidden files, editors' lock files, and the copies that file managers make.
fn counts(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(".toml") && !name.starts_with(['.', '~', '#']) && !name.contains(" copy")
}

fn preset(source: &Source, documents: &[Document]) -> Option<Result<Document, String>> {
    let (name, file) = match &source.preset {
        Some(name) => (name.as_str(), None),
        None => documents
            .iter()
            .rev()
            .find_map(|file| Some((file.tree["preset"].as_str()?, Some(file))))?,
    };
    if let Some((_, text)) = PRESETS.iter().find(|(known, _)| *known == name) {
        return Some(Document::parse(&format!("preset {name}"), (*text).into()));
    }
    let names = PRESETS.map(|(name, _)| name);
    let place = file.map_or("--preset".into(), |file| {
        format!("{}:{}: preset", file.name, file.line_of(&["preset"]).unwrap_or(1))
    });
    let hint = near_miss(name, &names);
    Some(Err(format!("{place}: unknown preset \"{name}\" (there are {}){hint}", names.join(", "))))
}
