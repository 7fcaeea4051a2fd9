//! What an engine is told by its flags and its configuration file, for the presets, `doctor` and `import`.

use crate::base::text::has_word;
use crate::plan::settings::{Values, as_text};
use serde_json::Value;

pub struct Engine {
    /// The names of its program, separated by spaces.
    programs: &'static str,
    pub preset: &'static str,
    /// The flag that names its configuration file, and that file's default.
    config: (&'static str, &'static str),
    /// The flag that names its data folder, and that folder's default.
    data: (&'static str, &'static str),
    /// It takes dockerd's flags and daemon.json.
    pub is_moby: bool,
}

pub const ENGINES: [Engine; 3] = [
    Engine {
        programs: "dockerd",
        preset: "docker",
        config: ("config-file", "/etc/docker/daemon.json"),
        data: ("data-root", "/var/lib/docker"),
        is_moby: true,
    },
    Engine {
        programs: "balenad balena-engine-daemon",
        preset: "balena-engine",
        config: ("config-file", "/etc/balena-engine/daemon.json"),
        data: ("data-root", "/var/lib/balena-engine"),
        is_moby: true,
    },
    Engine {
        programs: "containerd balena-engine-containerd",
        preset: "containerd",
        config: ("config", "/etc/containerd/config.toml"),
        data: ("root", "/var/lib/containerd"),
        is_moby: false,
    },
];

/// Flags whose key in daemon.json has another name.
const KEYS: [(&str, &str); 23] = [
    ("-a", "address"),
    ("-H", "hosts"),
    ("-D", "debug"),
    ("-G", "group"),
    ("-b", "bridge"),
    ("-c", "config"),
    ("-g", "graph"),
    ("-l", "log-level"),
    ("-p", "pidfile"),
    ("-s", "storage-driver"),
    ("--host", "hosts"),
    ("--label", "labels"),
    ("--exec-opt", "exec-opts"),
    ("--storage-opt", "storage-opts"),
    ("--log-opt", "log-opts"),
    ("--dns-opt", "dns-opts"),
    ("--registry-mirror", "registry-mirrors"),
    ("--insecure-registry", "insecure-registries"),
    ("--authorization-plugin", "authorization-plugins"),
    ("--default-ulimit", "default-ulimits"),
    ("--default-address-pool", "default-address-pools"),
    ("--node-generic-resource", "node-generic-resources"),
    ("--cdi-spec-dir", "cdi-spec-dirs"),
];

pub struct Flag {
    /// As it is written, without its value.
    pub name: String,
    /// Its name in the configuration file.
    pub key: String,
    pub value: String,
}

/// A command that runs an engine.
pub struct Invocation {
    pub engine: &'static Engine,
    pub flags: Vec<Flag>,
}

impl Invocation {
    /// Looks through wrappers such as `healthdog` and `sh -c`. Variables are expanded already.
    pub fn of(command: &[String]) -> Option<Self> {
        let line = command.join(" ");
        let mut words = line.split_ascii_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let mut before = "exec";
        let engine = words.find_map(|word| {
            // In `pidof dockerd` and `mkdir /run/containerd` it is no program.
            let (folder, program) = word.rsplit_once('/').unwrap_or(("", word));
            let runs =
                folder.ends_with("bin") || matches!(before, "exec" | "-c" | "env" | "/usr/bin/env");
            before = word;
            ENGINES.iter().find(|engine| runs && has_word(engine.programs, program))
        })?;
        Some(Self::with_flags(engine, &mut words))
    }

    /// For a command that is known to run this engine, with each of its words as it is passed.
    pub fn of_engine(engine: &'static Engine, command: &[String]) -> Self {
        match command.iter().position(|word| word == "-c") {
            Some(1) if command[0].ends_with("sh") => {
                let words = command[2..].iter().flat_map(|word| word.split_ascii_whitespace());
                Self::with_flags(engine, &mut words.map(|word| word.trim_matches(['"', '\''])))
            }
            _ => Self::with_flags(engine, &mut command.iter().map(String::as_str)),
        }
    }

    fn with_flags(engine: &'static Engine, words: &mut dyn Iterator<Item = &str>) -> Self {
        let mut flags: Vec<Flag> = Vec::new();
        for word in words {
            if !word.starts_with('-') {
                if let Some(flag) = flags.last_mut().filter(|flag| flag.value.is_empty()) {
                    flag.value = word.into();
                }
                continue;
            }
            let (name, value) = match word.split_at_checked(2) {
                Some((short, value)) if short != "--" => (short, value.trim_start_matches('=')),
                _ => word.split_once('=').unwrap_or((word, "")),
            };
            let key = KEYS.iter().find(|(flag, _)| *flag == name).map(|(_, key)| *key);
            let key = key.unwrap_or(name.trim_start_matches('-'));
            flags.push(Flag { name: name.into(), key: key.into(), value: value.into() });
        }
        Self { engine, flags }
    }

    pub fn flag(&self, key: &str) -> Option<&str> {
        self.flags.iter().rfind(|flag| flag.key == key).map(|flag| flag.value.as_str())
    }

    pub fn config_file(&self) -> &str {
        self.flag(self.engine.config.0).unwrap_or(self.engine.config.1)
    }

    /// A setting as text, from the flags or else from daemon.json.
    pub fn setting(&self, key: &str, json: &Values) -> Option<String> {
        self.flag(key).map(String::from).or_else(|| json.get(key).map(as_text))
    }

    pub fn data_folder(&self, json: &Values) -> String {
        let folder = self.setting(self.engine.data.0, json).or_else(|| self.setting("graph", json));
        folder.filter(|folder| !folder.is_empty()).unwrap_or(self.engine.data.1.into())
    }

    pub fn lacks_live_restore(&self, json: &Values) -> bool {
        let on = self.setting("live-restore", json);
        self.engine.is_moby && !on.is_some_and(|on| matches!(on.as_str(), "" | "true" | "1"))
    }

    /// The flags that daemon.json repeats, which makes the engine exit.
    pub fn conflicts(&self, json: &Values) -> Vec<&Flag> {
        let mut found: Vec<&Flag> = Vec::new();
        for flag in &self.flags {
            let nested = json.get("proxies").and_then(|proxies: &Value| proxies.get(&flag.key));
            let repeated = json.contains_key(&flag.key) || nested.is_some();
            if repeated && !found.iter().any(|known| known.key == flag.key) {
                found.push(flag);
            }
        }
        found
    }
}
