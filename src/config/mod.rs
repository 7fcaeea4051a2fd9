//! Files in, a validated [`Plan`] out; or errors that name file, line and key.
//!
//! Each TOML file becomes a JSON tree, the trees merge, and one decoder reads the result. That
//! merged tree is also what the supervisor keeps as its accepted plan, so the stored form is as
//! stable as the configuration format itself.

pub mod builtin;
pub mod conditions;
mod containers;
pub mod document;
mod field;
mod files;
mod graph;
pub mod host;
mod job;
#[cfg(feature = "inspect")]
pub mod lookalikes;
mod mending;
mod reader;
pub mod render;
mod schema;
mod supervisor;
pub mod user_files;

pub use files::{DEFAULT_PATH, Source};
pub use mending::RECOVER;
pub use reader::{Loss, Plain, Reader};

use crate::plan::Plan;
use document::Document;
use field::{Field, Report};
use serde_json::Value;

pub const MAX_JOBS: usize = 4096;

pub struct Loaded {
    /// The merged configuration.
    pub tree: Value,
    /// All that is valid. With errors, only its rescue jobs may run.
    pub plan: Plan,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn load(source: &Source) -> Loaded {
    load_with(source, &Plain)
}

pub fn load_with(source: &Source, reader: &dyn Reader) -> Loaded {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    let documents = files::read(source, reader, &mut errors, &mut warnings);
    let mut loaded = from_documents(&documents, errors);
    loaded.warnings.extend(warnings);
    // It is valid, but it is also what a power cut leaves of a file that was not flushed.
    if loaded.errors.is_empty() && loaded.plan.jobs.is_empty() {
        loaded.warnings.push(format!("{}: no service or step is defined", source.path));
    }
    loaded
}

/// The names of the files that have a part in the table `kind.name`.
#[cfg(feature = "inspect")]
pub fn files_with(source: &Source, kind: &str, name: &str) -> Vec<String> {
    let documents = files::read(source, &Plain, &mut Vec::new(), &mut Vec::new());
    documents
        .into_iter()
        .filter(|file| !file.tree[kind][name].is_null())
        .map(|file| file.name)
        .collect()
}

/// Like [`load`], for one file's text.
#[cfg(any(test, feature = "import", feature = "internals"))]
pub fn load_text(name: &str, text: String) -> Loaded {
    match Document::parse(name, text) {
        Ok(document) => from_documents(&[document], Vec::new()),
        Err(error) => from_documents(&[], vec![error]),
    }
}

/// The plan of a tree that [`load`] returned, and whether all of it was understood.
pub fn decode(tree: &Value) -> (Plan, bool) {
    let report = Report::default();
    (decode_into(tree, &report), report.error_count() == 0)
}

fn from_documents(documents: &[Document], mut errors: Vec<String>) -> Loaded {
    let mut tree = Value::Object(serde_json::Map::new());
    for document in documents {
        document::merge(&mut tree, &document.tree);
    }
    // The file that did not parse may be the one that says to leave the cgroups alone.
    if !errors.is_empty() && tree["supervisor"]["cgroup"].is_null() {
        document::merge(&mut tree, &serde_json::json!({ "supervisor": { "cgroup": "off" } }));
    }
    // Dotted keys and escapes can make it larger than its files.
    if tree.to_string().len() > files::MAX_SIZE {
        errors.push(files::TOO_LARGE.into());
    }
    let report = Report::default();
    let plan = decode_into(&tree, &report);
    let mut warnings = Vec::new();
    report.explain(documents, &mut errors, &mut warnings);
    Loaded { tree, plan, errors, warnings }
}

fn has_room(drafts: &[job::Draft<'_>], job: &Field<'_>) -> bool {
    if drafts.len() == MAX_JOBS {
        job.error("too many jobs: the limit is 4096");
    }
    drafts.len() < MAX_JOBS
}

fn decode_into(tree: &Value, report: &Report) -> Plan {
    let Some(root) = Field::root(tree, report).table() else {
        return Plan::default();
    };
    // `files` has already merged the preset, or said why it could not.
    root.get("preset").and_then(|preset| preset.text());
    let supervisor = supervisor::decode(root.get("supervisor"));
    let schema = schema::decode(root.get("settings"), root.get("json"));
    let mut drafts = Vec::new();
    for (key, is_step) in [("service", false), ("step", true)] {
        let Some(jobs) = root.get(key) else { continue };
        for (name, field) in jobs.entries() {
            if !has_room(&drafts, &field) {
                break;
            }
            drafts.push(job::decode(name, field, is_step, &schema));
        }
    }
    // The presets have this table, so a build without the feature passes over it.
    let engine = root.get("containers").filter(|_| cfg!(feature = "containers"));
    let engine = engine.and_then(|field| containers::decode(&field, &drafts));
    #[cfg(feature = "apps")]
    for (name, field) in root.get("app").map(|apps| apps.entries()).unwrap_or_default() {
        if has_room(&drafts, &field) {
            drafts.push(job::app::decode(
                name,
                field,
                engine.as_ref().map(|it| &it.containers),
                &schema,
            ));
        }
    }
    let containers = engine.filter(|engine| engine.is_watched).map(|engine| engine.containers);
    mending::add_repairs(root.get("repair"), &mut drafts);
    let boot = root.get("boot").and_then(|field| mending::boot(&field, &drafts));
    root.finish();
    Plan { supervisor, jobs: graph::link(drafts), schema, boot, containers }
}
