//! The scripts in config/scripts/, which a command names as `builtin:NAME`.
//!
//! Comments, indentation and empty lines are left out when they are compiled in. A line
//! `. parts/NAME.sh` stands for that part, which the binary holds once.

use crate::base::suggest::near_miss;

const PREFIX: &str = "builtin:";

/// Copies what the shell needs of `text` to `out`, as far as there is room, and gives its length.
const fn strip(text: &[u8], out: &mut [u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    let (mut begun, mut comment) = (false, false);
    while at < text.len() {
        let byte = text[at];
        at += 1;
        comment |= !begun && byte == b'#';
        begun |= !comment && byte != b' ' && byte != b'\n';
        if begun {
            if length < out.len() {
                out[length] = byte;
            }
            length += 1;
        }
        if byte == b'\n' {
            (begun, comment) = (false, false);
        }
    }
    length
}

macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        &[$(($name, {
            const TEXT: &[u8] = include_bytes!(concat!("../../config/scripts/", $name, ".sh"));
            const STRIPPED: [u8; strip(TEXT, &mut [])] = {
                let mut out = [0; strip(TEXT, &mut [])];
                strip(TEXT, &mut out);
                out
            };
            &STRIPPED
        })),*]
    };
}

type Scripts = &'static [(&'static str, &'static [u8])];

const SCRIPTS: Scripts = scripts![
    "balena-probe",
    "boot-mender",
    "boot-rauc",
    "boot-tryboot",
    "boot-u-boot",
    "engine-check",
    "engine-defaults",
    "engine-reload",
    "engine-repair",
    "engine-watch",
    "podman",
    "stop-tasks",
];
const PARTS: Scripts = scripts!["parts/files", "parts/options", "parts/space", "parts/u-boot"];

fn text(scripts: Scripts, name: &str) -> Option<String> {
    let (_, script) = scripts.iter().find(|(known, _)| *known == name)?;
    let mut whole = String::new();
    for line in String::from_utf8_lossy(script).split_inclusive('\n') {
        let part = line.strip_prefix(". ").and_then(|line| line.strip_suffix(".sh\n"));
        whole += part.and_then(|part| text(PARTS, part)).as_deref().unwrap_or(line);
    }
    Some(whole)
}

pub fn is_builtin(program: &str) -> bool {
    program.starts_with(PREFIX)
}

/// Fails for a `builtin:` that does not exist.
pub fn check(program: &str) -> Result<(), String> {
    let names: Vec<&str> = SCRIPTS.iter().map(|(name, _)| *name).collect();
    match program.strip_prefix(PREFIX) {
        Some(name) if !names.contains(&name) => {
            Err(format!("no script is built in as \"{name}\"{}", near_miss(name, &names)))
        }
        _ => Ok(()),
    }
}

/// The words that run an expanded command: the same ones, unless its program is a builtin.
pub fn words(mut words: Vec<String>) -> Vec<String> {
    if let Some(script) = words.first().and_then(|name| text(SCRIPTS, name.strip_prefix(PREFIX)?)) {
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
    fn only_whole_comment_lines_and_indentation_are_stripped() {
        let mut out = [0; 64];
        let length = strip(b"# a\n\nif x; then\n    # b\n    y ${z#a}  # c\nfi\n", &mut out);
        assert_eq!(&out[..length], b"if x; then\ny ${z#a}  # c\nfi\n");
    }

    #[test]
    fn each_script_is_whole_and_the_shell_can_read_it() {
        for (name, _) in SCRIPTS {
            let script = text(SCRIPTS, name).unwrap();
            assert!(!script.contains(". parts/"), "{name} includes a part that is not built in");
            let status = std::process::Command::new("sh").args(["-nc", &script]).status().unwrap();
            assert!(status.success(), "{name}");
        }
    }
}
