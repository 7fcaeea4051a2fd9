//! Facts of the device that a command or a value of `env` may name, as `%{stoker.hostname}`.

use crate::sys::{clock, files};

pub fn fill_in(text: &str) -> String {
    let mut parts = text.split("%{stoker.");
    let mut filled = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let known = part.split_once('}').and_then(|(name, rest)| Some(fact(name)? + rest));
        filled += &known.unwrap_or_else(|| format!("%{{stoker.{part}"));
    }
    filled
}

fn fact(name: &str) -> Option<String> {
    let read = |path| files::read_line(path).unwrap_or_default();
    let hostname = || read("/proc/sys/kernel/hostname");
    Some(match name {
        "hostname" => hostname(),
        "short_hostname" => hostname().split('.').next()?.into(),
        "machine_id" => read("/etc/machine-id"),
        "boot_id" => clock::boot_id().replace('-', ""),
        "kernel" => read("/proc/sys/kernel/osrelease"),
        _ => return None,
    })
}
