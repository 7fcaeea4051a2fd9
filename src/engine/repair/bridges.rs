//! Docker stores a bridge, and its network in a later transaction. If it ends between the two, the
//! bridge keeps its name and its addresses from every new network, so Docker never starts again.

use super::Mender;
use crate::base::error::Result;
use crate::engine::copies::{self, Generation};
use crate::engine::layout::NETWORKS_DB;
use crate::engine::verify::{self, NETWORK_COUNTER, NETWORK_KEYS, Verdict, bolt, json};
use std::io::Write;

/// The keys of the bridges that have no network.
fn strays(path: &str) -> Verdict<(Vec<Vec<u8>>, bolt::Summary)> {
    let mut found: Vec<Vec<u8>> = Vec::new();
    // The keys come in order, so each bridge comes before its network.
    let summary = bolt::walk_file(path, &mut |keys, value| {
        let Some(name) = keys.last().and_then(|key| key.strip_prefix(NETWORK_KEYS)) else { return };
        let Some(entry @ [_, ..]) = value.get(usize::from(NETWORK_COUNTER)..) else { return };
        if name.starts_with(b"bridge/") {
            found.push([NETWORK_KEYS, name].concat());
        } else if name.starts_with(b"network/") {
            // Docker goes by the ID in the value, whatever the key says.
            let own = format!("/{}/", json::decode(entry)["id"].as_str().unwrap_or_default());
            found.retain(|bridge| !bridge.ends_with(own.as_bytes()));
        }
    })?;
    Ok((found, summary))
}

impl Mender<'_> {
    /// Empties their entries, which Docker then passes over. Returns false if there are none.
    pub(super) fn drop_stray_bridges(&self) -> Result<bool> {
        let path = self.root.path(NETWORKS_DB);
        let (Ok((keys, summary)), Ok(mut bytes)) = (strays(&path), verify::read(&path)) else {
            return Ok(false);
        };
        if keys.is_empty() {
            return Ok(false);
        }
        bolt::shorten(&mut bytes, &keys, NETWORK_COUNTER);
        // Beside a copy of this very transaction, the change would count as damage.
        let copies = Generation::newest(self.root);
        if copies.entry(NETWORKS_DB).is_some_and(|copy| copy.has_header(summary.header)) {
            copies::forget(self.root, &|name| name == NETWORKS_DB)?;
        }
        self.replace(NETWORKS_DB, &|draft| draft.write_all(&bytes))?;
        (self.on_change)("removed each bridge that had no network");
        Ok(true)
    }
}
