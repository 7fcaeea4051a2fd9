//! The presets, schemes and scripts of config/, which build.rs has packed into the binary.
//!
//! A command names a script as `builtin:NAME`. A script's line `. parts/NAME.sh` stands for that part.

use crate::base::suggest::near_miss;
use std::ops::Range;

const PREFIX: &str = "builtin:";
const PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtin.packed"));

/// The files of one folder, and where each lies once all is unpacked.
pub struct Shelf(&'static [(&'static str, Range<usize>)]);

include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

impl Shelf {
    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| *name).collect()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let (_, place) = self.0.iter().find(|(known, _)| *known == name)?;
        let (mut text, mut packed) = (String::new(), PACKED.iter().copied());
        while text.len() < place.end {
            match packed.next()? {
                byte @ ..128 => text.push(byte.into()),
                length => {
                    let from = usize::from(u16::from_le_bytes([packed.next()?, packed.next()?]));
                    text.extend_from_within(from..from + usize::from(length - 128) + 4);
                }
            }
        }
        text.get(place.clone()).map(Into::into)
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

/// Fails for a `builtin:` that does not exist.
pub fn check(program: &str) -> Result<(), String> {
    let Some(name) = program.strip_prefix(PREFIX) else { return Ok(()) };
    let names = SCRIPTS.names();
    if names.contains(&name) {
        return Ok(());
    }
    Err(format!("no script is built in as \"{name}\"{}", near_miss(name, &names)))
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
    fn each_file_comes_back_but_for_its_comments_and_indentation() {
        for (shelf, folder, ending) in [
            (PRESETS, "", "toml"),
            (SCHEMES, "schemes", "toml"),
            (SCRIPTS, "scripts", "sh"),
            (PARTS, "scripts/parts", "sh"),
        ] {
            assert!(shelf.names().len() >= 4);
            for name in shelf.names() {
                let file = std::fs::read_to_string(format!("config/{folder}/{name}.{ending}"));
                let (file, text) = (file.unwrap(), shelf.text(name).unwrap());
                assert_eq!(file.lines().count(), text.lines().count());
                for (written, kept) in file.lines().map(str::trim).zip(text.lines()) {
                    assert_eq!(kept, if written.starts_with('#') { "" } else { written });
                }
            }
        }
    }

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
