//! What Docker's and balenaEngine's records say of their containers.

use super::layout::{DataRoot, expand};
use super::verify::{self, json};
use crate::sys::{files, process};
use serde_json::Value;

pub fn ids(root: &DataRoot) -> Vec<String> {
    expand(&root.path("containers"), "#")
}

fn record(root: &DataRoot, id: &str) -> Vec<u8> {
    verify::read(&root.path(&format!("containers/{id}/config.v2.json"))).unwrap_or_default()
}

/// Null if it cannot be read.
pub fn config(root: &DataRoot, id: &str) -> Value {
    json::decode(&record(root, id))
}

/// Somebody has asked for its removal, so it is no loss. The engine does not take that up again.
pub fn is_being_removed(config: &Value) -> bool {
    ["Dead", "RemovalInProgress"].iter().any(|key| config["State"][key] == true)
}

/// The engine does not flush the renaming of a record. So a cut can take back the record of a removal
/// that containerd has carried out, and leave it as a draft.
pub fn has_draft_of_removal(root: &DataRoot, id: &str, config: &Value) -> bool {
    expand(&root.folder, &format!("containers/{id}/.tmp-config.v2.json*")).iter().any(|name| {
        let draft = json::decode(&verify::read(&root.path(name)).unwrap_or_default());
        is_being_removed(&draft) && started_at(&draft) == started_at(config)
    })
}

fn started_at(config: &Value) -> Option<&str> {
    config["State"]["StartedAt"].as_str()
}

/// Its name, or the short form of its ID.
pub fn label(root: &DataRoot, id: &str) -> String {
    let config = config(root, id);
    config["Name"]
        .as_str()
        .filter(|_| config["ID"] == id)
        .map_or(id.get(..12).unwrap_or(id), |name| name.trim_start_matches('/'))
        .into()
}

/// The process that the engine takes a container to be running as. This runs each minute, so it
/// decodes only the state, which the engine writes before any text of a user's.
pub fn pid(root: &DataRoot, id: &str) -> Option<i32> {
    const KEY: &[u8] = b"\"State\":";
    let record = record(root, id);
    let start = record.windows(KEY.len()).position(|text| text == KEY)? + KEY.len();
    let state = json::decode(&record[start..]);
    let pid = state["Pid"].as_i64().filter(|pid| *pid > 0 && state["Running"] == true)?;
    pid.try_into().ok()
}

/// The processes of containers that the engine takes for running, and that are gone.
pub fn vanished(root: &DataRoot) -> Vec<String> {
    let pids = ids(root).into_iter().filter_map(|id| pid(root, &id));
    pids.filter(|pid| !process::exists(*pid)).map(|pid| pid.to_string()).collect()
}

/// Like [`pid`], but never a stranger that has been given the same number since.
pub fn process(root: &DataRoot, id: &str) -> Option<crate::base::process::Process> {
    let stat = process::stat(pid(root, id)?)?;
    let groups = files::read_line(&format!("/proc/{}/cgroup", stat.process.pid))?;
    groups.contains(id).then_some(stat.process)
}
