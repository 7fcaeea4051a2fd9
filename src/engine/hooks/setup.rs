//! How the engine of a job is set up: its flags, its configuration, and so its data root.

use super::Call;
use crate::base::error::Result;
use crate::base::text::{expand, json};
use crate::config::document::Document;
use crate::engine::layout::{self, DataRoot};
use crate::engine::options::{ENGINES, Invocation};
use crate::plan::settings::{JsonFile, Values};
use crate::protocol::texts;
use crate::sys::files;
use serde_json::Value;

pub const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";
/// What `engine-defaults` adds to the command, and so is not the user's word.
pub const FIREWALL_VARIABLE: &str = "DOCKER_FIREWALL_OPTS";

pub struct Setup<'a> {
    /// `docker`, `balena-engine` or `containerd`.
    pub engine: &'a str,
    pub invocation: Invocation,
    /// The user's own keys.
    pub keys: Values,
    /// The file that stoker makes for the engine, unless the user has named another.
    pub rendered: Option<&'a JsonFile>,
}

impl<'a> Setup<'a> {
    /// The first argument names the engine.
    pub fn of(call: &'a Call<'_>) -> Result<Self> {
        let name = call.argument(0);
        let engine = ENGINES.iter().find(|engine| engine.preset == name).unwrap_or(&ENGINES[0]);
        let mut env = call.env.to_vec();
        env.retain(|(variable, _)| variable != FIREWALL_VARIABLE);
        let invocation = Invocation::of_engine(engine, &expand::command(&call.job.command, &env));
        let file = invocation.config_file();
        let rendered = call.plan.schema.files.iter().find(|rendered| rendered.path == file);
        let read = |path: &str| call.reader.object(path, &mut Vec::new());
        let keys = match rendered {
            _ if !engine.is_moby => containerd_keys(file)?,
            // If the user's file is broken, the engine starts on what was last made of it.
            Some(JsonFile { base: Some(base), .. }) => {
                read(base).or_else(|_| json::read_object(file))?
            }
            Some(_) => Values::new(),
            None => read(file)?,
        };
        Ok(Self { engine: name, invocation, keys, rendered })
    }

    /// From a flag, a key of the user's, or a default in stoker's configuration.
    pub fn option(&self, key: &str) -> Option<String> {
        let default = || self.rendered?.defaults.iter().find(|(name, _)| name == key)?.1.as_str();
        self.invocation.setting(key, &self.keys).or_else(|| default().map(String::from))
    }

    pub fn data_root(&self) -> DataRoot {
        let given =
            self.option("data-root").filter(|it| self.invocation.engine.is_moby && !it.is_empty());
        let given = given.unwrap_or_else(|| self.invocation.data_folder(&self.keys));
        let mut folder = format!("/{}", given.trim_matches('/'));
        // With a user namespace, the engine keeps all in a folder named for its first user and group.
        if self.option("userns-remap").is_some_and(|user| !user.is_empty()) {
            let is_remapped = |name: &String| name.split('.').all(|id| id.parse::<u32>().is_ok());
            let names = layout::expand(&folder, "*.*").into_iter().filter(is_remapped);
            let used = |name: &String| {
                std::fs::metadata(format!("{folder}/{name}")).and_then(|it| it.modified()).ok()
            };
            folder =
                names.max_by_key(used).map_or(folder.clone(), |name| format!("{folder}/{name}"));
        }
        DataRoot { engine: self.engine.into(), folder }
    }

    /// The socket of containerd itself, or of the one that the engine uses.
    pub fn containerd_socket(&self, call: &Call<'_>) -> String {
        if !self.invocation.engine.is_moby {
            let variable = expand::lookup(call.env, "CONTAINERD_ADDRESS").map(String::from);
            let key = || {
                self.keys.get("grpc")?["address"]
                    .as_str()
                    .filter(|it| !it.is_empty())
                    .map(String::from)
            };
            let given = self.invocation.flag("address").map(String::from).or(variable).or_else(key);
            return given.unwrap_or(CONTAINERD_SOCKET.into());
        }
        let external = || files::exists(CONTAINERD_SOCKET).then(|| CONTAINERD_SOCKET.into());
        self.option("containerd").or_else(external).unwrap_or_else(|| {
            let engine = self.engine;
            let folder = self.option("exec-root").unwrap_or(format!("/var/run/{engine}"));
            let prefix = if engine == "balena-engine" { "balena-engine-" } else { "" };
            format!("{folder}/containerd/{prefix}containerd.sock")
        })
    }

    pub fn has_moved_snapshots(&self) -> bool {
        let plugins = self.keys.get("plugins").and_then(Value::as_object).into_iter().flatten();
        plugins
            .filter(|(name, _)| name.ends_with("overlayfs"))
            .any(|(_, keys)| keys["root_path"].as_str().is_some_and(|it| !it.is_empty()))
    }
}

/// containerd's file, and over it those that it imports.
fn containerd_keys(path: &str) -> Result<Values> {
    let read = |path: &str| Document::read(path, &crate::config::Plain, &mut Vec::new());
    let mut tree = read(path)?.map_or(Value::Object(Values::new()), |document| document.tree);
    let imports = tree.get("imports").map_or(vec!["/etc/containerd/conf.d/*.toml".into()], texts);
    for pattern in imports {
        let folder = if pattern.starts_with('/') { "" } else { files::parent(path) };
        let mut names = layout::expand(&format!("{folder}/"), pattern.trim_start_matches('/'));
        while let Some(first) = names.iter().min().cloned() {
            names.retain(|name| *name != first);
            read(&format!("{folder}/{first}"))?
                .inspect(|it| crate::config::document::merge(&mut tree, &it.tree));
        }
    }
    Ok(if let Value::Object(keys) = tree { keys } else { Values::new() })
}
