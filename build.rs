//! Packs the presets, schemes and scripts of config/ for src/config/builtin.rs, in a third of their size.

use std::fmt::Write;
use std::{env, fs, io, path::Path};

/// A copy takes three bytes, so a shorter one gains nothing.
const SHORTEST: usize = 4;
const LONGEST: usize = SHORTEST + 127;

/// Comment lines and indentation go. Every line keeps its number, for messages.
fn strip(text: &str) -> String {
    let lines = text.lines().map(str::trim_start);
    lines.flat_map(|line| [if line.starts_with('#') { "" } else { line }, "\n"]).collect()
}

/// ASCII stands for itself. A higher byte gives the length of a copy, and the next two where it begins.
fn pack(text: &[u8]) -> Vec<u8> {
    assert!(text.is_ascii(), "config/ must be ASCII");
    let (mut packed, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let rest = &text[at..text.len().min(at + LONGEST)];
        let alike =
            |from: usize| text[from..at].iter().zip(rest).take_while(|(a, b)| a == b).count();
        let starts = (0..at).filter(|from| text[*from] == rest[0]);
        match starts.map(|from| (alike(from), from)).max() {
            Some((length @ SHORTEST.., from)) => {
                packed.push(u8::try_from(128 + length - SHORTEST).expect("at most LONGEST"));
                packed.extend(u16::try_from(from).expect("config/ is under 64 KiB").to_le_bytes());
                at += length;
            }
            _ => {
                packed.push(text[at]);
                at += 1;
            }
        }
    }
    packed
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=config");
    let (mut text, mut tables) = (String::new(), String::new());
    for (table, folder, ending) in [
        ("PRESETS", "config", ".toml"),
        ("SCHEMES", "config/schemes", ".toml"),
        ("SCRIPTS", "config/scripts", ".sh"),
        ("PARTS", "config/scripts/parts", ".sh"),
    ] {
        let mut files = fs::read_dir(folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<io::Result<Vec<_>>>()?;
        files.sort();
        let mut entries = Vec::new();
        for name in files.iter().filter_map(|file| file.strip_suffix(ending)) {
            let from = text.len();
            text += &strip(&fs::read_to_string(format!("{folder}/{name}{ending}"))?);
            entries.push((name, from..text.len()));
        }
        let _ = writeln!(tables, "pub const {table}: Shelf = Shelf(&{entries:?});");
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("builtin.rs"), tables)?;
    fs::write(Path::new(&out).join("builtin.packed"), pack(text.as_bytes()))
}
