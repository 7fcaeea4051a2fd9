//! The presets, schemes and scripts of config/, which are compiled into the binary.
//!
//! A command names a script as `builtin:NAME`. A script's line `. parts/NAME.sh` stands for that part.

use crate::base::suggest::near_miss;
use crate::base::text::compact::include_compact;

const PREFIX: &str = "builtin:";

/// The files of one folder, by name.
pub struct Shelf(&'static [(&'static str, &'static str)]);

pub const PRESETS: Shelf = Shelf(&[
    ("balena-engine", include_compact!("../../config/balena-engine.toml")),
    ("containerd", include_compact!("../../config/containerd.toml")),
    ("docker", include_compact!("../../config/docker.toml")),
    #[cfg(feature = "kubelet")]
    ("kubelet", include_compact!("../../config/kubelet.toml")),
    ("podman", include_compact!("../../config/podman.toml")),
]);

pub const SCHEMES: Shelf = Shelf(&[
    ("mender", include_compact!("../../config/schemes/mender.toml")),
    ("rauc", include_compact!("../../config/schemes/rauc.toml")),
    ("swupdate", include_compact!("../../config/schemes/swupdate.toml")),
    ("tryboot", include_compact!("../../config/schemes/tryboot.toml")),
    ("u-boot", include_compact!("../../config/schemes/u-boot.toml")),
]);

const SCRIPTS: Shelf = Shelf(&[
    ("boot-mender", include_compact!("../../config/scripts/boot-mender.sh")),
    ("boot-rauc", include_compact!("../../config/scripts/boot-rauc.sh")),
    ("boot-tryboot", include_compact!("../../config/scripts/boot-tryboot.sh")),
    ("boot-u-boot", include_compact!("../../config/scripts/boot-u-boot.sh")),
]);

const PARTS: Shelf = Shelf(&[("u-boot", include_compact!("../../config/scripts/parts/u-boot.sh"))]);

/// Those that are no scripts, and that `engine::hooks` runs.
const ENGINE_HOOKS: [&str; 12] = [
    "app",
    "balena-migration",
    "balena-probe",
    "containerd-probe",
    "engine-check",
    "engine-defaults",
    "engine-reload",
    "engine-repair",
    "engine-watch",
    "kubelet",
    "podman",
    "stop-tasks",
];

impl Shelf {
    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).into())
    }
}

fn script(name: &str) -> Option<String> {
    let mut whole = String::new();
    for line in SCRIPTS.text(name)?.split_inclusive('\n') {
        let part = line.strip_prefix(". parts/").and_then(|line| line.strip_suffix(".sh\n"));
        whole += part.and_then(|part| PARTS.text(part)).as_deref().unwrap_or(line);
    }
    Some(whole)
}

pub fn is_builtin(program: &str) -> bool {
    program.starts_with(PREFIX)
}

pub fn engine_hook(program: &str) -> Option<&str> {
    program.strip_prefix(PREFIX).filter(|name| ENGINE_HOOKS.contains(name))
}

/// Fails for a `builtin:` that does not exist.
pub fn check(program: &str) -> Result<(), String> {
    let Some(name) = program.strip_prefix(PREFIX) else { return Ok(()) };
    let names = [&SCRIPTS.names()[..], &ENGINE_HOOKS].concat();
    if names.contains(&name) {
        return Ok(());
    }
    Err(format!("nothing is built in as \"{name}\"{}", near_miss(name, &names)))
}

/// The words that run an expanded command: the same ones, unless its program is a builtin.
pub fn words(mut words: Vec<String>) -> Vec<String> {
    if let Some(script) = words.first().and_then(|name| script(name.strip_prefix(PREFIX)?)) {
        for word in [script, "-c".into(), "/bin/sh".into()] {
            words.insert(0, word);
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_script_is_whole_and_the_shell_can_read_it() {
        for name in SCRIPTS.names() {
            let script = script(name).unwrap();
            assert!(!script.contains(". parts/"), "{name} includes a part that is not built in");
            let status = std::process::Command::new("sh").args(["-nc", &script]).status().unwrap();
            assert!(status.success(), "{name}");
        }
    }
}
