//! What `systemctl preset` does to an image: the links of a unit's `[Install]` section, which
//! `import --enabled` follows.

use super::find::Finder;
use super::index::Index;
use crate::base::error::Explain;
use crate::base::pattern;
use crate::sys::files;
use crate::tools::sysroot::Sysroot;
use std::path::Path;

const LINKS: &str = "/etc/systemd/system";
/// In falling precedence.
const PRESETS: [&str; 4] = ["/etc", "/run", "/usr/lib", "/lib"];

pub struct Preset {
    pub is_enabled: bool,
    /// The unit's file, unless it is masked or nothing would start it.
    pub file: Option<String>,
}

/// With `may_disable`, a unit that the preset files disable loses its links.
pub fn preset(root: &Path, argument: &str, may_disable: bool) -> Result<Preset, String> {
    let (finder, name) = Finder::new(argument, Some(root), None);
    let enabled = enabled_units(&finder.root, &name);
    let mut preset = Preset { is_enabled: enabled.is_some(), file: None };
    let (mut pending, mut seen) = (enabled.unwrap_or(vec![name.clone()]), Index::default());
    let asked = name;
    while let Some(name) = pending.pop() {
        let is_first = name == asked;
        if !seen.add(&name) || finder.is_masked(&name) || !(is_first || finder.has(&name)) {
            continue;
        }
        let unit = finder.load(&name).map_err(|it| format!("{}: {}", it.place(), it.message))?;
        if let Some((_, instance)) = unit.text("DefaultInstance").filter(|_| name.contains("@.")) {
            pending.push(name.replace("@.", &format!("@{instance}.")));
        }
        pending.extend(unit.plain_names("Also"));
        let mut links = unit.plain_names("Alias");
        for (key, folder) in [("WantedBy", "wants"), ("RequiredBy", "requires")] {
            for target in unit.plain_names(key).iter().filter(|_| !name.contains("@.")) {
                links.push(format!("{target}.{folder}/{}", unit.name));
            }
        }
        let file = Path::new(&unit.files[0]);
        let target = Path::new("/").join(file.strip_prefix(root).unwrap_or(file));
        if is_first && !links.is_empty() {
            preset.file = Some(unit.files[0].clone());
        }
        for link in links.iter().filter(|link| !link.contains("..")) {
            let link = format!("{LINKS}/{link}");
            let folder = finder.root.place(files::parent(&link));
            let link = format!("{folder}/{}", link.rsplit('/').next().unwrap_or_default());
            let is_there = Path::new(&link).is_symlink();
            if preset.is_enabled && !is_there {
                files::make_folders(&folder, 0o755)?;
                std::os::unix::fs::symlink(&target, &link).cannot("create", &link)?;
            } else if !preset.is_enabled && may_disable && is_there {
                files::remove(&link);
            }
        }
    }
    Ok(preset)
}

/// The first line that fits decides, in the files by their names. With none, a unit is enabled. A line
/// for a template may list the instances that it means.
fn enabled_units(root: &Sysroot, unit: &str) -> Option<Vec<String>> {
    let mut names = Index::default();
    let folder = |at: usize| format!("{}/systemd/system-preset", PRESETS[at]);
    for at in 0..PRESETS.len() {
        for name in root.list(&folder(at)).iter().filter(|name| name.ends_with(".preset")) {
            names.set(name, at);
        }
    }
    for name in names.sorted() {
        let text = root.read(&format!("{}/{name}", folder(names.find(name).unwrap_or(0))));
        for line in text.unwrap_or_default().lines() {
            let mut words = line.split_ascii_whitespace();
            let (Some(verb @ ("enable" | "disable")), Some(units)) = (words.next(), words.next())
            else {
                continue;
            };
            let instances: Vec<_> =
                words.map(|it| units.replace("@.", &format!("@{it}."))).collect();
            if units == unit && verb == "enable" && !instances.is_empty() {
                return Some(instances);
            } else if pattern::matches(units, unit) || instances.iter().any(|it| it == unit) {
                return (verb == "enable").then(|| vec![unit.into()]);
            }
        }
    }
    Some(vec![unit.into()])
}
